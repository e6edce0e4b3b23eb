"""The bars of one graph, and which of them count."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from bettilens.geometry.graphs import Graph
from bettilens.persistence.barcode import longest_first
from bettilens.persistence.kernel.sparse import GraphHomology
from bettilens.persistence.libraries import library_bars

# The axis of every locally scaled barcode. Neighbours are joined by 1, chance gaps close before
# SCALE, and the filtration stops at CUTOFF.
SCALE = 2.0
CUTOFF = 3.0
LIFE = CUTOFF / SCALE  # a counted loop or void dies at least this many times later than its birth
TOLERANCE = 1e-12  # lengths are this accurate, so a shorter bar cannot be told from none


class Count(NamedTuple):
    """Components and loops, with the complex at the scale at which they were counted.

    Attributes:
        bars: For each dimension, its bars, longest first.
        counted: For each dimension, a mask of the bars that count.
        component: For each vertex, the counted bar of H0 whose component it lies in.
        edges, cocycles, births: As in `Reading`.
    """

    bars: list[np.ndarray]
    counted: list[np.ndarray]
    component: np.ndarray
    edges: Graph
    cocycles: np.ndarray
    births: np.ndarray

    @property
    def betti(self) -> tuple[int, ...]:
        return tuple(int(np.count_nonzero(mask)) for mask in self.counted)


def count(graph: Graph, scale: float = SCALE, life: float = LIFE) -> Count:
    """Count the bars that span `scale` and die at least `life` times later than their birth."""
    homology = GraphHomology(graph)
    every = [homology.components, homology.loops]
    orders = [longest_first(bars, TOLERANCE) for bars in every]
    bars = [each[order] for each, order in zip(every, orders, strict=True)]
    counted = [_spans(each, scale, life) for each in bars]
    edges, loops = graph.up_to(scale), orders[1][counted[1]]
    cocycles = homology.cocycles(len(edges.u), loops)
    return Count(bars, counted, homology.labels(scale), edges, cocycles, homology.births[loops])


def with_voids(found: Count, graph: Graph, scale: float = SCALE, life: float = LIFE) -> Count:
    """Add the voids of `graph`, which may be a coarser one."""
    (bars,) = library_bars(graph, 2, 2)
    bars = bars[longest_first(bars, TOLERANCE)]
    return found._replace(
        bars=[*found.bars, bars], counted=[*found.counted, _spans(bars, scale, life)]
    )


def side_by_side(counts: list[Count], deaths: list[float]) -> tuple[Count, list[np.ndarray]]:
    """The count of several graphs that share no vertex, whose oldest components end at `deaths`.

    Also, for each dimension, the number of the graph that each counted bar is from.
    """
    if len(counts) == 1:
        return counts[0], [np.zeros(size, np.int64) for size in counts[0].betti]
    bars, counted, origins, orders = [], [], [], []
    for dim in range(len(counts[0].bars)):
        sizes = [len(each.bars[dim]) for each in counts]
        own = np.concatenate([each.bars[dim] for each in counts])
        mask = np.concatenate([each.counted[dim] for each in counts])
        if dim == 0:
            own[_starts(sizes), 1] = deaths
        order = longest_first(own)
        chosen = order[mask[order]]
        bars.append(own[order])
        counted.append(mask[order])
        origins.append(np.repeat(np.arange(len(counts)), sizes)[chosen])
        orders.append((np.cumsum(mask) - 1)[chosen])

    def joined(arrays: list[np.ndarray], sizes: list[int]) -> np.ndarray:
        shifted = zip(arrays, _starts(sizes).tolist(), strict=True)
        return np.concatenate([each + start for each, start in shifted])

    graphs = [each.edges for each in counts]
    vertices, lengths = [each.n for each in graphs], np.concatenate([g.lengths for g in graphs])
    order = np.argsort(lengths, kind="stable")
    u, v = joined([g.u for g in graphs], vertices), joined([g.v for g in graphs], vertices)
    births = joined([each.births for each in counts], [len(g.u) for g in graphs])[orders[1]]
    component = joined([each.component for each in counts], [each.betti[0] for each in counts])
    cocycles = block_diag(*(each.cocycles for each in counts))[:, orders[1]][order]
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    edges = Graph(sum(vertices), u[order], v[order], lengths[order])
    component = np.argsort(orders[0])[component]
    return Count(bars, counted, component, edges, cocycles, position[births]), origins


def _starts(sizes: list[int]) -> np.ndarray:
    return np.cumsum(sizes) - sizes


def single_vertex() -> Graph:
    nothing = np.empty(0, np.int32)
    return Graph(1, nothing, nothing, np.empty(0))


def _spans(bars: np.ndarray, scale: float, life: float) -> np.ndarray:
    births, deaths = bars.T
    return (births <= scale) & (deaths > np.maximum(scale, life * births))
