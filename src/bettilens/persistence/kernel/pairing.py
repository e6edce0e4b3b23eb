"""The algebra that pairs the births and deaths of components, loops and voids.

Each edge that starts a loop is a generator, and a class is a set of generators. When a triangle's
boundary is not zero, its youngest generator dies, and then stands for the sum of the others. Voids
have a pairing of their own, in which triangles are generators and tetrahedra end them.

A class is a record in one pool of integers: its length, then its entries. Record 0 is zero. An
entry is the number of a group of 32 generators and then a bit for each, since in high dimension a
class can hold thousands.
"""

from typing import NamedTuple

import numpy as np

from bettilens._util.jit import bare_kernel, inlined, inner, kernel
from bettilens._util.simd import highest, lowest

ALIVE = -1
FULL = -1  # in place of a record: return to Python, call `renewed`, and try again
# Columns of the generators' table. A dead generator's sum is kept as it was at its death, and also
# brought up to date as the generators in it die; its stamp is the count of deaths at that time.
# The last two are a stack for `_expanded`.
_BIRTH, _DEATH, _CAUSE, _SUM, _SUM_AT_DEATH, _STAMP, _FRAME, _CHECKED, _COLUMNS = range(9)
_DEAD, _TOTAL = range(2)  # columns of the groups' table
_USED, _BORN, _DIED, _MERGED, _WORK = range(5)  # counters
_WORK_PER_CALL = 1 << 26
# Steep steps keep the copies short, and memory costs nothing until it is used.
_POOL_SIZES = (1 << 13, 1 << 17, 1 << 21, 1 << 25, 1 << 27, 1 << 29)
_CLEANED_FROM = 1 << 25  # a pool of this size is rid of old records before it grows
_GROUP = 32
_MEMBERS = (1 << _GROUP) - 1


class Pairing(NamedTuple):
    """The births and deaths so far. A time is any number by which the caller knows a simplex."""

    parents: np.ndarray
    merge_times: np.ndarray
    generators: np.ndarray
    groups: np.ndarray
    pool: np.ndarray
    counters: np.ndarray

    @classmethod
    def start(cls, n: int) -> "Pairing":
        generators = np.empty((4 * n, _COLUMNS), np.int64)
        groups, pool = np.zeros((4 * n // _GROUP + 1, 2), np.int64), np.empty(32 * n, np.int64)
        pool[0] = 0
        counters = np.array([1, 0, 0, 0, 0])
        return cls(np.arange(n), np.empty(n, np.int64), generators, groups, pool, counters)

    def renewed(self) -> "Pairing":
        if must_pause(self):
            self.counters[_WORK] = 0
            return self
        if self.counters[_BORN] + len(self.parents) >= len(self.generators):
            generators, groups = (longer(t, 2 * len(t)) for t in (self.generators, self.groups))
            return self._replace(generators=generators, groups=groups)
        return self._with_larger_pool()

    def _with_larger_pool(self) -> "Pairing":
        for size in _POOL_SIZES:
            if size > len(self.pool):
                return self._replace(pool=longer(self.pool, size))
        raise MemoryError("this filtration holds too many open loops or voids; use fewer points")

    @property
    def needs_cleaning(self) -> bool:
        return _CLEANED_FROM <= len(self.pool) < self.counters[_USED] + 2 * self._longest_record

    @property
    def _longest_record(self) -> int:
        return len(self.groups) + len(self.parents)

    def cleaned(self, held: np.ndarray) -> tuple["Pairing", np.ndarray]:
        """Drop all records but its own and those `held`. Also returns where those now are."""
        sums = self.generators[: self.counters[_BORN], _SUM : _SUM_AT_DEATH + 1]
        dead = self.intervals[:, 1] != ALIVE
        records, index = np.unique(np.r_[0, held, sums[dead].ravel()], return_inverse=True)
        self.counters[_USED] = _slide_down(self.pool, records)
        sums[dead] = records[index[1 + len(held) :]].reshape(-1, 2)
        crowded = 2 * self.counters[_USED] > len(self.pool)
        return self._with_larger_pool() if crowded else self, records[index[1 : 1 + len(held)]]

    @property
    def merges(self) -> np.ndarray:
        """The times at which two components joined."""
        return self.merge_times[: self.counters[_MERGED]]

    @property
    def intervals(self) -> np.ndarray:
        """For each generator, the times of its birth and of its death, or `ALIVE`."""
        return self.generators[: self.counters[_BORN], :_CAUSE]

    @property
    def causes(self) -> np.ndarray:
        """For each dead generator, what `equate` was told of the simplex that ended it."""
        return self.generators[: self.counters[_BORN], _CAUSE]

    def times(self) -> np.ndarray:
        """The birth and death of each component, and then of each generator."""
        n, merges, intervals = len(self.parents), self.merges, self.intervals
        times = np.empty((n + len(intervals), 2), np.int64)
        times[:n], times[n:] = ALIVE, intervals
        times[: len(merges), 1] = merges
        return times

    def revived(self, chosen: np.ndarray) -> "Pairing":
        """A copy in which the `chosen` generators never died, so that classes still show them."""
        generators, groups = self.generators.copy(), self.groups.copy()
        generators[:, _SUM], generators[:, _STAMP] = generators[:, _SUM_AT_DEATH], -1
        np.bitwise_and.at(groups[:, _DEAD], chosen // _GROUP, ~(1 << chosen % _GROUP))
        pool, counters = self.pool.copy(), self.counters.copy()
        return self._replace(generators=generators, groups=groups, pool=pool, counters=counters)

    def trimmed(self) -> "Pairing":
        """A view without the room that is not in use."""
        rows = self.counters[_BORN] + 1
        generators, groups = self.generators[:rows], self.groups[: rows // _GROUP + 1]
        pool = self.pool[: self.counters[_USED]]
        return self._replace(generators=generators, groups=groups, pool=pool)

    def cocycles(self, records: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The cocycles of the `chosen` generators, on classes from when those were alive.

        The result is a mask with a row for each record and a column for each chosen generator.
        """
        values = np.zeros((len(self.intervals), len(chosen) // 64 + 1), np.int64)
        bits = np.arange(len(chosen))
        values[chosen, bits // 64] = 1 << bits % 64
        others = np.flatnonzero(~values.any(axis=1) & (self.intervals[:, _DEATH] != ALIVE))
        _evaluate(self.generators[others, _SUM_AT_DEATH], self.pool, values, values, others)
        evaluated = np.zeros((len(records), values.shape[1]), np.int64)
        rows = np.flatnonzero(records)
        _evaluate(records[rows].astype(np.int64), self.pool, values, evaluated, rows)
        return np.unpackbits(evaluated.view(np.uint8), 1, len(chosen), "little").view(bool)


def longer(table: np.ndarray, rows: int) -> np.ndarray:
    larger = np.zeros((rows, *table.shape[1:]), table.dtype)
    larger[: len(table)] = table
    return larger


@bare_kernel
def _slide_down(pool: np.ndarray, records: np.ndarray) -> int:
    """Close the gaps between rising `records`, and update those. Returns the new end."""
    end = 0
    for i in range(len(records)):
        size = pool[records[i]] + 1
        for j in range(size):
            pool[end + j] = pool[records[i] + j]
        records[i], end = end, end + size
    return end


@inlined
def _first_of(entry: int) -> int:
    """The generator that the lowest bit of an entry stands for."""
    return (entry >> _GROUP) * _GROUP


@kernel
def _evaluate(
    records: np.ndarray, pool: np.ndarray, values: np.ndarray, out: np.ndarray, rows: np.ndarray
) -> None:
    for i in range(len(records)):
        for j in range(records[i] + 1, records[i] + 1 + pool[records[i]]):
            members = pool[j] & _MEMBERS
            while members:
                for word in range(out.shape[1]):
                    out[rows[i], word] ^= values[_first_of(pool[j]) + lowest(members), word]
                members &= members - 1


@inlined
def deaths(pairing: Pairing) -> int:
    return pairing.counters[_DIED]


@inlined
def living(pairing: Pairing) -> int:
    return pairing.counters[_BORN] - pairing.counters[_DIED]


@inlined
def must_pause(pairing: Pairing) -> bool:
    """Whether it is time to listen for Ctrl-C. With large classes a few edges can take seconds."""
    return pairing.counters[_WORK] > _WORK_PER_CALL


@inlined
def charge(pairing: Pairing, work: int) -> None:
    """Count other work towards the next pause, in units of about a nanosecond."""
    pairing.counters[_WORK] += work


@inlined
def eldest(pairing: Pairing, start: int) -> tuple[int, int]:
    """The first living generator from `start` on, and the time of its birth."""
    while pairing.generators[start, _DEATH] != ALIVE:
        start += 1
    return start, pairing.generators[start, _BIRTH]


@inlined
def _root(parents: np.ndarray, u: int) -> int:
    while parents[u] != u:
        parents[u] = parents[parents[u]]
        u = parents[u]
    return u


@inlined
def connected(pairing: Pairing, u: int, v: int) -> bool:
    return _root(pairing.parents, u) == _root(pairing.parents, v)


@inlined
def join(pairing: Pairing, u: int, v: int, time: int) -> int:
    """The class of an edge in no triangle: zero if it joins two components, or a new one."""
    a, b = _root(pairing.parents, u), _root(pairing.parents, v)
    if a == b:
        return new_generator(pairing, time) if has_room(pairing, 1) else FULL
    pairing.parents[a] = b
    pairing.merge_times[pairing.counters[_MERGED]] = time
    pairing.counters[_MERGED] += 1
    return 0


@inlined
def has_room(pairing: Pairing, births: int) -> bool:
    """Whether this many generators fit, which is at most one for each vertex."""
    used, born = pairing.counters[_USED], pairing.counters[_BORN]
    return used + 2 * births <= len(pairing.pool) and born + births < len(pairing.generators)


@inlined
def new_generator(pairing: Pairing, time: int) -> int:
    """Returns the class that holds it alone."""
    generators, pool, counters = pairing.generators, pairing.pool, pairing.counters
    record, born = counters[_USED], counters[_BORN]
    pool[record], pool[record + 1] = 1, born // _GROUP << _GROUP | 1 << born % _GROUP
    generators[born, _BIRTH], generators[born, _DEATH] = time, ALIVE
    counters[_USED] += 2
    counters[_BORN] += 1
    return record


@inner
def equate(pairing: Pairing, first: int, second: int, time: int, cause: int) -> int:
    """Make two classes equal, which ends a bar unless they already are. Returns that class."""
    generators, pool, counters = pairing.generators, pairing.pool, pairing.counters
    boundary = add(pairing, first, second)
    if boundary == 0:
        return first
    if boundary == FULL or counters[_USED] + pool[boundary] >= len(pool):
        return FULL
    last, record, length = 0, counters[_USED], 0
    for j in range(boundary + 1, boundary + 1 + pool[boundary]):
        last = max(last, pool[j])
    bit = highest(last & _MEMBERS)
    for j in range(boundary + 1, boundary + 1 + pool[boundary]):
        pool[record + 1 + length] = entry = pool[j] ^ (pool[j] == last) << bit
        length += entry & _MEMBERS != 0
    pool[record] = length
    counters[_USED] += length + 1
    counters[_DIED] += 1
    youngest = _first_of(last) + bit
    pairing.groups[last >> _GROUP, _DEAD] |= 1 << bit
    generators[youngest, _DEATH], generators[youngest, _STAMP] = time, counters[_DIED]
    generators[youngest, _CAUSE] = cause
    generators[youngest, _SUM] = generators[youngest, _SUM_AT_DEATH] = record if length else 0
    return add(pairing, first, 0)


@inlined
def _dead_in(groups: np.ndarray, entry: int) -> int:
    return entry & groups[entry >> _GROUP, _DEAD]


@inlined
def _is_current(groups: np.ndarray, pool: np.ndarray, record: int) -> bool:
    dead = 0
    for j in range(record + 1, record + 1 + pool[record]):
        dead |= _dead_in(groups, pool[j])
    return dead == 0


@inlined
def add(pairing: Pairing, first: int, second: int) -> int:
    """The sum of two records, in living generators alone."""
    groups, pool = pairing.groups, pairing.pool
    if min(first, second) == FULL:
        return FULL
    if first == second:
        return 0
    if min(first, second) == 0 and _is_current(groups, pool, first + second):
        return first + second
    return _expanded(first, second, pairing.generators, groups, pool, pairing.counters)


@inner
def _expanded(
    first: int,
    second: int,
    generators: np.ndarray,
    groups: np.ndarray,
    pool: np.ndarray,
    counters: np.ndarray,
) -> int:
    # Depth first, bring up to date the sum that each dead generator stands for. Frame 0 is the
    # caller's pair. Any other frame is a dead generator, and how far its record has been checked.
    depth = generators[0, _CHECKED] = 0
    while True:
        a, b = (first, second) if depth == 0 else (generators[generators[depth, _FRAME], _SUM], 0)
        size, stale, i = pool[a] + pool[b], -1, generators[depth, _CHECKED]
        while i < size and stale < 0:
            entry = pool[a + 1 + i] if i < pool[a] else pool[b + 1 + i - pool[a]]
            dead = _dead_in(groups, entry)
            while dead and stale < 0:
                member = _first_of(entry) + lowest(dead)
                dead &= dead - 1
                if generators[member, _STAMP] != counters[_DIED]:
                    generators[member, _STAMP] = counters[_DIED]
                    stale = -1 if _is_current(groups, pool, generators[member, _SUM]) else member
            generators[depth, _CHECKED], i = i, i + 1
        if stale >= 0:
            generators[stale, _STAMP] = -1
            depth += 1
            generators[depth, _FRAME], generators[depth, _CHECKED] = stale, 0
            continue

        start = counters[_USED]
        if start + len(groups) + 1 >= len(pool):
            return FULL
        end = start + 1
        for i in range(size):
            entry = pool[a + 1 + i] if i < pool[a] else pool[b + 1 + i - pool[a]]
            dead = _dead_in(groups, entry)
            end = _accumulate(groups, pool, end, entry ^ dead)
            while dead:
                record = generators[_first_of(entry) + lowest(dead), _SUM]
                dead &= dead - 1
                counters[_WORK] += pool[record]
                for j in range(record + 1, record + 1 + pool[record]):
                    end = _accumulate(groups, pool, end, pool[j])
        length = 0
        for j in range(start + 1, end):
            group = pool[j]
            members, groups[group, _TOTAL] = groups[group, _TOTAL] & _MEMBERS, 0
            pool[start + 1 + length] = group << _GROUP | members
            length += members != 0
        pool[start], result = length, start if length else 0
        counters[_USED] += length + (length > 0)
        if depth == 0:
            return result
        member, depth = generators[depth, _FRAME], depth - 1
        generators[member, _SUM], generators[member, _STAMP] = result, counters[_DIED]


@inlined
def _accumulate(groups: np.ndarray, pool: np.ndarray, end: int, entry: int) -> int:
    """Add an entry to the totals. A group that is new to them is listed at `pool[end]`."""
    pool[end] = group = entry >> _GROUP
    total = groups[group, _TOTAL]
    groups[group, _TOTAL] = total ^ entry & _MEMBERS | 1 << _GROUP
    return end + (total == 0)
