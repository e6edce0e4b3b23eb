"""A thick class as small patches of rows, with an edge wherever two patches' images meet.

Patches are nearly convex, so by the nerve theorem this complex has the homology of their union,
down to the size of a patch.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from bettilens.geometry.graphs import Graph, components
from bettilens.geometry.sampling import spread_out
from bettilens.persistence.kernel.sparse import GraphHomology
from bettilens.steps.images.cycles import shortest_cycles
from bettilens.steps.images.hulls import APART, Sets
from bettilens.steps.images.image import (
    Change,
    CommonGraph,
    Image,
    Loop,
    groups_of,
    largest_first,
    shares_of,
)
from bettilens.steps.witnesses import TRIALS

TOUCHING = 1  # the level at which hulls meet as they are


class Cover(NamedTuple):
    """The input's patches.

    Attributes:
        points: The rows of the class, as the model takes them.
        patches: Overlapping sets of rows.
        home: For each row, the patch in whose middle it lies, or -1 for an outlier.
        neighbours: Pairs of neighbouring rows.
    """

    points: np.ndarray
    patches: Sets
    home: np.ndarray
    neighbours: np.ndarray


class Glue(NamedTuple):
    """Rows that one node glued, and pairs of inputs that prove it."""

    node: int
    rows: np.ndarray
    witnesses: np.ndarray


@dataclass(frozen=True, eq=False)
class Nerve(Image):
    """The patches of a cover, each divided by the jumps that cross it, and which of them meet.

    Attributes:
        cover: The input's patches.
        side: For each row, a number that it shares with the rows on its side of every jump.
        patches: The rows of each vertex.
        origin: For each vertex, the input's patch that it is part of.
        levels: For each two vertices, the dilation at which they meet, or `APART`.
        found_in: For each two that meet, the node in which they were found to.
        glues: What each node so far has glued.
    """

    cover: Cover
    side: np.ndarray
    patches: Sets
    origin: np.ndarray
    levels: np.ndarray
    found_in: np.ndarray
    glues: tuple[Glue, ...] = field(default=())

    def vertex(self, patch: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The part of each input patch that holds each row."""
        sides = self.side.max() + 1
        keys = self.origin * sides + self.side[self.patches.members[self.patches.starts[:-1]]]
        return np.searchsorted(keys, patch * sides + self.side[rows])

    def parents(self, old: "Nerve") -> np.ndarray:
        """For each vertex, the one of an earlier nerve that it is part of."""
        return old.vertex(self.origin, self.patches.members[self.patches.starts[:-1]])

    def edges(self, level: int) -> np.ndarray:
        """The pairs of vertices that meet by a level, in the order of their levels."""
        edges = np.argwhere(np.triu(self.levels <= level, 1))
        return edges[np.argsort(self.levels[*edges.T], kind="stable")]

    @cached_property
    def _homology(self) -> GraphHomology:
        u, v = self.edges(APART - 1).T
        return GraphHomology(Graph(self.patches.size, u, v, self.levels[u, v] + 1.0))

    @cached_property
    def _counted(self) -> np.ndarray:
        """The loops that are there as the hulls are, and stay when they are grown."""
        births, deaths = self._homology.loops.T - 1
        return np.flatnonzero((births <= TOUCHING) & np.isinf(deaths))

    @cached_property
    def component(self) -> np.ndarray:
        labels = components(self.patches.size, *self.edges(TOUCHING).T)
        return largest_first(labels, np.diff(self.patches.starts))

    @property
    def betti(self) -> tuple[int, int]:
        return int(self.component.max()) + 1, len(self._counted)

    @property
    def confident(self) -> tuple[bool, bool]:
        """Whether each number stays when the hulls shrink or grow."""
        merges = self._homology.components[:, 1] - 1
        births, deaths = self._homology.loops.T - 1
        doubtful = (births < deaths) & (deaths > TOUCHING) & ((births > 0) | np.isfinite(deaths))
        return not (np.isfinite(merges) & (merges > 0)).any(), not doubtful.any()

    @cached_property
    def _cocycles(self) -> np.ndarray:
        return self._homology.cocycles(len(self.edges(TOUCHING)), self._counted)

    def components(self) -> list[np.ndarray]:
        rows = np.flatnonzero(self.cover.home >= 0)
        labels = self.component[self.vertex(self.cover.home[rows], rows)]
        return groups_of(labels, rows, self.betti[0])

    def loops(self) -> list[Loop]:
        edges, closing = self.edges(TOUCHING), self._homology.births[self._counted]
        means = self.patches.means(self.cover.points)
        lengths = np.linalg.norm(means[edges[:, 0]] - means[edges[:, 1]], axis=1)
        glued = self.found_in[*edges.T] > 0
        lengths[glued] = lengths[~glued].max(initial=0)  # however far apart the inputs are
        ranks = np.where(self._cocycles.any(axis=1), len(closing), -1)  # no edge of another loop
        found = []
        for cycle in shortest_cycles(len(means), edges, lengths**2, closing, ranks):
            own, after = edges[cycle], np.roll(edges[cycle], -1, axis=0)
            vertices = np.where((own[:, :1] == after).any(axis=1), own[:, 0], own[:, 1])
            rows = [self.patches.rows(vertex) for vertex in vertices]
            middles = [
                each[np.square(self.cover.points[each] - mean).sum(axis=1).argmin()]
                for each, mean in zip(rows, means[vertices], strict=True)
            ]
            bits = np.flatnonzero(np.logical_xor.reduce(self._cocycles[cycle])).tolist()
            loop = Loop(
                sum(1 << bit for bit in bits), np.unique(np.concatenate(rows)), np.array(middles)
            )
            found.append(loop)
        return found

    def since(self, old: Self) -> Change:
        parent, pairs, points = self.parents(old), self.cover.neighbours, self.cover.points
        torn = pairs[(np.diff(old.side[pairs]) == 0)[:, 0] & (np.diff(self.side[pairs]) != 0)[:, 0]]
        earlier = {glue.node for glue in old.glues}
        glues = [glue for glue in self.glues if glue.node not in earlier]
        width = points.shape[1]
        meetings = np.concatenate([np.empty((0, 2, width)), *(glue.witnesses for glue in glues)])

        edges, before = self.edges(TOUCHING), old.edges(TOUCHING)
        numbers = csr_array((1 + np.arange(len(before)), before.T), old.levels.shape).toarray()
        number = (numbers + numbers.T)[*parent[edges].T]
        kept = (number > 0) | (parent[edges[:, 0]] == parent[edges[:, 1]])
        cocycles = [
            np.pad(old._cocycles, [(1, 0), (0, 1)])[number],
            np.pad(self._cocycles, [(0, 0), (0, 1)]),
        ]
        packed = [np.packbits(each[kept], axis=1, bitorder="little") for each in cocycles]
        return Change(
            shares_of(old.component[parent], self.component, np.diff(self.patches.starts)),
            CommonGraph(self.patches.size, *edges[kept].T, *packed),
            np.unique(np.concatenate([torn[:0, 0], *(glue.rows for glue in glues)])),
            meetings,
            np.zeros((len(meetings), 2, 1, width)),
            torn,
            points[torn[spread_out(len(torn), TRIALS)]],
        )
