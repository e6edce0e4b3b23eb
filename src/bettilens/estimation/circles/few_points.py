"""The test for a few points in a wide layer, such as twelve class means.

There each point also has a direction of its own: "May" is a month, and a verb. That adds a constant
to each of its squared distances, and bends the principal plane towards it. U-centring (Szekely and
Rizzo, "Partial distance correlation") removes exactly such constants.
"""

import numpy as np

from bettilens.estimation.circles.fitting import Fit, even_corners

MOST_POINTS = 30
_BATCHES = (50, 150, 400, 1399)  # of null clouds; the draws end once the p-value is plainly large


def similarities(points: np.ndarray) -> np.ndarray:
    """The U-centred inner products of the rows, which are zero on the diagonal."""
    n = points.shape[-2]
    products = points @ points.swapaxes(-1, -2) * (1 - np.eye(n))
    sums = products.sum(axis=-1, keepdims=True) / (n - 2)
    total = sums.sum(axis=-2, keepdims=True) / (n - 1)
    return (products - sums - sums.swapaxes(-1, -2) + total) * (1 - np.eye(n))


def fit_shared_plane(white: np.ndarray, deviations: np.ndarray) -> Fit:
    """The leading plane of what the points share, as a polygon."""
    weights = white.T @ _leading_plane(white * deviations) / len(white)
    places = white @ weights
    return Fit(weights, 0j, places, np.ones(len(white), bool), float(_error(places)), regular=True)


def simulated_p_value(fit: Fit, deviations: np.ndarray, level: float) -> float:
    """The share of Gaussian clouds with these principal deviations whose polygon is as regular."""
    rng, n = np.random.default_rng(0), len(fit.places)
    as_good = drawn = 1
    for size in _BATCHES:
        noise = rng.normal(size=(size, n, len(deviations)))
        frames = np.linalg.qr(noise - noise.mean(axis=1, keepdims=True))[0]
        planes = _leading_plane(frames * deviations)[..., None]
        places = (frames @ (frames.swapaxes(1, 2) @ planes))[..., 0]
        as_good, drawn = as_good + np.count_nonzero(_error(places) <= fit.error), drawn + size
        if as_good > level * (1 + sum(_BATCHES)):
            break
    return as_good / drawn


def _leading_plane(points: np.ndarray) -> np.ndarray:
    vectors = np.linalg.eigh(similarities(points))[1]
    return (vectors[..., -1] + 1j * vectors[..., -2]) * np.sqrt(points.shape[-2] / 2)


def _error(places: np.ndarray) -> np.ndarray:
    """The mean squared distance to the nearest regular polygon, as a share of the variance."""
    match = np.abs((places * even_corners(places).conj()).mean(axis=-1))
    return 1 - match**2 / np.square(np.abs(places)).mean(axis=-1)
