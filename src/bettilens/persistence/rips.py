"""The exact Vietoris-Rips barcode."""

from typing import Any

import numpy as np

from bettilens._util import checks
from bettilens._util.parallel import core_count
from bettilens.geometry.graphs import MAX_EDGES, Graph, check_edges
from bettilens.geometry.metrics import all_distances, check_metric
from bettilens.geometry.precomputed import as_distances, as_graph, point_count
from bettilens.geometry.triangle import Triangle
from bettilens.persistence.barcode import TOLERANCE, Barcode, longest_first
from bettilens.persistence.filtration import graph_of
from bettilens.persistence.kernel.dense import dense_bars
from bettilens.persistence.kernel.sparse import GraphHomology, bars_at
from bettilens.persistence.kernel.voids import GraphVoids
from bettilens.persistence.libraries import MAX_EDGES as MAX_LIBRARY_EDGES
from bettilens.persistence.libraries import library_bars

# The most points for each `maxdim`, and for loops and voids over other fields. With a cutoff, or a
# sparse matrix, dimensions up to 2 are limited by their edges instead.
MAX_POINTS = (30_000, 30_000, 7_500, 300, 120, 70)
MAX_POINTS_IN_OTHER_FIELDS = 2_000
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
    own = min(maxdim, 2 if coeff == 2 else 0)  # the last dimension from our own kernel
    given = metric == "precomputed"
    sparse = given and checks.is_sparse(points)
    points = points if given else checks.as_points(points)
    n = point_count(np.shape(points)) if given else len(points)
    check_size(n, maxdim if maxdim > 2 or (np.isinf(cutoff) and not sparse) else 0, coeff)

    cloud = as_distances(points, threads) if given and not sparse else points
    if sparse:
        bars, edges = _graph_bars(as_graph(points).up_to(cutoff), own, maxdim, coeff)
    elif maxdim == own < 2:
        bars, edges = dense_bars(_distances(cloud, metric, threads), cutoff, maxdim, threads)
    else:
        limit = MAX_EDGES if maxdim == own else MAX_LIBRARY_EDGES
        check_edges_ahead(cloud, metric, cutoff, limit)
        graph = graph_of(_distances(cloud, metric, threads), cutoff, limit)
        bars, edges = _graph_bars(graph, own, maxdim, coeff)
    orders = [longest_first(each, 0.0 if given else TOLERANCE) for each in bars]
    return Barcode(_in_order(bars, orders), cutoff, edges=_in_order(edges, orders))


def _in_order(arrays: list[np.ndarray], orders: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    return tuple(array.take(order, axis=0) for array, order in zip(arrays, orders, strict=True))


def _distances(cloud: np.ndarray | Triangle, metric: str, threads: int) -> Triangle:
    return cloud if isinstance(cloud, Triangle) else all_distances(cloud, metric, threads)


def _graph_bars(
    graph: Graph, own: int, maxdim: int, coeff: int
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Bars and their edges: from our kernel up to dimension `own`, and from a library above it."""
    higher = library_bars(graph, own + 1, maxdim, coeff) if maxdim > own else []
    homology = GraphHomology(graph)
    bars, edges = [homology.components, homology.loops][: own + 1], homology.edges()[: own + 1]
    if own == 2:
        voids = GraphVoids(graph, homology)
        bars, edges = [*bars, voids.bars], [*edges, voids.edges]
    times = [np.where(np.isinf(each), -1, graph.lengths.searchsorted(each)) for each in higher]
    return bars + higher, edges + [bars_at(graph, each)[1] for each in times]


def check_size(n: int, maxdim: int, coeff: int = 2) -> None:
    other_field = coeff != 2 and maxdim in (1, 2)
    limit = MAX_POINTS_IN_OTHER_FIELDS if other_field else MAX_POINTS[maxdim]
    if n > limit:
        way_out = "set a cutoff, " if other_field or maxdim == 2 else ""
        raise ValueError(
            f"{n:,} points are too many for this exact barcode; the limit is {limit:,}. Take a "
            f"subsample, {way_out}or call betti, read or analyze with their default settings, "
            "which take any number"
        )


def check_edges_ahead(
    points: np.ndarray | Triangle, metric: str, cutoff: float, limit: int = MAX_EDGES
) -> None:
    """Refuse far too many edges under a cutoff, judging by a sample, before all are measured."""
    n = points.n if isinstance(points, Triangle) else len(points)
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
