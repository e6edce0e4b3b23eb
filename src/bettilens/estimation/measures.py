"""The dimension of a class, and its separation from the rest."""

import numpy as np

from bettilens.geometry.distances import cross_distances, magnitude
from bettilens.geometry.neighbours import nearest

_SAMPLE = 2048  # rows among which neighbours are sought
_QUERIES = 64
_NEIGHBOURS = 16
SEPARATION_SAMPLE = 1024
_SEPARATION_QUERIES = 128


def dimension(points: np.ndarray) -> float:
    """The number of directions in which the median row's neighbourhood spreads.

    That is `trace(S)**2 / trace(S @ S)` for the neighbourhood's covariance `S`. Both traces have
    unbiased estimates from a few rows (Szekely and Rizzo's U-centring), whereas the growth of
    neighbour distances needs exponentially many.

    Args:
        points: Distinct rows, in an order as good as random.
    """
    points = points[:_SAMPLE]
    if len(points) < 4:
        return 0.0
    k = min(max(len(points) // 4, 6), _NEIGHBOURS, len(points))
    queries = points[:_QUERIES]
    near = points[_nearest(points, queries, k)[1]]
    near -= queries[:, None]
    near /= magnitude(near)
    products = (near @ near.transpose(0, 2, 1)).astype(np.float64)
    norms = np.einsum("qii->qi", products)
    squares = norms[:, :, None] + norms[:, None] - 2 * products
    sums, total = squares.sum(axis=2) / (k - 2), squares.sum(axis=(1, 2))
    centred = squares - sums[:, :, None] - sums[:, None] + total[:, None, None] / (k - 1) / (k - 2)
    centred[:, np.arange(k), np.arange(k)] = 0
    trace_of_square = (centred**2).sum(axis=(1, 2)) / (4 * k * (k - 3))
    trace = total / (2 * k * (k - 1))
    inverse = np.median(trace_of_square / (trace**2).clip(min=1e-300))
    return float(1 / np.clip(inverse, 1 / min(points.shape[1], len(points) - 1), 1))


def separation(own: np.ndarray, others: np.ndarray) -> tuple[float, float]:
    """How much nearer the rows of a class are to it than to the rest, and the standard error.

    It is the mean of `(b - a) / max(a, b)`, where `a` is the distance from a row to the nearest
    other row of its class and `b` to the nearest of as many of the other rows.

    Args:
        own: Rows of the class, in an order as good as random.
        others: Rows of the other classes, one fewer.
    """
    if len(others) == 0:
        return np.nan, np.nan
    queries = own[:_SEPARATION_QUERIES]
    a, b = _nearest(own, queries, 2)[0].max(axis=1), _nearest(others, queries, 1)[0][:, 0]
    margins = (b - a) / np.maximum(a, b).clip(1e-300)
    # The sample enters twice: as the rows asked about, and as those that they are set against.
    error = margins.std(ddof=1) * np.sqrt(1 / len(queries) + 1 / len(others))
    return float(margins.mean()), float(error)


def _nearest(points: np.ndarray, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances, in any unit that depends on the queries alone, and indices of `k` points."""
    if points.shape[1] <= 32:
        unit = magnitude(queries)
        return nearest(points / np.float64(unit), queries / np.float64(unit), k)
    distances = cross_distances(queries, points)
    found = np.argpartition(distances, k - 1)[:, :k] if k > 1 else distances.argmin(1)[:, None]
    return np.take_along_axis(distances, found, 1), found
