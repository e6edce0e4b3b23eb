"""The components of a set of vertices, found by covering it with a few stars."""

import numpy as np

from bettilens._util.jit import inlined, inner
from bettilens._util.simd import WORDS, load, lowest, occupied
from bettilens.persistence.kernel.bitrows import NONE, common, first_in, meet, minus

ROOT = 1 << 15  # added to a centre that is the first of its component
VERTEX = ROOT - 1
FAR, NEAR, FREE = range(1, 4)  # spare rows, counted from the end. Callers have those from FREE on.


@inlined
def central(rows: np.ndarray, among: int, blocks: int) -> int:
    """A vertex of a set that is next to all the others, if there is one, or else to most of them.

    Each vertex that a candidate misses rules out all the candidates that miss it too.
    """
    far, candidates, left = len(rows) - FAR, among, blocks
    while True:
        w = first_in(rows, candidates, left)
        missed = minus(rows, far, among, w, blocks)
        if missed:
            left = meet(rows, len(rows) - NEAR, candidates, first_in(rows, far, missed), left)
            candidates = len(rows) - NEAR
        if not missed or not left:
            return w


@inner
def cover(rows: np.ndarray, among: int, blocks: int, w: int, centres: np.ndarray, end: int) -> int:
    """Cover a set with stars, starting with that of `w`, and list their centres from `end` on.

    A centre lies in an earlier star, or else it is a root. Returns the new end of the list.
    """
    far, centres[end] = len(rows) - FAR, w | ROOT
    missed = minus(rows, far, among, w, blocks)
    while missed:
        w, end = _next_centre(rows, among, blocks, missed), end + 1
        centres[end] = w
        missed = minus(rows, far, far, w & VERTEX, missed)
    return end + 1


@inlined
def _next_centre(rows: np.ndarray, among: int, blocks: int, missed: int) -> int:
    far, near, words = len(rows) - FAR, len(rows) - NEAR, rows.shape[1]
    covered, todo = minus(rows, near, among, far, blocks), missed
    while todo:
        block = WORDS * lowest(todo)
        filled, todo = occupied(load(rows, far * words + block)), todo & todo - 1
        while filled:
            word = block + lowest(filled)
            bits, filled = rows[far, word], filled & filled - 1
            while bits:
                w, bits = common(rows, near, 64 * word + lowest(bits), covered), bits & bits - 1
                if w != NONE:
                    return w
    return first_in(rows, far, missed) | ROOT
