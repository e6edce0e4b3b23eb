"""Who is near whom, found by sweeping along the first coordinate.

On the few thousand points and up to 40 coordinates of a reading, this beats a tree: the inner
loop is plain vector arithmetic, and it takes a different radius for every point.
"""

import numpy as np

from bettilens._util.jit import inlined, kernel
from bettilens._util.simd import WORDS, lowest
from bettilens._util.simd_search import RUN, insert_sorted, measure_run, run_at_most

_WORK_PER_CALL = 1 << 32
_LARGEST = np.finfo(float).max
_MIDDLE = (1 << RUN // 2) - 1 << RUN // 4  # the bits of the middle half of a run


def nearest(points: np.ndarray, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The distances and indices of the `k` points nearest to each query, nearest first.

    Distances have about ten digits.
    """
    return _search(points, queries, k, 0)


def neighbours(
    points: np.ndarray, k: int, rows: np.ndarray | slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest`, for some of the points themselves, each left out of its own list."""
    return _search(points, points[rows], k, 1)


def _search(
    points: np.ndarray, queries: np.ndarray, k: int, skipped: int
) -> tuple[np.ndarray, np.ndarray]:
    order = points[:, 0].argsort()
    columns, queries = _columns(points[order]), np.array(queries, np.float64, order="C")
    distances, found = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
    rows = max(_WORK_PER_CALL // columns.size, 1)
    for i in range(0, len(queries), rows):
        part = slice(i, i + rows)
        _nearest(columns, order, queries[part], skipped, distances[part], found[part])
    return distances, found


def thin(points: np.ndarray, radii: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Go through points sorted by first coordinate in `order`, and let each one that is still free
    stand for all free points within its radius. Returns who stands for each point."""
    owners = np.full(len(points), -1)
    _thin(_columns(points), radii, order, owners)
    return owners


def scaled_edges(
    points: np.ndarray, radii: np.ndarray, cutoff: float, groups: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs whose `d(x, y) / sqrt(radius(x) radius(y))` is at most `cutoff`, in order of their
    first ends, and those lengths in float32.

    The points must be sorted by their first coordinate. With `groups`, only the edges between two
    groups are listed.
    """
    groups = np.arange(len(points)) if groups is None else groups.astype(np.int64)
    n, columns = len(points), _columns(points)
    parts, done = [], 0
    while done < n:
        pairs = np.empty((min(64 * n, 1 << 20) + n, 2), np.int32)
        lengths = np.empty(len(pairs), np.float32)
        done, count = _edges(columns, radii, groups, cutoff, done, pairs, lengths)
        parts.append((pairs[:count], lengths[:count]))
    pairs, lengths = (np.concatenate(part) for part in zip(*parts, strict=True))
    return pairs, lengths


def _columns(points: np.ndarray) -> np.ndarray:
    """A column for each point, between two runs that are infinitely far from everything.

    Each row starts on a cache line, which doubles the speed of reading it.
    """
    (n, width), stop = points.shape, RUN + len(points)
    length = (n + 2 * RUN + WORDS - 1) & -WORDS
    memory = np.zeros(width * length + WORDS)
    first = -memory.__array_interface__["data"][0] // 8 % WORDS
    columns = memory[first : first + width * length].reshape(width, length)
    columns[:, RUN:stop], columns[0, :RUN], columns[0, stop:] = points.T, -np.inf, np.inf
    return columns


@inlined
def _first_from(columns: np.ndarray, value: float) -> int:
    """The column at which the first coordinate reaches `value`."""
    low, size = RUN - 1, columns.shape[1] - 2 * RUN + 1
    while size > 1:
        half = size >> 1
        low, size = low + half * (columns[0, low + half] < value), size - half
    return low + 1


@inlined
def _below(bits: int) -> float:
    """The float just below the one with these bits. Below zero it is NaN, which nothing reaches."""
    return np.int64(bits - 1).view(np.float64)


@kernel
def _nearest(
    columns: np.ndarray,
    order: np.ndarray,
    queries: np.ndarray,
    skipped: int,
    distances: np.ndarray,
    found: np.ndarray,
) -> None:
    """A key is a squared distance with a point's place in its last bits, so the two sort as one."""
    last, places = skipped + found.shape[1] - 1, 1
    while places < len(order):
        places = 2 * places + 1
    blocks, squares = last // WORDS + 1, np.empty(RUN)
    keys, bits = np.empty(blocks * WORDS, np.int64), squares.view(np.int64)
    none = np.float64(_LARGEST).view(np.int64) & ~places
    for q in range(len(queries)):
        point = queries[q]
        for i in range(len(keys)):
            keys[i] = none
        left = start = _first_from(columns, point[0]) - (RUN - WORDS) // 2 & -WORDS
        # The middle of the first run sets a tight bound for the rest.
        right, wanted = left + RUN, _MIDDLE
        measure_run(columns, start, point, squares)
        while True:
            todo = run_at_most(squares, _below(keys[last] & ~places)) & wanted
            while todo:
                i, todo = lowest(todo), todo & todo - 1
                insert_sorted(keys, blocks, bits[i] & ~places | start + i - RUN)
            if wanted == _MIDDLE:
                wanted = ~_MIDDLE
                continue
            behind, ahead = point[0] - columns[0, left - 1], columns[0, right] - point[0]
            if not min(behind, ahead) ** 2 <= _below(keys[last] & ~places):
                break
            start, wanted = left - RUN if behind < ahead else right, -1
            left, right = min(left, start), max(right, start + RUN)
            measure_run(columns, start, point, squares)
        for i in range(found.shape[1]):
            key = keys[skipped + i]
            square = np.int64(key & ~places).view(np.float64)
            distances[q, i] = np.inf if key == none else np.sqrt(square)
            found[q, i] = order[key & places]


@kernel
def _thin(columns: np.ndarray, radii: np.ndarray, order: np.ndarray, owners: np.ndarray) -> None:
    squares, point = np.empty(RUN), np.empty(len(columns))
    for u in order:
        if owners[u] < 0:
            for axis in range(len(columns)):
                point[axis] = columns[axis, RUN + u]
            start = _first_from(columns, point[0] - radii[u]) & -WORDS
            while start < RUN + len(radii) and columns[0, start] <= point[0] + radii[u]:
                measure_run(columns, start, point, squares)
                todo = run_at_most(squares, min(radii[u] ** 2, _LARGEST))
                while todo:
                    i, todo = lowest(todo), todo & todo - 1
                    v = start + i - RUN
                    if squares[i] <= radii[v] ** 2 and owners[v] < 0:
                        owners[v] = u
                start += RUN


@kernel
def _edges(
    columns: np.ndarray,
    radii: np.ndarray,
    groups: np.ndarray,
    cutoff: float,
    first: int,
    pairs: np.ndarray,
    lengths: np.ndarray,
) -> tuple[int, int]:
    """List edges from the end with the larger radius, whose window is sure to hold the other."""
    n, count = len(radii), 0
    squares, point = np.empty(RUN), np.empty(len(columns))
    for u in range(first, n):
        if count + n > len(pairs):
            return u, count
        for axis in range(len(columns)):
            point[axis] = columns[axis, RUN + u]
        own, reach = radii[u], cutoff * cutoff * radii[u]
        start = _first_from(columns, point[0] - cutoff * own) & -WORDS
        while start < RUN + n and columns[0, start] <= point[0] + cutoff * own:
            measure_run(columns, start, point, squares)
            todo = run_at_most(squares, min(reach * own, _LARGEST))
            while todo:
                i, todo = lowest(todo), todo & todo - 1
                v = start + i - RUN
                square, other = squares[i], radii[v]
                pairs[count, 0], pairs[count, 1] = u, v
                lengths[count] = np.sqrt(square / (own * other))
                mine = (other < own) | (other == own) & (v > u)
                count += mine & (square <= reach * other) & (groups[u] != groups[v])
            start += RUN
    return n, count
