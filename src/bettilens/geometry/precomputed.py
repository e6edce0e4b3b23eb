"""Check distances that a user has computed."""

import math

import numpy as np

from bettilens.geometry.symmetry import is_clean
from bettilens.geometry.triangle import Triangle


def as_distances(matrix: np.ndarray, threads: int) -> Triangle:
    """Check a matrix, which must be symmetric up to rounding. Infinity stands for no edge."""
    n = len(matrix)
    if matrix.shape != (n, n):
        raise ValueError(f"precomputed distances must be square; their shape is {matrix.shape}")
    rounding = math.sqrt(np.finfo(matrix.dtype).eps)
    distances = np.require(matrix, np.float64, ["C", "W"])  # or numba would compile a second time
    if is_clean(distances, threads):
        return Triangle.of(distances)

    if np.isnan(distances).any():
        raise ValueError(f"precomputed distances hold NaN at {_first(np.isnan(distances))}")
    # Distances from a matrix product miss symmetry and the zero diagonal by rounding.
    slack = 8 * rounding * np.abs(distances[np.isfinite(distances)]).max(initial=0)
    if (off := np.abs(distances.diagonal()) > slack).any():
        raise ValueError(
            f"precomputed distances must be zero on the diagonal, but entry {int(off.argmax())} is "
            f"{distances.diagonal()[off][0]:g}. If these are similarities, convert them first"
        )
    if (off := distances < -rounding * slack).any():
        raise ValueError(f"precomputed distances hold a negative entry at {_first(off)}")
    if (off := ~np.isclose(distances, distances.T, rtol=0, atol=slack)).any():
        triangular = not (np.triu(distances, 1).any() and np.tril(distances, -1).any())
        cause = "they are triangular; add the transpose" if triangular else f"see {_first(off)}"
        raise ValueError(f"precomputed distances must be symmetric: {cause}")
    return Triangle.of(np.maximum(distances, distances.T, order="C").clip(0))


def _first(mask: np.ndarray) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(mask.argmax(), mask.shape))
