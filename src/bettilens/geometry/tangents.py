"""The directions in which a cloud runs at each point, and the edges that run across them."""

import numpy as np

from bettilens._util.jit import kernel
from bettilens._util.simd import WORDS
from bettilens._util.simd_search import largest_product

_SLIGHT = 0.1  # a direction with this share of a neighbourhood's variance counts half


@kernel
def tangent_frames(steps: np.ndarray) -> np.ndarray:
    """Turn each point's steps to its neighbours, in place, into about one unit vector for each
    direction in which they spread, and short ones for the rest: Gram-Schmidt with a ridge."""
    n, k, width = steps.shape
    for i in range(n):
        ridge = 1e-300
        for a in range(k):
            for axis in range(width):
                ridge += _SLIGHT * steps[i, a, axis] ** 2
        for a in range(k):
            for b in range(a + 1):
                product = 0.0
                for axis in range(width):
                    product += steps[i, a, axis] * steps[i, b, axis]
                factor = product if b < a else 1 - 1 / np.sqrt(product + ridge)
                for axis in range(width):
                    steps[i, a, axis] -= factor * steps[i, b, axis]
    return steps


@kernel
def lengthen_sideways(
    points: np.ndarray,
    near: np.ndarray,
    chosen: np.ndarray,
    pairs: np.ndarray,
    lengths: np.ndarray,
    along: float,
) -> None:
    """Multiply each length above 1 by the factor by which the edge's cosine is short of `along`.

    That cosine is the largest between the edge's line and a step from either end to one of the
    further half of that end's neighbours. `pairs` index into `chosen`, and that into `points`.
    """
    k, width = near.shape[1], points.shape[1]
    steps, edge = np.zeros((len(chosen), width, WORDS), np.float32), np.empty(width, np.float32)
    for vertex in range(len(chosen)):
        x = chosen[vertex]
        for j in range(min(k - k // 2, WORDS)):
            z, square = near[x, k - 1 - j], 0.0
            for axis in range(width):
                square += (points[z, axis] - points[x, axis]) ** 2
            unit = 1 / np.sqrt(square) if square > 0 else 0.0
            for axis in range(width):
                steps[vertex, axis, j] = (points[z, axis] - points[x, axis]) * unit
    for i in range(len(pairs)):
        if lengths[i] > 1:
            u, v, square = pairs[i, 0], pairs[i, 1], 0.0
            for axis in range(width):
                edge[axis] = step = points[chosen[v], axis] - points[chosen[u], axis]
                square += step * step
            enough = along * np.sqrt(square)
            best = largest_product(steps, u * width * WORDS, edge, width)
            if best < enough:
                best = max(best, largest_product(steps, v * width * WORDS, edge, width))
                lengths[i] *= enough / min(best, enough)
