"""A table of small panels drawn in one Axes.

Five hundred Axes take matplotlib a minute to lay out; five hundred tiles are one collection.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.collections import LineCollection, PolyCollection

from bettilens.plots.style import INK, MUTED, PANEL, new_figure, text_width, wrapped

_GAP, _CAPTION = 0.2, 0.19  # inches between tiles: beside, and above, where a caption goes


def boxes(sides: np.ndarray) -> np.ndarray:
    """The `(k, 4, 2)` corners of rectangles, from the left, low, right and high side of each."""
    return sides[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)


class Tiles:
    """A figure of named rows and columns. Within a tile, both coordinates run from 0 to 1."""

    def __init__(
        self, rows: Sequence[str], columns: Sequence[str], size: tuple[float, float], lines: int = 1
    ) -> None:
        self._size = np.array(size)
        self._pitch = self._size + np.array([_GAP, _CAPTION + 0.12 * (lines - 1)])
        self._shape = len(rows), len(columns)
        width, height = self._pitch * (len(columns), len(rows))
        names = 0.75 + 0.068 * max(map(len, rows))
        spare = max(5.2 - width - names, 0) / 2  # the legend needs this much
        total = width + names + 2 * spare, height + 1.45
        self.figure = new_figure(*total, constrained=False)
        box = (names + spare, 1.05, width - _GAP, height)
        self.ax = self.figure.add_axes(tuple(np.divide(box, total * 2)))
        self.ax.set(xlim=(0, width - _GAP), ylim=(-height, 0), xticks=[], yticks=[])
        self.ax.spines[:].set_visible(False)

        unit = boxes(np.array([[0.0, 0, 1, 1]]))
        panels = [self.place(cell, unit)[0] for cell in np.ndindex(self._shape)]
        self.ax.add_collection(PolyCollection(panels, color=PANEL, lw=0, zorder=0), autolim=False)
        for row, name in enumerate(rows):
            y = self.place((row, 0), np.array([0, 0.5]))[1]
            self.ax.text(-0.6, y, name, ha="right", va="center", weight="bold", fontsize=8)
        for column, name in enumerate(columns):
            x = self.place((0, column), np.array([0.5, 0]))[0]
            self.ax.text(x, 0.05, name, ha="center", va="bottom", weight="bold", fontsize=8)

    def place(self, cell: tuple[int, ...], points: np.ndarray) -> np.ndarray:
        """Points of the tile at a row and column, in the coordinates of the Axes."""
        row, column = cell
        return points * self._size + self._pitch * (column, -row - 1)

    def caption(self, row: int, column: int, text: str) -> None:
        """Write over a tile, in letters small enough to fit."""
        size = min(
            7.5, (self._pitch[0] - 0.05) / max(text_width(line, 1) for line in text.splitlines())
        )
        x, y = self.place((row, column), np.array([0, 1]))
        self.ax.text(x, y + 0.02, text, va="bottom", fontsize=size, color=INK)

    def rule(self, segments: Any, **look: Any) -> None:
        """Draw the same lines in every tile."""
        own = np.reshape(segments, (-1, 2, 2))
        lines = np.concatenate([self.place(cell, own) for cell in np.ndindex(self._shape)])
        self.ax.add_collection(LineCollection(list(lines), **look), autolim=False)

    def ticks(self, axis: int, label: str, at: np.ndarray, texts: Sequence[str]) -> None:
        """Repeat ticks under every column (axis 0) or beside every row (axis 1)."""
        points = np.column_stack([at, at])
        cells = [(i * axis, i * (1 - axis)) for i in range(self._shape[1 - axis])]
        places = np.concatenate([self.place(cell, points)[:, axis] for cell in cells])
        ruler = (self.ax.xaxis, self.ax.yaxis)[axis]
        ruler.set_ticks(places, list(texts) * len(cells), fontsize=6.5)
        ruler.set_label_text(label)

    def finish(self, handles: Sequence[Artist], note: str) -> None:
        """Add the legend, and under it a line of small print."""
        height = self.figure.get_figheight()
        self.figure.legend(
            handles=handles,
            loc="lower center",
            bbox_to_anchor=(0.5, 0.3 / height),
            ncols=len(handles),
            columnspacing=1.0,
            handlelength=1.3,
            handletextpad=0.4,
            fontsize=7.5,
        )
        lines = "\n".join(wrapped(note, self.figure.get_figwidth() - 0.6, 7))
        self.figure.text(0.5, 0.29 / height, lines, ha="center", va="top", fontsize=7, color=MUTED)
