"""How far apart neighbours are around each point, and how wide a gap chance can leave."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bettilens._util.jit import kernel
from bettilens.geometry.distances import magnitude
from bettilens.geometry.neighbours import neighbours

LEAST_ROWS = 5  # the fewest rows that make a component
HIGH_DIMENSION = 4  # from here on, ten times the points bring neighbours less than twice as near
LOW_DIMENSION = HIGH_DIMENSION - 1
LARGE = 1000  # from this many points on, the neighbourhoods alone keep up with the chance gaps
PROBES = 64  # the points that stand for a cloud in a quick test
CHANCE = 1e-3  # a small group must be so tight that a cloud has one by chance this rarely
SPECK = 1e-3  # the radius of a point with no neighbours, as a share of the way to the next
EVEN = 1.3  # on an evenly sampled curve, spacings differ by less than this factor


@dataclass(frozen=True)
class Lists:
    """The distances to each point's nearest neighbours, and their numbers, nearest first."""

    distances: np.ndarray
    near: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, k: int, rows: np.ndarray | slice = slice(None)) -> "Lists":
        """Distinct points can coincide in a view. They then lie a rounding error apart."""
        distances, near = neighbours(points, k, rows)
        return cls(distances.clip(np.finfo(float).eps * magnitude(points)), near)

    @property
    def reach(self) -> np.ndarray:
        """The distance to the last neighbour, which is large where the density is low."""
        return self.distances[:, -1]

    @cached_property
    def smooth_reach(self) -> np.ndarray:
        """The geometric mean of the neighbours' reach."""
        return np.exp(np.log(self.reach)[self.near].mean(axis=1))


class Scales(NamedTuple):
    """For the points that are no outliers. `kept` lists them, and the rest index into that list.

    `near` is `lists.near`, but a point stands in its own list for each neighbour that it gave up.
    """

    kept: np.ndarray
    radii: np.ndarray
    near: np.ndarray
    lists: Lists


def neighbour_count(n: int, total: int = 0) -> int:
    """The largest gap in a random sample grows as log n, and so must the neighbourhoods.

    Part of a cloud of `total` points gets more, since every part is one more chance of a gap.
    """
    return min(max(round(np.log2(n * max(n, total)) / 2), 2), n // 4 + 1)


def chance_gap(dimension: float, n: int) -> float:
    """The widest gap that sampling leaves by chance, in local radii, with a margin to spare.

    A ball holds points in proportion to its radius to the power of the dimension, so the gap
    shrinks towards 1 as the dimension grows. A small sample has fewer places for one.
    """
    return 1 + 0.85 * (2 / dimension) ** 0.75 * np.sqrt(min(np.log(n) / np.log(LARGE), 1))


def local_dimension(distances: np.ndarray) -> float:
    """Levina and Bickel's estimate from neighbour distances, for the median point."""
    logs = np.log(distances.clip(np.finfo(float).tiny))
    return float(1 / max(np.median(logs[:, -1] - logs[:, :-1].mean(axis=1)), 1 / PROBES))


def quartile(values: np.ndarray) -> float:
    """The lower one, at a small share of the cost of `np.quantile`."""
    rank = len(values) // 4
    return float(np.partition(values, rank)[rank])


def local_scales(
    points: np.ndarray, mass: np.ndarray, lists: Lists, sparse: np.ndarray, dimension: float
) -> Scales:
    """The radius of each point is its longest edge in the graph of neighbours.

    The `sparse` points are left out as outliers, unless they form a small group. `mass` is how
    many rows each point stands for, the usual being 1.
    """
    k = lists.near.shape[1]
    counts = small_groups(lists, mass, sparse, dimension)
    outlier = sparse & (counts == k)
    kept, number = np.flatnonzero(~outlier), np.cumsum(~outlier) - 1
    lost = np.flatnonzero(outlier[lists.near[kept]].any(axis=1))
    lists, counts = Lists(lists.distances[kept], number[lists.near[kept]]), counts[kept]
    if len(lost):
        fresh = Lists.of(points[kept], k, lost)
        lists.distances[lost], lists.near[lost] = fresh.distances, fresh.near
    counts = np.where(on_even_curve(lists), np.minimum(counts, LEAST_ROWS), counts)

    within = np.arange(k) < counts[:, None]
    distances, near = lists.distances * within, np.where(within, lists.near, number[kept, None])
    radii = np.maximum(distances.max(axis=1), lists.distances[:, 0] * SPECK)
    np.maximum.at(radii, near.ravel(), distances.ravel())
    _spread(distances / 2, near, radii, np.argsort(-radii))
    return Scales(kept, radii, near, lists)


def on_even_curve(lists: Lists) -> np.ndarray:
    """Such a curve has no chance gaps, so a few neighbours are enough to hold it together."""
    spacing = lists.distances[:, 0]
    even = lists.reach * EVEN > lists.near.shape[1] / 2 * spacing
    ratios = spacing[lists.near[even]] / spacing[even, None]
    even[even] = (np.abs(np.log(ratios)) < np.log(EVEN)).all(axis=1)
    return even


def small_groups(
    lists: Lists, mass: np.ndarray, sparse: np.ndarray, dimension: float
) -> np.ndarray:
    """How many neighbours each point keeps: only its own, in a tight group far from all else.

    Many rows on one point are such a group if that point is `sparse`.
    """
    (n, k), distances, near = lists.near.shape, lists.distances, lists.near
    leaps = distances[:, LEAST_ROWS - 1 :] > 2 * distances[:, LEAST_ROWS - 2 : -1]
    rows = np.flatnonzero(sparse | leaps.any(axis=1))
    counts = np.full(n, k)
    if len(rows) == 0:
        return counts
    inner = np.c_[np.zeros(len(rows)), distances[rows, :-1]] / distances[rows]
    held = np.cumsum(np.c_[mass[rows], mass[near[rows, :-1]]], axis=1)
    others = np.where(sparse[rows, None], (held - 1).clip(0), np.arange(k))
    chance = inner ** (min(dimension, HIGH_DIMENSION) * others)
    tight = (held >= LEAST_ROWS) & (2 * inner < 1) & (chance < CHANCE / n)
    for i in np.flatnonzero(tight.any(axis=1)):
        size = np.flatnonzero(tight[i])[-1]
        counts[rows[i]] = counts[near[rows[i], :size]] = size
    return counts


@kernel
def _spread(falls: np.ndarray, near: np.ndarray, radii: np.ndarray, order: np.ndarray) -> None:
    """Raise radii until they fall by no more than `falls` from a point to its neighbours, so that
    an abrupt change of density, as at the edge of a ReLU, is not taken for a hole."""
    n = len(radii)
    queue, waiting = order, np.ones(n, np.bool_)
    head, size = 0, n
    while size:
        x = queue[head]
        head, size, waiting[x] = (head + 1) % n, size - 1, False
        for j in range(near.shape[1]):
            y = near[x, j]
            if radii[x] - falls[x, j] > radii[y]:
                radii[y] = radii[x] - falls[x, j]
                if not waiting[y]:
                    queue[(head + size) % n], waiting[y] = y, True
                    size += 1
