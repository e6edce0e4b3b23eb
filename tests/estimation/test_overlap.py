from itertools import combinations, product

import numpy as np
import pytest
from classes import sphere_and_cube
from scipy.spatial.distance import pdist

from bettilens.estimation import overlap
from bettilens.estimation.measures import dimension
from bettilens.estimation.overlap import find_overlap
from bettilens.geometry.sketch import WIDTH, narrowed


def by_every_draw(own, other, drawn):
    for i, row in enumerate(own):
        near, far = (np.linalg.norm(side - row, axis=1) for side in (np.delete(own, i, 0), other))
        draws = product(combinations(near, drawn), combinations(far, drawn))
        yield np.mean([(1 + np.sign(min(a) - min(b))) / 2 for a, b in draws])


@pytest.mark.parametrize("ties", [False, True])
def test_overlap_is_the_mean_over_every_draw(ties, monkeypatch):
    monkeypatch.setattr(overlap, "DRAWN", 3)
    points = np.random.default_rng(0).normal(size=(15, 2))
    a, b = np.split(points.round() if ties else points, [6])
    rows = [list(by_every_draw(a, b, 3)), list(by_every_draw(b, a, 3))]
    found = find_overlap([a, b])
    np.testing.assert_allclose(found.rows, np.concatenate(rows), atol=1e-6)
    assert found.pairs[0] == pytest.approx((np.mean(rows[0]) + np.mean(rows[1])) / 2)


@pytest.mark.parametrize("gap", [0, 2])
def test_class_sizes_do_not_bias_it_and_its_error_is_honest(gap):
    g, means = np.random.default_rng(0), []
    for a, b in ((300, 300), (1000, 50), (60, 60)):
        draws = ([g.normal(size=(a, 16)), g.normal(gap / 4, 1, (b, 16))] for _ in range(25))
        found = np.array([(own.pairs[0], own.pair_errors[0]) for own in map(find_overlap, draws)])
        means.append(found[:, 0].mean())
        assert 0.5 < found[:, 1].mean() / found[:, 0].std() < 2
    assert np.ptp(means) < 0.025
    assert gap or means[0] == pytest.approx(0.5, abs=0.01)


def test_a_row_has_an_honest_error():
    g = np.random.default_rng(0)
    draws = (
        [np.r_[[[1, 0]], g.normal(size=(199, 2))], g.normal((2, 0), 1, (200, 2))] for _ in range(40)
    )
    found = np.array([(own.rows[0], own.row_errors[0]) for own in map(find_overlap, draws)])
    assert found[:, 0].mean() == pytest.approx(0.5, abs=0.07)
    assert 0.6 < found[:, 1].mean() / found[:, 0].std() < 1.6


def test_apart_equal_and_single_rows():
    x = np.random.default_rng(0).normal(size=(50, 3))
    found = find_overlap([x, x + 50, 0 * x - 50, 0 * x[:20] - 50, x[:1]])
    np.testing.assert_allclose(found.of_class(2, 5)[0], [0, 0, 0, 0.5, np.nan], atol=1e-3)
    assert found.among[[0, 100, 150]].tolist() == [0, 3, 2]
    assert np.isnan(found.rows).nonzero()[0].tolist() == [170]


@pytest.mark.parametrize("dim", [1, 2, 5, 10, 20, 30])
def test_dimension_of_spheres_and_cubes(dim):
    for points in sphere_and_cube(dim, 2000, np.random.default_rng(dim)):
        assert dimension(points.astype(np.float32)) == pytest.approx(dim, rel=0.12)


def test_narrow_rows_keep_their_distances_in_any_company():
    x = np.random.default_rng(0).normal(size=(40, 5000)).astype(np.float32)
    assert narrowed(x).shape == (40, WIDTH)
    np.testing.assert_allclose(pdist(narrowed(x)), pdist(x), rtol=0.13)
    np.testing.assert_array_equal(narrowed(x[7:9]), narrowed(x)[7:9])
    assert pdist(narrowed(np.eye(1500))).min() > 0.9
