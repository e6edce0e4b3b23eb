"""The words that figures and the page put beside a picture."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bettilens.persistence.barcode import betti_label
from bettilens.results.findings import listing
from bettilens.results.report import Report
from bettilens.results.text import TINY, tiny_loops, verdict_tags

NOUNS = ("components", "loops", "voids")
TINY_LOOPS = f"Tiny loops span under {TINY:.0%} of their class."
SHOWS = 'After "shows" come the numbers that the layer\'s own distances show.'

_EVIDENCE = {
    "exact": "The numbers are exact: the input is a curve, and its image was worked out.",
    "carried": "The numbers are carried through a step that is continuous and one-to-one.",
    "estimated": "The numbers are estimated from the input's shape and the proven cuts and glues.",
    "read": "The numbers are read from this layer's distances.",
}


class Totals(NamedTuple):
    """Betti numbers summed over some classes: true and shown, and which of each are sure."""

    true: np.ndarray
    sure: np.ndarray
    shown: np.ndarray
    shown_sure: np.ndarray


class Heading(NamedTuple):
    """The true numbers, the shown ones if they differ, and the step's tags."""

    numbers: str
    shown: str
    tags: list[str]


def totals(report: Report, layer: str, labels: Sequence[Any]) -> Totals:
    shapes = [report.shape(layer, label) for label in labels]
    barcodes = [report.barcode(layer, label) for label in labels]
    return Totals(
        np.sum([shape.betti for shape in shapes], axis=0),
        np.all([shape.confident for shape in shapes], axis=0),
        np.sum([barcode.betti() for barcode in barcodes], axis=0),
        np.all([barcode.confident for barcode in barcodes], axis=0),
    )


def heading(report: Report, layer: str, labels: Sequence[Any]) -> Heading:
    """The numbers of one class; of several, those that each has or else their sums."""
    sums = totals(report, layer, labels)
    pairs = {(report.betti(layer, c), report.barcode(layer, c).betti()) for c in labels}
    share, suffix = (len(labels), " each") if len(pairs) == 1 else (1, " in all")
    true = betti_label(tuple(sums.true // share), tuple(sums.sure))
    shown = betti_label(tuple(sums.shown // share), tuple(sums.shown_sure))
    tiny = sum(tiny_loops(report.shape(layer, label)) for label in labels)
    tags = {tag for label in labels for tag in verdict_tags(report.transition(layer, label))}
    return Heading(
        true + (suffix if len(labels) > 1 else f" [{tiny} tiny]" * bool(tiny)),
        f"shows {shown}" if (sums.true != sums.shown).any() else "",
        sorted(tags, key=lambda tag: (tag != "glue", tag)),
    )


def evidence(report: Report, layer: str, label: Any) -> str:
    return _EVIDENCE[report.shape(layer, label).evidence]


def sizes(report: Report, layer: str, label: Any, only_tiny: bool = False) -> list[str]:
    """How large the exact features are. A lone component is the whole class, so is left out."""
    clauses = []
    for dim, spans in enumerate(report.shape(layer, label).sizes):
        if len(spans) <= (dim == 0) or (only_tiny and spans.min() >= TINY):
            continue
        extremes = dict.fromkeys(_percent(span) for span in (spans.min(), spans.max()))
        who = f"{NOUNS[dim]} span" if len(spans) > 1 else f"the {NOUNS[dim][:-1]} spans"
        clauses.append(f"{who} {' to '.join(extremes)}")
    sentence = f"{', and '.join(clauses).capitalize()} of {report.class_name(label)}."
    return [sentence] if clauses else []


def verdicts(report: Report, layer: str, label: Any) -> list[str]:
    return [f"{sentence}." for sentence in report.verdicts(layer, label)]


def whose(report: Report, labels: Sequence[Any]) -> str:
    """Which classes a sum runs over."""
    if len(labels) == 1:
        return report.class_name(labels[0])
    if len(labels) == len(report.classes):
        return "all classes, summed"
    return f"{several('class', labels, plural='classes')}, summed"


def several(noun: str, names: Sequence[Any], most: int = 6, plural: str | None = None) -> str:
    """Such as "loop 4" or "loops 4, 5 and 6"; or past `most` of them "9 loops"."""
    if len(names) == 1:
        return f"{noun} {names[0]}"
    plural = plural or f"{noun}s"
    if len(names) > most:
        return f"{len(names)} {plural}"
    return f"{plural} {listing(names, most)}"


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _percent(share: float) -> str:
    return f"{np.format_float_positional(100 * share, 2, fractional=False, trim='-')}%"
