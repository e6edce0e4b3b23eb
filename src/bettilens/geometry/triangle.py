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
        return cls.condensed(np.empty(n * (n - 1) // 2), n)

    @classmethod
    def condensed(cls, values: np.ndarray, n: int) -> "Triangle":
        """A view of a vector in the order of scipy's `pdist`."""
        return cls(values, np.arange(n - 1, -1, -1).cumsum() - n)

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

    def square(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The whole symmetric matrix of some points, or of all."""
        rows = np.arange(self.n) if rows is None else rows
        out = np.zeros((len(rows), len(rows)))
        for line, u in zip(out, rows, strict=True):
            others = rows[apart := rows != u]
            line[apart] = self.at(np.minimum(u, others), np.maximum(u, others))
        return out
