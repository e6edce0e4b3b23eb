"""`find_circles` on clouds whose circles, or lack of them, are known."""

import numpy as np
import pandas as pd
import pytest
from circle_clouds import (
    TURN,
    WITH_CIRCLES,
    WITHOUT_CIRCLES,
    agreement,
    embed,
    harmonics,
    ring,
)

import bettilens as bl

MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905


def even(n, degrees=360):
    return np.radians(np.linspace(0, degrees, n, endpoint=degrees != 360))


def words(rng, correlation, repeats=5):
    """Rows of classes whose means have this correlation, each with a direction of its own too."""
    own = np.diag(rng.uniform(0.5, 2, len(correlation)))
    means = embed(rng, np.linalg.cholesky(correlation + own), width=200)
    return np.repeat(means, repeats, axis=0) + 0.02 * rng.normal(size=(len(means) * repeats, 200))


@pytest.mark.parametrize("make", [m for m in WITH_CIRCLES if m is not harmonics])
def test_every_circle_is_found_and_no_other(make):
    points, truths = make(np.random.default_rng(0), 120)
    circles = bl.find_circles(points)
    assert len(circles) == len(truths)
    for truth in truths:
        assert max(agreement(circle.angles, truth) for circle in circles) > 0.93


@pytest.mark.parametrize("n", [9, 40, 150])
@pytest.mark.parametrize("make", WITHOUT_CIRCLES)
def test_no_circle(make, n):
    assert bl.find_circles(make(np.random.default_rng(n), n)) == []


@pytest.mark.parametrize(("n", "degrees"), [(7, 270), (12, 300), (40, 330), (500, 340)])
def test_an_arc_is_no_circle_though_the_whole_turn_is(n, degrees):
    rng = np.random.default_rng(0)
    assert bl.find_circles(embed(rng, ring(even(n, degrees)), 0.01, 8)) == []
    assert len(bl.find_circles(embed(rng, ring(even(n)), 0.01, 8))) == 1


def test_the_overtones_of_a_closed_curve_are_not_listed():
    t = even(72)
    points = np.hstack([ring(f * t) * 0.9**f for f in range(1, 30)])
    (circle,) = bl.find_circles(points)
    assert agreement(circle.angles, t) > 0.99
    assert bl.find_circles(points[:54]) == []


def test_plane_share_and_strongest_first():
    rng = np.random.default_rng(0)
    a, b = TURN * rng.random((2, 400))
    frame = np.linalg.qr(rng.normal(size=(20, 5)))[0].T
    parts = ring(a), 2 * ring(b), 3 * rng.normal(size=(400, 1))
    points = np.hstack(parts) @ frame + 0.01 * rng.normal(size=(400, 20)) + 50
    large, small = bl.find_circles(points)
    for circle, plane, variance in ((large, frame[2:4], 4), (small, frame[:2], 1)):
        assert np.allclose(circle.plane @ circle.plane.T, np.eye(2))
        assert np.linalg.svd(circle.plane @ plane.T)[1].min() > 0.99
        assert circle.share == pytest.approx(variance / 14, rel=0.3)
        assert np.allclose(np.hypot(*circle.coordinates.T), 1, atol=0.06)
        assert circle.p_value < 1e-50
        assert circle.order is None


@pytest.mark.parametrize("seed", range(3))
def test_classes_on_a_ring_come_in_order_but_those_on_a_line_do_not(seed):
    rng, lags = np.random.default_rng(seed), abs(np.arange(12) - np.arange(12)[:, None])
    labels = np.repeat(MONTHS, 5)
    (circle,) = bl.find_circles(words(rng, 0.6 ** np.minimum(lags, 12 - lags)), labels)
    assert circle.order == MONTHS
    assert agreement(circle.angles, np.repeat(even(12), 5)) > 0.97
    assert "Jan, Feb, Mar" in repr(circle)
    for reach in (0.3, 0.6, 0.9):
        assert bl.find_circles(words(rng, reach**lags), labels) == []


def test_the_noise_of_rows_is_not_magnified():
    rng = np.random.default_rng(0)
    points = embed(rng, np.repeat(ring(even(12)) * (1, 0.4), 12, axis=0), 0.01, 5)
    (circle,) = bl.find_circles(points, np.repeat(MONTHS, 12))
    assert (circle.coordinates - np.repeat(circle.centres, 12, axis=0)).std() < 0.03


def test_the_order_of_rows_and_their_form_do_not_matter():
    rng = np.random.default_rng(0)
    points = embed(rng, np.c_[ring(even(80)), 3 * rng.normal(size=80)], 0.03, 8)
    (plain,) = bl.find_circles(points)
    order = rng.permutation(80)
    (shuffled,) = bl.find_circles(points[order])
    assert shuffled.p_value == plain.p_value
    assert agreement(shuffled.angles, plain.angles[order]) == pytest.approx(1)
    for same in (
        points * 1e-200,
        points * 1e200,
        points + 1e8,
        points.astype(np.float16),
        pd.DataFrame(points),
        points.reshape(80, 2, 4),
        np.tile(points, (3, 1)),
    ):
        (circle,) = bl.find_circles(same)
        assert agreement(circle.angles[:80], plain.angles) > 0.999


def test_rows_beyond_the_sample_get_their_angles():
    t = TURN * np.random.default_rng(0).random(20_000)
    (circle,) = bl.find_circles(ring(t))
    assert agreement(circle.angles, t) == pytest.approx(1)


@pytest.mark.parametrize(
    "points",
    [
        np.ones((1, 3)),
        np.ones((50, 3)),
        ring(even(5)),
        even(50),
        np.outer(even(50), [1, 2]),
        np.eye(12),
    ],
)
def test_degenerate_clouds_have_none(points):
    assert bl.find_circles(points) == []


def test_bad_input_names_its_cause():
    points = ring(even(12))
    with pytest.raises(ValueError, match="12 rows but 11 labels"):
        bl.find_circles(points, range(11))
    points[3, 0] = np.nan
    with pytest.raises(ValueError, match="row 3"):
        bl.find_circles(points)
