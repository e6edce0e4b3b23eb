"""The exact image of a polygon, as a graph."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import minimum_spanning_tree

from bettilens.geometry.graphs import components
from bettilens.geometry.sampling import spread_out
from bettilens.steps.images.cycles import shortest_cycles
from bettilens.steps.images.image import (
    Change,
    CommonGraph,
    Cycle,
    Image,
    groups_of,
    largest_first,
    shares_of,
)
from bettilens.steps.images.subdivision import Subdivision, between
from bettilens.steps.witnesses import DISTINCT, TRIALS

_BRAID = 6  # rows: three on each of two parts


def graph_of(vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each segment's two vertices: the distinct edges, each segment's edge or -1 for a point,
    and each vertex's component."""
    n, proper = int(vertices.max()) + 1, vertices[:, 0] != vertices[:, 1]
    low, high = np.sort(vertices[proper], axis=1).astype(np.int64).T
    edge = np.full(len(vertices), -1)
    keys, edge[proper] = np.unique(low * n + high, return_inverse=True)
    edges = np.c_[*np.divmod(keys, n)]
    return edges, edge, components(n, *edges.T)


def betti_of(edges: np.ndarray, component: np.ndarray) -> tuple[int, int]:
    count = int(component.max()) + 1
    return count, len(edges) - len(component) + count


class PolygonImage(Image):
    """Segments that meet only at their ends, or lie on each other.

    Args:
        parts: The part of the input's polygon that each segment is the image of.
        ends: The segments, in a generic view of few columns.
        vertices: The vertex at each end of each segment.
    """

    def __init__(self, parts: Subdivision, ends: np.ndarray, vertices: np.ndarray) -> None:
        self.parts, self.ends, self.vertices = parts, ends, vertices
        self.edges, self.edge, component = graph_of(vertices)
        self.betti = betti_of(self.edges, component)
        self.component = largest_first(component[vertices[:, 0]], parts.weights)
        self._segment = np.empty(len(self.edges), np.int64)  # one on each edge
        self._segment[self.edge[self.edge >= 0]] = np.flatnonzero(self.edge >= 0)

    @cached_property
    def _basis(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """For each edge its bit, or -1 in a spanning forest; and short cycles that are a basis."""
        n, bit = int(self.vertices.max()) + 1, np.full(len(self.edges), -1)
        if not self.betti[1]:
            return bit, []
        lengths = np.linalg.norm(np.diff(self.ends[self._segment], axis=1)[:, 0], axis=1)
        numbered = csr_array((1.0 + np.arange(len(bit)), self.edges.T.astype(np.int32)), (n, n))
        closing = np.setdiff1d(np.arange(len(bit)), minimum_spanning_tree(numbered).data - 1)
        free = shortest_cycles(n, self.edges, lengths, closing, bit)
        closing = closing[np.argsort([lengths[cycle].sum() for cycle in free], kind="stable")]
        bit[closing] = np.arange(len(closing))
        return bit, shortest_cycles(n, self.edges, lengths, closing, bit)

    @property
    def braided(self) -> bool:
        """Whether two parts cross from each row to the next, as the chords of one curve laid on
        itself do. Such loops belong to the polygon and not to the curve."""
        few = (cycle for cycle in self._basis[1] if len(cycle) <= 2 * _BRAID)
        spans = (len(np.unique(self.parts.rows[self._segment[cycle]])) for cycle in few)
        return sum(span <= _BRAID for span in spans) > max(self.betti[1] / 2, _BRAID)

    def components(self) -> list[np.ndarray]:
        segment, side = np.nonzero(self.parts.shares == [0, 1])
        rows = self.parts.rows[segment, side]
        first = np.unique(rows, return_index=True)[1]
        return groups_of(self.component[segment[first]], rows[first], self.betti[0])

    def loops(self) -> list[Cycle]:
        bit, cycles = self._basis
        found = []
        for cycle in reversed(cycles):
            rows = self.parts.rows[self._segment[cycle]].ravel()
            bits = sum(1 << each for each in bit[cycle][bit[cycle] >= 0].tolist())
            in_order = self.parts.nearest_rows[self._segment[cycle], 0]
            found.append(Cycle(bits, np.unique(rows), in_order[np.diff(in_order, append=-1) != 0]))
        return found

    def sizes(self, parts: Subdivision, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The diameters of the components and of the loops, as shares of the whole's.

        `ends` are the segments of a finer subdivision, in a layer with the same topology.
        """
        parent, each = parts.parents(self.parts), np.arange(len(self.vertices))
        first, last = _first_and_last(parent, each)
        own, cycles = np.stack([ends[first, 0], ends[last, 1]], axis=1), self._basis[1]
        order = np.argsort(self.component, kind="stable")
        groups = [each, *np.split(order, np.cumsum(np.bincount(self.component))[:-1])]
        groups += [self._segment[cycle] for cycle in cycles]
        sizes = np.array([_diameter(own[group]) for group in groups])
        sizes = sizes[1:] / (sizes.max() or 1)
        return np.sort(sizes[: self.betti[0]])[::-1], np.sort(sizes[self.betti[0] :])[::-1]

    def since(self, old: Self) -> Change:
        parts, parent = self.parts, self.parts.parents(old.parts)
        after = parts.following
        joined = (after >= 0) & (old.vertices[parent, 1] == old.vertices[parent[after], 0])
        inside = np.r_[np.diff(parent) == 0, False]
        torn = (joined | inside) & (self.vertices[:, 1] != self.vertices[after, 0])
        cuts = np.flatnonzero(torn)
        trials = cuts[spread_out(len(cuts), TRIALS)]

        # Ends at one vertex were glued by this step if the old image held them apart.
        low, high = old.parts.shares[parent].T[:, :, None]
        was = between(old.ends[parent], (parts.shares - low) / np.maximum(high - low, 1e-300))
        was, vertex = was.reshape(2 * len(parent), -1), self.vertices.ravel()
        partner = np.unique(vertex, return_index=True)[1][vertex]
        gaps = np.linalg.norm(was - was[partner], axis=1) / (np.abs(was).max() or 1)
        moved = np.flatnonzero(gaps > DISTINCT / 100)
        moved = moved[np.argsort(-gaps[moved], kind="stable")]
        pairs = np.c_[moved, partner[moved]][
            spread_out(len(moved), 2 * TRIALS) - len(moved) // (4 * TRIALS)
        ]
        segment, side = np.divmod(pairs, 2)
        # At a jump, the end itself may count to the other side.
        inputs = parts.inputs(segment, np.where(side, 1 - 1e-4, 1e-4))
        return Change(
            shares_of(old.component[parent], self.component, parts.weights),
            self._common_graph(old, parent, torn & inside),
            np.unique(parts.nearest_rows.ravel()[np.isin(vertex, vertex[moved])]),
            inputs,
            (parts.inputs(segment, 1 - side) - inputs)[:, :, None] * 2,
            np.unique(np.sort(parts.rows[cuts], axis=1), axis=0),
            parts.inputs(np.c_[trials, after[trials]], np.array([0.47, 0.58])),
        )

    def _common_graph(self, old: Self, parent: np.ndarray, torn: np.ndarray) -> CommonGraph:
        """The old segments that no jump has torn, with a vertex for each pair of old and new."""
        count = len(old.vertices)
        each = np.arange(count)
        first, last = _first_and_last(parent, each)
        now = np.c_[self.vertices[first, 0], self.vertices[last, 1]]
        keys = old.vertices.astype(np.int64) * (int(self.vertices.max()) + 1) + now
        pairs, ends = np.unique(keys, return_inverse=True)
        whole = np.bincount(parent[torn], minlength=count) == 0
        cocycles = [old._cocycles(each, count)[whole], self._cocycles(parent, count)[whole]]
        return CommonGraph(len(pairs), *ends.reshape(-1, 2)[whole].T, *cocycles)

    def _cocycles(self, group: np.ndarray, count: int) -> np.ndarray:
        """The sum of the segments' cocycles in each of `count` groups."""
        bit = np.append(self._basis[0], -1)[self.edge]
        packed, own = np.zeros((count, self.betti[1] // 8 + 1), np.uint8), bit >= 0
        np.bitwise_xor.at(packed, (group[own], bit[own] // 8), (1 << bit[own] % 8).astype(np.uint8))
        return packed


def _first_and_last(parent: np.ndarray, segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last part of each segment, given each part's parent."""
    return np.searchsorted(parent, segments), np.searchsorted(parent, segments, "right") - 1


def _diameter(ends: np.ndarray) -> float:
    """The distance from the point furthest from one end, to the point furthest from that."""
    points = ends.reshape(-1, ends.shape[2])
    far = points[np.square(points - points[0]).sum(axis=1).argmax()]
    return float(np.square(points - far).sum(axis=1).max() ** 0.5)
