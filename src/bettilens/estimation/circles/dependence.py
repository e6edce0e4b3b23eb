"""Whether a circle is more than a search can make of rows that are not independent.

Twelve clusters in a wide layer have a plane in which they lie on a circle, however many rows each
holds, and so has any curve or sheet with enough bends. A p-value for independent rows says little
there. But such a cloud shows its own shape, so the circle must be a loop of that shape.
"""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from bettilens.estimation.circles.fitting import Fit
from bettilens.estimation.circles.winding import winding_class
from bettilens.geometry.sampling import spread_out

_SAMPLE = 300
_CROWDED = 2  # times as many close pairs as chance gives; an uneven density gives fewer
_REPEAT = 0.15  # of the mean squared distance; crowded rows this close count as one
_LEAST_COSINE, _PLAIN_COSINE = 0.7, 0.9
# The loop's death over its birth, where it backs up the p-value, and where it stands alone.
_BACKING, _CONVINCING = 1.1, 1.5
_OPEN = 3.0  # a cloud that is in one piece this much sooner than it closes is an open curve
# A chain has all the bends that a search could want, so there the circle must be plain to see.
_CHAIN_COSINE, _CHAIN_CLOSED = 0.96, 1.1
_BLOCK_GAP = 0.25


class Evidence(Enum):
    """What speaks for a fit."""

    NONE = auto()
    STATISTICAL = auto()  # its rows are independent enough for the p-value to hold
    LOOP = auto()  # it is a loop of the cloud
    CURVE = auto()  # the whole cloud is a closed curve, and the fit goes once along it


class _Crowding(NamedTuple):
    """How many more close pairs there are than if the angles were independent of all else.

    Attributes:
        groups: How many groups the rows would form, were all the extra pairs within groups.
        distinct: The same for the pairs that are so close as to repeat each other.
        radius: The greatest squared distance of such a pair.
    """

    groups: float
    distinct: float
    radius: float


def weigh(fit: Fit, white: np.ndarray, deviations: np.ndarray, level: float) -> Evidence:
    """The evidence for a round fit, given all components. `level` bounds its false alarms."""
    n, frame = len(white), np.pad(fit.frame, [(0, len(deviations) - fit.width), (0, 0)])
    cloud = _about_the_circle(fit, frame, white, deviations)
    rng = np.random.default_rng(0)
    scattered = np.hypot(*cloud.T[:2]) * np.exp(2j * np.pi * rng.random(len(cloud)))
    parts = cloud[:, :2], cloud[:, 2:], np.c_[scattered.real, scattered.imag]
    in_plane, off_plane, by_chance = (pdist(part, "sqeuclidean") for part in parts)
    whole = _crowding(n, in_plane + off_plane, by_chance + rng.permutation(off_plane))
    # Rows may lie together in the plane alone, as on a circle of period 10 among other circles.
    planar = _crowding(n, in_plane, by_chance)
    cosine = fit.cosine(deviations)
    related = _neighbours_agree(in_plane, off_plane, len(cloud), cosine)

    loops = [winding_class(cloud)]
    # The means of crowded rows are less noisy than the rows.
    if whole.distinct < n / 2:
        loops.append(winding_class(_cell_means(cloud, in_plane + off_plane <= whole.radius)))
    if planar.distinct < min(n, whole.distinct) / 2:
        loops.append(winding_class(_cell_means(cloud, in_plane <= planar.radius)))
    own, best = loops[0], max(loops, key=lambda loop: loop.persistence)
    persistence = best.persistence if cosine > _LEAST_COSINE else 0.0
    block = fit.width >= 4 and cosine > _LEAST_COSINE and ends_block(deviations, fit.width)
    if best.birth > _OPEN * best.connected and not block:
        return Evidence.NONE
    # A curve can be wound round a circle any number of times, but a seam shows on the first.
    if persistence >= _CONVINCING and (best.windings == 1 or block or not fit.slides):
        return Evidence.CURVE if related and best.windings == 1 else Evidence.LOOP

    if fit.slides or fit.log_false_alarms(min(whole.distinct, planar.distinct)) > np.log(level):
        return Evidence.NONE
    if block:
        return Evidence.STATISTICAL
    if own.is_chain:
        if cosine < _CHAIN_COSINE or own.birth > _CHAIN_CLOSED * own.connected:
            return Evidence.NONE
        if related and own.windings == 1 and persistence >= _BACKING:
            return Evidence.CURVE
    independent = whole.groups > n / 1.5 and not (related and fit.width > 2)
    return Evidence.STATISTICAL if independent or persistence >= _BACKING else Evidence.NONE


def ends_block(deviations: np.ndarray, width: int) -> bool:
    """Whether the leading components are comparable, and all later ones much fainter.

    Several circles fill such a block, which leaves the search no bends to choose from.
    """
    last, beyond = deviations[width - 1], deviations[width : width + 1].sum()
    return bool(beyond < _BLOCK_GAP * last and last > _BLOCK_GAP**2 * deviations[0])


def _about_the_circle(
    fit: Fit, frame: np.ndarray, white: np.ndarray, deviations: np.ndarray
) -> np.ndarray:
    """Some inliers: their places in the plane, and then the rest, in units of the radius.

    A direction of more variance than the circle's counts no more than the circle's own.
    """
    (rows,) = fit.inliers.nonzero()
    rows = rows[spread_out(len(rows), _SAMPLE)]
    spread = np.sqrt(np.square(deviations[:, None] * frame).sum() / 2)
    rest = (white[rows] - white[rows] @ frame @ frame.T) * np.minimum(deviations / spread, 1)
    return np.c_[fit.places[rows].real, fit.places[rows].imag, rest / np.sqrt(2)]


def _crowding(n: int, distances: np.ndarray, by_chance: np.ndarray) -> _Crowding:
    distances, by_chance = np.sort(distances), np.sort(by_chance)
    close = np.arange(1, len(distances) + 1)
    expected = np.searchsorted(by_chance, distances, side="right")
    excess = (close - expected) * (close >= _CROWDED * expected + 3 * np.sqrt(expected + 1))
    repeats = excess * (distances <= _REPEAT * distances.mean())
    groups, distinct = (n / (1 + (n - 1) * pairs.max() / len(close)) for pairs in (excess, repeats))
    return _Crowding(groups, distinct, distances[repeats.argmax()])


def _neighbours_agree(in_plane: np.ndarray, off_plane: np.ndarray, n: int, cosine: float) -> bool:
    """Whether the pairs that are closest in the plane are clearly closer off the plane too.

    Other circles make them a little so. That excuse is not open to a skew plane.
    """
    lead = off_plane.mean() - off_plane[np.argpartition(in_plane, n)[:n]].mean()
    error = off_plane.std() / np.sqrt(n)
    slight = lead < 0.2 * off_plane.mean() and cosine > _PLAIN_COSINE
    return bool(lead > (7 if slight else 3) * error)


def _cell_means(points: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The means of disjoint groups, each of the points near one point, given the near pairs."""
    near = squareform(near) | np.eye(len(points), dtype=bool)
    left, means = np.ones(len(points), bool), []
    for row in np.argsort(-near.sum(axis=1), kind="stable"):
        if left[row]:
            means.append(points[near[row] & left].mean(axis=0))
            left &= ~near[row]
    return np.array(means)
