"""Which classes mix: each pair in one layer, and the worst pairs against depth."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, PowerNorm
from matplotlib.figure import Figure

from bettilens.plots import choice, keys
from bettilens.plots.measures import depth_height, depth_width, draw_chart
from bettilens.plots.scene.charts import pair_chart
from bettilens.plots.scene.paints import overlap_shades
from bettilens.plots.scene.pairs import FULLY_MIXED, Pairs, darkness, digits
from bettilens.plots.style import INK, new_figure, panel, plain, styled
from bettilens.results.report import Report

MOST_WRITTEN = 14  # classes whose matrix has room for digits


@styled
def plot_overlap(
    report: Report,
    layer: str | None = None,
    *,
    classes: choice.Classes = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the overlap of each two classes, from 0% when they are apart to 50% when they are alike.

    Args:
        report: The result of an analysis with labels.
        layer: The layer whose matrix to draw. By default the last, beside the pairs that are most
            mixed there against depth. Two classes get only their line against depth.
        classes: Two or more labels. By default all; a matrix holds the 30 that overlap most.
        ax: Draw the matrix alone, or that line, into this Axes.
    """
    labels = choice.choose_classes(choice.check_report(report), classes, None)
    if len(labels) < 2:
        raise ValueError(f"overlap needs at least two classes; got only {labels[0]!r}")
    names = report.layers[-1:] if layer is None else choice.choose_layers(report, layer, 1)
    if len(names) > 1:
        raise ValueError(f"{layer!r} matches {len(names)} layers; choose one")
    pairs = Pairs.of(report, names[0], labels).fitting()
    longest = min(max(len(str(report.classes[i])) for i in pairs.classes), 16)
    side = float(np.clip(0.3 * len(pairs.classes), 1.8, 4.6)) + 0.06 * longest

    if layer is None and len(report.layers) > 1 and len(labels) == 2:
        figure, ax = panel(ax, depth_width(report.layers), 2.2 + depth_height(report.layers))
        chart = pair_chart(report, labels)
        draw_chart(ax, replace(chart, title="overlap"), report, report.layers)
        ax.set_title(f"classes {plain(chart.lines[0].name, 50)}", loc="left")
        return figure
    if layer is None and len(report.layers) > 1 and ax is None:
        width = depth_width(report.layers)
        figure = new_figure(width + side + 1.3, max(side + 0.5, 2.4 + depth_height(report.layers)))
        left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=[width, side + 1])[0]
        depth, ax = left.add_subplot(), right.add_subplot()
        key = draw_chart(depth, pair_chart(report, labels), report, report.layers)
        texts = keys.key_texts(key)
        columns = keys.key_columns(texts, width - 0.8)
        left.legend(key.values(), texts, loc="outside upper center", ncols=columns)
    else:
        figure, ax = panel(ax, side + 1.2, side + 0.6)
    _draw_matrix(ax, report, pairs)
    some = f": the {len(pairs.classes)} most mixed of {len(labels):,} classes"
    ax.set_title(plain(names[0], 40) + some * (len(pairs.classes) < len(labels)), loc="left")
    return figure


def _draw_matrix(ax: Axes, report: Report, pairs: Pairs) -> None:
    """The triangle under the diagonal, which holds each pair once."""
    size = len(pairs.classes) - 1
    values = np.where(np.tri(size, dtype=bool), pairs.values[1:, :-1], np.nan)
    edges = np.arange(size + 1) - 0.5
    scale: dict[str, Any] = {
        "norm": PowerNorm(0.5, 0, FULLY_MIXED),
        "cmap": ListedColormap(overlap_shades(0)),
    }
    mesh = ax.pcolormesh(edges, edges, values, edgecolors="white", lw=0.5, **scale)
    bar = ax.inset_axes((1.04, 0, 0.04, 1))
    beyond = "max" if (values > FULLY_MIXED).any() else "neither"
    ruler = ax.figure.colorbar(mesh, bar, label="overlap (%)", extend=beyond)
    ruler.set_ticks([0, 0.02, 0.1, 0.25, 0.5], labels=["0", "2", "10", "25", "50"])

    names = [plain(report.classes[i], 16) for i in pairs.classes]
    ax.set_xticks(range(size), names[:-1], rotation=90 * (max(map(len, names)) > 2))
    ax.set_yticks(range(size), names[1:])
    ax.set(ylim=(size - 0.5, -0.5), aspect="equal", xlabel="class", ylabel="class")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    for row, column in np.transpose(np.tril_indices(size)) if size < MOST_WRITTEN else ():
        value = values[row, column]
        ink = "white" if darkness(value) >= 0.5 else INK
        ax.text(column, row, digits(value), ha="center", va="center", fontsize=6.5, color=ink)
