"""The significant circles among the principal components of a cloud."""

from collections.abc import Iterator

import numpy as np

from bettilens.estimation.circles import dependence, few_points, shape
from bettilens.estimation.circles.fitting import Fit, fits, pursue

LEVEL = 0.01  # the largest p-value that is reported
WIDTHS = (2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64)  # numbers of components to search
# The level is divided: half for the test of a few points, and a quarter for each kind of fit.
_FEW_PRICE, _FIT_PRICE = 2, 4
_SAME = 0.5  # two circles are one if a coordinate of each correlates with the other this well


def search(white: np.ndarray, deviations: np.ndarray) -> list[tuple[Fit, float]]:
    """Each circle with its p-value, given whitened components and their deviations."""
    points, rng = white * deviations, np.random.default_rng(0)
    found: list[tuple[Fit, float]] = []
    if len(white) <= few_points.MOST_POINTS:
        fit = few_points.fit_shared_plane(white, deviations)
        if _is_round(fit) and not shape.has_seam(fit, points):
            p = _FEW_PRICE * few_points.simulated_p_value(fit, deviations, LEVEL / _FEW_PRICE)
            found += [(fit, p)] if p <= LEVEL else []

    overfitted: list[Fit] = []
    while True:  # each round looks beside the circles found so far
        known = len(found)
        candidates = _candidates(white, [fit for fit, _ in found], rng)
        for fit in sorted(candidates, key=Fit.log_false_alarms):
            # More components can only hide that a circle rests on few independent points.
            earlier = [f for f, _ in found] + [f for f in overfitted if f.width < fit.width]
            if any(_overlap(fit, other) > _SAME for other in earlier) or shape.has_seam(
                fit, points
            ):
                continue
            if (p := _p_value(dependence.log_false_alarms(fit, white))) <= LEVEL:
                found.append((fit, p))
            else:
                overfitted.append(fit)
        if len(found) == known:
            return found


def _candidates(white: np.ndarray, found: list[Fit], rng: np.random.Generator) -> Iterator[Fit]:
    """Round fits that would be significant if the points were independent."""
    n, rank = white.shape
    for width in sorted({min(width, rank) for width in WIDTHS if width <= max(n / 2.5, 4)}):
        own = white[:, :width]
        for weights in _planes(own, found, rng):
            good = [f for f in fits(own, weights) if _p_value(f.log_false_alarms()) <= LEVEL]
            yield from filter(_is_round, good)
            if not good:
                break


def _planes(white: np.ndarray, found: list[Fit], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Distinct planes in which the radius varies least, best first, beside those found."""
    n, width = white.shape
    taken = np.zeros((width, 0))
    for fit in found:
        weights = np.pad(fit.weights, (0, width))[:width]
        taken = np.c_[taken, weights.real, weights.imag]
    variances, axes = np.linalg.eigh(2 * taken @ taken.T)
    rest = axes[:, variances < 0.5] if found else np.eye(width)
    if (size := rest.shape[1]) < 2:
        return
    count = int(np.clip(12_000 // n, 12, 12 * size)) if size > 2 else 1
    starts = rng.normal(size=(size, count)) + 1j * rng.normal(size=(size, count))
    planes = pursue(white @ rest, starts)
    while planes.shape[1]:
        yield rest @ planes[:, 0]
        overlap = np.abs(planes[:, 0] @ planes) + np.abs(planes[:, 0].conj() @ planes)
        planes = planes[:, 1:][:, overlap[1:] < _SAME]


def _is_round(fit: Fit) -> bool:
    return shape.is_hollow(fit) and not shape.has_gap(fit)


def _p_value(log_false_alarms: float) -> float:
    return min(_FIT_PRICE * float(np.exp(np.clip(log_false_alarms, -700, 0))), 1.0)


def _overlap(a: Fit, b: Fit) -> float:
    """The largest canonical correlation between the coordinates of two fits."""
    frames = (
        np.linalg.qr(np.c_[z.real, z.imag])[0] for z in (a.places - a.offset, b.places - b.offset)
    )
    return float(np.linalg.norm(next(frames).T @ next(frames), 2))
