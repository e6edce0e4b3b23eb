"""H2 against gudhi and ripser, and its cycles and cocycles against their definitions."""

import pickle
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from known_barcodes import awkward_distances, by_gudhi, ordered
from ripser import ripser
from scipy.sparse import coo_array
from scipy.spatial.distance import pdist, squareform
from shapes import angles, ring, shell

import bettilens as bl
from bettilens.geometry.graphs import Graph
from bettilens.geometry.triangle import Triangle
from bettilens.persistence.barcode import alive
from bettilens.persistence.filtration import graph_of
from bettilens.persistence.kernel import pairing, sparse, suspensions, triangles
from bettilens.persistence.kernel.voids import GraphVoids

CLOUDS = {
    "sphere": lambda n, g: shell(n, 3, g),
    "torus": lambda n, g: np.c_[ring(angles(n, g)), ring(angles(n, g))],
    "noise": lambda n, g: g.normal(size=(n, 30)),
    "wide sphere": lambda n, g: shell(n, 60, g),
    "lattice": lambda n, g: g.integers(3, size=(n, 6)),
    "bits": lambda n, g: g.integers(2, size=(n, 10)),
}


def matrix(name, n):
    """In values that ripser's float32 holds exactly."""
    points = CLOUDS[name](n, np.random.default_rng(0))
    return squareform(pdist(points)).astype(np.float32).astype(float)


def voids_by_ripser(square):
    return ordered(ripser(square, 2, distance_matrix=True)["dgms"][2])


@pytest.mark.parametrize("seed", range(90))
def test_equals_gudhi_from_dense_and_sparse_input(seed):
    n = 14 + seed % 17
    square = awkward_distances(1000 + seed, n)
    cutoff = np.sort(square, axis=None)[2 * n * n // 3] if seed % 2 else np.inf
    stored = coo_array((square[np.triu_indices(n, 1)], np.triu_indices(n, 1)), (n, n))
    expected = by_gudhi(square, 2, cutoff)
    for given in (square, stored):
        found = bl.barcode(given, 2, metric="precomputed", cutoff=cutoff)
        for bars, truth in zip(found, expected, strict=True):
            np.testing.assert_array_equal(ordered(bars), truth)


@pytest.mark.parametrize("name", CLOUDS)
def test_equals_ripser_wherever_the_vertices_lie_in_the_bit_rows(name):
    square = matrix(name, 110)
    graph, expected = graph_of(Triangle.of(square), np.inf), voids_by_ripser(square)
    assert len(expected) > 0
    np.testing.assert_array_equal(ordered(GraphVoids(graph).bars), expected)
    number = np.random.default_rng(0).permutation(3000)
    u, v = np.sort([number[graph.u], number[graph.v]], axis=0)
    spread = GraphVoids(Graph(3000, u, v, graph.lengths))
    np.testing.assert_array_equal(ordered(spread.bars), expected)


@pytest.mark.parametrize("name", ["wide sphere", "bits"])
def test_work_goes_on_after_any_pause_or_lack_of_room(name, monkeypatch):
    square, pauses = matrix(name, 80), Counter()

    def about_to_pause(module, pairing_of):
        insert_all = module._insert_all

        def call(*arguments):
            pairing_of(arguments).counters[-1] = pairing._WORK_PER_CALL - 2000
            pauses[module] += 1
            return insert_all(*arguments)

        monkeypatch.setattr(module, "_insert_all", call)

    about_to_pause(sparse, lambda arguments: arguments[0].pairing)
    about_to_pause(suspensions, lambda arguments: arguments[-1])
    monkeypatch.setattr(triangles, "_FIRST_ROOM", 4)
    found = bl.barcode(square, 2, metric="precomputed")
    assert pauses[suspensions] > 100
    np.testing.assert_array_equal(ordered(found[2]), voids_by_ripser(square))


def test_cleaning_the_pool_changes_no_bar_and_no_cocycle(monkeypatch):
    square = matrix("wide sphere", 100)
    graph = graph_of(Triangle.of(square), np.quantile(square, 0.3))
    expected = GraphVoids(graph)
    monkeypatch.setattr(pairing, "_CLEANED_FROM", 0)
    found = GraphVoids(graph)
    assert len(found._pairing.pool) < len(expected._pairing.pool)
    np.testing.assert_array_equal(found.bars, expected.bars)
    scale = np.median(found.bars[:, 0])
    faces, (chosen,) = cliques(square <= scale, 3), np.nonzero(alive(found.bars, scale))
    np.testing.assert_array_equal(found.cocycles(faces, chosen), expected.cocycles(faces, chosen))


def test_a_complete_graph_of_three_parts():
    part = np.repeat(np.arange(3), [5, 6, 30])
    square = np.where(part[:, None] == part, 2.0, 1.0) - 2 * np.eye(len(part))
    assert bl.barcode(square, 2, metric="precomputed")[2].tolist() == [[1, 2]] * (4 * 5 * 29)


def test_voids_leave_the_lower_dimensions_and_their_edges_as_they_are(planned):
    square = matrix("lattice", 100)
    one, two = (bl.barcode(square, maxdim, metric="precomputed") for maxdim in (1, 2))
    for dim in (0, 1):
        np.testing.assert_array_equal(one[dim], two[dim])
        np.testing.assert_array_equal(one.edges[dim], two.edges[dim])


def cliques(joined, size):
    found = np.arange(len(joined))[:, None]
    for _ in range(size - 1):
        rows, more = np.nonzero(
            joined[found].all(axis=1) & (np.arange(len(joined)) > found[:, -1:])
        )
        found = np.c_[found[rows], more]
    return found


@pytest.mark.parametrize("name", CLOUDS)
@pytest.mark.parametrize("cut", [False, True])
def test_cycles_and_cocycles_are_closed_and_dual(name, cut):
    square, g = matrix(name, 60), np.random.default_rng(0)
    bars = GraphVoids(graph_of(Triangle.of(square), np.inf)).bars
    scale = max(bars[:, 0], key=lambda birth: alive(bars, birth).sum())
    voids = GraphVoids(graph_of(Triangle.of(square), scale if cut else np.inf))
    voids = pickle.loads(pickle.dumps(voids))
    chosen = g.permutation(np.flatnonzero(alive(voids.bars, scale)))[:70]
    assert len(chosen) > 0

    for i, cycle in enumerate(voids.cycles(chosen)):
        sides = Counter(side for each in cycle.tolist() for side in combinations(sorted(each), 2))
        assert all(count % 2 == 0 for count in sides.values())
        assert max(square[side] for side in sides) == voids.bars[chosen[i], 0]
        shown = voids.cocycles(g.permuted(cycle, axis=1), chosen).sum(axis=0) % 2
        assert np.flatnonzero(shown).tolist() == [i]

    faces = cliques(square <= scale, 4)[:, list(combinations(range(4), 3))]
    values = voids.cocycles(faces.reshape(-1, 3), chosen).reshape(len(faces), 4, -1)
    assert not (values.sum(axis=1) % 2).any()


def test_the_largest_graph_and_one_too_large():
    u, v = np.array([pair for pair in combinations(range(6), 2) if sum(pair) != 5]).T * 6553 + 1
    assert GraphVoids(Graph(32_767, u, v, np.ones(12))).bars[-1].tolist() == [1, np.inf]
    with pytest.raises(ValueError, match="too large"):
        GraphVoids(Graph(32_768, u, v, np.ones(12)))


def test_triangles_outside_the_complex():
    octahedron = squareform(pdist(np.r_[np.eye(3), -np.eye(3), [[9, 9, 9]]]))
    voids = GraphVoids(graph_of(Triangle.of(octahedron), 3))
    (chosen,) = np.nonzero(alive(voids.bars, 1.5))
    assert voids.lengths([1, 3, 2, 6], [0, 0, 2, 0]).tolist() == [np.sqrt(2), 2, 0, np.inf]
    assert len(voids.cycles(chosen)[0]) == 8
    assert not voids.cocycles([[0, 1, 1], [2, 2, 2]], chosen).any()
    for triangle in ([0, 1, 6], [2, 5, 1]):
        with pytest.raises(ValueError, match="not in the complex"):
            voids.cocycles([triangle], chosen)
