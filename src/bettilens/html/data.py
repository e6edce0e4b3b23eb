"""A report's scene as plain data for the page's script, within a bounded size."""

from itertools import groupby
from typing import Any

import numpy as np

from bettilens.plots import style
from bettilens.plots.scene import bars, charts, pairs, stories, words
from bettilens.plots.scene.marks import interleaved, spread
from bettilens.plots.scene.paints import SHADES, Paint, overlap_shades, shade_codes
from bettilens.plots.scene.scene import FEW_CLASSES, Scene, has_clusters, has_overlap
from bettilens.plots.scene.views import View
from bettilens.results.findings import percent

MOST_POINTS = 10_000  # in one layer
MOST_POINTS_IN_ALL = 550_000  # over all layers, at about twelve bytes of the page each
MOST_COORDINATES = 2_500_000  # the same with the planes of rings, at three bytes each
MOST_NOISE = 60_000  # bars that were not counted, over all layers and classes
MOST_PAIRS = 6  # named in a layer
MOST_LINES = 300  # pairs whose overlap can be seen against depth
FULL = 2**15 - 1  # the int16 that stands for 1
ABSENT = -(2**15)  # and the one that stands for NaN

COLOURS = {
    "ink": style.INK,
    "muted": style.MUTED,
    "rule": style.RULE,
    "panel": style.PANEL,
    "noise": style.NOISE,
    "glue": style.GLUE,
    "cut": style.CUT,
    "others": style.OTHERS,
    "unpainted": style.UNPAINTED,
}


class PageData:
    """The page draws the same rows in every layer, and refers to each by its index among them.

    Attributes:
        drawn: The positions of those rows, in the order in which they are drawn.
    """

    def __init__(self, scene: Scene, paints: list[Paint]) -> None:
        self.scene, self.report, self.paints = scene, scene.report, paints
        layers, labels = self.report.layers, self.report.classes
        self._clusters = {
            label: stories.cluster_parts(self.report, label) if has_clusters(self.report) else []
            for label in labels
        }
        axes = sum(len(v.axes) for layer in layers for v in scene.views(layer) if not v.loop)
        most = min(MOST_POINTS, MOST_POINTS_IN_ALL // len(layers), MOST_COORDINATES // axes)
        self.drawn = interleaved(self._sample(most))
        self._indices = np.full(len(self.report.rows), -1, np.int32)
        self._indices[self.drawn] = np.arange(len(self.drawn))
        bands = len(layers) * len(labels) * (self.report.settings.maxdim + 1)
        self._noise = min(40, MOST_NOISE // bands)

    def as_dict(self) -> dict[str, Any]:
        report = self.report
        return {
            "rows": report.rows[self.drawn].astype(np.int32),
            "rowClasses": report.row_classes[self.drawn].astype(np.int32),
            "allRows": sum(report.class_sizes),
            "together": len(report.classes) > FEW_CLASSES,
            "classes": [self._class(label) for label in report.classes],
            "layers": [self._layer(layer) for layer in report.layers],
            "paints": [_key(paint) for paint in self.paints],
            "charts": [_chart(chart) for chart in self._charts()],
            "axis": self._axis(),
            "overlapRamp": {"colours": overlap_shades(0), "darkFrom": SHADES // 2},
            "noneMixed": pairs.NONE_MIXED,
            "colours": COLOURS,
            "full": FULL,
            "absent": ABSENT,
        }

    def _sample(self, most: int) -> np.ndarray:
        """Each class evenly, with room kept for the rows that a reader will look for."""
        report = self.report
        if len(report.rows) <= most:
            return np.arange(len(report.rows))
        marked = [
            rows
            for own in (
                self.scene.marks(layer, c) for layer in report.layers for c in report.classes
            )
            for rows in (
                own.torn.ravel(),
                own.pile[:1],
                *(spread(c, 40) for c in own.cycles.values()),
            )
        ]
        if has_overlap(report):
            overlaps = report.row_overlap(report.layers[-1]).reindex(report.rows).to_numpy()
            marked.insert(0, np.argsort(-overlaps)[: most // 50])
        wanted = np.concatenate(marked)
        wanted = wanted[np.sort(np.unique(wanted, return_index=True)[1])][: most // 4]
        share = max((most - len(wanted)) // len(report.classes), 1)
        even = [spread(self.scene.tracks(label).members, share) for label in report.classes]
        return np.unique(np.concatenate([wanted, *even]))

    def _drawn(self, positions: np.ndarray) -> np.ndarray:
        """The indices of those of some positions that are drawn."""
        indices = self._indices[positions]
        return indices[indices >= 0]

    def _charts(self) -> list[charts.Chart]:
        report = self.report
        mixing = (
            [charts.pair_chart(report, report.classes, MOST_LINES)] if has_overlap(report) else []
        )
        measures = [*mixing, *charts.measure_charts(report, report.classes).values()]
        betti = charts.betti_charts(report)
        return measures + betti if len(report.classes) > FEW_CLASSES else betti + measures

    def _axis(self) -> dict[str, Any]:
        barcode = self.report.barcode(self.report.layers[0], self.report.classes[0])
        end = bars.axis_end(barcode)
        return {
            "name": f"{bars.scale_name(self.report)}; thick bars are counted at the dashed line",
            "read": (barcode.scale or 0) / end,
            "ticks": _ticks(end),
            "bands": list(words.NOUNS[: len(barcode)]),
        }

    def _class(self, label: Any) -> dict[str, Any]:
        parts = [*stories.feature_parts(self.scene.tracks(label)), *self._clusters[label]]
        return {
            "name": self.report.class_name(label),
            "label": str(label),
            "short": style.shortened(str(label), 12),
            "colour": style.colour(self.report.class_index(label)),
            "parts": [self._part(part) for part in parts],
        }

    def _part(self, part: stories.Part) -> dict[str, Any]:
        depths = range(len(part.rows))
        same = groupby(depths, key=lambda i: (part.statuses[i], part.rows[i].tobytes()))
        runs = [
            {
                "start": i,
                "status": part.statuses[i],
                "count": len(part.rows[i]),
                "rows": self._drawn(part.rows[i]),
            }
            for i in (next(run) for _, run in same)
        ]
        story = [{"layer": self.report.layers.index(at), "text": text} for at, text in part.story]
        return {
            "name": part.name,
            "kind": part.kind,
            "colour": part.colour,
            "story": story,
            "runs": runs,
        }

    def _layer(self, layer: str) -> dict[str, Any]:
        report = self.report
        return {
            "name": layer,
            "short": style.shortened(layer, 14),
            "width": report.widths[layer],
            **words.heading(report, layer, report.classes)._asdict(),
            "views": [self._view(view) for view in self.scene.views(layer)],
            "view": self.scene.view(layer, report.classes).name,
            "paints": [self._paint(i, layer) for i in range(len(self.paints))],
            "overlap": self._overlap(layer) if has_overlap(report) else None,
            "cells": [self._cell(layer, label) for label in report.classes],
        }

    def _view(self, view: View) -> dict[str, Any]:
        note = "This is a projection: what touches here may not touch in the layer."
        solid = len(view.axes) == 3
        return {
            "name": view.name,
            "axes": view.axes,
            "label": None if view.label is None else self.report.class_index(view.label),
            "loop": view.loop,
            "ring": [
                {"place": place, "name": str(self.report.classes[i])}
                for place, i in zip(view.ring.round(4).tolist(), view.order, strict=True)
            ],
            "points": _shares(view.points[self.drawn]),
            "middle": view.middle.tolist(),
            "radius": view.radius,
            "reach": max(float(np.linalg.norm(view.points, axis=1).max()), 1) if solid else 1,
            "facing": view.facing,
            "note": note * view.projected,
        }

    def _paint(self, key: int, layer: str) -> dict[str, Any]:
        paint = self.paints[key]
        return {
            "key": key,
            "codes": _compact(paint.codes(layer)[self.drawn]),
            "values": paint.values and _compact(paint.values(layer)[self.drawn]),
        }

    def _overlap(self, layer: str) -> dict[str, Any]:
        report = self.report
        every = pairs.Pairs.of(report, layer, report.classes)
        fitting, rows = every.fitting(), (report.overlaps or {})[layer]
        return {
            "labels": fitting.classes.tolist(),
            "digits": [pairs.digits(value) for value in fitting.values.flat],
            "codes": shade_codes(pairs.darkness(fitting.values)).astype(np.int16),
            "pairs": [
                {"pair": [a, b], "text": f"{pairs.pair_name(report, a, b)}: {percent(value)}"}
                for a, b, value in every.most_mixed(MOST_PAIRS)
            ],
            "rows": _compact(np.round(100 * rows.rows[self.drawn].astype(float))),
            "among": _compact(rows.among[self.drawn]),
        }

    def _cell(self, layer: str, label: Any) -> dict[str, Any]:
        report, tracks = self.report, self.scene.tracks(label)
        marks = self.scene.marks(layer, label)
        torn, pile = self._indices[marks.torn], self._drawn(marks.pile)
        sizes = words.sizes(report, layer, label)
        names = [feature.name for feature in tracks.features]
        return {
            **words.heading(report, layer, [label])._asdict(),
            "evidence": " ".join([words.evidence(report, layer, label), *sizes]),
            "verdicts": words.verdicts(report, layer, label),
            "units": [
                {"text": text, "rows": None if rows is None else self._drawn(rows)}
                for text, rows in stories.unit_sentences(tracks, layer)
            ],
            "view": self.scene.view(layer, [label]).name,
            "bars": _bars(bars.feature_bars(tracks, layer, self._noise), names),
            "peaks": self._peaks(layer, label),
            "glued": self._drawn(marks.glued),
            "torn": torn[(torn >= 0).all(axis=1)].tolist(),
            "pile": {"row": int(pile[0]), "text": marks.pile_text} if len(pile) else None,
            "cycles": [
                {"name": names[loop], "colour": tracks.colours[loop], "rows": self._drawn(cycle)}
                for loop, cycle in marks.cycles.items()
            ],
        }

    def _peaks(self, layer: str, label: Any) -> dict[str, Any] | None:
        """The clusters' own barcode, where there are several."""
        parts = self._clusters[label]
        if not parts or self.report.peaks(layer, label).count < 2:
            return None
        drawn, end = bars.cluster_bars(self.report, layer, label)
        name = "log density below the highest peak"
        axis = {"name": name, "read": None, "ticks": _ticks(end), "bands": ["clusters"]}
        return _bars(drawn, [part.name for part in parts]) | {"axis": axis}


def _compact(values: np.ndarray) -> np.ndarray:
    """Numbers in the smallest type that holds them exactly."""
    with np.errstate(invalid="ignore"):
        return next(
            (values.astype(t) for t in (np.int8, np.int16) if (values.astype(t) == values).all()),
            values.astype(np.float64),
        )


def _shares(values: np.ndarray) -> np.ndarray:
    """Numbers from -1 to 1 as int16."""
    return np.nan_to_num(np.round(values * FULL), nan=ABSENT).astype(np.int16)


def _ticks(end: float) -> list[tuple[float, str]]:
    return [(value / end, f"{value:g}") for value in bars.scale_ticks(end).tolist()]


def _bars(drawn: bars.Bars, names: list[str]) -> dict[str, Any]:
    counted = [
        {
            "sides": drawn.sides[i].round(4).tolist(),
            "colour": drawn.colours[i],
            "name": names[drawn.owners[i]] if drawn.owners[i] >= 0 else None,
            "title": bars.SHOWN_ONLY if drawn.colours[i] == style.MUTED else "a void",
        }
        for i in np.flatnonzero(drawn.counted)
    ]
    return {"counted": counted, "noise": _shares(drawn.sides[~drawn.counted]), "full": FULL}


def _key(paint: Paint) -> dict[str, Any]:
    return {
        "name": paint.name,
        "colours": paint.colours,
        "together": paint.together,
        "names": paint.names,
        "longNames": paint.long_names,
        "prefix": "" if paint.name in ("feature", "cluster") else f"{paint.name}: ",
        "ticks": paint.ticks or None,
        "unit": paint.unit,
        "stacked": paint.stacked,
        "missing": paint.missing,
    }


def _chart(chart: charts.Chart) -> dict[str, Any]:
    lines = [
        {
            "name": line.name,
            "colour": line.colour,
            "labels": line.classes,
            "values": line.values.astype(np.float32),
            "errors": None if line.errors is None else line.errors.astype(np.float32),
            "dashed": line.dashed,
        }
        for line in chart.lines
    ]
    return {
        "title": chart.title,
        "note": chart.note,
        "whole": chart.whole,
        "percent": chart.percent,
        "room": chart.room,
        "lines": lines,
    }
