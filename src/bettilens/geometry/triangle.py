"""A symmetric matrix of distances, of which only the part above the diagonal need exist."""

from typing import NamedTuple

import numpy as np


class Triangle(NamedTuple):
    """The distance from `u` to a later `v` is the float64 `values[starts[u] + v]`."""

    values: np.ndarray
    starts: np.ndarray

    @classmethod
    def empty(cls, n: int) -> "Triangle":
        """One that holds each pair once, row after row."""
        return cls(np.empty(n * (n - 1) // 2), np.arange(n - 1, -1, -1).cumsum() - n)

    @classmethod
    def of(cls, square: np.ndarray) -> "Triangle":
        """A view of a C-ordered matrix."""
        return cls(square.reshape(-1), np.arange(0, square.size, len(square)))

    @property
    def n(self) -> int:
        return len(self.starts)

    def row(self, u: int) -> np.ndarray:
        """A view of the distances from `u` to all later points."""
        return self.values[self.starts[u] + u + 1 : self.starts[u] + self.n]

    def at(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return self.values[self.starts[u] + v]
