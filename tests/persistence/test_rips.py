import gudhi
import numpy as np
import pytest
import torch
from known_barcodes import awkward_distances, by_gudhi, ordered
from ripser import ripser
from scipy.sparse import coo_array
from scipy.spatial.distance import pdist, squareform
from shapes import angles, embed, ring, shell

import bettilens as bl
from bettilens.geometry.graphs import components
from bettilens.geometry.metrics import all_distances
from bettilens.geometry.triangle import Triangle
from bettilens.persistence.filtration import graph_of
from bettilens.persistence.kernel.sparse import GraphHomology

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], float)
TWELVE = ring(np.arange(12) * np.pi / 6)


@pytest.mark.parametrize("seed", range(135))
def test_equals_gudhi_to_the_last_bit(seed, planned):
    distances = awkward_distances(seed, n=2 + seed % 37)
    cutoff = np.median(distances) if seed % 4 == 0 else np.inf
    ours = bl.barcode(distances, metric="precomputed", cutoff=cutoff)
    expected = by_gudhi(distances, 1, cutoff)
    for bars, truth in zip(ours, expected, strict=True):
        np.testing.assert_array_equal(ordered(bars), truth)

    sparse = GraphHomology(graph_of(Triangle.of(distances), cutoff))
    np.testing.assert_array_equal(ordered(sparse.components), expected[0])
    np.testing.assert_array_equal(ordered(sparse.loops), expected[1])


@pytest.mark.parametrize("seed", range(27))
def test_equals_ripser_across_bands_blocks_and_threads(seed, planned):
    n = (150, 257, 530)[seed // 9]
    if seed % 9 in (3, 4, 5, 6, 7):  # ripser is slow on these
        n = 130 + seed
    distances = awkward_distances(seed, n).astype(np.float32)
    expected = ripser(distances, distance_matrix=True, thresh=1e30)["dgms"]
    for n_jobs in (1, 3):
        ours = bl.barcode(distances, metric="precomputed", n_jobs=n_jobs)
        for bars, truth in zip(ours, expected, strict=True):
            np.testing.assert_array_equal(ordered(bars), ordered(truth))
    only_components = bl.barcode(distances, 0, metric="precomputed")
    np.testing.assert_array_equal(ordered(only_components[0]), ordered(expected[0]))


@pytest.mark.parametrize("width", [1, 2, 7, 300])
def test_points_give_the_barcode_of_their_exact_distances(width):
    g = np.random.default_rng(width)
    points = g.normal(size=(300, width))
    points[:100] = points[0] + 1e-6 * points[:100]  # a matrix product cannot resolve these
    expected = bl.barcode(squareform(pdist(points)), metric="precomputed")
    for bars, truth in zip(bl.barcode(points), expected, strict=True):
        np.testing.assert_allclose(np.sort(bars, axis=0), np.sort(truth, axis=0), rtol=1e-11)


@pytest.mark.parametrize("seed", range(18))
def test_edges_are_listed_in_order_until_the_complex_is_a_cone(seed):
    square = awkward_distances(seed, (5, 130)[seed // 9])
    graph = graph_of(Triangle.of(square), np.inf)
    u, v = np.nonzero(np.triu(square <= graph.lengths.max(initial=0), 1))
    order = np.lexsort((-v, -u, square[u, v]))
    np.testing.assert_array_equal([graph.u, graph.v], [u[order], v[order]])
    np.testing.assert_array_equal(graph.lengths, square[u, v][order])
    assert graph.degrees.max() == graph.n - 1 or len(u) == np.triu(np.isfinite(square), 1).sum()


def test_known_shapes():
    np.testing.assert_allclose(bl.barcode(SQUARE)[1], [[1, np.sqrt(2)]])
    np.testing.assert_allclose(bl.barcode(TWELVE)[1], [[0.51764, 1.73205]], rtol=1e-5)
    octahedron = np.r_[np.eye(3), -np.eye(3)]
    np.testing.assert_allclose(bl.barcode(octahedron, 2)[2], [[np.sqrt(2), 2]])
    assert bl.barcode(SQUARE).betti(0.5) == (4, 0)
    assert bl.barcode(SQUARE).betti(1.2) == (1, 1)
    assert bl.barcode(SQUARE / 10).betti(0.1) == (1, 1)
    assert bl.barcode([0, 0, 5]).betti(1) == (2, 0)


def test_the_field_of_coefficients_matters_on_the_projective_plane():
    x = shell(130, 3, np.random.default_rng(0))
    distances = np.arccos(np.abs(x @ x.T).clip(0, 1))
    assert bl.barcode(distances, metric="precomputed").betti(0.7) == (1, 1)
    assert bl.barcode(distances, metric="precomputed", coeff=3).betti(0.7) == (1, 0)


def test_far_from_the_origin():
    line = (512695 + 109 * np.arange(30)).astype(np.float32)
    assert bl.barcode(line)[0][1:, 1].tolist() == [109] * 29
    circle = ring(angles(200, np.random.default_rng(0)))
    wide = embed(circle, 200, np.random.default_rng(0))
    for moved in (circle.astype(np.float32) + 1000, circle + 1e8, wide + 1e8):
        assert len(bl.barcode(moved)[1]) == 1


@pytest.mark.parametrize("factor", [1e-200, 1e-30, 1e30, 1e200])
def test_any_size(factor):
    np.testing.assert_allclose(bl.barcode(TWELVE * factor)[1] / factor, bl.barcode(TWELVE)[1])


def test_repeats_padding_and_types_change_nothing():
    assert bl.barcode(np.tile(TWELVE, (3, 1))) == bl.barcode(TWELVE)
    assert bl.barcode(np.pad(SQUARE, [(0, 0), (0, 510)])) == bl.barcode(SQUARE)
    assert bl.barcode(np.pad(SQUARE, [(0, 0), (0, 2)])) == bl.barcode(SQUARE.astype(bool).tolist())
    half = torch.tensor(SQUARE * 131072, dtype=torch.bfloat16, requires_grad=True)
    np.testing.assert_allclose(bl.barcode(half)[1], [[131072, 185364]], rtol=1e-5)
    frozen = squareform(pdist(ring(angles(200, np.random.default_rng(0)))))
    expected = bl.barcode(frozen, metric="precomputed")
    frozen.flags.writeable = False
    assert bl.barcode(frozen.T, metric="precomputed") == expected


def test_a_bar_alive_at_the_cutoff_is_kept_and_marked():
    bars = bl.barcode(TWELVE, cutoff=1.5)
    np.testing.assert_allclose(bars.clipped(1), [[0.51764, 1.5]], rtol=1e-5)
    assert bars.cut_off(1).tolist() == [True]
    assert not bars.cut_off(0).any()
    with pytest.raises(ValueError, match="cutoff"):
        bars.betti(1.6)


@pytest.mark.parametrize("points", [[[1, 2]], [[1, 2], [3, 4]], np.ones((50, 3))])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "geodesic", "diffusion", "resistance"])
def test_degenerate_clouds(points, metric):
    assert bl.barcode(points, 2, metric=metric).betti(1e9) == (1, 0, 0)
    assert bl.betti(points, 2, metric=metric)[1:] == (0, 0)


def test_cosine_equals_scipy():
    points = np.random.default_rng(0).normal(size=(60, 4))
    expected = bl.barcode(squareform(pdist(points, "cosine")), metric="precomputed")
    np.testing.assert_allclose(bl.barcode(points, metric="cosine")[1], expected[1])


def test_distances_from_a_float32_matrix_product_are_accepted():
    points = torch.tensor(TWELVE, dtype=torch.float32).repeat(3, 1) + 3
    bars = bl.barcode(torch.cdist(points, points), metric="precomputed")
    np.testing.assert_allclose(bars[1][0], [0.51764, 1.73205], rtol=1e-4)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.exp(-squareform(pdist(SQUARE))), "similarities"),
        (np.triu(squareform(pdist(SQUARE))), "triangular"),
        (squareform([1, -1, 1.0]), r"negative entry at \(0, 2\)"),
        (squareform([1, np.nan, 1], checks=False), r"NaN at \(0, 2\)"),
        ([[0, 1], [2, 0]], "symmetric"),
        (np.ones((3, 2)), "square"),
    ],
)
def test_bad_distances(matrix, cause):
    with pytest.raises(ValueError, match=cause):
        bl.barcode(matrix, metric="precomputed")


@pytest.mark.parametrize(
    ("points", "options", "cause"),
    [
        ([[0, 0], [np.inf, 1]], {}, "row 1"),
        (np.empty((0, 3)), {}, r"\(0, 3\)"),
        ([[1, 2], [3]], {}, "real numbers"),
        (SQUARE * 1j, {}, "complex"),
        ([["a", "b"]], {}, "real numbers"),
        (SQUARE, {"maxdim": -1}, "maxdim"),
        (SQUARE, {"metric": "euclid"}, "euclidean"),
        (SQUARE, {"cutoff": np.nan}, "cutoff"),
        (SQUARE, {"coeff": 4}, "prime"),
        (np.zeros((200_000, 2)), {}, "subsample"),
        (np.zeros((20_000, 2)), {"maxdim": 2}, "cutoff"),
    ],
)
def test_bad_points_and_options(points, options, cause):
    with pytest.raises(ValueError, match=cause):
        bl.barcode(points, **options)


@pytest.mark.parametrize("seed", range(10))
def test_isometry_order_and_the_stability_theorem(seed):
    g = np.random.default_rng(seed)
    points = g.normal(size=(80, 3))
    bars = bl.barcode(points)
    same = bl.barcode(g.permutation(embed(np.tile(points, (2, 1)), 40, g)) + 5)
    moved = bl.barcode(points + 0.05 * shell(80, 3, g))
    for dim in (0, 1):
        assert bl.distance(bars, same, dim) < 1e-9
        assert 0 < bl.distance(bars, moved, dim) <= 0.1


@pytest.mark.parametrize("short_job", [0, np.inf])
def test_higher_dimensions_in_this_process_and_in_another(short_job, monkeypatch):
    monkeypatch.setattr("bettilens.persistence.libraries._SHORT_JOB", short_job)
    corners = np.tile(np.r_[np.eye(4), -np.eye(4)], (2, 1))
    square = squareform(pdist(corners + 0.1 * shell(16, 4, np.random.default_rng(0))))
    found = bl.barcode(square, 3, metric="precomputed")
    assert len(found[3]) > 0
    for bars, edges, truth in zip(found, found.edges, by_gudhi(square, 3), strict=True):
        np.testing.assert_array_equal(ordered(bars), truth)
        assert (square[*edges[1:, 1].T] == bars[1:, 1]).all()


@pytest.mark.parametrize("seed", range(18))
def test_edges_begin_and_end_their_bars(seed):
    square = awkward_distances(seed, 25)
    stored = coo_array((square[np.triu_indices(25, 1)], np.triu_indices(25, 1)), (25, 25))
    found = bl.barcode(stored if seed % 2 else square, 2, metric="precomputed")
    for bars, edges in zip(found, found.edges, strict=True):
        lengths = np.where(edges[..., 0] < 0, [0, np.inf], square[edges[..., 0], edges[..., 1]])
        np.testing.assert_array_equal(lengths, bars)
    # Even among ties, the edges that end components are a forest, and no loop begins with one.
    forest = found.edges[0][np.isfinite(found[0][:, 1]), 1]
    assert components(25, *forest.T).max() + 1 == 25 - len(forest)
    assert not set(map(tuple, forest)) & set(map(tuple, found.edges[1][:, 0]))


def test_edges_equal_gudhis_generators():
    points = np.random.default_rng(0).normal(size=(40, 3))
    tree = gudhi.RipsComplex(points=points).create_simplex_tree(2)
    tree.compute_persistence(2)
    expected = np.sort(tree.flag_persistence_generators()[1][0].reshape(-1, 2, 2))
    assert sorted(bl.barcode(points).edges[1].tolist()) == sorted(expected.tolist())


def test_too_many_edges_are_refused_before_all_are_measured(monkeypatch):
    def measure(points, *rest):
        assert len(points) <= 1000
        return all_distances(points, *rest)

    monkeypatch.setattr("bettilens.persistence.rips.all_distances", measure)
    with pytest.raises(ValueError, match=r"edges are too many.*lower the cutoff"):
        bl.barcode(shell(20_000, 3, np.random.default_rng(0)), 2, cutoff=1)
