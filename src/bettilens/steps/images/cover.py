"""Cover a class with small patches whose nerve has the Betti numbers that the input reads."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from bettilens._util.jit import kernel
from bettilens.estimation.reading import Reading
from bettilens.geometry.distances import pair_distances
from bettilens.geometry.graphs import adjacency
from bettilens.steps.images.hulls import APART, Hulls, Sets
from bettilens.steps.images.image import distinct_pairs
from bettilens.steps.images.nerve import Cover, Nerve

MAX_PATCHES = 2_000
USUAL_PATCHES = 300
_MAX_HOPS = 8


def input_nerve(points: np.ndarray, reading: Reading) -> Nerve | None:
    """The nerve of the best cover that agrees with the reading, if any does."""
    wanted, best = reading.barcode.betti(), None
    for cover in _covers(points.astype(np.float64), reading):
        patches, count = cover.patches, cover.patches.size
        levels = np.where(sharing(patches), 0, APART).astype(np.int8)
        hulls = Hulls(patches, cover.points)
        pairs = hulls.candidates()
        pairs = pairs[levels[*pairs.T] > 0]
        levels[*pairs.T] = levels[*pairs.T[::-1]] = hulls.meet(pairs).levels
        side, found_in = np.zeros(len(points), np.int64), np.zeros((count, count), np.int16)
        nerve = Nerve(cover, side, patches, np.arange(count), levels, found_in)
        if nerve.betti[: len(wanted)] == wanted:
            if all(nerve.confident):
                return nerve
            best = best or nerve
    return best


def sharing(patches: Sets) -> np.ndarray:
    """For each two patches, whether they have a row in common."""
    members = csr_array((np.ones(len(patches.members)), patches.members, patches.starts))
    return (members @ members.T).toarray() > 0


def sets_of(owners: np.ndarray, rows: np.ndarray) -> Sets:
    """The distinct rows of each owner. Every owner up to the last must have one."""
    owners, rows = distinct_pairs(owners, rows)
    return Sets(np.searchsorted(owners, np.arange(owners[-1] + 2)), rows)


def _covers(points: np.ndarray, reading: Reading) -> Iterator[Cover]:
    """The finest cover of the usual size, then coarser ones, then finer ones.

    A patch is the rows nearest to one landmark, with their neighbours.
    """
    found = reading.neighbourhoods
    n, k = found.near.shape
    if k == 0:
        return
    pairs = np.c_[np.arange(n).repeat(k), found.near.ravel()]
    pairs = pairs[np.diff(reading.component[found.rows[pairs]])[:, 0] == 0]
    graph = adjacency(n, *pairs.T)
    graph = (graph + graph.T).tocsr()
    neighbours = np.c_[np.arange(n).repeat(np.diff(graph.indptr)), graph.indices]
    graph.data = pair_distances(found.points, found.rows[neighbours]) + 1e-300
    neighbours = found.rows[neighbours[neighbours[:, 0] < neighbours[:, 1]]]

    stand_in = np.where(found.outlier, found.rows[found.inlier], np.arange(len(points)))

    def landmarks(hops: int) -> np.ndarray:
        return np.flatnonzero(_landmarks(graph.indptr, graph.indices, hops))

    usual = next((h for h in range(1, _MAX_HOPS) if len(landmarks(h)) <= USUAL_PATCHES), _MAX_HOPS)
    # One pinhole between the rows lets a void out, and larger patches leave fewer.
    coarser = 3 if any(reading.barcode.betti()[2:]) else 1
    for hops in (*range(usual, usual + coarser + 1), *range(usual - 1, 0, -1)):
        if len(chosen := landmarks(hops)) > MAX_PATCHES:
            return
        nearest = dijkstra(graph, indices=chosen, min_only=True, return_predecessors=True)[2]
        cell = np.searchsorted(chosen, nearest)
        home = np.where(found.outlier, -1, cell[found.inlier])
        rows = np.flatnonzero(home >= 0)
        patches = sets_of(
            np.r_[home[rows], cell[pairs[:, 0]]], np.r_[rows, found.rows[pairs[:, 1]]]
        )
        yield Cover(points, patches, home, stand_in, neighbours, reading.coarse is not None)


@kernel
def _landmarks(starts: np.ndarray, ends: np.ndarray, hops: int) -> np.ndarray:
    """Take each vertex in turn that is more than `hops` from all those taken before."""
    n = len(starts) - 1
    away, queue = np.full(n, hops + 1), np.empty(n, np.int64)
    for root in range(n):
        if away[root] > hops:
            away[root], queue[0], head, tail = 0, root, 0, 1
            while head < tail:
                a = queue[head]
                head += 1
                for b in ends[starts[a] : starts[a + 1]]:
                    if away[a] + 1 < away[b]:
                        away[b], queue[tail] = away[a] + 1, b
                        tail += 1
    return away == 0
