import numpy as np
import pytest
import torch
from shapes import angles, embed, even, ring, squash

import bettilens as bl

G = np.random.default_rng


def relu(x):
    return np.maximum(x, 0)


def split(x):
    return x + 0.2 * np.sign(x)


def parametric_split(x):
    return bl.nn.ParametricSplit(a=3 * np.pi / 4, b=1.0)(torch.tensor(x)).detach().numpy()


def through(step, x, labels=None):
    x = x.astype(np.float32)
    return bl.analyze_arrays({"input": x, "out": step(x).astype(np.float32)}, labels)


@pytest.mark.parametrize("sample", [even(1000), even(200), angles(1000, G(0)), angles(400, G(1))])
@pytest.mark.parametrize(
    ("step", "centre", "kind", "betti", "surviving"),
    [
        (relu, (3, 3), None, (1, 1), (1, 1)),
        (relu, (0, 0), "glue", (1, 1), (1, 1)),
        (relu, (-3, 2), "glue", (1, 0), (1, 0)),
        (relu, (-3, -3), "glue", (1, 0), (1, 0)),
        (lambda x: x.clip(-9, 1), (3, -1), "glue", (1, 0), (1, 0)),
        (np.abs, (0, 0), "glue", (1, 0), (1, 0)),
        (lambda x: x @ [[0.3], [-0.8]] + 1, (0, 0), "glue", (1, 0), (1, 0)),
        (split, (0, 0), "cut", (4, 0), (1, 0)),
        (parametric_split, (0, 3), "cut", (2, 0), (1, 0)),
        (lambda x: squash(x, 1000, G(0)), (0, 0), None, (1, 1), (1, 1)),
        (lambda x: embed(x, 300, G(0)), (0, 0), None, (1, 1), (1, 1)),
        (lambda x: np.maximum(x, 0.01 * x), (0, 0), None, (1, 1), (1, 1)),
        (lambda x: np.maximum(x, 0.01 * x), (-3, 2), None, (1, 1), (1, 1)),
        (np.tanh, (0.5, 0), None, (1, 1), (1, 1)),
    ],
)
def test_what_a_step_does_to_a_circle(step, centre, kind, betti, surviving, sample):
    report = through(step, ring(sample, centre=centre))
    assert report.transition("out").kinds & {"glue", "cut"} == ({kind} if kind else set())
    assert report.betti("out") == betti
    assert report.surviving("out") == surviving


def test_glue_names_its_rows_and_units():
    x = ring(angles(1000, G(0)))
    step = through(relu, x).transition("out")
    assert set(np.flatnonzero((x < 0).all(axis=1))) <= set(step.glued)
    assert (x[step.glued] < 0.1).all()
    assert {(u.index, u.kind, u.at, u.below) for u in step.units} == {
        (0, "flat", 0, True),
        (1, "flat", 0, True),
    }
    folded = through(np.abs, ring(even(1000), centre=(0, 3))).transition("out")
    assert [(u.index, u.kind, u.at) for u in folded.units] == [(0, "fold", 0)]


def test_a_cut_names_its_pairs_and_unit():
    x = ring(angles(1000, G(0)), centre=(3, 0))
    report = through(split, x)
    step = report.transition("out")
    assert (x[step.torn, 1].prod(axis=1) < 0).all()
    assert [(u.index, u.kind, u.at) for u in step.units] == [(1, "jump", 0)]
    assert step.jump is True
    assert report.verdicts("out")[0] == "out cut the data's loop (unit 1 at 0.0)"


def test_a_steep_slope_is_told_from_a_jump():
    x = ring(angles(1000, G(0)))
    report = through(lambda x: x + 0.5 * np.tanh(400 * x), x)
    assert "cut" in report.transition("out").kinds
    assert report.transition("out").jump is False
    assert "only at this sample's resolution" in report.verdicts("out")[0]
    gentle = through(lambda x: x + 0.5 * np.tanh(10 * x), ring(even(2000)))
    assert gentle.transition("out").kinds == {"stretch"}
    assert gentle.surviving("out") == (1, 1)


def test_threads_that_pass_are_squeezed_and_threads_that_cross_are_glued():
    t = angles(1500, G(0))
    eight = np.c_[np.sin(t), np.sin(2 * t), np.cos(t)]

    def flatten(x):
        return np.c_[x[:, 0], x[:, 1] + 0.1 * x[:, 0] ** 2]

    crossing = through(flatten, eight)
    assert "glue" in crossing.transition("out").kinds
    assert np.abs(eight[crossing.transition("out").glued, :2]).max() < 0.1
    assert (crossing.betti("out"), crossing.surviving("out")) == ((1, 2), (1, 1))

    rings = np.r_[ring(even(500)), ring(even(500), 2)]
    radii = np.linalg.norm(rings, axis=1, keepdims=True)
    passing = through(lambda x: x / radii * (1 + 0.01 * radii), rings)
    assert passing.transition("out").kinds == {"squeeze"}
    assert passing.betti("out") == (1, 1)


def test_classes_glued_together_are_flagged():
    x = np.r_[ring(angles(300, G(0)), centre=(-3, 0)), ring(angles(300, G(1)), centre=(-6, 0))]
    y = np.repeat([0, 1], 300)
    report = through(relu, x, y)
    assert set(np.flatnonzero(x[:300, 1] < 0)) <= set(report.transition("out", 0).mixed)
    assert "to another class" in report.verdicts("out", 1)[-1]
    assert len(through(lambda x: x[:, 1:], x, y).transition("out", 0).mixed) > 100
    assert len(through(lambda x: x[:, :1], x, y).transition("out", 0).mixed) == 0
    assert len(through(np.tanh, x / 3, y).transition("out", 0).mixed) == 0


@pytest.mark.parametrize("seed", range(6))
def test_one_to_one_steps_neither_glue_nor_cut_nor_end_anything(seed):
    g = G(seed)
    x, y = bl.datasets.make_circles(2400, rng=seed)
    layers = {"input": (x := x - x.mean(axis=0))}
    for depth in range(3):
        x = (1.5 * embed(x, 6, g) + 0.3 * g.normal(size=6)).astype(np.float32)
        layers[f"fc{depth}"] = x
        layers[f"act{depth}"] = x = np.tanh(x) if seed % 2 else np.maximum(x, 0.05 * x)
    report = bl.analyze_arrays(layers, y)
    for label in report.classes:
        for layer, source in report.sources.items():
            kinds = report.transition(layer, label).kinds
            assert not kinds & {"glue", "cut"}
            assert kinds or report.betti(layer, label) == report.betti(source, label)
            assert report.surviving(layer, label) == (4, 4)


def test_saturation_is_glue_and_rounding_is_not():
    x = ring(even(1000))
    assert "glue" in through(np.tanh, 30 * x).transition("out").kinds
    assert "glue" not in through(np.tanh, 7 * x).transition("out").kinds
