"""A report as JSON and a few long arrays, and back. The dataclasses' annotations are the schema.

All arrays of one field, such as every barcode's bars, lie end to end in one flat array, and the
JSON holds `[start, *shape]` in the place of each. So the number of arrays does not grow with the
report.
"""

import math
from collections import Counter, defaultdict
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from bettilens.results.report import Report
from bettilens.storage.archive import Arrays, Manifest
from bettilens.storage.consistency import check_report

# Numpy's kind of type and the number of axes, for arrays that are not lists of row numbers.
_LAYOUTS = {
    "barcode.bars": ("f", 2),
    "barcode.counted": ("b", 1),
    "transition.torn": ("i", 2),
    "report.clouds": ("f", 2),
}
_TYPES = {"f": (np.float32, np.float64), "i": (np.int64,), "b": (np.bool_,)}
_OPTIONAL = {"shape", "rounded", "witnesses"}
_NOT_FINITE = ("inf", "-inf", "nan")  # JSON has no such numbers, so they are written as text


def encode(report: Report) -> tuple[Manifest, Arrays]:
    """A report as plain JSON data, and the arrays that it points into."""
    writer = _Writer()
    manifest = writer.write(report, "")
    return manifest, {
        name: np.concatenate(parts, dtype=np.int64 if _layout(name)[0] == "i" else None)
        for name, parts in writer.parts.items()
    }


def decode(manifest: Manifest, arrays: Arrays) -> Report:
    """The report that `encode` was given. Raises a `ValueError` if it is not a sound one."""
    try:
        report = _Reader(arrays).read(manifest, Report, "report")
        check_report(report)
    except (ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"the saved report is inconsistent: {error}") from error
    return report


def _layout(name: str) -> tuple[str, int]:
    return _LAYOUTS.get(name, ("i", 1))


@cache
def _schema(record: type) -> dict[str, tuple[Any, str]]:
    """For each field of a dataclass, its annotation and its name in the file."""
    hints = get_type_hints(record)
    return {key: (hint, f"{record.__name__.lower()}.{key}") for key, hint in hints.items()}


class _Writer:
    def __init__(self) -> None:
        self.parts: dict[str, list[np.ndarray]] = defaultdict(list)
        self._ends: Counter[str] = Counter()

    def write(self, value: Any, name: str) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else str(value)
        if isinstance(value, np.ndarray):
            self.parts[name].append(value.ravel())
            self._ends[name] += value.size
            return [self._ends[name] - value.size, *value.shape]
        if isinstance(value, tuple | list):
            return [self.write(item, name) for item in value]
        if isinstance(value, dict):
            return {key: self.write(item, name) for key, item in value.items()}
        record: type = type(value)
        return {k: self.write(getattr(value, k), own) for k, (_, own) in _schema(record).items()}


class _Reader:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._ends: Counter[str] = Counter()

    def read(self, value: Any, hint: Any, name: str) -> Any:
        """`value` as the type `hint`, checked all the way down."""
        if hint is float and (type(value) in (int, float) or value in _NOT_FINITE):
            return float(value)
        if type(value) is hint or (hint is Any and type(value) in (bool, int, str)):
            if type(value) is int and abs(value) >= 2**64:
                raise ValueError(f"{name} is out of range")
            if type(value) is str:
                value.encode()  # JSON can spell half a character, which nothing can draw
            return value
        if hint is np.ndarray:
            return self._array(value, name)
        origin, inner = _parts(hint)
        if origin in (Union, UnionType):
            return None if value is None else self.read(value, inner[0], name)
        if origin in (tuple, list) and type(value) is list:
            return origin([self.read(item, inner[0], name) for item in value])
        if origin is dict and type(value) is dict:
            return {
                self.read(key, str, name): self.read(item, inner[1], name)
                for key, item in value.items()
            }
        if isinstance(hint, type) and is_dataclass(hint) and type(value) is dict:
            schema = _schema(hint)
            if odd := (schema.keys() ^ value.keys()) - _OPTIONAL:
                raise ValueError(f"{name} has the missing or unknown field {min(odd)!r}")
            return hint(**{key: self.read(value.get(key), *field) for key, field in schema.items()})
        raise ValueError(f"{name} cannot be {value!r:.40}")

    def _array(self, place: Any, name: str) -> np.ndarray:
        kind, axes = _layout(name)
        flat = self._arrays.get(name)
        if flat is None or flat.ndim != 1 or flat.dtype.type not in _TYPES[kind]:
            raise ValueError(f"the array {name} is missing, or of the wrong type or shape")
        place = self.read(place, list[int], name)
        # Each part starts where the last ended, so parts never add up to more than the file holds.
        if len(place) != axes + 1 or place[0] != self._ends[name] or min(place) < 0:
            raise ValueError(f"{place!s:.40} is not the next part of the array {name}")
        self._ends[name] += math.prod(place[1:])
        if self._ends[name] > len(flat):
            raise ValueError(f"the array {name} is too short")
        part = flat[place[0] : self._ends[name]].reshape(place[1:])
        return part.astype(np.float64 if name == "barcode.bars" else flat.dtype.type, copy=False)


@cache
def _parts(hint: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(hint), get_args(hint)
