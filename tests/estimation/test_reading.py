import numpy as np
import pytest
from shapes import angles, development, embed, even, hole_free, jitter, ring, squash

import bettilens as bl
from bettilens.estimation.reading import reading
from bettilens.tracking.induced import Layer, carry_loops, echelon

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
        assert bl.distance(found, expected) < 0.01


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
    ("metric", "noise"), [("auto", 0.2), ("diffusion", 0.3), ("resistance", 0.25)]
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


def test_a_cycle_is_worth_the_loops_that_it_goes_round():
    """Against winding numbers, on two rings that touch."""
    g = np.random.default_rng(0)
    points = jitter(np.r_[ring(angles(500, g)), ring(angles(500, g), centre=(2, 0))], 0.04, g)
    found = reading(points, 1, "auto", None)
    ends = points[found.rows] @ [1, 1j]
    links = found.edges
    turns = np.stack([np.angle((ends[links.v] - c) / (ends[links.u] - c)) for c in (0, 2)], 1)
    crossings = np.stack(
        [np.angle(ends[links.v] - c) - np.angle(ends[links.u] - c) for c in (0, 2)], 1
    )
    crosses = np.abs(crossings - turns) > np.pi
    classes = carry_loops(Layer(found), found.cocycles, crosses, np.ones(len(crosses), bool))
    assert len(echelon(a for a, _ in classes)) == len(echelon(b for _, b in classes)) == 2
    assert len(echelon(a << 2 | b for a, b in classes)) == 2
