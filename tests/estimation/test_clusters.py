import numpy as np
import pytest
from classes import one_peaked
from gudhi.clustering.tomato import Tomato
from scipy.stats import binom
from sklearn.metrics import adjusted_rand_score

from bettilens.estimation import valleys
from bettilens.estimation.basins import Basins
from bettilens.estimation.clusters import LEVEL, find_clusters


def blobs(count, rows, width, gap=8, seed=0):
    y = np.arange(count * rows) % count
    noise = np.random.default_rng(seed).normal(size=(len(y), width))
    return gap / np.sqrt(2) * np.eye(count, width)[y] + noise, y


@pytest.mark.parametrize(
    ("count", "rows", "width"),
    [(2, 200, 2), (5, 100, 8), (30, 40, 64), (4, 100, 900), (2, 2500, 3)],
)
def test_each_blob_is_a_cluster(count, rows, width):
    x, y = blobs(count, rows, width, gap=11)
    peaks = find_clusters(x)
    assert peaks.count == count
    assert adjusted_rand_score(y, peaks.members) > 0.97
    assert (peaks.p_values[:count] <= LEVEL).all()
    assert (peaks.p_values[count:] > LEVEL).all()
    assert (np.diff(np.bincount(peaks.members)) <= 0).all()


@pytest.mark.parametrize("width", [2, 10])
def test_a_bridge_of_rows_joins_no_clusters(width):
    x, y = blobs(2, 300, width)
    bridge = np.linspace(x[y == 0].mean(axis=0), x[y == 1].mean(axis=0), 25)
    peaks = find_clusters(np.r_[x, bridge])
    assert adjusted_rand_score(y, peaks.members[:600]) > 0.97


def test_one_peak_is_one_cluster():
    assert sum(find_clusters(cloud).count > 1 for _, cloud in one_peaked(100, seed=1)) <= 1


def test_an_even_ring_or_a_bent_sheet_is_one_cluster():
    g, wrong = np.random.default_rng(0), 0
    for _ in range(10):
        angles = g.uniform(0, 2 * np.pi, 400)
        sheet = np.maximum(g.uniform(-2, 2, (400, 2)) @ g.normal(size=(2, 128)) + 1, 0)
        wrong += find_clusters(np.c_[np.cos(angles), np.sin(angles)]).count > 1
        wrong += find_clusters(sheet + g.normal(0, 0.1, sheet.shape)).count > 1
    assert wrong <= 1


def test_order_units_and_a_far_row_play_no_part():
    x, y = blobs(3, 80, 40, gap=10)
    order = np.random.default_rng(0).permutation(len(x))
    np.testing.assert_array_equal(find_clusters(x[order]).members, find_clusters(x).members[order])
    for same in (x * 1e30, np.float32(x * 1e-30), x + 1e8, np.r_[x, x[:1] * 1e6]):
        assert adjusted_rand_score(y, find_clusters(same).members[: len(y)]) > 0.97


def test_copies_and_rounding_are_no_evidence():
    g = np.random.default_rng(0)
    x = g.normal(size=(300, 10))
    assert find_clusters(x.repeat(20, axis=0)).count == 1
    assert find_clusters(x.repeat(5, axis=0) + g.normal(0, 0.02, (1500, 10))).count == 1
    assert find_clusters(np.round(16 * g.normal(size=(3000, 1)))).count == 1


def test_points_that_hold_many_rows_are_clusters():
    g = np.random.default_rng(0)
    assert find_clusters(g.normal(size=(40, 2)).repeat(25, axis=0)).count == 40
    dead = np.r_[np.zeros((300, 10)), g.normal(5, 1, (400, 10))]
    assert np.bincount(find_clusters(dead).members).tolist() == [400, 300]
    assert find_clusters(np.zeros((99, 3))).count == 1


def test_bars_are_those_of_tomato():
    basins = Basins(blobs(3, 150, 3, gap=4)[0])
    starts, indices = basins.graph
    density = -basins.dimension * np.log(basins.radii / basins.radii.min())
    tomato = Tomato(graph_type="manual", density_type="manual")
    theirs = -tomato.fit(np.split(indices, starts[1:-1]), weights=density).diagram_
    ours = basins.bars[1:]
    ours = ours[ours[:, 1] > ours[:, 0]]
    assert len(ours) > 2
    np.testing.assert_allclose(ours, theirs[np.argsort(theirs[:, 0])], atol=1e-9)


@pytest.mark.parametrize("case", [(0, 10, 0.9), (7, 60, 0.5), (300, 2000, 0.17)])
def test_binomial_tail(case):
    assert valleys._at_most(*case) == pytest.approx(binom.cdf(*case))
