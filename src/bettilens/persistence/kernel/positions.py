"""Find an edge's position in the filtration from its ends, in little more than 4 bytes an edge."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bettilens._util.jit import inlined, kernel
from bettilens._util.simd import bit_count
from bettilens.persistence.kernel.bitrows import VERTEX_MASK

ABSENT = (1 << 31) - 1  # the position of an edge that never comes


class Positions(NamedTuple):
    """The edges of a graph, and an index of them.

    Attributes:
        u, v: The ends of each edge, the lower first.
        starts: Where each vertex's cells begin. They reach from itself to its last neighbour.
        cells: A bit for each of 32 vertices, and above those a count of the bits of earlier cells.
        values: The position of the edge that each set bit stands for.
    """

    u: np.ndarray
    v: np.ndarray
    starts: np.ndarray
    cells: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, n: int, u: np.ndarray, v: np.ndarray) -> "Positions":
        u, v = (np.require(each, np.int32, ["C", "W"]) for each in (u, v))
        starts = np.zeros(n + 1, np.int64)
        values = np.empty(len(u), np.int32)
        return cls(u, v, starts, _index(u, v, starts, values), values)


@kernel
def _index(us: np.ndarray, vs: np.ndarray, starts: np.ndarray, values: np.ndarray) -> np.ndarray:
    for i in range(len(us)):
        starts[us[i] + 1] = max(starts[us[i] + 1], (vs[i] >> 5) - (us[i] >> 5) + 1)
    for u in range(len(starts) - 1):
        starts[u + 1] += starts[u]
    cells, count = np.zeros(starts[-1], np.int64), 0
    for i in range(len(us)):
        cells[_cell_of(starts, us[i], vs[i])] |= 1 << (vs[i] & 31)
    for at in range(len(cells)):
        cells[at], count = cells[at] | count << 32, count + bit_count(cells[at])
    for i in range(len(us)):
        values[_bits_before(cells[_cell_of(starts, us[i], vs[i])], vs[i])] = i
    return cells


@inlined
def _cell_of(starts: np.ndarray, u: int, v: int) -> int:
    return starts[u] + (v >> 5) - (u >> 5)


@inlined
def _bits_before(cell: int, v: int) -> int:
    return (cell >> 32) + bit_count(cell & (1 << (v & 31)) - 1)


@inlined
def ends_of(edges: Positions, edge: int) -> tuple[int, int]:
    return edges.u[edge] & VERTEX_MASK, edges.v[edge] & VERTEX_MASK


@inlined
def position(edges: Positions, a: int, b: int) -> int:
    u, v = min(a, b), max(a, b)
    at = _cell_of(edges.starts, u, v)
    if at >= edges.starts[u + 1] or not edges.cells[at] >> (v & 31) & 1:
        return ABSENT
    return edges.values[_bits_before(edges.cells[at], v)]


def positions_of(edges: Positions, a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """The position of the edge between each two vertices, or `ABSENT`."""
    return _positions_of(edges, np.array(a, np.int64), np.array(b, np.int64))


@kernel
def _positions_of(edges: Positions, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    found, n = np.empty(len(a), np.int64), len(edges.starts) - 1
    for i in range(len(a)):
        if min(a[i], b[i]) < 0 or max(a[i], b[i]) >= n:
            raise IndexError("no such vertex")
        found[i] = position(edges, a[i], b[i])
    return found
