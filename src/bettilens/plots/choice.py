"""Which layers and classes a figure shows."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from bettilens._util.errors import unknown_name
from bettilens._util.names import choose
from bettilens.plots.scene.words import NOUNS
from bettilens.results.report import Report
from bettilens.results.text import verdict_tags

Layers = str | Iterable[str] | None
Classes = Hashable | Iterable[Hashable] | None

MOST_CLASSES = 10


def check_report(report: object) -> Report:
    """The argument, if it is a report."""
    if not isinstance(report, Report):
        raise TypeError(
            "expected a Report, as analyze, analyze_arrays and load return; "
            f"got {type(report).__name__}"
        )
    return report


def choose_layers(report: Report, layers: Layers, most: int) -> list[str]:
    """The layers asked for; by default all, or `most` of them that favour those with a change."""
    names = report.layers
    if layers is not None:
        found = (choose("layer", str(pattern), names) for pattern in listed("layer", layers))
        return list(dict.fromkeys(name for each in found for name in each))
    if len(names) <= most:
        return names
    # One layer from each stretch of depth, so that a busy stretch does not hide the others.
    stretches = np.array_split(np.arange(1, len(names) - 1), most - 2)
    middle = [max(each[::-1], key=lambda i: _change(report, names[i])) for each in stretches]
    return [names[i] for i in (0, *middle, -1)]


def choose_classes(report: Report, classes: Classes, most: int | None = MOST_CLASSES) -> list[Any]:
    """The classes asked for, by one label or several; by default the first `most`."""
    if classes is None:
        return report.classes[:most]
    labels = listed("class", classes)
    for label in labels:
        if label not in report.classes:
            raise ValueError(unknown_name("class", label, report.classes))
    return [report.classes[report.class_index(label)] for label in labels]


def listed(kind: str, wanted: Any) -> list[Any]:
    """One name or several, as a list."""
    wanted = wanted.tolist() if hasattr(wanted, "tolist") else wanted
    single = isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable)
    names = [wanted] if single else list(wanted)
    if not names:
        raise ValueError(f"choose at least one {kind}")
    return names


def _change(report: Report, layer: str) -> int:
    source = report.sources[layer]
    return sum(
        4 * (report.surviving(layer, label) != report.surviving(source, label))
        + 2 * (report.betti(layer, label) != report.betti(source, label))
        + bool(verdict_tags(report.transition(layer, label)))
        for label in report.classes
    )


def left_out(report: Report, layers: Sequence[str], classes: Sequence[Any]) -> str:
    """A sentence that says how much of a report is shown, or nothing if all is."""
    parts = [
        f"{len(shown)} of {len(every)} {noun}"
        for shown, every, noun in (
            (layers, report.layers, "layers"),
            (classes, report.classes, "classes"),
        )
        if len(shown) < len(every)
    ]
    return f"Showing {' and '.join(parts)}." if parts else ""


def dimension_name(dim: int) -> str:
    return f"{NOUNS[dim]} (b{dim})"
