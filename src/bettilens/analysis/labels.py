"""Labels, however they are held, become a list of classes and a class number for each row."""

import math
from typing import Any

import numpy as np

from bettilens._util.checks import as_array
from bettilens.representations import Representations

MAX_CLASSES = 5_000


def classes_of(labels: Any, n: int) -> tuple[list[Any], np.ndarray]:
    """The sorted distinct labels as plain Python values, and each row's position among them."""
    if labels is None:
        return [0], np.zeros(n, np.int64)
    values = as_array(labels)
    if values.ndim == 0 or len(values) != n:
        raise ValueError(f"there are {n} rows but {len(np.atleast_1d(values))} labels")
    values = values.reshape(n, math.prod(values.shape[1:]))
    if values.shape[1] > 1:
        if not _is_one_hot(values):
            raise ValueError(
                f"labels of shape {values.shape} must be one-hot rows; give one class for each row"
            )
        values = values.argmax(axis=1)
    values = values.reshape(n)
    if values.dtype.kind in "OT":
        items = values.tolist()
        for row, item in enumerate(items):
            if not isinstance(item, str | bytes | int | float | np.generic) or item != item:
                raise ValueError(f"the label of row {row} is missing or no plain value: {item!r}")
        if len({isinstance(item, str | bytes) for item in items}) > 1:
            raise ValueError("labels mix text and numbers; make them all one or the other")
        values = np.array(items)
    if values.dtype.kind == "f":
        if not (whole := np.isfinite(values) & (values == np.round(values))).all():
            row = int(whole.argmin())
            cause = "continuous targets, not classes; bin them, or leave them out"
            cause = cause if np.isfinite(values[row]) else "missing"
            raise ValueError(f"labels such as {values[row]} in row {row} are {cause}")
        values = values.astype(np.int64)
    elif values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8")
    elif values.dtype.kind not in "biuU":
        raise ValueError(f"labels must be whole numbers, booleans or text; got {values.dtype}")
    classes, numbers = np.unique(values, return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"{len(classes):,} classes are too many; the limit is {MAX_CLASSES:,}. If the labels "
            "are ids or continuous targets, bin them or leave them out"
        )
    return classes.tolist(), numbers


def per_row(values: Any, given: Representations, what: str = "labels") -> Any:
    """Values with an entry for each row, where rows are tokens. Otherwise they are unchanged.

    They may be one for each sample or each row, or one for each token: as a list for each sample,
    or padded as the input was.
    """
    samples, positions, columns = given.samples, given.positions, given.columns
    if values is None or samples is None or positions is None or columns is None:
        return values
    count = int(samples.max()) + 1
    if lengths := _ragged_lengths(values):
        if len(lengths) == count:
            every = len(samples) > count
            sizes = np.array(lengths)
            wrong = sizes != np.bincount(samples) if every else sizes[samples] <= positions
            if not wrong.any():
                flat = np.concatenate([as_array(part) for part in values if len(part)])
                return flat[(sizes.cumsum() - sizes)[samples] + positions]
        raise ValueError(f"{what} must have a list for each sample, with one for each real token")
    array = as_array(values)
    if array.ndim == 2 and len(array) == count and array.shape[1] > max(1, columns.max()):
        as_long = len(samples) > count and array.shape[1] == columns.max() + 1
        if as_long or not _is_one_hot(array):
            return array[samples, columns]
    if array.ndim and len(array) == len(samples):
        return values
    if array.ndim and len(array) == count and (array[0].size == 1 or _is_one_hot(array)):
        return array[samples]
    raise ValueError(
        f"{what} of shape {array.shape} fit neither the {count} samples nor their "
        f"{len(samples)} tokens"
    )


def _ragged_lengths(values: Any) -> list[int]:
    """The lengths of sequences that differ in length, and otherwise nothing."""
    if not isinstance(values, list | tuple) and getattr(values, "dtype", None) != np.dtype(object):
        return []
    lengths = [len(item) for item in values if np.ndim(item) == 1]
    return lengths if len(set(lengths)) > 1 else []


def _is_one_hot(values: np.ndarray) -> bool:
    flags = values.ndim == 2 and ((values == 0) | (values == 1)).all()
    return bool(flags and (values.sum(axis=1) == 1).all())
