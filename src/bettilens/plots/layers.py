"""The cloud at each layer, over its barcode and what the step into it did."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bettilens.plots import choice
from bettilens.plots.barcodes import axis_end, band_borders, band_ticks, bar_boxes
from bettilens.plots.clouds import OTHERS, draw_cloud
from bettilens.plots.features import Colouring
from bettilens.plots.style import (
    CUT,
    DIMENSIONS,
    DIVIDER,
    FEATURES,
    GLUE,
    INK,
    MUTED,
    NOISE,
    PANEL,
    READING,
    new_figure,
    plain,
    styled,
)
from bettilens.plots.tiles import scale_ticks
from bettilens.results.report import Report

MOST_LAYERS = 8  # and the most panels in a line
_SIDE_BY_SIDE = 6  # short strips share a line, up to this many panels

# Inches, from the top of a strip. Panels are placed by hand: a layout engine takes longer than
# the drawing, and lets long captions shrink the clouds.
_SIDE, _PITCH, _MARGIN = 1.8, 2.12, 0.36
_HEADING, _CLOUD_TOP, _BARS_TOP, _BARS, _WORDS_TOP = 0.2, 0.76, 2.78, 0.58, 3.71
_LINE, _MOST_LINES, _LINE_LENGTH = 0.115, 5, 38


@dataclass(frozen=True)
class _Strip:
    """One line of panels: a class of a report, in some of its layers."""

    heading: str
    report: Report
    label: Any
    layers: list[str]


@styled
def plot_layers(
    report: Report | Mapping[str, Report], *, layers: choice.Layers = None, classes: Any = None
) -> Figure:
    """Draw each class at each layer, with its barcode and verdict beneath.

    Each component and loop keeps its colour from layer to layer, in the cloud and in the barcode.
    Glued rows have a yellow halo, and a dashed line joins neighbours that were torn apart.

    Args:
        report: The result of an analysis, or several by name, to draw together.
        layers: A name, a glob or several. By default all, or 8 that favour those with a change.
        classes: A label or several. By default all, up to 10.
    """
    named = report if isinstance(report, Mapping) and report else {None: report}
    groups, notes = [], []
    for name, given in named.items():
        each = choice.check_report(given)
        names = choice.choose_layers(each, layers, MOST_LAYERS)
        labels = choice.choose_classes(each, classes)
        notes.append(choice.left_out(each, names, labels))
        groups.append(_strips(name, each, names, labels))

    strips = [strip for group in groups for strip in group]
    panels = max(len(strip.layers) for strip in strips)
    lines = _arrange(groups, max(_SIDE_BY_SIDE // panels, 1))
    across = len(lines[0])
    heights = [_WORDS_TOP + _LINE * max(map(_caption_lines, line)) for line in lines]
    width = panels * _PITCH + 0.15
    figure = new_figure(
        max(across * width + _MARGIN - 0.25, 4.4), sum(heights) + 0.6, constrained=False
    )
    for line, top in zip(lines, np.cumsum([0, *heights]), strict=False):
        for column, strip in enumerate(line):
            _draw_strip(figure, strip, _MARGIN + column * width, top)
    _draw_key(figure, strips, " ".join(dict.fromkeys(filter(None, notes))))
    return figure


def _strips(name: str | None, report: Report, layers: list[str], labels: list[Any]) -> list[_Strip]:
    strips = []
    for label in labels:
        parts = [] if name is None else [plain(name)]
        parts += [f"class {plain(label, 30)}"] * (len(report.classes) > 1)
        for start in range(0, len(layers), MOST_LAYERS):
            strips.append(_Strip(", ".join(parts), report, label, layers[start:][:MOST_LAYERS]))
    return strips


def _arrange(groups: list[list[_Strip]], room: int) -> list[list[_Strip]]:
    """Lines of at most `room` strips. If they fit, each of several reports has a column."""
    if 1 < len(groups) <= room and len(set(map(len, groups))) == 1:
        return [list(line) for line in zip(*groups, strict=True)]
    strips = [strip for group in groups for strip in group]
    return [strips[start : start + room] for start in range(0, len(strips), room)]


def _caption(strip: _Strip, layer: str) -> list[str]:
    """As many whole sentences of the verdict as fit under a panel, in lines."""
    sentences = strip.report.verdicts(layer, strip.label)
    kinds = sorted(strip.report.transition(layer, strip.label).kinds)
    if kinds and not sentences:
        return [f"Only {' and '.join(kinds)}."]
    lines: list[str] = []
    for told, sentence in enumerate(sentences):
        more = textwrap.wrap(sentence + ".", _LINE_LENGTH, max_lines=_MOST_LINES, placeholder=" …")
        if len(lines) + len(more) > _MOST_LINES:
            return [*lines, f"(and {len(sentences) - told} more)"]
        lines += more
    return lines


def _caption_lines(strip: _Strip) -> int:
    return max(len(_caption(strip, layer)) for layer in strip.layers)


def _draw_strip(figure: Figure, strip: _Strip, start: float, top: float) -> None:
    width, height = figure.get_size_inches()

    def write(x: float, y: float, text: str, **look: Any) -> None:
        figure.text(x / width, 1 - (top + y) / height, text, va="top", **look)

    def panel(x: float, y: float, tall: float) -> Axes:
        return figure.add_axes(
            (x / width, 1 - (top + y + tall) / height, _SIDE / width, tall / height)
        )

    report, label, colouring = strip.report, strip.label, Colouring(strip.report, strip.label)
    write(start, _HEADING, strip.heading, weight="bold", fontsize=10)
    for column, layer in enumerate(strip.layers):
        left, tags = start + column * _PITCH, choice.verdict_tags(report.transition(layer, label))
        cloud = panel(left, _CLOUD_TOP, _SIDE)
        draw_cloud(cloud, report, layer, label, colouring)
        numbers = report.barcode(layer, label).label()
        cloud.set_title(f"{plain(layer, 26)}\n{numbers}", loc="left", fontsize=8.5, pad=3, y=1)
        for place, tag in enumerate(reversed(tags)):
            word, face, ink = ("glue", GLUE, INK) if tag == "glue" else ("cut", CUT, "white")
            badge = {"boxstyle": "round,pad=0.18", "fc": face, "lw": 0}
            look = {"ha": "right", "fontsize": 7.5, "color": ink, "weight": "bold", "bbox": badge}
            write(left + _SIDE - 0.03 - 0.3 * place, _CLOUD_TOP - 0.15, word, **look)
        if choice.STEEP_CUT in tags:
            small = {"ha": "right", "fontsize": 6.5, "color": CUT}
            write(left + _SIDE - 0.03, _CLOUD_TOP + 0.015, choice.STEEP, **small)
        _draw_bars(panel(left, _BARS_TOP, _BARS), report, layer, label, colouring)
        words = "\n".join(map(plain, _caption(strip, layer)))
        write(left, _WORDS_TOP, words, fontsize=6.5, linespacing=1.25)


def _draw_bars(ax: Axes, report: Report, layer: str, label: Any, colouring: Colouring) -> None:
    barcode = report.barcode(layer, label)
    end = axis_end(barcode)
    for dim in range(len(barcode)):
        features = colouring.bars(layer, dim)
        corners, rows = bar_boxes(barcode, dim, rank=features)
        colours = [
            colouring.colours[features[row]]
            if row in features
            else (NOISE, DIMENSIONS[dim])[int(barcode.counted[dim][row])]
            for row in rows.tolist()
        ]
        bars = PolyCollection(corners * (end, 1), facecolors=colours, lw=0, snap=False, gid="bars")
        ax.add_collection(bars, autolim=False)
    ax.axvline(barcode.scale or 0, **READING)
    ax.hlines(band_borders(barcode), 0, end, **DIVIDER)
    ax.set(xlim=(0, end), ylim=(0, 1), facecolor=PANEL)
    ax.spines[:].set_visible(False)
    ax.set_xticks(scale_ticks(end), [f"{value:g}" for value in scale_ticks(end)])
    ax.set_yticks(*band_ticks(barcode))
    ax.tick_params(labelsize=6.5, length=0, pad=2)
    ax.set_xlabel(choice.scale_name(report), fontsize=6.5, color=MUTED, labelpad=1)


def _draw_key(figure: Figure, strips: list[_Strip], note: str) -> None:
    cells = [(s.report, layer, s.label) for s in strips for layer in s.layers]
    kinds = set().union(*(report.transition(*cell).kinds for report, *cell in cells))
    unsure = any(not all(report.barcode(*cell).confident) for report, *cell in cells)

    def dot(colour: str, size: float, label: str) -> Line2D:
        return Line2D([], [], ls="", marker="o", mew=0, ms=size, color=colour, label=label)

    keys = [dot(FEATURES[0], 4, "a colour for each feature")]
    keys += [dot(OTHERS, 4, "other classes")] * any(len(s.report.classes) > 1 for s in strips)
    keys += [dot(GLUE, 8, "glued")] * ("glue" in kinds)
    keys += [Line2D([], [], color=CUT, lw=1, ls=(0, (2, 1.2)), marker="x", label="torn")] * (
        "cut" in kinds
    )
    height = figure.get_figheight()
    figure.legend(
        handles=keys,
        loc="lower center",
        bbox_to_anchor=(0.5, 0.2 / height),
        ncols=len(keys),
        columnspacing=0.8,
        handletextpad=0.3,
        fontsize=7.5,
    )
    nouns = ", ".join(choice.NOUNS[: max(s.report.settings.maxdim for s in strips) + 1])
    note = f"Numbers are ({nouns}){'; ? is unresolved' * unsure}. {note}"
    figure.text(0.5, 0.1 / height, note, ha="center", fontsize=7, color=MUTED)
