"""Small networks that learn their task and show what their activation does to it."""

import math
from collections import OrderedDict
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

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

_STEPS = 2500
_BATCH = 256
_RATE = 0.02
_WARM_UP = 50
# At the weights' rate, ParametricSplit's angle swings so fast that the jump keeps moving.
_ACTIVATION_RATE = _RATE / 100
_PENALTY = 0.4


def make_demo_network(in_features: int, activation: str) -> nn.Sequential:
    """An untrained network with the layers fc1, act1, fc2, act2, fc3, act3 and fc4.

    `act1` (8 units) and `act3` (16 units) are the chosen activation. `fc3` is wide enough to keep
    the shape of the data, so that what happens at `act3` is the activation's own doing. `act2` is
    64 ReLU units in every network: Split only shifts pieces, so it cannot bend a decision boundary
    by itself.

    Args:
        in_features: Dimension of the input.
        activation: A key of `ACTIVATIONS`.
    """
    if activation not in ACTIVATIONS:
        raise ValueError(unknown_name("activation", activation, ACTIVATIONS))
    return nn.Sequential(
        OrderedDict(
            fc1=nn.Linear(in_features, 8),
            act1=ACTIVATIONS[activation](),
            fc2=nn.Linear(8, 64),
            act2=nn.ReLU(),
            fc3=nn.Linear(64, 16),
            act3=ACTIVATIONS[activation](),
            fc4=nn.Linear(16, 2),
        )
    )


def train_demo_network(
    dataset: str, activation: str, seed: int = 0
) -> tuple[nn.Sequential, NDArray[np.float32], NDArray[np.int64], float]:
    """Train one of the demo's networks, leaving the global random state as it was.

    Besides the cross-entropy, every network pays for the positive values that `act3` gives class
    0. That moves the class to the negative side of each unit, where ReLU glues it to one point and
    the other activations leave its shape alone.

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
        _train(model, inputs, labels)
    with torch.no_grad():
        accuracy = (model(inputs).argmax(dim=1) == labels).double().mean().item()
    return model.eval(), x, y, accuracy


@torch.enable_grad()
def _train(model: nn.Sequential, x: torch.Tensor, y: torch.Tensor) -> None:
    """Train with batch normalisation before each activation, then fold it into the weights.

    It keeps the kink or jump of every unit inside the data. Without it, a narrow ReLU layer often
    dies or turns linear.
    """
    *linears, last = (layer for layer in model if isinstance(layer, nn.Linear))
    activations = nn.ModuleList(list(model)[1::2])
    norms = [nn.BatchNorm1d(linear.out_features, momentum=0.02) for linear in linears]
    # No gradient passes where a whole ReLU layer is off, so the first starts mostly on.
    nn.init.constant_(norms[0].bias, 1.0)
    nn.init.normal_(norms[1].bias, std=0.5)
    stages = zip(linears, norms, activations, strict=True)
    body = nn.Sequential(*(module for stage in stages for module in stage))
    groups = [
        {"params": nn.ModuleList([*linears, *norms, last]).parameters(), "lr": _RATE},
        {"params": activations.parameters(), "lr": _ACTIVATION_RATE},
    ]
    optimizer = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / _WARM_UP, 1, 2 * (1 - step / _STEPS))
    )
    for step, batch in enumerate(torch.randint(len(x), (_STEPS, _BATCH))):
        hidden, labels = body(x[batch]), y[batch]
        # The penalty grows in once the task is learned; from the start it switches units off.
        weight = _PENALTY * min(max(4 * step / _STEPS - 1.2, 0), 1)
        penalty = (hidden.relu().sum(dim=1) * (labels == 0)).mean()
        (nn.functional.cross_entropy(last(hidden), labels) + weight * penalty).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    for linear, norm in zip(linears, norms, strict=True):
        linear.load_state_dict(
            nn.utils.fuse_linear_bn_eval(linear.eval(), norm.eval()).state_dict()
        )
