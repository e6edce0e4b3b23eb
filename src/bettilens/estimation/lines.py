"""Lines through groups of rows, as compiled loops: the valley tests draw thousands."""

import numpy as np

from bettilens._util.jit import summing_kernel

_RIDGE = 0.1


@summing_kernel
def centred_columns(points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coordinates of some rows about their mean, one to a row, and their inner products."""
    n, width = len(rows), points.shape[1]
    columns, scatter = np.empty((width, n)), np.empty((width, width))
    for a in range(width):
        total = 0.0
        for i in range(n):
            columns[a, i] = points[rows[i], a]
            total += columns[a, i]
        for i in range(n):
            columns[a, i] -= total / n
        for b in range(a + 1):
            total = 0.0
            for i in range(n):
                total += columns[a, i] * columns[b, i]
            scatter[a, b] = scatter[b, a] = total
    return columns, scatter


@summing_kernel
def whiten(columns: np.ndarray, scatter: np.ndarray) -> None:
    """Divide the columns by the Cholesky factor of their scatter with a ridge. Both are changed."""
    (width, n), trace = columns.shape, 0.0
    for a in range(width):
        trace += scatter[a, a]
    ridge = _RIDGE * trace * max(1 / width, 10 / n) + 1e-300
    for a in range(width):
        for b in range(a + 1):
            rest = scatter[a, b]
            for k in range(b):
                rest -= scatter[a, k] * scatter[b, k]
            scatter[a, b] = factor = rest / scatter[b, b] if b < a else np.sqrt(rest + ridge)
            for i in range(n):
                columns[a, i] = (
                    columns[a, i] - factor * columns[b, i] if b < a else columns[a, i] / factor
                )


@summing_kernel
def discriminant(whitened: np.ndarray, beyond: np.ndarray, count: int) -> np.ndarray:
    """Each row's place on Fisher's line between `count` rows and the rest, fitted without it.

    A line fitted to all rows would find a gap in any cloud with enough dimensions.
    """
    n = whitened.shape[1]
    line, leverage = np.zeros(n), np.zeros(n)
    for a in range(len(whitened)):
        weight = 0.0
        for i in range(n):
            weight += whitened[a, i] * beyond[i]
        for i in range(n):
            line[i] += weight * whitened[a, i]
            leverage[i] += whitened[a, i] * whitened[a, i]
    for i in range(n):
        own = leverage[i] + 1 / n
        line[i] = (line[i] - own * (beyond[i] - count / n)) / (1 - own)
    return line


@summing_kernel
def longest_axis(columns: np.ndarray, scatter: np.ndarray) -> np.ndarray:
    """Each row's place on the first principal axis, by power iteration from the widest column."""
    width, n = columns.shape
    axis, image, line, widest = np.zeros(width), np.zeros(width), np.zeros(n), 0
    for a in range(width):
        widest = a if scatter[a, a] > scatter[widest, widest] else widest
    axis[widest] = 1
    for _ in range(16):
        for a in range(width):
            total = 0.0
            for b in range(width):
                total += scatter[a, b] * axis[b]
            image[a] = total / (scatter[widest, widest] + 1e-300)
        axis, image = image, axis
    for a in range(width):
        for i in range(n):
            line[i] += axis[a] * columns[a, i]
    return line
