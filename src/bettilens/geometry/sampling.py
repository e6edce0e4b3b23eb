"""Choose rows by their values, so that their order plays no part."""

from typing import Any

import numpy as np

from bettilens._util.jit import kernel

_TELLING = 64


class ChosenRows:
    """Indexes like `array[rows]`, and copies only what is asked for."""

    def __init__(self, array: "Rows", rows: np.ndarray | slice) -> None:
        if isinstance(array, ChosenRows):
            rows, array = array.rows[rows], array.array
        self.array: np.ndarray = array
        self.rows: np.ndarray = (
            np.arange(*rows.indices(len(array))) if isinstance(rows, slice) else rows
        )
        self.shape, self.dtype = (len(self.rows), array.shape[1]), array.dtype

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, key: Any) -> np.ndarray:
        first, *rest = key if isinstance(key, tuple) else (key,)
        return self.array[self.rows[first], *rest]

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:],)  # another process needs only these rows


Rows = np.ndarray | ChosenRows


def spread_out(n: int, count: int) -> np.ndarray:
    """At most `count` of `n` positions, evenly spaced."""
    count = min(n, count)
    return (2 * np.arange(count) + 1) * n // (2 * count)


def distinct_rows(points: Rows) -> tuple[np.ndarray, np.ndarray]:
    """One row index for each distinct row, and for each row its number in that list.

    The list's order depends on the values alone.
    """
    if points.shape[1] <= 4 * _TELLING:
        hashes = row_hashes(points)
    else:  # a few columns tell most rows apart
        hashes = row_hashes(points[:, :: points.shape[1] // _TELLING | 1])
        _, number, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        if len(tied := np.flatnonzero(counts[number] > 1)):
            hashes[tied] = row_hashes(ChosenRows(points, tied))
    _, first, number = np.unique(hashes, return_index=True, return_inverse=True)
    return first, number


def sample_rows(points: np.ndarray, count: int) -> np.ndarray | slice:
    """At most `count` rows, as if at random, but chosen by value so that order plays no part."""
    if len(points) <= count:
        return slice(None)
    return np.sort(np.argsort(row_hashes(points))[spread_out(len(points), count)])


def row_hashes(points: Rows) -> np.ndarray:
    """64 bits for each row of floats, equal for equal rows."""
    rows = max((1 << 18) // points.shape[1], 1)
    parts = (points[i : i + rows] + points.dtype.type(0) for i in range(0, len(points), rows))
    # Adding zero turns -0.0 into 0.0.
    return np.concatenate([_hashes(np.ascontiguousarray(part).view(np.uint32)) for part in parts])


@kernel
def _hashes(words: np.ndarray) -> np.ndarray:
    out = np.empty(len(words), np.uint64)
    for i in range(len(words)):
        total = np.uint64(0)
        for j in range(words.shape[1]):
            mixed = (np.uint64(j + 1) << np.uint64(32) | words[i, j]) * np.uint64(
                0x9E3779B97F4A7C15
            )
            mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xD6E8FEB86659FD93)
            total += mixed ^ mixed >> np.uint64(32)
        out[i] = total
    return out
