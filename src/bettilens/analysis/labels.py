"""Labels, however they are held, become a list of classes and a class number for each row."""

import math
from typing import Any

import numpy as np

from bettilens._util.checks import as_array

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
        if not (((values == 0) | (values == 1)).all() and (values.sum(axis=1) == 1).all()):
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
