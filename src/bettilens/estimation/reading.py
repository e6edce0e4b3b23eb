"""Betti numbers with no scale to choose, and how sure each one is. See docs/method.md."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bettilens._util import checks
from bettilens.estimation import evidence
from bettilens.estimation.copies import merge_copies
from bettilens.estimation.counting import (
    CUTOFF,
    LIFE,
    SCALE,
    Count,
    count,
    side_by_side,
    single_vertex,
    with_voids,
)
from bettilens.estimation.neighbourhoods import Neighbourhoods, first_rows, gather
from bettilens.estimation.parts import Part, find_parts
from bettilens.estimation.scales import HIGH_DIMENSION, chance_gap
from bettilens.estimation.view import Complex, View
from bettilens.estimation.voids import Voids
from bettilens.geometry import metrics
from bettilens.geometry.embedding import embed
from bettilens.geometry.graphs import Graph
from bettilens.geometry.precomputed import as_distances, as_graph
from bettilens.geometry.sampling import distinct_rows, sample_rows
from bettilens.persistence.barcode import Barcode
from bettilens.persistence.filtration import graph_of
from bettilens.persistence.rips import check_edges_ahead, check_size

__all__ = [
    "MAX_DIM",
    "MAX_ROWS",
    "VOID_POINTS",
    "Reading",
    "betti",
    "chance_gap",
    "read",
    "reading",
]

MAX_ROWS = 30_000  # larger clouds are read from a sample of this size
MAX_DIM = 2
HOPS = 2.0  # the default scale of the geodesic reading
VOID_THINNING = 0.5  # H2 is read from a coarser complex, since its cost grows far faster
VOID_POINTS = 500  # the sample from which the voids of a high-dimensional cloud are read


class VoidComplex(NamedTuple):
    """The counted voids, the vertex of each row in their complex, and one row at each vertex."""

    voids: Voids
    vertex: np.ndarray
    rows: np.ndarray


@dataclass(frozen=True)
class Reading:
    """A cloud's barcode, with the complex in which its features were counted.

    Attributes:
        barcode: The bars, with the counted ones marked.
        neighbourhoods: The neighbourhoods of the rows.
        vertex: For each row, the vertex that stands for it.
        rows: For each vertex, one row at it.
        component: For each row, the counted bar of H0 whose component it lies in.
        edges: The edges present at the reading's scale.
        cocycles: For each edge and each counted loop, whether the edge counts towards that loop.
            Summed modulo 2 along a cycle, it says which loops the cycle goes round.
        births: For each counted loop, the edge that closed it.
        coarse: The complex in which voids were counted, if they were.
    """

    barcode: Barcode
    neighbourhoods: Neighbourhoods
    vertex: np.ndarray
    rows: np.ndarray
    component: np.ndarray
    edges: Graph
    cocycles: np.ndarray
    births: np.ndarray
    coarse: VoidComplex | None = None


def betti(
    points: Any, maxdim: int = 1, *, metric: str = "auto", scale: float | None = None
) -> tuple[int, ...]:
    """The numbers of components, loops and voids that a cloud shows. `read` has the details."""
    return read(points, maxdim, metric=metric, scale=scale).betti()


def read(
    points: Any, maxdim: int = 1, *, metric: str = "auto", scale: float | None = None
) -> Barcode:
    """The barcode behind `betti`, with its counted bars marked and a confidence for each number.

    It also holds the rows that were outliers, and the view in which each feature was found.

    Args:
        points: One point a row. Beyond 30,000 rows a sample of that size is read, unless a
            `scale` is given. If `metric="precomputed"`, their distances: a square matrix, a vector
            as from `pdist`, or a sparse matrix in which an absent entry is no edge.
        maxdim: 0 for components, 1 for loops too, 2 for voids too.
        metric: `"auto"` and `"precomputed"` weigh several views of the cloud. `"euclidean"`,
            `"cosine"`, `"geodesic"`, `"diffusion"` and `"resistance"` are never rescaled.
        scale: Count every bar of the exact barcode that spans this distance, with `"auto"`
            meaning Euclidean. By default distances are scaled locally and nothing is to be
            chosen, but for `"geodesic"`, which is then read at two hops.
    """
    maxdim = checks.whole_number("maxdim", maxdim, 0, MAX_DIM)
    metric = metrics.check_metric(metric, "auto", "precomputed")
    scale = None if scale is None else checks.length("scale", scale)
    if metric == "precomputed":
        return _read_distances(points, maxdim, scale)
    points = checks.as_points(points, MAX_ROWS)
    if scale is not None:
        check_size(len(points), 0)
    rows = sample_rows(points, MAX_ROWS)
    barcode = reading(points[rows], maxdim, metric, scale).barcode
    return replace(barcode, outliers=np.arange(len(points))[rows][barcode.outliers])


def reading(points: np.ndarray, maxdim: int, metric: str, scale: float | None) -> Reading:
    """Read checked points, at most `MAX_ROWS` of them."""
    if scale is not None or metric == "geodesic":
        return _at_fixed_scale(points, maxdim, metric, HOPS if scale is None else scale)

    adapt = metric == "auto"
    cloud = merge_copies(points if adapt else metrics.coordinates(points, metric), adapt)
    parts, stand_in = find_parts(cloud, adapt)
    found = gather(cloud, parts, stand_in)
    complexes = [_complex(part) for part in parts]
    counts = [part.view.count if part.view else count(single_vertex()) for part in parts]
    confidence = [min(part.confidence[dim] for part in parts) for dim in range(2)]
    if maxdim == 2:
        coarse = [_void_view(part.view) if part.view else None for part in parts]
        thinned = list(map(_void_complex, parts, coarse))
        counts = [with_voids(each, own.graph) for each, own in zip(counts, thinned, strict=True)]
        voids = min(evidence.bars_margin(each.bars[2], 2) for each in counts)
        confidence.append(min(confidence[1], voids))
        found = replace(found, sampled=any(v and len(v.used) < len(v.points) for v in coarse))
    whole, origins = side_by_side(counts, [part.death for part in parts])

    names = [part.view.name if part.view else "given" for part in parts]
    views = [tuple(names[i] for i in each) for each in origins]
    views[0] = tuple(parts[i].found_in for i in origins[0])
    size = maxdim + 1
    barcode = Barcode(
        bars=tuple(whole.bars[:size]),
        cutoff=CUTOFF,
        scale=SCALE,
        counted=tuple(whole.counted[:size]),
        confidence=tuple(max(float(value), 0.0) for value in confidence[:size]),
        outliers=np.flatnonzero(found.outlier),
        views=tuple(views[:size]),
    )
    firsts = first_rows(cloud)
    vertex, heads = _vertices(parts, complexes)
    result = _reading(barcode, found, vertex[found.inlier], firsts[heads], whole)
    if whole.voids is None:
        return result
    vertex, heads = _vertices(parts, thinned)
    return replace(result, coarse=VoidComplex(whole.voids, vertex[found.inlier], firsts[heads]))


def _vertices(parts: list[Part], complexes: list[Complex]) -> tuple[np.ndarray, np.ndarray]:
    """With the parts side by side, the vertex of each inlier, and a point at each vertex."""
    starts = np.cumsum([0] + [each.graph.n for each in complexes[:-1]])
    vertex = [each.vertex + start for each, start in zip(complexes, starts, strict=True)]
    heads = [part.members[each.heads] for part, each in zip(parts, complexes, strict=True)]
    return np.concatenate(vertex), np.concatenate(heads)


def _complex(part: Part) -> Complex:
    if part.view:
        return part.view.complex
    return Complex(single_vertex(), np.zeros(len(part.members), np.int64), np.zeros(1, np.int64))


def _void_view(view: View) -> View:
    if view.dimension < HIGH_DIMENSION:
        return view
    return View.of(view.name, view.points, view.mass, view.total, VOID_POINTS)


def _void_complex(part: Part, view: View | None) -> Complex:
    """The coarse complex of a part's `_void_view`, with a vertex for each of the part's inliers."""
    if view is None or part.view is None:
        return _complex(part)
    thinned = view.thinned(VOID_THINNING)
    return thinned._replace(vertex=thinned.vertex[view.inlier[part.view.kept]])


def _reading(
    barcode: Barcode, found: Neighbourhoods, vertex: np.ndarray, rows: np.ndarray, whole: Count
) -> Reading:
    loops = len(whole.births) if barcode.maxdim else 0
    cocycles, births = whole.cocycles[:, :loops], whole.births[:loops]
    return Reading(
        barcode, found, vertex, rows, whole.component[vertex], whole.edges, cocycles, births
    )


def _read_distances(data: Any, maxdim: int, scale: float | None) -> Barcode:
    distances = as_graph(data) if checks.is_sparse(data) else as_distances(data)
    if scale is None:
        return reading(embed(distances), maxdim, "auto", None).barcode
    if isinstance(distances, Graph):
        return _count_exactly(distances.up_to(scale * LIFE), maxdim, scale)[0]
    check_edges_ahead(distances, "precomputed", scale * LIFE)
    return _count_exactly(graph_of(distances, scale * LIFE), maxdim, scale)[0]


def _at_fixed_scale(points: np.ndarray, maxdim: int, metric: str, scale: float) -> Reading:
    rows, vertex = distinct_rows(points)
    check_edges_ahead(points[rows], metric, scale * LIFE)
    if metric == "geodesic":
        graph = metrics.hop_graph(points[rows].astype(np.float64), scale * LIFE)
    else:
        distances = metrics.all_distances(points[rows], metric.replace("auto", "euclidean"))
        graph = graph_of(distances, scale * LIFE)
    barcode, whole = _count_exactly(graph, maxdim, scale)
    cloud = merge_copies(points, True)
    result = _reading(barcode, gather(cloud, *find_parts(cloud, True)), vertex, rows, whole)
    return replace(result, coarse=VoidComplex(whole.voids, vertex, rows)) if whole.voids else result


def _count_exactly(graph: Graph, maxdim: int, scale: float) -> tuple[Barcode, Count]:
    """Every bar that spans `scale`. A count is sure if no bar begins or ends near that."""
    whole = count(graph, scale, 1)
    if maxdim == 2:
        whole = with_voids(whole, graph, scale, 1)
    bars, counted = tuple(whole.bars[: maxdim + 1]), tuple(whole.counted[: maxdim + 1])
    barcode = Barcode(
        bars=bars,
        cutoff=scale * LIFE,
        scale=scale,
        counted=counted,
        confidence=tuple(evidence.exact_margin(each * (SCALE / scale)) for each in bars),
        outliers=np.empty(0, np.int64),
        views=tuple(("given",) * int(mask.sum()) for mask in counted),
    )
    return barcode, whole
