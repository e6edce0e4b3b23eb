"""Exact H0 and H1 of a distance matrix, with a visit to only the few edges that can matter.

Those are the edges whose lunes may be empty, and the edges that share a triangle with a marked one.
All others have class zero and end no loop, so they enter in bulk, a band of lengths at a time.

Within a band an edge is unseen until a visit needs it. If it is then overdue it enters at once, and
otherwise it goes into the queue. No unseen edge shares a triangle with one whose class is not zero,
so a visit finds every vertex of its lune that matters.

In a small cloud, or one whose bars all end early, it is quicker to visit every edge.
"""

import numpy as np

from bettilens._util.jit import bare_kernel, inlined
from bettilens._util.parallel import Runner, row_runner
from bettilens._util.simd import WORDS, both, load, lowest, occupied, prefetch
from bettilens.geometry.graphs import MAX_EDGES
from bettilens.geometry.triangle import Triangle
from bettilens.persistence.filtration import edges_up_to, estimated_edges, last_scale
from bettilens.persistence.kernel.bands import Band, Schedule, open_band
from bettilens.persistence.kernel.births import possible_births
from bettilens.persistence.kernel.bitrows import NONE, add_loops, edge_of, ends, flip, has, no_edges
from bettilens.persistence.kernel.edge_queue import (
    NOTHING,
    EdgeQueue,
    births_left,
    cancel,
    done,
    due,
    peek,
    put,
    room,
)
from bettilens.persistence.kernel.lengths import NEVER, Lengths, index_of, measure
from bettilens.persistence.kernel.lunes import Complex, classify, marked_in_lune, plain_in_lune
from bettilens.persistence.kernel.marks import home_slot, refresh
from bettilens.persistence.kernel.pairing import ALIVE, FULL, Pairing, connected, living
from bettilens.persistence.kernel.sparse import GraphHomology

# Planning the visits costs as much as a visit to this many edges, and this share of all pairs.
_PLANNING_EDGES, _PLANNING_SHARE = 17_000, 0.2
_VISITS_PER_CALL = 1 << 17
_FINISHED, _PAUSED, _CROWDED = range(3)


def dense_bars(
    distances: Triangle, cutoff: float, maxdim: int, threads: int
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The bars of H0, and of H1 if `maxdim` allows, with those of length zero still among them.
    Then the edges that begin and end them, as in `Barcode.edges`."""
    n, end = distances.n, last_scale(distances, cutoff)
    pairs = n * (n - 1) // 2
    few = min(_PLANNING_EDGES + _PLANNING_SHARE * pairs, MAX_EDGES)
    if estimated_edges(distances, end) <= few:
        homology = GraphHomology(edges_up_to(distances, end, pairs))
        return [homology.components, homology.loops][: maxdim + 1], homology.edges()[: maxdim + 1]
    with row_runner(n, threads) as by_rows:
        times = _pair(*measure(distances, end, by_rows), maxdim, by_rows).times()
    bars, edges = np.empty(times.shape), np.empty((*times.shape, 2), np.int64)
    _decode(times, distances, bars, edges)
    return [bars[:n], bars[n:]][: maxdim + 1], [edges[:n], edges[n:]][: maxdim + 1]


@bare_kernel
def _decode(times: np.ndarray, distances: Triangle, bars: np.ndarray, edges: np.ndarray) -> None:
    for i in range(len(times)):
        for end in range(2):
            u, v = ends(times[i, end])
            if times[i, end] == ALIVE:
                u, v, bars[i, end] = NONE, NONE, np.inf if end else 0.0
            else:
                bars[i, end] = distances.values[distances.starts[u] + v]
            edges[i, end, 0], edges[i, end, 1] = u, v


def _pair(lengths: Lengths, sample: np.ndarray, maxdim: int, by_rows: Runner) -> Pairing:
    n, graphs = len(lengths.starts), no_edges(len(lengths.starts), 4)
    edges, band, schedule = Complex.start(*graphs[:2]), Band(*graphs[2:]), Schedule(n, sample)
    add_loops(band.after, n)
    births, birth_levels = possible_births(lengths, by_rows)
    level, taken = -1, 0
    while level < NEVER - 1 and (taken < len(births) or living(edges.pairing)):
        refresh(edges.marks, edges.pairing)
        end = schedule.next_level()
        until = int(birth_levels.searchsorted(end, "right"))
        whole = schedule.is_busy(end)
        queue = open_band(band, end, whole, edges, births[taken:until], lengths, by_rows)
        spare = room(queue)
        while (status := _visit(edges, queue, lengths, band)) in (_PAUSED, FULL):
            edges = edges.renewed() if status == FULL else edges
        if maxdim == 0 and len(edges.pairing.merges) == n - 1:
            break
        if status == _CROWDED:
            band.after[:] = edges.rows
            schedule.cut_short(lengths.levels[ends(due(queue, lengths) >> 1)])
        else:
            level, taken = end, until
            schedule.passed(level, int(spare - room(queue)), edges.marks.marked)
    return edges.pairing


@bare_kernel
def _visit(edges: Complex, queue: EdgeQueue, lengths: Lengths, band: Band) -> int:
    """Work through the queue, or until the caller must step in. Returns which it was."""
    n, blocks = len(edges.rows), (1 << edges.rows.shape[1] // WORDS) - 1
    for _ in range(_VISITS_PER_CALL):
        item = due(queue, lengths)
        if item == NOTHING or not (births_left(queue) or living(edges.pairing)):
            return _FINISHED
        if room(queue) < 2 * n:
            return _CROWDED
        prefetch(edges.marks.table, home_slot(edges.marks.table, peek(queue, 4) >> 1))
        u, v = ends(item >> 1)
        may_be_born, marked = item & 1, marked_in_lune(edges, u, v, blocks)
        if may_be_born or (marked and living(edges.pairing)):
            plain = plain_in_lune(edges, u, v, blocks, marked)
            if plain == NONE and (marked or connected(edges.pairing, u, v)):
                plain = _expose_lune(edges, queue, lengths, band, u, v)
            if classify(edges, u, v, plain, marked, item >> 1) == FULL:
                return FULL
            if not living(edges.pairing):
                cancel(queue, band.unseen)
        flip(edges.rows, u, v)
        done(queue)
    return _PAUSED


@inlined
def _expose_lune(
    edges: Complex, queue: EdgeQueue, lengths: Lengths, band: Band, u: int, v: int
) -> int:
    """See the edges that share a triangle with the one that is due, until a plain vertex shows."""
    words = band.after.shape[1]
    for _ in range(2):
        u, v = v, u
        for block in range(0, words, WORDS):
            unseen = load(band.unseen, u * words + block)
            filled = occupied(both(unseen, load(band.after, v * words + block)))
            _prefetch_lengths(lengths, band, u, v, block, filled)
            while filled:
                word = block + lowest(filled)
                filled &= filled - 1
                todo = band.unseen[u, word] & band.after[v, word]
                while todo:
                    w = 64 * word + lowest(todo)
                    todo &= todo - 1
                    flip(band.unseen, u, w)
                    if not put(queue, lengths, edge_of(u, w) << 1):
                        flip(edges.rows, u, w)
                        if has(edges.rows, v, w):
                            return w
    return NONE


@inlined
def _prefetch_lengths(
    lengths: Lengths, band: Band, u: int, v: int, block: int, filled: int
) -> None:
    """The lengths lie far apart in memory, and the heap would wait for each in turn."""
    while filled:
        word = block + lowest(filled)
        filled &= filled - 1
        todo = band.unseen[u, word] & band.after[v, word]
        while todo:
            prefetch(lengths.exact, index_of(lengths, edge_of(u, 64 * word + lowest(todo))))
            todo &= todo - 1
