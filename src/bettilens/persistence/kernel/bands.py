"""The next band of edge lengths, as bit rows, and the edges in it that need a visit."""

from typing import NamedTuple

import numpy as np

from bettilens._util.jit import bare_kernel, kernel
from bettilens._util.parallel import Runner
from bettilens._util.simd import WORDS, at_most, both, either, load, prefetch, spread, store
from bettilens.persistence.kernel.bitrows import edge_of, ends, flip, has, list_bits, with_room
from bettilens.persistence.kernel.edge_queue import EdgeQueue
from bettilens.persistence.kernel.lengths import NEVER, Lengths
from bettilens.persistence.kernel.lunes import Complex

_FIRST_DEGREE = 24  # the mean degree at the end of the first band
_AHEAD = 2048  # levels


class Band(NamedTuple):
    """The bit rows of the graph at the band's end, and of its edges that nothing has looked at."""

    after: np.ndarray
    unseen: np.ndarray


class Schedule:
    """Where bands end. Each costs a pass over the matrix, but a thick one wastes visits on edges
    that come after the marks beside them are gone.

    Bands are measured by positions in a sorted `sample` of the levels.
    """

    def __init__(self, n: int, sample: np.ndarray) -> None:
        self._n, self._sample = n, sample
        self._position, self._thickness = 0, _FIRST_DEGREE * len(sample) // n

    def next_level(self) -> int:
        end = self._position + self._thickness
        return int(self._sample[end]) if end < len(self._sample) else NEVER - 1

    def is_busy(self, level: int) -> bool:
        """Most loops are born in the first band, so it pays to plan a visit to each of its edges,
        unless ties have made it thick."""
        end = int(self._sample.searchsorted(level, "right"))
        return self._position == 0 and end <= 2 * self._thickness

    def passed(self, level: int, unplanned: int, marks: int) -> None:
        """At most double the edges. Go slower if unplanned visits cost more than the planning."""
        self._position = int(self._sample.searchsorted(level, "right"))
        planning = self._n + self._n**2 / 2048 + marks / 4
        growth = min(max(planning / (unplanned + 1), 0.25), 4) ** 0.5
        thickest = len(self._sample) / 16 if marks > self._n else self._position
        self._thickness = int(min(growth * self._thickness + 1, self._position, thickest))

    def cut_short(self, level: int) -> None:
        """Marks are spreading fast, as when two clusters meet. They seldom last long."""
        self._position = int(self._sample.searchsorted(level))
        self._thickness //= 16


def open_band(
    band: Band,
    level: int,
    whole: bool,
    edges: Complex,
    births: np.ndarray,
    lengths: Lengths,
    by_rows: Runner,
) -> EdgeQueue:
    """Let all of the last band in, and plan the one up to `level`, in which `births` lie.

    If it is `whole`, all its edges get a visit.
    """
    n = len(edges.rows)
    by_rows(_fill, lengths.levels, level, edges.rows, *band)
    others = by_rows(_beside_marks, edges.marks.rows, whole, *band)
    items = np.concatenate([births << 1 | 1, *others])
    # After this many unplanned items, it is quicker to plan anew.
    room = 6 * n + n * n // 512 + len(items) // 8
    return EdgeQueue.start(items[: _see(items, band.unseen)], room, lengths)


@bare_kernel
def _fill(
    levels: np.ndarray,
    level: int,
    before: np.ndarray,
    after: np.ndarray,
    unseen: np.ndarray,
    first: int,
    stop: int,
) -> None:
    for u in range(first, stop):
        for word in range(len(levels) >> 6):
            at = u * len(levels) + 64 * word
            prefetch(levels, at + _AHEAD)
            prefetch(levels, at + _AHEAD + 32)
            old, new = after[u, word], at_most(levels, at, level)
            before[u, word], after[u, word], unseen[u, word] = old, new, old ^ new


@kernel
def _beside_marks(
    marks: np.ndarray, whole: bool, after: np.ndarray, unseen: np.ndarray, first: int, stop: int
) -> np.ndarray:
    """Items for the unseen edges that share a vertex and a triangle with a marked one, or for
    all unseen edges if the band is planned `whole`."""
    n, words = marks.shape
    row, others = np.empty(words, np.int64), np.empty(n, np.int64)
    found, count = np.empty(8 * (stop - first), np.int64), 0
    for u in range(first, stop):
        size = 0 if whole else list_bits(marks[u], others)
        if size == 0 and not whole:
            continue
        for i in range(0, words, WORDS):
            reached = spread(-1 if whole else 0)
            for j in range(size):
                reached = either(reached, load(after, others[j] * words + i))
            store(row, i, both(reached, load(unseen, u * words + i)))
        size = list_bits(row, others)
        found = with_room(found, count, size)
        for i in range(size):
            found[count] = edge_of(u, others[i]) << 1
            count += u < others[i] or not whole
    return found[:count]


@bare_kernel
def _see(items: np.ndarray, unseen: np.ndarray) -> int:
    """Take the items' edges out of `unseen`, and drop repeats. Returns how many items are left."""
    kept = 0
    for item in items:
        u, v = ends(item >> 1)
        if has(unseen, u, v):
            flip(unseen, u, v)
            items[kept], kept = item, kept + 1
    return kept
