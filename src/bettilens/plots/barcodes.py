"""The barcodes of a report, as bars or as diagrams."""

from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bettilens.persistence.barcode import Barcode
from bettilens.plots import choice
from bettilens.plots.scene import words
from bettilens.plots.scene.bars import (
    axis_end,
    band_borders,
    band_ticks,
    bar_sides,
    noise_rows,
    scale_name,
    scale_ticks,
)
from bettilens.plots.style import (
    DIMENSIONS,
    DIVIDER,
    MUTED,
    NOISE,
    READING,
    plain,
    styled,
    text_width,
)
from bettilens.plots.tiles import Tiles, boxes
from bettilens.results.report import Report
from bettilens.results.text import STEEP, STEEP_CUT

MOST_LAYERS = 60
_MARKERS = ("o", "D", "s")


@styled
def plot_barcodes(
    report: Report, *, layers: choice.Layers = None, classes: choice.Classes = None
) -> Figure:
    """Draw the barcode of each class in each layer, with the counted bars in colour.

    Args:
        report: The result of an analysis.
        layers: A name, a glob or several. By default all, up to 60.
        classes: A label or several. By default all, up to 10.
    """
    table = _Table(report, layers, classes)
    tiles = table.tiles((2.5, 0.72) if table.small else (1.55, 0.42), turned=False)
    rectangles, colours = [], []
    for cell, barcode in table.barcodes.items():
        for dim in range(len(barcode)):
            sides, rows = bar_sides(barcode, dim, 24 if table.small else 12)
            rectangles.append(tiles.place(cell, boxes(sides)))
            colours.append(np.where(barcode.counted[dim][rows], DIMENSIONS[dim], NOISE))
    bars = PolyCollection(
        list(np.concatenate(rectangles)),
        facecolors=np.concatenate(colours),
        lw=0,
        snap=False,
        gid="bars",
    )
    tiles.ax.add_collection(bars, autolim=False)
    tiles.rule([[[table.read_at, 0], [table.read_at, 1]]], **READING)
    tiles.rule([[[0, y], [1, y]] for y in band_borders(table.first)], **DIVIDER)
    tiles.ticks(0, scale_name(report), *table.ticks)
    tiles.ticks(1, "dimension", *band_ticks(table.first))
    keys = [Patch(color=DIMENSIONS[dim], label=words.NOUNS[dim]) for dim in range(len(table.first))]
    tiles.finish([*keys, Patch(color=NOISE, label="not counted"), reading_key()], table.note)
    return tiles.figure


@styled
def plot_diagrams(
    report: Report, *, layers: choice.Layers = None, classes: choice.Classes = None
) -> Figure:
    """Draw the persistence diagram of each class in each layer, with counted points in colour.

    Args:
        report: The result of an analysis.
        layers: A name, a glob or several. By default all, up to 60.
        classes: A label or several. By default all, up to 10.
    """
    table = _Table(report, layers, classes)
    side = 1.45 if table.small else 1.05
    tiles = table.tiles((side, side), turned=len(table.classes) < len(table.layers) <= 10)

    def inset(points: Any) -> np.ndarray:  # keeps markers on an edge inside their tile
        return 0.06 + 0.88 * np.minimum(points, 1)

    keys, end = [], axis_end(table.first)
    for dim in range(len(table.first)):
        counted, rest = [], []
        for cell, barcode in table.barcodes.items():
            points = tiles.place(cell, inset(barcode[dim] / end))
            counted.append(points[barcode.counted[dim]])
            _count_ties(tiles, counted[-1], dim)
            rest.append(points[noise_rows(barcode, dim, 400 if table.small else 100)])
        look: dict[str, Any] = {"ls": "", "marker": _MARKERS[dim], "color": DIMENSIONS[dim]}
        tiles.ax.plot(*np.concatenate(rest).T, ms=1.8, mew=0, alpha=0.35, **look)
        look |= {"ms": 5, "mec": "white", "mew": 0.4, "zorder": 3, "label": words.NOUNS[dim]}
        keys += tiles.ax.plot(*np.concatenate(counted).T, **look)
    at = table.read_at
    tiles.rule(inset([[[0, 0], [1, 1]]]), color=MUTED, lw=0.5)
    tiles.rule(inset([[[0, at], [at, at]], [[at, at], [at, 1]]]), **READING)
    for axis, word in enumerate(("birth", "death")):
        label = f"{word} ({scale_name(report)})"
        tiles.ticks(axis, label, inset(table.ticks[0]), table.ticks[1])
    faint = Line2D([], [], ls="", marker="o", ms=2, color=MUTED, label="not counted")
    tiles.finish([*keys, faint, reading_key()], table.note)
    return tiles.figure


def _count_ties(tiles: Tiles, points: np.ndarray, dim: int) -> None:
    """Say how many counted points a marker stands for, where they hide each other."""
    _, first, counts = np.unique(
        np.round(points * 25), axis=0, return_index=True, return_counts=True
    )
    for (x, y), count in zip(points[first[counts > 1]], counts[counts > 1], strict=True):
        look: dict[str, Any] = {"ha": "center", "va": "top", "fontsize": 6, "gid": "ties"}
        tiles.ax.text(x, y - 0.055, str(count), color=DIMENSIONS[dim], weight="bold", **look)


def reading_key() -> Line2D:
    return Line2D([], [], label="read here", **READING)


class _Table:
    """The chosen layers and classes of a report, and what their tiles have in common."""

    def __init__(self, report: Report, layers: choice.Layers, classes: choice.Classes) -> None:
        self.report = choice.check_report(report)
        self.layers = choice.choose_layers(report, layers, MOST_LAYERS)
        self.classes = choice.choose_classes(report, classes)
        self.small = len(self.layers) <= 12 and len(self.classes) <= 4
        self.barcodes: dict[tuple[int, int], Barcode] = {}
        self.first = report.barcode(self.layers[0], self.classes[0])
        end = axis_end(self.first)
        self.read_at = (self.first.scale or 0) / end
        self.ticks = scale_ticks(end) / end, [f"{value:g}" for value in scale_ticks(end)]
        self.note = ""

    def tiles(self, size: tuple[float, float], turned: bool) -> Tiles:
        """A captioned tile for each cell: layers run down, or across if `turned`."""
        order = -1 if turned else 1
        layers = [plain(name, 18 if turned else 36) for name in self.layers]
        classes = [plain(self.report.class_name(label), 18) for label in self.classes]
        rows, columns = (layers, classes)[::order]
        headings = {}
        for i, j in np.ndindex(len(layers), len(classes)):
            row, column = (i, j)[::order]
            layer, label = self.layers[i], self.classes[j]
            self.barcodes[row, column] = self.report.barcode(layer, label)
            numbers, shown, tags = words.heading(self.report, layer, [label])
            short = ", ".join("cut*" if tag == STEEP_CUT else tag for tag in tags)
            headings[row, column] = f"{numbers}  {short}".rstrip(), shown
        captions = ["  ".join(parts).rstrip() for parts in headings.values()]
        if max(text_width(caption, 7.5) for caption in captions) > size[0] + 0.15:
            captions = ["\n".join(parts).rstrip() for parts in headings.values()]
        tiles = Tiles(rows, columns, size, 1 + any("\n" in caption for caption in captions))
        for (row, column), caption in zip(headings, captions, strict=True):
            tiles.caption(row, column, caption)
        meanings = {
            "?": "? marks an unsure number.",
            "tiny": words.TINY_LOOPS,
            "shows": words.SHOWS,
            "*": f"cut*: {STEEP}.",
        }
        notes = [text for sign, text in meanings.items() if sign in "".join(captions)]
        self.note = " ".join([*notes, choice.left_out(self.report, self.layers, self.classes)])
        return tiles
