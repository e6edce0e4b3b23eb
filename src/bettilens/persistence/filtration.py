"""From a matrix of distances to the sorted edges that can matter."""

import numpy as np

from bettilens._util.jit import bare_kernel
from bettilens._util.simd import highest
from bettilens.geometry.graphs import MAX_EDGES, Graph, check_edges
from bettilens.geometry.triangle import Triangle

_PROBES = 6  # points that are tried as the apex of a cone
_MOVES_PER_EDGE = 16  # beyond which sorting by insertion is given up


def last_scale(distances: Triangle, cutoff: float) -> float:
    """A finite scale after which no bar begins or ends: the cutoff, or one at which some point is
    joined to all others, so that the complex is a cone."""
    return min(abs(cutoff), _cone_radius(distances, np.zeros(distances.n)), np.finfo(float).max)


@bare_kernel
def _cone_radius(distances: Triangle, bounds: np.ndarray) -> float:
    """Nearly the least such scale, from a few rows. The point farthest from one candidate bounds
    every other candidate's radius from below, and the one with the lowest bound is tried next."""
    values, starts, least, u = distances.values, distances.starts, np.inf, 0
    for probe in range(2 * _PROBES):
        radius, farthest, lowest, best = 0.0, u, np.inf, u
        for v in range(len(starts)):
            length = values[starts[min(u, v)] + max(u, v)] if v != u else 0.0
            bounds[v] = max(bounds[v], length)
            if length > radius:
                radius, farthest = length, v
            if bounds[v] < lowest:
                lowest, best = bounds[v], v
        least = min(least, radius)
        if lowest >= least:
            break
        u = best if probe & 1 else farthest
    return least


def graph_of(distances: Triangle, cutoff: float, limit: int = MAX_EDGES) -> Graph:
    """The edges up to `last_scale`. Ties are in the dense kernel's order."""
    end = last_scale(distances, cutoff)
    count = _count(distances, end)
    check_edges(count, limit)
    keys = np.empty(count + 1, np.int64)
    bits = _list_keys(distances, end, keys)
    (keys := keys[:count]).sort()
    u, v, lengths = np.empty(count, np.int32), np.empty(count, np.int32), keys.view(np.float64)
    if not _unpack(distances, keys, bits, u, v, lengths):
        order = np.argsort(lengths, kind="stable")
        u, v, lengths = u[order], v[order], lengths[order]
    return Graph(distances.n, u, v, lengths)


@bare_kernel
def _count(distances: Triangle, end: float) -> int:
    n, count = len(distances.starts), 0
    for u in range(n):
        row = distances.values[distances.starts[u] + u + 1 :]
        for i in range(n - u - 1):
            count += row[i] <= end
    return count


@bare_kernel
def _list_keys(distances: Triangle, end: float, keys: np.ndarray) -> int:
    """A key is a length whose lowest bits have made way for the edge. numpy sorts those several
    times faster than it finds the order of the lengths. Returns the bits of one vertex."""
    n, count = len(distances.starts), 0
    bits = highest(n) + 1
    for u in range(n):
        row = distances.values[distances.starts[u] + u + 1 :]
        for i in range(n - u - 1):
            key = np.float64(row[i]).view(np.int64) | (1 << 2 * bits) - 1
            keys[count], count = key - (u << bits | u + 1 + i), count + (row[i] <= end)
    return bits


@bare_kernel
def _unpack(
    distances: Triangle,
    keys: np.ndarray,
    bits: int,
    us: np.ndarray,
    vs: np.ndarray,
    lengths: np.ndarray,
) -> bool:
    """Read the edges, and mend their order by insertion. Returns whether that was done in full."""
    for i in range(len(keys)):
        us[i], vs[i] = ~keys[i] >> bits & (1 << bits) - 1, ~keys[i] & (1 << bits) - 1
        lengths[i] = distances.values[distances.starts[us[i]] + vs[i]]
    moves = _MOVES_PER_EDGE * len(keys)
    for i in range(1, len(keys)):
        u, v, length, at = us[i], vs[i], lengths[i], i
        while at and lengths[at - 1] > length:
            us[at], vs[at], lengths[at] = us[at - 1], vs[at - 1], lengths[at - 1]
            at -= 1
        us[at], vs[at], lengths[at], moves = u, v, length, moves - (i - at)
        if moves < 0:
            return False
    return True
