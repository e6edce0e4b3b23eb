"""A report in words: its table, and a sentence for each thing that a step did."""

from html import escape
from typing import TYPE_CHECKING

from bettilens._util.errors import printable
from bettilens.results.verdicts import NOUNS, verdicts

if TYPE_CHECKING:
    from bettilens.results.report import Report

LINE_WIDTH = 100
MOST_SENTENCES = 40


def table(report: "Report") -> list[list[str]]:
    """A header, then a row for each layer: its name and width, and each class's numbers."""
    rows = [["layer", "width", *(f"class {label}" for label in report.classes)]]
    for layer, cells in report.cells.items():
        rows.append([layer, str(report.widths[layer])])
        for cell in cells:
            kinds = [kind for kind in ("glue", "cut") if kind in cell.transition.kinds]
            rows[-1].append(" ".join([cell.barcode.label(), *kinds]))
    return rows


def legend(report: "Report") -> str:
    nouns = ", ".join(f"{noun}s" for noun in NOUNS[: report.settings.maxdim + 1])
    unsure = any(not all(c.barcode.confident) for cells in report.cells.values() for c in cells)
    return f"Betti numbers ({nouns})" + "; ? marks one that the sample cannot resolve" * unsure


def _sentences(report: "Report") -> list[str]:
    every = [s for name in report.layers for c in report.classes for s in verdicts(report, name, c)]
    if len(every) > MOST_SENTENCES:
        rest = len(every) - MOST_SENTENCES
        every[MOST_SENTENCES:] = [f"... and {rest} more: see report.verdicts(layer, label)"]
    return every


def as_text(report: "Report") -> str:
    columns = list(zip(*table(report), strict=True))
    columns = [tuple(printable(text) for text in column) for column in columns]
    padded = [[text.ljust(max(map(len, column))) for text in column] for column in columns]
    lines, block = [legend(report)], padded[:2]
    for i, column in enumerate(padded[2:], 2):
        block.append(column)
        taken = sum(len(each[0]) + 2 for each in block)
        if i + 1 == len(padded) or taken + len(padded[i + 1][0]) > LINE_WIDTH:
            lines += ["", *("  ".join(row).rstrip() for row in zip(*block, strict=True))]
            block = padded[:1]
    for part in (_sentences(report), [f"Note: {note}" for note in report.notes]):
        lines += ["", *map(printable, part)] if part else []
    return "\n".join(lines)


def as_html(report: "Report") -> str:
    def row(tag: str, texts: list[str]) -> str:
        cells = (f'<{tag} style="text-align:left">{escape(text)}</{tag}>' for text in texts)
        return f"<tr>{''.join(cells)}</tr>"

    header, *body = table(report)
    items = "".join(f"<li>{escape(text)}</li>" for text in (*_sentences(report), *report.notes))
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(legend(report))}</p>'
        f"<table><thead>{row('th', header)}</thead>"
        f"<tbody>{''.join(row('td', texts) for texts in body)}</tbody></table>"
        f"<ul>{items}</ul></div>"
    )
