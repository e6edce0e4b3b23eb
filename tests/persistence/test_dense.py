"""The parts of the dense kernel against slow references, and the clouds that strain it."""

import numpy as np
import pytest
from ripser import ripser
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform
from scipy.special import softmax
from shapes import angles, ring, shell

import bettilens as bl
from bettilens._util.parallel import row_runner
from bettilens.geometry import distances
from bettilens.geometry.triangle import Triangle
from bettilens.persistence.filtration import graph_of
from bettilens.persistence.kernel import dense, pairing
from bettilens.persistence.kernel.births import possible_births
from bettilens.persistence.kernel.lengths import NEVER, measure
from bettilens.persistence.kernel.sparse import GraphHomology

pytestmark = pytest.mark.usefixtures("planned")

CLOUDS = {
    "blobs": lambda n, g: g.normal(size=(n, 40)) + 12 * np.eye(40)[g.integers(5, size=n)],
    "collapsed": lambda n, g: 1e-6 * g.normal(size=(n, 8)) + np.eye(8)[g.integers(8, size=n)],
    "copies": lambda n, g: g.normal(size=(12, 4))[g.integers(12, size=n)],
    "lattice": lambda n, g: g.integers(7, size=(n, 3)),
    "probabilities": lambda n, g: softmax(8 * g.normal(size=(n, 6)), axis=1),
    "rings": lambda n, g: ring(angles(n, g)) + 3 * g.integers(2, size=(n, 2)),
    "sphere": lambda n, g: shell(n, 200, g),
}


def matrix(name, n, seed=0):
    """In values that ripser's float32 holds exactly."""
    points = CLOUDS[name](n, np.random.default_rng(seed))
    return squareform(pdist(points)).astype(np.float32).astype(float)


def assert_same(found, expected):
    for bars, truth in zip(found, expected, strict=True):
        assert sorted(map(tuple, bars[bars[:, 1] > bars[:, 0]])) == sorted(map(tuple, truth))


@pytest.fixture
def small_parts(monkeypatch):
    """Small clouds then take the paths of large ones."""
    monkeypatch.setattr("bettilens._util.parallel._CELLS_PER_PART", 1000)


@pytest.mark.parametrize("name", CLOUDS)
@pytest.mark.parametrize("n", [70, 330])
def test_equals_ripser(name, n, small_parts):
    square = matrix(name, min(n, 200) if name == "sphere" else n)  # ripser is slow on that
    expected = ripser(square, distance_matrix=True)["dgms"]
    for n_jobs in (1, 3):
        assert_same(bl.barcode(square, metric="precomputed", n_jobs=n_jobs), expected)
    sparse = GraphHomology(graph_of(Triangle.of(square), np.inf))
    assert_same([sparse.components, sparse.loops], expected)


@pytest.mark.parametrize("name", CLOUDS)
def test_a_band_can_be_cut_short_at_any_edge(name, monkeypatch):
    square, visit, g = matrix(name, 150, 1), dense._visit, np.random.default_rng(0)
    statuses = []

    def with_little_room(edges, queue, *rest):
        queue.counters[-1] = 2 * len(square) + g.integers(20)
        statuses.append(visit(edges, queue, *rest))
        return statuses[-1]

    monkeypatch.setattr(dense, "_visit", with_little_room)
    monkeypatch.setattr("bettilens.persistence.kernel.bands._FIRST_DEGREE", 6)
    found = bl.barcode(square, metric="precomputed")
    assert dense._CROWDED in statuses
    assert_same(found, ripser(square, distance_matrix=True)["dgms"])


@pytest.mark.parametrize("name", CLOUDS)
def test_levels_rise_with_length_and_births_are_few_but_complete(name, small_parts):
    n, square = 139, matrix(name, 139)
    cutoff = np.quantile(square, 0.8)
    with row_runner(n, 2) as by_rows:
        lengths, _ = measure(Triangle.of(square), cutoff, by_rows)
        births, _ = possible_births(lengths, by_rows)
    levels = lengths.levels[:n, :n].astype(int)
    assert (np.diff(levels.ravel()[square.argsort(axis=None)]) >= 0).all()
    assert ((levels == NEVER) == (square > cutoff)).all()

    u, v = np.triu_indices(n, 1)
    edges, times = u << 16 | v, np.zeros((n, n), int)
    times[u, v] = times[v, u] = np.lexsort((-edges, square[u, v])).argsort()
    empty = np.maximum(times[u], times[v]).min(axis=1) >= times[u, v]
    expected = set(edges[empty & (square[u, v] <= cutoff)])
    assert expected <= set(births)
    assert len(births) < 2 * len(expected)


@pytest.mark.parametrize("size", [63, 64, 65, 128])
def test_tight_clusters_that_fill_whole_words(size):
    g = np.random.default_rng(size)
    points = np.repeat(g.normal(size=(9, 2)), size, axis=0) + 1e-4 * g.normal(size=(9 * size, 2))
    tree = minimum_spanning_tree(squareform(pdist(points)) * 1e6).data / 1e6
    np.testing.assert_allclose(bl.barcode(points)[0][:0:-1, 1], np.sort(tree))


@pytest.mark.parametrize("shape", [(2, 1), (200, 5), (330, 129), (130, 700)])
def test_distances_equal_scipy(shape, small_parts):
    points = np.random.default_rng(0).normal(size=shape) + 1e3
    points[:, 1::7] = 1e200
    found = distances.euclidean(np.asfortranarray(points), 2).values
    np.testing.assert_allclose(found, pdist(points), rtol=1e-12)


def test_heavy_algebra_pauses_for_ctrl_c_and_goes_on(monkeypatch):
    square, visit = matrix("sphere", 200), dense._visit
    pauses = []

    def about_to_pause(edges, *rest):
        edges.pairing.counters[-1] = pairing._WORK_PER_CALL - 50
        status = visit(edges, *rest)
        pauses.append(pairing.must_pause(edges.pairing))
        return status

    monkeypatch.setattr(dense, "_visit", about_to_pause)
    found = bl.barcode(square, metric="precomputed")
    assert sum(pauses) > 10
    assert_same(found, ripser(square, distance_matrix=True)["dgms"])


def test_distances_of_padded_sequences_equal_scipy():
    g = np.random.default_rng(0)
    points = g.normal(size=(150, 900)) * (np.arange(900) < g.geometric(1 / 200, (150, 1)))
    np.testing.assert_allclose(distances.euclidean(points).values, pdist(points), rtol=1e-12)
