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
from bettilens._util.simd import WORDS, both, either, load, occupied, store, without
from bettilens.persistence.kernel.bitrows import NONE, edge_of, flip, later_word, vertex_in
from bettilens.persistence.kernel.marks import Marks, class_of, is_full, mark
from bettilens.persistence.kernel.pairing import FULL, Pairing, add, equate, join, must_pause


class Complex(NamedTuple):
    """The edges so far.

    Attributes:
        rows: Their bit rows, in which each vertex is its own neighbour.
        plain: The plain vertices of the lune last looked at.
        marked: Its other vertices.
    """

    rows: np.ndarray
    marks: Marks
    pairing: Pairing
    plain: np.ndarray
    marked: np.ndarray

    @classmethod
    def start(cls, rows: np.ndarray, marks: np.ndarray) -> "Complex":
        """Begin with two graphs that have no edges."""
        lune = np.empty((2, rows.shape[1]), np.int64)
        return cls(rows, Marks.start(marks), Pairing.start(len(rows)), *lune)

    def renewed(self) -> "Complex":
        if is_full(self.marks):
            return self._replace(marks=self.marks.grown())
        return self._replace(pairing=self.pairing.renewed())


@inlined
def find_lune(edges: Complex, u: int, v: int, low: int, high: int) -> tuple[int, int]:
    """A plain vertex of the lune and a marked one. The lune lies in words `low` to `high`."""
    rows, marks, words = edges.rows, edges.marks.rows, edges.rows.shape[1]
    plain_word = marked_word = NONE
    for i in range(low, high, WORDS):
        at_u, at_v = u * words + i, v * words + i
        lune = both(load(rows, at_u), load(rows, at_v))
        marked = both(lune, either(load(marks, at_u), load(marks, at_v)))
        plain = without(lune, marked)
        store(edges.plain, i, plain)
        store(edges.marked, i, marked)
        plain_word = later_word(plain_word, i, occupied(plain))
        marked_word = later_word(marked_word, i, occupied(marked))
    return vertex_in(edges.plain, plain_word), vertex_in(edges.marked, marked_word)


@inlined
def _apart_from(edges: Complex, w: int, low: int, high: int) -> int:
    """Drop the neighbours of `w` from the lune's marked vertices, and give one that is left."""
    word, words = NONE, edges.rows.shape[1]
    for i in range(low, high, WORDS):
        far = without(load(edges.marked, i), load(edges.rows, w * words + i))
        store(edges.marked, i, far)
        word = later_word(word, i, occupied(far))
    return vertex_in(edges.marked, word)


@inlined_early
def insert(
    edges: Complex, u: int, v: int, low: int, high: int, plain: int, marked: int, time: int
) -> int:
    """Add the edge last looked at. Returns its class, or `FULL`: then it can be tried again.

    The cause of a loop's death is the pair of vertices whose paths differed.
    """
    marks, pairing = edges.marks, edges.pairing
    if is_full(marks) or must_pause(pairing):
        return FULL
    own, w, base = 0, plain, marked if plain == NONE else plain
    if plain == NONE and marked == NONE:
        own = join(pairing, u, v, time)
    while marked != NONE and own != FULL:
        known = w != NONE
        w = _apart_from(edges, w, low, high) if known else marked
        if w == NONE:
            break
        path = add(pairing, class_of(marks, pairing, u, w), class_of(marks, pairing, w, v))
        if path != own:
            own = equate(pairing, own, path, time, edge_of(base, w)) if known else path
    if own > 0:
        mark(marks, u, v, own)
    if own != FULL:
        flip(edges.rows, u, v)
    return own
