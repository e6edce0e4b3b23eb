"""The files that the commands write for a report."""

import csv
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bettilens as bl
from bettilens._util.files import atomic_write

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from bettilens.results.report import Report

FIGURES = ("barcodes", "diagrams", "betti_curves", "depth", "layers")


def write_results(report: "Report", folder: Path) -> list[Path]:
    """Write a report's table, figures and page into a folder, and return their paths."""
    written = [write_table(report.to_dataframe(), folder / "report.csv")]
    for name in FIGURES:
        written.append(write_figure(getattr(bl, f"plot_{name}")(report), folder / f"{name}.png"))
    try:
        bl.write_html(report, folder / "report.html")
    except ModuleNotFoundError as error:
        print(f"bettilens: no page was written: {error}", file=sys.stderr)
        return written
    return [*written, folder / "report.html"]


def write_table(table: "pd.DataFrame", path: Path) -> Path:
    """Write a CSV file in which no name can act as a spreadsheet formula."""
    # Text is quoted too, or a spreadsheet that splits at semicolons would find a new cell in it.
    text = table.map(_as_text).to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
    with atomic_write(path) as file:
        file.write(text.encode())
    return path


def write_figure(figure: "Figure", path: Path) -> Path:
    """Write a figure as a PNG file."""
    with atomic_write(path) as file:
        figure.savefig(file, format="png")
    return path


def _as_text(value: Any) -> Any:
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value
