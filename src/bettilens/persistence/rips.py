"""The exact Vietoris-Rips barcode."""

from typing import Any

import numpy as np

from bettilens._util import checks
from bettilens._util.parallel import core_count
from bettilens.geometry.graphs import MAX_EDGES, Graph, check_edges
from bettilens.geometry.metrics import all_distances, check_metric
from bettilens.geometry.precomputed import as_distances, as_graph, point_count
from bettilens.geometry.triangle import Triangle
from bettilens.persistence.barcode import Barcode, longest_first
from bettilens.persistence.kernel.dense import dense_bars
from bettilens.persistence.kernel.sparse import GraphHomology
from bettilens.persistence.libraries import MAX_EDGES as MAX_LIBRARY_EDGES
from bettilens.persistence.libraries import library_bars

# The most points for each `maxdim`. With a cutoff, H2 is limited by its edges instead.
MAX_POINTS = (30_000, 30_000, 2_000, 300, 120, 70)
# Distances that we compute are this accurate, so a shorter bar cannot be told from none.
_TOLERANCE = 1e-12
_MOST_THREADS = 4  # beyond that, the pairing and the memory's speed are the limit
_SAMPLE, _SAMPLING_ERROR = 1000, 1.1  # points from which edges are estimated, and the worst excess

# glibc keeps spare memory up to twice the largest block that it has freed. After this block, one
# small barcode reuses the pages of the last, where fresh ones would cost a third of its time.
np.empty(1 << 24, np.uint8)


def barcode(
    points: Any,
    maxdim: int = 1,
    *,
    metric: str = "euclidean",
    cutoff: float = np.inf,
    coeff: int = 2,
    n_jobs: int | None = None,
) -> Barcode:
    """The exact Vietoris-Rips barcode of a cloud, as ripser defines it, with float64 ends.

    Args:
        points: One point a row, or their distances if `metric="precomputed"`: a square matrix,
            a condensed vector as from `pdist`, or a sparse matrix of scipy or torch. They need not
            obey the triangle inequality. Infinity, or an absent entry, stands for no edge.
        maxdim: 0 for components, 1 for loops too, 2 for voids too, and so on up to 5.
        metric: `"euclidean"`, `"cosine"`, `"geodesic"`, `"diffusion"`, `"resistance"` or
            `"precomputed"`.
        cutoff: Stop the filtration at this scale. Bars still alive are kept; see
            `Barcode.cut_off`.
        coeff: The prime whose field holds the coefficients.
        n_jobs: How many cores to use, as in `analyze`. More than four gain nothing here.

    Raises:
        ValueError: If the input is no cloud or no distance matrix, or is too large.
    """
    maxdim = checks.whole_number("maxdim", maxdim, 0, len(MAX_POINTS) - 1)
    cutoff = float(cutoff) if cutoff in (0, np.inf) else checks.length("cutoff", cutoff)
    if any(coeff % factor == 0 for factor in range(2, checks.whole_number("coeff", coeff, 2, 127))):
        raise ValueError(f"coeff must be a prime; got {coeff}")
    threads = min(core_count(n_jobs), _MOST_THREADS)
    check_metric(metric, "precomputed")
    first = 2 if coeff == 2 else 1  # the first dimension that our own kernel cannot do
    own, given = min(maxdim, first - 1), metric == "precomputed"
    hardness = max(maxdim, 2) if maxdim >= first else maxdim

    sparse = given and checks.is_sparse(points)
    points = points if given else checks.as_points(points)
    n = point_count(np.shape(points)) if given else len(points)
    check_size(n, hardness if maxdim > 2 or (np.isinf(cutoff) and not sparse) else 0)

    if sparse:
        homology = GraphHomology(graph := as_graph(points).up_to(cutoff))
        bars, edges = [homology.components, homology.loops][: own + 1], homology.edges()[: own + 1]
    else:
        cloud = as_distances(points, threads) if given else points
        if maxdim >= first:
            check_edges_ahead(cloud, metric, cutoff, hardness)
        distances = cloud if isinstance(cloud, Triangle) else all_distances(cloud, metric, threads)
        if maxdim >= first:
            graph = graph_of(distances, cutoff, MAX_LIBRARY_EDGES)
        bars, edges = dense_bars(distances, cutoff, own, threads)
    if maxdim >= first:
        bars += library_bars(graph, first, maxdim, coeff)
        edges += [_edges_of_length(each, graph) for each in bars[first:]]
    orders = [longest_first(each, 0.0 if given else _TOLERANCE) for each in bars]
    return Barcode(_in_order(bars, orders), cutoff, edges=_in_order(edges, orders))


def _in_order(arrays: list[np.ndarray], orders: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    return tuple(array.take(order, axis=0) for array, order in zip(arrays, orders, strict=True))


def _edges_of_length(bars: np.ndarray, graph: Graph) -> np.ndarray:
    pairs = np.r_[np.c_[graph.u, graph.v], [[-1, -1]]].astype(np.int64)
    return pairs[np.searchsorted(graph.lengths, bars)]


def check_size(n: int, maxdim: int) -> None:
    if n > MAX_POINTS[maxdim]:
        way_out = "set a cutoff, " if maxdim == 2 else ""
        raise ValueError(
            f"{n:,} points are too many for this exact barcode; the limit is "
            f"{MAX_POINTS[maxdim]:,}. Take a subsample, {way_out}or call betti, read or analyze "
            "with their default settings, which take any number"
        )


def check_edges_ahead(
    points: np.ndarray | Triangle, metric: str, cutoff: float, maxdim: int
) -> None:
    """Refuse far too many edges under a cutoff, judging by a sample, before all are measured."""
    n = points.n if isinstance(points, Triangle) else len(points)
    limit = MAX_LIBRARY_EDGES if maxdim >= 2 else MAX_EDGES
    if n * (n - 1) // 2 <= limit:
        return
    rows = np.random.default_rng(0).choice(n, _SAMPLE, replace=False)
    if isinstance(points, Triangle):
        sample = Triangle.of(points.square(rows))
    elif metric in ("auto", "euclidean", "cosine"):
        sample = all_distances(points[rows], metric.replace("auto", "euclidean"))
    else:
        return  # a distance along the neighbour graph depends on all the points
    edges = len(graph_of(sample, cutoff).u) * n * (n - 1) // (_SAMPLE * (_SAMPLE - 1))
    if edges > _SAMPLING_ERROR * limit:
        check_edges(round(edges, -5), limit)


def graph_of(distances: Triangle, cutoff: float, limit: int = MAX_EDGES) -> Graph:
    """The edges that matter: up to the cutoff, or until one point is joined to all others."""
    rows, farthest = [distances.row(u) for u in range(distances.n)], np.zeros(distances.n)
    for i, row in enumerate(rows):
        farthest[i] = row.max(initial=farthest[i])
        np.maximum(farthest[i + 1 :], row, out=farthest[i + 1 :])
    end = min(cutoff, farthest.min(), np.finfo(float).max)
    counts = [int(np.count_nonzero(row <= end)) for row in rows]
    check_edges(sum(counts), limit)
    u = np.repeat(np.arange(len(rows)), counts)
    v = u + 1 + np.concatenate([np.flatnonzero(row <= end) for row in rows])
    order = np.argsort(lengths := distances.at(u, v), kind="stable")
    return Graph(len(rows), u[order], v[order], lengths[order])
