"""Clusters as peaks of density, which a few rows between them do not join.

Each row climbs the graph of neighbours to a peak, as in ToMATo (Chazal, Guibas, Oudot and Skraba).
Neighbouring basins are then merged until a significant valley parts every two that are left.
"""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist, squareform

from bettilens._util.equality import SameData
from bettilens.estimation.measures import narrowed
from bettilens.estimation.scales import local_dimension
from bettilens.estimation.valleys import valley_p_value
from bettilens.geometry.axes import principal_axes
from bettilens.geometry.distances import magnitude
from bettilens.geometry.graphs import adjacency
from bettilens.geometry.neighbours import nearest, neighbours
from bettilens.geometry.sampling import distinct_rows

LEVEL = 0.01
_K = 10  # neighbours of a row; also the fewest rows that make a cluster
_AXES = 32
_SAMPLE = 4000  # rows that the peaks are found from
_NOISE_BARS = 20
_FEW_POINTS = 100


@dataclass(frozen=True, eq=False, repr=False)
class Peaks(SameData):
    """The peaks of a cloud's density: its clusters, largest first, then the highest of the rest.

    Attributes:
        bars: A `(k, 2)` array with the birth and death of each peak, as the log density falls
            below that of the highest. A peak dies where it joins a higher one.
        p_values: For each peak, the chance of so deep a valley to a neighbour if the two were one,
            corrected for the search. It is at most 0.01 for a cluster, and 0 for a lone one.
        members: For each row, the number of its cluster.
    """

    bars: np.ndarray
    p_values: np.ndarray
    members: np.ndarray

    @property
    def count(self) -> int:
        """The number of clusters."""
        return int(self.members.max(initial=0)) + 1

    def __repr__(self) -> str:
        sizes = ", ".join(map(str, np.bincount(self.members)))
        return f"Peaks({self.count} cluster{'s' * (self.count > 1)}, of {sizes} rows)"


def find_clusters(points: np.ndarray) -> Peaks:
    """The clusters of finite float rows. The order of the rows plays no part."""
    points = narrowed(points)
    first, place = distinct_rows(points)
    sample = np.repeat(np.arange(len(first)), _copies(np.bincount(place)))[:_SAMPLE]
    if len(sample) < 2 * (_K + 1) or sample[-1] == 0:
        return Peaks(np.array([[0, np.inf]]), np.zeros(1), np.zeros(len(points), np.int32))
    view = _view(points[first], sample[-1] + 1)
    land = _Landscape(view[sample])
    roots, p_values = land.merge_basins()

    found = np.empty(len(first), np.int64)
    found[sample] = labels = _vote(roots[land.basins], land.near)
    if len(rest := view[sample[-1] + 1 :]):
        found[-len(rest) :] = (
            _commonest(labels[nearest(land.points, rest, 5)[1]]) if labels.any() else 0
        )
    sizes = np.bincount(found[place], minlength=len(roots))
    bars = land.bars()
    order = np.lexsort((bars[:, 0] - bars[:, 1], -sizes))[: np.count_nonzero(sizes) + _NOISE_BARS]
    numbers = np.zeros(len(roots), np.int32)
    numbers[order] = np.arange(len(order))
    return Peaks(bars[order], p_values[order], numbers[found[place]])


def _copies(counts: np.ndarray) -> np.ndarray:
    """How often each distinct row counts.

    A repeated row is no new evidence, and counts once. A point that holds far more rows than the
    usual one is a peak by itself, and so is each of a few points that all hold many.
    """
    usual = np.median(counts)
    discrete = usual > _K and len(counts) <= _FEW_POINTS
    heavy = counts > _K * (1 if discrete else usual)
    return np.where(heavy, counts.clip(max=2 * _K), 1)


def _view(points: np.ndarray, fitted: int) -> np.ndarray:
    """Float64 coordinates on the leading axes of the first rows, less the variance of the next."""
    centred = points - points[0]
    centred /= magnitude(centred)
    if centred.shape[1] > _AXES:
        centred -= centred[:fitted].mean(axis=0)
        deviations, axes = principal_axes(centred[:fitted].astype(np.float32), _AXES + 1)
        noise = deviations[_AXES] if len(deviations) > _AXES else 0
        kept = (deviations > 1e-6 * deviations[0])[:_AXES].nonzero()[0]
        # Where all axes are alike, none is noise.
        shrink = np.sqrt((1 - (noise / deviations[kept]) ** 2).clip(min=0.01))
        centred = centred @ (axes[:, kept] * shrink).astype(centred.dtype)
    return centred.astype(np.float64)


class _Landscape:
    """The density on a connected graph of neighbours, and its basins from the highest down."""

    def __init__(self, points: np.ndarray) -> None:
        n = len(points)
        self.points = points
        distances, self.near = neighbours(points, _K)
        radii = distances.mean(axis=1)
        spread = distances[distances[:, 0] > 0]
        self.dimension = local_dimension(spread) if len(spread) else 1.0
        self.radii = radii.clip(min=radii[radii > 0].min(initial=1e-3) / 2 * (radii.min() == 0))

        by_height = np.argsort(self.radii, kind="stable")
        rank = np.argsort(by_height)
        higher = rank[self.near] < rank[:, None]
        up = np.where(higher.any(axis=1), self.near[np.arange(n), higher.argmax(1)], np.arange(n))
        while (up[up] != up).any():
            up = up[up]
        ranks, self.climbed = np.unique(rank[up], return_inverse=True)
        self.peaks = by_height[ranks]
        self.basins = _vote(self.climbed, self.near)

        edges = np.c_[np.arange(n).repeat(_K), self.near.ravel()]
        bridges = self._bridges(edges)
        gaps = np.linalg.norm(points[bridges[:, 0]] - points[bridges[:, 1]], axis=1)
        edges = np.r_[edges, bridges]
        graph = adjacency(n, *np.r_[edges, edges[:, ::-1]].T)
        self.graph = graph.indptr, graph.indices
        # Only edges between basins matter from here on. Each has the radius at which it is crossed.
        widths = self.radii[edges].max(axis=1)
        self.gaps = np.r_[np.zeros(n * _K), gaps]
        widths = np.maximum(widths, self.gaps / 2)
        between = np.flatnonzero(_differ(self.basins[edges]) | _differ(self.climbed[edges]))
        between = between[np.argsort(widths[between], kind="stable")]
        self.edges, self.widths, self.gaps = edges[between], widths[between], self.gaps[between]

    def _bridges(self, edges: np.ndarray) -> np.ndarray:
        """Short edges that join the graph's components, along a spanning tree of the peaks."""
        graph = adjacency(len(self.peaks), *self.climbed[edges].T)
        count, component = connected_components(graph, directed=False)
        if count == 1:
            return edges[:0]
        tops = self.points[self.peaks]
        lengths = cdist(tops, tops) * (component[:, None] != component) + 1e-6
        bridges = []
        for a, b in zip(*minimum_spanning_tree(lengths).nonzero(), strict=True):
            if component[a] != component[b]:
                ends = [np.flatnonzero(component[self.climbed] == component[c]) for c in (a, b)]
                # Go to and fro, since the nearest rows need not lie in the nearest basins.
                pair = [self.peaks[a], self.peaks[b]]
                for side in (0, 1, 0, 1):
                    away = cdist(self.points[ends[side]], self.points[pair[1 - side], None])
                    pair[side] = ends[side][away.argmin()]
                bridges.append(pair)
        return np.array(bridges)

    def bars(self) -> np.ndarray:
        """The persistence of each peak, by the elder rule."""
        count, top = len(self.peaks), self.radii[self.peaks[0]]
        deaths = np.full(count, np.inf)
        if count > 1:
            saddles = np.full((count, count), self.widths[-1])
            np.minimum.at(saddles, tuple(np.sort(self.climbed[self.edges]).T), self.widths)
            joined = squareform(cophenet(linkage(squareform(saddles, checks=False), "single")))
            deaths = np.where(np.tri(count, k=-1, dtype=bool), joined, np.inf).min(axis=1)
        return self.dimension * np.log(np.c_[self.radii[self.peaks], deaths] / top)

    def merge_basins(self) -> tuple[np.ndarray, np.ndarray]:
        """For each basin, the highest in its cluster, and the p-value of its shallowest valley.

        The two with the most edges between them, for the size of the smaller, are tried first.
        """
        count = len(self.peaks)
        roots, p_values = np.arange(count), np.zeros(count)
        sizes = np.bincount(self.basins, minlength=count)
        ends = self.basins[self.edges]
        links = np.bincount(ends @ [count, 1], minlength=count**2).reshape(count, count)
        links = (links + links.T) * ~np.eye(count, dtype=bool)
        p_values[sizes == 0] = 1  # outvoted
        valleys = np.zeros((count, count))
        untried = links / np.minimum.outer(sizes, sizes).clip(min=1)
        while untried.flat[best := untried.argmax()] > 0:
            a, b = sorted(divmod(int(best), count))
            # Nothing is tested between groups so closely knit that no valley could pass.
            knit = untried[a, b] > _K / 5 or min(sizes[a], sizes[b]) < _K
            p_value = 1.0 if knit else self._p_value(roots, ends, a, b)
            if p_value <= LEVEL:
                valleys[a, b] = valleys[b, a] = p_value
                untried[a, b] = untried[b, a] = 0
                continue
            roots[roots == b], p_values[b] = a, p_value
            sizes[a] += sizes[b]
            links[a] += links[b]
            links[a, a] = links[a, b] = links[b] = links[:, b] = 0
            links[:, a] = links[a]
            for gone in (a, b):
                valleys[gone] = valleys[:, gone] = 0
                untried[gone] = untried[:, gone] = links[gone] / sizes.clip(1, sizes[a])
        return roots, np.maximum(p_values, valleys.max(axis=1))

    def _p_value(self, roots: np.ndarray, ends: np.ndarray, a: int, b: int) -> float:
        signs = (roots == b).astype(np.int8) - (roots == a)
        across = np.flatnonzero(signs[ends[:, 0]] * signs[ends[:, 1]] < 0)
        border, peaks = self.edges[across], (self.peaks[a], self.peaks[b])
        p_value = valley_p_value(self.points, self.graph, signs[self.basins], border, peaks, _K)
        # An empty gap needs no straight line through it: its ends' neighbours all turned away.
        if gap := self.gaps[across].min():
            p_value = min(p_value, (1 + gap / (4 * self.radii[border].max())) ** (-2 * _K))
        # A valley could have been found at any row.
        return min(p_value * len(self.points), 1.0)


def _differ(pairs: np.ndarray) -> np.ndarray:
    return pairs[:, 0] != pairs[:, 1]


def _vote(labels: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The commonest label among each row and its neighbours, which tidies the borders."""
    return _commonest(np.c_[labels, labels[near]]) if labels.any() else labels


def _commonest(labels: np.ndarray) -> np.ndarray:
    """The commonest value in each row; of several, the first."""
    columns = labels.T.astype(np.int16, order="C")
    votes = (columns[:, None] == columns).sum(axis=0, dtype=np.int8)
    return labels[np.arange(len(labels)), votes.argmax(axis=0)]
