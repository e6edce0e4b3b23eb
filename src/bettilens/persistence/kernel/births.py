"""Find the few edges whose lunes may be empty: a little more than the relative neighbourhood graph.

Seen from `u`, a near vertex `w` is a witness against every farther vertex that is nearer to `w`
than to `u`. The nearest vertex that is left makes the next witness, and a few rule out nearly all.
"""

import numpy as np

from bettilens._util.jit import inlined, kernel
from bettilens._util.parallel import Runner
from bettilens._util.simd import at_most, highest, lowest
from bettilens.persistence.kernel.bitrows import (
    EDGE_BITS,
    VERTEX_BITS,
    VERTEX_MASK,
    edge_of,
    with_room,
)
from bettilens.persistence.kernel.lengths import NEVER, Lengths, length_of, precedes

# Limits on the search. They only leave more edges for the other end, or for a visit, to rule out.
_SWEEPS = 32
_PASSES = 8
_FEW = 64  # a list is quicker than a sweep once it holds one vertex in this many
_NO_ENTRY = (1 << 62) - 1


def possible_births(lengths: Lengths, by_rows: Runner) -> tuple[np.ndarray, np.ndarray]:
    """The edges that have no witness at either end, and their levels, which rise."""
    keys = np.concatenate(by_rows(_unwitnessed, lengths))
    keys.sort()
    levels, edges = np.divmod(keys[1:][keys[1:] == keys[:-1]], 1 << EDGE_BITS)
    return edges, levels


@kernel
def _unwitnessed(lengths: Lengths, first: int, stop: int) -> np.ndarray:
    size = len(lengths.levels)
    row, far = np.empty(size, np.uint16), np.empty(size, np.int64)
    found, count = np.empty(8 * (stop - first), np.int64), 0
    for u in range(first, stop):
        tried, left = _by_sweeps(lengths.levels, u, row, far)
        left = _one_by_one(lengths, u, far, tried, left)
        found = with_room(found, count, left)
        for i in range(left):
            level, v = _unpacked(far[i])
            found[count + i] = level << EDGE_BITS | edge_of(u, v)
        count += left
    return found[:count]


@inlined
def _packed(level: int, v: int) -> int:
    """These sort as the edges from one vertex do, unless unequal lengths share a level."""
    return int(np.int64(level)) << VERTEX_BITS | VERTEX_MASK - v


@inlined
def _unpacked(entry: int) -> tuple[int, int]:
    return entry >> VERTEX_BITS, ~entry & VERTEX_MASK


@inlined
def _by_sweeps(levels: np.ndarray, u: int, row: np.ndarray, far: np.ndarray) -> tuple[int, int]:
    """Try witnesses on the whole row at once, by levels alone. Lists in `far` the witnesses, and
    then what is left. Returns where each of those parts ends."""
    size, own, gone, tried = len(row), levels[u], np.uint16(NEVER), 0
    lower, rise = np.uint16(0), gone  # `rise` wraps round for what is not above the last witness
    for v in range(size):
        row[v] = own[v]
        rise = min(rise, np.uint16(own[v] - 1))
    row[u] = gone
    for _ in range(_SWEEPS if rise < NEVER - 1 else 0):
        level, w = np.uint16(lower + rise + 1), u
        for start in range(size - 64, -1, -64):
            nearest = at_most(row, start, level) & ~at_most(row, start, lower)
            if nearest:
                w = start + highest(nearest)
                break
        far[tried], tried = _packed(own[w], w), tried + 1
        other, lower, rise, left = levels[w], level, gone, np.uint16(0)
        for v in range(size):
            row[v] = kept = gone if max(other[v], level) < row[v] else row[v]
            above = np.uint16(kept - level - 1)
            rise, left = min(rise, above), np.uint16(left + (above < np.uint16(gone - level - 1)))
        row[w] = gone
        if _FEW * left <= size:
            break
    count = tried
    for start in range(0, size, 64):
        todo = at_most(row, start, NEVER - 1)
        while todo:
            v, todo = start + lowest(todo), todo & todo - 1
            far[count], count = _packed(own[v], v), count + 1
    return tried, count


@inlined
def _one_by_one(lengths: Lengths, u: int, far: np.ndarray, tried: int, size: int) -> int:
    """Go on with a list, and by exact lengths where levels tie. Returns the size that is left."""
    patience, nearest = _PASSES * size, _NO_ENTRY
    for i in range(tried, size):
        nearest = min(nearest, far[i] << VERTEX_BITS | i)
    if tried and nearest >> 2 * VERTEX_BITS <= far[tried - 1] >> VERTEX_BITS:
        tried, nearest = 0, min(nearest, far[0] << VERTEX_BITS)  # the sweeps passed over a tie
    while tried + 1 < size and patience > 0:
        far[nearest & VERTEX_MASK], far[tried] = far[tried], nearest >> VERTEX_BITS
        level, w = _unpacked(far[tried])
        other, nearest = lengths.levels[w], _NO_ENTRY
        tried = kept = tried + 1
        for i in range(tried, size):
            far[kept] = entry = far[i]
            own, v = _unpacked(entry)
            detour = max(level, other[v])
            stays = detour > own
            if detour == own:
                stays = not (_is_nearer(lengths, v, w, u) and _is_nearer(lengths, u, w, v))
            nearest = min(nearest, entry << VERTEX_BITS | kept | (stays - 1) & _NO_ENTRY)
            kept += stays
        patience, size = patience - size, kept
    return size


@inlined
def _is_nearer(lengths: Lengths, u: int, v: int, w: int) -> bool:
    """Whether the edge from `u` to `v` comes before the one to `w`."""
    a, b = edge_of(u, v), edge_of(u, w)
    return precedes(length_of(lengths, a), a, length_of(lengths, b), b)
