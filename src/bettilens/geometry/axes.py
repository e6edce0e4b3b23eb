"""The directions in which a cloud varies most."""

import numpy as np

_EXACT_UP_TO = 256  # rows or columns; beyond both, subspace iteration is cheaper
_SPARE = 16  # directions iterated beyond those asked for, which makes the last ones converge


def principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading standard deviations of centred rows, and their directions as unit columns.

    There are `count` of them, or as many as the array has rows or columns if that is fewer. The
    squares of the values must fit their float type: divide by `magnitude` first.
    """
    n, width = centred.shape
    count = min(count, n, width)
    if min(n, width) > max(_EXACT_UP_TO, 2 * (count + _SPARE)):
        # Starting from the rows makes the result turn with the cloud.
        mix = np.random.default_rng(0).normal(size=(n, count + _SPARE)).astype(centred.dtype)
        for _ in range(3):
            basis = np.linalg.qr(centred.T @ mix)[0]
            mix = centred @ basis
        deviations, axes = _exact(mix, count)
        return deviations, basis @ axes
    return _exact(centred, count)


def _exact(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """From the inner products of the columns, or of the rows if those are fewer."""
    n, width = centred.shape
    products = centred.T @ centred if width <= n else centred @ centred.T
    squares, vectors = np.linalg.eigh(products.astype(np.float64))
    squares, vectors = squares[::-1][:count], vectors[:, ::-1][:, :count]
    if width > n:
        vectors = np.linalg.qr(centred.T @ vectors.astype(centred.dtype))[0]
    return np.sqrt(squares.clip(0) / n), vectors.astype(np.float64)
