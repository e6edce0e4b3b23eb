"""The barcodes of a report, as bars or as diagrams."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from bettilens.persistence.barcode import Barcode
from bettilens.plots import choice
from bettilens.plots.style import DIMENSIONS, DIVIDER, MUTED, NOISE, READING, plain, styled
from bettilens.plots.tiles import Tiles, boxes, scale_ticks
from bettilens.results.report import Report

MOST_LAYERS = 60
_MARKERS = ("o", "D", "s")


def noise_rows(barcode: Barcode, dim: int, most: int) -> np.ndarray:
    """At most `most` of the bars that were not counted: the longest, and the rest evenly."""
    rows = np.flatnonzero(~barcode.counted[dim])
    if len(rows) <= most:
        return rows
    longest = most // 4
    return rows[np.r_[:longest, np.linspace(longest, len(rows) - 1, most - longest).astype(int)]]


def axis_end(barcode: Barcode) -> float:
    """Where a barcode's axis ends."""
    return barcode.cutoff or 1.0


def bar_boxes(
    barcode: Barcode, dim: int, noise: int = 24, rank: Mapping[int, int] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Rectangles for the bars of one dimension, and the row of each in `barcode[dim]`.

    A whole barcode fills the unit square, with a band for each dimension from the top. In a band
    the counted bars come first, by their `rank` if there is one, and are thick. At most `noise`
    of the others follow.
    """
    bars = np.minimum(barcode[dim] / axis_end(barcode), 1)
    counted, rest = np.flatnonzero(barcode.counted[dim]), noise_rows(barcode, dim, noise)
    if rank:
        counted = counted[np.argsort([rank.get(row, np.inf) for row in counted.tolist()])]
    rows = np.r_[counted, rest[np.argsort(bars[rest, 0], kind="stable")]]
    thick = min(0.2, 0.66 / max(len(counted), 1))
    thin = min(0.06, (0.86 - thick * len(counted)) / max(len(rest), 1))
    heights = np.repeat([thick, thin], [len(counted), len(rest)])
    tops = 0.07 + np.cumsum(heights) - heights
    fill = np.repeat([0.76, 0.6 if thin > 0.04 else 1], [len(counted), len(rest)])
    low, high = (1 - (dim + edge) / len(barcode) for edge in (tops + heights * fill, tops))
    return boxes(bars[rows, 0], bars[rows, 1], low, high), rows


def band_ticks(barcode: Barcode) -> tuple[np.ndarray, list[str]]:
    """The middle and the name of each band of `bar_boxes`."""
    dims = np.arange(len(barcode))
    return 1 - (dims + 0.5) / len(dims), [f"H{dim}" for dim in dims]


def band_borders(barcode: Barcode) -> np.ndarray:
    """The heights at which one band of `bar_boxes` meets the next."""
    return np.arange(1, len(barcode)) / len(barcode)


@styled
def plot_barcodes(report: Report, *, layers: choice.Layers = None, classes: Any = None) -> Figure:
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
            corners, rows = bar_boxes(barcode, dim, 24 if table.small else 12)
            rectangles.append(tiles.place(cell, corners))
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
    tiles.ticks(0, choice.scale_name(report), *table.ticks)
    tiles.ticks(1, "dimension", *band_ticks(table.first))
    keys = [
        Patch(color=DIMENSIONS[dim], label=choice.NOUNS[dim]) for dim in range(len(table.first))
    ]
    tiles.finish([*keys, Patch(color=NOISE, label="not counted"), reading_key()], table.note)
    return tiles.figure


@styled
def plot_diagrams(report: Report, *, layers: choice.Layers = None, classes: Any = None) -> Figure:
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
        look |= {"ms": 5, "mec": "white", "mew": 0.4, "zorder": 3, "label": choice.NOUNS[dim]}
        keys += tiles.ax.plot(*np.concatenate(counted).T, **look)
    at = table.read_at
    tiles.rule(inset([[[0, 0], [1, 1]]]), color=MUTED, lw=0.5)
    tiles.rule(inset([[[0, at], [at, at]], [[at, at], [at, 1]]]), **READING)
    for axis, word in enumerate(("birth", "death")):
        label = f"{word} ({choice.scale_name(report)})"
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

    def __init__(self, report: Report, layers: choice.Layers, classes: Any) -> None:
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
        classes = [f"class {plain(label, 12)}" for label in self.classes]
        rows, columns = (layers, classes)[::order]
        tiles, steep = Tiles(rows, columns, size), False
        for i, j in np.ndindex(len(layers), len(classes)):
            row, column = (i, j)[::order]
            key = self.layers[i], self.classes[j]
            barcode = self.barcodes[row, column] = self.report.barcode(*key)
            tags = choice.verdict_tags(self.report.transition(*key))
            steep |= choice.STEEP_CUT in tags
            short = ", ".join("cut*" if tag == choice.STEEP_CUT else tag for tag in tags)
            tiles.caption(row, column, f"{barcode.label()}  {short}".rstrip())
        unsure = not all(all(barcode.confident) for barcode in self.barcodes.values())
        notes = (
            "? marks an unresolved number." * unsure,
            f"cut*: {choice.STEEP}." * steep,
            choice.left_out(self.report, self.layers, self.classes),
        )
        self.note = "   ".join(filter(None, notes))
        return tiles
