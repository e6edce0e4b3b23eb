"""The directions in which a cloud varies most."""

import numpy as np
from scipy.linalg import eigh, lu
from scipy.sparse import csc_array

EXACT_UP_TO = 256  # rows or columns; beyond both, subspace iteration is cheaper
_SPARE = 16  # directions iterated beyond those asked for, which makes the last ones converge
_FALL = 1.5  # deviations that fall by this much over the last half have converged in one round


def principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading standard deviations of centred rows, and their directions as unit columns.

    There are `count` of them, or as many as the array has rows or columns if that is fewer. The
    squares of the values must fit their float type: divide by `magnitude` first.
    """
    return _iterated(centred, count)[:2] if _is_large(centred, count) else _exact(centred, count)


def principal_components(
    centred: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `principal_axes`, and the rows' coordinates on them, as accurate as the rows are."""
    if _is_large(centred, count):
        return _iterated(centred, count)
    centred = centred.astype(np.float64, copy=False)
    deviations, axes = _exact(centred, count)
    return deviations, axes, centred @ axes


def _is_large(centred: np.ndarray, count: int) -> bool:
    return min(centred.shape) > max(EXACT_UP_TO, 2 * (count + _SPARE))


def _exact(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """From the inner products of the columns, or of the rows if those are fewer."""
    n, width = centred.shape
    products = centred.T @ centred if width <= n else centred @ centred.T
    squares, vectors = np.linalg.eigh(products.astype(np.float64))
    squares, vectors = squares[::-1][:count], vectors[:, ::-1][:, :count]
    if width > n:
        vectors = np.linalg.qr(centred.T @ vectors.astype(centred.dtype))[0]
    return np.sqrt(squares.clip(0) / n), vectors.astype(np.float64)


def _iterated(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Subspace iteration from random sums of rows, so that the result turns with the cloud."""
    n, size = len(centred), count + _SPARE
    weights, rows = np.random.default_rng(0).normal(size=n).astype(centred.dtype), np.arange(n + 1)
    sums = csc_array((weights, rows[:-1] % size, rows), shape=(size, n)) @ centred
    scores = centred @ _independent(sums.T)
    for _ in range(2):
        basis = _independent((_independent(scores).T @ centred).T)
        scores = centred @ basis
        exact, basis = scores.astype(np.float64), basis.astype(np.float64)
        squares, vectors = eigh(exact.T @ exact, basis.T @ basis, check_finite=False)
        deviations, vectors = np.sqrt(squares[::-1].clip(0) / n), vectors[:, ::-1][:, :count]
        if deviations[count // 2] > _FALL * deviations[-1]:
            break
    return deviations[:count], basis @ vectors, exact @ vectors


def _independent(columns: np.ndarray) -> np.ndarray:
    """Well-conditioned columns with the same span, at a sixth of the cost of orthogonal ones."""
    return lu(columns, permute_l=True, check_finite=False)[0]
