"""How far an edge runs along the cloud, and how far across it."""

import numpy as np

from bettilens._util.jit import summing_kernel


@summing_kernel
def alignments(
    points: np.ndarray, near: np.ndarray, u: np.ndarray, v: np.ndarray, enough: float
) -> np.ndarray:
    """For each edge `(u, v)`, the largest cosine between its line and a step from either end to
    one of the further half of that end's neighbours. The search stops at `enough`."""
    out, k = np.empty(len(u)), near.shape[1]
    for i in range(len(u)):
        best = 0.0
        for j in range(2 * (k - k // 2)):
            x = u[i] if j & 1 else v[i]
            y, z = u[i] + v[i] - x, near[x, k - 1 - j // 2]
            product, edge, step = 0.0, 0.0, 0.0
            for axis in range(points.shape[1]):
                a, b = points[y, axis] - points[x, axis], points[z, axis] - points[x, axis]
                product, edge, step = product + a * b, edge + a * a, step + b * b
            if step > 0:
                best = max(best, product * product / (edge * step))
            if best >= enough * enough:
                break
        out[i] = min(np.sqrt(best), enough)
    return out
