"""The test for a few points in a wide layer, such as twelve class means.

There each point also has a direction of its own: "May" is a month, and a verb. That adds a constant
to each of its squared distances, and bends the principal plane towards it. U-centring (Szekely and
Rizzo, "Partial distance correlation") removes exactly such constants.
"""

import numpy as np

from bettilens.estimation.circles.fitting import Fit, even_corners

MOST_POINTS = 30
_RIDGE = 0.2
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
    weights = _weights(white / np.sqrt(len(white)), deviations)
    places = white @ weights
    return Fit(weights, 0j, places, np.ones(len(white), bool), float(_error(places)), True, white)


def simulated_p_value(fit: Fit, deviations: np.ndarray, level: float) -> float:
    """The share of Gaussian clouds with these principal deviations whose polygon is as regular."""
    rng, n = np.random.default_rng(0), len(fit.places)
    as_good = drawn = 1
    for size in _BATCHES:
        noise = rng.normal(size=(size, n, len(deviations)))
        frames = np.linalg.qr(noise - noise.mean(axis=1, keepdims=True))[0]
        places = (frames @ _weights(frames, deviations)[..., None])[..., 0]
        as_good += int(np.count_nonzero(_error(places) <= fit.error))
        drawn += size
        if as_good > level * (1 + sum(_BATCHES)):
            break
    return as_good / drawn


def _weights(frames: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The leading plane of the similarities, regressed on components of unit length."""
    vectors = np.linalg.eigh(similarities(frames * deviations))[1]
    plane = (vectors[..., -1:] + 1j * vectors[..., -2:-1]) / np.sqrt(2)
    # A ridge keeps out faint components, which would magnify the noise of a class's rows.
    return (frames * plane).sum(axis=-2) / (1 + (_RIDGE * deviations[1] / deviations) ** 4)


def _error(places: np.ndarray) -> np.ndarray:
    """The mean squared distance to the nearest regular polygon, as a share of the variance."""
    match = np.abs((places * even_corners(places).conj()).mean(axis=-1))
    return 1 - match**2 / np.square(np.abs(places)).mean(axis=-1)
