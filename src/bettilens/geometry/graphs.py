"""Weighted graphs, as lists of edges by increasing length."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from bettilens._util.jit import kernel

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
    """For each of `n` vertices, the number of its component, in order of their first vertices."""
    return _union_find(n, np.array(u, np.int64), np.array(v, np.int64))


@kernel
def _union_find(n: int, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """On the small graphs of a reading, scipy spends ten times as long on checking its input."""
    parent = np.arange(n)
    for i in range(len(u)):
        a, b = u[i], v[i]
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        parent[max(a, b)] = min(a, b)
    labels, count = np.empty(n, np.int32), 0
    for x in range(n):
        labels[x] = count if parent[x] == x else labels[parent[x]]
        count += parent[x] == x
    return labels


@dataclass(frozen=True)
class Graph:
    """Edges `(u, v)` with `u < v` among `n` vertices, by increasing length.

    Time and memory are least when neighbours have close numbers.
    """

    n: int
    u: np.ndarray
    v: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, n: int, pairs: np.ndarray, lengths: np.ndarray) -> "Graph":
        """From pairs in any order, and their lengths in float32."""
        keys = lengths.view(np.int32).astype(np.int64) << 32  # length and position sort as one
        keys |= np.arange(len(keys))
        keys.sort()
        lengths = (keys >> 32).astype(np.int32).view(np.float32).astype(np.float64)
        a, b = pairs.take(keys & 0xFFFFFFFF, axis=0).T
        return cls(n, np.minimum(a, b), np.maximum(a, b), lengths)

    @property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.u, minlength=self.n) + np.bincount(self.v, minlength=self.n)

    def up_to(self, scale: float) -> "Graph":
        count = self.lengths.searchsorted(scale, side="right")
        return Graph(self.n, *(part[:count].copy() for part in (self.u, self.v, self.lengths)))
