"""Graphs as matrices of bits, one row for each vertex, and edges as single integers.

A set of vertices is a spare row, after those of the graph, with a mask of the blocks that it
occupies. Work on it takes a few instructions for each of those, however large the graph is.
"""

from typing import TypeVar

import numpy as np

from bettilens._util.jit import bare_kernel, inlined, inner, kernel
from bettilens._util.simd import WORDS, both, load, lowest, occupied, store, without

Edges = TypeVar("Edges", int, np.ndarray)

VERTEX_BITS = 16
VERTEX_MASK = (1 << VERTEX_BITS) - 1
EDGE_BITS = 2 * VERTEX_BITS
EDGE_MASK = (1 << EDGE_BITS) - 1
NONE = -1  # in place of a vertex


def no_edges(n: int, graphs: int, spare_rows: int = 1) -> np.ndarray:
    """Graphs on `n` vertices. Each row is whole blocks, and starts on a cache line."""
    if n >= 1 << VERTEX_BITS - 1:  # a mask has 64 blocks, and a vertex's top bit is a flag
        raise ValueError(f"a graph of {n:,} vertices is too large for an exact barcode")
    words = -(-n // (64 * WORDS)) * WORDS
    memory = np.zeros(graphs * (n + spare_rows) * words + WORDS, np.int64)
    skip = -_address_of(memory) // 8 % WORDS
    return memory[skip : skip - WORDS].reshape(graphs, -1, words)


@bare_kernel
def _address_of(array: np.ndarray) -> int:
    return array.ctypes.data


@bare_kernel
def add_loops(rows: np.ndarray, n: int) -> None:
    """Make each vertex its own neighbour."""
    for u in range(n):
        rows[u, u >> 6] = 1 << (u & 63)


@inlined
def edge_of(u: int, v: int) -> int:
    return min(u, v) << VERTEX_BITS | max(u, v)


@inlined
def ends(edge: Edges) -> tuple[Edges, Edges]:
    return edge >> VERTEX_BITS & VERTEX_MASK, edge & VERTEX_MASK


@inlined
def has(rows: np.ndarray, u: int, v: int) -> int:
    return rows[u, v >> 6] >> (v & 63) & 1


@inlined
def flip(rows: np.ndarray, u: int, v: int) -> None:
    """Add an edge that is absent, or remove one that is there."""
    rows[u, v >> 6] ^= 1 << (v & 63)
    rows[v, u >> 6] ^= 1 << (u & 63)


@inlined
def block_of(v: int) -> int:
    """The mask of the one block that holds a vertex."""
    return 1 << (v >> 6) // WORDS


@inlined
def add_edge(rows: np.ndarray, blocks: np.ndarray, u: int, v: int) -> None:
    """Add an edge, where `blocks` has the mask of each row."""
    flip(rows, u, v)
    blocks[u] |= block_of(v)
    blocks[v] |= block_of(u)


@inlined
def remove_edge(rows: np.ndarray, blocks: np.ndarray, u: int, v: int) -> None:
    for a, b in ((u, v), (v, u)):
        block = load(rows, a * rows.shape[1] + (b >> 6 & -WORDS))
        word = rows[a, b >> 6] = rows[a, b >> 6] ^ 1 << (b & 63)
        others = occupied(block) & ~(1 << (b >> 6) % WORDS)
        blocks[a] ^= 0 if word | others else block_of(b)


@inlined
def meet(rows: np.ndarray, out: int, a: int, b: int, blocks: int) -> int:
    """Intersect two rows within `blocks`. Returns the mask of the result."""
    return _meet(rows, out, a, b, blocks, False)


@inlined
def minus(rows: np.ndarray, out: int, a: int, b: int, blocks: int) -> int:
    """Take row `b` from row `a` within `blocks`. Returns the mask of the result."""
    return _meet(rows, out, a, b, blocks, True)


@inlined
def _meet(rows: np.ndarray, out: int, a: int, b: int, blocks: int, inverted: bool) -> int:
    words, left = rows.shape[1], 0
    while blocks:
        i = WORDS * lowest(blocks)
        first, second = load(rows, a * words + i), load(rows, b * words + i)
        result = without(first, second) if inverted else both(first, second)
        store(rows, out * words + i, result)
        left |= blocks & -blocks if occupied(result) else 0
        blocks &= blocks - 1
    return left


@inlined
def first_in(rows: np.ndarray, row: int, blocks: int) -> int:
    """The lowest vertex of a set that is not empty."""
    word = WORDS * lowest(blocks)
    word += lowest(occupied(load(rows, row * rows.shape[1] + word)))
    return 64 * word + lowest(rows[row, word])


@inlined
def common(rows: np.ndarray, a: int, b: int, blocks: int) -> int:
    """The lowest vertex that two rows share within `blocks`, or `NONE`."""
    words = rows.shape[1]
    while blocks:
        i = WORDS * lowest(blocks)
        filled = occupied(both(load(rows, a * words + i), load(rows, b * words + i)))
        if filled:
            word = i + lowest(filled)
            return 64 * word + lowest(rows[a, word] & rows[b, word])
        blocks &= blocks - 1
    return NONE


@inner
def list_bits(row: np.ndarray, out: np.ndarray) -> int:
    """Write the vertices of a row to `out`. Returns how many there are."""
    size = 0
    for block in range(0, len(row), WORDS):
        filled = occupied(load(row, block))
        while filled:
            word = block + lowest(filled)
            filled &= filled - 1
            todo = row[word]
            while todo:
                out[size], size = 64 * word + lowest(todo), size + 1
                todo &= todo - 1
    return size


@kernel
def with_room(edges: np.ndarray, count: int, more: int) -> np.ndarray:
    """A list of `count` edges, moved if need be to where `more` fit after them."""
    if count + more <= len(edges):
        return edges
    larger = np.empty(2 * (count + more), np.int64)
    for i in range(count):
        larger[i] = edges[i]
    return larger
