"""Distances between barcodes."""

from typing import Any

import numpy as np
from gudhi import hera
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from bettilens._util.checks import as_array
from bettilens._util.errors import unknown_name
from bettilens.geometry.distances import magnitude
from bettilens.persistence.barcode import Barcode

KINDS = ("bottleneck", "wasserstein")
_MOST_PAIRS = 200_000_000  # of bars, for an assignment


def distance(a: Any, b: Any, dim: int = 1, kind: str = "bottleneck") -> float:
    """The distance between two `Barcode`s in one dimension, or two `(k, 2)` arrays of bars.

    Bars are compared in the max norm. A bar that was cut off ends at its barcode's cutoff. Bars
    that never end can only match each other, so unequal numbers of them are infinitely far apart.

    Args:
        a: A `Barcode`, or an array of births and deaths.
        b: The same.
        dim: The dimension to take from a `Barcode`.
        kind: `"bottleneck"` for the largest move in the best matching, `"wasserstein"` for the
            least sum of moves.
    """
    if kind not in KINDS:
        raise ValueError(unknown_name("kind of distance", kind, KINDS))
    first, second = as_bars(a, dim), as_bars(b, dim)
    endless = [np.sort(bars[np.isinf(bars[:, 1]), 0]) for bars in (first, second)]
    if len(endless[0]) != len(endless[1]):
        return np.inf
    moves = np.abs(endless[0] - endless[1])
    first, second = (bars[np.isfinite(bars[:, 1])] for bars in (first, second))
    if kind == "bottleneck":
        return float(moves.max(initial=_bottleneck(first, second)))
    return float(moves.sum() + _wasserstein(first, second))


def _wasserstein(a: np.ndarray, b: np.ndarray) -> float:
    # A bar that both sides have stays where it is, in some best matching.
    bars, which = np.unique(np.r_[a, b], axis=0, return_inverse=True)
    surplus = np.bincount(which, np.r_[np.ones(len(a)), -np.ones(len(b))]).astype(int)
    a, b = (np.repeat(bars, (sign * surplus).clip(0), axis=0) for sign in (1, -1))
    if len(np.unique(bars[surplus != 0, 0])) > 1:
        return _by_assignment(a, b)
    # When all bars start together, as in H0, the best matching keeps their order. `saved[j]` is
    # the most that matching the first j of b saves over sending every bar to the diagonal.
    first, second, saved = np.diff(a)[:, 0], np.diff(b)[:, 0], np.zeros(len(b) + 1)
    for life in first:
        matched = saved[:-1] + (life + second) / 2 - np.abs(life - second)
        saved[1:] = np.maximum.accumulate(np.maximum(matched, saved[1:]))
    return max(float((first.sum() + second.sum()) / 2 - saved[-1]), 0.0)


def _by_assignment(a: np.ndarray, b: np.ndarray) -> float:
    """An exact assignment, which always ends. An auction need not, where its answer is near 0."""
    if len(a) * len(b) > _MOST_PAIRS:
        raise ValueError(
            f"{len(a):,} bars against {len(b):,} are too many for the Wasserstein distance; their "
            f"product may be at most {_MOST_PAIRS:,}. Use kind='bottleneck', or drop the short bars"
        )
    halves = np.diff(a)[:, 0] / 2, np.diff(b)[:, 0] / 2
    extra = cdist(a, b, "chebyshev")  # what a match costs beyond sending both to the diagonal
    extra -= halves[0][:, None]
    extra -= halves[1]
    rows, columns = linear_sum_assignment(np.minimum(extra, 0, out=extra))
    paired = extra[rows, columns] < 0
    rows, columns = rows[paired], columns[paired]
    unmatched = np.delete(halves[0], rows).sum() + np.delete(halves[1], columns).sum()
    return float(np.abs(a[rows] - b[columns]).max(axis=1).sum() + unmatched)


def _bottleneck(a: np.ndarray, b: np.ndarray) -> float:
    """Between finite bars, with exact short cuts past the thousands of short ones in a report."""
    if len(a) == 0 or len(b) == 0 or not (a[:, 0].any() or b[:, 0].any()):
        # When all bars start together, or one side has none, the longest match each other.
        lives = np.zeros((2, max(len(a), len(b))))
        for row, bars in zip(lives, (a, b), strict=True):
            row[: len(bars)] = np.sort(bars[:, 1] - bars[:, 0])[::-1]
        return float(np.minimum(np.abs(lives[0] - lives[1]), lives.max(axis=0) / 2).max(initial=0))

    # Each bar moves at least to its nearest partner or to the diagonal. A bar nearer to the
    # diagonal than the largest such move matters only as a partner within reach of a longer one.
    halves = [np.diff(bars)[:, 0] / 2 for bars in (a, b)]
    trees = [KDTree(a), KDTree(b)]
    least = max(
        np.minimum(half, tree.query(bars, p=np.inf)[0]).max()
        for bars, half, tree in zip((a, b), halves, trees[::-1], strict=True)
    )
    long = [half > least for half in halves]
    kept = [mask.copy() for mask in long]
    for own, bars in enumerate((a, b)):
        tree, mask = trees[1 - own], long[own]
        for near in tree.query_ball_point(bars[mask], halves[own][mask], p=np.inf):
            kept[1 - own][near] = True
    scale = magnitude(np.r_[a, b])  # hera's tolerances assume ordinary sizes
    matched = hera.bottleneck_distance(a[kept[0]] / scale, b[kept[1]] / scale, delta=0)
    return max(float(least), scale * matched)


def as_bars(source: Any, dim: int) -> np.ndarray:
    """Checked bars of positive length, with those that were cut off ending at the cutoff."""
    if isinstance(source, Barcode):
        bars = np.where(source.cut_off(dim)[:, None], source.clipped(dim), source[dim])
    else:
        bars = as_array(source).astype(np.float64)
        bars = bars.reshape(0, 2) if bars.size == 0 else bars
        if bars.ndim != 2 or bars.shape[1] != 2:
            raise ValueError(f"bars must have the shape (k, 2); got {bars.shape}")
        if not (valid := np.isfinite(bars[:, 0]) & (bars[:, 0] <= bars[:, 1])).all():
            row = int(valid.argmin())
            raise ValueError(f"bar {row}, {bars[row]}, needs a finite birth and a later death")
    return bars[bars[:, 1] > bars[:, 0]]
