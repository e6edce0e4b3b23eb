"""Small trained networks, and the curves and thick shapes that they are trained on."""

import numpy as np
import torch
from torch import nn

import bettilens as bl

PIECEWISE_LINEAR = {
    "ReLU": nn.ReLU,
    "LeakyReLU": nn.LeakyReLU,
    "Hardtanh": nn.Hardtanh,
    "Split": bl.nn.Split,
    "ParametricSplit": lambda: bl.nn.ParametricSplit(a=float(torch.rand(()) * 2.6)),
}
ACTIVATIONS = PIECEWISE_LINEAR | {"tanh": nn.Tanh, "GELU": nn.GELU}
WIDTHS = (2, 3, 4, 6, 8, 16, 32)


def _turns(n, rng, even):
    turns = (np.arange(n) + rng.random()) / n if even else np.sort(rng.random(n))
    return 2 * np.pi * turns


def circles(rng, even):
    centres = np.array([(0, 0), (0.45, 3.45), (3.45, 0.45), (3.45, 3.45)]) - 1.84
    turns = (_turns(120 if even else 200, rng, even) for _ in range(8))
    return [[_ring(centre, radius, next(turns)) for centre in centres] for radius in (1, 0.8)]


def _ring(centre, radius, t):
    return centre + radius * np.c_[np.cos(t), np.sin(t)]


def torus_curves(rng, even):
    def curve(t, label):
        phi = 3 * t + label * np.pi
        return np.c_[_ring(0, (5 + 2 * np.cos(phi))[:, None], t), 2 * np.sin(phi)] / 3

    return [[curve(_turns(500, rng, even), label)] for label in (0, 1)]


def knot_and_star(rng, even):
    t, s = _turns(500, rng, even), _turns(500, rng, even)
    knot = np.c_[np.sin(t) + 2 * np.sin(2 * t), np.cos(t) - 2 * np.cos(2 * t), -np.sin(3 * t)]
    star = np.c_[_ring(0, (1 + 0.3 * np.cos(5 * s))[:, None], s), 1.5 + np.cos(2 * s)]
    return [[knot / 2], [star / 2]]


# Each gives, for each of two classes, closed polygons with their corners in order.
CURVES = {"circles": circles, "torus curves": torus_curves, "knot and star": knot_and_star}


def shuffled(classes, rng):
    """The corners of each class's polygons as float32 rows in random order, with their labels."""
    parts = [np.concatenate(polygons) for polygons in classes]
    x, y = np.concatenate(parts), np.repeat([0, 1], list(map(len, parts)))
    order = rng.permutation(len(x))
    return torch.tensor(x[order], dtype=torch.float32), torch.tensor(y[order])


def _scaled(make, scale, centre=0.0, **options):
    def draw(seed):
        x, y = make(rng=seed, **options)
        return torch.tensor((x - centre) * scale), torch.tensor(y)

    return draw


THICK = {
    "tubes": _scaled(bl.datasets.make_curves_on_torus, 1 / 3),
    "discs": _scaled(bl.datasets.make_discs, 2, n_samples=4500),
    "noisy circles": _scaled(bl.datasets.make_circles, 1, 1.84, n_samples=3200, noise=0.03),
    "linked rings": _scaled(bl.datasets.make_linked_rings, 2, n_samples=3600),
}


def trained(x, y, activation, width, seed, steps=300):
    """Two layers of a width with an activation, then 16 ReLU units and two logits."""
    torch.manual_seed(seed)
    make = ACTIVATIONS[activation]
    model = nn.Sequential(
        nn.Linear(x.shape[1], width), make(), nn.Linear(width, width), make(),
        nn.Linear(width, 16), nn.ReLU(), nn.Linear(16, 2),
    )  # fmt: skip
    optimizer = torch.optim.Adam(model.parameters(), 0.02, fused=True)
    for batch in torch.randint(len(x), (steps, 128)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimizer.step()
    return model
