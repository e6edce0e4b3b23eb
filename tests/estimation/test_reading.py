import numpy as np
import pytest
from scipy.spatial.distance import cdist
from shapes import angles, development, embed, even, hole_free, jitter, ring, squash

import bettilens as bl
from bettilens.estimation.reading import reading

SHAPES = {name: (points, truth) for name, points, truth in development(0)}


@pytest.mark.parametrize("name", SHAPES)
def test_known_shapes(name):
    points, truth = SHAPES[name]
    assert bl.betti(points, len(truth) - 1) == truth


def test_hole_free_clouds():
    clouds = (hole_free(index, most=2000) for index in range(1000, 1060))
    assert [name for name, x, truth in clouds if bl.betti(x) != truth] == []


@pytest.mark.parametrize(
    "name", ["ring, noise 0.15", "four rings, 3% outliers", "ten blobs in 32-d", "a heavy point"]
)
def test_scale_shift_rotation_order_and_repeats_change_nothing(name):
    points, g = SHAPES[name][0], np.random.default_rng(0)
    expected = bl.read(points)
    for changed in (
        points * 1e-25,
        points * 7e25,
        points + 1e4,
        embed(points, 200, g),
        g.permutation(points),
        embed(np.repeat(points, 3, axis=0), points.shape[1], g),
    ):
        found = bl.read(changed)
        assert found.betti() == expected.betti()
        assert bl.distance(found, expected) < 0.1  # the size of the thinning


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["close rings", "lemniscate", "helix", "eight rings in a row"])
def test_an_invertible_linear_layer_changes_nothing(name, seed):
    points, truth = SHAPES[name]
    assert bl.betti(squash(points, 1000, np.random.default_rng(seed))) == truth


def test_a_long_lattice_is_not_torn_into_rows():
    assert bl.betti(np.indices((200, 6)).reshape(2, -1).T) == (1, 0)


def test_the_marked_bars_are_the_counted_ones():
    bars = bl.read(SHAPES["four rings, 3% outliers"][0])
    assert [mask.sum() for mask in bars.counted] == [4, 4]
    for dim in (0, 1):
        births, deaths = bars[dim][bars.counted[dim]].T
        assert (births <= bars.scale).all()
        assert (deaths > bars.scale).all()


def test_confidence_falls_as_a_gap_nears_the_size_of_chance():
    readings = [bl.read(ring(even(400)[gap:])) for gap in range(40)]
    loops = [each.betti()[1] for each in readings]
    change = loops.index(0)
    assert loops == [1] * change + [0] * (40 - change)
    assert readings[0].confident == readings[-1].confident == (True, True)
    assert not readings[change].confident[1]
    assert not readings[change - 1].confident[1]
    assert readings[change].label() == "(1, 0?)"


def test_few_points_are_unsure_unless_many_rows_lie_on_each():
    assert bl.read(ring(even(12))).label() == "(1?, 1?)"
    assert bl.read(np.eye(4)).label() == "(1?, 0?)"
    assert bl.read(np.repeat(np.eye(4), 50, axis=0)).label() == "(4, 0)"
    assert bl.read(np.ones((50, 3))).label() == "(1, 0)"


def test_a_hundred_thousand_points():
    g = np.random.default_rng(0)
    assert bl.betti(jitter(ring(angles(100_000, g)), 0.1, g)) == (1, 1)


@pytest.mark.parametrize(
    ("metric", "noise"), [("auto", 0.3), ("diffusion", 0.25), ("resistance", 0.25)]
)
def test_a_circle_in_heavy_noise(metric, noise):
    g = np.random.default_rng(0)
    assert bl.betti(jitter(embed(ring(angles(1000, g)), 50, g), noise, g), metric=metric) == (1, 1)


@pytest.mark.parametrize("metric", ["euclidean", "geodesic", "diffusion", "resistance"])
def test_chosen_metrics_read_two_rings(metric):
    assert bl.betti(np.r_[ring(even(300)), ring(even(300)) + 4], metric=metric) == (2, 2)


def test_cosine_sees_directions_only():
    spiral = ring(even(400)) * np.linspace(1, 5, 400)[:, None]
    assert bl.betti(spiral) == (1, 0)
    assert bl.betti(spiral, metric="cosine") == (1, 1)


@pytest.mark.parametrize(
    ("metric", "scale"), [("auto", 0.1), ("euclidean", 0.4), ("cosine", 0.001), ("geodesic", 1)]
)
def test_a_fixed_scale_counts_the_exact_barcode(metric, scale):
    points = np.random.default_rng(0).normal(size=(300, 3))
    exact = bl.barcode(points, 2, metric=metric.replace("auto", "euclidean"), cutoff=scale)
    assert bl.betti(points, 2, metric=metric, scale=scale) == exact.betti(scale)


@pytest.mark.parametrize("apart", [2, 4])
def test_cocycles_tell_which_loops_a_cycle_goes_round(apart):
    """Against winding numbers, on two rings that touch and on two that are read apart."""
    g = np.random.default_rng(0)
    points = jitter(np.r_[ring(angles(300, g)), ring(angles(500, g), centre=(apart, 0))], 0.04, g)
    found = reading(points, 1, "auto", None)
    edges = found.edges
    tails, heads = (
        points[found.rows[end], :, None].swapaxes(1, 2) @ [1, 1j] for end in (edges.u, edges.v)
    )
    tails, heads = tails - [0, apart], heads - [0, apart]
    winding = np.abs(np.angle(heads) - np.angle(tails)) > np.pi

    def on_cycles(cochains):
        """Each column's sum round the cycle that an edge closes in a spanning forest."""
        level, seen = np.zeros((edges.n, cochains.shape[1]), bool), np.zeros(edges.n, bool)
        while not seen.all():
            seen[np.argmin(seen)] = True
            while len(new := np.flatnonzero(seen[edges.u] != seen[edges.v])):
                ends = np.where(seen[edges.u[new]], edges.v[new], edges.u[new])
                level[ends] = level[edges.u[new] + edges.v[new] - ends] ^ cochains[new]
                seen[ends] = True
        return cochains ^ level[edges.u] ^ level[edges.v]

    cycles = on_cycles(np.c_[found.cocycles, winding]) @ [1, 2, 4, 8]
    pairs = {divmod(int(each), 4) for each in cycles}
    assert len({a for a, _ in pairs}) == len({b for _, b in pairs}) == len(pairs) >= 3
    assert np.array_equal(found.cocycles[found.births], np.eye(2))
    assert (np.diff(edges.lengths) >= 0).all()


def test_parts_are_numbered_as_their_bars_and_lie_apart():
    g = np.random.default_rng(0)
    sizes = [30, 400, 7, 120]
    points = np.vstack([g.normal(40 * i, 1, (size, 3)) for i, size in enumerate(sizes)])
    found = reading(points, 1, "auto", None)
    np.testing.assert_array_equal(found.component, np.repeat([2, 0, 3, 1], sizes))
    np.testing.assert_array_equal(found.vertex[found.rows], np.arange(found.edges.n))
    cloud = found.neighbourhoods
    own = found.component[cloud.rows]
    assert (own[cloud.near] == own[:, None]).all()
    scaled = cdist(*[cloud.points[cloud.rows]] * 2) / np.sqrt(np.outer(cloud.radii, cloud.radii))
    assert np.take_along_axis(scaled, cloud.near, axis=1).max() <= 1 + 1e-9
    assert scaled[own != own[:, None]].min() > 3


@pytest.mark.parametrize("condition", [100, 1000])
@pytest.mark.parametrize("n", [100, 200, 300])
def test_the_sides_of_a_flattened_even_ring_are_no_copies_of_each_other(n, condition):
    for seed in range(5):
        assert bl.betti(squash(ring(even(n)), condition, np.random.default_rng(seed))) == (1, 1)
