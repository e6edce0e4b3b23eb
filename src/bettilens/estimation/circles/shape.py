"""Whether points round a centre make a circle: hollow, unlike a disc, and closed, unlike an arc."""

import numpy as np

from bettilens.estimation.circles import few_points
from bettilens.estimation.circles.fitting import Fit

WIDEST_GAP = 1.2  # a chord of the unit circle, of 74 degrees; a hexagon's are 1
# The radii of a sphere's shadow, the most ring-like of the filled shapes, spread by 0.28.
_FILLED = 0.27
_GROUPS = (12, 24, 48, 96)
_SEAM_RATIO, _SEAM_DEVIATIONS = 1.5, 5.0


def is_hollow(fit: Fit) -> bool:
    """Whether the radii vary clearly less than those of a filled shape."""
    radii, n = np.abs(fit.places), len(fit.places)
    misses = np.abs(radii / radii[fit.inliers].mean() - 1).clip(max=0.6)
    spread = np.sqrt(np.mean(misses**2))
    if fit.regular and n <= few_points.MOST_POINTS:  # even angles are evidence too
        return bool(spread < 0.2)
    free = max(n - 2 * fit.width - 1, 1)
    return bool(spread * np.sqrt(n / free) < _FILLED - 0.45 / np.sqrt(free))


def has_gap(fit: Fit) -> bool:
    """Whether two points that follow each other round the circle are far apart."""
    places = fit.places[fit.inliers]
    places = places[np.argsort(np.angle(places))]
    if len(places) > few_points.MOST_POINTS:
        places = places / np.abs(places)
    return bool(np.abs(places - np.roll(places, 1)).max() > WIDEST_GAP)


def has_seam(fit: Fit, points: np.ndarray) -> bool:
    """Whether the way round the circle takes a jump, in its plane or in the whole space.

    The ends of a horseshoe or a helix can meet in a plane, but not in all directions.
    """
    (kept,) = fit.inliers.nonzero()
    order = kept[np.argsort(np.angle(fit.places[kept]))]
    places, points, n = fit.places[order], points[order], len(order)
    if n <= few_points.MOST_POINTS and _has_strangers(points):
        return True
    sizes = {max(n // groups, 1) for groups in _GROUPS}
    plane = np.c_[places.real, places.imag]
    return any(_jumps(path, size) for path in (plane, points) for size in sizes)


def _jumps(path: np.ndarray, size: int) -> bool:
    """Whether, between the means of `size` points at a time, one step is far longer than the rest.

    It is held against the steps beside it, as the speed may vary, and against the fourth longest,
    as there may be a few arcs.
    """
    n = len(path)
    sums = np.cumsum(np.r_[np.zeros_like(path[:1]), path, path[:size]], axis=0)
    means = sums[size : n + size] - sums[:n]
    steps = np.linalg.norm(means - np.roll(means, size, axis=0), axis=1)
    steps = np.roll(steps, -steps.argmax())[np.arange(n // size) * n // (n // size)]
    ranked = np.sort(steps)
    usual = max(steps[1], steps[-1], ranked[-4])
    deviation = np.delete(ranked, -1).std() if len(steps) < 12 else ranked[:-2].std()
    return bool(steps[0] > max(_SEAM_RATIO * usual, usual + _SEAM_DEVIATIONS * deviation))


def _has_strangers(path: np.ndarray) -> bool:
    """Whether every point resembles the next one, but for a pair that has little in common."""
    links = np.sort(np.diag(np.roll(few_points.similarities(path), 1, axis=0)))
    usual = np.median(links)
    return bool(links[0] < min(0.3 * usual, usual - 3 * links[1:].std()))
