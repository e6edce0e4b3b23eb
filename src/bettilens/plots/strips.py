"""One line of panels in `plot_layers`: a class, or several together, through some layers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from bettilens.plots import keys, style
from bettilens.plots.clouds import PILE, RING, TEAR, draw_cloud
from bettilens.plots.scene import bars, pairs, words
from bettilens.plots.scene.paints import Paint
from bettilens.plots.scene.scene import Scene, has_overlap
from bettilens.plots.style import CUT, FEATURES, GLUE, INK, MUTED, plain, wrapped
from bettilens.plots.tiles import boxes
from bettilens.results.findings import percent
from bettilens.results.text import STEEP_CUT

# Inches. Heights are from the top of a strip's panels.
PITCH, _SIDE = 2.2, 1.8
_TITLE, _CLOUD_TOP, _BARS_TOP, _BARS = 0.32, 0.44, 2.58, 0.58
_UNDER_BARS, _LINE = 0.35, 0.115


@dataclass(frozen=True)
class Strip:
    title: str
    scene: Scene
    labels: list[Any]
    layers: list[str]
    paint: Paint

    @property
    def alone(self) -> bool:
        return len(self.labels) == 1

    @property
    def words_top(self) -> float:
        return _BARS_TOP + (_BARS + _UNDER_BARS) * self.alone

    @property
    def height(self) -> float:
        lines = max(map(len, self.captions.values()))
        return _TITLE * bool(self.title) + self.words_top + _LINE * lines

    def heading(self, layer: str) -> words.Heading:
        return words.heading(self.scene.report, layer, self.labels)

    @cached_property
    def captions(self) -> dict[str, list[str]]:
        """For each layer, every sentence under its panel, in lines."""
        sentences = self._class_sentences if self.alone else self._shared_sentences
        return {
            layer: [line for text in sentences(layer) for line in wrapped(text, _SIDE + 0.1, 6.5)]
            for layer in self.layers
        }

    def _class_sentences(self, layer: str) -> list[str]:
        report, label = self.scene.report, self.labels[0]
        marks = self.scene.marks(layer, label)
        pile = [f"Circled: {marks.pile_text}."] if len(marks.pile) else []
        return [
            *words.verdicts(report, layer, label),
            *pile,
            *words.sizes(report, layer, label, True),
        ]

    def _shared_sentences(self, layer: str) -> list[str]:
        report, sentences = self.scene.report, []
        if has_overlap(report):
            mixed = pairs.Pairs.of(report, layer, self.labels).most_mixed(1)
            told = [f"{pairs.pair_name(report, a, b)} ({percent(value)})" for a, b, value in mixed]
            sentences.append(f"Most overlap: {told[0]}." if told else pairs.NONE_MIXED)
        for kind, done in (("glue", "Glued"), ("cut", "Cut")):
            if hit := [c for c in self.labels if kind in report.transition(layer, c).kinds]:
                sentences.append(f"{done}: {words.several('class', hit, plural='classes')}.")
        return sentences

    def key(self, with_bars: bool = True) -> keys.Key:
        """Every colour and mark that the strip's panels hold."""
        scene, paint = self.scene, self.paint
        own = np.concatenate([scene.tracks(label).members for label in self.labels])
        worn = set(np.concatenate([paint.codes(layer)[own] for layer in self.layers]).tolist())
        key: keys.Key = {}
        with_bars &= self.alone
        if with_bars and paint.name == "feature":
            key, worn = keys.entry("each feature has its bar's colour", FEATURES[0]), worn & {-1}
        key |= keys.paint_key(paint, worn, not self.alone)
        if len(own) < len(scene.report.rows):
            key |= keys.entry("other classes", style.OTHERS)

        if any(len(scene.view(layer, self.labels).ring) for layer in self.layers):
            key |= keys.entry("class means, round a ring", INK, **RING)
        marks = [scene.marks(layer, label) for layer in self.layers for label in self.labels]
        traced = self.alone and paint.name == "feature"
        if traced and any(each.cycles for each in marks):
            key |= keys.entry("once round a loop", INK, marker="", ls="-", lw=0.8)
        if any(len(each.glued) for each in marks):
            key |= keys.entry("glued", GLUE, ms=8)
        if any(len(each.pile) for each in marks):
            key |= keys.entry("many on one point", GLUE, **PILE | {"ms": 8})
        if any(len(each.torn) for each in marks):
            key |= keys.entry("torn", CUT, ls=(0, (2, 1.2)), lw=0.8, **TEAR)
        for layer in self.layers if with_bars else ():
            drawn = bars.feature_bars(scene.tracks(self.labels[0]), layer, 0)
            if any(drawn.hidden):
                key |= keys.entry("there, but with no bar", INK, marker="D", ms=3)
            if MUTED in drawn.colours:
                key |= keys.entry(
                    bars.SHOWN_ONLY, MUTED, marker="", ls="-", lw=3, solid_capstyle="butt"
                )
        return key


def draw_strip(figure: Figure, strip: Strip, start: float, top: float) -> None:
    """Draw a strip with its upper left corner some inches from the figure's."""
    width, height = figure.get_size_inches()
    if strip.title:
        figure.text(
            start / width,
            1 - (top + 0.16) / height,
            strip.title,
            va="top",
            weight="bold",
            fontsize=10,
        )
        top += _TITLE

    def write(x: float, y: float, text: str, **look: Any) -> None:
        figure.text(x / width, 1 - (top + y) / height, text, **look)

    def panel(x: float, y: float, tall: float) -> Axes:
        box = x / width, 1 - (top + y + tall) / height, _SIDE / width, tall / height
        return figure.add_axes(box)

    for column, layer in enumerate(strip.layers):
        left = start + column * PITCH
        numbers, shown, tags = strip.heading(layer)
        cloud = panel(left, _CLOUD_TOP, _SIDE)
        draw_cloud(cloud, strip.scene, layer, strip.labels, strip.paint)
        name = plain(layer, 27 - 6 * len(tags))
        cloud.set_title(f"{name}\n{numbers}", loc="left", fontsize=8.5, pad=4, y=1)
        write(left + _SIDE, _CLOUD_TOP - 0.055, shown, ha="right", fontsize=7, color=MUTED)
        for place, tag in enumerate(reversed(tags)):
            face, ink = (GLUE, INK) if tag == "glue" else (CUT, "white")
            badge = {"boxstyle": "round,pad=0.18", "fc": face, "lw": 0}
            look = {"ha": "right", "fontsize": 7, "color": ink, "weight": "bold", "bbox": badge}
            word = "cut*" if tag == STEEP_CUT else tag
            write(left + _SIDE - 0.02 - 0.32 * place, _CLOUD_TOP - 0.21, word, **look)
        if strip.alone:
            _draw_bars(panel(left, _BARS_TOP, _BARS), strip, layer)
        caption = "\n".join(strip.captions[layer])
        write(left, strip.words_top, caption, va="top", fontsize=6.5, linespacing=1.25)


def _draw_bars(ax: Axes, strip: Strip, layer: str) -> None:
    report, tracks = strip.scene.report, strip.scene.tracks(strip.labels[0])
    barcode, drawn = report.barcode(layer, tracks.label), bars.feature_bars(tracks, layer)
    end = bars.axis_end(barcode)
    # Where the cloud's colours show something else, the features' colours would seem to match them.
    tints = tracks.colours if strip.paint.name == "feature" else [INK] * len(tracks.colours)
    colours = [
        tints[i] if i >= 0 else own for i, own in zip(drawn.owners, drawn.colours, strict=True)
    ]
    corners = boxes(drawn.sides) * (end, 1)
    rectangles = PolyCollection(list(corners), facecolors=colours, lw=0, snap=False, gid="bars")
    ax.add_collection(rectangles, autolim=False)
    for dim, hidden in enumerate(drawn.hidden):
        pitch = min(0.035, 0.6 / max(len(hidden), 1))
        x = end * (0.975 - pitch * np.arange(len(hidden))[::-1])
        y = np.full(len(hidden), 1 - (dim + 0.87) / len(barcode))
        ax.scatter(
            x, y, s=6, c=[tints[i] for i in hidden], marker="D", lw=0, zorder=3, gid="hidden"
        )
    ax.axvline(barcode.scale or 0, **style.READING)
    ax.hlines(bars.band_borders(barcode), 0, end, **style.DIVIDER)
    ax.set(xlim=(0, end), ylim=(0, 1), facecolor=style.PANEL)
    ax.spines[:].set_visible(False)
    ax.set_xticks(bars.scale_ticks(end), [f"{value:g}" for value in bars.scale_ticks(end)])
    ax.set_yticks(*bars.band_ticks(barcode))
    ax.tick_params(labelsize=6.5, length=0, pad=2)
    ax.set_xlabel(bars.scale_name(report), fontsize=6.5, color=MUTED, labelpad=1)
