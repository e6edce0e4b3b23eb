"""Exact H0 and H1 of a weighted graph's flag filtration, with a cocycle for each loop."""

import numpy as np

from bettilens._util.jit import bare_kernel, inlined
from bettilens._util.simd import WORDS, lowest, prefetch
from bettilens.geometry.graphs import Graph, components
from bettilens.persistence.kernel.bitrows import (
    NONE,
    VERTEX_BITS,
    VERTEX_MASK,
    add_edge,
    add_loops,
    common,
    edge_of,
    no_edges,
)
from bettilens.persistence.kernel.lunes import Complex, classify, marked_in_lune, plain_in_lune
from bettilens.persistence.kernel.marks import home_slot, refresh
from bettilens.persistence.kernel.pairing import ALIVE, FULL

_EDGES_PER_CALL = 1 << 16
_CACHED_WORDS = 1 << 15  # of bit rows. Larger ones are fetched some edges ahead.
_AHEAD = 8


class GraphHomology:
    """The bars of a graph, those of length zero among them.

    Attributes:
        components: The bars of H0.
        loops: The bars of H1.
        births: For each loop, the position of the edge that started it.
    """

    def __init__(self, graph: Graph) -> None:
        u, v, _ = _arrays_of(graph)
        edges, blocks = Complex.start(*no_edges(graph.n, 2)), np.zeros(graph.n, np.int64)
        add_loops(edges.rows, graph.n)
        self._classes, added = np.empty(len(u), np.int32), 0
        while added < len(u):
            stop = min(added + _EDGES_PER_CALL, len(u))
            added = _insert_all(edges, blocks, u, v, added, stop, self._classes)
            edges = edges if added == stop else edges.renewed()

        self._graph, self._pairing = graph, (pairing := edges.pairing)
        bars, self._ends = bars_at(graph, pairing.times())
        self.components, self.loops = bars[: graph.n], bars[graph.n :]
        self.births = pairing.intervals[:, 0]

    def edges(self) -> list[np.ndarray]:
        """For H0 and H1, the edges that begin and end each bar, as in `Barcode.edges`."""
        return [self._ends[: self._graph.n], self._ends[self._graph.n :]]

    def labels(self, scale: float) -> np.ndarray:
        """The component of each vertex at `scale`, numbered as their bars are: longest first.

        When two components meet, the smaller one's bar ends.
        """
        graph, merges = self._graph, self._pairing.merges
        early = graph.lengths[merges] <= scale
        component = components(graph.n, graph.u[merges[early]], graph.v[merges[early]])
        sizes = np.bincount(component)
        deaths, group = np.full(len(sizes), np.inf), np.arange(len(sizes))
        for edge in merges[~early]:
            ends = group[component[[graph.u[edge], graph.v[edge]]]]
            small, large = ends[np.argsort(sizes[ends], kind="stable")]
            deaths[small], group[group == small] = graph.lengths[edge], large
        return np.argsort(np.lexsort((-sizes, -deaths)))[component]

    def cocycles(self, edges: int, chosen: np.ndarray) -> np.ndarray:
        """A mask with a row for each of the first `edges` edges and a column for each chosen loop.

        Summed modulo 2 along a cycle, it says which of those loops the cycle goes round.
        """
        if len(chosen) == 0:
            return np.zeros((edges, 0), bool)
        return self._pairing.cocycles(self._classes[:edges], chosen)

    def squares(self) -> np.ndarray:
        """What ended the loops, in order. A row has the positions of a loop's first and last edge,
        and two vertices that make a square with the ends of the last."""
        intervals, causes = self._pairing.intervals, self._pairing.causes
        (dead,) = np.nonzero(intervals[:, 1] != ALIVE)
        dead = dead[np.argsort(intervals[dead, 1], kind="stable")]
        return np.column_stack([intervals[dead], *np.divmod(causes[dead], 1 << VERTEX_BITS)])


def bars_at(graph: Graph, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bars and their edges, from the positions of those. `ALIVE` is a birth at 0, or no death."""
    bars, ends = np.empty(times.shape), np.empty((*times.shape, 2), np.int64)
    _decode(times, *_arrays_of(graph), bars, ends)
    return bars, ends


def _arrays_of(graph: Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    u, v = np.ascontiguousarray(graph.u, np.int32), np.ascontiguousarray(graph.v, np.int32)
    return u, v, np.ascontiguousarray(graph.lengths, np.float64)


@bare_kernel
def _decode(
    times: np.ndarray,
    us: np.ndarray,
    vs: np.ndarray,
    lengths: np.ndarray,
    bars: np.ndarray,
    ends: np.ndarray,
) -> None:
    for i in range(len(times)):
        for end in range(2):
            at = times[i, end]
            if at == ALIVE:
                bars[i, end], ends[i, end, 0], ends[i, end, 1] = np.inf if end else 0.0, NONE, NONE
            else:
                bars[i, end], ends[i, end, 0], ends[i, end, 1] = lengths[at], us[at], vs[at]


@bare_kernel
def _insert_all(
    edges: Complex,
    blocks: np.ndarray,
    us: np.ndarray,
    vs: np.ndarray,
    first: int,
    stop: int,
    classes: np.ndarray,
) -> int:
    """Insert edges until the pairing is full. `blocks` has the mask of each row."""
    large, due = edges.rows.size > _CACHED_WORDS, first
    for index in range(max(first, 0), stop):  # numba tests each index that might be negative
        if large and index + _AHEAD < stop:
            _prefetch_edge(edges, blocks, us[index + _AHEAD], vs[index + _AHEAD])
        u, v = us[index] & VERTEX_MASK, vs[index] & VERTEX_MASK
        shared, own = blocks[u] & blocks[v], 0
        marked = marked_in_lune(edges, u, v, shared)
        if marked or common(edges.rows, u, v, shared) == NONE:
            if index >= due:  # marks that are out of date would bring many edges this way
                due = index + len(blocks) + refresh(edges.marks, edges.pairing)
                marked = marked_in_lune(edges, u, v, shared)
            own = classify(edges, u, v, plain_in_lune(edges, u, v, shared, marked), marked, index)
            if own == FULL:
                return index
        classes[index] = own
        add_edge(edges.rows, blocks, u, v)
    return stop


@inlined
def _prefetch_edge(edges: Complex, blocks: np.ndarray, u: int, v: int) -> None:
    words = edges.rows.shape[1]
    prefetch(edges.rows, u * words + (v >> 6))
    prefetch(edges.rows, v * words + (u >> 6))
    shared = blocks[u] & blocks[v]
    todo = shared & (edges.marks.blocks[u] | edges.marks.blocks[v])
    if todo:
        prefetch(edges.marks.table, home_slot(edges.marks.table, edge_of(u, v)))
    for end in (u, v):
        prefetch(edges.rows, end * words + WORDS * lowest(shared))
    while todo:
        for end in (u, v):
            prefetch(edges.rows, end * words + WORDS * lowest(todo))
            prefetch(edges.marks.rows, end * words + WORDS * lowest(todo))
        todo &= todo - 1
