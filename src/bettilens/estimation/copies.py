"""From rows to distinct points: equal rows, and near copies, are one point with a mass."""

from typing import NamedTuple

import numpy as np

from bettilens.estimation.coordinates import RESOLUTION, as_given, centre
from bettilens.estimation.scales import LARGE, LEAST_ROWS, PROBES, neighbour_count
from bettilens.geometry.axes import EXACT_UP_TO
from bettilens.geometry.distances import compact, magnitude
from bettilens.geometry.neighbours import neighbours, thin
from bettilens.geometry.sampling import distinct_rows, spread_out

LEAP = 3.0  # past its near copies, a point's next neighbour is this much further than on a curve
KURTOSIS = 1.65  # a ring has 1.5 in each direction, and uniform noise 1.8


class Cloud(NamedTuple):
    """Distinct points, in an order that no isometry and no order of the rows changes.

    Attributes:
        points: Their coordinates.
        given: The same points in the given view.
        mass: How many rows each stands for.
        point: For each row, the point that stands for it.
        distinct: For each row, a number that it shares with the rows that equal it up to rounding.
        grain: The length below which coordinates differ by rounding alone.
    """

    points: np.ndarray
    given: np.ndarray
    mass: np.ndarray
    point: np.ndarray
    distinct: np.ndarray
    grain: float


def merge_copies(rows: np.ndarray, project: bool) -> Cloud:
    """The distinct points of finite rows. Unless `project`, the given view keeps every column."""
    first, distinct = distinct_rows(rows)
    # Inner products are the cheaper form of a few rows of a wide layer.
    points = rows[first]
    if len(first) < min(rows.shape[1] / 2, EXACT_UP_TO if project else 2 * LARGE):
        points = compact(points)
    else:
        # A large cloud stays in its own float type, in which its principal axes are found.
        large = project and min(points.shape) > EXACT_UP_TO
        points = points.astype(points.dtype if large else np.float64, copy=False)
        points /= points.dtype.type(magnitude(points))
    centre(points)
    order = np.argsort(np.einsum("ij,ij->i", points, points), kind="stable")
    points, distinct = points[order], np.argsort(order)[distinct]

    grain = float(np.finfo(rows.dtype).eps)
    given = as_given(points, grain) if project else points[:, np.argsort(-points.var(axis=0))]
    cells = np.round(given / (grain + RESOLUTION * np.median(np.abs(given[:, 0]))))
    first, cell = distinct_rows(cells)
    kept, number = np.unique(first[cell], return_inverse=True)
    distinct = number[distinct]
    owners, number = np.unique(near_copies(given[kept]), return_inverse=True)
    kept, point = kept[owners], number[distinct]
    if len(kept) < len(points):
        points, given = points[kept], given[kept]
    return Cloud(points, given, np.bincount(point), point, distinct, grain)


def near_copies(points: np.ndarray) -> np.ndarray:
    """Who stands for each point: itself, unless most points come in tight little groups, as
    augmented copies of a sample do."""
    n = len(points)
    if n < 2 * LEAST_ROWS:
        return np.arange(n)
    probes = spread_out(n, PROBES)
    distances, near = neighbours(points, neighbour_count(n) + 1, probes)
    spacings = distances / np.arange(1, distances.shape[1] + 1)
    leaps = spacings[:, 1:] > LEAP * spacings[:, :-1]
    if 2 * np.count_nonzero(leaps.any(axis=1)) <= len(leaps):
        return np.arange(n)
    rows = np.flatnonzero(leaps.any(axis=1))
    # The two sides of a flattened shape lie as close, but across a direction that is no noise.
    squares = np.square(points - points.mean(axis=0))
    variances, steps = squares.mean(axis=0), points[near[rows, 0]] - points[probes[rows]]
    hollow = np.square(squares).mean(axis=0) < KURTOSIS * np.square(variances)
    if (hollow & (np.median(np.square(steps), axis=0) > variances)).any():
        return np.arange(n)
    last = (leaps[rows] * np.arange(leaps.shape[1])).argmax(axis=1)
    radius = np.median(np.sqrt(distances[rows, last] * distances[rows, last + 1]))
    order = np.argsort(points[:, 0], kind="stable")
    rank = np.argsort(order)
    return order[thin(points[order], np.full(n, radius), rank)][rank]
