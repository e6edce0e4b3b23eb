"""Naitzat, Zhitnikov and Lim's result: Betti numbers against depth in well-trained networks."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import torch
from torch import nn

import bettilens
from bettilens.datasets import GENERATORS, Dataset
from bettilens.experiments.ensembles import Ensemble, load_run, make_mlp, stack_data, take_run
from bettilens.experiments.runs import Arrays, Workspace, derive_seed, seeded, select
from bettilens.nn import ParametricSplit, Sin, SmoothSplit, Split, TSin

#: The three families, and the highest dimension in which each is read.
DATASETS = {"discs": 1, "linked_rings": 1, "nested_shells": 2}
ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": partial(nn.LeakyReLU, 0.2),
    "tanh": nn.Tanh,
    "split": Split,
    "smooth_split": SmoothSplit,
    "parametric_split": ParametricSplit,
    "tsin": partial(TSin, normalize_gradient=True),
    "sin": Sin,
}
DEPTH = 9
WIDTH = 15
LAYERS = ["input", *(f"act{index + 1}" for index in range(DEPTH)), f"fc{DEPTH + 1}"]
#: The accuracy on a fresh sample from which a network counts as well trained.
WELL_TRAINED = 0.999

#: The true Betti numbers, and those that a layer's own distances show, each with its confidence.
NUMBERS = ("betti", "confident", "shown", "shown_confident")

_BATCH = 256
_RATE = 0.007
_WARM_UP = 200
# Inside [-1, 1]^d, with every first-layer unit centred on the origin, the nine figures all lie on
# tanh's straight part, and it learns them far more slowly than ReLU does.
_INPUT_SCALE = 6
_FIRST_BIAS = 2


def draw_data(dataset: str, seed: int, purpose: str) -> Dataset:
    """One run's sample for "training", or its independent one for "testing"."""
    x, y = GENERATORS[dataset](rng=derive_seed(seed, purpose))
    return _INPUT_SCALE * x, y


def make_network(in_features: int, activation: str) -> nn.Sequential:
    """Nine layers of 15, each with its own instance of the activation."""
    model = make_mlp(in_features, WIDTH, [ACTIVATIONS[activation]() for _ in range(DEPTH)])
    nn.init.uniform_(model.get_parameter("fc1.bias"), -_FIRST_BIAS, _FIRST_BIAS)
    return model


def train_family(dataset: str, activation: str, steps: int, runs: int, seed: int) -> Arrays:
    """Every run of one activation on one family: its `seed`, test `accuracy` and weights."""
    seeds = [derive_seed(dataset, seed, run) for run in range(runs)]
    x, y = stack_data([draw_data(dataset, run_seed, "training") for run_seed in seeds])
    models = []
    for run_seed in seeds:
        with seeded(run_seed):
            models.append(make_network(x.shape[1], activation))
    ensemble = Ensemble(models)
    optimizer = torch.optim.Adam(ensemble.parameters(), betas=(0.9, 0.99), fused=True)
    with seeded(derive_seed(seed, "batches")):
        batches = torch.randint(y.shape[1], (steps, _BATCH))
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = _RATE * min((step + 1) / _WARM_UP, 1 - step / steps)
        ensemble.step(optimizer, x[..., batch], y[:, batch])
    with torch.no_grad():
        test = stack_data([draw_data(dataset, run_seed, "testing") for run_seed in seeds])
        accuracy = (ensemble.margins(*test) > 0).double().mean(dim=1)
    return {"seed": np.array(seeds), "accuracy": accuracy.numpy(), **ensemble.weights()}


def measure(trained: Arrays, dataset: str, activation: str) -> Arrays:
    """The `NUMBERS`, by layer, class and dimension, for one run on its test sample."""
    x, y = draw_data(dataset, int(trained["seed"]), "testing")
    model = load_run(partial(make_network, x.shape[1], activation), trained)
    report = bettilens.analyze(model, x, y, layers=LAYERS[1:], maxdim=DATASETS[dataset], n_jobs=1)
    clouds = [[(layer, label) for label in (0, 1)] for layer in LAYERS]
    return {
        "betti": np.array([[report.betti(*cloud) for cloud in row] for row in clouds]),
        "confident": np.array([[report.shape(*c).confident for c in row] for row in clouds]),
        "shown": np.array([[report.barcode(*c).betti() for c in row] for row in clouds]),
        "shown_confident": np.array([[report.barcode(*c).confident for c in r] for r in clouds]),
    }


def run(
    workspace: Workspace,
    datasets: Sequence[str] | None,
    activations: Sequence[str] | None,
    steps: int,
    runs: int,
    seed: int,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Train every network, and read the well-trained ones.

    Returns:
        A row for each network, with its `accuracy`; and a row for each layer, class and dimension
        of each well-trained network, with its `NUMBERS`.
    """
    keys = [
        {"dataset": dataset, "activation": activation}
        for dataset, activation in product(
            select("dataset", datasets, list(DATASETS)),
            select("activation", activations, list(ACTIVATIONS)),
        )
    ]
    jobs = [{**key, "steps": steps, "runs": runs, "seed": seed} for key in keys]
    families = workspace.run("naitzat-training", train_family, jobs)
    networks = [
        (key, index, take_run(family, index))
        for key, family in zip(keys, families, strict=True)
        for index in range(runs)
    ]
    accuracies = pd.DataFrame(
        {**key, "run": index, "accuracy": float(trained["accuracy"])}
        for key, index, trained in networks
    )
    good = [network for network in networks if network[2]["accuracy"] >= WELL_TRAINED]
    readings = workspace.run(
        "naitzat-topology", measure, [key for key, _, _ in good], [arrays for _, _, arrays in good]
    )
    rows = [
        (*key.values(), index, *place, *(reading[name][place] for name in NUMBERS))
        for (key, index, _), reading in zip(good, readings, strict=True)
        for place in np.ndindex(reading["betti"].shape)
    ]
    columns = ["dataset", "activation", "run", "layer", "class", "dim", *NUMBERS]
    return accuracies, pd.DataFrame(rows, columns=columns)


def totals(betti: pd.DataFrame) -> pd.DataFrame:
    """Each network's true and shown numbers at each layer, summed over classes and dimensions."""
    groups = betti.groupby(["dataset", "activation", "run", "layer"], sort=False)
    return groups[["betti", "shown"]].sum().reset_index()


def summarise(accuracies: pd.DataFrame, betti: pd.DataFrame) -> pd.DataFrame:
    """For each family and activation: how training went, and the mean totals at each layer."""
    keys = ["dataset", "activation"]
    training = accuracies.groupby(keys, sort=False).accuracy.agg(
        accuracy="mean", well_trained=lambda values: (values >= WELL_TRAINED).sum()
    )
    parts = {}
    for name, column in (("true", "betti"), ("shown", "shown")):
        means = totals(betti).pivot_table(column, keys, "layer").reindex(training.index)
        means = means.reindex(columns=range(DEPTH + 2)).set_axis(LAYERS, axis="columns")
        parts[name] = training.join(means)
    table = pd.concat(parts, names=["numbers"]).reset_index()
    return table.set_index([*keys, "numbers"]).reset_index()
