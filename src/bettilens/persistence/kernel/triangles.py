"""The class in H2 of any triangle, worked out only when it is needed.

A triangle is known by its key: the position of its last edge, and then its third vertex, which lies
in that edge's lune. The stars that cover the lune make a forest, in which a vertex's parent is the
first centre next to it. A root's triangle has class zero or is a generator. Any other is a face of
a tetrahedron with the parent, and its class is the sum of those of the three earlier faces.
"""

from typing import NamedTuple

import numpy as np

from bettilens._util.jit import bare_kernel, inlined, inner
from bettilens._util.simd import prefetch
from bettilens.persistence.kernel.bitrows import VERTEX_BITS, VERTEX_MASK
from bettilens.persistence.kernel.marks import home_slot
from bettilens.persistence.kernel.pairing import FULL, Pairing, add, charge, longer, must_pause
from bettilens.persistence.kernel.positions import Positions, ends_of, position
from bettilens.persistence.kernel.stars import VERTEX

HORIZON, _KNOWN, _DEEPEST = range(3)  # counters
_WORK = 64  # of finding one class
_FIRST_ROOM = 1 << 11
_MOST_KNOWN = 1 << 26  # classes, which take 3 GB


class Triangles(NamedTuple):
    """The forests of all lunes so far, and the classes that have been worked out.

    Attributes:
        first: For each edge, where its lune's centres begin.
        centres: Each below the class of its triangle, if it is a root.
        known: Rows of a key and a class, by linear probing. Key 0 is a free slot.
        stack: Keys still to add. A negated key stands with the sum that was set aside for it.
        counters: The horizon is the key below which all classes are zero.
    """

    edges: Positions
    first: np.ndarray
    centres: np.ndarray
    known: np.ndarray
    stack: np.ndarray
    counters: np.ndarray

    @classmethod
    def start(cls, edges: Positions, first: np.ndarray, centres: np.ndarray) -> "Triangles":
        known, stack = np.zeros((2, _FIRST_ROOM, 2), np.int64)
        return cls(edges, first, centres, known, stack, np.zeros(3, np.int64))

    def renewed(self) -> "Triangles":
        """One with more room, or this one if it was the pairing that had none."""
        if self.counters[_DEEPEST] == len(self.stack):
            return self._replace(stack=longer(self.stack, 4 * len(self.stack)))
        if 2 * self.counters[_KNOWN] <= len(self.known):
            return self
        horizon = self.counters[HORIZON]
        self.counters[_KNOWN] = kept = int(np.count_nonzero(self.known[:, 0] >= horizon))
        if kept > _MOST_KNOWN:
            raise MemoryError("this filtration holds too many open voids; use fewer points")
        known = np.zeros((max(4 * kept + _FIRST_ROOM, len(self.known) // 2), 2), np.int64)
        _move(self.known, known, horizon)
        return self._replace(known=known)


def renewed(triangles: Triangles, pairing: Pairing) -> tuple[Triangles, Pairing]:
    """Make room in whichever of the two was full."""
    larger = triangles.renewed()
    return larger, pairing.renewed() if larger is triangles else pairing


def classes_of(
    keys: np.ndarray, triangles: Triangles, pairing: Pairing, edge: int
) -> tuple[np.ndarray, Pairing]:
    """The classes of triangles, in the generators born from `edge` on, and the pool they are in."""
    triangles.counters[HORIZON] = edge << VERTEX_BITS
    records, done = np.empty(len(keys), np.int64), 0
    while (done := _classes_from(done, keys, triangles, pairing, records)) < len(keys):
        triangles, pairing = renewed(triangles, pairing)
    return records, pairing


@bare_kernel
def _classes_from(
    first: int, keys: np.ndarray, triangles: Triangles, pairing: Pairing, records: np.ndarray
) -> int:
    for i in range(first, len(keys)):
        records[i] = stacked_class(triangles, pairing, push(triangles, 0, keys[i]))
        if records[i] == FULL:
            return i
    return len(keys)


@inlined
def _slot(known: np.ndarray, key: int) -> int:
    at = home_slot(known, key)
    while known[at, 0] and known[at, 0] != key:
        at = at + 1 if at + 1 < len(known) else 0
    return at


@bare_kernel
def _move(old: np.ndarray, new: np.ndarray, horizon: int) -> None:
    for i in range(len(old)):
        if old[i, 0] >= horizon:
            at = _slot(new, old[i, 0])
            new[at, 0], new[at, 1] = old[i, 0], old[i, 1]


@inlined
def key_of(a: int, b: int, c: int, ab: int, ac: int, bc: int) -> int:
    """The key of a triangle, from its vertices and the positions of its edges."""
    return max(ab << VERTEX_BITS | c, max(ac << VERTEX_BITS | b, bc << VERTEX_BITS | a))


@inlined
def parent_of(triangles: Triangles, edge: int, x: int) -> int:
    """The entry of `centres` for the parent of a vertex in an edge's lune. A root is its own."""
    at = triangles.first[edge]
    while True:
        w = triangles.centres[at] & VERTEX
        if w == x or position(triangles.edges, w, x) < edge:
            return triangles.centres[at]
        at += 1


@inlined
def push(triangles: Triangles, depth: int, key: int) -> int:
    """Put a triangle on the stack, unless it is too old to have a class. Returns the new depth."""
    if key < triangles.counters[HORIZON]:
        return depth
    triangles.stack[depth, 0] = key
    prefetch(triangles.known, 2 * home_slot(triangles.known, key))
    return depth + 1


@inlined
def push_other_faces(triangles: Triangles, depth: int, edge: int, x: int, w: int) -> int:
    """Push the faces that meet at `w`, of the tetrahedron that `x` and `w` make with an edge."""
    edges = triangles.edges
    xw = position(edges, x, w)
    depth = push(triangles, depth, edge << VERTEX_BITS | w)
    for end in ends_of(edges, edge):
        key = key_of(x, w, end, xw, position(edges, x, end), position(edges, w, end))
        depth = push(triangles, depth, key)
    return depth


@inner
def stacked_class(triangles: Triangles, pairing: Pairing, depth: int) -> int:
    """The sum of the classes of the triangles on the stack, or `FULL`."""
    known, stack, counters, total = triangles.known, triangles.stack, triangles.counters, 0
    while depth:
        depth -= 1
        key = abs(stack[depth, 0])
        at, more = _slot(known, key), stack[depth, 1]
        if stack[depth, 0] < 0:
            known[at, 0], known[at, 1] = key, total
            counters[_KNOWN] += 1
            charge(pairing, _WORK)
            if 2 * counters[_KNOWN] > len(known) or must_pause(pairing):
                return FULL
        elif known[at, 0]:
            more = add(pairing, known[at, 1], 0)
            known[at, 1] = known[at, 1] if more == FULL else more
        else:
            edge, x = key >> VERTEX_BITS, key & VERTEX_MASK
            parent = parent_of(triangles, edge, x)
            more = parent >> VERTEX_BITS
            if parent & VERTEX != x:
                if depth + 4 > len(stack):
                    counters[_DEEPEST] = len(stack)
                    return FULL
                stack[depth, 0], stack[depth, 1], total, more = -key, total, 0, 0
                depth = push_other_faces(triangles, depth + 1, edge, x, parent & VERTEX)
        total = add(pairing, total, more)
        if total == FULL:
            return FULL
    return total
