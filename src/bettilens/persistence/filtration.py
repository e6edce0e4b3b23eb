"""From a matrix of distances to the sorted edges that can matter."""

import sys

import numpy as np

from bettilens._util.jit import bare_kernel
from bettilens._util.simd import at_most, bit_count, fetch_stretch, lowest, prefetch
from bettilens.geometry.graphs import MAX_EDGES, Graph, check_edges
from bettilens.geometry.triangle import Triangle

_SAMPLED_ROWS = 32
_AHEAD = 32  # edges, by which a length is fetched
_PROBES = 6  # points that are tried as the apex of a cone
_MOVES_PER_EDGE = 16  # beyond which sorting by insertion is given up


def last_scale(distances: Triangle, cutoff: float) -> float:
    """A finite scale after which no bar begins or ends: the cutoff, or one at which some point is
    joined to all others, so that the complex is a cone."""
    radius = _cone_radius(distances, np.zeros(distances.n))
    return min(abs(float(cutoff)), radius, sys.float_info.max)


@bare_kernel
def _cone_radius(distances: Triangle, bounds: np.ndarray) -> float:
    """Nearly the least such scale, from a few rows. The point farthest from one candidate bounds
    every other candidate's radius from below, and the one with the lowest bound is tried next."""
    values, starts, least, u = distances.values, distances.starts, np.inf, 0
    for probe in range(2 * _PROBES):
        radius, farthest, bound, best = 0.0, u, np.inf, u
        for v in range(len(starts)):
            length = values[starts[min(u, v)] + max(u, v)] if v != u else 0.0
            bounds[v] = max(bounds[v], length)
            if length > radius:
                radius, farthest = length, v
            if bounds[v] < bound:
                bound, best = bounds[v], v
        least = min(least, radius)
        if bound >= least:
            break
        u = best if probe & 1 else farthest
    return least


def estimated_edges(distances: Triangle, end: float) -> float:
    """About how many edges are no longer than `end`, from a sample of the rows."""
    n = distances.n
    return _share_up_to(distances, end, max(n // _SAMPLED_ROWS, 1)) * n * (n - 1) / 2


@bare_kernel
def _share_up_to(distances: Triangle, end: float, step: int) -> float:
    n, count, seen = len(distances.starts), 0, 0
    for u in range(step // 2, n, step):
        row, seen = distances.values[distances.starts[u] + u + 1 :], seen + n - u - 1
        for i in range(n - u - 1):
            count += row[i] <= end
    return count / max(seen, 1)


def graph_of(distances: Triangle, cutoff: float, limit: int = MAX_EDGES) -> Graph:
    """The edges up to `last_scale`."""
    return edges_up_to(distances, last_scale(distances, cutoff), limit)


def edges_up_to(distances: Triangle, end: float, limit: int = MAX_EDGES) -> Graph:
    """The edges no longer than `end`, with ties in the order of the dense kernel."""
    n, bits = distances.n, distances.n.bit_length()
    if len(distances.values) < 64:  # lengths are read that many at a time
        distances = distances._replace(values=np.pad(distances.values, (0, 64)))
    keys = np.empty(min(n * (n - 1) // 2, limit), np.int64)  # what is not used costs nothing
    check_edges(count := _list_keys(distances, end, bits, keys), limit)
    (keys := keys[:count]).sort()
    u, v, lengths = np.empty(count, np.int32), np.empty(count, np.int32), keys.view(np.float64)
    if not _unpack(distances, keys, bits, u, v, lengths):
        order = np.argsort(lengths, kind="stable")
        u, v, lengths = u[order], v[order], lengths[order]
    return Graph(n, u, v, lengths)


@bare_kernel
def _list_keys(distances: Triangle, end: float, bits: int, keys: np.ndarray) -> int:
    """A key is a length whose lowest bits have made way for the edge. numpy sorts those several
    times faster than it finds the order of the lengths. Edges that do not fit are only counted."""
    values, n, count = distances.values, len(distances.starts), 0
    for u in range(n):
        for first in range(u + 1, n, 64):
            start = distances.starts[u] + first
            fetch_stretch(values, distances.starts[u + 1] + first, 64)
            excess = max(start + 64 - len(values), 0)
            todo = at_most(values, start - excess, end) >> excess
            todo &= -1 if n - first >= 64 else (1 << n - first) - 1
            at, count = count, count + bit_count(todo)
            while todo and count <= len(keys):
                i, todo = lowest(todo), todo & todo - 1
                key = np.float64(values[start + i]).view(np.int64) | (1 << 2 * bits) - 1
                keys[at], at = key - (u << bits | first + i), at + 1
    return count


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
    values, starts, moves = distances.values, distances.starts, _MOVES_PER_EDGE * len(keys)
    mask, longest = (1 << bits) - 1 & 0xFFFF, 0.0
    for i in range(len(keys)):
        ahead = ~keys[min(i + _AHEAD, len(keys) - 1)]
        prefetch(values, starts[ahead >> bits & mask] + (ahead & mask))
        u, v = ~keys[i] >> bits & mask, ~keys[i] & mask
        length = values[np.uint64(starts[u] + v)]
        us[i], vs[i], lengths[i] = u, v, length
        if length < longest:
            at = i
            while at and lengths[at - 1] > length and moves >= 0:
                us[at], vs[at], lengths[at] = us[at - 1], vs[at - 1], lengths[at - 1]
                at -= 1
            us[at], vs[at], lengths[at], moves = u, v, length, moves - (i - at)
        longest = max(longest, length)
    return moves >= 0
