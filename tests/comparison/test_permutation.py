from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from bettilens.comparison.permutation import least_p_value, permutation_test


def run(values, n, paired=False):
    """Test runs that are the columns of `values`."""
    matrices = np.abs(values[:, :, None] - values[:, None])
    return permutation_test(matrices, n, paired, np.random.default_rng(0))


@pytest.mark.parametrize(("n", "m", "paired"), [(4, 5, False), (6, 6, True), (12, 12, False)])
def test_one_measure_agrees_with_scipy(n, m, paired):
    values = np.random.default_rng(1).normal(size=n + m) + 0.5 * (np.arange(n + m) < n)
    expected = stats.permutation_test(
        (values[:n], values[n:]),
        stats.energy_distance,
        permutation_type="samples" if paired else "independent",
        alternative="greater",
        n_resamples=3000,
        random_state=0,
    ).pvalue
    assert run(values[None], n, paired).each[0] == pytest.approx(expected, abs=0.04 * (n > 10))


def test_the_level_is_exact_over_every_deal():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(size=(6, 9)) + rng.normal(size=9), rng.poisson(0.5, (6, 9))]
    orders = [[*first, *set(range(9)) - set(first)] for first in combinations(range(9), 4)]
    outcomes = [run(values[:, order], 4) for order in orders]
    p_values = np.sort([outcome.p_value for outcome in outcomes])
    uniform = np.arange(1, 127) / 126
    assert (p_values >= uniform).all()  # above only where two permutations tie
    assert np.mean(p_values <= 0.05) == 6 / 126
    assert np.mean([outcome.adjusted.min() <= 0.05 for outcome in outcomes]) <= 0.05


def test_one_real_difference_is_found_among_many_measures():
    values = np.random.default_rng(0).normal(size=(200, 20))
    values[7, :10] += 6
    outcome = run(values, 10)
    assert outcome.p_value < 0.01
    assert np.flatnonzero(outcome.adjusted <= 0.05).tolist() == [7]
    assert (outcome.each <= 0.05).sum() > 3


def test_pairing_sees_through_what_partners_share():
    shared = np.random.default_rng(0).normal(size=8) * 3
    values = np.r_[shared, shared + 1][None]
    assert run(values, 8, paired=True).p_value <= 0.05 < run(values, 8).p_value


@pytest.mark.parametrize(("n", "m", "least"), [(1, 1, 1), (3, 3, 1 / 10), (1, 9, 1 / 10)])
def test_the_least_p_value_is_reached(n, m, least):
    values = np.r_[np.zeros(n), np.ones(m)][None]
    assert run(values, n).p_value == least_p_value(n, m, False) == pytest.approx(least)
