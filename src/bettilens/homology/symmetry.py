"""A test, in one pass by rows, that a matrix of distances needs no mending."""

from functools import lru_cache

import numpy as np

from bettilens.homology.threads import row_runner
from bettilens.jit import bare_kernel

_INFINITY = 0x7FF0000000000000  # as integers, negative floats and NaN come after it


def is_clean(distances: np.ndarray, threads: int) -> bool:
    """Whether a square matrix is symmetric and has a zero diagonal, no NaN and nothing negative.

    Reading a large matrix by columns is slow, so symmetry is tested as Freivalds tests a product:
    for random a and b, aMb equals bMa, here on the entries' bits and modulo 2**64.
    """
    n = len(distances)
    with row_runner(n, threads) as by_rows:
        parts = by_rows(_weigh, distances.view(np.uint64), *_weights(n))
    balances, largest = zip(*parts, strict=True)
    symmetric = sum(balances) % (1 << 64) == 0
    return symmetric and max(largest) <= _INFINITY and not distances.diagonal().any()


@lru_cache(8)
def _weights(n: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1 << 63, size=(2, n), dtype=np.uint64)


@bare_kernel
def _weigh(
    bits: np.ndarray, a: np.ndarray, b: np.ndarray, first: int, stop: int
) -> tuple[np.uint64, np.uint64]:
    balance = largest = np.uint64(0)
    for u in range(first, stop):
        row, by_a, by_b = bits[u], np.uint64(0), np.uint64(0)
        for v in range(len(row)):
            largest = max(largest, row[v])
            mixed = row[v] ^ row[v] >> np.uint64(26) ^ row[v] >> np.uint64(52)
            by_a, by_b = by_a + mixed * a[v], by_b + mixed * b[v]
        balance += b[u] * by_a - a[u] * by_b
    return balance, largest
