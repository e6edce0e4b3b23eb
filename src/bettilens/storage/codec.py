"""A record of the schema as JSON and a few long arrays, and back.

All arrays of one field, such as every barcode's bars, lie end to end in one flat array, and the
JSON holds `[start, *shape]` in the place of each. So the number of arrays does not grow with the
report.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bettilens.storage.schema import RECORDS, Added, Array, Kind, Label, Many, Maybe, Named

# For each record's name, what makes it from its fields as keyword arguments.
Builders = Mapping[str, Callable[..., Any]]

# An array of any other type is stored in the last of these.
_TYPES = {"float": (np.float32, np.float64), "int": (np.int32, np.int64), "bool": (np.bool_,)}
_NOT_FINITE = ("inf", "-inf", "nan")  # JSON has no such numbers, so they are written as text


class Encoded(NamedTuple):
    """A record as plain JSON data, and the arrays that it points into."""

    content: dict[str, Any]
    arrays: dict[str, np.ndarray]


def encode(record: object, kind: str) -> Encoded:
    """Take the fields that the schema lists under `kind` from the attributes of `record`."""
    writer = _Writer()
    content = writer.write(record, kind, kind)
    return Encoded(content, {name: np.concatenate(parts) for name, parts in writer.parts.items()})


def decode(encoded: Encoded, kind: str, builders: Builders) -> Any:
    """The record that `encode` was given. Raises a `ValueError` if it does not fit the schema."""
    try:
        return _Reader(encoded.arrays, builders).read(encoded.content, kind, kind)
    except (OverflowError, RecursionError) as error:
        raise ValueError(str(error)) from error


class _Writer:
    def __init__(self) -> None:
        self.parts: dict[str, list[np.ndarray]] = defaultdict(list)
        self._ends: Counter[str] = Counter()

    def write(self, value: Any, kind: Kind, name: str) -> Any:
        if isinstance(kind, type):
            value = value.item() if isinstance(value, np.generic) else value
            if kind is float:
                return float(value) if math.isfinite(value) else str(value)
            return value if kind is Label else kind(value)
        if isinstance(kind, str):
            fields = RECORDS[kind].items()
            return {k: self.write(getattr(value, k), own, f"{kind}.{k}") for k, own in fields}
        if isinstance(kind, Array):
            types = _TYPES[kind.values]
            stored = value.dtype.type if value.dtype.type in types else types[-1]
            self.parts[name].append(value.astype(stored, copy=False).ravel())
            self._ends[name] += value.size
            return [self._ends[name] - value.size, *value.shape]
        if isinstance(kind, Many):
            return [self.write(item, kind.item, name) for item in value]
        if isinstance(kind, Named):
            return {key: self.write(item, kind.item, name) for key, item in value.items()}
        return None if value is None else self.write(value, kind.item, name)


class _Reader:
    def __init__(self, arrays: Mapping[str, np.ndarray], builders: Builders) -> None:
        self._arrays, self._builders = arrays, builders
        self._ends: Counter[str] = Counter()

    def read(self, value: Any, kind: Kind, name: str) -> Any:
        """`value` as that kind, checked all the way down."""
        if kind is float and (type(value) in (int, float) or value in _NOT_FINITE):
            return float(value)
        if type(value) is kind or (kind is Label and type(value) in (bool, int, str)):
            if type(value) is int and abs(value) >= 2**64:
                raise ValueError(f"{name} is out of range")
            if type(value) is str:
                value.encode()  # JSON can spell half a character, which nothing can draw
            return value
        if isinstance(kind, Maybe | Added):
            return None if value is None else self.read(value, kind.item, name)
        if isinstance(kind, Array):
            return self._array(value, kind, name)
        if isinstance(kind, Many) and type(value) is list:
            return kind.read_as([self.read(item, kind.item, name) for item in value])
        if isinstance(kind, Named) and type(value) is dict:
            return {self.read(k, str, name): self.read(value[k], kind.item, name) for k in value}
        if isinstance(kind, str) and type(value) is dict:
            return self._record(value, kind)
        raise ValueError(f"{name} cannot be {value!r:.40}")

    def _record(self, value: dict[str, Any], kind: str) -> Any:
        fields = RECORDS[kind]
        if odd := [k for k in fields.keys() ^ value.keys() if not isinstance(fields.get(k), Added)]:
            raise ValueError(f"{kind} has the missing or unknown field {min(odd)!r}")
        values = {k: self.read(value.get(k), own, f"{kind}.{k}") for k, own in fields.items()}
        return self._builders[kind](**values)

    def _array(self, place: Any, kind: Array, name: str) -> np.ndarray:
        flat = self._arrays.get(name)
        if flat is None or flat.ndim != 1 or flat.dtype.type not in _TYPES[kind.values]:
            raise ValueError(f"the array {name} is missing, or of the wrong type or shape")
        place = self.read(place, Many(int), name)
        shaped = len(place) > 1 and kind.axes in (None, len(place) - 1)
        # Each part starts where the last ended, so parts never add up to more than the file holds.
        if not shaped or place[0] != self._ends[name] or min(place) < 0:
            raise ValueError(f"{place!s:.40} is not the next part of the array {name}")
        self._ends[name] += math.prod(place[1:])
        if self._ends[name] > len(flat):
            raise ValueError(f"the array {name} is too short")
        part = flat[place[0] : self._ends[name]].reshape(place[1:])
        return part.astype(flat.dtype.type, copy=False)  # in this machine's byte order
