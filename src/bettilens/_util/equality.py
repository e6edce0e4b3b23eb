"""Equality for records that hold arrays."""

from dataclasses import fields
from typing import Any

import numpy as np


class SameData:
    """Makes dataclasses that hold arrays equal when their contents are."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _same(_values(self), _values(other))


def _values(instance: Any) -> tuple[Any, ...]:
    return tuple(getattr(instance, item.name) for item in fields(instance) if item.compare)


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return np.array_equal(a, b, equal_nan=np.asarray(a).dtype.kind == "f")
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, tuple | list) and type(a) is type(b):
        return len(a) == len(b) and all(map(_same, a, b))
    return bool(a == b or (a != a and b != b))
