"""Bounded scores of two representations, and how far each row moved between them.

All take the distances between the same rows, as `rtd.scaled_distances` gives them.
"""

import numpy as np
from scipy.spatial.distance import squareform
from scipy.stats import rankdata

from bettilens._util.checks import condensed_size
from bettilens._util.jit import summing_kernel
from bettilens.comparison.rtd import RESOLUTION
from bettilens.geometry.triangle import Triangle
from bettilens.persistence.kernel.dense import dense_bars

_BLOCK = 32  # rows that are sorted at once


def merging_pairs(distances: np.ndarray) -> np.ndarray:
    """The positions of the pairs that end the bars of H0: a minimum spanning tree."""
    triangle = Triangle.condensed(distances, condensed_size(len(distances)) or 0)
    _, (edges,) = dense_bars(triangle, np.inf, 0, 1)
    u, v = edges[:-1, 1].T
    return triangle.starts[u] + v


def nts(w: np.ndarray, v: np.ndarray, pairs: np.ndarray | None = None) -> float:
    """Normalized topological similarity, after Wang and Hu (arXiv:2606.06342): the rank correlation
    of the two lengths of the `merging_pairs` of either side, which may be given."""
    pairs = np.unique(np.r_[merging_pairs(w), merging_pairs(v)] if pairs is None else pairs)
    a, b = _centred_ranks(w[pairs]), _centred_ranks(v[pairs])
    return _cosine(a, b) if a.any() and b.any() else float(a.any() == b.any())


def _centred_ranks(lengths: np.ndarray) -> np.ndarray:
    """Lengths that differ by rounding alone are tied."""
    ordered = np.sort(lengths)
    firsts = ordered[np.r_[True, np.diff(ordered) > RESOLUTION * ordered[1:]]]
    return rankdata(np.searchsorted(firsts, lengths, "right")) - (len(lengths) + 1) / 2


def centred_products(distances: np.ndarray) -> np.ndarray:
    """The inner products of the centred rows, flattened, and scaled to a norm of 1."""
    products = squareform(-np.square(distances / distances.max()), checks=False)
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    products /= np.linalg.norm(products)
    return products.reshape(-1)


def cka(w: np.ndarray, v: np.ndarray) -> float:
    """Linear centred kernel alignment (Kornblith, Norouzi, Lee and Hinton, arXiv:1905.00414)."""
    n = condensed_size(len(w)) or 0
    products, sums = _squared_moments(w, v, 1 / w.max(), 1 / v.max(), n)
    totals = sums.sum(axis=1)
    (ww, wv), (_, vv) = products - 2 / n * sums @ sums.T + np.outer(totals, totals) / n**2
    return float(np.clip(wv / np.sqrt(ww * vv), -1, 1))


@summing_kernel
def _squared_moments(
    w: np.ndarray, v: np.ndarray, p: float, q: float, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """For the two n by n matrices of the squares of `p * w` and `q * v`, which are never formed:
    their inner products, and the sums of their rows."""
    sums, start = np.zeros((2, n)), 0
    first, second = sums[0], sums[1]
    aa = ab = bb = 0.0
    for i in range(n):
        size, own_first, own_second = n - 1 - i, 0.0, 0.0
        ws, vs, later_first, later_second = w[start:], v[start:], first[i + 1 :], second[i + 1 :]
        for j in range(size):
            a, b = (p * ws[j]) ** 2, (q * vs[j]) ** 2
            aa, ab, bb = aa + a * a, ab + a * b, bb + b * b
            own_first, own_second = own_first + a, own_second + b
            later_first[j] += a
            later_second[j] += b
        first[i] += own_first
        second[i] += own_second
        start += size
    return np.array([[2 * aa, 2 * ab], [2 * ab, 2 * bb]]), sums


def _cosine(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.clip(a @ b / np.sqrt((a @ a) * (b @ b)), -1, 1))


def displacements(w: np.ndarray, v: np.ndarray) -> np.ndarray:
    """For each row, the mean change in its distances to its neighbours on either side.

    The k-th neighbour weighs 1/k, so the nearest ten count about as much as the next ninety: a row
    that leaves alone and one that leaves with its neighbours both show.
    """
    sides = squareform(w, checks=False), squareform(v, checks=False)
    n = len(sides[0])
    weights, totals = np.r_[0, 1 / np.arange(1, n)], np.zeros(n)
    low_bits = (1 << n.bit_length()) - 1
    for top in range(0, n, _BLOCK):
        blocks = [side[top : top + _BLOCK] for side in sides]
        changes = np.abs(blocks[0] - blocks[1])
        changes *= changes > RESOLUTION
        for block in blocks:
            # With its column in a distance's last bits, a sort does the work of the slower argsort.
            keys = block.view(np.int64)
            keys &= ~low_bits
            keys |= np.arange(n)
            keys.sort()
            keys &= low_bits
            keys += n * np.arange(len(keys))[:, None]
            totals[top : top + _BLOCK] += changes.take(keys) @ weights
    return totals / (2 * weights.sum())
