"""The figures that `bettilens reproduce` writes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bettilens.plots.style import MUTED, NOISE, new_figure, styled

# An activation keeps its colour in every figure. Those that share one never meet.
_COLOURS = {
    "relu": "C0",
    "tanh": "C1",
    "parametric_split": "C2",
    "smooth_split": "C3",
    "leaky_relu": "C5",
    "prelu": "C5",
    "tsin": "C4",
    "sin": "C7",
    "split": "C6",
}


@styled
def published_against_measured(table: pd.DataFrame) -> Figure:
    """Table 1, a point for each cell. Hollow points do not match."""
    datasets = table.groupby("dataset", sort=False)
    figure, axes = panels(1, len(datasets), size=(2.8, 3.3))
    for ax, (dataset, cells) in zip(axes.flat, datasets, strict=True):
        losses = cells[["published_mean", "mean"]].stack()
        limits = (losses.min() / 1.1, losses.max() * 1.1)
        ax.plot(limits, limits, color=NOISE, linewidth=0.8)
        if losses.max() > 1:  # A few runs that diverged would hide all the others.
            ax.set(xscale="log", yscale="log")
        for activation, rows in cells.groupby("activation", sort=False):
            colour = _COLOURS[activation]
            faces = np.where(rows.match, colour, "none").tolist()
            ax.scatter(rows.published_mean, rows["mean"], 16, facecolors=faces, edgecolors=colour)
            ax.plot([], [], "o", color=colour, label=activation)
        title = f"{dataset}\n{cells.match.sum()} of {len(cells)} match"
        ax.set(title=title, xlabel="published loss", xlim=limits, ylim=limits)
    axes[0, 0].set_ylabel("measured loss")
    axes[0, 0].plot([], [], "o", color=MUTED, fillstyle="none", label="no match")
    return _with_legend(figure)


@styled
def kinds_by_layer(rates: pd.DataFrame) -> Figure:
    """How often each activation glues, cuts and changes Betti numbers, at each depth."""
    titles = {
        "glue": "glues",
        "cut": "cuts",
        "true": "surely changes the true numbers",
        "shown": "changes the shown numbers",
    }
    figure, axes = panels(1, len(titles), size=(2.7, 3.0))
    activations = rates.groupby("activation", sort=False)
    width = 0.8 / len(activations)
    for ax, (kind, title) in zip(axes.flat, titles.items(), strict=True):
        for index, (activation, rows) in enumerate(activations):
            places = np.arange(len(rows)) - 0.4 + (index + 0.5) * width
            ax.bar(places, rows[kind], width, color=_COLOURS[activation], label=activation)
            ax.set_xticks(range(len(rows)), rows.layer)
        ax.set(title=title, xlabel="activation layer", ylim=(0, 100))
    axes[0, 0].set_ylabel("% of networks")
    return _with_legend(figure)


@styled
def betti_by_depth(totals: pd.DataFrame, datasets: list[str], layers: list[str]) -> Figure:
    """Total Betti number against depth: above, the true one; below, what the distances show."""
    figure, axes = panels(2, len(datasets), size=(3.8, 2.9))
    for column, dataset in zip(axes.T, datasets, strict=True):
        column[0].set_title(f"{dataset}: true")
        column[1].set_title(f"{dataset}: shown")
        for activation, rows in totals[totals.dataset == dataset].groupby("activation", sort=False):
            for ax, numbers in zip(column, ("betti", "shown"), strict=True):
                runs = rows.groupby("layer")[numbers]
                if activation in ("relu", "leaky_relu", "tanh"):  # the paper's
                    # Its true numbers are often LeakyReLU's, whose line shows between the dashes.
                    _band(ax, runs, activation, "--" if activation == "tanh" else "-")
                else:
                    style = {"linewidth": 0.8, "linestyle": ":", "label": activation}
                    ax.plot(runs.mean(), color=_COLOURS[activation], **style)
        for ax in column:
            ax.set_xticks(range(len(layers)), layers, rotation=90)
            ax.set_ylim(bottom=0)
            ax.yaxis.set_major_locator(MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]))
    figure.supylabel("sum of the Betti numbers of both classes", fontsize="medium")
    return _with_legend(figure)


@styled
def training_curves(curves: pd.DataFrame) -> Figure:
    """Error, and test accuracy where there is one, against epoch."""
    labels = {"error": "training error (dB)", "accuracy": "test accuracy (%)"}
    measures = curves.groupby("measure", sort=False)
    figure, axes = panels(1, len(measures), size=(4.6, 3.2))
    for ax, (measure, values) in zip(axes.flat, measures, strict=True):
        for activation, rows in values.groupby("activation", sort=False):
            _band(ax, rows.groupby("epoch").value, activation)
        ax.set(xlabel="epoch", ylabel=labels[measure])
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _with_legend(figure)


def panels(rows: int, columns: int, size: tuple[float, float]) -> tuple[Figure, np.ndarray]:
    """A figure with a grid of axes, each of that size in inches."""
    figure = new_figure(columns * size[0], rows * size[1])
    return figure, figure.subplots(rows, columns, squeeze=False)


def _band(ax: Axes, runs: "pd.api.typing.SeriesGroupBy", activation: str, line: str = "-") -> None:
    """The mean over runs, inside their range."""
    mean, colour = runs.mean(), _COLOURS[activation]
    ax.fill_between(mean.index, runs.min(), runs.max(), color=colour, alpha=0.15, linewidth=0)
    ax.plot(mean.index, mean, line, color=colour, linewidth=1.3, label=activation)


def _with_legend(figure: Figure) -> Figure:
    handles = {
        label: handle
        for ax in figure.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    columns = max(1, int(figure.get_figwidth() / 1.1))
    figure.legend(handles.values(), handles, loc="outside lower center", ncols=columns)
    return figure
