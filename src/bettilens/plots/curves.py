"""Betti numbers of several runs, against depth and against the scale of the filtration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator, StrMethodFormatter

from bettilens.comparison.runs import Runs, align, as_runs, positions
from bettilens.persistence.barcode import betti_curve
from bettilens.plots import choice
from bettilens.plots.barcodes import reading_key
from bettilens.plots.depth import counts_key, draw_counts, draw_shown, name_depths, scale_counts
from bettilens.plots.scene import words
from bettilens.plots.scene.bars import axis_end, scale_name, scale_ticks
from bettilens.plots.style import MUTED, READING, colour, new_figure, plain, styled
from bettilens.results.report import Report

MOST_LAYERS = 8  # and the most panels in a line
_SCALES = 241


@styled
def plot_betti_curves(
    runs: Runs, *, layers: choice.Layers = None, classes: choice.Classes = None
) -> Figure:
    """Draw Betti numbers against depth, and beneath against filtration scale in each layer.

    A line is the mean over the reports under one name, and its band is their whole range.

    Args:
        runs: A report, a list of them, or `{name: report or reports}`. Their settings and classes
            must agree. Networks of different depth are aligned as in `compare`.
        layers: The layers to draw against scale, named as in the shallowest network. By default
            all, or 8 that favour those with a change.
        classes: The label or labels whose Betti numbers are summed. By default all.
    """
    named = as_runs(runs)
    guide = min((reports[0] for reports in named.values()), key=lambda report: len(report.layers))
    labels = choice.choose_classes(guide, classes, None)
    names = choice.choose_layers(guide, layers, MOST_LAYERS)
    dims, columns = guide.settings.maxdim + 1, min(len(names), MOST_LAYERS)
    lines = -(-len(names) // columns)

    aligned = align(named)
    depths = [{name: aligned[name][guide.layers.index(each)] for name in named} for each in names]
    titles = [
        list(dict.fromkeys(named[name][0].layers[depth] for name, depth in each.items()))[:3]
        for each in depths
    ]
    longest = max(len(layer) for reports in named.values() for layer in reports[0].layers)
    heights = [2.7 + 0.05 * min(longest, 28), 0.55 + lines * (1.2 * dims + 0.3)]
    figure = new_figure(max(1.35 * columns + 0.7, 3.4 * dims, 6), sum(heights) + 0.5)
    upper, lower = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]

    room = int(7 * figure.get_figwidth() / dims) - 6
    _draw_depths(list(upper.subplots(1, dims, squeeze=False)[0]), named, labels, room)
    grid = lower.subplots(lines * dims, columns, squeeze=False)
    for i in range(lines * columns):
        axes = list(grid[i // columns * dims :, i % columns][:dims])
        if i >= len(names):
            for ax in axes:
                ax.remove()
            continue
        _draw_scales(axes, named, depths[i], labels)
        axes[0].set_title("\n".join(plain(title, 20) for title in titles[i]), fontsize=8)
    for dim in range(dims):
        _share_counts(grid[dim::dims].ravel()[: len(names)], choice.dimension_name(dim), columns)

    heading: dict[str, Any] = {"x": 0.01, "ha": "left", "weight": "bold", "fontsize": 9.5}
    shown = f": {len(names)} of {len(guide.layers)} layers" * (len(names) < len(guide.layers))
    upper.suptitle(f"Against depth: {plain(words.whose(guide, labels), 70)}", **heading)
    lower.suptitle(f"Against scale{shown}", **heading)
    _draw_key(figure, named)
    return figure


def _band(ax: Axes, x: np.ndarray, runs: np.ndarray, tint: str) -> None:
    if len(runs) > 1:
        ax.fill_between(x, runs.min(axis=0), runs.max(axis=0), color=tint, alpha=0.16, lw=0)


def _draw_depths(
    axes: Sequence[Axes], named: dict[str, list[Report]], labels: list[Any], room: int
) -> None:
    deepest = max((reports[0].layers for reports in named.values()), key=len)
    places, usual = positions(named), np.zeros(len(axes))
    for i, (name, reports) in enumerate(named.items()):
        totals = [[words.totals(r, layer, labels) for layer in r.layers] for r in reports]
        betti, sure, shown, _ = np.moveaxis(np.array(totals), 2, 0)
        usual = np.maximum(usual, np.median(betti, axis=(0, 1)))
        # Runs often agree, so each stands a little to one side.
        x = places[name] * (len(deepest) - 1) + 0.3 * (i - (len(named) - 1) / 2) / len(named)
        for dim, ax in enumerate(axes):
            _band(ax, x, betti[..., dim], colour(i))
            resolved = sure[..., dim].mean(axis=0) > 0.5
            means = betti[..., dim].mean(axis=0)
            draw_counts(ax, x, means, resolved, colour(i), plain(name))
            draw_shown(ax, x, means, shown[..., dim].mean(axis=0), colour(i))
    named_alike = all(
        len(reports[0].layers) == len(deepest) or set(reports[0].layers) <= set(deepest)
        for reports in named.values()
    )
    for dim, ax in enumerate(axes):
        name_depths(ax, deepest, room)
        scale_counts(ax, max(ax.dataLim.ymax, 1), usual[dim])
        ax.set_ylabel(choice.dimension_name(dim))
        ax.set_xlabel("layer" if named_alike else "layer of the deepest network; others to scale")
        ax.grid(axis="y")


def _curve(report: Report, depth: int, labels: list[Any], dim: int, at: np.ndarray) -> np.ndarray:
    """How many bars of some classes span each scale."""
    bars = np.concatenate([report.barcode(report.layers[depth], label)[dim] for label in labels])
    return betti_curve(bars, at)


def _draw_scales(
    axes: Sequence[Axes], named: dict[str, list[Report]], depths: dict[str, int], labels: list[Any]
) -> None:
    report = next(iter(named.values()))[0]
    barcode = report.barcode(report.layers[0], labels[0])
    end = axis_end(barcode)
    scales = np.linspace(0, end, _SCALES)
    for dim, ax in enumerate(axes):
        for i, (name, reports) in enumerate(named.items()):
            counts = np.array([_curve(r, depths[name], labels, dim, scales) for r in reports])
            _band(ax, scales, counts, colour(i))
            ax.plot(scales, counts.mean(axis=0), color=colour(i), lw=1.1, label=plain(name))
        ax.axvline(barcode.scale or 0, **READING)
        ax.set(xlim=(0, end), xticks=scale_ticks(end))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        ax.tick_params(labelbottom=ax is axes[-1])
    axes[-1].set_xlabel(scale_name(report), fontsize=7.5)


def _share_counts(axes: Sequence[Axes] | np.ndarray, name: str, columns: int) -> None:
    """One axis for all layers. It is logarithmic above 1, since every row starts as a component."""
    top = max(2, *(ax.dataLim.ymax for ax in axes))
    ticks = [0, *(10**power for power in range(int(np.log10(top)) + 1))]
    ticks = sorted([*ticks, *(value for value in (2, 5) if value <= top < 30)])
    for i, ax in enumerate(axes):
        ax.set_yscale("symlog", linthresh=1, linscale=0.5)
        ax.yaxis.set_minor_locator(NullLocator())
        ax.set_yticks(ticks, [f"{tick:,}" * (i % columns == 0) for tick in ticks])
        ax.set(ylim=(-0.15, 1.3 * top), ylabel=name * (i % columns == 0))
        ax.grid(axis="y")


def _draw_key(figure: Figure, named: dict[str, list[Report]]) -> None:
    keys: list[tuple[Any, str]] = []
    for i, (name, reports) in enumerate(named.items()):
        count = f" ({len(reports)} runs)" * (len(reports) > 1)
        keys += [(Line2D([], [], color=colour(i)), plain(name, 30) + count)] * bool(name or count)
    several = any(len(reports) > 1 for reports in named.values())
    keys += [(Patch(color=MUTED, alpha=0.2, lw=0), "range over runs")] * several
    for text, handle in counts_key(figure).items():
        keys.append((handle, text + " in half the runs or more" * (several and text == "unsure")))
    keys.append((reading_key(), "read here"))
    length = sum(0.55 + 0.065 * len(text) for _, text in keys)
    columns = len(keys) if length < figure.get_figwidth() else int(figure.get_figwidth() / 2.7)
    figure.legend(*zip(*keys, strict=True), loc="outside lower center", ncols=columns)
