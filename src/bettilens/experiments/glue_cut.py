"""The experiment that Snopov and Musin leave out: what Table 1's networks do to their data."""

import copy
from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
from scipy import stats
from torch import nn

import bettilens
from bettilens.datasets import GENERATORS
from bettilens.experiments import table1
from bettilens.experiments.ensembles import load_run, take_run
from bettilens.experiments.runs import Arrays, Workspace, select
from bettilens.results.report import Report
from bettilens.steps.records import KINDS

DATASETS = ["circles", "nested_rings", "curves_on_torus"]
#: What is asked of each activation layer, for either class: the kinds of step; whether it changes
#: the `true` Betti numbers, surely so or `unsure`; and whether it changes those `shown`.
FINDINGS = (*KINDS, "true", "unsure", "shown")


def examine(model: nn.Sequential, x: np.ndarray, y: np.ndarray, depth: int) -> np.ndarray:
    """For each of the first `depth` activations, which of `FINDINGS` hold for either class."""
    steps = [(f"fc{index + 1}", f"act{index + 1}") for index in range(depth)]
    for _, name in steps:  # Table 1 shares one instance, and each call needs a name of its own.
        model.register_module(name, copy.deepcopy(model.get_submodule(name)))
    report = bettilens.analyze(model, x, y, layers=list(chain(*steps)), n_jobs=1)
    return np.array(
        [np.any([_findings(report, *step, c) for c in report.classes], axis=0) for step in steps]
    )


def _findings(report: Report, source: str, layer: str, label: int) -> list[bool]:
    kinds = report.transition(layer, label).kinds
    before, after = (report.shape(name, label) for name in (source, layer))
    changed = np.not_equal(before.betti, after.betti)
    surely = bool((changed & before.confident & after.confident).any())
    shown = report.barcode(source, label).betti() != report.barcode(layer, label).betti()
    return [*(kind in kinds for kind in KINDS), surely, bool(changed.any()) and not surely, shown]


def measure(
    trained: Arrays, dataset: str, depth: int, width: int, activation: str, points: int
) -> Arrays:
    """`findings`, by layer, for one run on a fresh sample of its own shapes."""
    x, y = GENERATORS[dataset](points, rng=int(trained["seed"]))
    model = load_run(partial(table1.make_network, x.shape[1], depth, width, activation), trained)
    return {"findings": examine(model, x, y, depth)}


def run(
    workspace: Workspace,
    datasets: Sequence[str] | None,
    activations: Sequence[str] | None,
    points: int,
    runs: int,
    seed: int,
) -> pd.DataFrame:
    """A row for each activation layer of each network: its run's `loss`, and the `FINDINGS`."""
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
        | dict(zip(FINDINGS, findings, strict=True))
        for (key, index, trained), result in zip(networks, results, strict=True)
        for layer, findings in enumerate(result["findings"], start=1)
    )


def by_network(layers: pd.DataFrame) -> pd.DataFrame:
    """A row for each network, which has a finding if any of its layers does."""
    groups = layers.groupby([*table1.CELL, "run"], sort=False)
    return groups[list(FINDINGS)].any().assign(loss=groups.loss.first()).reset_index()


def rates(layers: pd.DataFrame) -> pd.DataFrame:
    """The percentage of networks with each finding, at each layer and at "any" layer."""
    rows = pd.concat([layers.astype({"layer": str}), by_network(layers).assign(layer="any")])
    groups = rows.groupby(["activation", "layer"], sort=False)
    table = (100 * groups[list(FINDINGS)].mean()).assign(networks=groups.size())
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
