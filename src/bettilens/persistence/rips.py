"""The exact Vietoris-Rips barcode."""

from functools import cache
from typing import Any

import numpy as np
from joblib import cpu_count

from bettilens._util import checks
from bettilens.geometry.graphs import Graph, check_edges
from bettilens.geometry.metrics import all_distances, check_metric
from bettilens.geometry.precomputed import as_distances
from bettilens.geometry.triangle import Triangle
from bettilens.persistence.barcode import Barcode, longest_first
from bettilens.persistence.kernel.dense import dense_bars
from bettilens.persistence.libraries import library_bars

# The most points for each `maxdim`. With a cutoff, H2 is limited by its edges instead.
MAX_POINTS = (30_000, 30_000, 2_000, 300, 120, 70)
# Distances that we compute are this accurate, so a shorter bar cannot be told from none.
_ROUNDING = 1e-12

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
        points: One point a row, or a square matrix of distances if `metric="precomputed"`.
            Those need not obey the triangle inequality, and infinity stands for no edge.
        maxdim: 0 for components, 1 for loops too, 2 for voids too, and so on up to 5.
        metric: `"euclidean"`, `"cosine"`, `"geodesic"`, `"diffusion"`, `"resistance"` or
            `"precomputed"`.
        cutoff: Stop the filtration at this scale. Bars still alive are kept; see
            `Barcode.cut_off`.
        coeff: The prime whose field holds the coefficients.
        n_jobs: The most threads to use. By default, up to four.

    Raises:
        ValueError: If the input is no cloud or no distance matrix, or is too large.
    """
    maxdim = checks.whole_number("maxdim", maxdim, 0, len(MAX_POINTS) - 1)
    cutoff = float(cutoff) if cutoff in (0, np.inf) else checks.length("cutoff", cutoff)
    if any(coeff % factor == 0 for factor in range(2, checks.whole_number("coeff", coeff, 2, 127))):
        raise ValueError(f"coeff must be a prime; got {coeff}")
    threads = (
        _default_threads() if n_jobs in (None, -1) else checks.whole_number("n_jobs", n_jobs, 1)
    )
    check_metric(metric, "precomputed")
    points = checks.as_matrix(points, "points")
    first = 2 if coeff == 2 else 1  # the first dimension that our own kernel cannot do
    hardness = max(maxdim, 2) if maxdim >= first else maxdim
    check_size(len(points), hardness if np.isinf(cutoff) or maxdim > 2 else 0)

    if metric == "precomputed":
        distances, rounding = as_distances(points, threads), 0.0
    else:
        distances, rounding = all_distances(checks.as_points(points), metric, threads), _ROUNDING
    bars = []
    if maxdim >= first:
        bars = library_bars(graph_of(distances, cutoff), first, maxdim, coeff)
    bars = dense_bars(distances, cutoff, min(maxdim, first - 1), threads) + bars
    return Barcode(tuple(b[longest_first(b, rounding)] for b in bars), cutoff)


@cache
def _default_threads() -> int:
    return min(cpu_count(), 4)  # beyond that, the pairing and the memory's speed are the limit


def check_size(n: int, maxdim: int) -> None:
    if n > MAX_POINTS[maxdim]:
        way_out = "set a cutoff, " if maxdim == 2 else ""
        raise ValueError(
            f"{n:,} points are too many for this exact barcode; the limit is "
            f"{MAX_POINTS[maxdim]:,}. Take a subsample, {way_out}or call betti, read or analyze "
            "with their default settings, which take any number"
        )


def graph_of(distances: Triangle, cutoff: float) -> Graph:
    """The edges that matter: up to the cutoff, or until one point is joined to all others."""
    rows, farthest = [distances.row(u) for u in range(distances.n)], np.zeros(distances.n)
    for i, row in enumerate(rows):
        farthest[i] = row.max(initial=farthest[i])
        np.maximum(farthest[i + 1 :], row, out=farthest[i + 1 :])
    end = min(cutoff, farthest.min(), np.finfo(float).max)
    counts = [int(np.count_nonzero(row <= end)) for row in rows]
    check_edges(sum(counts))
    u = np.repeat(np.arange(len(rows)), counts)
    v = u + 1 + np.concatenate([np.flatnonzero(row <= end) for row in rows])
    order = np.argsort(lengths := distances.at(u, v), kind="stable")
    return Graph(len(rows), u[order], v[order], lengths[order])
