"""Small networks that learn their task and show what their activation does to it."""

import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.optim.adam import adam

from bettilens._util.errors import unknown_name
from bettilens.datasets import Dataset, make_circles, make_curves_on_torus
from bettilens.experiments.runs import seeded
from bettilens.nn import ParametricSplit, Split

DATASETS: dict[str, Callable[[int], Dataset]] = {
    "circles": lambda seed: make_circles(4000, rng=seed),
    "curves_on_torus": lambda seed: make_curves_on_torus(rng=seed),
}

# A learned c shrinks towards zero, which closes the cut, so it is fixed, and wide enough to see.
# ParametricSplit starts as in Snopov and Musin's Figure 1.
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "split": lambda: Split(c=0.5, learnable=False),
    "parametric_split": lambda: ParametricSplit(a=3 * math.pi / 4, b=1.0),
}

#: The two narrow layers, in which the networks differ.
NARROW = ("act1", "act3")

_STEPS = 3500
_BATCH = 256
_RATE = 0.007
_WARM_UP = 400
# At the weights' rate, ParametricSplit's angle swings so fast that the jump keeps moving.
_ACTIVATION_RATE = _RATE / 100


def make_demo_network(in_features: int, activation: str) -> nn.Sequential:
    """An untrained network with the layers fc1, act1, fc2, act2, fc3, act3 and fc4.

    `act1` (4 units) and `act3` (3 units) are the chosen activation. A layer must be this narrow to
    glue: a wide ReLU layer has too many units on to lose a curve. `act2` is 128 ReLU units in every
    network, since Split only shifts pieces and cannot bend a decision boundary by itself.

    Args:
        in_features: Dimension of the input.
        activation: A key of `ACTIVATIONS`.
    """
    if activation not in ACTIVATIONS:
        raise ValueError(unknown_name("activation", activation, ACTIVATIONS))
    return nn.Sequential(
        OrderedDict(
            fc1=nn.Linear(in_features, 4),
            act1=ACTIVATIONS[activation](),
            fc2=nn.Linear(4, 128),
            act2=nn.ReLU(),
            fc3=nn.Linear(128, 3),
            act3=ACTIVATIONS[activation](),
            fc4=nn.Linear(3, 2),
        )
    )


def train_demo_network(
    dataset: str, activation: str, seed: int = 0
) -> tuple[nn.Sequential, NDArray[np.float32], NDArray[np.int64], float]:
    """Train one of the demo's networks, leaving the global random state as it was.

    The loss is the cross-entropy alone.

    Args:
        dataset: A key of `DATASETS`.
        activation: A key of `ACTIVATIONS`.
        seed: Decides the data, the starting weights and the batches.

    Returns:
        The model in eval mode, its centred and scaled input, the labels, and the share of those
        points that it classifies rightly.
    """
    if dataset not in DATASETS:
        raise ValueError(unknown_name("dataset", dataset, DATASETS))
    x, y = DATASETS[dataset](seed)
    x = x - x.mean(axis=0)
    x /= x.std()
    inputs, labels = torch.from_numpy(x), torch.from_numpy(y)
    with seeded(seed):
        model = make_demo_network(x.shape[1], activation)
        _start(model, inputs)
        _train(model, inputs, labels)
    with torch.no_grad():
        accuracy = (model(inputs).argmax(dim=1) == labels).double().mean().item()
    return model.eval(), x, y, accuracy


@torch.no_grad()
def _start(model: nn.Sequential, x: torch.Tensor) -> None:
    """Give each unit a spread of 1 on the data, and put its kink or jump inside them.

    From torch's own start, a narrow ReLU layer often dies.
    """
    fc1, fc2, fc3, fc4 = (layer for layer in model if isinstance(layer, nn.Linear))
    for linear, activation in zip((fc1, fc2, fc3), list(model)[1::2], strict=True):
        linear.weight.div_((x @ linear.weight.T).std(dim=0)[:, None])
        sums = x @ linear.weight.T
        if linear is fc2:  # each unit bends at a row of its own
            linear.bias.copy_(-sums[torch.randint(len(x), linear.bias.shape)].diagonal())
        else:
            linear.bias.copy_(-sums.mean(dim=0))
        if linear is fc1 and isinstance(activation, nn.ReLU):
            linear.bias.add_(1.5)  # mostly on: no gradient unglues classes that start out glued
        x = activation(linear(x))
    fc4.weight.zero_()


@torch.enable_grad()
def _train(model: nn.Sequential, x: torch.Tensor, y: torch.Tensor) -> None:
    """Adam in its functional form: an optimizer object costs more than these networks' steps."""
    groups = [
        (list(model[::2].parameters()), _RATE),
        (list(model[1::2].parameters()), _ACTIVATION_RATE),
    ]
    updates = [(_adam(weights), rate) for weights, rate in groups if weights]
    for step, batch in enumerate(torch.randint(len(x), (_STEPS, _BATCH))):
        nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
        for update, rate in updates:
            update(rate * min((step + 1) / _WARM_UP, 1, 2 * (1 - step / _STEPS)))


def _adam(weights: list[nn.Parameter]) -> Callable[[float], None]:
    """A function of the learning rate that takes one step, and clears the gradients."""
    means, squares = ([torch.zeros_like(each) for each in weights] for _ in range(2))
    counts = [torch.zeros(()) for _ in weights]
    options: Any = {"fused": True, "beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "weight_decay": 0.0}

    @torch.no_grad()
    def update(rate: float) -> None:
        state: Any = weights, [each.grad for each in weights], means, squares, [], counts
        adam(*state, amsgrad=False, maximize=False, lr=rate, **options)
        for each in weights:
            each.grad = None

    return update
