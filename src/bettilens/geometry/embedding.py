"""Coordinates for points of which only the distances are known."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from bettilens.geometry.distances import magnitude
from bettilens.geometry.graphs import Graph
from bettilens.geometry.triangle import Triangle

LANDMARKS = 512
_DAMPING = 0.01
_NOISE = 1e-12  # eigenvalues under this share of the largest are rounding


def embed(distances: Triangle | Graph) -> np.ndarray:
    """Classical scaling, from the distances to landmarks that are spread as widely as can be.

    Euclidean distances come back as they were, up to one factor. Of others, the part that is not
    Euclidean is left out, which bends the cloud but tears nothing. Where an edge
    is absent, the distance is that of the shortest path.
    """
    from_point, n = _rows(distances), distances.n
    rows: list[np.ndarray] = []
    landmarks, nearest = [], np.full(n, np.inf)
    while len(rows) < LANDMARKS and nearest.max() > 0:
        landmarks.append(int(nearest.argmax()))
        rows.append(from_point(landmarks[-1]))
        np.minimum(nearest, rows[-1], out=nearest)
    table = np.array(rows)
    apart = np.isinf(table)
    table[apart] = 0
    table /= magnitude(table)
    table[apart] = 8  # no path: well beyond any distance that is left
    squares = np.square(table, out=table)
    squares -= squares[:, landmarks].mean(axis=1, keepdims=True)
    squares -= squares.mean(axis=0)
    values, vectors = np.linalg.eigh(squares[:, landmarks] / -2)
    kept = values > _NOISE * np.abs(values).max()
    if not kept.any():
        return np.zeros((n, 1))
    # Dividing by an eigenvalue that is small beside the negative ones would blow their part up.
    values, damping = values[kept], _DAMPING * max(-values[0], 0)
    return squares.T @ (vectors[:, kept] * np.sqrt(values) / (-2 * (values + damping)))


def _rows(distances: Triangle | Graph) -> Callable[[int], np.ndarray]:
    """A function from a point to its distances from all points."""
    n = distances.n
    if isinstance(distances, Triangle):
        whole = distances

        def row(u: int) -> np.ndarray:
            return np.r_[whole.at(np.arange(u), np.full(u, u)), 0, whole.row(u)]

        if np.isfinite(whole.values.max(initial=0)):
            return row
        ends = [u + 1 + np.flatnonzero(np.isfinite(whole.row(u))) for u in range(n)]
        u, v = np.repeat(np.arange(n), [len(each) for each in ends]), np.concatenate(ends)
        lengths = whole.at(u, v)
    else:
        u, v, lengths = distances.u, distances.v, distances.lengths
    both = np.r_[u, v].astype(np.int32), np.r_[v, u].astype(np.int32)
    graph = csr_array((np.r_[lengths, lengths], both), shape=(n, n))
    return lambda u: dijkstra(graph, indices=u)
