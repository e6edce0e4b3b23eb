"""One way of looking at a cloud: coordinates, the points that are kept, and their gaps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from bettilens.estimation import outliers
from bettilens.estimation.counting import CUTOFF, SCALE, Count, count
from bettilens.estimation.scales import (
    HIGH_DIMENSION,
    LARGE,
    LEAST_ROWS,
    PROBES,
    Lists,
    Scales,
    chance_gap,
    local_dimension,
    local_scales,
    neighbour_count,
)
from bettilens.geometry.graphs import Graph, components
from bettilens.geometry.neighbours import nearest, neighbours, scaled_edges, thin
from bettilens.geometry.sampling import spread_out
from bettilens.geometry.tangents import lengthen_sideways

HIGH_DIMENSION_POINTS = 2500  # the sample from which a cloud of high local dimension is read
THINNING = 0.1  # points within this share of the local radius are one vertex
ALONG = 0.9  # an edge runs across a curve if its cosine with that is lower
EMPTIEST = 10  # the pair of this rank among the probes gives a cloud's hollowness


class Complex(NamedTuple):
    """A graph of locally scaled lengths, the vertex of each kept point, and a point at each."""

    graph: Graph
    vertex: np.ndarray
    heads: np.ndarray


@dataclass(frozen=True)
class View:
    """Distinct points in some coordinates.

    Attributes:
        name: What `Barcode.views` calls it.
        points: The coordinates.
        mass: How many rows each point stands for, the usual being 1.
        total: The number of points in the whole cloud, of which these may be a part.
        used: The points that are read: all, or a sample.
        lists: Their neighbours.
        dimension: Their local dimension.
        sparse: A mask of those that are set aside, unless they form a small group.
    """

    name: str
    points: np.ndarray
    mass: np.ndarray
    total: int
    used: np.ndarray
    lists: Lists
    dimension: float
    sparse: np.ndarray

    @classmethod
    def of(
        cls,
        name: str,
        points: np.ndarray,
        mass: np.ndarray,
        total: int,
        most: int = HIGH_DIMENSION_POINTS,
    ) -> "View":
        """Past `most` points of high local dimension, a sample of about that size is read."""
        n, k = len(points), neighbour_count(len(points), total)
        used = np.arange(n)
        if (
            n > most
            and local_dimension(neighbours(points, k, spread_out(n, PROBES))[0])
            > HIGH_DIMENSION - 1 / 2
        ):
            # The sample would miss a small cluster, so it takes the points that are far from most.
            far = nearest(points[spread_out(n, 2 * PROBES)], points, LEAST_ROWS)[0][:, -1]
            remote = np.flatnonzero(far > 2 * np.median(far))
            used = np.union1d(spread_out(n, most), remote[spread_out(len(remote), most)])
        lists = Lists.of(points[used], k)
        dimension = max(local_dimension(lists.distances), 1)
        sparse = outliers.find_outliers(lists, dimension)
        sparse &= np.count_nonzero(~sparse) > k
        return cls(name, points, mass, total, used, lists, dimension, sparse)

    def core(self) -> tuple["View", bool] | None:
        """This view without the noise that surrounds it, if there is any, and whether that noise
        is so sparse that a gap which it filled is a true one."""
        if (
            found := outliers.background(self.points[self.used], self.lists, self.dimension)
        ) is None:
            return None
        sparse, clear = found
        if np.array_equal(sparse, self.sparse) or (~sparse).sum() <= self.lists.near.shape[1]:
            return None
        return replace(self, name=f"{self.name} core", sparse=sparse), clear

    @cached_property
    def scales(self) -> Scales:
        used = self.used
        return local_scales(
            self.points[used], self.mass[used], self.lists, self.sparse, self.dimension
        )

    @cached_property
    def kept(self) -> np.ndarray:
        """The points that are read and are no outliers."""
        return self.used[self.scales.kept]

    @cached_property
    def inliers(self) -> np.ndarray:
        """The coordinates of the kept points."""
        return self.points[self.kept]

    @cached_property
    def outlier(self) -> np.ndarray:
        mask = np.zeros(len(self.points), bool)
        mask[self.used], mask[self.kept] = True, False
        return mask

    @cached_property
    def inlier(self) -> np.ndarray:
        """For each point, its own number among the kept points, or else the nearest one's."""
        number = np.full(len(self.points), -1)
        number[self.kept] = np.arange(len(self.kept))
        if len(self.kept) < len(self.points):
            number[number < 0] = nearest(self.inliers, self.points[number < 0], 1)[1][:, 0]
        return number

    @cached_property
    def coarseness(self) -> float:
        """The size of a neighbourhood, as a share of the cloud's."""
        return float(np.median(self.scales.lists.reach) / np.sqrt(self.inliers.var(axis=0).sum()))

    @cached_property
    def hollowness(self) -> float:
        """The log of how much emptier it is halfway between two points than at either, for a
        pair that is among the emptiest. In a blob this is below zero."""
        pairs = np.random.default_rng(0).integers(len(self.kept), size=(PROBES, 2))
        lists = self.scales.lists
        middles = nearest(self.inliers, self.inliers[pairs].mean(axis=1), lists.near.shape[1])[0]
        ratios = np.sort(middles[:, -1] / lists.reach[pairs].max(axis=1))
        return float(np.log(ratios[-EMPTIEST]))

    @property
    def is_blind(self) -> bool:
        """Whether neighbours are so far apart that no empty place shows between any two points."""
        return self.dimension > HIGH_DIMENSION - 1 / 2 and self.hollowness < 0

    @cached_property
    def islands(self) -> tuple[np.ndarray, np.ndarray]:
        """The components of the graph of neighbours: that of each kept point, and the matrix of the
        gaps between them, on the barcode's axis."""
        n, k = self.scales.near.shape
        labels = components(n, np.arange(n).repeat(k), self.scales.near.ravel())
        sizes = np.bincount(labels)
        gaps = np.full((len(sizes), len(sizes)), np.inf)
        if len(sizes) == 1:
            return labels, gaps
        # What chance does depends on an island's own dimension, seen from as far off as can be.
        distances, half = self.scales.lists.distances, k // 2
        growth = np.bincount(labels, np.log(distances[:, -1] / distances[:, half - 1])) / sizes
        dimensions = np.log((2 * k - 1) / (2 * half - 1)) / growth.clip(1 / PROBES)
        powers = np.array([_power(chance_gap(max(each, 1), self.total)) for each in dimensions])
        order = np.argsort(self.inliers[:, 0], kind="stable")
        graph = self._edges(order, CUTOFF ** (1 / powers.min()), labels[order])
        np.minimum.at(gaps, (labels[order[graph.u]], labels[order[graph.v]]), graph.lengths)
        gaps = np.minimum(gaps, gaps.T) ** np.minimum(powers, powers[:, None])
        return labels, np.where(gaps > CUTOFF, np.inf, gaps)

    @cached_property
    def widest_gap(self) -> float:
        """The gap at which the last two islands join, or 0 if there is only one."""
        return (
            float(minimum_spanning_tree(self.islands[1].clip(max=CUTOFF)).max())
            if len(self.islands[1]) > 1
            else 0.0
        )

    @property
    def is_core(self) -> bool:
        return self.name.endswith("core")

    @cached_property
    def complex(self) -> Complex:
        """In a large cloud, coarser vertices save most of the edges for little of the detail."""
        return self.thinned(THINNING * (1 + max(np.log(len(self.kept) / LARGE), 0)))

    @cached_property
    def count(self) -> Count:
        return count(self.complex.graph)

    def thinned(self, thinning: float) -> Complex:
        """The complex in which points within this share of the local radius are one vertex."""
        order = np.argsort(self.inliers[:, 0], kind="stable")
        points, rank = self.inliers[order], np.argsort(order)
        # Thinning widens the gaps between the points that remain.
        widening = 3.8 * (thinning**2 - THINNING**2) / max(self.dimension, 2)
        power = _power(chance_gap(self.dimension, self.total) + widening)
        owners = thin(points, thinning * self.scales.radii[order], rank)
        heads = owners == np.arange(len(owners))
        vertex = (np.cumsum(heads) - 1)[owners]
        graph = self._edges(order[heads], CUTOFF ** (1 / power))
        graph = replace(graph, lengths=np.minimum(graph.lengths**power, CUTOFF))
        return Complex(graph, vertex[rank], self.kept[order[heads]])

    def _edges(self, chosen: np.ndarray, cutoff: float, groups: np.ndarray | None = None) -> Graph:
        """The edges between some kept points, in local radii.

        Chance leaves gaps along a curve or a sheet, never across it. So past one radius, an edge
        that leaves the cloud sideways at both ends counts as longer.
        """
        pairs, lengths = scaled_edges(
            self.inliers[chosen], self.scales.radii[chosen], cutoff, groups
        )
        along = ALONG / np.sqrt(self.dimension)
        lengthen_sideways(self.inliers, self.scales.lists.near, chosen, pairs, lengths, along)
        return Graph.of(len(chosen), pairs, lengths).up_to(cutoff)


def _power(gap: float) -> float:
    """The power of a length in local radii that puts the widest chance gap at `SCALE`."""
    return float(np.log(SCALE) / np.log(gap))
