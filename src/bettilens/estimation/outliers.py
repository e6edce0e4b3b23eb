"""The points that lie where the density is too low for them to be part of the shape."""

import numpy as np

from bettilens.estimation.scales import HIGH_DIMENSION, PROBES, Lists, local_dimension, quartile
from bettilens.geometry.sampling import spread_out

CONTRAST = 10.0  # an outlier lies where the density is this many times lower than nearby
SLOPE = 0.3  # how fast "nearby" fades: the allowed reach grows by this much per unit of distance
BACKGROUND = 3.0  # the core of a cloud has a reach this many times smaller than its outskirts


def find_outliers(lists: Lists, dimension: float) -> np.ndarray:
    """A mask of the points that are far sparser than a place nearby, and lead nowhere.

    A thinly sampled part of the shape has a middle that is not near any dense place. From there,
    the points that lead to the dense part are taken back: those about as sparse as that middle.
    """
    reach, sparse = lists.reach, _sparser_than_nearby(lists, dimension)
    if not sparse.any():
        return sparse
    level = np.where(sparse, 0, _reach_ratio(2, dimension) * reach)
    heads, slots = np.nonzero(sparse[lists.near])
    tails = lists.near[heads, slots]
    while (rising := level[heads] > np.maximum(level[tails], reach[tails])).any():
        np.maximum.at(level, tails[rising], level[heads[rising]])
    return level == 0


def background(
    points: np.ndarray, lists: Lists, dimension: float
) -> tuple[np.ndarray, bool] | None:
    """A mask of the noise round a cloud, and whether it is far sparser than the rest.

    Noise and background surround a shape, and a thinly sampled part of the shape does not. So there
    is none unless the cloud is sparse on nearly every side, and more than a curve there.
    """
    heights = (points[spread_out(len(points), PROBES // 2)] - points.mean(axis=0)) @ points.T
    extremes = np.r_[heights.argmax(axis=1), heights.argmin(axis=1)]
    outskirts, reach = np.sort(lists.reach[extremes])[2], lists.smooth_reach
    dense = quartile(reach)
    level = _reach_ratio(2, dimension) * dense
    if 2 * outskirts < BACKGROUND * level:
        return None
    level = max(level, outskirts / BACKGROUND)
    sparse = (reach > level) | _sparser_than_nearby(lists, dimension)
    if not sparse.any() or round(local_dimension(lists.distances[sparse])) < min(
        points.shape[1], 2
    ):
        return None
    return sparse, bool(level > 2 * dense)


def _sparser_than_nearby(lists: Lists, dimension: float) -> np.ndarray:
    allowed = _reach_ratio(CONTRAST, dimension) * lists.smooth_reach
    if lists.reach.max() > allowed.min():
        for _ in range(2):
            fading = allowed[lists.near] + SLOPE * lists.distances
            allowed = np.minimum(allowed, fading.min(axis=1))
    return lists.reach > allowed


def _reach_ratio(contrast: float, dimension: float) -> float:
    """By how much the reach grows where the density is `contrast` times lower."""
    return contrast ** (1 / min(dimension, HIGH_DIMENSION))
