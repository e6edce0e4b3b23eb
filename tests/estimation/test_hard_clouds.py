"""Clouds like those of real layers, clouds that no sample resolves, and distances as input."""

import numpy as np
import pytest
import torch
from random_clouds import random_cloud
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from shapes import angles, embed, even, jitter, layer_like, ring, shell, squash, too_thin

import bettilens as bl
from bettilens.geometry.embedding import embed as from_distances
from bettilens.geometry.precomputed import as_distances

LAYERS = {name: case for name, *case in layer_like(11)}
THIN = {name: case for name, *case in too_thin(11)}


def is_fooled(bars, truth):
    return (np.not_equal(bars.betti(), truth) & bars.confident).any()


@pytest.mark.parametrize("name", LAYERS)
def test_layer_like_clouds(name):
    points, truth = LAYERS[name]
    assert bl.betti(points.astype(np.float32)) == truth


@pytest.mark.parametrize("name", THIN)
def test_a_sample_that_is_too_thin_is_unsure(name):
    points, truth = THIN[name]
    assert not is_fooled(bl.read(points), truth)


def test_shapes_behind_random_layers():
    clouds = [random_cloud(seed)[1:] for seed in range(5000, 5040)]
    readings = [(bl.read(points), truth) for points, truth in clouds]
    assert sum(bars.betti() == truth for bars, truth in readings) >= 34
    assert sum(all(bars.confident) for bars, _ in readings) >= 28
    assert sum(is_fooled(bars, truth) for bars, truth in readings) <= 2


@pytest.mark.parametrize("seed", range(8))
def test_the_kinks_of_a_relu_layer_tear_no_curve(seed):
    g = np.random.default_rng(seed)
    assert bl.betti(
        np.maximum(ring(even(1000), centre=(0, 3.45)) @ g.uniform(-1, 1, (2, 64)), 0)
    ) == (1, 1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_rounding_is_not_taken_for_codes(dtype):
    line = torch.rand(5000, 1, generator=torch.Generator().manual_seed(0)) + 1
    assert bl.read(line.to(dtype)).label() == "(1, 0)"


def test_outliers_are_named_by_row():
    g = np.random.default_rng(0)
    points, far = jitter(ring(angles(600, g)), 0.02, g), [3, 250, 599]
    points[far] = [[0, 0], [4, 1], [-2, -3]]
    assert bl.read(points).outliers.tolist() == far


def test_outliers_of_a_sampled_cloud_are_rows_of_the_whole():
    points = np.tile(ring(even(500)), (80, 1))
    points[-20:] = 5 * ring(even(20)) * np.geomspace(1, 1e4, 20)[:, None]
    outliers = bl.read(points).outliers
    assert len(outliers) > 0
    assert outliers.min() >= len(points) - 20


def test_each_feature_names_its_view():
    g = np.random.default_rng(0)
    plain, flat = ring(even(400)), squash(ring(angles(400, g)), 1000, g) + 9
    bars = bl.read(np.r_[plain, flat])
    assert bars.views[0] == ("given", "given")
    assert sorted(bars.views[1]) == ["given", "rescaled"]
    noisy = jitter(embed(ring(angles(1000, g)), 50, g), 0.3, g)
    assert bl.read(noisy).views[1] == ("rescaled core",)


def near_only(points, limit):
    distances = squareform(pdist(points))
    return distances * (distances < limit)


@pytest.mark.parametrize(
    "form",
    [
        pdist,
        lambda x: squareform(pdist(x)),
        lambda x: torch.cdist(*[torch.tensor(x).float()] * 2),
        lambda x: csr_array(near_only(x, 0.5)),
        lambda x: torch.tensor(near_only(x, 0.5)).to_sparse(),
        lambda x: squareform(np.where(pdist(x) < 0.5, pdist(x), np.inf)),
    ],
)
@pytest.mark.parametrize("scale", [None, 0.3])
def test_precomputed_distances(form, scale):
    points = np.r_[ring(even(100)), ring(even(70), 0.6, (4, 0))]
    assert bl.read(form(points), metric="precomputed", scale=scale).label() == "(2, 2)"


def test_the_projective_plane_from_its_angles():
    lines = shell(600, 3, np.random.default_rng(0))
    distances = np.arccos(np.abs(lines @ lines.T).clip(max=1)) * (1 - np.eye(600))
    assert bl.betti(distances, 2, metric="precomputed") == (1, 1, 1)


@pytest.mark.parametrize(("n", "width"), [(1, 1), (2, 3), (40, 90), (700, 6)])
@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_euclidean_distances_come_back_from_their_embedding(n, width, size):
    distances = pdist(np.random.default_rng(0).normal(size=(n, width)))
    found = pdist(from_distances(as_distances(squareform(distances * size))))
    np.testing.assert_allclose(found / found.sum(), distances / distances.sum())


@pytest.mark.parametrize("points", [pdist(ring(even(60))), ring(even(60))[None]])
def test_what_is_plainly_no_cloud_is_refused(points):
    with pytest.raises(ValueError, match=r"precomputed|\(1, 60, 2\)"):
        bl.betti(points)


def torus(tube, g):
    u, v = angles(2000, g), angles(2000, g)
    return np.c_[ring(u) * (1 + tube * np.cos(v))[:, None], tube * np.sin(v)]


@pytest.mark.parametrize("seed", range(3))
def test_a_tube_finer_than_the_neighbourhoods_is_unsure(seed):
    assert bl.read(torus(0.08, np.random.default_rng(seed))).label() == "(1, 1?)"


@pytest.mark.parametrize("seed", range(2))
def test_a_torus_beside_louder_noise_units(seed):
    g = np.random.default_rng(seed)
    assert bl.betti(np.c_[torus(0.5, g), 2 * g.normal(size=(2000, 5))]) == (1, 2)


@pytest.mark.parametrize("seed", range(4))
def test_a_ring_that_is_flattened_and_then_bent(seed):
    g = np.random.default_rng(seed)
    flat = ring(angles(400, g)) * [1, 0.03]
    bent = np.maximum(flat @ g.normal(size=(2, 64)) + 0.3 * g.normal(size=64), 0)
    assert not is_fooled(bl.read(bent), (1, 1))


def test_strands_that_nearly_touch_are_unsure_and_those_that_cross_are_not():
    t = np.linspace(-2, 2, 400)
    crossing = np.c_[t**2, t**3 - t, 0 * t]
    assert bl.read(crossing, metric="euclidean").label() == "(1, 1)"
    passing = crossing + np.outer(t, [0, 0, 0.03])
    assert bl.read(passing, metric="euclidean").label() == "(1?, 1?)"


def test_the_sparser_arms_of_a_flattened_cross_are_no_background():
    g = np.random.default_rng(0)
    arms = np.repeat([[1, 0.2], [0.1, 0.05]], 600, axis=0) * g.uniform(-1, 1, (1200, 1))
    assert bl.read(arms).views[0] == ("given",)
