"""Whether points round a centre make a circle: hollow, unlike a disc, and closed, unlike an arc."""

import numpy as np

from bettilens.estimation.circles import few_points
from bettilens.estimation.circles.fitting import Fit

_WIDEST_GAP = 2 * np.sin(np.radians(80) / 2)  # a chord of the unit circle
# Of all filled shapes, a sphere's shadow is most like a ring. Its radii spread by this much, and
# this share of them are below half their mean.
_FILLED_SPREAD, _FILLED_INNER = 0.24, 0.08
_GROUPS = (12, 24, 48, 96)
_SEAM_RATIO, _SEAM_DEVIATIONS = 1.5, 2.3
_NOISE_DEVIATIONS = 4.5


def is_hollow(fit: Fit) -> bool:
    """Whether the radii vary clearly less than those of a filled shape."""
    radii, n = np.abs(fit.places), len(fit.places)
    misses = np.abs(radii / radii[fit.inliers].mean() - 1).clip(max=0.6)
    spread = np.sqrt(np.mean(misses**2))
    if fit.regular and n <= few_points.MOST_POINTS:  # even angles are evidence too
        return bool(spread < 0.2)
    free = max(n - 2 * fit.width - 1, 1)
    thin = spread * np.sqrt(n / free) < _FILLED_SPREAD - 0.45 / np.sqrt(free)
    inner = np.count_nonzero(radii < 0.5 * radii.mean())
    return bool(thin or inner < _FILLED_INNER * free / 2 - 2 * np.sqrt(_FILLED_INNER * free))


def has_gap(fit: Fit) -> bool:
    """Whether two points that follow each other round the circle are far apart."""
    places = fit.places[fit.inliers]
    places = places[np.argsort(np.angle(places))]
    if len(places) > few_points.MOST_POINTS:
        places = places / np.abs(places)
        # Stray rows fill the gaps between a few blobs, which still show as a low harmonic.
        waves = np.abs((places[:, None] ** np.arange(2, 6)).mean(axis=0))
        if waves.max() > max(0.4, np.sqrt(8 / len(places))):
            return True
    return bool(np.abs(places - np.roll(places, 1)).max() > _WIDEST_GAP)


def has_seam(fit: Fit, points: np.ndarray) -> bool:
    """Whether the way round the circle takes a jump, in its plane or in the whole space.

    The ends of a horseshoe or a helix can meet in a plane, but not in all directions.
    """
    (kept,) = fit.inliers.nonzero()
    order = kept[np.argsort(np.angle(fit.places[kept]))]
    places, points, n = fit.places[order], points[order], len(order)
    if n <= few_points.MOST_POINTS and _has_strangers(points):
        return True
    plane = np.c_[places.real, places.imag]
    noise = _step_noise(points) if n > few_points.MOST_POINTS else 0.0
    for size in {max(n // groups, 1) for groups in _GROUPS}:
        jumps = [_longest_step(plane, size, 0.0), _longest_step(points, size, noise)]
        # Random angles make steps vary by 0.8 / sqrt(size), and leave gaps of log(n) spacings.
        even = jumps[0][1] < 0.35 / np.sqrt(size)
        least = _SEAM_RATIO if even else max(1 + (np.log(n) + 6) / size, _SEAM_RATIO)
        for ratio, spread in jumps:
            usual = np.exp(_SEAM_DEVIATIONS * spread)
            if n <= few_points.MOST_POINTS:  # few steps tell their spread only roughly
                usual = max(usual, min(usual**1.5, 2.5))
            if ratio > max(least, usual):
                return True
    return False


def _step_noise(path: np.ndarray) -> float:
    """The mean square of the steps but the longest, in the direction in which it is greatest."""
    steps = path - np.roll(path, 1, axis=0)
    steps = np.delete(steps, np.square(steps).sum(axis=1).argmax(), axis=0)
    return float(np.linalg.eigvalsh(steps.T @ steps)[-1] / len(steps))


def _longest_step(path: np.ndarray, size: int, noise: float) -> tuple[float, float]:
    """Between means of `size` points: the longest step over a usual one, and the others' spread.

    Usual are the steps beside it, as the speed may vary, and the fourth longest, as there may be a
    few arcs. The longest loses what `noise` could add. The spread is that of the logarithms.
    """
    n = len(path)
    sums = np.cumsum(np.r_[np.zeros_like(path[:1]), path, path[:size]], axis=0)
    means = (sums[size : n + size] - sums[:n]) / size
    steps = np.linalg.norm(means - np.roll(means, size, axis=0), axis=1)
    longest = np.sqrt(max(1 - _NOISE_DEVIATIONS**2 * noise / size / steps.max() ** 2, 0))
    steps = np.roll(steps / steps.max(), -steps.argmax())[np.arange(n // size) * n // (n // size)]
    usual = max(steps[1], steps[-1], np.sort(steps)[-4], 1e-3)
    return float(longest / usual), float(np.log(steps[1:] + 1e-3).std())


def neighbours_resemble(fit: Fit, points: np.ndarray) -> bool:
    """Whether each of a few points has more in common with the next than with most others."""
    links = _resemblances(points[np.argsort(np.angle(fit.places))])
    return bool(links[0] > 0.15 * abs(np.median(links)))


def _resemblances(path: np.ndarray) -> np.ndarray:
    """Those of each point to the next, in increasing order."""
    return np.sort(np.diag(np.roll(few_points.similarities(path), 1, axis=0)))


def _has_strangers(path: np.ndarray) -> bool:
    """Whether every point resembles the next one, but for a pair that has little in common."""
    links = _resemblances(path)
    usual = np.median(links)
    return bool(links[2] > 0 and links[0] < min(0.3 * usual, usual - 3 * links[1:].std()))
