"""How many independent points a circle rests on.

Twelve clusters in a wide layer have a plane in which they lie on a circle, however many rows each
holds, and so has any smooth curve with enough bends. Rows that lie together must count once.
"""

import numpy as np
from scipy.spatial.distance import pdist

from bettilens.estimation.circles.fitting import LEAST_ERROR, Fit
from bettilens.estimation.circles.significance import LEAST_POINTS, log_polygons
from bettilens.geometry.sampling import spread_out

_SAMPLE = 400
_CROWDED = 3  # times as many close pairs as chance gives; an uneven density gives fewer


def log_false_alarms(fit: Fit, white: np.ndarray) -> float:
    """The fit's number of false alarms, with rows that lie together counted once."""
    n, white = len(white), white[:, : fit.width]
    rows, rng = spread_out(n, _SAMPLE), np.random.default_rng(0)
    places = fit.places[rows]
    scattered = np.abs(places) * np.exp(2j * np.pi * rng.permutation(len(rows)) / len(rows))
    scattered *= np.exp(2j * np.pi * rng.random(len(rows)) / len(rows))
    in_plane, by_chance = (
        2 * pdist(np.c_[z.real, z.imag], "sqeuclidean") for z in (places, scattered)
    )
    axes = np.linalg.qr(np.c_[fit.weights.real, fit.weights.imag])[0]
    off_plane = pdist(white[rows] - white[rows] @ axes @ axes.T, "sqeuclidean")

    count = _independent(n, in_plane + off_plane, by_chance + rng.permutation(off_plane))
    worst = fit.log_false_alarms(n if _is_closed_curve(fit, white) else count)
    if (beads := _independent(n, in_plane, by_chance)) < count / 1.5 or fit.width == 2:
        return max(_for_beads(fit, white, beads), worst if fit.width > 2 else -np.inf)
    return worst


def _independent(n: int, distances: np.ndarray, by_chance: np.ndarray) -> float:
    """One over the share of pairs, a row with itself included, that are closer than by chance."""
    distances, by_chance = np.sort(distances), np.sort(by_chance)
    close = np.arange(1, len(distances) + 1)
    expected = np.searchsorted(by_chance, distances, side="right")
    excess = (close - expected)[close >= _CROWDED * (expected + 1)].max(initial=0)
    return 1 / (1 / n + (1 - 1 / n) * excess / len(distances))


def _for_beads(fit: Fit, white: np.ndarray, beads: float) -> float:
    """For rows that lie together in the plane alone, such as a circle of period 10 among others.

    The search could only use the directions in which the rows of a bead agree.
    """
    path = white[np.argsort(np.angle(fit.places))]
    width = float(np.clip((path * np.roll(path, 1, axis=0)).sum() / len(path), 2, fit.width))
    best = fit.log_false_alarms(beads, width)
    if beads < len(path) / 1.5:
        angles, corners = np.angle(fit.places), np.arange(LEAST_POINTS, LEAST_POINTS + 2 * beads)
        waves = np.exp(1j * np.outer(corners, angles)).mean(axis=1)
        count, shift = corners[np.abs(waves).argmax()], np.angle(waves[np.abs(waves).argmax()])
        nearest = (2 * np.pi * np.round((count * angles - shift) / (2 * np.pi)) + shift) / count
        error = max(np.mean(np.abs(fit.places - np.exp(1j * nearest)) ** 2), LEAST_ERROR)
        best = min(best, log_polygons(min(count, np.ceil(beads)), width, error))
    return best


def _is_closed_curve(fit: Fit, white: np.ndarray) -> bool:
    """Whether the angle fixes the other components too, and they vary in small steps all round.

    Then the rows lie together because they lie on a loop, which is what was to be shown.
    """
    groups = np.array_split(white[np.argsort(np.angle(fit.places))], min(len(white), 64))
    means = np.array([group.mean(axis=0) for group in groups])
    steps = np.square(means - np.roll(means, 1, axis=0)).sum(axis=1)
    return bool(np.square(means).mean() > 0.8 and steps.max() < 0.3 * fit.width)
