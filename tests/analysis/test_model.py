"""`analyze`, from a model to Betti numbers."""

import inspect

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from toy_models import Net, circle, two_circles

import bettilens as bl
from bettilens.analysis.options import Options


@pytest.mark.parametrize(
    ("activation", "centre", "betti"),
    [
        (bl.nn.Split(c=0.5), (0, 0), (4, 0)),
        (nn.ReLU(), (-3, 2), (1, 0)),
        (nn.ReLU(), (3, 3), (1, 1)),
    ],
)
def test_one_activation_on_a_circle(activation, centre, betti):
    report = bl.analyze(nn.Sequential(activation), circle(centre))
    (label,) = report.classes
    assert report.layers == ["input", "0"]
    assert report.betti("input", label) == (1, 1)
    assert report.betti("0", label) == betti


def test_labels_come_from_a_shuffled_loader():
    x, y = two_circles()
    loader = DataLoader(TensorDataset(x, y), 32, shuffle=True)
    report = bl.analyze(nn.Sequential(nn.ReLU()), loader)
    assert [report.betti("0", label) for label in (0, 1)] == [(1, 1), (1, 0)]


def test_steps_of_a_residual_network_start_from_their_own_input():
    # The branch glues the whole circle to a point; the sum, and so the last layer, is untouched.
    model = Net(lambda self, x: self.last(x + self.branch(x)), branch=nn.ReLU(), last=nn.ELU())
    report = bl.analyze(model, circle((-1.5, -1.5)))
    (label,) = report.classes
    assert "glue" in report.transition("branch", label).kinds
    assert not report.transition("last", label).kinds & {"glue", "cut"}
    assert report.surviving("last", label) == report.betti("last", label) == (1, 1)


def test_loop_in_a_feature_map_outlives_the_sketch_but_not_mean_pooling():
    position = torch.arange(2048.0)
    distance = (position - position[::32, None] + 1024) % 2048 - 1024
    bumps = torch.exp(-((distance / 200) ** 2))[:, None]
    model = nn.Sequential(nn.Conv1d(1, 2, 1, bias=False))
    nn.init.ones_(model[0].weight)
    sketched = bl.analyze(model, bumps, memory=6e5)
    pooled = bl.analyze(model, bumps, pool="mean")
    (label,) = sketched.classes
    assert sketched.betti("0", label) == (1, 1)
    assert "sketched" in str(sketched)
    assert pooled.betti("0", label)[1] == 0
    assert "averaged" in str(pooled)


X = circle((0, 0))


@pytest.mark.parametrize(
    ("x", "y", "options", "error", "message"),
    [
        (X, np.zeros(7), {}, ValueError, "120 rows.* 7 labels"),
        (DataLoader(X, 8), np.zeros(7), {}, ValueError, "120 rows.* 7 labels"),
        (DataLoader(X, 8, shuffle=True), np.zeros(120), {}, ValueError, "shuffles"),
        (X, np.linspace(0, 1, 120), {}, ValueError, "continuous"),
        (X, None, {"maxdim": -1}, ValueError, "maxdim"),
        (X, None, {"max_dim": 1}, TypeError, "max_dim"),
    ],
)
def test_bad_arguments_fail_before_the_model_runs(x, y, options, error, message):
    with pytest.raises(error, match=message):
        bl.analyze(Net(lambda self, x: pytest.fail("the model ran")), x, y, **options)


def test_analyze_has_every_option_of_its_two_halves_with_the_same_default():
    def defaults(function):
        parameters = inspect.signature(function).parameters.values()
        return {p.name: p.default for p in parameters if p.kind == p.KEYWORD_ONLY}

    assert defaults(bl.analyze) == defaults(bl.capture) | defaults(bl.analyze_arrays)
    assert defaults(bl.analyze).keys() == Options.__optional_keys__


def test_misspelt_option_that_is_handed_on_gets_the_nearest_name():
    with pytest.raises(TypeError, match="no option 'max_dim'; the nearest are 'maxdim'"):
        bl.Monitor(nn.ReLU(), X, max_dim=1)


@pytest.mark.parametrize("share", [None, 0.5])
def test_ring_through_blocks_that_return_an_update_and_a_residual(share):
    def forward(self, x):
        for block in self.blocks:
            x = sum(block(x)) if share is None else torch.add(*block(x)[::-1], alpha=share)
        return x

    blocks = [Net(lambda self, x: (0.1 * (x - 0.5).relu(), x)) for _ in range(2)]
    model = Net(forward, blocks=nn.ModuleList(blocks))
    report = bl.analyze(model, circle((0, 0)), layers="blocks.?")
    for layer in "blocks.0", "blocks.1":
        assert not report.transition(layer).kinds & {"glue", "cut"}
        assert share or report.betti(layer) == (1, 1)
