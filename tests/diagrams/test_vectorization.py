import numpy as np
import pytest

import bettilens as bl


@pytest.mark.parametrize("unit", [1, 1e-30])
def test_a_bar_is_a_spot_at_its_birth_and_lifetime(unit):
    image = bl.persistence_image(np.array([[2.5, 9.0]]) * unit, size=10, blur=0.05, limit=10 * unit)
    assert np.unravel_index(image.argmax(), image.shape) == (2, 6)
    assert image.sum() == pytest.approx(0.65)
    assert image.max() == pytest.approx(0.65 * 0.682689**2, rel=1e-4)  # one deviation each way


def test_landscape_of_two_tents():
    landscape = bl.persistence_landscape([[0, 4], [2, 8]], levels=3, size=9)
    assert landscape.tolist() == [
        [0, 1, 2, 1, 2, 3, 2, 1, 0],
        [0, 0, 0, 1, 0, 0, 0, 0, 0],
        [0] * 9,
    ]


def test_a_bar_that_was_cut_off_ends_at_the_cutoff():
    barcode = bl.Barcode((np.empty((0, 2)), np.array([[1, np.inf]])), cutoff=3)
    assert bl.persistence_landscape(barcode, levels=1, size=4).tolist() == [[0, 0, 1, 0]]
    assert bl.persistence_image(barcode).sum() == pytest.approx(2 / 3)


@pytest.mark.parametrize("bars", [[], [[1, 1]]])
def test_no_bars_give_zeros(bars):
    np.testing.assert_equal(bl.persistence_image(bars, size=7), np.zeros((7, 7)))
    np.testing.assert_equal(bl.persistence_landscape(bars), np.zeros((5, 256)))


def test_bad_arguments():
    with pytest.raises(ValueError, match="limit must be a finite number above 0"):
        bl.persistence_image([[0, 1]], limit=0)
    with pytest.raises(ValueError, match="born at -1"):
        bl.persistence_landscape([[-1, 1]])
