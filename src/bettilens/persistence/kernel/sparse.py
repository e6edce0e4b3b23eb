"""Exact H0 and H1 of a weighted graph's flag filtration, with a cocycle for each loop."""

import numpy as np

from bettilens._util.jit import bare_kernel
from bettilens.geometry.graphs import Graph, components
from bettilens.persistence.kernel.bitrows import VERTEX_BITS, add_edge, add_loops, no_edges
from bettilens.persistence.kernel.lunes import Complex, classify, marked_in_lune, plain_in_lune
from bettilens.persistence.kernel.pairing import ALIVE, FULL

_EDGES_PER_CALL = 1 << 16


class GraphHomology:
    """The bars of a graph, those of length zero among them.

    Attributes:
        components: The bars of H0.
        loops: The bars of H1.
        births: For each loop, the position of the edge that started it.
    """

    def __init__(self, graph: Graph) -> None:
        u, v = (np.require(each, np.int32, ["C", "W"]) for each in (graph.u, graph.v))
        edges, blocks = Complex.start(*no_edges(graph.n, 2)), np.zeros(graph.n, np.int64)
        add_loops(edges.rows, graph.n)
        self._classes, added = np.empty(len(u), np.int32), 0
        while added < len(u):
            stop = min(added + _EDGES_PER_CALL, len(u))
            added = _insert_all(edges, blocks, u, v, added, stop, self._classes)
            edges = edges if added == stop else edges.renewed()

        self._graph, self._pairing = graph, (pairing := edges.pairing)
        self.components = np.c_[np.zeros(graph.n), np.full(graph.n, np.inf)]
        self.components[: len(pairing.merges), 1] = graph.lengths[pairing.merges]
        self.loops = lengths_at(graph, pairing.intervals)
        self.births = pairing.intervals[:, 0]

    def edges(self) -> list[np.ndarray]:
        """For H0 and H1, the edges that begin and end each bar, as in `Barcode.edges`."""
        graph, merges = self._graph, self._pairing.merges
        joins = np.full((graph.n, 2), ALIVE)
        joins[: len(merges), 1] = merges
        return [ends_at(graph, joins), ends_at(graph, self._pairing.intervals)]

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


def lengths_at(graph: Graph, times: np.ndarray) -> np.ndarray:
    """The lengths of the edges at these positions, and infinity for `ALIVE`."""
    if len(graph.u) == 0:
        return np.full(times.shape, np.inf)
    return np.where(times == ALIVE, np.inf, graph.lengths[times])


def ends_at(graph: Graph, times: np.ndarray) -> np.ndarray:
    """Their ends, along a new last axis, and -1 for `ALIVE`."""
    pairs, real = np.full((*times.shape, 2), -1), times != ALIVE
    pairs[real, 0], pairs[real, 1] = graph.u[times[real]], graph.v[times[real]]
    return pairs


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
    for index in range(first, stop):
        u, v = int(np.int64(us[index])), int(np.int64(vs[index]))
        shared = blocks[u] & blocks[v]
        marked = marked_in_lune(edges, u, v, shared)
        plain = plain_in_lune(edges, u, v, shared, marked)
        classes[index] = classify(edges, u, v, plain, marked, index)
        if classes[index] == FULL:
            return index
        add_edge(edges.rows, blocks, u, v)
    return stop
