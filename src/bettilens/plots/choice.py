"""Which layers and classes a figure shows, and the words that figures share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bettilens._util.errors import unknown_name
from bettilens._util.names import choose
from bettilens.plots.style import plain
from bettilens.results.report import Report
from bettilens.steps.records import Transition

Layers = str | Iterable[str] | None

MOST_CLASSES = 10
NOUNS = ("components", "loops", "voids")
STEEP = "steep slope, no jump"
STEEP_CUT = f"cut ({STEEP})"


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
        found = (choose("layer", str(pattern), names) for pattern in _listed("layer", layers))
        return list(dict.fromkeys(name for each in found for name in each))
    if len(names) <= most:
        return names
    # One layer from each stretch of depth, so that a busy stretch does not hide the others.
    stretches = np.array_split(np.arange(1, len(names) - 1), most - 2)
    middle = [max(each[::-1], key=lambda i: _change(report, names[i])) for each in stretches]
    return [names[i] for i in (0, *middle, -1)]


def choose_classes(report: Report, classes: Any, most: int | None = MOST_CLASSES) -> list[Any]:
    """The classes asked for, by one label or several; by default the first `most`."""
    if classes is None:
        return report.classes[:most]
    labels = _listed("class", classes)
    for label in labels:
        if label not in report.classes:
            raise ValueError(unknown_name("class", label, report.classes))
    return [report.classes[report.class_index(label)] for label in labels]


def _listed(kind: str, wanted: Any) -> list[Any]:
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


def verdict_tags(step: Transition) -> list[str]:
    """Those of `"glue"`, `"cut"` and `STEEP_CUT` that describe a step."""
    cut = STEEP_CUT if step.jump is False else "cut"
    return [text for kind, text in (("glue", "glue"), ("cut", cut)) if kind in step.kinds]


def scale_name(report: Report) -> str:
    """What the axis of a report's barcodes measures."""
    if report.settings.metric == "geodesic":
        return "hops"
    if report.settings.scale is None:
        return "local scale"
    return f"{report.settings.metric.replace('auto', 'euclidean')} distance"


def dimension_name(dim: int) -> str:
    return f"{NOUNS[dim]} (b{dim})"


def total_betti(report: Report, layer: str, labels: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The Betti numbers of some classes summed, and for each sum whether it is resolved."""
    barcodes = [report.barcode(layer, label) for label in labels]
    betti, sure = [b.betti() for b in barcodes], [b.confident for b in barcodes]
    return np.sum(betti, axis=0), np.all(sure, axis=0)


def whose(report: Report, labels: Sequence[Any]) -> str:
    """Which classes a sum runs over, in words that are safe to draw."""
    if len(labels) == 1:
        return f"class {plain(labels[0], 40)}"
    if len(labels) == len(report.classes):
        return "all classes, summed"
    return f"classes {plain(', '.join(map(str, labels)), 60)}, summed"
