"""A test, in one pass by rows, that a matrix of distances needs no mending."""

from functools import lru_cache

import numpy as np

from bettilens._util.jit import bare_kernel
from bettilens._util.parallel import row_runner
from bettilens._util.simd import STRETCH, fetch_stretch

_INFINITY = 0x7FF0000000000000  # as integers, negative floats and NaN come after it
_STIR = 0x9E3779B1  # or the two halves of a number such as 0.3 would nearly cancel


def is_clean(distances: np.ndarray, threads: int) -> bool:
    """Whether a square matrix is symmetric and has a zero diagonal, no NaN and nothing negative.

    Reading a large matrix by columns is slow, so symmetry is tested as Freivalds tests a product:
    for random a and b, aMb equals bMa, here on 32-bit digests of the entries, modulo 2**64.
    """
    n = len(distances)
    with row_runner(n, threads) as by_rows:
        parts = by_rows(_weigh, distances.view(np.uint64), *_weights(n))
    balances, invalid = zip(*parts, strict=True)
    return not (sum(balances) % (1 << 64) or any(invalid) or distances.diagonal().any())


@lru_cache(8)
def _weights(n: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1 << 32, size=(2, n), dtype=np.uint32)


@bare_kernel
def _weigh(
    bits: np.ndarray, a: np.ndarray, b: np.ndarray, first: int, stop: int
) -> tuple[np.uint64, np.uint64]:
    balance = signs = np.uint64(0)
    for u in range(first, stop):
        by_a = by_b = np.uint64(0)
        for left in range(0, len(bits), STRETCH):
            row, on_a, on_b = bits[u, left : left + STRETCH], a[left:], b[left:]
            fetch_stretch(bits, (u + 1) * len(bits) + left, len(row))
            for v in range(len(row)):
                signs |= row[v] | np.uint64(_INFINITY) - row[v]
                digest = np.uint32(row[v] + (row[v] >> np.uint64(32)) * np.uint64(_STIR))
                by_a, by_b = by_a + np.uint64(digest) * on_a[v], by_b + np.uint64(digest) * on_b[v]
        balance += b[u] * by_a - a[u] * by_b
    return balance, signs >> np.uint64(63)
