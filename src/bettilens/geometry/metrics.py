"""The distances that a user can choose in place of the default view."""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh

from bettilens._util.errors import unknown_name
from bettilens.geometry.distances import cosine, directions, euclidean, magnitude
from bettilens.geometry.graphs import Graph, check_edges
from bettilens.geometry.neighbours import neighbours
from bettilens.geometry.sampling import distinct_rows
from bettilens.geometry.triangle import Triangle

METRICS = ("euclidean", "cosine", "geodesic", "diffusion", "resistance")
GEODESIC_NEIGHBOURS = 14  # as in Naitzat, Zhitnikov and Lim
DIFFUSION_STEPS = 8  # as in Damrich, Berens and Kobak
MODES = 64  # eigenvectors kept for the two spectral distances
_DENSE_UP_TO = 1500


def check_metric(metric: str, *others: str) -> str:
    if metric not in (*others, *METRICS):
        raise ValueError(unknown_name("metric", metric, (*others, *METRICS)))
    return metric


def all_distances(points: np.ndarray, metric: str, threads: int = 1) -> Triangle:
    """The distances between the rows, in any of `METRICS`."""
    points = np.asarray(points, np.float64)
    if metric == "cosine":
        return cosine(points, threads)
    if metric == "geodesic":
        first, number = distinct_rows(points)
        graph = neighbour_graph(points[first], GEODESIC_NEIGHBOURS)
        hops = Triangle.empty(len(number))
        for start in range(0, len(number), 64):
            for u, row in enumerate(
                csgraph.dijkstra(graph, indices=number[start : start + 64]), start
            ):
                hops.row(u)[:] = row[number[u + 1 :]]
        return hops
    return euclidean(coordinates(points, metric), threads)


def coordinates(points: np.ndarray, metric: str) -> np.ndarray:
    """Points whose Euclidean distances are the metric's or, for the cosine, rise with them."""
    if metric == "euclidean":
        return points
    if metric == "cosine":
        return directions(points)
    first, number = distinct_rows(points)
    return _spectral(points[first].astype(np.float64), metric)[number]


def neighbour_graph(points: np.ndarray, k: int) -> sparse.csr_array:
    """Join two distinct points if either is among the other's `k` nearest."""
    n, k = len(points), min(k, len(points) - 1)
    if k == 0:
        return sparse.csr_array((n, n))
    widest_first = np.argsort(-np.ptp(points, axis=0), kind="stable")
    near = neighbours(points[:, widest_first] / magnitude(points), k)[1].astype(np.int32)
    starts = np.arange(0, n * k + 1, k, dtype=np.int32)
    arrows = sparse.csr_array((np.ones(n * k), near.ravel(), starts), shape=(n, n))
    return arrows.maximum(arrows.T)


def hop_graph(points: np.ndarray, cutoff: float) -> Graph:
    """The geodesic distances between distinct points, up to `cutoff`, without the whole matrix."""
    n = len(points)
    step = (neighbour_graph(points, GEODESIC_NEIGHBOURS) + sparse.eye_array(n)).astype(bool)
    reached = sparse.eye_array(n, dtype=bool, format="csr")
    parts = [np.empty((3, 0), np.int32)]
    while len(parts) <= cutoff:
        check_edges(min((reached @ step.sum(axis=1)).sum() // 16, n * n // 2))
        further = reached @ step
        u, v = sparse.triu(further != reached).coords
        if len(u) == 0:
            break
        parts.append(np.stack([u, v, np.full_like(u, len(parts))]))
        reached = further
    u, v, hops = np.concatenate(parts, axis=1)
    return Graph(n, u, v, hops.astype(np.float64))


def _spectral(points: np.ndarray, metric: str) -> np.ndarray:
    """The slowest modes of a random walk on the neighbour graph, weighted for the metric.

    These distances sum over all paths, so a few false edges in heavy noise do not shorten them.
    The resistance is the one corrected for degree (von Luxburg, Radl and Hein).
    """
    n = len(points)
    if n < 3:
        return np.arange(float(n))[:, None]
    graph = neighbour_graph(points, min(max(round(2 * np.sqrt(n)), 2), n // 4 + 1, 100))
    roots = np.sqrt(graph.sum(axis=1))
    walk = sparse.diags_array(1 / roots) @ graph @ sparse.diags_array(1 / roots)
    # Each component has a mode that never fades. Those are known, and slow an eigensolver down.
    count, labels = csgraph.connected_components(graph)
    volumes = np.bincount(labels, roots**2)
    parts = []
    for label in range(count):
        rows = np.flatnonzero(labels == label)
        block, modes = walk[rows][:, rows], min(MODES + 1, len(rows))
        if len(rows) <= _DENSE_UP_TO:
            values, vectors = eigh(
                block.toarray(), subset_by_index=(len(rows) - modes, len(rows) - 1)
            )
        else:
            start = np.random.default_rng(0).normal(size=len(rows))
            values, vectors = eigsh(block, modes, which="LA", v0=start)
        values, vectors = values[:-1], vectors[:, :-1] / roots[rows, None]
        if metric == "diffusion":
            parts.append((rows, vectors * values**DIFFUSION_STEPS * np.sqrt(volumes.sum())))
        else:
            parts.append((rows, vectors * values / np.sqrt(1 - values)))

    # No walk joins two components, so they share the modes' axes and lie far apart on one more.
    embedded = np.zeros((n, MODES + 1))
    for rows, part in parts:
        embedded[rows, 1 : 1 + part.shape[1]] = part[:, ::-1]
    embedded[:, 0] = 100 * np.linalg.norm(embedded, axis=1).max() * labels
    return embedded
