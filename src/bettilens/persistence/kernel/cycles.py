"""A closed surface of triangles round a void.

A void is born with two triangles on one edge, whose other sides form a square. The surface is those
two and a filling of the square, found as in the column reduction of a boundary matrix. A column's
last edge is removed by a triangle if it has a lune, and else by the square that ended its loop.
"""

from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from bettilens.persistence.kernel.bitrows import NONE, VERTEX_BITS, VERTEX_MASK
from bettilens.persistence.kernel.positions import positions_of
from bettilens.persistence.kernel.stars import VERTEX
from bettilens.persistence.kernel.triangles import Triangles


class _Column(NamedTuple):
    """Triangles, their boundary, and the edge that will be its last once it is reduced.

    The heap holds the negatives of the boundary's edges, and of some that have left it.
    """

    triangles: set[int]
    boundary: set[int]
    heap: list[int]
    pivot: int

    def add(self, triangles: set[int], boundary: set[int]) -> None:
        self.triangles.symmetric_difference_update(triangles)
        self.boundary.symmetric_difference_update(boundary)
        for edge in boundary & self.boundary:
            heappush(self.heap, -edge)

    def last(self) -> int:
        while self.heap and -self.heap[0] not in self.boundary:
            heappop(self.heap)
        return -self.heap[0] if self.heap else NONE


def surfaces(triangles: Triangles, squares: np.ndarray, births: list[int]) -> list[set[int]]:
    """A cycle for the key of each triangle that started a void. It has no later edge.

    Each triangle of a cycle is given as the position of an edge and then the opposite vertex.
    """
    edges, first = triangles.edges, triangles.first[: (max(births) >> VERTEX_BITS) + 2]
    (with_lune,) = np.nonzero(np.diff(first))
    apex, sides = np.full(len(first), NONE), np.empty((len(first), 2), np.int64)
    apex[with_lune] = triangles.centres[first[with_lune]] & VERTEX
    for side, ends in zip(sides.T, (edges.u, edges.v), strict=True):
        side[with_lune] = positions_of(edges, ends[with_lune], apex[with_lune])
    square_of = dict(zip(squares[:, 0].tolist(), squares[:, 1:].tolist(), strict=True))

    def square(edge: int, a: int, b: int, pivot: int) -> _Column:
        boundary = positions_of(edges, [edges.u[edge], edges.v[edge]] * 2, [a, a, b, b])
        keys = {edge << VERTEX_BITS | a, edge << VERTEX_BITS | b}
        return _Column(keys, set(boundary.tolist()), sorted((-boundary).tolist()), pivot)

    reduced: dict[int, _Column] = {}
    cycles = []
    for key in births:
        stack = [square(key >> VERTEX_BITS, apex.item(key >> VERTEX_BITS), key & VERTEX_MASK, NONE)]
        cycles.append(stack[0].triangles)
        while stack:
            column = stack[-1]
            if (last := column.last()) == column.pivot:
                reduced[last] = stack.pop()
            elif (w := apex.item(last)) != NONE:
                column.add({last << VERTEX_BITS | w}, {last, *sides[last].tolist()})
            elif last in reduced:
                column.add(reduced[last].triangles, reduced[last].boundary)
            else:
                edge, a, b = square_of[last]
                stack.append(square(edge, a, b, last))
    return cycles
