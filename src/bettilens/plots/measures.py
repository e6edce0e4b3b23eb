"""Measures against depth."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from bettilens._util.errors import unknown_name
from bettilens.plots import choice, keys
from bettilens.plots.depth import name_depths
from bettilens.plots.scene.charts import Chart, measure_charts
from bettilens.plots.style import INK, NOISE, new_figure, panel, plain, styled
from bettilens.results.report import Report

USUAL = ("overlap", "separation", "dimension", "clusters")
MOST_NAMED = 12  # with more lines than this, they are grey under their mean


@styled
def plot_measures(
    report: Report,
    measures: str | Iterable[str] | None = None,
    *,
    layers: choice.Layers = None,
    classes: choice.Classes = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw measures against depth, with a line for each class and a band of one standard error.

    Args:
        report: The result of an analysis.
        measures: One or several keys of `report.measures`. By default those of `"overlap"`,
            `"separation"` and `"dimension"` that the report has, and any `"clusters"`.
        layers: A name, a glob or several. By default all.
        classes: A label or several. By default all.
        ax: Draw one measure into this Axes: by default the first.
    """
    labels = choice.choose_classes(choice.check_report(report), classes, None)
    names = choice.choose_layers(report, layers, len(report.layers))
    charts = measure_charts(report, labels)
    if measures is None:
        usual = [name for name in USUAL if name in charts and not _always_one(charts[name])]
        wanted = (usual or list(charts))[: 1 if ax else None]
    else:
        wanted = choice.listed("measure", measures)
    for name in wanted:
        if name not in charts:
            raise ValueError(f"this report has {unknown_name('measure', name, charts)}")
    if ax is not None and len(wanted) > 1:
        raise ValueError(f"ax holds one panel, not {len(wanted)}: choose one measure")

    if ax is None:
        figure = new_figure(depth_width(names) + 1.3, 1.5 * len(wanted) + depth_height(names) + 0.5)
        axes = list(figure.subplots(len(wanted), sharex=True, squeeze=False)[:, 0])
    else:
        figure, axes = panel(ax, 0, 0)[0], [ax]
    for each, name in zip(axes, wanted, strict=True):
        key = draw_chart(each, charts[name], report, names)
    for each in axes[:-1]:
        each.set_xlabel("")
    if len(labels) > 1 and ax is None:
        figure.legend(key.values(), keys.key_texts(key), loc="outside right center")
    elif len(labels) > 1:
        keys.draw_beside(axes[0], key, None)
    elif len(report.classes) > 1:
        axes[0].set_title(plain(report.class_name(labels[0]), 40), loc="left")
    return figure


def _always_one(chart: Chart) -> bool:
    return chart.whole and all((line.values == 1).all() for line in chart.lines)


def depth_width(layers: Sequence[str]) -> float:
    """Inches for an axis of layers."""
    return float(np.clip(1 + 0.12 * len(layers), 4.4, 9))


def depth_height(layers: Sequence[str]) -> float:
    """Inches for their names beneath it."""
    return 0.3 + 0.055 * min(max(map(len, layers)), 28)


def draw_chart(ax: Axes, chart: Chart, report: Report, layers: Sequence[str]) -> keys.Key:
    """Draw a chart's lines over some layers, and return their key."""
    depths = [report.layers.index(layer) for layer in layers]
    x, key = np.arange(len(depths)), {}
    marker = "o" if len(depths) <= 30 else ""
    if len(chart.lines) > MOST_NAMED:
        every = np.ma.masked_invalid([line.values[depths] for line in chart.lines])
        ax.plot(x, every.T, color=NOISE, lw=0.6)
        ax.plot(x, every.mean(axis=0), color=INK, marker=marker, ms=3, label="mean")
        key[f"each of {len(every):,} classes", NOISE] = Line2D([], [], color=NOISE, lw=0.6)
        key["their mean", INK] = ax.lines[-1]
    for i, line in enumerate(chart.lines if len(chart.lines) <= MOST_NAMED else ()):
        # Counts are often equal, so each line stands a little to one side.
        aside = x + 0.4 * chart.whole * (i - (len(chart.lines) - 1) / 2) / len(chart.lines)
        values, name = line.values[depths], plain(line.name, 45)
        look = {"ls": ":"} if line.dashed else {"marker": marker, "ms": 2.5}
        (key[name, line.colour],) = ax.plot(
            aside, values, c=line.colour, lw=1.1, label=name, **look
        )
        if line.errors is not None:
            error = line.errors[depths]
            ax.fill_between(
                aside, values - error, values + error, color=line.colour, alpha=0.12, lw=0
            )
    name_depths(ax, layers, int(7 * ax.bbox.width / ax.figure.dpi))
    ax.set_ylabel(chart.title)
    ends = np.nan_to_num(ax.dataLim.intervaly, posinf=0, neginf=0)  # there may be no values
    low, top = min(ends[0], 0), max(ends[1], 0) or 1
    ax.set_ylim(low - 0.03 * top, 1.06 * top)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=chart.whole, steps=[1, 2, 5, 10]))
    if chart.percent:
        ax.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    ax.grid(axis="y")
    return key
