"""Short cycles in a graph, one through each of some edges."""

import heapq

import numpy as np

from bettilens._util.jit import kernel
from bettilens.steps.skeleton import by_vertex


def shortest_cycles(
    n: int, edges: np.ndarray, lengths: np.ndarray, closing: np.ndarray, ranks: np.ndarray
) -> list[np.ndarray]:
    """For the i-th closing edge, the edges in order round its shortest cycle.

    Besides that edge, the cycle uses only those whose rank is below i.
    """
    u, v = np.ascontiguousarray(edges.T, np.int64)
    path, stops = _cycles(*by_vertex(n, u, v), u, v, lengths, closing, ranks)
    return np.split(path, stops)[:-1]


@kernel
def _cycles(
    starts: np.ndarray,
    far_ends: np.ndarray,
    numbers: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    lengths: np.ndarray,
    closing: np.ndarray,
    ranks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    n = len(starts) - 1
    seen, distance, through = np.full(n, -1), np.empty(n), np.empty(n, np.int64)
    path, stops = [np.int64(0) for _ in range(0)], np.empty(len(closing), np.int64)
    for i, edge in enumerate(closing):
        seen[u[edge]], distance[u[edge]] = i, 0.0
        heap = [(0.0, u[edge])]
        while heap:
            reach, a = heapq.heappop(heap)
            if a == v[edge]:
                break
            for j in range(starts[a], starts[a + 1]):
                b, via = np.int64(far_ends[j]), numbers[j]
                further = reach + lengths[via]
                if via != edge and ranks[via] < i and (seen[b] != i or further < distance[b]):
                    seen[b], distance[b], through[b] = i, further, via
                    heapq.heappush(heap, (further, b))
        path.append(edge)
        a = v[edge]
        while a != u[edge] and seen[a] == i:
            path.append(through[a])
            a = u[through[a]] + v[through[a]] - a
        stops[i] = len(path)
    return np.array(path), stops
