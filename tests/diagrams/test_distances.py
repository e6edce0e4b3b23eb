import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from shapes import even, ring

import bettilens as bl


def costs(a, b):
    """Every way to match a bar to another or to the diagonal."""
    matrix = np.zeros((len(a) + len(b),) * 2)
    matrix[: len(a), : len(b)] = np.abs(a[:, None] - b).max(axis=2)
    matrix[: len(a), len(b) :] = np.diff(a) / 2
    matrix[len(a) :, : len(b)] = np.diff(b).T / 2
    return matrix


@pytest.mark.parametrize("seed", range(60))
def test_equals_brute_force(seed):
    g = np.random.default_rng(seed)
    draw = g.integers if seed % 2 else g.uniform
    a, b = (np.cumsum(draw(0, 5, (g.integers(7), 2)), axis=1).astype(float) for _ in range(2))
    if seed % 3 == 0:  # as in H0
        a[:, 0] = b[:, 0] = 0
    matrix = costs(a, b)
    total = matrix[linear_sum_assignment(matrix)].sum()
    fits = (
        t for t in np.unique(matrix) if not (over := matrix > t)[linear_sum_assignment(over)].any()
    )
    assert bl.distance(a, b) == pytest.approx(next(fits, 0))
    assert bl.distance(a, b, kind="wasserstein") == pytest.approx(total)


def test_known_values():
    assert bl.distance([[0, np.inf]], [[0, 1]]) == np.inf
    assert bl.distance([[0, np.inf]], [[2, np.inf], [0, 1]], kind="wasserstein") == pytest.approx(
        2.5
    )
    assert bl.distance([[5, 10], [5, 7], [1, 4]], [[2, 3], [2, 3], [1, 2], [4, 9], [1, 5]]) == 1
    assert bl.distance([[0, 1]], [[0, 1]] * 2, kind="wasserstein") == pytest.approx(0.5)
    assert bl.distance([[0, 1e-30]], []) == pytest.approx(5e-31, abs=0)


def test_a_cut_off_bar_ends_at_its_cutoff():
    points = ring(even(12))
    gap = bl.distance(bl.barcode(points), bl.barcode(points, cutoff=1.5))
    assert gap == pytest.approx(np.sqrt(3) - 1.5)


@pytest.mark.parametrize("bars", [[[1, 0]], [[np.nan, 1]], [[0, np.nan]], [1, 2, 3]])
def test_bad_bars(bars):
    with pytest.raises(ValueError, match="bar"):
        bl.distance(bars, [[0, 1]])
