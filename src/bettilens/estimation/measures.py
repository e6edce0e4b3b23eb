"""The local dimension of a class, and its separation from the others."""

import numpy as np

from bettilens.estimation.scales import local_dimension
from bettilens.geometry.distances import cross_distances
from bettilens.geometry.sampling import distinct_rows, spread_out

_SAMPLE = 1024  # rows of the class, and of the other classes, that they are measured against
_NEIGHBOURS = 10


_QUERIES = 64  # rows of each class that are measured


def dimension_and_separation(layer: np.ndarray, rows: slice) -> tuple[float, float]:
    """The local dimension of a class, and how much nearer its rows are to it than to the rest.

    Separation is the mean of `(b - a) / max(a, b)`, where `a` is the distance from a row to the
    nearest other row of its class and `b` to the nearest of an equal number of the other rows.
    """
    size, others = rows.stop - rows.start, len(layer) - (rows.stop - rows.start)
    own = layer[rows][spread_out(size, _SAMPLE)]
    queries = spread_out(len(own), _QUERIES)
    inside = cross_distances(own[queries], own)

    apart = inside[:, distinct_rows(own)[0]]
    k = min(_NEIGHBOURS, apart.shape[1] - 1)
    near = np.sort(np.partition(apart, k, axis=1)[:, : k + 1], axis=1)[:, 1:]
    dimension = local_dimension(near[near[:, 0] > 0]) if k > 1 and near[:, 0].any() else 0.0

    if others == 0 or size == 1:
        return dimension, np.nan
    rest = spread_out(others, len(own))
    rest += size * (rest >= rows.start)
    inside[np.arange(len(queries)), queries] = np.inf
    a = inside[:, spread_out(len(own), max(len(rest), 2))].min(axis=1)
    b = cross_distances(own[queries], layer[rest]).min(axis=1)
    return dimension, float(np.mean((b - a) / np.maximum(a, b).clip(1e-300)))
