"""The voids of a complex, each with a closed surface round it, and the voids of other surfaces.

A surface is a `(k, 3)` array of triangles that form a cycle modulo 2. Its class is an integer, with
a bit for each void that it encloses.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bettilens._util.bits import as_bits, as_sums, echelon
from bettilens.geometry.graphs import Graph
from bettilens.persistence.kernel.voids import GraphVoids


class Enclosed(NamedTuple):
    """The class of a surface, and whether it is filled in. One that encloses no counted void may
    still enclose something."""

    bits: int
    filled: bool


@dataclass(frozen=True)
class Voids:
    """The counted voids of a flag complex.

    Attributes:
        edges: The complex, at a scale at which they are all open.
        surfaces: For each of them, a surface of vertices.
    """

    edges: Graph
    surfaces: list[np.ndarray]

    def enclosed_by(self, surfaces: list[np.ndarray]) -> list[Enclosed]:
        """What some surfaces of vertices enclose. A side of theirs that the complex lacks, as a
        step has stretched it, is added as the longest edge."""
        if not surfaces:
            return []
        voids = GraphVoids(_joined(self.edges, np.concatenate(surfaces)))
        every = [*self.surfaces, *surfaces]
        values = voids.cocycles(np.concatenate(every), np.flatnonzero(np.isinf(voids.bars[:, 1])))
        starts = np.cumsum([0, *map(len, every[:-1])])
        classes = list(map(as_bits, np.logical_xor.reduceat(values, starts)))
        own, given = classes[: len(self.surfaces)], classes[len(self.surfaces) :]
        # A counted void's youngest bit is its own bar. The others are gaps that sampling leaves.
        counted = sum(1 << bit for bit in echelon(own))
        sums = as_sums((each & counted for each in given), [each & counted for each in own])
        return [Enclosed(bits, not each) for bits, each in zip(sums, given, strict=True)]

    def classes_of(self, surfaces: list[np.ndarray]) -> list[int]:
        """Their classes alone, which take no work where there is no void."""
        if not self.surfaces:
            return [0] * len(surfaces)
        return [each.bits for each in self.enclosed_by(surfaces)]


def closed_surfaces(graph: Graph, kept: np.ndarray) -> list[np.ndarray]:
    """Surfaces that span all that can be enclosed with the `kept` edges of a graph."""
    voids = GraphVoids(Graph(graph.n, graph.u[kept], graph.v[kept], graph.lengths[kept]))
    return voids.cycles(np.flatnonzero(np.isinf(voids.bars[:, 1])))


def _joined(graph: Graph, triangles: np.ndarray) -> Graph:
    """A graph with the sides of some triangles."""
    low, high = np.sort([triangles.ravel(), triangles[:, [1, 2, 0]].ravel()], axis=0)
    known = graph.u.astype(np.int64) * graph.n + graph.v
    u, v = np.divmod(np.setdiff1d((low * graph.n + high)[low < high], known), graph.n)
    lengths = np.full(len(u), graph.lengths.max(initial=0))
    return Graph(graph.n, np.r_[graph.u, u], np.r_[graph.v, v], np.r_[graph.lengths, lengths])
