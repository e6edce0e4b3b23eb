"""Each counted loop gives its rows the angle that they were made with."""

import numpy as np
import pytest

from bettilens.estimation.loop_angles import loop_coordinates, loop_view
from bettilens.estimation.reading import reading


def loops_of(points):
    return loop_coordinates(reading(points, 1, "auto", None))


def agreement(found, true):
    return max(abs(np.exp(1j * (found + sign * true)).mean()) for sign in (1, -1))


def ring(t):
    return np.c_[np.cos(t), np.sin(t)]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("n", "noise"), [(300, 0.0), (1500, 0.1)])
def test_a_noisy_ring(n, noise, seed):
    rng = np.random.default_rng(seed)
    t = rng.uniform(0, 2 * np.pi, n)
    (loop,) = loops_of(ring(t) + noise * rng.normal(size=(n, 2)))
    assert agreement(loop.angles, t) > 0.97


def test_a_knot_that_no_plane_shows_as_a_circle():
    t = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    (loop,) = loops_of(np.c_[(2 + np.cos(3 * t))[:, None] * ring(2 * t), np.sin(3 * t)])
    assert agreement(loop.angles, t) > 0.99


def test_each_of_two_rings_has_angles_for_its_own_rows():
    t = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    loops = loops_of(np.r_[ring(t), ring(t) + 3])
    known = [np.flatnonzero(np.isfinite(loop.angles)) for loop in loops]
    assert sorted((rows[0], len(rows)) for rows in known) == [(0, 200), (200, 200)]
    for loop, rows in zip(loops, known, strict=True):
        assert agreement(loop.angles[rows], t) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_the_two_angles_of_a_torus_span_it(seed):
    a, b = np.random.default_rng(seed).uniform(0, 2 * np.pi, (2, 1500))
    pairs = [(i, j) for i in range(-2, 3) for j in range(3)]
    windings = []
    for loop in loops_of(np.c_[ring(a), ring(b)]):
        scores = [agreement(loop.angles, i * a + j * b) for i, j in pairs]
        assert max(scores) > 0.97
        windings.append(pairs[np.argmax(scores)])
    assert abs(np.linalg.det(windings)) == pytest.approx(1)


def test_the_projective_plane_has_no_angle():
    x = np.random.default_rng(0).normal(size=(1500, 3))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    (loop,) = loops_of((x[:, :, None] * x[:, None]).reshape(-1, 9))
    assert np.isnan(loop.angles).all()


def test_no_loop():
    assert loops_of(ring(np.linspace(0, 4, 100))) == []


def test_the_view_shows_a_loop_that_the_principal_plane_hides():
    t = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    view = loop_view(np.c_[3 * ring(2 * t), ring(t)], t)
    assert np.allclose(view / np.linalg.norm(view[0]), ring(t), atol=1e-6)


def test_each_hole_of_a_plate_has_an_angle_that_goes_round_it_alone():
    points = np.random.default_rng(0).uniform((-3, -1.5), (3, 1.5), (5000, 2))
    holes = np.array([[-1.5, 0], [1.5, 0]])
    gaps = np.linalg.norm(points[:, None] - holes, axis=2)
    points, gaps = points[gaps.min(axis=1) > 0.8], gaps[gaps.min(axis=1) > 0.8]
    windings = []
    for loop in loops_of(points):
        for hole, rim in zip(holes, (gaps < 0.9).T, strict=True):
            along = loop.angles[rim][np.argsort(np.arctan2(*(points[rim] - hole).T))]
            windings.append(np.angle(np.exp(1j * (along - np.roll(along, 1)))).sum() / 2 / np.pi)
    assert abs(np.linalg.det(np.reshape(windings, (2, 2)))) == pytest.approx(1, abs=1e-3)
