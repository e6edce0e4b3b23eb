"""The density of a cloud on its graph of neighbours: peaks, their basins, and saddles between."""

import numpy as np
from scipy.spatial.distance import cdist, pdist

from bettilens._util.jit import kernel
from bettilens.estimation.scales import local_dimension
from bettilens.estimation.valleys import Adjacency
from bettilens.geometry.neighbours import neighbours

NEIGHBOURS = 12


class Basins:
    """Each row climbs to a peak by its nearest denser neighbour. Peaks are numbered by height.

    Attributes:
        points: The rows, in float64.
        near: The nearest neighbours of each.
        radii: Their mean distance, which falls as the density rises.
        peaks: The row of each peak.
        labels: The basin of each row, after its neighbours have voted.
        graph: The edges to neighbours, and bridges that make the graph connected.
        borders: Its edges between basins, the one in the densest place first.
        gaps: The length of each of those that is a bridge, and otherwise 0.
        dimension: The power of the radius by which the density falls.
        bars: The birth and death of each peak by the elder rule, in log density below the first.
    """

    def __init__(self, points: np.ndarray) -> None:
        self.points = points
        distances, self.near = neighbours(points, NEIGHBOURS)
        radii = distances.mean(axis=1)
        self.radii = np.where(radii > 0, radii, radii[radii > 0].min(initial=1e-3) / 2)
        self.peaks, climbed = self._climb()
        self.labels = vote(climbed, self.near)

        across = (climbed[self.near] != climbed[:, None]) | (
            self.labels[self.near] != self.labels[:, None]
        )
        edges = np.c_[across.nonzero()[0], self.near[across]]
        bridges = self._bridges(climbed, edges)
        self.graph: Adjacency = _symmetric(self.near, bridges)
        lengths = np.linalg.norm(points[bridges[:, 0]] - points[bridges[:, 1]], axis=1)
        edges, gaps = np.r_[edges, bridges], np.r_[np.zeros(len(edges)), lengths]
        widths = np.maximum(np.maximum(*self.radii[edges.T]), gaps / 2)
        order = np.argsort(widths, kind="stable")
        self.borders, self.gaps = np.ascontiguousarray(edges[order]), gaps[order]

        ends = _join(climbed[self.borders], np.arange(len(self.peaks)))
        bars = np.c_[self.radii[self.peaks], np.r_[widths[order], np.inf][ends]]
        spread = distances[distances[:, 0] > 0][:256]
        self.dimension = local_dimension(spread) if len(spread) else 1.0
        self.bars = self.dimension * np.log(bars / bars[0, 0])

    def _climb(self) -> tuple[np.ndarray, np.ndarray]:
        rows = np.arange(len(self.points))
        by_height = np.argsort(self.radii, kind="stable")
        rank = np.argsort(by_height)
        higher = rank[self.near] < rank[:, None]
        first = higher.argmax(axis=1)
        up = np.where(higher[rows, first], self.near[rows, first], rows)
        while (up[up] != up).any():
            up = up[up]
        ranks, climbed = np.unique(rank[up], return_inverse=True)
        return by_height[ranks], climbed

    def _bridges(self, climbed: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Short edges that join the graph's components, along a spanning tree of the peaks."""
        component = np.arange(len(self.peaks))
        _join(climbed[edges], component)
        if not component.any():
            return edges[:0]
        pairs = np.transpose(np.triu_indices(len(self.peaks), 1))
        pairs = pairs[np.argsort(pdist(self.points[self.peaks]), kind="stable")]
        joining = _join(pairs, component.copy())
        bridges, component = self.peaks[pairs[joining[joining >= 0]]], component[climbed]
        for bridge in bridges:
            sides = [np.flatnonzero(component == component[row]) for row in bridge]
            # Go to and fro, since the nearest rows need not lie near the nearest peaks.
            for side in (0, 1, 0, 1):
                away = cdist(self.points[bridge[1 - side], None], self.points[sides[side]])
                bridge[side] = sides[side][away.argmin()]
        return bridges


def vote(labels: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The commonest label among each row and its neighbours, which tidies the borders."""
    return commonest(np.c_[labels, labels[near]]) if labels.any() else labels


def commonest(labels: np.ndarray) -> np.ndarray:
    """The commonest value in each row; of several, the first."""
    columns = labels.T.astype(np.int16, order="C")
    votes = (columns[:, None] == columns).sum(axis=0, dtype=np.int8)
    return labels[np.arange(len(labels)), votes.argmax(axis=0)]


@kernel
def _join(pairs: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Join groups along the pairs in turn. `roots` has the least member of each one's group.

    Returns, for each member, the pair at which it ceased to be a root, or -1.
    """
    ends = np.full(len(roots), -1)
    for i in range(len(pairs)):
        a, b = roots[pairs[i, 0]], roots[pairs[i, 1]]
        if a != b:
            ends[max(a, b)] = i
            for member in range(len(roots)):
                if roots[member] == max(a, b):
                    roots[member] = min(a, b)
    return ends


@kernel
def _symmetric(near: np.ndarray, bridges: np.ndarray) -> Adjacency:
    """Each row's neighbours, the rows that have it as theirs, and the far ends of its bridges."""
    n, k = near.shape
    extra, count = np.empty((n * k + 2 * len(bridges), 2), np.int64), 0
    for row in range(n):
        for other in near[row]:
            mutual = False
            for i in range(k):
                mutual |= near[other, i] == row
            extra[count, 0], extra[count, 1] = other, row
            count += not mutual
    for i in range(2 * len(bridges)):
        extra[count, 0], extra[count, 1] = bridges[i // 2, i % 2], bridges[i // 2, 1 - i % 2]
        count += 1
    starts, filled = np.zeros(n + 1, np.int64), np.full(n, k)
    for i in range(count):
        starts[extra[i, 0] + 1] += 1
    indices = np.empty(n * k + count, np.int64)
    for row in range(n):
        starts[row + 1] += starts[row] + k
        for i in range(k):
            indices[starts[row] + i] = near[row, i]
    for i in range(count):
        row = extra[i, 0]
        indices[starts[row] + filled[row]] = extra[i, 1]
        filled[row] += 1
    return starts, indices
