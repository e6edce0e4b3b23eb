"""The clouds on which exact barcodes are timed. Each function gives 10,000 rows in random order."""

from pydoc_data.topics import topics

import numpy as np
import torch
from shapes import angles, jitter, ring, shell

import bettilens as bl
from bettilens.experiments.demo_networks import train_demo_network

ROWS = 10_000


def synthetic():
    g = np.random.default_rng(0)
    u, v = angles(ROWS, g), angles(ROWS, g)
    yield "loop: noisy ring", jitter(ring(u), 0.05, g)
    yield "surface: torus", np.c_[ring(u) * (2 + np.cos(v))[:, None], np.sin(v)]
    yield "blobs: 5 in 64-d", jitter(12 * np.eye(64)[g.integers(5, size=ROWS)], 1, g)
    yield "noise: 32-d", g.normal(size=(ROWS, 32))


def with_voids():
    g = np.random.default_rng(1)
    yield "sphere", shell(ROWS, 3, g)
    yield "sphere: noisy, in 32-d", jitter(np.pad(shell(ROWS, 3, g), [(0, 0), (0, 29)]), 0.08, g)
    yield "sphere: 3-d", shell(ROWS, 4, g)
    yield "surface: flat torus", np.c_[ring(angles(ROWS, g)), ring(angles(ROWS, g))]


def demo_layers():
    """One class in a hidden layer of two of the demo's networks."""
    for dataset, activation, layer in (
        ("circles", "relu", "act1"),
        ("curves_on_torus", "tanh", "act2"),
    ):
        model, own, _, _ = train_demo_network(dataset, activation)
        x, y = getattr(bl.datasets, f"make_{dataset}")(2 * ROWS, rng=1)
        x = (x - x.mean(axis=0)) / (x - x.mean(axis=0)).std() * own.std()
        rows = np.random.default_rng(0).permutation(x[y == 0])
        yield f"loop: {dataset}, {activation} {layer}", bl.capture(model, rows)[layer]


def cnn_layers(path):
    """Three layers of a small CNN trained on the images at `path`."""
    with np.load(path) as data:
        x, y = torch.tensor(data["x"]).float()[:, None] / 255, torch.tensor(data["y"]).long()
    torch.manual_seed(0)
    nn = torch.nn
    model = nn.Sequential(
        nn.Conv2d(1, 8, 5, 2), nn.ReLU(), nn.Conv2d(8, 16, 3, 2), nn.ReLU(),
        nn.Flatten(), nn.LazyLinear(64), nn.ReLU(), nn.Linear(64, 10),
    )  # fmt: skip
    model(x[:1])
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for batch in torch.randint(len(x), (400, 64)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimizer.step()
    shifted = torch.cat([x, x.roll(1, -1)])[:ROWS]  # a second copy, one pixel over, if too few
    layers = bl.capture(model, shifted, layers=["3", "6", "7"])
    yield "MNIST CNN: feature map", layers["3"]
    yield "MNIST CNN: last hidden", layers["6"]
    yield "MNIST CNN: probabilities", torch.tensor(layers["7"]).softmax(1).numpy()


def transformer_layer():
    """Token vectors from the middle of DistilBERT, on the text of Python's own help."""
    from transformers import AutoModel, AutoTokenizer

    name = "distilbert/distilbert-base-uncased"
    ids = AutoTokenizer.from_pretrained(name)(" ".join(topics.values()), verbose=False).input_ids
    with torch.no_grad():
        batch = torch.tensor(ids[: ROWS // 100 * 100]).reshape(-1, 100)
        states = AutoModel.from_pretrained(name)(batch, output_hidden_states=True).hidden_states
    yield (
        "DistilBERT: layer 3",
        np.random.default_rng(0).permutation(states[3].flatten(0, 1).numpy()),
    )
