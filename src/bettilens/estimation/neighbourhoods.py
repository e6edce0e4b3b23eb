"""From the rows of a cloud to the points, neighbours and local radii that a reading stands on."""

from dataclasses import dataclass

import numpy as np

from bettilens.estimation import view
from bettilens.estimation.scales import local_dimension, local_scales, neighbour_count
from bettilens.geometry.axes import principal_axes
from bettilens.geometry.distances import compact, magnitude
from bettilens.geometry.neighbours import nearest, neighbours
from bettilens.geometry.sampling import distinct_rows, spread_out

RESOLUTION = 1e-6  # points nearer than this share of the cloud's size differ by rounding alone
LEAST_POINTS = 10  # fewer distinct points have no neighbourhoods to speak of
# From this local dimension on, ten times the points bring neighbours less than twice as near,
# while the graph grows dense. Such a cloud is read from a sample.
HIGH_DIMENSION = 4.5
HIGH_DIMENSION_POINTS = 2500
_COMPACT_POINTS = 1500  # beyond this, all the inner products cost more than they save


@dataclass(frozen=True)
class Neighbourhoods:
    """A cloud as the reading sees it. A site is a distinct point that is no outlier.

    Attributes:
        points: Every row, in the view's coordinates.
        distinct: For each row, a number that it shares with the rows at the same point.
        inlier: For each row, its own site or else the nearest.
        outlier: A mask of the rows that were set aside as outliers.
        rows: For each site, one row at it.
        radii: For each site, the local distance between neighbours.
        near: For each site, the sites that are its neighbours. It has no columns if the cloud
            has too few distinct points.
        dimension: The local dimension at the median point.
        sampled: Whether any number is read from a sample of the distinct points.
    """

    points: np.ndarray
    distinct: np.ndarray
    inlier: np.ndarray
    outlier: np.ndarray
    rows: np.ndarray
    radii: np.ndarray
    near: np.ndarray
    dimension: float = 0.0
    sampled: bool = False


def find_neighbourhoods(
    points: np.ndarray, linear: bool = True, most: int = HIGH_DIMENSION_POINTS
) -> Neighbourhoods:
    """Those of finite rows, in the linear view or else in their own coordinates."""
    first, place = distinct_rows(points)
    if 2 * len(first) < points.shape[1] and len(first) <= _COMPACT_POINTS:
        cloud = compact(points[first])
    else:
        cloud = np.divide(points[first], magnitude(points), dtype=np.float64)
    # Whatever is sampled below goes by rank in radius, which no isometry or row order changes.
    radii, weights = view.centre(cloud)
    order = np.argsort(radii, kind="stable")
    cloud, place = cloud[order], np.argsort(order)[place]
    deviations, axes = principal_axes(
        cloud * weights[order, None] if weights.min() < 1 else cloud, view.MOST_WIDTH
    )
    grain = RESOLUTION * deviations[0] + np.finfo(points.dtype).eps
    rank = max(np.count_nonzero(deviations > grain), 1)
    principal = cloud @ axes[:, :rank]

    apart, place = _merge(principal / grain * (deviations[0] > grain), place)
    if not linear:
        cloud = cloud[apart][:, np.argsort(-cloud.var(axis=0), kind="stable")]
    elif len(apart) < LEAST_POINTS:
        cloud = principal[apart]
    else:
        cloud = view.view(principal[apart], deviations[:rank])
        # Points that differed only in the directions that were dropped are now one.
        typical = np.median(np.abs(cloud).max(axis=1)) or magnitude(cloud)
        apart, place = _merge(cloud / (RESOLUTION**1.5 * typical), place)
        cloud = cloud[apart]
    rows = np.empty(len(cloud), np.int64)
    rows[place[::-1]] = np.arange(len(place))[::-1]
    if len(cloud) < LEAST_POINTS:
        lone, near = np.full(len(cloud), grain), np.empty((len(cloud), 0), np.int64)
        return Neighbourhoods(cloud[place], place, place, place < 0, rows, lone, near)

    used = np.arange(len(cloud))
    if len(cloud) > most:
        trial = neighbours(cloud, neighbour_count(len(cloud)), spread_out(len(cloud), 64))[0]
        if local_dimension(trial) > HIGH_DIMENSION:
            used = spread_out(len(cloud), most)
    mass = np.bincount(place)
    scales = local_scales(cloud[used], mass[used] / np.median(mass))

    kept = used[scales.kept]
    site, outlier = np.full(len(cloud), -1), np.zeros(len(cloud), bool)
    site[kept] = np.arange(len(kept))
    outlier[used] = site[used] < 0
    if len(kept) < len(cloud):
        site[site < 0] = nearest(cloud[kept], cloud[site < 0], 1)[1][:, 0]
    return Neighbourhoods(
        cloud[place], place, site[place], outlier[place], rows[kept],
        scales.radii, scales.near, scales.dimension, len(used) < len(cloud),
    )  # fmt: skip


def _merge(points: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One point, in order, for each cell of the unit grid; and `place` renumbered to match."""
    first, cell = distinct_rows(np.round(points))
    order = np.argsort(first)
    return first[order], np.argsort(order)[cell][place]
