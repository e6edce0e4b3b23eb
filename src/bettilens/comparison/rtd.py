"""Representation topology divergence (Barannikov, Trofimov, Balabin and Burnaev, arXiv:2201.00058).

With w and v the distances between the same rows in two representations, the cross-barcode is H1 of
`[[0, w], [w, min(w, v)]]`. It has a bar for each two clusters that v's edges join before w's do,
and for each loop that they close or fill first.
"""

from typing import Any

import numpy as np
from scipy.spatial.distance import squareform

from bettilens._util import checks
from bettilens._util.parallel import run_all
from bettilens.geometry.distances import euclidean
from bettilens.geometry.triangle import Triangle
from bettilens.persistence.kernel.dense import dense_bars

DRAWS, ROWS = 10, 500  # as published
LEAST_ROWS = 3
MOST_ROWS = 5000  # in one draw
# In units of the 0.9 quantile. Float32 coordinates cannot tell a shorter bar from none.
RESOLUTION = 1e-6


def rtd(
    a: Any,
    b: Any,
    *,
    draws: int = DRAWS,
    rows: int = ROWS,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> float:
    """The representation topology divergence of two arrays whose row i is the same sample.

    It is the total length of the cross-barcode, averaged over both directions and over draws of
    rows. A turned, moved or scaled copy scores 0. It grows with `rows`, so compare only values
    from equally many; `diff` gives a bounded score beside it.

    Args:
        a: One sample a row. Further axes are flattened.
        b: The same samples, of any width.
        draws: How many draws to average.
        rows: How many rows each draw takes. With no more rows than this, all are used once.
        rng: Seeds the draws.
        n_jobs: How many cores to use, as in `analyze`.

    Raises:
        ValueError: If the rows are unequally many, too few, not finite, or nearly all the same.
    """
    a, b = checked_layer(a, "a", LEAST_ROWS), checked_layer(b, "b", LEAST_ROWS)
    if len(a) != len(b):
        raise ValueError(f"a has {len(a)} rows but b has {len(b)}; they must be the same samples")

    def one_draw(first: np.ndarray, second: np.ndarray) -> float:
        return divergence(scaled_distances(first, "a"), scaled_distances(second, "b"))

    chosen = draw_rows(len(a), draws, rows, rng)
    jobs = ((a[draw], b[draw]) for draw in chosen)
    return float(np.mean(run_all(one_draw, jobs, n_jobs, "comparing", len(chosen))))


def checked_layer(data: Any, what: str, least: int) -> np.ndarray:
    points = checks.as_matrix(data, what, least_rows=0)
    if len(points) < least:
        raise ValueError(
            f"{what} has too few rows to compare: {len(points)}, where at least {least} are needed"
        )
    if (row := checks.first_bad_row(points)) is not None:
        raise ValueError(f"{what} holds NaN or infinity in row {row}")
    return points


def draw_rows(
    n: int, draws: int, rows: int, rng: int | np.random.Generator | None
) -> list[np.ndarray]:
    """The row numbers of each draw."""
    draws = checks.whole_number("draws", draws, 1)
    rows = checks.whole_number("rows", rows, LEAST_ROWS)
    if min(n, rows) > MOST_ROWS:
        raise ValueError(f"a draw may take at most {MOST_ROWS:,} rows; lower rows={rows}")
    if n <= rows:
        return [np.arange(n)]
    generator = np.random.default_rng(rng)
    return [generator.choice(n, rows, replace=False) for _ in range(draws)]


class ConstantLayerError(ValueError):
    """The distances have no scale to divide by."""

    def __str__(self) -> str:
        what, cause = self.args
        return f"{what} is {cause} rows are equal, so it has no shape to compare. Leave it out"


def is_constant(points: np.ndarray) -> bool:
    """Whether rows differ by rounding at most, as one value computed in several batches does."""
    slack = 8 * np.finfo(points.dtype).eps
    for rows in (points[[0, len(points) // 2, -1]], points):  # the first nearly always decides
        spans = rows.max(axis=0).astype(np.float64) - rows.min(axis=0)
        if spans.max() > slack * np.abs(points[0]).max():
            return False
    return bool(spans.max() <= slack * np.abs(points[0][spans > 0]).max(initial=0))


def scaled_distances(points: np.ndarray, what: str) -> np.ndarray:
    """The distances in the order of `pdist`, over the 0.9 quantile of their square matrix."""
    if is_constant(points):
        raise ConstantLayerError(what, "constant: all its")
    return rescaled(euclidean(points).values, what)


def rescaled(pairs: np.ndarray, what: str) -> np.ndarray:
    """Divide such distances by that quantile, in place."""
    n = checks.condensed_size(len(pairs)) or 0
    # The square matrix, sorted, is n zeros and then each pair twice.
    position, share = divmod(0.9 * (n * n - 1), 1)
    low, high = ((int(position) + step - n) // 2 for step in (0, 1))
    parted = np.partition(pairs, low)
    if (unit := parted[low] + share * (parted[high:].min() - parted[low])) == 0:
        raise ConstantLayerError(what, "nearly constant: nine in ten pairs of its")
    pairs /= unit
    return pairs


def divergence(w: np.ndarray, v: np.ndarray) -> float:
    """The RTD of two results of `scaled_distances`."""
    return total_length(cross_barcodes(w, v))


def total_length(barcodes: list[tuple[np.ndarray, np.ndarray]]) -> float:
    return float(np.mean([np.diff(bars).sum() for bars, _ in barcodes]))


def cross_barcodes(w: np.ndarray, v: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The bars that begin with an edge that is shorter in v, and then those shorter in w. Beside
    each array of bars is one with the two rows of that edge."""
    n = checks.condensed_size(len(w))
    assert n
    if np.abs(w - v).max() <= RESOLUTION:  # no bar is longer than that
        return [(np.empty((0, 2)), np.empty((0, 2), np.int64))] * 2
    # The block of zeros goes last. Of equal edges the kernel takes later vertices first, so an edge
    # of w then finds its triangles ready. The other way round, tied edges open loops by the
    # thousand, only to close them at the same length.
    blocks = np.empty((n + 1, 2 * n))
    blocks[:n, :n], blocks[n] = squareform(np.minimum(w, v), checks=False), 0
    doubled = Triangle(blocks.reshape(-1), 2 * n * np.arange(2 * n).clip(max=n))
    barcodes = []
    for own in (w, v):
        blocks[:n, n:] = squareform(own, checks=False)
        (_, bars), (_, edges) = dense_bars(doubled, np.inf, 1, 1)
        kept = bars[:, 1] - bars[:, 0] > RESOLUTION
        barcodes.append((bars[kept], edges[kept, 0]))
    return barcodes
