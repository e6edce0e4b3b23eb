"""Find the few edges whose lunes may be empty: a little more than the relative neighbourhood graph.

Seen from `u`, a near vertex `w` is a witness against every farther vertex that is nearer to `w`
than to `u`. The nearest vertex that is left makes the next witness, and a few rule out nearly all.
"""

import numpy as np

from bettilens._util.jit import inlined, inner, kernel
from bettilens._util.parallel import Runner
from bettilens._util.simd import at_most, lowest
from bettilens.persistence.kernel.bitrows import EDGE_BITS, edge_of, with_room
from bettilens.persistence.kernel.lengths import NEVER, Lengths, length_of, precedes

# Limits on the search. They only leave more edges for the other end, or for a visit, to rule out.
_SWEEPS = 32
_PASSES = 8
_FEW = 32  # a list is quicker than a sweep once it holds one vertex in this many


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
        left = _one_by_one(lengths, u, far, _by_sweeps(lengths.levels, u, row, far))
        found = with_room(found, count, left)
        for i in range(left):
            found[count + i] = np.int64(row[far[i]]) << EDGE_BITS | edge_of(u, far[i])
        count += left
    return found[:count]


@inner
def _by_sweeps(levels: np.ndarray, u: int, row: np.ndarray, far: np.ndarray) -> int:
    """Try witnesses on the whole row at once, by levels alone. Lists in `far` what is left."""
    size, own, gone = len(row), levels[u], np.uint16(NEVER)
    lower, rise = np.uint16(0), gone  # `rise` wraps round for what is not above the last witness
    for v in range(size):
        row[v] = own[v]
        rise = min(rise, np.uint16(own[v] - 1))
    row[u] = gone
    for _ in range(_SWEEPS if rise < NEVER - 1 else 0):
        level, w = np.uint16(lower + rise + 1), u
        for start in range(0, size, 64):
            nearest = at_most(row, start, level) & ~at_most(row, start, lower)
            if nearest:
                w = start + lowest(nearest)
                break
        other, lower, rise, left = levels[w], level, gone, np.uint16(0)
        for v in range(size):
            row[v] = kept = gone if max(other[v], level) < row[v] else row[v]
            above = np.uint16(kept - level - 1)
            rise, left = min(rise, above), np.uint16(left + (above < np.uint16(gone - level - 1)))
        if _FEW * left <= size:
            break
    count = 0
    for start in range(0, size, 64):
        todo = at_most(row, start, NEVER - 1)
        while todo:
            far[count], count = start + lowest(todo), count + 1
            todo &= todo - 1
    return count


@inner
def _one_by_one(lengths: Lengths, u: int, far: np.ndarray, size: int) -> int:
    """Go on with a list, and by exact lengths where levels tie. Returns the size that is left."""
    tried, patience = 0, _PASSES * size
    while tried + 1 < size and patience > 0:
        best = tried
        for i in range(tried + 1, size):
            best = i if _is_nearer(lengths, u, far[i], far[best]) else best
        w, far[best] = far[best], far[tried]
        far[tried] = w
        tried = kept = tried + 1
        for i in range(tried, size):
            far[kept] = v = far[i]
            kept += not _is_nearer(lengths, v, w, u)
        patience, size = patience - size, kept
    return size


@inlined
def _is_nearer(lengths: Lengths, u: int, v: int, w: int) -> bool:
    """Whether the edge from `u` to `v` comes before the one to `w`."""
    if lengths.levels[v, u] != lengths.levels[w, u]:
        return lengths.levels[v, u] < lengths.levels[w, u]
    a, b = edge_of(u, v), edge_of(u, w)
    return precedes(length_of(lengths, a), a, length_of(lengths, b), b)
