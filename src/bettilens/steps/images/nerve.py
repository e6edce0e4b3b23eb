"""A thick class as small patches of rows, with an edge wherever two patches' images meet.

Patches are nearly convex, so by the nerve theorem this complex has the homology of their union,
down to the size of a patch.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from bettilens._util.bits import as_bits
from bettilens.estimation.voids import Voids, closed_surfaces
from bettilens.geometry.graphs import Graph, components
from bettilens.geometry.sampling import spread_out
from bettilens.persistence.kernel.sparse import GraphHomology
from bettilens.persistence.kernel.voids import GraphVoids
from bettilens.steps.images.cycles import shortest_cycles
from bettilens.steps.images.hulls import APART, Sets
from bettilens.steps.images.image import (
    Change,
    CommonGraph,
    Cycle,
    Image,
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
        stand_in: For each row itself, or for an outlier the nearest row that is none.
        neighbours: Pairs of neighbouring rows.
        has_voids: Whether voids are counted.
    """

    points: np.ndarray
    patches: Sets
    home: np.ndarray
    stand_in: np.ndarray
    neighbours: np.ndarray
    has_voids: bool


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
    def _graph(self) -> Graph:
        u, v = self.edges(APART - 1).T
        return Graph(self.patches.size, u, v, self.levels[u, v] + 1.0)

    @cached_property
    def _homology(self) -> GraphHomology:
        return GraphHomology(self._graph)

    @cached_property
    def _counted(self) -> np.ndarray:
        return _lasting(self._homology.loops)

    @cached_property
    def _void_bars(self) -> tuple[np.ndarray, Voids]:
        found = GraphVoids(self._graph, self._homology)
        return found.bars, Voids(self._graph, found.cycles(_lasting(found.bars)))

    @property
    def _voids(self) -> Voids:
        return self._void_bars[1]

    @cached_property
    def component(self) -> np.ndarray:
        labels = components(self.patches.size, *self.edges(TOUCHING).T)
        return largest_first(labels, np.diff(self.patches.starts))

    @property
    def _cycle_bars(self) -> list[np.ndarray]:
        return [self._homology.loops, *(self._void_bars[:1] if self.cover.has_voids else ())]

    @property
    def betti(self) -> tuple[int, ...]:
        return int(self.component.max()) + 1, *(len(_lasting(bars)) for bars in self._cycle_bars)

    @property
    def confident(self) -> tuple[bool, ...]:
        """Whether each number stays when the hulls shrink or grow."""
        merges = self._homology.components[:, 1] - 1
        return not (np.isfinite(merges) & (merges > 0)).any(), *map(_is_settled, self._cycle_bars)

    @cached_property
    def _cocycles(self) -> np.ndarray:
        return self._homology.cocycles(len(self.edges(TOUCHING)), self._counted)

    def components(self) -> list[np.ndarray]:
        rows = np.flatnonzero(self.cover.home >= 0)
        labels = self.component[self.vertex(self.cover.home[rows], rows)]
        return groups_of(labels, rows, self.component.max() + 1)

    def loops(self) -> list[Cycle]:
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
            bits = as_bits(np.logical_xor.reduce(self._cocycles[cycle]))
            found.append(Cycle(bits, np.unique(np.concatenate(rows)), np.array(middles)))
        return found

    def voids(self) -> list[Cycle]:
        members, owners = self.patches.members, self.patches.owners
        return [
            Cycle(1 << bit, np.unique(members[np.isin(owners, surface)]), members[:0])
            for bit, surface in enumerate(self._voids.surfaces)
        ]

    def classes_of(self, surfaces: list[np.ndarray]) -> list[int]:
        vertex = self.vertex(self.cover.home[self.cover.stand_in], self.cover.stand_in)
        return self._voids.classes_of([vertex[surface] for surface in surfaces])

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
            self._related_voids(old, parent, kept),
        )

    def _related_voids(
        self, old: Self, parent: np.ndarray, kept: np.ndarray
    ) -> frozenset[tuple[int, int]]:
        """`Change.voids`, given which of the touching pairs touched in the `old` nerve."""
        if not self.cover.has_voids or not old._voids.surfaces:
            return frozenset()
        surfaces = closed_surfaces(self._graph, np.flatnonzero(kept))
        before = old._voids.classes_of([parent[surface] for surface in surfaces])
        return frozenset(zip(before, self._voids.classes_of(surfaces), strict=True))


def _lasting(bars: np.ndarray) -> np.ndarray:
    """The loops or voids that are there as the hulls are, and stay when they are grown."""
    births, deaths = bars.T - 1
    return np.flatnonzero((births <= TOUCHING) & np.isinf(deaths))


def _is_settled(bars: np.ndarray) -> bool:
    births, deaths = bars.T - 1
    doubtful = (births < deaths) & (deaths > TOUCHING) & ((births > 0) | np.isfinite(deaths))
    return not doubtful.any()
