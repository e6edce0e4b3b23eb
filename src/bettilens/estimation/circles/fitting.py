"""Planes of a whitened cloud in which its points lie near a circle.

A point of a plane is a complex number here, so its angle and radius come for free.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from bettilens.estimation.circles.significance import log_ellipses, log_polygons

LEAST_ERROR = 1e-12  # a fit any closer than this is rounding
_STEPS = 40
_OUTLIER = 3.5  # robust standard deviations from the circle
_MOST_OUTLIERS = 0.2
_MOST_SLACK = 0.2  # circles whose frequencies add up to each other's leave some
_LEEWAY = 0.1  # the prior deviation of each weight from where the pursuit left it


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
        white: The components that take part.
    """

    weights: np.ndarray
    offset: complex
    places: np.ndarray
    inliers: np.ndarray
    error: float
    regular: bool
    white: np.ndarray

    @property
    def width(self) -> int:
        return len(self.weights)

    @cached_property
    def frame(self) -> np.ndarray:
        """Two orthonormal columns that span the plane."""
        return np.linalg.qr(np.c_[self.weights.real, self.weights.imag])[0]

    @cached_property
    def slides(self) -> bool:
        """Whether many ways to change the plane move the points along the circle, but not off it.

        Independent points leave no such way, but for turning the whole circle. Clusters and curves
        that can be bent into a circle leave many.
        """
        rows = np.c_[self.white, np.ones(len(self.white))][self.inliers]
        jacobian = _radial_gradients(rows, self.places[self.inliers])
        n, ways = jacobian.shape
        stiffness = np.linalg.eigvalsh(2 * jacobian.T @ jacobian / n)[1:]
        usual_least = max(1 - np.sqrt(ways / n), 0) ** 2  # the Marchenko-Pastur edge
        return bool(np.mean(stiffness < 0.2 * usual_least - 1e-12) > _MOST_SLACK)

    def cosine(self, deviations: np.ndarray) -> float:
        """Between the plane that shows the circle and the plane in which it moves the points.

        It is 1 for a principal plane, and small if faint directions are magnified to round it.
        """
        scales = deviations[: self.width, None]
        seen, lies = (np.linalg.qr(self.frame * scales**power)[0] for power in (-1, 1))
        return float(np.linalg.svd(seen.T @ lies, compute_uv=False)[-1])

    def log_false_alarms(self, count: float | None = None) -> float:
        """How many such fits chance would give, with `count` independent points."""
        n, kept = len(self.places), int(self.inliers.sum())
        scale = 1.0 if count is None else count / n
        choices = gammaln(n + 1) - gammaln(kept + 1) - gammaln(n - kept + 1)
        expected = log_polygons if self.regular else log_ellipses
        return expected(scale * kept, self.width, self.error) + scale * float(choices)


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
    n, size = design.shape
    start = np.r_[weights.real, 0, weights.imag, 0]
    values, inliers, scaling = start, np.ones(n, bool), np.tile(np.arange(size) < size - 1, 2)
    places, spare = white @ weights, max(int(_MOST_OUTLIERS * (n - 2 * size)), 0)
    for _ in range(12):
        residuals = np.abs(places[inliers]) - 1
        # Residuals count relative to the weights, or shrinking the cloud to a spot would fit best.
        shrinking = np.outer(residuals, values * scaling / np.square(values * scaling).sum())
        jacobian = _radial_gradients(design[inliers], places[inliers]) - shrinking
        # Where the radii leave the plane free, as among a circle's harmonics, it stays put.
        stiffness = (np.mean(residuals**2) + LEAST_ERROR) / _LEEWAY**2
        step = np.linalg.solve(
            jacobian.T @ jacobian + stiffness * np.eye(2 * size),
            stiffness * (start - values) - jacobian.T @ residuals,
        )
        values = values + step
        places = design @ (values[:size] + 1j * values[size:])
        misses = np.abs(np.abs(places) - 1)
        deviation = 1.48 * np.median(misses) * np.sqrt(n / (n - 2 * size + 1))
        inliers = misses <= max(_OUTLIER * deviation, np.sort(misses)[-1 - spare])
        if np.abs(step).max() < 0.05 * deviation:
            break
    values = values[:size] + 1j * values[size:]
    error = max(float(np.mean(misses[inliers] ** 2)), LEAST_ERROR)
    return Fit(values[:-1], values[-1], places, inliers, error, False, white)


def _radial_gradients(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Of each point's radius, by the real and then the imaginary parts of the weights."""
    angles = np.angle(places)[:, None]
    return np.c_[rows * np.cos(angles), rows * np.sin(angles)]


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
    return Fit(weights, 0j, places, np.ones(len(white), bool), error, True, white)


def even_corners(places: np.ndarray) -> np.ndarray:
    """For each point along the last axis, its corner of a regular polygon, in order of angle."""
    ranks = np.argsort(np.argsort(np.angle(places), axis=-1), axis=-1)
    return np.exp(2j * np.pi * ranks / places.shape[-1])
