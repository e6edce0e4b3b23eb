"""What a user hands in becomes clean arrays here, or an error. Compiled code trusts the result."""

import math
import numbers
from typing import Any

import numpy as np

MAX_CELLS = 400_000_000


def is_sparse(data: Any) -> bool:
    """Whether this is a sparse matrix of scipy or torch."""
    return hasattr(data, "tocoo") or (hasattr(data, "detach") and "sparse" in str(data.layout))


def as_array(data: Any) -> np.ndarray:
    """A numpy view of an array, a list, a data frame, a sparse matrix or a tensor."""
    if is_sparse(data) and math.prod(data.shape) > MAX_CELLS:
        raise ValueError(
            f"a sparse matrix of shape {tuple(data.shape)} is too large to make dense; the limit "
            f"is {MAX_CELLS:,} values. Use fewer rows or columns"
        )
    if hasattr(data, "detach"):  # a tensor, on any device; numpy has no bfloat16
        data = data.detach().cpu()
        data = data.float() if data.is_floating_point() and data.element_size() < 4 else data
        return data.to_dense().numpy()
    if np.ma.is_masked(data):
        return data.astype(float).filled(np.nan)
    return data.toarray() if hasattr(data, "toarray") else np.asarray(data)


def as_floats(data: Any, what: str) -> np.ndarray:
    """An array of float32 or float64, of any shape."""
    try:
        array = as_array(data)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype not in (np.float32, np.float64):
            array = array.astype(np.float32 if array.dtype == np.float16 else np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} must be an array of real numbers: {error}") from error
    return array


def as_matrix(data: Any, what: str, least_rows: int = 1) -> np.ndarray:
    """An `(n, d)` array of float32 or float64, with any further axes flattened into the rows."""
    array = as_floats(data, what)
    if array.ndim == 0 or len(array) < least_rows or 0 in array.shape[1:]:
        raise ValueError(
            f"{what} needs at least one row and one column; its shape is {array.shape}"
        )
    if len(array) == 1 and math.prod(array.shape[1:-1]) > 1:
        raise ValueError(
            f"{what} has the shape {array.shape}, which is a single row. If that is a batch of one "
            "cloud, take [0]; if it is one point, flatten it to the shape (1, d)"
        )
    return array.reshape(len(array), math.prod(array.shape[1:]))


def first_bad_row(points: np.ndarray) -> int | None:
    """The first row that holds a NaN or an infinity."""
    if np.isfinite(points.min()) and np.isfinite(points.max()):
        return None
    return int(np.argmin(np.isfinite(points).all(axis=1)))


def as_points(data: Any, most_rows: float = math.inf) -> np.ndarray:
    """Finite rows, of which at most `most_rows` will be worked on."""
    array = as_floats(data, "points")
    if array.ndim == 1 and _could_be_distances(array):
        raise ValueError(
            f"these {len(array):,} numbers could be the condensed distances of "
            f"{condensed_size(len(array)):,} points. If they are, pass metric='precomputed'; if "
            "they are points on a line, reshape them to (-1, 1)"
        )
    points = as_matrix(array, "points")
    check_cells(int(min(len(points), most_rows)), points, "points")
    if (row := first_bad_row(points)) is not None:
        raise ValueError(f"row {row} of the points holds NaN or infinity")
    return points


def condensed_size(pairs: int) -> int | None:
    """The number of points that have so many pairs, if there is one."""
    n = (1 + math.isqrt(1 + 8 * pairs)) // 2
    return n if n * (n - 1) // 2 == pairs else None


def _could_be_distances(values: np.ndarray) -> bool:
    """Whether a vector has the length that `pdist` gives, and roots that obey the triangle
    inequality. Those of any metric do, and so do those of squared and of cosine distances."""
    n = condensed_size(len(values))
    if n is None or n < 4:
        return False
    u, v, w = np.sort(np.random.default_rng(0).integers(n - 2, size=(1000, 3))).T + np.c_[0:3]
    sides = np.array(
        [values[a * (2 * n - a - 3) // 2 + b - 1] for a, b in ((u, v), (u, w), (v, w))]
    )
    if not (sides >= 0).all():
        return False
    short, middle, long = np.sort(np.sqrt(sides), axis=0)
    return bool((long <= 1.001 * (short + middle)).all())


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        span = f"from {least} to {most:,}" if math.isfinite(most) else f"of {least} or more"
        raise ValueError(f"{name} must be a whole number {span}; got {value!r}")
    return int(value)


def length(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above 0; got {value!r}")
    return float(value)


def check_cells(rows: int, array: np.ndarray, what: str) -> None:
    """Refuse a cloud whose float64 working copies would not fit an ordinary machine."""
    if rows * array.shape[1] > MAX_CELLS:
        raise ValueError(
            f"{what}: {rows:,} rows by {array.shape[1]:,} columns are too many; the limit is "
            f"{MAX_CELLS:,} values a class. Use fewer rows, or let capture sketch the layer"
        )
