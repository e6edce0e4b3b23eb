"""The cloud at each layer, over its barcode and what the step into it did."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bettilens.plots import choice, keys
from bettilens.plots.clouds import draw_cloud
from bettilens.plots.scene import words
from bettilens.plots.scene.scene import FEW_CLASSES, Color, Scene
from bettilens.plots.strips import PITCH, Strip, draw_strip
from bettilens.plots.style import MUTED, new_figure, panel, plain, styled, wrapped
from bettilens.results.report import Report
from bettilens.results.text import STEEP, STEEP_CUT

MOST_LAYERS = 8  # and the most panels in a line
_SIDE_BY_SIDE = 6  # short strips share a line, up to this many panels
_MARGIN, _KEY_LINE, _RAMP, _NOTE_LINE = 0.42, 0.16, 0.36, 0.13  # inches


@styled
def plot_layers(
    report: Report | Mapping[str, Report],
    *,
    layers: choice.Layers = None,
    classes: choice.Classes = None,
    color: Color = None,
    together: bool | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the rows at each layer: a few classes each over its barcodes, or many together.

    Glued rows have a yellow halo, and a cross marks neighbours that were torn apart.

    Args:
        report: The result of an analysis, or several by name, to draw in one figure.
        layers: A name, a glob or several. By default all, or 8 that favour those with a change.
        classes: A label or several. By default all, or up to 10 if each has its own panels.
        color: What the colours show: `"feature"`, `"class"`, `"cluster"`, `"overlap"`, `"angle"`
            or a column of the report's metadata; one value for each row of the input; a Series
            whose index is named `"row"`; or a loop or circle, for its angles. By default the
            class if classes are drawn together, and otherwise the feature.
        together: Whether the classes share one row of panels. By default, if there are over three.
        ax: Draw the cloud alone into this Axes, for one report and one layer.
    """
    named = report if isinstance(report, Mapping) and report else {None: report}
    groups, notes = [], []
    for name, given in named.items():
        scene = Scene(choice.check_report(given))
        names = choice.choose_layers(scene.report, layers, MOST_LAYERS)
        labels = choice.choose_classes(scene.report, classes, None)
        shared = ax is not None or (len(labels) > FEW_CLASSES if together is None else together)
        labels = labels if shared else choice.choose_classes(scene.report, classes)
        notes.append(choice.left_out(scene.report, names, labels))
        sets = [labels] if shared else [[label] for label in labels]
        groups.append(_strips(name, scene, names, sets, color))
    if ax is not None:
        return _draw_alone(ax, [strip for group in groups for strip in group])
    return _draw_sheet(groups, notes)


def _strips(
    name: str | None, scene: Scene, layers: list[str], sets: list[list[Any]], color: Color
) -> list[Strip]:
    usual = "class" if len(sets[0]) > 1 else "feature"
    paint, strips = scene.paint(usual if color is None else color), []
    for labels in sets:
        parts = [] if name is None else [plain(name)]
        if len(labels) == 1 < len(scene.report.classes):
            parts.append(plain(scene.report.class_name(labels[0]), 36))
        for start in range(0, len(layers), MOST_LAYERS):
            strips.append(
                Strip(", ".join(parts), scene, labels, layers[start:][:MOST_LAYERS], paint)
            )
    return strips


def _draw_alone(ax: Axes, strips: list[Strip]) -> Figure:
    if (count := sum(len(strip.layers) for strip in strips)) > 1:
        raise ValueError(f"ax holds one panel, not {count}: give one report, and one of layers=")
    (strip,) = strips
    figure, ax = panel(ax, 0, 0)
    layer = strip.layers[0]
    draw_cloud(ax, strip.scene, layer, strip.labels, strip.paint)
    numbers, shown, tags = strip.heading(layer)
    ax.set_title(f"{plain(layer, 40)}\n{' '.join([numbers, shown, *tags]).strip()}", loc="left")
    keys.draw_beside(ax, strip.key(with_bars=False), strip.paint)
    return figure


def _draw_sheet(groups: list[list[Strip]], left_out: list[str]) -> Figure:
    """Panels are placed by hand: a layout engine is slow, and lets captions shrink the clouds."""
    strips = [strip for group in groups for strip in group]
    panels = max(len(strip.layers) for strip in strips)
    lines = _arrange(groups, max(_SIDE_BY_SIDE // panels, 1))
    heights = [max(strip.height for strip in line) for line in lines]
    across = panels * PITCH + 0.15
    width = max(len(lines[0]) * across + _MARGIN - 0.3, 4.4)

    key = {text: handle for strip in strips for text, handle in strip.key().items()}
    columns = keys.key_columns(keys.key_texts(key), width - 0.3)
    ramps = list({tuple(s.paint.ticks): s.paint for s in strips if s.paint.ticks}.values())
    note = wrapped(_note(strips, left_out), width - 0.6, 7)
    bottom = 0.14 + _NOTE_LINE * len(note)
    footer = bottom + _RAMP * len(ramps) + _KEY_LINE * -(-len(key) // columns) + 0.12

    figure = new_figure(width, height := sum(heights) + footer, constrained=False)
    for line, top in zip(lines, np.cumsum([0, *heights]), strict=False):
        for column, strip in enumerate(line):
            draw_strip(figure, strip, _MARGIN + column * across, top)
    figure.text(0.5, 0.1 / height, "\n".join(note), ha="center", fontsize=7, color=MUTED)
    for paint in ramps:
        box = 0.5 - 0.9 / width, (bottom + 0.18) / height, 2.2 / width, 0.1 / height
        keys.draw_ramp(figure.add_axes(box), paint)
        bottom += _RAMP
    if key:
        place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, bottom / height)}
        figure.legend(key.values(), keys.key_texts(key), ncols=columns, **place, **keys.TIGHT)
    return figure


def _arrange(groups: list[list[Strip]], room: int) -> list[list[Strip]]:
    """Lines of at most `room` strips. If they fit, each of several reports has a column."""
    if 1 < len(groups) <= room and len(set(map(len, groups))) == 1:
        return [list(line) for line in zip(*groups, strict=True)]
    strips = [strip for group in groups for strip in group]
    return [strips[start : start + room] for start in range(0, len(strips), room)]


def _note(strips: list[Strip], left_out: list[str]) -> str:
    headings = [strip.heading(layer) for strip in strips for layer in strip.layers]
    nouns = ", ".join(words.NOUNS[: max(s.scene.report.settings.maxdim for s in strips) + 1])
    unsure = any("?" in heading.numbers + heading.shown for heading in headings)
    sentences = (
        f"Numbers are ({nouns}){'; ? is unsure' * unsure}.",
        words.TINY_LOOPS * any("tiny" in heading.numbers for heading in headings),
        words.SHOWS * any(heading.shown for heading in headings),
        f"cut*: {STEEP}." * any(STEEP_CUT in heading.tags for heading in headings),
        *dict.fromkeys(left_out),
    )
    return " ".join(filter(None, sentences))
