"""How many circles as good as a given one a search would find in a Gaussian cloud.

Each function gives the logarithm of that expected number of false alarms, which bounds the p-value.
Whitened principal components of a Gaussian cloud have one distribution whatever its covariance, so
the number depends only on the count of points, and on how many components were searched.
"""

import numpy as np
from scipy.special import gammaln

LEAST_POINTS = 6  # an ellipse passes through any five


def log_ellipses(n: float, width: float, error: float) -> float:
    """For `n` points at a mean squared distance `error` from a fitted unit circle.

    This is the Kac-Rice count of local best fits: the density of points at radius 1, times the
    volume of the ball of residuals, times the volume of the planes in `width` dimensions.
    """
    free = n - (2 * width + 1)
    if free < 1:
        return np.inf
    density = n * (np.log(2) - 1 - 1.5 * error)
    residuals = _log_ball(free) + free / 2 * np.log(n * error)
    turns = 2 * (width - 2)  # the ways to turn the plane; a radian moves each radius by about 1/2
    planes = _log_planes(width) + (gammaln(n - 4) - gammaln(n - 4 - turns)) / 2 - turns * np.log(2)
    shapes = 1.5 + np.log(n)  # centres, sizes and eccentricities
    return float(density + residuals + planes + shapes + _log_widths(width))


def log_polygons(n: float, width: float, error: float) -> float:
    """For `n` points whose mean squared distance from the corners of a regular polygon is `error`.

    Each of the (n - 1)! / 2 orders fixes a plane of R^(n - 1), and the components span a random
    subspace. The chance that the two are so close is the volume of a ball in the Grassmannian.
    """
    outside = n - 1 - width
    if outside < 1:
        return np.inf
    spread = gammaln([(n - 1) / 2, (n - 2) / 2]) - gammaln([width / 2, (width - 1) / 2])
    ball = spread.sum() - gammaln(outside + 1) + outside * np.log(2 * error)
    return float(gammaln(n) - np.log(2) + ball + _log_widths(width))


def _log_widths(width: float) -> float:
    """The price of choosing the number of components. Its inverses sum to 1 over 2, 3, 4, ..."""
    return float(np.log(width * (width - 1)))


def _log_ball(dimension: float) -> float:
    return float(dimension / 2 * np.log(np.pi) - gammaln(dimension / 2 + 1))


def _log_planes(width: float) -> float:
    """The volume of the Grassmannian of planes."""
    return float((width - 2) * np.log(2 * np.pi) - gammaln(width - 1))
