"""Betti numbers with no scale to choose, and how sure each one is. See docs/method.md."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bettilens._util import checks
from bettilens.estimation.neighbourhoods import Neighbourhoods, find_neighbourhoods
from bettilens.estimation.scales import LEAST_PIECE
from bettilens.geometry import metrics
from bettilens.geometry.graphs import Graph
from bettilens.geometry.neighbours import scaled_graph, thin
from bettilens.geometry.sampling import distinct_rows, sample_rows
from bettilens.persistence.barcode import Barcode, longest_first
from bettilens.persistence.kernel.sparse import GraphHomology
from bettilens.persistence.libraries import library_bars
from bettilens.persistence.rips import check_size, graph_of

MAX_ROWS = 30_000  # larger clouds are read from a sample of this size
MAX_DIM = 2

# The axis of every locally scaled barcode. Neighbours are joined by 1, chance gaps close before
# SCALE, and the filtration stops at CUTOFF.
SCALE = 2.0
CUTOFF = 3.0
LIFE = CUTOFF / SCALE  # a counted loop or void dies at least this many times later than its birth
MARGIN = 1.2  # a count has full confidence if no bar is within this factor of changing it

SURE_POINTS = 40  # confidence falls in proportion below this many distinct points
THINNING = 0.1  # points within this share of the local radius are one vertex
VOID_THINNING = 0.5  # the same for H2, whose cost grows far faster with the graph
VOID_CROWD = 170  # the edges at a vertex inside a solid; H2 costs their cube
VOID_POINTS = 500  # the sample from which the voids of a high-dimensional cloud are read
HOPS = 2.0  # the default scale of the geodesic reading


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
        cocycles: For each link and each counted loop, whether the link counts towards that loop.
            Summed modulo 2 along a cycle, it says which loops the cycle goes round.
        births: For each counted loop, the link that closed it.
    """

    barcode: Barcode
    neighbourhoods: Neighbourhoods
    vertex: np.ndarray
    rows: np.ndarray
    component: np.ndarray
    edges: Graph
    cocycles: np.ndarray
    births: np.ndarray


def betti(
    points: Any, maxdim: int = 1, *, metric: str = "auto", scale: float | None = None
) -> tuple[int, ...]:
    """The numbers of components, loops and voids that a cloud shows. `read` has the details."""
    return read(points, maxdim, metric=metric, scale=scale).betti()


def read(
    points: Any, maxdim: int = 1, *, metric: str = "auto", scale: float | None = None
) -> Barcode:
    """The barcode behind `betti`, with its counted bars marked and a confidence for each number.

    Args:
        points: One point a row. Beyond 30,000 rows a sample of that size is read, unless a
            `scale` is given.
        maxdim: 0 for components, 1 for loops too, 2 for voids too.
        metric: `"auto"` reads the cloud in a view that linear layers do not change. The others
            are `"euclidean"`, `"cosine"`, `"geodesic"`, `"diffusion"` and `"resistance"`.
        scale: Count every bar of the exact barcode that spans this distance, with `"auto"`
            meaning Euclidean. By default distances are scaled locally and nothing is to be
            chosen, but for `"geodesic"`, which is then read at two hops.
    """
    maxdim = checks.whole_number("maxdim", maxdim, 0, MAX_DIM)
    metric = metrics.check_metric(metric, "auto")
    points = checks.as_points(points, MAX_ROWS)
    if scale is None:
        points = points[sample_rows(points, MAX_ROWS)]
    else:
        scale = checks.length("scale", scale)
        check_size(len(points), 0)
    return reading(points, maxdim, metric, scale).barcode


def reading(points: np.ndarray, maxdim: int, metric: str, scale: float | None) -> Reading:
    """Read checked points, at most `MAX_ROWS` of them."""
    if scale is not None or metric == "geodesic":
        return _at_fixed_scale(points, maxdim, metric, HOPS if scale is None else scale)

    linear = metric == "auto"
    cloud = points if linear else metrics.coordinates(points, metric)
    found = find_neighbourhoods(cloud, linear)
    graph, vertex, rows = _locally_scaled(found, THINNING)
    voids = None
    if maxdim == 2:
        coarse = found if found.dimension < 4 else find_neighbourhoods(cloud, linear, VOID_POINTS)
        voids = _locally_scaled(coarse, VOID_THINNING, VOID_CROWD)[0]
        found = replace(found, sampled=found.sampled or coarse.sampled)
    result = _count(found, graph, voids, vertex, rows, maxdim, SCALE, LIFE)
    # Few points cannot vouch for the space between them, unless many rows lie on each.
    heavy = np.bincount(found.inlier).min() >= LEAST_PIECE and found.near.size == 0
    trust = 1.0 if heavy else min(len(found.rows) / SURE_POINTS, 1.0)
    confidence = tuple(min(value, trust) for value in result.barcode.confidence)
    return replace(result, barcode=replace(result.barcode, confidence=confidence))


def chance_gap(dimension: float, n: int) -> float:
    """The widest gap that sampling leaves by chance, in local radii, with a margin to spare.

    A ball holds points in proportion to its radius to the power of the dimension, so the gap
    shrinks towards 1 as the dimension grows. A small sample has fewer places for one.
    """
    return 1 + 0.85 * (2 / dimension) ** 0.75 * min(np.log(n) / np.log(1000), 1) ** 0.5


def _locally_scaled(
    found: Neighbourhoods, thinning: float, crowd: int | None = None
) -> tuple[Graph, np.ndarray, np.ndarray]:
    """The graph of a survey, the vertex of each row, and a row at each vertex.

    Where vertices have far more than `crowd` edges, they are thinned further.
    """
    if found.near.size == 0:  # only a point with many rows on it can be told to stand alone
        heavy = np.flatnonzero(np.bincount(found.inlier) >= LEAST_PIECE)
        rows = found.rows[heavy] if len(heavy) else found.rows[:1]
        offsets = found.points[:, None] - found.points[rows]
        nothing = np.empty(0, np.int32)
        graph = Graph(len(rows), nothing, nothing, np.empty(0))
        return graph, np.square(offsets).sum(axis=2).argmin(axis=1), rows

    order = np.argsort(found.points[found.rows, 0], kind="stable")
    points, radii, place = found.points[found.rows[order]], found.radii[order], np.argsort(order)
    # Thinning widens the gaps between the points that remain.
    gap = chance_gap(found.dimension, len(points))
    gap += 2.3 * (thinning - THINNING) / max(found.dimension, 2)
    power = np.log(SCALE) / np.log(gap)
    spacing = thinning * radii
    for _ in range(6):
        owners = thin(points, spacing, place)
        kept = owners == np.arange(len(owners))
        vertex = (np.cumsum(kept) - 1)[owners]
        graph = scaled_graph(points[kept], radii[kept], CUTOFF ** (1 / power))
        if crowd is None or np.mean((excess := graph.degrees / crowd) ** 3) <= 2:
            break
        spacing *= np.maximum(excess[vertex], 1) ** 0.25
    graph = replace(graph, lengths=np.minimum(graph.lengths**power, CUTOFF))
    return graph, vertex[place][found.inlier], found.rows[order[kept]]


def _at_fixed_scale(points: np.ndarray, maxdim: int, metric: str, scale: float) -> Reading:
    rows, vertex = distinct_rows(points)
    if metric == "geodesic":
        graph = metrics.hop_graph(points[rows].astype(np.float64), scale * LIFE)
    else:
        distances = metrics.all_distances(points[rows], metric.replace("auto", "euclidean"))
        graph = graph_of(distances, scale * LIFE)
    voids = graph if maxdim == 2 else None
    return _count(find_neighbourhoods(points), graph, voids, vertex, rows, maxdim, scale, 1.0)


def _count(
    found: Neighbourhoods,
    graph: Graph,
    voids: Graph | None,
    vertex: np.ndarray,
    rows: np.ndarray,
    maxdim: int,
    scale: float,
    life: float,
) -> Reading:
    """Count the bars that span `scale` and die at least `life` times later than their birth."""
    homology = GraphHomology(graph)
    every = [homology.components, homology.loops]
    every += [] if voids is None else library_bars(voids, 2, 2)
    orders = [longest_first(bars, 1e-12) for bars in every]
    bars = tuple(bars[order] for bars, order in zip(every, orders, strict=True))

    counted, confidence = [], []
    for birth, death in (each.T for each in bars):
        needed = np.maximum(scale, life * birth)
        counted.append((birth <= scale) & (death > needed))
        with np.errstate(divide="ignore", invalid="ignore"):
            room = np.abs(np.log(np.fmin(scale / birth, death / needed)))
        confidence.append(float(min(np.nanmin(room, initial=np.inf) / np.log(MARGIN), 1.0)))

    size = maxdim + 1
    barcode = Barcode(
        bars[:size], scale * LIFE, scale, tuple(counted[:size]), tuple(confidence[:size])
    )
    links = graph.up_to(scale)
    loops = orders[1][counted[1]] if maxdim else orders[1][:0]
    worth = homology.cocycles(len(links.u), loops)
    piece = homology.pieces(scale)[vertex]
    return Reading(barcode, found, vertex, rows, piece, links, worth, homology.births[loops])
