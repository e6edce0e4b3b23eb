"""Who is near whom, found by sweeping along the first coordinate.

On the few thousand points and up to 32 coordinates of a reading, this beats a tree: the inner
loop is plain vector arithmetic, and it takes a different radius for every point.
"""

import numpy as np

from bettilens._util.jit import inlined, kernel
from bettilens._util.simd import at_most, lowest
from bettilens.geometry.graphs import Graph

_BLOCK = 256
_WORK_PER_CALL = 1 << 31


def nearest(points: np.ndarray, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances and indices of the `k` points nearest to each query, nearest first."""
    order = np.argsort(points[:, 0], kind="stable")
    columns = np.ascontiguousarray(points[order].T, np.float64)
    queries = np.array(queries, np.float64, order="C")
    starts = np.searchsorted(columns[0], queries[:, 0])
    squares = np.full((len(queries), k), np.inf)
    found = np.zeros((len(queries), k), np.int64)
    rows = max(_WORK_PER_CALL // columns.size, 1)
    for i in range(0, len(queries), rows):
        part = slice(i, i + rows)
        _nearest(columns, queries[part], starts[part], squares[part], found[part])
    return np.sqrt(squares), order[found]


def neighbours(
    points: np.ndarray, k: int, rows: np.ndarray | slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest`, for some of the points themselves, each left out of its own list."""
    distances, indices = nearest(points, points[rows], k + 1)
    return np.ascontiguousarray(distances[:, 1:]), np.ascontiguousarray(indices[:, 1:])


def thin(points: np.ndarray, radii: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Go through points sorted by first coordinate in `order`, and let each one that is still free
    stand for all free points within its radius. Returns who stands for each point."""
    columns = np.ascontiguousarray(points.T)
    owners = np.full(len(points), -1)
    _thin(columns, radii, *_windows(columns[0], radii), order, owners)
    return owners


def scaled_graph(
    points: np.ndarray, radii: np.ndarray, cutoff: float, groups: np.ndarray | None = None
) -> Graph:
    """Edges of length `d(x, y) / sqrt(radius(x) radius(y))` up to `cutoff`.

    The points must be sorted by their first coordinate. With `groups`, only the edges between two
    groups are listed.
    """
    groups = np.arange(len(points)) if groups is None else groups.astype(np.int64)
    n, columns = len(points), np.ascontiguousarray(points.T)
    lows, highs = _windows(columns[0], cutoff * radii)
    parts, done = [], 0
    while done < n:
        pairs = np.empty((min(64 * n, 1 << 20) + n, 2), np.int32)
        squares = np.empty(len(pairs))
        done, count = _edges(columns, radii, groups, lows, highs, cutoff, done, pairs, squares)
        parts.append((pairs[:count], squares[:count]))
    pairs, squares = (np.concatenate(part) for part in zip(*parts, strict=True))
    # Lengths are rounded to float32 so that length and position sort as one integer.
    keys = np.sqrt(squares).astype(np.float32).view(np.int32).astype(np.int64) << 32
    keys |= np.arange(len(keys))
    keys.sort()
    u, v = pairs.take(keys & 0xFFFFFFFF, axis=0).T
    return Graph(n, u, v, (keys >> 32).astype(np.int32).view(np.float32).astype(np.float64))


def _windows(first: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.searchsorted(first, first - radii), np.searchsorted(first, first + radii, "right")


@kernel
def _squares(columns: np.ndarray, point: np.ndarray, low: int, high: int, out: np.ndarray) -> None:
    for i in range(high - low):
        out[i] = 0.0
    for axis in range(len(columns)):
        values, centre = columns[axis, low:high], point[axis]
        for i in range(high - low):
            out[i] += (values[i] - centre) * (values[i] - centre)


@inlined
def _within(values: np.ndarray, start: int, count: int, bound: float) -> int:
    """A bit for each of the 64 values from `start` that is at most `bound`, short of `count`."""
    bits = at_most(values, start, bound)
    return bits if count - start >= 64 else bits & (1 << count - start) - 1


@kernel
def _keep_least(
    values: np.ndarray, count: int, offset: int, bound: float, best: np.ndarray, found: np.ndarray
) -> None:
    """Merge the first `count` values, if at most `bound`, into a sorted list of the least."""
    last = len(best) - 1
    for start in range(0, count, 64):
        todo = _within(values, start, count, min(bound, best[last]))
        while todo:
            i = start + lowest(todo)
            todo &= todo - 1
            if values[i] < best[last]:
                at = last
                while at > 0 and best[at - 1] > values[i]:
                    best[at], found[at] = best[at - 1], found[at - 1]
                    at -= 1
                best[at], found[at] = values[i], offset + i


@kernel
def _nearest(
    columns: np.ndarray,
    queries: np.ndarray,
    starts: np.ndarray,
    best: np.ndarray,
    found: np.ndarray,
) -> None:
    n, last = columns.shape[1], best.shape[1] - 1
    squares = np.empty(_BLOCK)
    for q in range(len(queries)):
        point = queries[q]
        left = right = starts[q]
        size = 16  # short blocks first: the nearest candidates set a tight bound early
        while True:
            behind = (point[0] - columns[0, left - 1]) ** 2 if left > 0 else np.inf
            ahead = (columns[0, right] - point[0]) ** 2 if right < n else np.inf
            if min(behind, ahead) >= best[q, last]:
                break
            if behind < ahead:
                low, high = max(left - size, 0), left
                left = low
            else:
                low, high = right, min(right + size, n)
                right = high
            size = min(2 * size, _BLOCK)
            _squares(columns, point, low, high, squares)
            _keep_least(squares, high - low, low, np.inf, best[q], found[q])


@kernel
def _thin(
    columns: np.ndarray,
    radii: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    order: np.ndarray,
    owners: np.ndarray,
) -> None:
    squares, point = np.empty(len(radii)), np.empty(len(columns))
    for u in order:
        if owners[u] < 0:
            for axis in range(len(columns)):
                point[axis] = columns[axis, u]
            _squares(columns, point, lows[u], highs[u], squares)
            for v in range(lows[u], highs[u]):
                if squares[v - lows[u]] <= min(radii[u], radii[v]) ** 2 and owners[v] < 0:
                    owners[v] = u


@kernel
def _edges(
    columns: np.ndarray,
    radii: np.ndarray,
    groups: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    cutoff: float,
    start: int,
    pairs: np.ndarray,
    lengths: np.ndarray,
) -> tuple[int, int]:
    """List edges from the end with the larger radius, whose window is sure to hold the other."""
    n, count = len(radii), 0
    squares, point = np.empty(n + 64), np.empty(len(columns))
    for u in range(start, n):
        if count + n > len(pairs):
            return u, count
        for axis in range(len(columns)):
            point[axis] = columns[axis, u]
        low, own, reach = lows[u], radii[u], cutoff * cutoff * radii[u]
        _squares(columns, point, low, highs[u], squares)
        for first in range(0, highs[u] - low, 64):
            todo = _within(squares, first, highs[u] - low, reach * own)
            while todo:
                v, todo = low + first + lowest(todo), todo & (todo - 1)
                square, other = squares[v - low], radii[v]
                pairs[count, 0], pairs[count, 1] = min(u, v), max(u, v)
                lengths[count] = square / (own * other)
                mine = (other < own) | (other == own) & (v > u)
                count += mine & (square <= reach * other) & (groups[u] != groups[v])
    return n, count
