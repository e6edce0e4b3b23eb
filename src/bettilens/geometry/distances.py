"""Euclidean distance matrices that are as fast as a matrix product and as exact as a difference."""

import numpy as np
from scipy.linalg.lapack import dpstrf

from bettilens._util.jit import bare_kernel, summing_kernel
from bettilens._util.parallel import row_runner
from bettilens.geometry.triangle import Triangle

# Up to this width, and for small clouds, differences are no slower than a matrix product.
_DIRECT_WIDTH = 24
_DIRECT_WORK = 1 << 22
# A squared distance below this share of the squared norms has lost digits to cancellation.
_CANCELLED = 1e-3
# Products are taken in blocks, so that nothing but the result is large.
_BLOCK_ROWS, _BLOCK_COLUMNS = 64, 128


def magnitude(points: np.ndarray) -> float:
    """A power of two near the largest coordinate. Dividing by it is exact, and squares then fit."""
    return float(np.ldexp(1.0, np.frexp(max(points.max(), -points.min()))[1] - 1))


def euclidean(points: np.ndarray, threads: int = 1) -> Triangle:
    """The distances between the rows of a float32 or float64 array, computed in float64."""
    n, out = len(points), Triangle.empty(len(points))
    bounds = np.array([points.min(axis=0), points.max(axis=0)])
    (varying,) = (bounds[0] != bounds[1]).nonzero()
    if len(varying) == 0:
        out.values[:] = 0
        return out
    scale = max(magnitude(bounds[:, varying]), np.finfo(float).tiny)
    if len(varying) <= max(_DIRECT_WIDTH, _DIRECT_WORK // (n * n)):
        padded = np.zeros((len(varying) + 3 & -4, n))
        np.divide(points.T[varying], scale, out=padded[: len(varying)], dtype=np.float64)
        with row_runner(n, threads) as by_rows:
            by_rows(_differences, padded, scale, out)
        return out

    points, norms = np.require(points, requirements=["C", "W"]), np.zeros(n)
    # The origin moves to values from the data, so that whole numbers stay whole and ties stay ties.
    sample = points[:: max(n // 16, 1)]
    origin = np.sort(sample, axis=0)[len(sample) // 2]
    height, width = max(_BLOCK_ROWS, n // 32), max(_BLOCK_COLUMNS, n // 8)
    buffers = np.empty(n * min(width, len(varying))), np.empty(n * height)
    for left in range(0, len(varying), width):
        columns = varying[left : left + width]
        block = buffers[0][: n * len(columns)].reshape(n, -1)
        _centre(points, columns, origin, 1 / scale, block)
        norms += (own := np.einsum("ij,ij->i", block, block))
        # Rows of padding add nothing. The first block and the last must still touch every pair.
        (rows,), last = own.nonzero(), left + width >= len(varying)
        padded_rows = left > 0 and not last and 4 * len(rows) < 3 * n
        block = block[rows] if padded_rows else block
        for top in range(0, count := len(block), height):
            stop = min(top + height, count)
            products = buffers[1][: (stop - top) * (count - top)].reshape(stop - top, -1)
            np.matmul(block[top:stop], block[top:].T, out=products)
            if padded_rows:
                _scatter_products(products, rows[top:], out)
            else:
                _add_products(products, left > 0, out, top)
            if last:
                _from_products(points, norms, scale, out, top, stop)
    return out


@bare_kernel
def _differences(columns: np.ndarray, scale: float, out: Triangle, first: int, stop: int) -> None:
    """`columns` has a row for each coordinate, and a multiple of four of them."""
    for u in range(first, stop):
        row = out.values[out.starts[u] + u + 1 :]
        for k in range(0, len(columns), 4):
            a, b, c, d = columns[k, u:], columns[k + 1, u:], columns[k + 2, u:], columns[k + 3, u:]
            own, more, last = (a[0], b[0], c[0], d[0]), k > 0, k + 4 == len(columns)
            for i in range(len(a) - 1):
                p, q, r, s = (
                    a[i + 1] - own[0],
                    b[i + 1] - own[1],
                    c[i + 1] - own[2],
                    d[i + 1] - own[3],
                )
                total = (row[i] if more else 0.0) + ((p * p + q * q) + (r * r + s * s))
                row[i] = np.sqrt(total) * scale if last else total


@bare_kernel
def _centre(
    points: np.ndarray,
    columns: np.ndarray,
    origin: np.ndarray,
    factor: float,
    out: np.ndarray,
) -> None:
    for u in range(len(points)):
        for i in range(len(columns)):
            out[u, i] = points[u, columns[i]] * factor - origin[columns[i]] * factor


@bare_kernel
def _add_products(products: np.ndarray, add: bool, out: Triangle, top: int) -> None:
    for down in range(len(products)):
        new, row = products[down, down + 1 :], out.values[out.starts[top + down] + top + down + 1 :]
        for i in range(len(new)):
            row[i] = row[i] + new[i] if add else new[i]


@bare_kernel
def _scatter_products(products: np.ndarray, rows: np.ndarray, out: Triangle) -> None:
    for down in range(len(products)):
        for i in range(down + 1, len(rows)):
            out.values[out.starts[rows[down]] + rows[i]] += products[down, i]


@summing_kernel
def _from_products(
    points: np.ndarray, norms: np.ndarray, scale: float, out: Triangle, first: int, stop: int
) -> None:
    """Turn inner products into distances."""
    factor = 1 / scale
    for u in range(first, stop):
        row, others, own = out.values[out.starts[u] + u + 1 :], norms[u + 1 :], norms[u]
        doubtful = 0
        for i in range(len(others)):
            square = own + others[i] - 2 * row[i]
            lost = square <= _CANCELLED * (own + others[i])
            doubtful += lost
            row[i] = -1.0 if lost else np.sqrt(abs(square)) * scale
        for i in range(len(others) if doubtful else 0):
            if row[i] < 0:
                a, b, square = points[u], points[u + 1 + i], 0.0
                for k in range(len(a)):
                    step = (np.float64(a[k]) - b[k]) * factor
                    square += step * step
                row[i] = np.sqrt(square) * scale


def compact(points: np.ndarray) -> np.ndarray:
    """Float64 points at the same distances as `points / magnitude(points)`, to 1e-7 of their
    spread, with no more columns than rows. Nothing as large as `points` is allocated."""
    n, scale = len(points), magnitude(points)
    products, step = np.zeros((n, n)), max((1 << 20) // n, 256)
    for start in range(0, points.shape[1], step):
        block = np.divide(points[:, start : start + step], scale, dtype=np.float64)
        block -= block.mean(axis=0)
        products += block @ block.T
    factor, pivots, rank, _ = dpstrf(products, tol=1e-14 * products.max(), lower=1)
    return np.tril(factor)[np.argsort(pivots), : max(rank, 1)]


def cross_distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Distances from a few queries to many points, good enough for summary measures."""
    scale, dtype = magnitude(queries), np.float64 if points.shape[1] < 512 else points.dtype
    a, b = (np.divide(side, scale, dtype=dtype) for side in (queries, points))
    b -= a[0]
    a -= a[0].copy()
    own = np.einsum("ij,ij->i", a, a)[:, None]
    squares = own - 2 * a @ b.T + np.einsum("ij,ij->i", b, b)
    squares[squares < 32 * np.finfo(dtype).eps * own] = 0
    return np.sqrt(squares, dtype=np.float64) * scale


def pair_distances(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The distance between the rows of each pair, for a `(k, 2)` array of row numbers."""
    points = np.require(points, requirements=["C", "W"])
    return _pair_distances(points, np.ascontiguousarray(pairs, np.int64))


@summing_kernel
def _pair_distances(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    out = np.empty(len(pairs))
    for i in range(len(pairs)):
        a, b, total = points[pairs[i, 0]], points[pairs[i, 1]], 0.0
        for k in range(len(a)):
            step = np.float64(a[k]) - b[k]
            total += step * step
        out[i] = np.sqrt(total)
    return out


def cosine(points: np.ndarray, threads: int) -> Triangle:
    """One minus the cosine, from the chords between directions, which keeps small angles exact."""
    chords = euclidean(directions(points), threads)
    values = chords.values
    values *= values
    values /= 2
    return chords


def directions(points: np.ndarray) -> np.ndarray:
    """Unit vectors. A row of zeros has no direction, so it is put at right angles to all others."""
    peaks = np.abs(points).max(axis=1, keepdims=True)
    scaled = np.c_[points / np.where(peaks > 0, peaks, 1), peaks == 0]
    return scaled / np.linalg.norm(scaled, axis=1, keepdims=True)
