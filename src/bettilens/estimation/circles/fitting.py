"""Planes of a whitened cloud in which its points lie near a circle.

A point of a plane is a complex number here, so its angle and radius come for free.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from bettilens.estimation.circles.significance import log_ellipses, log_polygons

LEAST_ERROR = 1e-12  # a fit any closer than this is rounding
_STEPS = 40
_OUTLIER = 3.5  # robust standard deviations from the circle
_MOST_OUTLIERS = 0.2


@dataclass(frozen=True)
class Fit:
    """A plane in the leading whitened components, in which the circle is the unit circle.

    Attributes:
        weights: For each component that takes part, its complex weight.
        offset: Where the mean of the points lies.
        places: Where each point lies.
        inliers: A mask of the points that were fitted.
        error: Their mean squared distance from the circle, or from their corners of the polygon.
        regular: Whether they were fitted to the corners of a regular polygon.
    """

    weights: np.ndarray
    offset: complex
    places: np.ndarray
    inliers: np.ndarray
    error: float
    regular: bool

    @property
    def width(self) -> int:
        return len(self.weights)

    def log_false_alarms(self, count: float | None = None, width: float | None = None) -> float:
        """How many such fits chance would give, with `count` independent points."""
        n, kept = len(self.places), int(self.inliers.sum())
        scale = 1.0 if count is None else count / n
        choices = gammaln(n + 1) - gammaln(kept + 1) - gammaln(n - kept + 1)
        expected = log_polygons if self.regular else log_ellipses
        return expected(scale * kept, width or self.width, self.error) + scale * float(choices)


def pursue(white: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """From each column of complex weights, climb to a plane in which the radius varies least.

    With the variance held, that is where the mean radius is greatest. The step is FastICA's
    approximate Newton step for that contrast. The result has the best plane first.
    """
    white, weights = white.astype(np.float32), _round(starts).astype(np.complex64)
    for _ in range(_STEPS):
        places = (white @ weights.view(np.float32)).view(np.complex64)
        radii = np.abs(places)
        places *= 1 / (radii + np.float32(1e-6))
        pull = (white.T @ places.view(np.float32)).view(np.complex64) / len(white)
        weights = _round(pull - 0.42 * weights)
    return weights[:, np.argsort(-radii.mean(axis=0), kind="stable")].astype(np.complex128)


def _round(weights: np.ndarray) -> np.ndarray:
    """The nearest weights whose real and imaginary parts are orthogonal, each of variance 1/2."""
    size, skew = np.square(np.abs(weights)).sum(axis=0), np.square(weights).sum(axis=0)
    area = np.sqrt((size**2 - np.abs(skew) ** 2).clip(0))
    weights = (size + area) * weights - skew * weights.conj()
    return np.ascontiguousarray(weights / (np.linalg.norm(weights, axis=0) + 1e-30))


def fits(white: np.ndarray, weights: np.ndarray) -> Iterator[Fit]:
    """The ellipse and the regular polygon that lie nearest to a plane."""
    if len(white) > 2 * len(weights) + 1:
        yield fit_ellipse(white, weights)
    yield fit_polygon(white, weights)


def fit_ellipse(white: np.ndarray, weights: np.ndarray) -> Fit:
    """Move, stretch and turn a plane until the radii are nearest to 1, by Gauss-Newton steps."""
    design = np.c_[white, np.ones(len(white))]
    values, inliers = np.append(weights, 0), np.ones(len(white), bool)
    places, size = design @ values, design.shape[1]
    spare = int(_MOST_OUTLIERS * (len(white) - 2 * size))
    for _ in range(12):
        rows, phases = design[inliers], np.exp(1j * np.angle(places[inliers, None]))
        jacobian = np.c_[rows * phases.real, rows * phases.imag]
        normal = jacobian.T @ jacobian + 1e-4 * len(rows) * np.eye(2 * size)
        step = np.linalg.solve(normal, jacobian.T @ (1 - np.abs(places[inliers])))
        values = values + step[:size] + 1j * step[size:]
        places = design @ values
        misses = np.abs(np.abs(places) - 1)
        deviation = 1.48 * np.median(misses) * np.sqrt(len(white) / (len(white) - 2 * size + 1))
        inliers = misses <= max(_OUTLIER * deviation, np.sort(misses)[-1 - max(spare, 0)])
        if np.abs(step).max() < 0.02 * deviation:
            break
    error = max(float(np.mean(misses[inliers] ** 2)), LEAST_ERROR)
    return Fit(values[:-1], values[-1], places, inliers, error, regular=False)


def fit_polygon(white: np.ndarray, weights: np.ndarray) -> Fit:
    """Space the points evenly in the order of their angles, regress on that, and repeat."""
    places, last = white @ weights, np.inf
    for _ in range(12):
        corners = even_corners(places)
        weights = white.T @ corners / len(white)
        places = white @ weights
        error = max(float(np.mean(np.abs(places - corners) ** 2)), LEAST_ERROR)
        if error > 0.999 * last:
            break
        last = error
    return Fit(weights, 0j, places, np.ones(len(white), bool), error, regular=True)


def even_corners(places: np.ndarray) -> np.ndarray:
    """For each point along the last axis, its corner of a regular polygon, in order of angle."""
    ranks = np.argsort(np.argsort(np.angle(places), axis=-1), axis=-1)
    return np.exp(2j * np.pi * ranks / places.shape[-1])
