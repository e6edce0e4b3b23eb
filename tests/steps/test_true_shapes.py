"""The numbers that a model gives, against answers known by construction or in exact arithmetic."""

from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pytest
import torch
from scipy import ndimage
from shapes import angles, even, ring
from torch import nn
from toy_models import Net

import bettilens as bl
from bettilens.steps.images import polygons

G = np.random.default_rng


def rows(points, seed=0):
    return torch.tensor(G(seed).permutation(points), dtype=torch.float32)


def linear(weight, bias=None):
    weight = torch.as_tensor(weight, dtype=torch.float32)
    layer = nn.Linear(*weight.shape[::-1])
    layer.load_state_dict({"weight": weight, "bias": torch.tensor(bias or [0.0] * len(weight))})
    return layer


def annulus(n, seed, centre=(0, 0)):
    return ring(angles(n, G(seed))) * np.sqrt(G(seed + 99).uniform(0.3, 1, (n, 1))) + centre


# An oracle for two-wide networks: rational arithmetic, and Euler's formula on all pairs.


def push(module, segments):
    if isinstance(module, nn.Linear):
        weight, bias = (np.vectorize(Fraction)(p.double().tolist()) for p in module.parameters())
        return [(weight @ p + bias, weight @ q + bias) for p, q in segments]
    c, images = Fraction(getattr(module, "c", 0)), []
    for p, q in segments:
        stops = sorted({0, 1, *(a / (a - b) for a, b in zip(p, q, strict=True) if a * b < 0)})
        for s, t in pairwise(stops):
            ends = p + s * (q - p), p + t * (q - p)
            side = np.sign(ends[0] + ends[1])
            images.append([end + c * side if c else end * (side > 0) for end in ends])
    return images


def rational_betti(segments):
    def cross(a, b):
        return a[0] * b[1] - a[1] * b[0]

    def holds(segment, point):
        p, q = segment
        return cross(q - p, point - p) == 0 and (point - p) @ (point - q) <= 0

    on = [{tuple(p), tuple(q)} for p, q in segments]
    boxes = np.sort(np.array(segments, float), axis=1)
    near = (boxes[:, None, 0] <= boxes[:, 1]).all(axis=2)
    for i, j in np.argwhere(np.triu(near & near.T, 1)):
        (p, q), (r, s) = segments[i], segments[j]
        turn = cross(q - p, s - r)
        for point in [p + cross(r - p, s - r) / turn * (q - p)] if turn else [p, q, r, s]:
            if holds(segments[i], point) and holds(segments[j], point):
                on[i].add(tuple(point))
                on[j].add(tuple(point))
    edges = {edge for points in on for edge in pairwise(sorted(points))}
    group = {point: {point} for points in on for point in points}
    for a, b in edges:
        if group[a] is not group[b]:
            group[a] |= group[b]
            group.update(dict.fromkeys(group[b], group[a]))
    count = len(set(map(id, group.values())))
    return count, len(edges) - len(group) + count


@pytest.mark.parametrize("seed", range(8))
def test_curves_equal_rational_arithmetic(seed):
    torch.manual_seed(seed)
    activations = [
        nn.ReLU(),
        bl.nn.Split(0.25, learnable=False),
        bl.nn.Split(-0.25, learnable=False),
    ]
    first, second = (activations[i] for i in G(seed).integers(3, size=2))
    model = nn.Sequential(nn.Linear(2, 2), first, nn.Linear(2, 2), second, nn.Linear(2, 2))
    curves = [ring(even(48) + seed, centre=c).astype(np.float32) for c in [(-1.4, 0), (1.4, 0.5)]]
    report = bl.analyze(model, rows(np.concatenate(curves), seed))
    corners = [np.vectorize(Fraction)(curve.astype(float)) for curve in curves]
    segments = [pair for own in corners for pair in zip(own, np.roll(own, -1, 0), strict=True)]
    for layer, module in zip(report.layers[1:], model, strict=True):
        segments = push(module, segments)
        assert (report.betti(layer), report.certainty(layer)) == (rational_betti(segments), "exact")
        alive = [feature.dim for feature in report.features() if layer in feature.bars]
        assert (alive.count(0), alive.count(1)) == report.betti(layer)


def square(n):
    side = np.linspace(-1, 1, n, endpoint=False) + 0.3 / n
    return np.concatenate([np.c_[side, side * 0 - 1] @ ring([t, t + np.pi / 2]) for t in even(4)])


@pytest.mark.parametrize(
    ("points", "before", "after"),
    [
        (ring(even(300)), (1, 1), (4, 0)),
        (ring(angles(2000, G(0))), (1, 1), (4, 0)),
        (np.tile(ring(even(200)), (3, 1)), (1, 1), (4, 0)),
        (ring(np.linspace(0.3, 4, 200)), (1, 0), (3, 0)),
        (np.r_[ring(even(150)), ring(even(150), 1.06)], (2, 2), (8, 0)),
        (np.c_[np.linspace(-1, 1, 100) + 0.003], (1, 0), (2, 0)),
        (square(60) @ ring([0.3, 0.3 + np.pi / 2]), (1, 1), (4, 0)),
    ],
)
def test_clean_curves_of_many_kinds_are_exact(points, before, after):
    report = bl.analyze(bl.nn.Split(0.001), rows(points))
    assert [(report.betti(k), report.certainty(k)) for k in report.layers] == [
        (before, "exact"),
        (after, "exact"),
    ]


@pytest.mark.parametrize("noise", [0.004, 0.03])
def test_a_noisy_curve_is_not_called_exact(noise):
    report = bl.analyze(bl.nn.Split(0.3), rows(G(0).normal(ring(even(600)), noise)))
    assert [(report.betti(k), report.certainty(k)) for k in report.layers] == [
        ((1, 1), "confident"),
        ((4, 0), "confident"),
    ]


def test_a_curve_that_crosses_itself_keeps_both_loops():
    t = even(800) + 0.001
    report = bl.analyze(nn.Identity(), rows(np.c_[np.sin(t), np.sin(2 * t) / 2]))
    assert report.betti("input") == (1, 2)


def test_loops_between_the_chords_of_a_folded_curve_are_unsure():
    report = bl.analyze(Net(lambda _, x: x.abs()), rows(ring(even(400) + 0.001)))
    assert report.shape("abs").confident == (True, False)


def test_a_smooth_step_is_followed_and_its_glue_proven():
    crossed = bl.analyze(
        nn.Sequential(bl.nn.Sin()), rows(ring(even(500), 0.6, (1.45, -0.7)) @ [[1, 0.5], [0, 1]])
    )
    assert (crossed.betti("0"), crossed.certainty("0")) == ((1, 2), "confident")
    (unit,) = crossed.transition("0").units
    assert (unit.index, unit.kind, unit.at) == (0, "fold", pytest.approx(np.pi / 2, abs=0.01))


def test_exact_features_come_with_their_sizes():
    x = np.r_[ring(even(400), centre=(2, 2)), ring(even(400), centre=(-0.999, 5))]
    report = bl.analyze(nn.Sequential(nn.ReLU()), rows(x))
    assert (report.betti("0"), report.barcode("0").betti()) == ((2, 2), (2, 1))
    whole = np.hypot(2, 4) + 1
    assert report.shape("0").sizes[1] == pytest.approx([2 / whole, 0.089 / whole], rel=0.1)
    assert [f.bars["0"] is None for f in report.features() if f.dim].count(True) == 1


@pytest.mark.parametrize("layers", [None, "last"])
def test_residual_blocks_and_functional_activations(layers):
    # x - 2 relu(x) is -|x|, which lays one circle across the other.
    def forward(self, x):
        return self.last(x + self.branch(torch.relu(x)))

    model = Net(forward, branch=linear([[-2, 0], [0, 0]]), last=nn.Hardtanh(-9, 9))
    x = np.r_[ring(even(300), centre=(2, 3)), ring(even(300), centre=(-2.5, 3))]
    report = bl.analyze(model, rows(x), layers=layers)
    assert (report.betti("last"), report.certainty("last")) == ((1, 3), "exact")
    assert report.surviving("last") == (1, 2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("activation", [nn.LeakyReLU(0.01), nn.Tanh(), nn.ELU(), bl.nn.TSin()])
def test_squeezing_changes_what_is_shown_and_not_what_is(activation, dtype):
    x, y = bl.datasets.make_circles(1600, noise=0.02, rng=0)
    model = nn.Sequential(linear([[9, 4], [-3, 8], [1, 1]], [-40.0, -30, 0]), activation).to(dtype)
    report = bl.analyze(model, x, y)
    assert report.shape("1", 0) == bl.Shape((4, 4), (True, True), "carried")
    assert report.surviving("1", 0) == (4, 4)
    if isinstance(activation, nn.Tanh):
        assert report.barcode("1", 0).betti() != (4, 4)


@pytest.mark.parametrize(
    ("step", "centre", "betti"),
    [
        (nn.ReLU(), (3, 3), (1, 1)),
        (nn.ReLU(), (0, 0), (1, 1)),
        (nn.ReLU(), (-3, 2), (1, 0)),
        (nn.ReLU(), (-3, -3), (1, 0)),
        (linear([[1, 0.3]]), (0, 0), (1, 0)),
        (bl.nn.Split(0.001), (0, 0), (4, 0)),
        (bl.nn.Split(0.001), (0, 3), (2, 0)),
        (bl.nn.Split(0.001), (0.78, 3), (2, 1)),
    ],
)
def test_what_a_step_does_to_an_annulus(step, centre, betti):
    report = bl.analyze(nn.Sequential(step), rows(annulus(1500, 0, centre)))
    assert (report.betti("0"), report.shape("0").evidence) == (betti, "estimated")


def test_confident_estimates_agree_with_a_picture_of_the_image():
    # The oracle paints the image of a fine grid, and counts its regions and their holes.
    radii, turns = np.meshgrid(np.linspace(0.3**0.5, 1, 150), even(2000))
    dense = torch.tensor(radii.reshape(-1, 1) * ring(turns.ravel()), dtype=torch.float32)
    right = sure = 0
    for centre, c in combinations([-1.3, -0.6, -0.2, 0.1, 0.35, 0.8], 2):
        model = nn.Sequential(linear([[1, 0], [0, 1]], [centre, 3.0]), bl.nn.Split(-abs(c)))
        painted = np.histogram2d(*model(dense).detach().numpy().T, bins=80)[0] > 0
        counts = (
            ndimage.label(painted, np.ones((3, 3)))[1],
            ndimage.label(~np.pad(painted, 1))[1] - 1,
        )
        shape = bl.analyze(model, rows(annulus(1500, 1))).shape("1")
        sure += sum(shape.confident)
        right += np.sum(np.equal(shape.betti, counts) & shape.confident)
    assert sure >= 20 and right >= sure - 1


def test_past_the_budget_the_report_says_what_it_fell_back_to(monkeypatch):
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Linear(2, 64), nn.ReLU(), nn.Tanh()), rows(ring(even(400)))
    monkeypatch.setattr(polygons, "MAX_VALUES", 10_000)
    report = bl.analyze(model, x)
    assert [report.shape(k).evidence for k in report.layers] == [
        "exact",
        "exact",
        "estimated",
        "carried",
    ]
    assert "first in '1'" in report.notes[0] and "estimated from patches" in report.notes[0]
    monkeypatch.setattr("bettilens.capturing.program.MAX_WEIGHTS", 10)
    report = bl.analyze(model, x)
    assert (report.betti("2"), report.shape("1").evidence) == ((1, 1), "read")
    assert "read from distances" in report.notes[0]


def test_without_a_resolved_input_each_layer_is_read():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(30, 40), nn.Tanh())
    tokens = nn.Sequential(nn.Embedding(60, 2), nn.Tanh())
    for report in bl.analyze(model, torch.randn(300, 30)), bl.analyze(tokens, torch.arange(60)):
        assert {report.shape(layer).evidence for layer in report.layers} == {"read"}


def test_a_reading_that_the_user_chose_is_kept():
    report = bl.analyze(nn.Sequential(bl.nn.Split(0.001)), rows(ring(even(200))), scale=0.2)
    assert report.betti("0") == (1, 1)


@pytest.mark.parametrize(("maxdim", "betti"), [(0, (4,)), (2, (4, 0, 0))])
@pytest.mark.parametrize("points", [ring(even(200)), annulus(700, 0)])
def test_as_many_numbers_as_were_asked_for(points, maxdim, betti):
    assert (
        bl.analyze(nn.Sequential(bl.nn.Split(0.3)), rows(points), maxdim=maxdim).betti("0") == betti
    )
