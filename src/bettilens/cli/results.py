"""The files that the commands write for a report."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import bettilens as bl
from bettilens.storage.exports import write_figure, write_table

if TYPE_CHECKING:
    from bettilens.results.report import Report

FIGURES = ("barcodes", "diagrams", "betti_curves", "depth", "layers")


def write_results(report: "Report", folder: Path, title: str | None = None) -> list[Path]:
    """Write a report's table, figures and page into a folder, and return their paths."""
    written = [write_table(report.to_dataframe(), folder / "report.csv")]
    for name in FIGURES:
        figure = getattr(bl, f"plot_{name}")(report)
        written.append(write_figure(figure, folder / f"{name}.png", title))
    try:
        bl.write_html(report, folder / "report.html", title=title or "bettilens report")
    except ModuleNotFoundError as error:
        print(f"bettilens: no page was written: {error}", file=sys.stderr)
        return written
    return [*written, folder / "report.html"]
