"""The algebra that pairs the births and deaths of components and loops.

Each edge that starts a loop is a generator, and a class is a set of generators. When a triangle's
boundary is not zero, its youngest generator dies, and then stands for the sum of the others.

A class is a record in one pool of integers: its length, then its generators. Record 0 is zero.
"""

from typing import NamedTuple

import numpy as np

from bettilens.jit import inner, kernel, step

ALIVE = -1
FULL = -1  # in place of a record: grow the tables, and try again
# Columns of the generators' table. A dead generator's sum is kept as it was at its death, and also
# brought up to date as the generators in it die. The last three are room for `_expanded` to work.
_BIRTH, _DEATH, _SUM, _SUM_AT_DEATH, _ODD, _FRAME, _CHECKED, _COLUMNS = range(8)
_USED, _BORN, _OPEN, _MERGED = range(4)  # counters


class Pairing(NamedTuple):
    """The births and deaths so far. A time is any number by which the caller knows an edge."""

    parents: np.ndarray
    merge_times: np.ndarray
    generators: np.ndarray
    pool: np.ndarray
    counters: np.ndarray

    @classmethod
    def start(cls, n: int) -> "Pairing":
        generators, pool = np.empty((4 * n, _COLUMNS), np.int64), np.zeros(64 * n, np.int32)
        return cls(np.arange(n), np.empty(n, np.int64), generators, pool, np.array([1, 0, 0, 0]))

    def grown(self) -> "Pairing":
        if self.counters[_BORN] + 1 == len(self.generators):
            return self._replace(generators=np.r_[self.generators, self.generators])
        if len(self.pool) >= 1 << 30:
            raise MemoryError("this filtration holds too many open loops; use fewer points")
        return self._replace(pool=np.r_[self.pool, self.pool])

    @property
    def deaths(self) -> int:
        return self.counters[_BORN] - self.counters[_OPEN]

    @property
    def merges(self) -> np.ndarray:
        """The times at which two components joined."""
        return self.merge_times[: self.counters[_MERGED]]

    @property
    def loops(self) -> np.ndarray:
        """For each loop, the times at which it started and ended, or `ALIVE`."""
        return self.generators[: self.counters[_BORN], :_SUM]

    def cocycles(self, records: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """What some classes, from a time when the `chosen` rows of `loops` were open, are worth.

        The result has a row for each record and a bit for each chosen loop.
        """
        values = np.zeros((len(self.loops), len(chosen) // 64 + 1), np.int64)
        bits = np.arange(len(chosen))
        values[chosen, bits // 64] = 1 << bits % 64
        others = np.flatnonzero(~values.any(axis=1) & (self.loops[:, _DEATH] != ALIVE))
        _evaluate(self.generators[others, _SUM_AT_DEATH], self.pool, values, values, others)
        worth = np.zeros((len(records), values.shape[1]), np.int64)
        rows = np.flatnonzero(records)
        _evaluate(records[rows], self.pool, values, worth, rows)
        return worth


@kernel
def _evaluate(
    records: np.ndarray, pool: np.ndarray, values: np.ndarray, out: np.ndarray, rows: np.ndarray
) -> None:
    for i in range(len(records)):
        for j in range(records[i] + 1, records[i] + 1 + pool[records[i]]):
            for word in range(out.shape[1]):
                out[rows[i], word] ^= values[pool[j], word]


@step
def open_loops(pairing: Pairing) -> int:
    return pairing.counters[_OPEN]


@step
def _root(parents: np.ndarray, u: int) -> int:
    while parents[u] != u:
        parents[u] = parents[parents[u]]
        u = parents[u]
    return u


@step
def connected(pairing: Pairing, u: int, v: int) -> bool:
    return _root(pairing.parents, u) == _root(pairing.parents, v)


@step
def join(pairing: Pairing, u: int, v: int, time: int) -> int:
    """The class of an edge in no triangle: zero if it joins two components, or a new one."""
    generators, pool, counters = pairing.generators, pairing.pool, pairing.counters
    a, b = _root(pairing.parents, u), _root(pairing.parents, v)
    if a != b:
        pairing.parents[a] = b
        pairing.merge_times[counters[_MERGED]] = time
        counters[_MERGED] += 1
        return 0
    record, born = counters[_USED], counters[_BORN]
    if record + 2 > len(pool) or born + 1 == len(generators):
        return FULL
    pool[record], pool[record + 1] = 1, born
    generators[born, _BIRTH], generators[born, _DEATH] = time, ALIVE
    generators[born, _SUM], generators[born, _ODD] = ALIVE, 0
    counters[_USED] += 2
    counters[_BORN] += 1
    counters[_OPEN] += 1
    return record


@step
def equate(pairing: Pairing, first: int, second: int, time: int) -> int:
    """Make two classes equal, which ends a loop unless they already are. Returns that class."""
    generators, pool, counters = pairing.generators, pairing.pool, pairing.counters
    boundary = add(pairing, first, second)
    if boundary == 0:
        return first
    if boundary == FULL or counters[_USED] + pool[boundary] > len(pool):
        return FULL
    length, youngest, record = pool[boundary], 0, 0
    for j in range(boundary + 1, boundary + 1 + length):
        youngest = max(youngest, pool[j])
    if length > 1:
        record = counters[_USED]
        pool[record] = length - 1
        counters[_USED] += 1
        for j in range(boundary + 1, boundary + 1 + length):
            if pool[j] != youngest:
                pool[counters[_USED]] = pool[j]
                counters[_USED] += 1
    generators[youngest, _DEATH], generators[youngest, _SUM] = time, record
    generators[youngest, _SUM_AT_DEATH] = record
    counters[_OPEN] -= 1
    return add(pairing, first, 0)


@step
def add(pairing: Pairing, first: int, second: int) -> int:
    """The sum of two records, in living generators alone."""
    generators, pool = pairing.generators, pairing.pool
    if min(first, second) == FULL:
        return FULL
    if first == second:
        return 0
    if min(first, second) == 0 and pool[first + second] == 1:
        record = generators[pool[first + second + 1], _SUM]
        if record <= 0:
            return first + second if record == ALIVE else 0
    return _expanded(first, second, generators, pool, pairing.counters)


@inner
def _expanded(
    first: int, second: int, generators: np.ndarray, pool: np.ndarray, counters: np.ndarray
) -> int:
    # Depth first, bring up to date the sum that each dead generator stands for. Frame 0 is the
    # caller's pair. Any other frame is a dead generator, and how far its record has been checked.
    depth = 0
    generators[0, _CHECKED] = 0
    while True:
        a, b = (first, second) if depth == 0 else (generators[generators[depth, _FRAME], _SUM], 0)
        size = pool[a] + pool[b]
        stale = -1
        for i in range(generators[depth, _CHECKED], size):
            member = pool[a + 1 + i] if i < pool[a] else pool[b + 1 + i - pool[a]]
            record = generators[member, _SUM]
            if record > 0:
                for j in range(record + 1, record + 1 + pool[record]):
                    if generators[pool[j], _SUM] != ALIVE:
                        stale = member
                        break
                if stale >= 0:
                    generators[depth, _CHECKED] = i + 1
                    break
        if stale >= 0:
            depth += 1
            generators[depth, _FRAME], generators[depth, _CHECKED] = stale, 0
            continue

        start = counters[_USED]
        end, changed = start + 1, a != 0 and b != 0
        for i in range(size):
            at = a + 1 + i if i < pool[a] else b + 1 + i - pool[a]
            record = generators[pool[at], _SUM]
            length = 1
            if record != ALIVE:
                at, length, changed = record + 1, pool[record], True
            if end + length + 2 > len(pool):
                for j in range(start + 1, end):
                    generators[pool[j], _ODD] = 0
                return FULL
            for j in range(at, at + length):
                generators[pool[j], _ODD] ^= 1
                pool[end] = pool[j]
                end += 1
        kept = start + 1
        for j in range(start + 1, end):
            if generators[pool[j], _ODD]:
                generators[pool[j], _ODD] = 0
                pool[kept] = pool[j]
                kept += 1
        result = a + b
        if kept == start + 1:
            result = 0
        elif changed:
            result, pool[start], counters[_USED] = start, kept - start - 1, kept
        if depth == 0:
            return result
        generators[generators[depth, _FRAME], _SUM] = result
        depth -= 1
