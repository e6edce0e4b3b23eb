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


def by_brute_force(a, b):
    matrix = costs(a, b)
    total = matrix[linear_sum_assignment(matrix)].sum()
    fits = (
        t for t in np.unique(matrix) if not (over := matrix > t)[linear_sum_assignment(over)].any()
    )
    return next(fits, 0), total


@pytest.mark.parametrize("seed", range(60))
def test_equals_brute_force(seed):
    g = np.random.default_rng(seed)
    draw = g.integers if seed % 2 else g.uniform
    a, b = (np.cumsum(draw(0, 5, (g.integers(7), 2)), axis=1).astype(float) for _ in range(2))
    if seed % 3 == 0:  # as in H0
        a[:, 0] = b[:, 0] = 0
    largest, total = by_brute_force(a, b)
    assert bl.distance(a, b) == pytest.approx(largest)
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


def awkward_pair(seed):
    """Two diagrams that are equal, or nearly so, with ties, repeats, hairlines and odd sizes."""
    g = np.random.default_rng(seed)
    a = np.cumsum(g.integers(1, 5, (g.integers(1, 12), 2)) if seed % 2 else g.random((9, 2)), 1)
    a = a * [1.0, 1.0] + [0, 1e6, -3][seed % 3]
    b = [
        lambda: g.permutation(a),
        lambda: g.permutation(a) + 10.0 ** -g.integers(6, 17) * g.normal(size=a.shape),
        lambda: a[g.integers(len(a), size=len(a))],
        lambda: np.r_[a[::-1], np.cumsum([[1, 1e-13]], axis=1)],
        lambda: np.r_[a[1:] + g.integers(2, size=(len(a) - 1, 1)), [[0, 1e9]]],
        lambda: np.cumsum(g.integers(1, 5, (g.integers(1, 12), 2)), 1) + a.min(),
        lambda: np.nextafter(a, g.choice([-np.inf, np.inf], a.shape)),
    ][seed % 7]()
    factor = [1, 1, 1e-150, 1e150, 1][seed % 5]
    return factor * a, factor * np.sort(b, axis=1)


@pytest.mark.parametrize("first", range(0, 420, 105))
def test_awkward_pairs_equal_brute_force(first):
    for seed in range(first, first + 105):
        a, b = awkward_pair(seed)
        largest, total = by_brute_force(a, b)
        slack = 1e-14 * np.abs(np.r_[a, b]).max()
        assert bl.distance(a, b) == pytest.approx(largest, abs=slack), seed
        assert bl.distance(a, b, kind="wasserstein") == pytest.approx(total, abs=slack), seed


def test_the_order_of_bars_plays_no_part():
    assert bl.distance([[1, 2], [3, 5]], [[3, 5], [1, 2]], kind="wasserstein") == 0


def test_too_many_bars_to_match():
    a, b = np.random.default_rng(0).random((2, 20_000, 2)).cumsum(axis=2)
    with pytest.raises(ValueError, match="bottleneck"):
        bl.distance(a, b, kind="wasserstein")
