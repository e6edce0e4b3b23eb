"""A union of straight segments as a graph: its vertices are their ends and where they meet."""

from typing import NamedTuple

import numpy as np

from bettilens._util.jit import inlined, kernel
from bettilens.geometry.graphs import components
from bettilens.steps.images.image import OverBudget

MAX_MEETINGS = 2_000_000
DOUBT = 10  # a distance within this factor of the tolerance could go either way


class Arrangement(NamedTuple):
    """Segments divided where they meet, in the order that they had.

    Attributes:
        segment: For each part, the segment that it is of.
        shares: How far along that segment its two ends lie.
        vertices: The vertex at each of its two ends. They are equal for a point.
        doubtful: Whether another tolerance might give another graph.
    """

    segment: np.ndarray
    shares: np.ndarray
    vertices: np.ndarray
    doubtful: bool


def arrange(ends: np.ndarray, tolerance: float) -> Arrangement:
    """Arrange `(m, 2, d)` segments. Points within `tolerance` of their size are one."""
    ends = np.ascontiguousarray(ends / (np.abs(ends).max() or 1))
    m, lengths = len(ends), np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    # Of a run of segments that have collapsed to one point, the first speaks for all.
    still = (np.abs(ends[1:] - ends[:-1]).max(axis=(1, 2)) <= tolerance / DOUBT) & (
        lengths[1:] <= tolerance
    )
    repeats = 1 + np.flatnonzero(still)
    active = np.flatnonzero(np.r_[True, ~still])
    room = 16 * m
    while True:
        pairs, shares = np.empty((room, 2), np.int64), np.empty((room, 2))
        count, doubtful = _meetings(ends[active], tolerance, pairs, shares)
        if count <= room:
            break
        if room >= MAX_MEETINGS:
            raise OverBudget
        room = min(8 * room, MAX_MEETINGS)

    segment = np.r_[np.arange(m).repeat(2), active[pairs[:count].ravel()]]
    share = np.r_[np.tile([0.0, 1.0], m), shares[:count].ravel()]
    order = np.lexsort((share, segment))
    segment, share = segment[order], share[order]
    same = np.diff(segment) == 0
    gaps = np.diff(share) * lengths[segment[1:]]
    doubtful |= (same & (gaps > 4 * tolerance / DOUBT) & (gaps < 4 * tolerance * DOUBT)).any()
    starts = np.r_[True, ~same | (gaps > 4 * tolerance)]
    stop = np.empty(len(order), np.int64)
    stop[order] = np.cumsum(starts) - 1
    joins = np.r_[stop[2 * m :].reshape(-1, 2), np.c_[stop[2 * repeats], stop[2 * repeats - 2]]]
    vertex = components(int(starts.sum()), *joins.T)

    segment, share = segment[starts], share[starts]
    first, last = stop[0 : 2 * m : 2], stop[1 : 2 * m : 2]
    is_last = np.zeros(len(segment), bool)
    is_last[last] = True
    tails = np.sort(np.r_[np.flatnonzero(~is_last), first[first == last]])
    heads = tails + ~is_last[tails]
    parts = np.c_[share[tails], np.where(is_last[heads], 1, share[heads])]
    return Arrangement(segment[tails], parts, np.c_[vertex[tails], vertex[heads]], bool(doubtful))


@kernel
def _meetings(
    ends: np.ndarray, tolerance: float, pairs: np.ndarray, shares: np.ndarray
) -> tuple[int, bool]:
    """List where segments meet, searching a tree of boxes. Neighbours in order lie together."""
    m, _, width = ends.shape
    leaves = 1
    while leaves < m:
        leaves *= 2
    low, high = np.full((2 * leaves, width), np.inf), np.full((2 * leaves, width), -np.inf)
    last = np.arange(-leaves, leaves)  # the last segment beneath each node
    for i in range(m):
        for k in range(width):
            low[leaves + i, k] = min(ends[i, 0, k], ends[i, 1, k]) - DOUBT * tolerance
            high[leaves + i, k] = max(ends[i, 0, k], ends[i, 1, k]) + DOUBT * tolerance
    for node in range(leaves - 1, 0, -1):
        last[node] = last[2 * node + 1]
        for k in range(width):
            low[node, k] = min(low[2 * node, k], low[2 * node + 1, k])
            high[node, k] = max(high[2 * node, k], high[2 * node + 1, k])

    count, doubtful, stack = 0, False, np.empty(128, np.int64)
    for i in range(m):
        stack[0], top = 1, 1
        while top:
            top -= 1
            node = stack[top]
            clear = last[node] <= i
            for k in range(width):
                clear |= low[node, k] > high[leaves + i, k] or high[node, k] < low[leaves + i, k]
            if clear:
                continue
            if node < leaves:
                stack[top], stack[top + 1] = 2 * node, 2 * node + 1
                top += 2
                continue
            j, before = node - leaves, count
            for case in range(5):
                if case < 4:
                    s, t, gap = _end_on(ends, i, j, case)
                elif count == before:
                    s, t, gap = _crossing(ends, i, j, tolerance)
                else:
                    break
                doubtful |= tolerance / DOUBT < gap < tolerance * DOUBT
                if gap <= tolerance:
                    if count == len(pairs):
                        return count + 1, doubtful
                    pairs[count, 0], pairs[count, 1] = i, j
                    shares[count, 0], shares[count, 1] = s, t
                    count += 1
    return count, doubtful


@inlined
def _end_on(ends: np.ndarray, i: int, j: int, case: int) -> tuple[float, float, float]:
    """For one of the four ends: the nearest places on segments i and j, and their distance."""
    own, other, side = (i, j, case) if case < 2 else (j, i, case - 2)
    along = square = 0.0
    for k in range(ends.shape[2]):
        run = ends[other, 1, k] - ends[other, 0, k]
        along += (ends[own, side, k] - ends[other, 0, k]) * run
        square += run * run
    share, gap = min(max(along / square, 0.0), 1.0) if square else 0.0, 0.0
    for k in range(ends.shape[2]):
        run = ends[other, 1, k] - ends[other, 0, k]
        gap += (ends[own, side, k] - ends[other, 0, k] - share * run) ** 2
    return (float(side), share, gap**0.5) if case < 2 else (share, float(side), gap**0.5)


@inlined
def _crossing(ends: np.ndarray, i: int, j: int, tolerance: float) -> tuple[float, float, float]:
    """Where two segments pass nearest within both, and how near."""
    square = offset_along = run_along = 0.0
    for k in range(ends.shape[2]):
        run = ends[i, 1, k] - ends[i, 0, k]
        square += run * run
        offset_along += (ends[j, 0, k] - ends[i, 0, k]) * run
        run_along += (ends[j, 1, k] - ends[j, 0, k]) * run
    if square <= tolerance * tolerance:
        return 0.0, 0.0, np.inf
    offset_along, run_along = offset_along / square, run_along / square
    # Across segment i, segment j starts at an offset and drifts.
    product = drifts = gap = t = 0.0
    for second in range(2):
        for k in range(ends.shape[2]):
            run = ends[i, 1, k] - ends[i, 0, k]
            offset = ends[j, 0, k] - ends[i, 0, k] - offset_along * run
            drift = ends[j, 1, k] - ends[j, 0, k] - run_along * run
            product += offset * drift
            drifts += drift * drift
            gap += second * (offset + t * drift) ** 2
        if drifts <= tolerance * tolerance:
            return 0.0, 0.0, np.inf
        t = -product / drifts
    s = offset_along + t * run_along
    return s, t, gap**0.5 if 0 < s < 1 and 0 < t < 1 else np.inf
