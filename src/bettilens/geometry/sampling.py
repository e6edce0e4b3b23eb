"""Choose rows by their values, so that their order plays no part."""

from typing import Any

import numpy as np

from bettilens._util.jit import kernel


class ChosenRows:
    """Indexes like `array[rows]`, and copies only what is asked for."""

    def __init__(self, array: np.ndarray, rows: np.ndarray) -> None:
        self._array, self._rows = array, rows
        self.shape, self.dtype = (len(rows), array.shape[1]), array.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, key: Any) -> np.ndarray:
        first, *rest = key if isinstance(key, tuple) else (key,)
        return self._array[self._rows[first], *rest]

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
    _, first, number = np.unique(row_hashes(points), return_index=True, return_inverse=True)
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
