"""Snopov and Musin's Figure 1: three Splits applied to one pair of circles."""

import math
from collections import OrderedDict

import torch
from matplotlib.figure import Figure

from bettilens.analysis.model import analyze
from bettilens.experiments.figures import panels
from bettilens.nn import ParametricSplit, SmoothSplit, Split
from bettilens.plots.style import INK, styled
from bettilens.results.report import Report

# Each under the name of its layer, with its parameters in words.
_ACTIVATIONS: dict[str, tuple[str, torch.nn.Module]] = {
    "Split": ("c = 0.2", Split(0.2)),
    "SmoothSplit": ("c = 0.2, alpha = 40", SmoothSplit(0.2, 40)),
    "ParametricSplit": ("a = 3 pi / 4, b = 1", ParametricSplit(3 * math.pi / 4, 1)),
}


def run(points: int = 400) -> dict[str, Report]:
    """For each activation, a report on circles of radius 1 and 0.8, with a layer of its name."""
    angles = (torch.arange(points) + 0.5) * 2 * math.pi / points
    circle = torch.column_stack([angles.cos(), angles.sin()])
    x, y = torch.cat([circle, 0.8 * circle]), [0] * points + [1] * points
    return {
        name: analyze(torch.nn.Sequential(OrderedDict({name: activation})), x, y)
        for name, (_, activation) in _ACTIVATIONS.items()
    }


@styled
def draw(reports: dict[str, Report]) -> Figure:
    """Each activation's graph, over its image of the circles and their Betti numbers."""
    activation: torch.nn.Module = torch.nn.Identity()
    columns = [("Input", activation, next(iter(reports.values())), "input")]
    for name, report in reports.items():
        parameters, activation = _ACTIVATIONS[name]
        columns.append((f"{name}\n{parameters}", activation, report, name))
    line = torch.linspace(-1.5, 1.5, 500)
    figure, axes = panels(2, len(columns), size=(2.3, 2.4))
    for (title, activation, report, layer), (graph, image) in zip(columns, axes.T, strict=True):
        graph.scatter(line, activation(line).detach(), s=1, color=INK)
        graph.set(title=title, ylim=(-3, 3))
        for label in report.classes:
            image.scatter(*report.clouds[layer][report.row_classes == label].T, s=1)
        outer, inner = (report.shape(layer, label).label() for label in report.classes)
        image.set(aspect="equal", xlabel=f"outer {outer}, inner {inner}")
    note = (
        "Numbers are (components, loops). ParametricSplit's fourth outer piece is a speck, where "
        "the circle touches both jumps."
    )
    figure.supxlabel(note, fontsize="small")
    return figure
