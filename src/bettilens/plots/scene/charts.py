"""Numbers against depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bettilens.plots.scene import pairs
from bettilens.plots.scene.words import NOUNS
from bettilens.plots.style import INK, MUTED, colour
from bettilens.results.report import Report

_PAIRS = (INK, "#AE017E", "#F768A1", "#6A51A3", "#1D91C0")
MOST_PAIRS = len(_PAIRS)
_NOTES = {
    "overlap": "The mean over the other classes: 0% if apart, and 50% if alike.",
    "separation": "From the other classes: 0 is mixed, and 1 far apart.",
    "dimension": "The local dimension of each class.",
    "clusters": "The significant peaks of each class's density.",
}


@dataclass(frozen=True)
class Line:
    """A value for each layer, NaN where there is none, about some positions in `report.classes`."""

    name: str
    colour: str
    classes: tuple[int, ...]
    values: np.ndarray
    errors: np.ndarray | None = None
    dashed: bool = False


@dataclass(frozen=True)
class Chart:
    """Lines on one axis, which counts things if it is `whole`, and may be read in `percent`.

    With `room` for only some solid lines, those drawn take the colours of the first ones.
    """

    title: str
    note: str
    lines: list[Line]
    whole: bool = False
    percent: bool = False
    room: int | None = None


def measure_charts(report: Report, labels: Sequence[Any]) -> dict[str, Chart]:
    """A chart for each of `report.measures` that has a value somewhere, with a line a class."""
    records = [[report.measures(layer, label) for layer in report.layers] for label in labels]
    names = sorted(records[0][0], key=lambda name: [*_NOTES, name].index(name))
    charts = {}
    for name in (name for name in names if not name.endswith("_error")):
        lines = [
            _class_line(report, label, _column(own, name), _column(own, f"{name}_error"))
            for label, own in zip(labels, records, strict=True)
        ]
        if any(np.isfinite(line.values).any() for line in lines):
            title = name.replace("_", " ")
            title = f"{title[:-1]} of H{title[-1]}" if title[-1].isdigit() else title
            charts[name] = Chart(
                title, _NOTES.get(name, ""), lines, name == "clusters", name == "overlap"
            )
    return charts


def betti_charts(report: Report) -> list[Chart]:
    """For each dimension the true numbers, and the shown ones of a class where they differ."""
    shape = len(report.classes), len(report.layers), -1
    cells = [(layer, label) for label in report.classes for layer in report.layers]
    true = np.reshape([report.betti(*cell) for cell in cells], shape)
    shown = np.reshape([report.barcode(*cell).betti() for cell in cells], shape)
    charts = []
    for dim in range(true.shape[2]):
        lines = []
        for i, label in enumerate(report.classes):
            lines.append(line := _class_line(report, label, true[i, :, dim]))
            if (true[i, :, dim] != shown[i, :, dim]).any():
                name = f"{line.name}, shown"
                lines.append(Line(name, line.colour, (i,), shown[i, :, dim], dashed=True))
        charts.append(Chart(NOUNS[dim], f"The Betti number b{dim} of each class.", lines, True))
    return charts


def pair_chart(report: Report, labels: Sequence[Any], most: int = MOST_PAIRS) -> Chart:
    """The pairs that end most mixed, or of equals those that were most mixed on the way."""
    layers = [pairs.Pairs.of(report, layer, labels) for layer in report.layers]
    upper = np.triu_indices(len(labels), 1)
    values = np.array([each.values[upper] for each in layers])
    known = np.nan_to_num(values)
    chosen = np.lexsort((-known.sum(axis=0), -known[-1]))[:most]
    errors = [report.overlap(layer, error=True).to_numpy(float) for layer in report.layers]

    lines = []
    for rank, i in enumerate(chosen):
        pair = tuple(layers[0].classes[[upper[0][i], upper[1][i]]].tolist())
        error = np.array([each[pair] for each in errors])
        tint = _PAIRS[rank % len(_PAIRS)]
        lines.append(Line(pairs.pair_name(report, *pair), tint, pair, values[:, i], error))
    if values.shape[1] > 1:
        mean = np.ma.masked_invalid(values).mean(axis=1).filled(np.nan)
        lines.append(Line(f"mean of {values.shape[1]:,} pairs", MUTED, (), mean, dashed=True))
    return Chart(
        "overlap of pairs",
        "Of the classes on show, the pairs that are most mixed in the last layer.",
        lines,
        percent=True,
        room=MOST_PAIRS,
    )


def _column(records: list[dict[str, float]], name: str) -> np.ndarray:
    return np.array([record.get(name, np.nan) for record in records], float)


def _class_line(
    report: Report, label: Any, values: np.ndarray, errors: np.ndarray | None = None
) -> Line:
    i = report.class_index(label)
    return Line(report.class_name(label), colour(i), (i,), values, errors)
