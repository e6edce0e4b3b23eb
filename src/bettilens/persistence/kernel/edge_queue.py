"""The edges to visit, in the order of the filtration.

An item is twice its edge, plus one if its lune may be empty. It fits 32 bits, as there are fewer
than 2 ** 15 vertices.
"""

from typing import NamedTuple

import numpy as np

from bettilens._util.jit import bare_kernel, inlined
from bettilens._util.simd import prefetch
from bettilens.persistence.kernel.bitrows import EDGE_BITS, EDGE_MASK, ends, flip
from bettilens.persistence.kernel.lengths import Lengths, index_of, length_of, precedes, rank

_AHEAD = 32  # items, by which a length is fetched
NOTHING = -1  # in place of an item
_TAKEN, _HEAPED, _DUE, _BIRTHS, _ROOM = range(5)  # counters


class EdgeQueue(NamedTuple):
    """Most items are known at the start, and numpy sorts those far faster than a heap would.

    Attributes:
        planned: Those items, each below its rank, sorted.
        heap: Rows of a length and an item, for items put in later or with equal ranks.
    """

    planned: np.ndarray
    heap: np.ndarray
    counters: np.ndarray

    @classmethod
    def start(cls, items: np.ndarray, room: int, lengths: Lengths) -> "EdgeQueue":
        """Sort `items` in place, and leave `room` for more."""
        births = _add_ranks(items, lengths)
        items.sort()
        heap = np.empty((len(items) + room, 2), np.int64)
        return cls(items, heap, np.array([0, 0, NOTHING, births, room]))


@bare_kernel
def _add_ranks(items: np.ndarray, lengths: Lengths) -> int:
    births = 0
    for i in range(len(items)):
        prefetch(lengths.exact, index_of(lengths, items[min(i + _AHEAD, len(items) - 1)] >> 1))
        births += items[i] & 1
        items[i] |= rank(lengths, length_of(lengths, items[i] >> 1)) << EDGE_BITS
    return births


@inlined
def room(queue: EdgeQueue) -> int:
    """How many more items can be put in."""
    return queue.counters[_ROOM]


@inlined
def _sift_up(heap: np.ndarray, length: int, item: int, at: int) -> None:
    while at and precedes(length, item, heap[(at - 1) >> 1, 0], heap[(at - 1) >> 1, 1]):
        heap[at, 0], heap[at, 1] = heap[(at - 1) >> 1, 0], heap[(at - 1) >> 1, 1]
        at = (at - 1) >> 1
    heap[at, 0], heap[at, 1] = length, item


@inlined
def put(queue: EdgeQueue, lengths: Lengths, item: int) -> bool:
    """Add an item, unless it comes before the one that is due. Returns whether it was added."""
    counters, length = queue.counters, length_of(lengths, item >> 1)
    if precedes(length, item, length_of(lengths, counters[_DUE] >> 1), counters[_DUE]):
        return False
    _sift_up(queue.heap, length, item, counters[_HEAPED])
    counters[_HEAPED] += 1
    counters[_ROOM] -= 1
    return True


@inlined
def cancel(queue: EdgeQueue, unseen: np.ndarray) -> None:
    """Make the heap's edges unseen again, but for those whose lunes may be empty."""
    heap, kept = queue.heap, 0
    if queue.counters[_HEAPED] <= 2 * births_left(queue):  # too few would go to pay for the pass
        return
    for i in range(queue.counters[_HEAPED]):
        if heap[i, 1] & 1:
            _sift_up(heap, heap[i, 0], heap[i, 1], kept)
            kept += 1
        else:
            u, v = ends(heap[i, 1] >> 1)
            flip(unseen, u, v)
    queue.counters[_HEAPED] = kept


@inlined
def due(queue: EdgeQueue, lengths: Lengths) -> int:
    """The first item, which stays due until it is `done`."""
    if queue.counters[_DUE] == NOTHING:
        queue.counters[_DUE] = _take(queue, lengths)
    return queue.counters[_DUE]


@inlined
def done(queue: EdgeQueue) -> None:
    queue.counters[_BIRTHS] -= queue.counters[_DUE] & 1
    queue.counters[_DUE] = NOTHING


@inlined
def births_left(queue: EdgeQueue) -> int:
    return queue.counters[_BIRTHS]


@inlined
def _take(queue: EdgeQueue, lengths: Lengths) -> int:
    planned, heap, counters = queue.planned, queue.heap, queue.counters
    while counters[_TAKEN] < len(planned):
        own, item = planned[counters[_TAKEN]] >> EDGE_BITS, planned[counters[_TAKEN]] & EDGE_MASK
        rival = rank(lengths, heap[0, 0]) if counters[_HEAPED] else 1 << EDGE_BITS
        if rival < own:
            break
        counters[_TAKEN] += 1
        if counters[_TAKEN] < len(planned):
            rival = min(rival, planned[counters[_TAKEN]] >> EDGE_BITS)
        if own < rival:
            return item
        _sift_up(heap, length_of(lengths, item >> 1), item, counters[_HEAPED])
        counters[_HEAPED] += 1

    size, at = counters[_HEAPED] - 1, 0
    if size < 0:
        return NOTHING
    item, counters[_HEAPED] = heap[0, 1], size
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += precedes(heap[child + 1, 0], heap[child + 1, 1], heap[child, 0], heap[child, 1])
        heap[at, 0], heap[at, 1] = heap[child, 0], heap[child, 1]
        at = child
    _sift_up(heap, heap[size, 0], heap[size, 1], at)
    return item


@inlined
def peek(queue: EdgeQueue, ahead: int) -> int:
    """An item that will be due soon, for prefetching."""
    return queue.planned[min(queue.counters[_TAKEN] + ahead, len(queue.planned) - 1)] & EDGE_MASK
