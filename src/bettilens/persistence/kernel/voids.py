"""Exact H2 of a weighted graph's flag filtration, with a cycle and a cocycle for each void."""

import numpy as np

from bettilens.geometry.graphs import Graph
from bettilens.persistence.kernel.bitrows import VERTEX_BITS
from bettilens.persistence.kernel.cycles import surfaces
from bettilens.persistence.kernel.pairing import ALIVE
from bettilens.persistence.kernel.positions import ABSENT, Positions, positions_of
from bettilens.persistence.kernel.sparse import GraphHomology, bars_at
from bettilens.persistence.kernel.suspensions import pair_voids
from bettilens.persistence.kernel.triangles import Triangles, classes_of


class GraphVoids:
    """The voids of a graph. Give its `homology` if that is at hand.

    Attributes:
        bars: The bars of H2 by birth, those of length zero among them.
        edges: The edges that begin and end each bar, as in `Barcode.edges`.
    """

    def __init__(self, graph: Graph, homology: GraphHomology | None = None) -> None:
        self._graph, self._squares = graph, (homology or GraphHomology(graph)).squares()
        self._positions = Positions.of(graph.n, graph.u, graph.v)
        triangles, pairing = pair_voids(graph.n, self._positions, self._squares)
        self._forests = triangles.first, triangles.centres[: triangles.first[-1]]
        self._pairing, self._times = pairing.trimmed(), pairing.intervals >> VERTEX_BITS
        self.bars, self.edges = bars_at(graph, self._times)

    def lengths(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The length of the edge between each two vertices: 0 if they are one, or else infinite if
        there is none."""
        found, lengths = positions_of(self._positions, u, v), np.where(np.equal(u, v), 0.0, np.inf)
        lengths[found != ABSENT] = self._graph.lengths[found[found != ABSENT]]
        return lengths

    def cycles(self, chosen: np.ndarray) -> list[np.ndarray]:
        """For each chosen bar, a `(k, 3)` array of the triangles of a cycle that is whole at its
        birth. The bars must be alive together. Each cycle shows in its own cocycle alone."""
        if len(chosen) == 0:
            return []
        births = self._pairing.intervals[chosen, 0].tolist()
        cycles = surfaces(Triangles.start(self._positions, *self._forests), self._squares, births)
        values = self.cocycles(np.concatenate([self._vertices(each) for each in cycles]), chosen)
        starts = np.cumsum([0, *map(len, cycles[:-1])])
        shown = np.bitwise_xor.reduceat(values, starts) & ~np.eye(len(chosen), dtype=bool)
        for i in np.argsort(chosen):  # a cycle can show in the cocycles of elder bars only
            for elder in np.flatnonzero(shown[i]):
                cycles[i] ^= cycles[elder]
        return [self._vertices(each) for each in cycles]

    def cocycles(self, triangles: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """A mask with a row for each triangle of a `(k, 3)` array and a column for each chosen bar.

        Summed modulo 2 over a cycle, it says which of those voids the cycle encloses. A triangle
        with a repeated vertex is in no cocycle.

        Raises:
            ValueError: If a triangle is not in the complex before the first of the bars dies.
        """
        triangles, chosen = np.asarray(triangles, np.int64), np.asarray(chosen, np.int64)
        if len(chosen) == 0:
            return np.zeros((len(triangles), 0), bool)
        a, b = triangles[:, [1, 2, 0]], triangles[:, [2, 0, 1]]
        opposite = positions_of(self._positions, a.ravel(), b.ravel()).reshape(-1, 3)
        keys = (opposite << VERTEX_BITS | triangles).max(axis=1) * (a != b).all(axis=1)
        births, deaths = self._times[chosen].T
        if (keys >> VERTEX_BITS >= deaths[deaths != ALIVE].min(initial=ABSENT)).any():
            raise ValueError("a triangle is not in the complex while the chosen voids are alive")
        fresh = Triangles.start(self._positions, *self._forests)
        records, pairing = classes_of(keys, fresh, self._pairing.revived(chosen), births.min())
        return pairing.cocycles(records, chosen)

    def _vertices(self, cycle: set[int]) -> np.ndarray:
        edges, third = np.divmod(sorted(cycle), 1 << VERTEX_BITS)
        return np.column_stack([self._graph.u[edges], self._graph.v[edges], third])
