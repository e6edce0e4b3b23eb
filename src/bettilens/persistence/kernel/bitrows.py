"""Graphs as matrices of bits, one row for each vertex, and edges as single integers."""

from typing import TypeVar

import numpy as np

from bettilens._util.jit import inlined, inner, kernel
from bettilens._util.simd import WORDS, load, lowest, occupied

Edges = TypeVar("Edges", int, np.ndarray)

VERTEX_BITS = 16
VERTEX_MASK = (1 << VERTEX_BITS) - 1
EDGE_BITS = 2 * VERTEX_BITS
EDGE_MASK = (1 << EDGE_BITS) - 1
NONE = -1  # in place of a vertex


def no_edges(n: int, graphs: int) -> np.ndarray:
    """Graphs on `n` vertices. Each row is whole blocks, and starts on a cache line."""
    words = -(-n // (64 * WORDS)) * WORDS
    spare = np.zeros(graphs * n * words + WORDS, np.int64)
    skip = -spare.ctypes.data // 8 % WORDS
    return spare[skip : skip - WORDS].reshape(graphs, n, words)


def add_loops(rows: np.ndarray) -> None:
    """Make each vertex its own neighbour."""
    vertices = np.arange(len(rows))
    rows[vertices, vertices >> 6] = 1 << (vertices & 63)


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
def later_word(word: int, block: int, filled: int) -> int:
    """Keep track, without a branch, of some word of a row that is not empty."""
    return block + lowest(filled) if filled else word


@inlined
def vertex_in(row: np.ndarray, word: int) -> int:
    return NONE if word == NONE else 64 * word + lowest(row[word])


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
