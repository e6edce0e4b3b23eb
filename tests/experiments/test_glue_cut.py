import pandas as pd
import pytest
import torch
from torch import nn

from bettilens.datasets import make_circles
from bettilens.experiments import glue_cut
from bettilens.experiments.ensembles import make_mlp
from bettilens.nn import Split


@pytest.mark.parametrize(
    ("activation", "expected"),
    [(nn.ReLU(), {"glue"}), (Split(1.0), {"cut", "true"}), (nn.Identity(), set())],
)
def test_each_call_of_a_shared_activation_is_judged_by_itself(activation, expected):
    # The first layer moves the circles clear of the axes; the second puts one on the origin.
    model = make_mlp(2, 2, [activation] * 2)
    x, y = make_circles(2000, rng=0)
    with torch.no_grad():
        model.fc1.weight.copy_(torch.eye(2))
        model.fc2.weight.copy_(torch.eye(2))
        model.fc1.bias.fill_(5)
        model.fc2.bias.copy_(-activation(torch.tensor(5.0)))
    first, second = (
        {kind for kind, found in zip(glue_cut.FINDINGS, row, strict=True) if found}
        for row in glue_cut.examine(model, x, y, depth=2)
    )
    assert first == set()
    assert second & {"glue", "cut", "true"} == expected


def layers(rows):
    table = pd.DataFrame(rows, columns=["width", "run", "loss", "layer", "cut"])
    fixed = {"dataset": "circles", "depth": 2, "activation": "parametric_split"}
    return table.assign(**fixed, **{name: False for name in glue_cut.FINDINGS if name != "cut"})


def test_rates_count_a_network_once_for_any_layer():
    table = layers(
        [(2, 0, 1, 1, True), (2, 0, 1, 2, True), (2, 1, 1, 1, False), (2, 1, 1, 2, True)]
    )
    rates = glue_cut.rates(table).set_index("layer")
    assert rates.cut.to_dict() == {"1": 50, "2": 100, "any": 100}
    assert rates.networks.tolist() == [2, 2, 2]


def test_effects_are_not_fooled_by_width():
    # Narrow networks cut more and lose more, yet at each width a cut lowers the loss.
    narrow = [(2, 0, 0.6, 1, True), (2, 1, 0.6, 1, True), (2, 2, 0.7, 1, False)]
    wide = [(7, 0, 0.1, 1, True), (7, 1, 0.4, 1, False), (7, 2, 0.4, 1, False)]
    all_alike = [(3, 0, 0.9, 1, True), (3, 1, 0.9, 1, True)]
    (effect,) = glue_cut.effects(layers(narrow + wide + all_alike)).itertuples()
    assert (effect.kind, effect.cells, effect.lower) == ("cut", 2, 2)
    assert effect.difference == pytest.approx(-0.2)
    assert effect.margin == pytest.approx(0.1 * 12.706, rel=1e-3)
