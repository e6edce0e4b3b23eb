"""A closed surface of triangles round a void.

A void is born with two triangles on one edge, whose other sides form a square. The surface is those
two and a filling of the square, found as in the column reduction of a boundary matrix. A column's
last edge is removed by a triangle if it has a lune, and else by the square that ended its loop.
"""

from typing import NamedTuple

import numpy as np

from bettilens.persistence.kernel.bitrows import NONE, VERTEX_BITS, VERTEX_MASK
from bettilens.persistence.kernel.positions import positions_of
from bettilens.persistence.kernel.stars import VERTEX
from bettilens.persistence.kernel.triangles import Triangles


class _Column(NamedTuple):
    """Triangles, their boundary, and the edge that will be its last once it is reduced."""

    triangles: set[int]
    boundary: set[int]
    pivot: int


def surfaces(triangles: Triangles, squares: np.ndarray, births: list[int]) -> list[set[int]]:
    """A cycle for the key of each triangle that started a void. It has no later edge.

    Each triangle of a cycle is given as the position of an edge and then the opposite vertex.
    """
    edges, first = triangles.edges, triangles.first[: (max(births) >> VERTEX_BITS) + 2]
    (with_lune,) = np.nonzero(np.diff(first))
    apex, sides = np.full(len(first), NONE), np.empty((2, len(first)), np.int64)
    apex[with_lune] = triangles.centres[first[with_lune]] & VERTEX
    for side, ends in zip(sides, (edges.u, edges.v), strict=True):
        side[with_lune] = positions_of(edges, ends[with_lune], apex[with_lune])
    square_of = dict(zip(squares[:, 0].tolist(), squares[:, 1:].tolist(), strict=True))

    def square(edge: int, a: int, b: int, pivot: int) -> _Column:
        boundary = positions_of(edges, [edges.u[edge], edges.v[edge]] * 2, [a, a, b, b])
        keys = {edge << VERTEX_BITS | a, edge << VERTEX_BITS | b}
        return _Column(keys, set(boundary.tolist()), pivot)

    reduced: dict[int, _Column] = {}
    cycles = []
    for key in births:
        stack = [square(key >> VERTEX_BITS, apex.item(key >> VERTEX_BITS), key & VERTEX_MASK, NONE)]
        cycles.append(stack[0].triangles)
        while stack:
            surface, boundary, pivot = stack[-1]
            last = max(boundary, default=NONE)
            if last == pivot:
                reduced[last] = stack.pop()
            elif (w := apex.item(last)) != NONE:
                surface ^= {last << VERTEX_BITS | w}
                boundary ^= {last, sides.item(0, last), sides.item(1, last)}
            elif last in reduced:
                surface ^= reduced[last].triangles
                boundary ^= reduced[last].boundary
            else:
                edge, a, b = square_of[last]
                stack.append(square(edge, a, b, last))
    return cycles
