"""Look rows up in the complex of a reading: are two of them joined, and round which loops?"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from bettilens._util.jit import kernel
from bettilens.estimation.reading import Reading, VoidComplex
from bettilens.geometry.graphs import Graph, adjacency

DETOUR = 4  # the most edges that may stand in for one that no longer holds


class Skeleton:
    """A reading, with what is needed to look rows up in it."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.sizes = (reading.barcode.betti()[0], reading.cocycles.shape[1])

    @cached_property
    def pairs(self) -> np.ndarray:
        """The edges, as two arrays of rows."""
        return self.reading.rows[np.array([self.reading.edges.u, self.reading.edges.v])]

    @property
    def coarse(self) -> VoidComplex:
        assert self.reading.coarse, "voids were not read"
        return self.reading.coarse

    @cached_property
    def coarse_pairs(self) -> np.ndarray:
        """The edges of the complex for voids, as two arrays of rows."""
        edges = self.coarse.voids.edges
        return self.coarse.rows[np.array([edges.u, edges.v])]

    @cached_property
    def _arrows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The edges both ways, by vertex: where each vertex's start, their far ends, their rows."""
        edges = self.reading.edges
        return by_vertex(edges.n, edges.u.astype(np.int64), edges.v.astype(np.int64))

    def carry(self, pairs: np.ndarray, hops: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Which pairs of rows are joined by at most `hops` edges, and those edges' cocycle."""
        vertex = self.reading.vertex
        if hops == 1:  # an outlier is joined to nothing directly
            vertex = np.where(self.reading.neighbourhoods.outlier, -1, vertex)
        u, v = vertex[pairs]
        cocycles = np.ascontiguousarray(self.reading.cocycles)
        order = np.argsort((u + 1).astype(np.uint16), kind="stable")
        return _paths(*self._arrows, cocycles, order, u, v, hops)

    def loop(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows along a counted loop, and rows that go once round it."""
        edges, birth = self.reading.edges, self.reading.births[index]
        start, vertex = edges.u[birth], edges.v[birth]
        parents = breadth_first_order(self._plain, start)[1]
        cycle = [vertex]
        while vertex != start:
            vertex = parents[vertex]
            cycle.append(vertex)
        return np.flatnonzero(_along(edges, cycle)[self.reading.vertex]), self.reading.rows[cycle]

    def void(self, index: int) -> np.ndarray:
        """The rows round a counted void."""
        voids, vertex, _ = self.coarse
        edges = voids.edges.up_to(self.reading.barcode.scale or 0)
        return np.flatnonzero(_along(edges, voids.surfaces[index])[vertex])

    @cached_property
    def _plain(self) -> csr_array:
        """The edges that count towards no loop. They span every component."""
        edges, plain = self.reading.edges, ~self.reading.cocycles.any(axis=1)
        u, v = edges.u[plain], edges.v[plain]
        return adjacency(edges.n, np.r_[u, v], np.r_[v, u])


def _along(edges: Graph, vertices: ArrayLike) -> np.ndarray:
    """A mask of some vertices and their neighbours."""
    along = np.isin(np.arange(edges.n), vertices)
    beside = along[edges.u] | along[edges.v]
    along[edges.u[beside]] = along[edges.v[beside]] = True
    return along


@kernel
def by_vertex(n: int, u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts = np.zeros(n + 2, np.int64)
    ends, edges = np.empty(2 * len(u), np.int32), np.empty(2 * len(u), np.int32)
    for i in range(len(u)):
        starts[u[i] + 2] += 1
        starts[v[i] + 2] += 1
    for i in range(n):
        starts[i + 2] += starts[i + 1]
    for i in range(len(u)):
        for a, b in ((u[i], v[i]), (v[i], u[i])):
            ends[starts[a + 1]], edges[starts[a + 1]] = b, i
            starts[a + 1] += 1
    return starts[: n + 1], ends, edges


@kernel
def _paths(
    starts: np.ndarray,
    ends: np.ndarray,
    edges: np.ndarray,
    cocycles: np.ndarray,
    order: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    hops: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Breadth-first search from each `u`, shared by the pairs that start there and taken only as
    far as they need."""
    n = len(starts) - 1
    joined, sums = np.zeros(len(u), np.bool_), np.zeros((len(u), cocycles.shape[1]), np.bool_)
    root, queue = np.full(n, -1), np.empty(n, np.int64)
    depth, parent, through = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    source, head, tail = -1, 0, 0
    for i in order:
        if u[i] < 0 or v[i] < 0:
            continue
        if u[i] != source:
            source, head, tail = u[i], 0, 1
            queue[0], root[source], depth[source] = source, source, 0
        while root[v[i]] != source and head < tail and depth[queue[head]] < hops:
            a = queue[head]
            head += 1
            for j in range(starts[a], starts[a + 1]):
                b = ends[j]
                if root[b] != source:
                    root[b], depth[b], parent[b], through[b] = source, depth[a] + 1, a, edges[j]
                    queue[tail] = b
                    tail += 1
        b = v[i]
        joined[i] = root[b] == source
        while joined[i] and b != source:
            for k in range(cocycles.shape[1]):
                sums[i, k] ^= cocycles[through[b], k]
            b = parent[b]
    return joined, sums
