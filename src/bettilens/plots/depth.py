"""Betti numbers against depth, over the lifeline of each feature."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from bettilens.plots import choice
from bettilens.plots.scene import words
from bettilens.plots.scene.tracks import Tracks
from bettilens.plots.style import CUT, DIMENSIONS, GLUE, INK, MUTED, new_figure, plain, styled
from bettilens.results.report import Report
from bettilens.results.text import STEEP_CUT, verdict_tags
from bettilens.tracking.feature import Feature

MOST_LIFELINES = 24
_DWARFING = 8  # times the usual Betti number
_ENDS: dict[str, dict[str, Any]] = {
    "glue": {"marker": "o", "mfc": GLUE, "mec": INK, "mew": 0.5, "ms": 5.5},
    "cut": {"marker": "X", "mfc": CUT, "mec": "white", "mew": 0.3, "ms": 7},
    "squeeze": {"marker": ">", "mfc": MUTED, "mew": 0, "ms": 5.5},
    "stretch": {"marker": "d", "mfc": "white", "mec": MUTED, "mew": 0.8, "ms": 5},
}
_SHOWN: dict[str, Any] = {"ls": (0, (3, 2)), "lw": 0.9, "marker": "x", "ms": 3.5, "mew": 0.9}
_STEPS: dict[str, dict[str, Any]] = {
    "glue": {"fc": (GLUE, 0.18), "lw": 0},
    "cut": {"fc": (CUT, 0.26), "lw": 0},
    STEEP_CUT: {"fc": "none", "ec": (CUT, 0.35), "hatch": "////", "lw": 0},
}


def name_depths(ax: Axes, names: Sequence[str], most: int) -> None:
    """Name the layers along the x axis: all of them, or `most` at even steps."""
    places = range(0, len(names), -(-len(names) // most))
    texts = [plain(names[place], 28) for place in places]
    upright = len(texts) * (max(map(len, texts)) + 1) > 1.9 * most
    ax.set_xticks(places, texts, rotation=90 * upright)
    ax.set(xlim=(-0.5, len(names) - 0.5), xlabel="layer")


def draw_counts(ax: Axes, x: Any, y: np.ndarray, sure: np.ndarray, colour: str, label: str) -> None:
    """A line of Betti numbers, with a hollow marker on each that is unsure."""
    size = 4.5 if len(y) <= 30 else 3
    ax.plot(x, y, "o-", color=colour, ms=size, lw=1.3, label=label)
    hollow = np.asarray(x)[~sure], y[~sure]
    ax.plot(*hollow, "o", color=colour, mfc="white", ms=size + 0.5, zorder=3, gid="unsure")


def draw_shown(ax: Axes, x: Any, true: np.ndarray, shown: np.ndarray, colour: str) -> None:
    """The numbers that the distances show, where they leave the true ones."""
    if (differs := true != shown).any():
        near = np.convolve(differs, np.ones(3))[1:-1] > 0
        ax.plot(
            x, np.where(near, shown, np.nan), color=colour, markevery=differs, gid="shown", **_SHOWN
        )


def scale_counts(ax: Axes, top: float, usual: float) -> None:
    """An axis of Betti numbers up to `top`. It is logarithmic above 1 if the layers that reach so
    high would flatten the `usual` ones."""
    if top < _DWARFING * max(usual, 4):
        ax.set_ylim(-0.07 * top, 1.09 * top)
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        return
    ax.set_yscale("symlog", linthresh=1, linscale=0.4)
    ax.yaxis.set_minor_locator(NullLocator())
    ticks = [0, *(n * 10**power for power in range(6) for n in (1, 3) if n * 10**power <= top)]
    ax.set_yticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.set_ylim(-0.4, 1.3 * top)


def counts_key(figure: Figure) -> dict[str, Line2D]:
    """The key to those marks of `draw_counts` and `draw_shown` that a figure holds."""
    drawn = {line.get_gid() for ax in figure.axes for line in ax.lines if np.size(line.get_xdata())}
    looks = {
        "unsure": ("unsure", {"ls": "", "marker": "o", "mfc": "white"}),
        "shown": ("shown by the distances", _SHOWN),
    }
    return {
        text: Line2D([], [], color=MUTED, **look)
        for gid, (text, look) in looks.items()
        if gid in drawn
    }


@styled
def plot_depth(report: Report, *, classes: choice.Classes = None) -> Figure:
    """Draw Betti numbers and survivors against depth, and under them each feature's lifeline.

    Args:
        report: The result of an analysis.
        classes: A label or several. By default all, up to 10.
    """
    labels = choice.choose_classes(choice.check_report(report), classes)
    depth = len(report.layers)
    width = float(np.clip(1.2 + 0.12 * depth, 4.6, 14))
    columns = min(len(labels), 3 if len(labels) > 4 and width < 5 else 2 if width < 8 else 1)
    lines = [labels[start : start + columns] for start in range(0, len(labels), columns)]
    heights = []
    for line in lines:
        most = min(max(len(report.features(label)) for label in line), MOST_LIFELINES)
        heights += [1.35, 0.25 + 0.125 * most]
    names = 0.06 * min(max(map(len, report.layers)), 28)
    figure = new_figure(max(columns * width, 6.4), sum(heights) + 0.45 * len(lines) + names + 1)
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights)

    for i, label in enumerate(labels):
        row, column = divmod(i, columns)
        counts, lives = (figure.add_subplot(grid[2 * row + k, column]) for k in (0, 1))
        _draw_numbers(counts, report, label)
        _draw_lifelines(lives, report, label)
        for ax in (counts, lives):
            ax.set(xlim=(-0.5, depth - 0.5), xticks=[])
        if i + columns >= len(labels):
            name_depths(lives, report.layers, int(7.5 * width - 8))
        elif depth <= 12 and max(map(len, report.layers)) <= 6:
            lives.set_xticks(range(depth), map(plain, report.layers))

    keys = {
        text: handle
        for ax in figure.axes
        for handle, text in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    steps = [report.transition(layer, label) for layer in report.layers for label in labels]
    tags = set().union(*map(verdict_tags, steps))
    keys |= {f"step: {tag}": Patch(**look) for tag, look in _STEPS.items() if tag in tags}
    keys |= counts_key(figure)
    if any(None in feature.bars.values() for label in labels for feature in report.features(label)):
        keys["alive, but with no bar"] = Line2D([], [], color=MUTED, ls=":")
    figure.legend(
        keys.values(),
        keys,
        loc="outside lower center",
        ncols=int(figure.get_figwidth() / 2),
        title=choice.left_out(report, report.layers, labels) or None,
    )
    return figure


def _draw_numbers(ax: Axes, report: Report, label: Any) -> None:
    numbers = [words.totals(report, layer, [label]) for layer in report.layers]
    betti, sure, shown, _ = map(np.array, zip(*numbers, strict=True))
    surviving = np.array([report.surviving(layer, label) for layer in report.layers])
    x = np.arange(len(numbers))
    for dim in range(betti.shape[1]):
        # Equal numbers are common, so each dimension stands a little to one side.
        aside = x + 0.12 * (dim - (betti.shape[1] - 1) / 2)
        draw_counts(ax, aside, betti[:, dim], sure[:, dim], DIMENSIONS[dim], words.NOUNS[dim])
        draw_shown(ax, aside, betti[:, dim], shown[:, dim], DIMENSIONS[dim])
        if dim < surviving.shape[1]:
            name = f"surviving {words.NOUNS[dim]}"
            look: dict[str, Any] = {"lw": (5, 3, 2)[dim], "alpha": 0.3 + 0.15 * dim, "zorder": 1.5}
            ax.step(x, surviving[:, dim], where="mid", c=DIMENSIONS[dim], label=name, **look)
    for depth, layer in enumerate(report.layers):
        kinds = verdict_tags(report.transition(layer, label))
        for i, kind in enumerate(kinds):
            share = i / len(kinds), (i + 1) / len(kinds)
            ax.axvspan(depth - 0.5, depth + 0.5, *share, zorder=0, gid=kind, **_STEPS[kind])
    scale_counts(ax, max(betti.max(), shown.max(), 2), np.median(betti.max(axis=1)))
    ax.set_ylabel("Betti number")
    if len(report.classes) > 1:
        ax.set_title(plain(report.class_name(label), 46), loc="left", weight="bold")


def _draw_lifelines(ax: Axes, report: Report, label: Any) -> None:
    tracks = Tracks(report, label)
    depths = {layer: depth for depth, layer in enumerate(report.layers)}
    # The features of the first layer come first, and then the longest-lived.
    eldest = sorted(tracks.features, key=lambda f: (f.born != report.layers[0], -len(f.bars)))
    shown = sorted(eldest[:MOST_LIFELINES], key=lambda f: (-f.dim, f.number))

    segments, colours, dashes = [], [], []
    for y, feature in enumerate(shown):
        for start, stop, seen in _spans(feature, depths):
            segments.append([(start, y), (stop, y)])
            colours.append(tracks.colours[feature.number])
            dashes.append("-" if seen else (0, (0.6, 0.9)))
    lines = LineCollection(segments, colors=colours, linestyles=dashes or "-", lw=2.2, gid="lives")
    ax.add_collection(lines, autolim=False)
    for kind, look in _ENDS.items():
        ends = [(depths[f.ended], y) for y, f in enumerate(shown) if f.ended and f.ended_by == kind]
        if ends:
            ax.plot(*np.transpose(ends), ls="", label=f"ended by {kind}", **look)
    ax.set_yticks(range(len(shown)), [feature.name for feature in shown], fontsize=6.5)
    ax.tick_params(axis="y", length=0)
    total = len(tracks.features)
    name = "feature" if len(shown) == total else f"{len(shown)} of {total} features"
    ax.set(ylim=(max(len(shown), 1) - 0.2, -0.8), ylabel=name)


def _spans(feature: Feature, depths: dict[str, int]) -> list[tuple[float, float, bool]]:
    """The stretches of depth in which a feature lives, and whether the sample shows it there."""
    steps = [
        (
            depths[layer] - (0.1 if layer == feature.born else 0.5),
            depths[layer] + 0.5,
            bar is not None,
        )
        for layer, bar in feature.bars.items()
    ]
    if feature.ended:
        end = depths[feature.ended]
        steps.append((end - 0.5, end, all([seen for start, _, seen in steps if start < end][-1:])))
    spans: list[tuple[float, float, bool]] = []
    for start, stop, seen in sorted(steps):
        if spans and spans[-1][1:] == (start, seen):
            start = spans.pop()[0]
        spans.append((start, stop, seen))
    return spans
