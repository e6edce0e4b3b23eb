"""Verdicts on the steps of a model, and their proofs."""

import copy
import re

import numpy as np
import pytest
import torch
from networks import THICK, trained
from shapes import even, ring
from thick import false_witnesses
from torch import nn
from toy_models import Net

import bettilens as bl

CIRCLE = torch.tensor(ring(even(400)), dtype=torch.float32)


def verdicts_of(report):
    steps = [report.transition(k, label) for k in report.layers for label in report.classes]
    steps += [step.before for step in steps if step.before]
    mixed = {"mixed"} if any(len(step.mixed) for step in steps) else set()
    return set().union(*(step.kinds for step in steps)) & {"glue", "cut"} | mixed


@pytest.mark.parametrize("precision", ["bfloat16", "float16", "autocast"])
def test_rounding_is_named_as_rounding(precision):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    model[0].weight.data *= 3
    model = model if precision == "autocast" else model.to(getattr(torch, precision))
    with torch.autocast("cpu", enabled=precision == "autocast"):
        report = bl.analyze(model, *bl.datasets.make_circles(2400, rng=0))
    assert not verdicts_of(report)
    assert report.betti("1", 0) == (4, 4)
    assert len(report.transition("1", 0).rounded) > 100
    assert "rounded" in report.verdicts("1", 0)[0]


@pytest.mark.parametrize("softmax", [nn.Softmax(1), nn.LogSoftmax(-1)])
def test_a_steep_softmax_neither_glues_nor_cuts(softmax):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 10), softmax)
    model[0].weight.data *= 5
    report = bl.analyze(model, *bl.datasets.make_curves_on_torus(rng=0))
    assert not verdicts_of(report)
    assert report.betti("1", 0) == report.betti("1", 1) == (1, 1)


def test_what_pooling_dropped_gives_no_verdict():
    def forward(self, x):
        return self.block(self.start(torch.cat([torch.ones_like(x[:, :1]), x], 1)))

    torch.manual_seed(0)
    block = nn.TransformerEncoderLayer(4, 1, 8, batch_first=True)
    model = Net(forward, start=nn.Linear(4, 4), block=block)
    report = bl.analyze(model, torch.randn(80, 3, 4), np.arange(80) % 2, pool="cls")
    assert not verdicts_of(report)


@pytest.mark.parametrize("runnable", [True, False])
def test_a_sketch_does_not_hide_a_cut(runnable, monkeypatch):
    monkeypatch.setattr("bettilens.capturing.program.MAX_WEIGHTS", 10**6 * runnable)
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 1500), bl.nn.Split(0.5))
    report = bl.analyze(model, CIRCLE[::2], memory=5e5, sketch_width=128)
    assert "sketched" in str(report.notes)
    assert "cut" in report.transition("1").kinds


def test_a_steep_block_does_not_jump():
    block = nn.Sequential(nn.Linear(2, 3), bl.nn.SmoothSplit(1.0, 3000.0), nn.Linear(3, 3))
    report = bl.analyze(nn.Sequential(block), CIRCLE, layers="0")
    assert report.transition("0").kinds == {"stretch"} and not report.transition("0").jump
    assert report.betti("0") == (1, 1)


@pytest.mark.parametrize("with_model", [True, False])
def test_clusters_snapped_to_their_centres_all_survive(with_model):
    torch.manual_seed(0)
    centres = 10 * torch.randn(40, 16)
    x = centres.repeat(30, 1) + 0.3 * torch.randn(1200, 16)
    snap = Net(lambda self, x: centres[torch.cdist(x, centres.to(x.dtype)).argmin(1)])
    report = bl.analyze(snap, x) if with_model else bl.analyze_arrays({"x": x, "snapped": snap(x)})
    assert report.surviving(report.layers[-1]) == report.betti(report.layers[-1]) == (40, 0)


def test_sentences_count_what_the_table_counts():
    small = ring(even(400), centre=(6, -0.9995))
    x = np.r_[ring(even(400), centre=(2, 2)), small, ring(even(400), centre=(2, 9.5))]
    flat = np.maximum(x, x / 1e4)
    flat[400:800, 1] += (flat[400:800, 0] - 6) ** 2  # bent, so that no linear view shows the loop
    cut = flat + 0.3 * (flat > 9.5)
    model = nn.Sequential(nn.LeakyReLU(1e-4), Net(lambda _, x: x + 0.3 * (x > 9.5)))
    for report, loops in (
        (bl.analyze_arrays({"input": x, "0": flat, "1": cut}), 2),
        (bl.analyze(model, x), 3),
    ):
        (total,) = re.findall(r"cut 1 of the data's (\d) loops", " ".join(report.verdicts("1")))
        assert int(total) == report.betti("0")[1] == loops


def test_witnesses_and_units_of_a_glue_and_a_cut():
    model = nn.Sequential(bl.nn.Split(0.2))
    report = bl.analyze(model, CIRCLE.reshape(-1, 1, 2))
    cut = report.transition("0")
    assert cut.witnesses["cut"].shape == (4, 2, 1, 2) and cut.witnesses["glue"].shape == (
        0,
        2,
        1,
        2,
    )
    assert np.abs(np.diff(cut.witnesses["cut"], axis=1)).max() < 1e-9
    assert np.abs(cut.witnesses["cut"]).min(axis=3).max() < 1e-9
    assert {(unit.index, unit.kind, unit.at) for unit in cut.units} == {
        (0, "jump", 0),
        (1, "jump", 0),
    }

    report = bl.analyze(nn.Sequential(nn.Hardtanh(-9, -2)), CIRCLE - torch.tensor([0, 5.0]))
    (unit,) = report.transition("0").units
    assert (unit.index, unit.kind, unit.at) == (0, "constant", -2)
    a, b = report.transition("0").witnesses["glue"].transpose(1, 0, 2)
    assert np.allclose(a[:, 1], b[:, 1], rtol=0, atol=1e-11) and (a[:, 0] != b[:, 0]).all()


def test_arrays_have_no_witnesses():
    report = bl.analyze_arrays({"input": CIRCLE, "relu": CIRCLE.relu()})
    assert [len(pairs) for pairs in report.transition("relu").witnesses.values()] == [0, 0]


@pytest.mark.parametrize(
    ("activation", "dtype"),
    [("ReLU", torch.float32), ("Split", torch.bfloat16), ("GELU", torch.float16)],
)
def test_every_verdict_on_a_trained_network_is_proven(activation, dtype):
    x, y = THICK["tubes"](0)
    model = trained(x, y, activation, 3, 0, steps=100).to(dtype)
    report = bl.analyze(model, x, y)
    assert verdicts_of(report)
    for depth, layer in enumerate(report.layers[1:]):
        for step in (report.transition(layer, label) for label in report.classes):
            proven = {kind for kind, pairs in step.witnesses.items() if len(pairs)}
            assert step.kinds & {"glue", "cut"} == proven
            assert false_witnesses(model, depth, step.witnesses) == 0


def test_a_capture_keeps_the_weights_that_it_saw():
    model = nn.Sequential(nn.Linear(2, 2), nn.ReLU()).double()
    expected, layers = bl.analyze(copy.deepcopy(model), CIRCLE), bl.capture(model, CIRCLE)
    nn.init.zeros_(model[0].weight)
    assert bl.analyze_arrays(layers) == expected


def test_arrays_that_the_model_did_not_make_are_read():
    layers = bl.capture(nn.Sequential(nn.Tanh()), CIRCLE)
    layers.arrays["0"][:, 0] = 0
    assert bl.analyze_arrays(layers).betti("0") == (1, 0)


def test_a_branch_on_the_values_is_not_taken_for_the_whole_model():
    model = Net(lambda _, x: torch.stack([row + (row[0].item() > 0) for row in x]))
    report = bl.analyze(model, CIRCLE)
    assert report.betti(report.layers[-1]) == (2, 0)
