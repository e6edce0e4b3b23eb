"""The one-pass check of a distance matrix must miss no flaw."""

from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import squareform

from bettilens.geometry.symmetry import is_clean

N = 37


@pytest.fixture
def square():
    return squareform(np.random.default_rng(0).random(N * (N - 1) // 2))


def test_one_wrong_bit_anywhere(square):
    assert is_clean(square, 1)
    for bit, (u, v) in enumerate(np.random.default_rng(1).integers(N, size=(640, 2))):
        flawed = square.copy()
        flawed.view(np.uint64)[u, v] ^= np.uint64(1 << bit % 64)
        assert not is_clean(flawed, 1)


def test_round_numbers_do_not_pass_for_one_another(square):
    for square[3, 20], square[20, 3] in combinations({*np.arange(300) / 10, *np.arange(90) / 3}, 2):
        assert not is_clean(square, 1)


@pytest.mark.parametrize(
    ("value", "clean"),
    [
        (np.inf, True),
        (0.0, True),
        (5e-324, True),
        (-5e-324, False),
        (-np.inf, False),
        (np.nan, False),
        (np.int64(0x7FF0000000000001).view(np.float64), False),
    ],
)
def test_the_range_of_entries(square, value, clean):
    square[5, 36] = square[36, 5] = value
    assert is_clean(square, 1) == clean
