"""An angle for each row of a counted loop, and a plane in which to see the loop.

The loop's cocycle is lifted from the integers modulo 2 to the integers, and then smoothed by least
squares (de Silva, Morozov and Vejdemo-Johansson, "Persistent cohomology and circular coordinates").
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.sparse.linalg import splu

from bettilens._util.jit import kernel
from bettilens.estimation.reading import Reading
from bettilens.geometry.distances import magnitude
from bettilens.geometry.graphs import Graph, adjacency, components

_DEGREE = 30  # that of the vertices in a sample
_LEAST_SAMPLE = 400
_GOLDEN = (5**0.5 - 1) / 2  # its multiples, modulo 1, are spread evenly


class LoopCoordinates(NamedTuple):
    """Where each row of a reading lies with respect to one loop.

    Attributes:
        angles: Radians from 0 to 2 pi. NaN for the rows of other components, and for all rows if
            the loop exists modulo 2 alone, as the projective plane's does.
        view: Two coordinates for each row, in the plane of the reading's view that shows the loop.
    """

    angles: np.ndarray
    view: np.ndarray


def loop_coordinates(reading: Reading) -> list[LoopCoordinates]:
    """Those of each counted loop, in the order of `reading.births`."""
    graph, found = reading.edges, {}
    if len(reading.births) == 0:
        return []
    component = components(graph.n, graph.u, graph.v)
    homes = component[graph.u[reading.births]]
    for home in np.unique(homes):
        inside, loops = component == home, np.flatnonzero(homes == home)
        part, own = _induced(graph, inside)
        vertices = np.where(inside, np.cumsum(inside) - 1, -1)[reading.vertex]
        for loop, each in zip(loops, _angles(part, reading.cocycles[own][:, loops]), strict=True):
            angles = np.where(vertices < 0, np.nan, each[vertices] % (2 * np.pi))
            view = loop_view(reading.neighbourhoods.points, angles)
            found[int(loop)] = LoopCoordinates(angles.astype(np.float32), view)
    return [found[loop] for loop in range(len(found))]


def loop_view(points: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The points' projection on the plane in which they move most with the angle.

    Rows whose angle is NaN are projected, but have no say. The projection is orthogonal: a
    regression would draw a perfect circle for any few rows of a wide layer.
    """
    known = np.isfinite(angles)
    if not known.any():
        return np.zeros((len(points), 2), np.float32)
    centred = points - points[known].mean(axis=0)
    centred /= magnitude(centred)
    waves = np.c_[np.cos(angles[known]), np.sin(angles[known])]
    left, _, right = np.linalg.svd(centred[known].T @ waves, full_matrices=False)
    return (centred @ (left @ right)).astype(np.float32)


def _angles(graph: Graph, parities: np.ndarray) -> np.ndarray:
    """For each cocycle modulo 2 of a connected graph, an angle for each vertex.

    The cost grows with the square of the degree, so a sample of the vertices is tried first.
    """
    chances = np.maximum(_DEGREE / graph.degrees, _LEAST_SAMPLE / graph.n)
    kept = np.arange(graph.n) * _GOLDEN % 1 < chances
    if kept.mean() < 0.8:
        own = kept[graph.u] & kept[graph.v]
        pieces = components(graph.n, graph.u[own], graph.v[own])
        kept = pieces == np.bincount(pieces).argmax()
        part, own = _induced(graph, kept)
        turns = np.array(list(_harmonic_turns(part, parities[own]))).T
        angles = np.angle(_spread(graph, kept, np.exp(2j * np.pi * turns))).T.astype(np.float32)
        # With no edge spanning a third of a turn, no triangle goes round: the sample left no hole.
        if all((np.cos(each[graph.u] - each[graph.v]) > -0.5).all() for each in angles):
            return angles
    return 2 * np.pi * np.array(list(_harmonic_turns(graph, parities)))


def _induced(graph: Graph, kept: np.ndarray) -> tuple[Graph, np.ndarray]:
    """The graph on some vertices, and the positions of its edges in the whole."""
    own, number = np.flatnonzero(kept[graph.u] & kept[graph.v]), np.cumsum(kept) - 1
    return Graph(
        int(kept.sum()), number[graph.u[own]], number[graph.v[own]], graph.lengths[own]
    ), own


def _spread(graph: Graph, kept: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values for all vertices: each of the others sums those of its neighbours that have one."""
    result, kept = np.zeros((graph.n, values.shape[1]), values.dtype), kept.copy()
    result[kept] = values
    while not kept.all():
        across = kept[graph.u] != kept[graph.v]
        u, v = graph.u[across], graph.v[across]
        targets, sources = np.where(kept[u], v, u), np.where(kept[u], u, v)
        result += adjacency(graph.n, targets, sources) @ result
        kept[targets] = True
    return result


def _harmonic_turns(graph: Graph, parities: np.ndarray) -> Iterator[np.ndarray]:
    """For each cocycle modulo 2 of a connected graph, each vertex's angle in whole turns.

    They are NaN if the cocycle is trivial in this graph, or has no lift to the integers.
    """
    count = len(graph.u)
    edges, ends = np.tile(np.arange(count), 2), np.r_[graph.u, graph.v]
    coboundary = csr_array((np.repeat([-1.0, 1.0], count), (edges, ends)), (count, graph.n))
    # With these weights a crowded stretch of the loop conducts no better than a sparse one.
    spread = np.bincount(ends, np.tile(graph.lengths / graph.lengths[-1], 2) ** 2 + 1e-6)
    weights = 1 / np.sqrt(spread[graph.u] * spread[graph.v])
    divergence = coboundary.T @ diags_array(weights)
    laplacian = (divergence @ coboundary).tocsc()[1:, 1:]  # vertex 0 is held at angle 0
    solver = splu(laplacian, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

    def smoothed(cocycle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        turns = np.r_[0.0, solver.solve(-(divergence @ cocycle)[1:])]
        return turns, cocycle + coboundary @ turns

    numbers = _signed(graph, np.arange(1, count + 1))
    tree = minimum_spanning_tree(abs(numbers)).data.astype(np.int64) - 1
    steps = _derivation(numbers.indptr, numbers.indices, numbers.data, graph.u, graph.v, tree)
    free = steps[steps[:, 1] == 0, 0]
    # The parity of the cycle that each free edge closes with the tree.
    along_tree = splu(coboundary[tree][:, 1:].tocsc()).solve(parities[tree].astype(np.float64))
    odd = np.round(parities[free] - coboundary[free][:, 1:] @ along_tree) % 2 == 1

    for chosen in odd.T:
        cocycle, turns, harmonic = np.zeros(count), np.zeros(graph.n), np.zeros(count)
        for edge in free[chosen]:
            part = _extended(steps, edge, count)
            part_turns, part_harmonic = smoothed(part)
            # Both signs agree modulo 2. The smoother sum is the one that goes round one hole.
            sign = -1 if harmonic @ (weights * part_harmonic) > 0 else 1
            cocycle += sign * part
            turns += sign * part_turns
            harmonic += sign * part_harmonic
        # Three values below a third cannot add up to a whole turn.
        closed = np.abs(harmonic).max() < 1 / 3 or _is_cocycle(graph, numbers, cocycle)
        yield (turns if chosen.any() and closed else np.full(graph.n, np.nan))


def _signed(graph: Graph, values: np.ndarray) -> csr_array:
    """A value for each edge as an antisymmetric matrix."""
    ends = np.r_[graph.u, graph.v].astype(np.int32), np.r_[graph.v, graph.u].astype(np.int32)
    return csr_array((np.r_[values, -values], ends), (graph.n, graph.n))


def _is_cocycle(graph: Graph, numbers: csr_array, values: np.ndarray) -> bool:
    """Whether the values sum to zero round every triangle."""
    (used,) = values.nonzero()
    u, v, matrix = graph.u[used], graph.v[used], _signed(graph, values)
    apexes = (numbers[u] != 0).multiply(numbers[v] != 0)
    sums = (matrix[u] - matrix[v]).multiply(apexes) - apexes.multiply(values[used, None])
    return not sums.count_nonzero()


@kernel
def _derivation(
    starts: np.ndarray,
    others: np.ndarray,
    numbers: np.ndarray,
    us: np.ndarray,
    vs: np.ndarray,
    tree: np.ndarray,
) -> np.ndarray:
    """How a cocycle that is zero on the tree follows from its values on a few free edges.

    Each row is an edge, and two earlier edges of a triangle whose values add up to its own. Those
    two are numbered from 1, and negative if they point backwards. A free edge has zeros for them.
    """
    count = len(us)
    steps, known = np.zeros((count, 3), np.int64), np.zeros(count, np.bool_)
    steps[: len(tree), 0], known[tree] = tree, True
    from_u = np.zeros(len(starts) - 1, np.int64)
    filled, shortest = len(tree), 0
    for done in range(count):
        if filled == count:
            break
        if done == filled:
            while known[shortest]:
                shortest += 1
            steps[filled, 0], known[shortest] = shortest, True
            filled += 1
        uv = steps[done, 0] + 1
        u, v = us[uv - 1], vs[uv - 1]
        for i in range(starts[u], starts[u + 1]):
            from_u[others[i]] = numbers[i]
        for i in range(starts[v], starts[v + 1]):
            uw, vw = from_u[others[i]], numbers[i]
            if uw == 0 or known[abs(uw) - 1] == known[abs(vw) - 1]:
                continue
            new, first, second = (vw, -uv, uw) if known[abs(uw) - 1] else (uw, uv, vw)
            steps[filled, 0], known[abs(new) - 1] = abs(new) - 1, True
            steps[filled, 1], steps[filled, 2] = np.sign(new) * first, np.sign(new) * second
            filled += 1
        for i in range(starts[u], starts[u + 1]):
            from_u[others[i]] = 0
    return steps[len(tree) :]


@kernel
def _extended(steps: np.ndarray, edge: int, count: int) -> np.ndarray:
    """The values on all edges, given 1 on this free edge and 0 on the others."""
    values = np.zeros(count)
    values[edge] = 1
    for i in range(len(steps)):
        for source in steps[i, 1:]:
            if source != 0:
                values[steps[i, 0]] += np.sign(source) * values[abs(source) - 1]
    return values
