"""The significant circles among the principal components of a cloud."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bettilens.estimation.circles import few_points, shape
from bettilens.estimation.circles.dependence import Evidence, ends_block, weigh
from bettilens.estimation.circles.fitting import Fit, fits, pursue

LEVEL = 0.01  # the largest p-value that is reported
WIDTHS = (2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 32, 48, 64)  # numbers of components to search
# The level is divided: half for the test of a few points, and a quarter for each kind of fit.
_FEW_PRICE, _FIT_PRICE = 2, 4
_MOST_FAILURES = 2  # planes that are not significant, before a width is left
_RING_LIKE = 0.945  # the mean radius at unit variance; a Gaussian's is 0.89, and a disc's 0.94
_MOST_BLOCK = 16
_ROUND_ENOUGH = 0.08**2
_SAME = 0.6  # a circle is not new if those found predict one of its coordinates this well


def search(white: np.ndarray, deviations: np.ndarray) -> list[tuple[Fit, float]]:
    """Each circle with its p-value, given whitened components and their deviations."""
    points, rng = white * deviations, np.random.default_rng(0)
    found: list[tuple[Fit, float]] = []
    if len(white) <= few_points.MOST_POINTS:
        fit = few_points.fit_shared_plane(white, deviations)
        closed = shape.neighbours_resemble(fit, points) and not shape.has_seam(fit, points)
        if closed and _is_round(fit):
            p = _FEW_PRICE * few_points.simulated_p_value(fit, deviations, LEVEL / _FEW_PRICE)
            found += [(fit, p)] if p <= LEVEL else []

    widest = len(deviations)
    while True:  # each round looks beside the circles found so far
        known = len(found)
        candidates = _candidates(white[:, :widest], [fit for fit, _ in found], rng)
        for fit in sorted(candidates, key=lambda fit: _preference(fit, deviations)):
            if fit.width > widest or not _is_new(fit, [other for other, _ in found]):
                continue
            if shape.has_seam(fit, points):
                continue
            evidence = weigh(fit, white, deviations, LEVEL / _FIT_PRICE)
            if evidence is not Evidence.NONE:
                found.append((fit, _p_value(fit.log_false_alarms())))
            if evidence is Evidence.CURVE:
                # A closed curve's overtones are the same loop again. Only circles that fill a block
                # of components are things of their own.
                widths = range(4, min(len(deviations), _MOST_BLOCK) + 1)
                widest = max((w for w in widths if ends_block(deviations, w)), default=0)
        if len(found) == known or widest == 0:
            return found


def _candidates(white: np.ndarray, found: list[Fit], rng: np.random.Generator) -> Iterator[Fit]:
    """Round fits that would be significant if the points were independent."""
    n, rank = white.shape
    for width in sorted({min(width, rank) for width in WIDTHS if width <= max(n / 2.5, 4)}):
        own = white[:, :width]
        for weights in _principal_planes(own):
            yield from filter(_is_round, _significant(own, weights))
        failures = 0
        for weights in _planes(own, found, rng):
            good = _significant(own, weights)
            yield from filter(_is_round, good)
            if (failures := failures + (not good)) == _MOST_FAILURES:
                break


def _significant(white: np.ndarray, weights: np.ndarray) -> list[Fit]:
    return [fit for fit in fits(white, weights) if _p_value(fit.log_false_alarms()) <= LEVEL]


def _principal_planes(white: np.ndarray) -> Iterator[np.ndarray]:
    """The pairs of consecutive components that are ring-like as they stand.

    The pursuit can slide away from such a circle, where other circles are its harmonics.
    """
    radii = np.hypot(white[:, :-1], white[:, 1:]).mean(axis=0) / np.sqrt(2)
    for first in np.flatnonzero(radii > _RING_LIKE):
        yield np.eye(white.shape[1])[first : first + 2].T @ [1, 1j] / np.sqrt(2)


def _planes(white: np.ndarray, found: list[Fit], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Distinct planes in which the radius varies least, best first, beside those found."""
    n, width = white.shape
    taken = _span(found, width) if found else np.zeros((width, 0))
    variances, axes = np.linalg.eigh(taken @ taken.T)
    rest = axes[:, variances < 0.5]
    if (size := rest.shape[1]) < 2:
        return
    count = int(np.clip(12_000 // n, 12, 12 * size)) if size > 2 else 1
    starts = rng.normal(size=(size, count)) + 1j * rng.normal(size=(size, count))
    planes = pursue(white @ rest, starts)
    while planes.shape[1]:
        yield rest @ planes[:, 0]
        overlap = np.abs(planes[:, 0] @ planes) + np.abs(planes[:, 0].conj() @ planes)
        planes = planes[:, 1:][:, overlap[1:] < _SAME]


def _preference(fit: Fit, deviations: np.ndarray) -> tuple[int, float]:
    """Of two fits to one circle the less likely by chance wins, but a wider one must earn it.

    Once a circle is round enough, or if its points can slide, more components only bend it.
    """
    least = 0.0 if ends_block(deviations, fit.width) else _ROUND_ENOUGH
    valued = replace(fit, error=max(fit.error, least))
    return fit.width * fit.slides, valued.log_false_alarms() + 2 * fit.width


def _is_round(fit: Fit) -> bool:
    return shape.is_hollow(fit) and not shape.has_gap(fit)


def _p_value(log_false_alarms: float) -> float:
    return min(_FIT_PRICE * float(np.exp(np.clip(log_false_alarms, -700, 0))), 1.0)


def _is_new(fit: Fit, found: list[Fit]) -> bool:
    """Whether a fit lies outside the planes of those found."""
    return not found or bool(np.linalg.norm(_span(found, fit.width).T @ fit.frame, 2) < _SAME)


def _span(found: list[Fit], width: int) -> np.ndarray:
    """The leading `width` rows of an orthonormal basis of the planes."""
    rows = max(width, *(fit.width for fit in found))
    frames = np.hstack([np.pad(fit.frame, [(0, rows - fit.width), (0, 0)]) for fit in found])
    return np.linalg.qr(frames)[0][:width]
