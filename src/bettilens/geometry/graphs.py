"""Weighted graphs, as lists of edges by increasing length."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

MAX_EDGES = 30_000_000


def check_edges(count: int, limit: int = MAX_EDGES) -> None:
    if count > limit:
        raise ValueError(
            f"about {count:,} edges are too many for this exact barcode; the limit is {limit:,}. "
            "Take a subsample, or lower the cutoff or scale"
        )


def adjacency(n: int, u: np.ndarray, v: np.ndarray) -> csr_array:
    """The arrows from `u` to `v`, as scipy's graph routines take them."""
    return csr_array((np.ones(len(u)), (u.astype(np.int32), v.astype(np.int32))), shape=(n, n))


def components(n: int, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """For each of `n` vertices, the number of its component."""
    return connected_components(adjacency(n, u, v), directed=False)[1]


@dataclass(frozen=True)
class Graph:
    """Edges `(u, v)` with `u < v` among `n` vertices, by increasing length.

    Time and memory are least when neighbours have close numbers.
    """

    n: int
    u: np.ndarray
    v: np.ndarray
    lengths: np.ndarray

    @property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.u, minlength=self.n) + np.bincount(self.v, minlength=self.n)

    def up_to(self, scale: float) -> "Graph":
        count = np.searchsorted(self.lengths, scale, side="right")
        return Graph(self.n, *(part[:count].copy() for part in (self.u, self.v, self.lengths)))
