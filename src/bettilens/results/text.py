"""A report on one screen: its findings, a table of its layers, and its notes."""

import re
import textwrap
from collections import Counter
from html import escape
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bettilens._util.errors import printable
from bettilens.results.findings import class_findings, listing, percent
from bettilens.results.table import mean_overlap
from bettilens.results.verdicts import verdicts
from bettilens.steps.records import Shape, Transition
from bettilens.tracking.feature import NOUNS

if TYPE_CHECKING:
    from bettilens.results.report import Report

STEEP = "steep slope, no jump"
STEEP_CUT = f"cut ({STEEP})"
TINY = 0.05  # of its class's diameter

LINE_WIDTH = 100
MOST_LINES = 50
_MOST_STEP_LINES = 14
_FEWEST_LAYERS = 8
_NAME_WIDTH = 40
_TWINS = 0.58


def verdict_tags(step: Transition) -> list[str]:
    """Those of `"glue"`, `"cut"` and `STEEP_CUT` that describe a step."""
    cut = STEEP_CUT if step.jump is False else "cut"
    return [text for kind, text in (("glue", "glue"), ("cut", cut)) if kind in step.kinds]


def tiny_loops(shape: Shape) -> int:
    return sum(int((sizes < TINY).sum()) for sizes in shape.sizes[1:])


def cell_text(report: "Report", layer: str, label: Any = None) -> str:
    """The true numbers, their tiny loops, the shown numbers if they differ, and the verdict."""
    shape, barcode = report.shape(layer, label), report.barcode(layer, label)
    words = [shape.label()]
    if tiny := tiny_loops(shape):
        words.append(f"[{tiny} tiny]")
    if barcode.betti() != shape.betti:
        words.append(f"shows {barcode.label()}")
    return " ".join(words + verdict_tags(report.transition(layer, label)))


def legend(report: "Report") -> str:
    """What the text of the cells means."""
    nouns = ", ".join(f"{noun}s" for noun in NOUNS[: report.settings.maxdim + 1])
    texts = "".join({cell_text(report, n, c) for n in report.layers for c in report.classes})
    keys = {
        "?": "? marks one that the sample cannot resolve",
        "tiny": f"tiny loops span under {TINY:.0%} of their class",
        "shows": '"shows" gives what the layer\'s own distances show, where that differs',
    }
    return "; ".join([f"Betti numbers ({nouns})", *(v for k, v in keys.items() if k in texts)])


def findings(report: "Report") -> list[str]:
    """What was found about the classes, and then what the steps did to them."""
    return [*class_findings(report), *_step_sentences(report)]


def _step_sentences(report: "Report") -> list[str]:
    """Each thing that steps did, said once for all the classes that it befell."""
    told: list[tuple[int, str]] = []
    for layer in report.layers:
        alike: dict[tuple[int, str], list[tuple[Any, str]]] = {}
        for label in report.classes:
            for sentence in verdicts(report, layer, label):
                key = _doubt(report, layer, label), sentence.replace(report.class_name(label), "\0")
                alike.setdefault(key, []).append((label, sentence))
        for (doubt, _), ((_, sentence), *rest) in alike.items():
            if len(rest) == 1:
                sentence += f"; likewise {report.class_name(rest[0][0])}"
            elif rest:
                sentence += f"; likewise classes {listing((other for other, _ in rest), 5)}"
            told.append((doubt, sentence))
    firm = sorted((doubt, i) for i, (doubt, _) in enumerate(told) if doubt < 2)
    ends = accumulate(len(_wrapped([told[i][1]])) for _, i in firm[:_MOST_STEP_LINES])
    fitting = sum(end <= _MOST_STEP_LINES for end in ends)
    kept = [told[i][1] for i in sorted(i for _, i in firm[:fitting])]
    if rest_count := len(told) - len(kept):
        what = "more on what steps did" if len(firm) > len(kept) else "on changes that are unsure"
        kept.append(f"report.verdicts(layer, label) has {rest_count:,} {what}.")
    return kept


def _doubt(report: "Report", layer: str, label: Any) -> int:
    """0 for a step that glued or cut, 1 for another between sure numbers, and otherwise 2."""
    step = report.transition(layer, label)
    if verdict_tags(step) or len(step.mixed) or (step.before and verdict_tags(step.before)):
        return 0
    return 1 + (
        "unsure" in (report.certainty(end, label) for end in (report.sources[layer], layer))
    )


class _Screen(NamedTuple):
    findings: list[str]
    captions: list[str]
    table: list[list[str]]
    notes: list[str]


def _screen(report: "Report") -> _Screen:
    cells = {
        layer: [cell_text(report, layer, label) for label in report.classes]
        for layer in report.layers
    }
    sentences, notes = findings(report), [f"Note: {note}" for note in report.notes]
    captions = [f"{legend(report)}."]
    every = {text for texts in cells.values() for text in texts}
    folded = len(every) == 1 and len(cells) > 1 and len(report.classes) > 2
    if folded:
        captions[0] = f"{legend(report)}: {min(every)} for every class in every layer."
    measures = _measure_columns(report)
    if "overlap" in measures:
        captions.append("Overlap is the mean of all pairs of classes: 0% if apart, 50% if alike.")
        if max(mean_overlap(report, layer)[0] for layer in report.layers) > _TWINS:
            captions.append("Well above 50%, rows have near twins in the other classes.")

    taken = len(_wrapped([*sentences, *captions, *notes])) + 6
    layers = _chosen_layers(report, cells, max(MOST_LINES - taken, _FEWEST_LAYERS))
    if len(layers) < len(cells):
        captions.append(
            f"Showing {len(layers)} of {len(cells)} layers; report.to_dataframe() has all."
        )
    left = [
        ["layer", *(_shortened(layer) for layer in layers)],
        ["width", *(str(report.widths[layer]) for layer in layers)],
    ]
    right = [[name, *(values[layer] for layer in layers)] for name, values in measures.items()]
    middle = []
    if not folded:
        # Overlap and the evidence matter more than a column for each class, and the rest less.
        room = LINE_WIDTH - _width(left + [c for c in right if c[0] in ("evidence", "overlap")])
        middle = _class_columns(report, [cells[layer] for layer in layers], room)
    while right and _width(left + middle + right) > LINE_WIDTH:
        right.pop()
    table = [list(row) for row in zip(*left, *middle, *right, strict=True)]
    return _Screen(sentences, captions, table, notes)


def _measure_columns(report: "Report") -> dict[str, dict[str, str]]:
    """The columns that have something to say, the most needed first."""
    columns: dict[str, dict[str, str]] = {}
    evidence = {
        layer: "/".join(dict.fromkeys(report.shape(layer, c).evidence for c in report.classes))
        for layer in report.layers
    }
    if set(evidence.values()) != {"read"}:
        columns["evidence"] = evidence
    overlaps = {layer: mean_overlap(report, layer)[0] for layer in report.layers}
    if not np.isnan(list(overlaps.values())).any():
        columns["overlap"] = {layer: percent(value) for layer, value in overlaps.items()}
    counts = {
        layer: sum(cell.peaks.count for cell in cells if cell.peaks)
        for layer, cells in report.cells.items()
    }
    if max(counts.values()) > len(report.classes):
        columns["clusters"] = {layer: str(count) for layer, count in counts.items()}
    columns["dimension"] = {
        layer: f"{np.mean([cell.dimension for cell in cells]):.1f}"
        for layer, cells in report.cells.items()
    }
    return columns


def _chosen_layers(report: "Report", cells: dict[str, list[str]], most: int) -> list[str]:
    """The ends, the layers in which most cells change, and others spread over the rest."""
    layers = report.layers
    if len(layers) <= most:
        return layers
    texts = np.array(list(cells.values()))
    changes = np.r_[0, (texts[1:] != texts[:-1]).sum(axis=1)]
    busiest = np.argsort(-changes, kind="stable")[: min(np.count_nonzero(changes), most // 2)]
    chosen = {0, len(layers) - 1, *busiest.tolist()}
    # Rows lie closer together where the overlap moves.
    moves = np.abs(np.diff(np.nan_to_num([mean_overlap(report, name)[0] for name in layers])))
    places = np.r_[0, np.cumsum(1 / len(layers) + moves / max(moves.sum(), 0.1))]
    while len(chosen) < most:
        chosen.add(int(np.abs(places[:, None] - places[list(chosen)]).min(axis=1).argmax()))
    return [layers[i] for i in sorted(chosen)]


def _class_columns(report: "Report", rows: list[list[str]], room: int) -> list[list[str]]:
    """A column for each class if they fit, and otherwise one that tallies them."""
    columns = [
        [_shortened(report.class_name(label)), *texts]
        for label, texts in zip(report.classes, zip(*rows, strict=True), strict=True)
    ]
    if len(columns) <= 2 or _width(columns) <= room:
        return columns
    return [["classes", *(_tally(report.classes, texts, min(room, 48)) for texts in rows)]]


def _tally(classes: list[Any], texts: list[str], room: int) -> str:
    """Such as "97 are (1, 0); class 4 is (2, 0); 2 others"."""
    counts = Counter(texts).most_common()
    if len(counts) == 1:
        return f"all {texts[0]}"
    parts = [
        f"{count} are {text}"
        if count > 1
        else f"class {_shortened(classes[texts.index(text)], 12)} is {text}"
        for text, count in counts
    ]
    for kept in range(min(len(parts), 4), 0, -1):
        rest = sum(count for _, count in counts[kept:])
        line = "; ".join(parts[:kept] + [f"{rest} other{'s' * (rest > 1)}"] * (rest > 0))
        if len(line) <= room:
            break
    return line


def _shortened(name: Any, most: int = _NAME_WIDTH) -> str:
    """A name that fits. Its long words give way first, since layers differ in their numbers."""
    text, count = printable(name), 1
    while len(text) > most and count:
        text, count = re.subn(r"([^\W\d]{3})[^\W\d]{2,}", r"\1~", text, count=1)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}~{text[-(most // 2) :]}"


def _width(columns: list[list[str]]) -> int:
    return sum(max(map(len, column)) + 2 for column in columns)


def _wrapped(sentences: list[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return [line for sentence in sentences for line in wrapper.wrap(printable(sentence))]


def as_text(report: "Report") -> str:
    screen = _screen(report)
    widths = [max(map(len, column)) for column in zip(*screen.table, strict=True)]
    table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in screen.table]
    parts = _wrapped(screen.findings), _wrapped(screen.captions), table, _wrapped(screen.notes)
    return "\n\n".join("\n".join(part) for part in parts if part)


def as_html(report: "Report") -> str:
    def each(tag: str, texts: list[str]) -> str:
        return "".join(f'<{tag} style="text-align:left">{escape(text)}</{tag}>' for text in texts)

    screen = _screen(report)
    header, *body = screen.table
    rows = "".join(f"<tr>{each('td', texts)}</tr>" for texts in body)
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<ul>{each('li', screen.findings)}</ul>{each('p', [' '.join(screen.captions)])}"
        f"<table><thead><tr>{each('th', header)}</tr></thead><tbody>{rows}</tbody></table>"
        f"{each('p', screen.notes)}</div>"
    )
