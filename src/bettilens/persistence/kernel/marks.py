"""The classes of the few edges whose class is not zero, in a hash table beside their bit rows."""

from typing import NamedTuple

import numpy as np

from bettilens._util.jit import bare_kernel, inlined
from bettilens._util.simd import at_most, lowest
from bettilens.persistence.kernel.bitrows import (
    EDGE_BITS,
    EDGE_MASK,
    add_edge,
    edge_of,
    ends,
    has,
    remove_edge,
)
from bettilens.persistence.kernel.pairing import FULL, Pairing, add, deaths, must_pause

_FILLED, _MARKED, _DEATHS = range(3)  # counters


class Marks(NamedTuple):
    """An edge is marked if its class was not zero when last seen.

    Attributes:
        rows: The bit rows of the marked edges.
        blocks: For each of those rows, the mask of the blocks that it occupies.
        table: Entries of a record and then an edge, by linear probing. Zero is a free slot.
    """

    rows: np.ndarray
    blocks: np.ndarray
    table: np.ndarray
    counters: np.ndarray

    @classmethod
    def start(cls, rows: np.ndarray) -> "Marks":
        return cls(
            rows, np.zeros(len(rows), np.int64), _table(16 * len(rows)), np.zeros(3, np.int64)
        )

    @property
    def marked(self) -> int:
        return int(self.counters[_MARKED])

    def grown(self) -> "Marks":
        table = _table(5 * self.marked + 16 * len(self.rows))
        _move(self.table, table)
        self.counters[_FILLED] = self.marked
        return self._replace(table=table)


def _table(size: int) -> np.ndarray:
    return np.zeros(size + 63 & -64, np.int64)


@inlined
def _marked_from(table: np.ndarray, start: int) -> int:
    """A bit for each of 64 entries whose record is not zero. A branch on each would be slow."""
    return ~at_most(table, start, EDGE_MASK)


@inlined
def is_full(marks: Marks) -> bool:
    return 2 * marks.counters[_FILLED] > len(marks.table)


@inlined
def home_slot(table: np.ndarray, edge: int) -> int:
    """Where probing starts. Slots keep their order in a larger table, so moving is quick."""
    return (edge * -0x61C8864680B583EB >> 33 & 0x7FFFFFFF) * len(table) >> 31


@inlined
def _slot(table: np.ndarray, edge: int) -> int:
    at = home_slot(table, edge)
    while table[at] and table[at] & EDGE_MASK != edge:
        at = at + 1 if at + 1 < len(table) else 0
    return at


@bare_kernel
def _move(old: np.ndarray, new: np.ndarray) -> None:
    for start in range(0, len(old), 64):
        todo = _marked_from(old, start)
        while todo:
            entry, todo = old[start + lowest(todo)], todo & (todo - 1)
            new[_slot(new, entry & EDGE_MASK)] = entry


@inlined
def mark(marks: Marks, u: int, v: int, record: int) -> None:
    marks.table[_slot(marks.table, edge_of(u, v))] = record << EDGE_BITS | edge_of(u, v)
    add_edge(marks.rows, marks.blocks, u, v)
    marks.counters[_FILLED] += 1
    marks.counters[_MARKED] += 1


@inlined
def _update(marks: Marks, pairing: Pairing, at: int) -> int:
    edge, record = marks.table[at] & EDGE_MASK, add(pairing, marks.table[at] >> EDGE_BITS, 0)
    if record != FULL:
        marks.table[at] = record << EDGE_BITS | edge
    if record == 0:
        u, v = ends(edge)
        remove_edge(marks.rows, marks.blocks, u, v)
        marks.counters[_MARKED] -= 1
    return record


@inlined
def class_of(marks: Marks, pairing: Pairing, u: int, v: int) -> int:
    """The class of an edge in living generators. One that has become zero loses its mark."""
    if not has(marks.rows, u, v):
        return 0
    return _update(marks, pairing, _slot(marks.table, edge_of(u, v)))


@bare_kernel
def refresh(marks: Marks, pairing: Pairing) -> int:
    """Unmark the edges whose class has become zero, as far as the pairing has room and time.
    Returns how many marks are left."""
    stale, marks.counters[_DEATHS] = marks.counters[_DEATHS] < deaths(pairing), deaths(pairing)
    for start in range(0, len(marks.table) if stale else 0, 64):
        todo = _marked_from(marks.table, start)
        while todo and not must_pause(pairing):
            _update(marks, pairing, start + lowest(todo))
            todo &= todo - 1
    return marks.counters[_MARKED]
