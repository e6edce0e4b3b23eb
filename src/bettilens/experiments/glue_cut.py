"""The experiment that Snopov and Musin leave out: what Table 1's networks do to their data."""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from torch import nn

import bettilens
from bettilens.experiments import table1
from bettilens.experiments.ensembles import load_run, take_run
from bettilens.experiments.runs import Arrays, Workspace, select
from bettilens.steps.records import KINDS

DATASETS = ["circles", "nested_rings", "curves_on_torus"]


def find_kinds(model: nn.Sequential, x: np.ndarray, y: np.ndarray, depth: int) -> np.ndarray:
    """For each of the first `depth` activations, which of `KINDS` it does to either class."""
    layers = [f"act{index + 1}" for index in range(depth)]
    for name in layers:  # Table 1 shares one instance, and each call needs a name of its own.
        model.register_module(name, copy.deepcopy(model.get_submodule(name)))
    report = bettilens.analyze(model, x, y, layers=layers, n_jobs=1)
    found = [
        set().union(*(report.transition(layer, label).kinds for label in report.classes))
        for layer in layers
    ]
    return np.array([[kind in kinds for kind in KINDS] for kinds in found])


def measure(
    trained: Arrays, dataset: str, depth: int, width: int, activation: str, points: int
) -> Arrays:
    """`kinds`, by layer, for one run on a random `points` of its own data."""
    x, y = table1.draw_data(dataset, int(trained["seed"]))
    model = load_run(partial(table1.make_network, x.shape[1], depth, width, activation), trained)
    return {"kinds": find_kinds(model, x[:points], y[:points], depth)}


def run(
    workspace: Workspace,
    datasets: Sequence[str] | None,
    activations: Sequence[str] | None,
    points: int,
    runs: int,
    seed: int,
) -> pd.DataFrame:
    """A row for each activation layer of each network: its run's `loss`, and each of `KINDS`."""
    cells = table1.published(select("dataset", datasets, DATASETS), activations)
    networks = [
        (key, index, take_run(cell, index))
        for key, cell in zip(*table1.train(workspace, cells, runs, seed), strict=True)
        for index in range(runs)
    ]
    jobs = [{**key, "points": points} for key, _, _ in networks]
    results = workspace.run("glue-cut-topology", measure, jobs, [n[2] for n in networks])
    return pd.DataFrame(
        {**key, "run": index, "loss": float(trained["loss"]), "layer": layer}
        | dict(zip(KINDS, kinds, strict=True))
        for (key, index, trained), result in zip(networks, results, strict=True)
        for layer, kinds in enumerate(result["kinds"], start=1)
    )


def by_network(layers: pd.DataFrame) -> pd.DataFrame:
    """A row for each network, which has a kind if any of its layers does."""
    groups = layers.groupby([*table1.CELL, "run"], sort=False)
    return groups[list(KINDS)].any().assign(loss=groups.loss.first()).reset_index()


def rates(layers: pd.DataFrame) -> pd.DataFrame:
    """The percentage of networks with each kind, at each layer and at "any" layer."""
    rows = pd.concat([layers.astype({"layer": str}), by_network(layers).assign(layer="any")])
    groups = rows.groupby(["activation", "layer"], sort=False)
    table = (100 * groups[list(KINDS)].mean()).assign(networks=groups.size())
    return table.loc[layers.activation.unique()].reset_index()


def effects(layers: pd.DataFrame) -> pd.DataFrame:
    """How much higher the loss is in networks that have a kind than in those that lack it.

    Data, depth, width and activation move both the loss and the kinds, so networks are compared
    only within a cell of Table 1. A row gives the number of `cells` that hold both sorts, in how
    many the loss is `lower` with the kind, and the mean `difference` with its 95% `margin`.
    """
    networks = by_network(layers)
    rows = []
    for kind in KINDS:
        means = networks.pivot_table("loss", table1.CELL, kind, sort=False)
        means = means.reindex(columns=[False, True])
        for activation, cells in (means[True] - means[False]).dropna().groupby("activation"):
            margin = cells.sem() * stats.t.ppf(0.975, len(cells) - 1)
            rows.append((kind, activation, len(cells), (cells < 0).sum(), cells.mean(), margin))
    columns = ["kind", "activation", "cells", "lower", "difference", "margin"]
    return pd.DataFrame(rows, columns=columns)
