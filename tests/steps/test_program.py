"""A recorded program gives what the model gives, and knows what each step can do."""

import pickle

import numpy as np
import pytest
import torch
from scipy.optimize import linprog
from torch import nn
from toy_models import Net

import bettilens as bl
from bettilens.steps.images.hulls import APART, DILATIONS, Hulls, Sets
from bettilens.steps.witnesses import find_jumps


def in_place(self, x):
    y = self.inner(x)
    y += x
    return y.relu_()


# A step, and whether it is piecewise linear, continuous and one-to-one.
STEPS = [
    (nn.ReLU(inplace=True), True, True, False),
    (nn.LeakyReLU(), True, True, True),
    (nn.PReLU(4), True, True, True),
    (nn.ReLU6(), True, True, False),
    (nn.Hardsigmoid(), True, True, False),
    (nn.Hardshrink(), True, False, False),
    (nn.Tanh(), False, True, True),
    (nn.ELU(), False, True, True),
    (nn.GELU(), False, True, False),
    (nn.Hardswish(), False, True, False),
    (nn.BatchNorm1d(4), True, True, True),
    (nn.LayerNorm(4), False, True, False),
    (nn.Linear(4, 9), True, True, True),
    (nn.Linear(4, 3), True, True, False),
    (bl.nn.Split([0.1, 0.2, 0, 0.3]), True, False, True),
    (bl.nn.Split(-0.2), True, False, False),
    (bl.nn.ParametricSplit(2.3, 1.0), True, False, True),
    (bl.nn.ParametricSplit(1.57, 0.3), True, True, True),
    (bl.nn.ParametricSplit(0.7, -0.3), True, True, False),
    (bl.nn.SmoothSplit(0.2, 400.0), False, True, True),
    (bl.nn.SmoothSplit(-0.2, 400.0), False, True, False),
    (bl.nn.TSin(), False, True, True),
    (Net(lambda _, x: torch.maximum(x, 0.1 * x)), True, True, True),
    (Net(lambda _, x: x + 0.3 * torch.sign(x - 1)), True, False, True),
    (Net(lambda _, x: x.floor()), False, False, False),
    (Net(lambda _, x: x.view(-1, 2, 2).transpose(1, 2).reshape(len(x), 4)), True, True, True),
    (Net(lambda _, x: x.T.T**3), False, True, True),
    (Net(in_place, inner=nn.Linear(4, 4)), True, True, False),
]


@pytest.mark.parametrize(("step", "straight", "continuous", "one_to_one"), STEPS)
def test_a_step_is_known_and_runs_in_float64(step, straight, continuous, one_to_one):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 4), step)
    program = pickle.loads(pickle.dumps(bl.capture(model, torch.randn(20, 2)).program))
    last, new = max(program.layers.values()), 3 * torch.randn(50, 2, dtype=torch.float64)
    expected = model.double().eval()(new).detach()
    np.testing.assert_allclose(
        program.function(last)(new.numpy()), expected, rtol=1e-13, atol=1e-14
    )
    node = program.nodes[last]
    assert (node.straight, node.continuous, program.one_to_one(last)) == (
        straight,
        continuous,
        one_to_one,
    )


def test_hulls_meet_where_a_linear_program_says():
    rng = np.random.default_rng(0)
    for width, rank in [(1, 1), (2, 2), (3, 3), (8, 2), (8, 5)]:
        clouds = rng.normal(size=(12, 7, rank)) + 0.7 * rng.normal(size=(12, 1, rank))
        points = clouds.reshape(-1, rank) @ rng.normal(size=(rank, width))
        pairs = np.transpose(np.triu_indices(12, 1))
        hulls = Hulls(Sets(7 * np.arange(13), np.arange(84)), points)
        means = clouds.mean(axis=1, keepdims=True)
        for (a, b), level in zip(pairs, hulls.meet(pairs).levels, strict=True):
            for tried in {level - 1, level} & set(range(APART)):
                grown = means + DILATIONS[tried] * (clouds - means)
                system = np.r_[np.c_[grown[a].T, -grown[b].T], np.eye(2).repeat(7, axis=1)]
                found = linprog(np.zeros(14), A_eq=system, b_eq=[0] * rank + [1, 1])
                assert found.success == (tried == level)
            assert level == APART or [a, b] in hulls.candidates().tolist()


@pytest.mark.parametrize("at", np.linspace(0.01, 0.99, 12))
def test_a_small_jump_is_found_on_a_steep_slope_and_a_ramp_is_not(at):
    segment = np.array([[[0.0], [1.0]]])
    ((low,), (high,)) = find_jumps(lambda x: 100 * x + 0.01 * (x > at), segment)[1][0]
    assert low <= at <= high < low + 1e-8
    assert not len(find_jumps(lambda x: np.tanh(1e5 * (x - at)), segment)[0])
