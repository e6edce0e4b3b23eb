"""The bars of one graph, and which of them count."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from bettilens.estimation.voids import Voids
from bettilens.geometry.graphs import Graph
from bettilens.persistence.barcode import TOLERANCE, longest_first
from bettilens.persistence.kernel.sparse import GraphHomology
from bettilens.persistence.kernel.voids import GraphVoids

# The axis of every locally scaled barcode. Neighbours are joined by 1, chance gaps close before
# SCALE, and the filtration stops at CUTOFF.
SCALE = 2.0
CUTOFF = 3.0
LIFE = CUTOFF / SCALE  # a counted loop or void dies at least this many times later than its birth


class Count(NamedTuple):
    """Components and loops, with the complex at the scale at which they were counted.

    Attributes:
        bars: For each dimension, its bars, longest first.
        counted: For each dimension, a mask of the bars that count.
        component: For each vertex, the counted bar of H0 whose component it lies in.
        edges, cocycles, births: As in `Reading`.
        voids: The counted voids, if they were asked for, in a complex of their own.
    """

    bars: list[np.ndarray]
    counted: list[np.ndarray]
    component: np.ndarray
    edges: Graph
    cocycles: np.ndarray
    births: np.ndarray
    voids: Voids | None = None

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
    homology = GraphVoids(graph)
    order = longest_first(homology.bars, TOLERANCE)
    counted = _spans(bars := homology.bars[order], scale, life)
    last = np.nextafter(bars[counted, 1].min(initial=np.inf), 0)
    voids = Voids(graph.up_to(last), homology.cycles(order[counted]))
    return found._replace(bars=[*found.bars, bars], counted=[*found.counted, counted], voids=voids)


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

    graphs = [each.edges for each in counts]
    edges, order = _disjoint_union(graphs)
    births = _joined([each.births for each in counts], [len(g.u) for g in graphs])[orders[1]]
    component = _joined([each.component for each in counts], [each.betti[0] for each in counts])
    component = np.argsort(orders[0])[component]
    cocycles = block_diag(*(each.cocycles for each in counts))[:, orders[1]][order]
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    whole = Count(bars, counted, component, edges, cocycles, position[births])
    if parts := [each.voids for each in counts if each.voids]:
        graphs = [each.edges for each in parts]
        starts = _starts([each.n for each in graphs])
        surfaces = [s + i for each, i in zip(parts, starts, strict=True) for s in each.surfaces]
        voids = Voids(_disjoint_union(graphs)[0], [surfaces[i] for i in orders[2]])
        whole = whole._replace(voids=voids)
    return whole, origins


def _disjoint_union(graphs: list[Graph]) -> tuple[Graph, np.ndarray]:
    """One graph, and for each of its edges the position among those of all the graphs."""
    sizes, lengths = [each.n for each in graphs], np.concatenate([g.lengths for g in graphs])
    order = np.argsort(lengths, kind="stable")
    u, v = _joined([g.u for g in graphs], sizes), _joined([g.v for g in graphs], sizes)
    return Graph(sum(sizes), u[order], v[order], lengths[order]), order


def _joined(arrays: list[np.ndarray], sizes: list[int]) -> np.ndarray:
    shifted = zip(arrays, _starts(sizes).tolist(), strict=True)
    return np.concatenate([each + start for each, start in shifted])


def _starts(sizes: list[int]) -> np.ndarray:
    return np.cumsum(sizes) - sizes


def single_vertex() -> Graph:
    nothing = np.empty(0, np.int32)
    return Graph(1, nothing, nothing, np.empty(0))


def _spans(bars: np.ndarray, scale: float, life: float) -> np.ndarray:
    births, deaths = bars.T
    return (births <= scale) & (deaths > np.maximum(scale, life * births))
