"""Add one edge to a flag filtration, and see what that does to H0 and H1.

The lune of an edge is the set of vertices already joined to both its ends. With an empty lune the
edge joins two components or starts a loop. Otherwise its class is that of the path through any
vertex of the lune, and a loop ends wherever two such paths differ. Neighbours in the lune never
differ (Koyama, Memoli, Robins and Turner, arXiv:2307.16333).

Nearly every edge has class zero. The others are marked, and a vertex of a lune is plain if neither
of its two edges is. With only plain vertices there is nothing to do.
"""

from typing import NamedTuple

import numpy as np

from bettilens._util.jit import inlined, inlined_early
from bettilens._util.simd import WORDS, both, either, load, lowest, occupied, spread, store, without
from bettilens.persistence.kernel.bitrows import NONE, edge_of, first_in, minus
from bettilens.persistence.kernel.marks import Marks, class_of, is_full, mark
from bettilens.persistence.kernel.pairing import FULL, Pairing, add, equate, join, must_pause


class Complex(NamedTuple):
    """The edges so far.

    Attributes:
        rows: Their bit rows, in which each vertex is its own neighbour. The spare row holds the
            marked vertices of the lune last looked at.
    """

    rows: np.ndarray
    marks: Marks
    pairing: Pairing

    @classmethod
    def start(cls, rows: np.ndarray, marks: np.ndarray) -> "Complex":
        """Begin with two graphs that have no edges."""
        return cls(rows, Marks.start(marks), Pairing.start(len(rows) - 1))

    def renewed(self) -> "Complex":
        if is_full(self.marks):
            return self._replace(marks=self.marks.grown())
        return self._replace(pairing=self.pairing.renewed())


@inlined
def marked_in_lune(edges: Complex, u: int, v: int, blocks: int) -> int:
    """Find the marked vertices of a lune that lies in `blocks`. Returns their mask."""
    rows, marks, words, found = edges.rows, edges.marks.rows, edges.rows.shape[1], 0
    blocks &= edges.marks.blocks[u] | edges.marks.blocks[v]
    while blocks:
        i = WORDS * lowest(blocks)
        at_u, at_v = u * words + i, v * words + i
        lune = both(load(rows, at_u), load(rows, at_v))
        marked = both(lune, either(load(marks, at_u), load(marks, at_v)))
        store(rows, (len(rows) - 1) * words + i, marked)
        found |= blocks & -blocks if occupied(marked) else 0
        blocks &= blocks - 1
    return found


@inlined
def plain_in_lune(edges: Complex, u: int, v: int, blocks: int, marked: int) -> int:
    """A plain vertex of the lune last looked at, or `NONE`."""
    rows, words, spare = edges.rows, edges.rows.shape[1], len(edges.rows) - 1
    while blocks:
        i = WORDS * lowest(blocks)
        taken = -1 if marked & blocks & -blocks else 0
        lune = both(load(rows, u * words + i), load(rows, v * words + i))
        filled = occupied(without(lune, both(load(rows, spare * words + i), spread(taken))))
        if filled:
            word = i + lowest(filled)
            return 64 * word + lowest(rows[u, word] & rows[v, word] & ~(rows[spare, word] & taken))
        blocks &= blocks - 1
    return NONE


@inlined_early
def classify(edges: Complex, u: int, v: int, plain: int, marked: int, time: int) -> int:
    """The class of the edge last looked at, which the caller then adds to the rows. After `FULL`,
    the edge can be tried again.

    The cause of a loop's death is the pair of vertices whose paths differed.
    """
    rows, marks, pairing, spare = edges.rows, edges.marks, edges.pairing, len(edges.rows) - 1
    if is_full(marks) or must_pause(pairing):
        return FULL
    own, w, base = 0, plain, plain
    if plain == NONE and not marked:
        own = join(pairing, u, v, time)
    while marked and own != FULL:
        if w != NONE:
            marked = minus(rows, spare, spare, w, marked)
            if not marked:
                break
        w = first_in(rows, spare, marked)
        path = add(pairing, class_of(marks, pairing, u, w), class_of(marks, pairing, w, v))
        if base == NONE:
            own, base = path, w
        elif path != own:
            own = equate(pairing, own, path, time, edge_of(base, w))
    if own > 0:
        mark(marks, u, v, own)
    return own
