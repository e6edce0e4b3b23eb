"""Add one edge to a flag filtration, and see what that does to H2.

The edge is glued in along the suspension of its lune. So each component of the lune, after the
first, ends a loop or starts a void, and only a loop in the lune can end a void. Nearly every lune
is a cone, or is shown to have no loop by a few operations on bit rows, and then no triangle is
looked at.
"""

from typing import NamedTuple

import numpy as np

from bettilens._util.jit import bare_kernel, inlined_early
from bettilens._util.simd import bit_count
from bettilens.persistence.kernel.bitrows import (
    VERTEX_BITS,
    VERTEX_MASK,
    add_edge,
    add_loops,
    first_in,
    meet,
    minus,
    no_edges,
)
from bettilens.persistence.kernel.pairing import (
    FULL,
    Pairing,
    charge,
    eldest,
    equate,
    has_room,
    living,
    longer,
    must_pause,
    new_generator,
)
from bettilens.persistence.kernel.positions import Positions, ends_of
from bettilens.persistence.kernel.stars import FREE, ROOT, VERTEX, central, cover
from bettilens.persistence.kernel.triangles import (
    HORIZON,
    Triangles,
    parent_of,
    push,
    push_other_faces,
    renewed,
    stacked_class,
)

_LUNE, _REST, _BUILT, _STAR, _LINK, _SPARE = range(FREE, FREE + 6)  # rows, counted from the end
_ADDED, _COVERED, _SQUARES, _ELDEST = range(4)  # counters: two of edges, a square, a generator
_WORK = 32  # of a few passes over one block


class Growth(NamedTuple):
    """The graph so far.

    Attributes:
        rows: Its bit rows, in which each vertex is its own neighbour, and then some spare ones.
        blocks: For each vertex, the mask of the blocks that its neighbours occupy.
        squares: As `GraphHomology.squares` gives them, and a last row that never comes.
        scratch: An integer for each vertex.
    """

    rows: np.ndarray
    blocks: np.ndarray
    squares: np.ndarray
    scratch: np.ndarray
    counters: np.ndarray


def pair_voids(n: int, edges: Positions, squares: np.ndarray) -> tuple[Triangles, Pairing]:
    """Add all the edges. The pairing's times are keys of triangles."""
    (rows,), count = no_edges(n, 1, _SPARE), len(edges.u)
    add_loops(rows, n)
    blocks, squares = np.zeros(n, np.int64), np.vstack([squares, [count] * 4])
    graph = Growth(rows, blocks, squares, np.empty(n, np.int64), np.zeros(4, np.int64))
    centres = np.empty(2 * count + n, np.int64)
    triangles = Triangles.start(edges, np.empty(count + 1, np.int32), centres)
    triangles.first[0], pairing = 0, Pairing.start(n)
    while _insert_all(graph, triangles, pairing) == FULL:
        used = triangles.first[graph.counters[_COVERED]]
        if used + n > len(centres):
            centres = longer(centres, 2 * len(centres))
            triangles = triangles._replace(centres=centres)
        elif pairing.needs_cleaning:
            pairing = _cleaned(pairing, triangles.known, centres[:used])
        else:
            triangles, pairing = renewed(triangles, pairing)
    return triangles, pairing


def _cleaned(pairing: Pairing, known: np.ndarray, centres: np.ndarray) -> Pairing:
    """Sums that are out of date fill most of the pool when many voids are open at once."""
    roots = np.flatnonzero(centres >> VERTEX_BITS)
    pairing, records = pairing.cleaned(np.r_[known[:, 1], centres[roots] >> VERTEX_BITS])
    known[:, 1] = records[: len(known)]
    centres[roots] = records[len(known) :] << VERTEX_BITS | centres[roots] & VERTEX_MASK
    return pairing


@bare_kernel
def _insert_all(graph: Growth, triangles: Triangles, pairing: Pairing) -> int:
    """Returns `FULL` if the caller must step in. The edge is then tried again."""
    rows, counters, first, centres = graph.rows, graph.counters, triangles.first, triangles.centres
    lune = len(rows) - _LUNE
    for edge in range(counters[_ADDED], len(first) - 1):
        counters[_ADDED], start = edge, int(np.int64(first[edge]))
        u, v = ends_of(triangles.edges, edge)
        if must_pause(pairing) or start + len(graph.blocks) > len(centres):
            return FULL
        blocks = meet(rows, lune, u, v, graph.blocks[u] & graph.blocks[v])
        charge(pairing, _WORK * (1 + bit_count(blocks)))
        if counters[_COVERED] == edge:
            end = start
            if blocks:
                w = central(rows, lune, blocks) if living(pairing) else first_in(rows, lune, blocks)
                end = cover(rows, lune, blocks, w, centres, start)
                charge(pairing, (end - start) ** 2)
            if end > start + 1 and _start_voids(graph, triangles, pairing, edge, end) == FULL:
                return FULL
            # While no void is open, no class will be asked for, and one vertex is enough to keep.
            first[edge + 1] = end if living(pairing) else min(end, start + 1)
            counters[_COVERED] = edge + 1
        may_end = first[edge + 1] > start + 1
        if may_end and _end_voids(graph, triangles, pairing, edge, blocks) == FULL:
            return FULL
        add_edge(rows, graph.blocks, u, v)
    return 0


@inlined_early
def _start_voids(graph: Growth, triangles: Triangles, pairing: Pairing, edge: int, end: int) -> int:
    """Components of the lune that end a loop together form one group. Each group but the first
    starts a void, whose generator is the class of its roots' triangles.

    A group is known by the place of its first root in `centres`.
    """
    centres, groups, squares = triangles.centres, graph.scratch, graph.squares
    start, roots = triangles.first[edge], 0
    for at in range(start, end):
        groups[centres[at] & VERTEX] = at
        roots += centres[at] & ROOT != 0
    if roots == 1:
        return 0
    if not has_room(pairing, roots):
        return FULL
    while squares[graph.counters[_SQUARES], 1] == edge:
        a = b = 0  # the groups of the square's two vertices
        for side in range(2, 4):
            parent, x = squares[graph.counters[_SQUARES], side], -1
            while parent != x:
                x, parent = parent, parent_of(triangles, edge, parent) & VERTEX
            a, b = b, groups[x]
        for at in range(start, end):
            if groups[centres[at] & VERTEX] == max(a, b):
                groups[centres[at] & VERTEX] = min(a, b)
        graph.counters[_SQUARES] += 1
    for at in range(start + 1, end):
        w = centres[at] & VERTEX
        if groups[w] < at:
            centres[at] |= centres[groups[w]] >> VERTEX_BITS << VERTEX_BITS
        elif centres[at] & ROOT:
            centres[at] |= new_generator(pairing, edge << VERTEX_BITS | w) << VERTEX_BITS
    return 0


@inlined_early
def _end_voids(
    graph: Growth, triangles: Triangles, pairing: Pairing, edge: int, blocks: int
) -> int:
    """Build the lune up a vertex at a time. Where a vertex's link in the part that is built has a
    further component, the edge to that may close a loop, and its tetrahedron may end a void."""
    rows, found, top = graph.rows, graph.scratch, len(graph.rows)
    lune, rest, built, star, link = top - _LUNE, top - _REST, top - _BUILT, top - _STAR, top - _LINK
    left = meet(rows, rest, lune, lune, blocks)
    for at in range(triangles.first[edge], triangles.first[edge + 1]):
        w = triangles.centres[at] & VERTEX
        minus(rows, built, lune, rest, blocks)
        todo = 0 if triangles.centres[at] & ROOT else meet(rows, star, rest, w, left)
        left = minus(rows, rest, rest, w, left)
        while todo:
            y = first_in(rows, star, todo)
            charge(pairing, _WORK * bit_count(blocks))
            count = cover(rows, link, meet(rows, link, built, y, blocks), w, found, 0)
            for i in range(1, count):
                if found[i] & ROOT and living(pairing):
                    graph.counters[_ELDEST], birth = eldest(pairing, graph.counters[_ELDEST])
                    triangles.counters[HORIZON] = birth >> VERTEX_BITS << VERTEX_BITS
                    key = edge << VERTEX_BITS | y
                    depth = push(triangles, 0, key)
                    depth = push_other_faces(triangles, depth, edge, y, found[i] & VERTEX)
                    boundary = stacked_class(triangles, pairing, depth)
                    if boundary and equate(pairing, boundary, 0, key, 0) == FULL:
                        return FULL
            rows[built, y >> 6] |= 1 << (y & 63)
            todo = minus(rows, star, star, built, todo)
    return 0
