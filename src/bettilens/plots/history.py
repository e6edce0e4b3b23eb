"""Betti numbers over training step and depth, beside the loss and the activations' parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bettilens.plots import choice
from bettilens.plots.barcodes import MOST_LAYERS
from bettilens.plots.scene import words
from bettilens.plots.scene.marks import spread
from bettilens.plots.style import MUTED, NOISE, SERIES, colour, new_figure, plain, styled
from bettilens.results.history import History
from bettilens.results.report import Report

MOST_METRICS = 6
LOGARITHMIC = 100  # a positive metric that spans this factor, as a loss does, gets a log axis
MOST_NAMED = 12  # parameters beyond these are drawn in grey, without a name


@styled
def plot_history(
    history: Mapping[int, Report], *, layers: choice.Layers = None, classes: choice.Classes = None
) -> Figure:
    """Draw Betti numbers over training step and depth, above the run's other curves.

    Args:
        history: `monitor.history`, or any mapping from step to report. A `History` also brings
            its metrics, such as the loss, any drift, and its activations' parameters.
        layers: A name, a glob or several. By default all, up to 60.
        classes: The label or labels whose Betti numbers are summed. By default all.
    """
    if not isinstance(history, Mapping):
        raise TypeError(
            f"expected a mapping from step to report, such as monitor.history; "
            f"got {type(history).__name__}"
        )
    if not history:
        raise ValueError("the history holds no report yet")
    steps = sorted(history)
    reports = [choice.check_report(history[step]) for step in steps]
    last = reports[-1]
    names = choice.choose_layers(last, layers, MOST_LAYERS)
    labels = choice.choose_classes(last, classes, None)
    for step, report in zip(steps, reports, strict=True):
        if (report.settings, report.classes) != (last.settings, last.classes):
            raise ValueError(f"steps {step} and {steps[-1]} differ in their settings or classes")
    own = history if isinstance(history, History) else History()
    metrics, parameters = _curves(own.metrics), _curves(own.parameters)

    maps = _maps(reports, names, labels)
    panels = [(name, {name: metrics[name]}) for name in list(metrics)[:MOST_METRICS]]
    drift = _curves(own.drift)
    followed = np.array([name for name in names if f"rtd/{name}" in drift], object)
    drifts = {name: drift[f"rtd/{name}"] for name in spread(followed, len(SERIES))}
    panels += [("drift (RTD)", drifts)] * bool(drifts)
    panels += [("activation\nparameters", parameters)] * bool(parameters)
    heights = [max(1.1, 0.125 * len(names))] * len(maps) + [1.1] * len(panels)
    figure = new_figure(8.5, sum(heights) + 0.15 * len(heights) + 0.9)
    axes = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]

    for ax, (noun, (betti, sure)) in zip(axes, maps.items(), strict=False):
        alike = [values for name, (values, _) in maps.items() if name.split()[0] == noun.split()[0]]
        shade = Normalize(np.nanmin(alike), max(np.nanmax(alike), np.nanmin(alike) + 1))
        _draw_map(ax, np.array(steps), betti, sure, noun, shade)
        ax.set_yticks(range(len(names)), [plain(name, 32) for name in names])
    for ax, (name, curves) in zip(axes[len(maps) :], panels, strict=True):
        named = curves is parameters or curves is drifts
        _draw_curves(ax, curves, named)
        ax.set_ylabel(name if named else plain(name, 18))

    axes[0].set_title(
        f"Betti numbers of {plain(words.whose(last, labels), 70)}", loc="left", weight="bold"
    )
    notes = (
        "A dot or ? marks an unsure number." * (not all(sure.all() for _, sure in maps.values())),
        choice.left_out(last, names, last.classes),
        f"Drift of {len(drifts)} of {len(followed)} layers." * (len(drifts) < len(followed)),
        f"Showing {MOST_METRICS} of {len(metrics)} metrics." * (len(metrics) > MOST_METRICS),
    )
    if any(notes):
        figure.supxlabel(" ".join(filter(None, notes)), fontsize=7, color=MUTED)
    axes[-1].set_xlabel("training step")
    axes[-1].xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axes[-1].xaxis.set_major_formatter(
        lambda step, _: f"{step:,.0f}" * int(step >= min(steps[0], 0))
    )
    return figure


def _maps(
    reports: list[Report], layers: list[str], labels: list[Any]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By layer and step: the true numbers, the shown ones if they differ, and which are sure."""
    dims = reports[0].settings.maxdim + 1
    # A model whose path depends on its weights may not run every layer at every step.
    found = np.full((4, len(layers), len(reports), dims), np.nan)
    for i, j in np.ndindex(len(layers), len(reports)):
        if layers[i] in reports[j].cells:
            found[:, i, j] = words.totals(reports[j], layers[i], labels)
    maps = {}
    for noun, (true, sure, shown, shown_sure) in zip(
        words.NOUNS, np.moveaxis(found, 3, 0), strict=False
    ):
        maps[noun] = true, sure != 0
        if not np.array_equal(true, shown, equal_nan=True):
            maps[f"{noun}\nshown"] = shown, shown_sure != 0
    return maps


def _curves(records: Mapping[int, Mapping[str, float]]) -> dict[str, np.ndarray]:
    """For each name, its steps and its values."""
    curves: dict[str, list[tuple[int, float]]] = {}
    for step in sorted(records):
        for name, value in records[step].items():
            curves.setdefault(name, []).append((step, value))
    return {name: np.transpose(points) for name, points in curves.items()}


def _draw_map(
    ax: Axes, steps: np.ndarray, betti: np.ndarray, sure: np.ndarray, noun: str, shade: Normalize
) -> None:
    gaps = np.diff(steps) if len(steps) > 1 else np.ones(1)
    edges = np.r_[steps[0] - gaps[0] / 2, (steps[1:] + steps[:-1]) / 2, steps[-1] + gaps[-1] / 2]
    rows = np.arange(len(betti) + 1) - 0.5
    mesh = ax.pcolormesh(edges, rows, betti, cmap=colormaps["viridis"], norm=shade)
    bar = ax.inset_axes((1.015, 0, 0.018, 1))
    ax.figure.colorbar(mesh, bar, label=noun, ticks=MaxNLocator(4, integer=True))
    ax.set(ylim=(rows[-1], rows[0]), ylabel="layer")
    ax.spines[:].set_visible(False)

    dark = shade(betti).data < 0.6
    if betti.size <= 400 and np.diff(edges).min() > np.ptp(edges) / 32:  # there is room for digits
        for i, j in np.argwhere(~np.isnan(betti)):
            text = f"{betti[i, j]:.0f}{'' if sure[i, j] else '?'}"
            ink, x = "white" if dark[i, j] else "black", (edges[j] + edges[j + 1]) / 2
            ax.text(x, i, text, ha="center", va="center", fontsize=6.5, color=ink)
        return
    for ink, where in (("white", dark), ("black", ~dark)):
        i, j = np.nonzero(~sure & where)
        ax.plot(steps[j], i, "o", ms=1.8, mew=0, color=ink, gid="unsure")


def _draw_curves(ax: Axes, curves: dict[str, np.ndarray], named: bool) -> None:
    lines = []
    for i, (steps, values) in enumerate(curves.values()):
        tint, dashes = (
            (colour(i), "-" if i < len(SERIES) else "--") if i < MOST_NAMED else (NOISE, "-")
        )
        marker = "o" if len(steps) <= 30 else ""
        lines += ax.plot(steps, values, marker + dashes, c=tint, ms=2.5, lw=1.1, zorder=3 - i / 1e3)
    known = np.concatenate([values[np.isfinite(values)] for _, values in curves.values()])
    if not named and len(known) and 0 < LOGARITHMIC * known.min() <= known.max():
        ax.set_yscale("log")
    if named:
        names = [plain(name, 22) for name in list(curves)[:MOST_NAMED]]
        columns = 1 + (len(names) > 6)
        place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "ncols": columns}
        ax.legend(lines[:MOST_NAMED], names, fontsize=6.5, handlelength=1.2, **place)
    ax.grid(axis="y")
