"""The files that the commands write for a report."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING

import bettilens as bl
from bettilens.storage.exports import write_figure, write_table

if TYPE_CHECKING:
    import pandas as pd

    from bettilens.results.report import Report

FIGURES = ("barcodes", "diagrams", "betti_curves", "depth", "layers", "measures", "overlap")
MOST_PAIRS = 5000  # of classes, in each layer: all those of 100 classes


@contextmanager
def rare_collections() -> Iterator[None]:
    """Imports and figures make a million objects, and looking among those for garbage at Python's
    usual pace takes a sixth of a command's time."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@rare_collections()
def write_results(report: "Report", folder: Path, title: str | None = None) -> list[Path]:
    """Write a report's tables, figures and page into a folder, and return their paths."""
    from bettilens import plots

    tables = {name: make(report) for name, make in TABLES.items()}
    written = [
        write_table(table, folder / f"{name}.csv")
        for name, table in tables.items()
        if table is not None
    ]
    for name in FIGURES:
        if name == "overlap" and tables["overlap"] is None:
            continue
        figure = getattr(plots, f"plot_{name}")(report)
        written.append(write_figure(figure, folder / f"{name}.png", title))
    try:
        bl.write_html(report, folder / "report.html", title=title or "bettilens report")
    except ModuleNotFoundError as error:
        print(f"bettilens: no page was written: {error}", file=sys.stderr)
        return written
    return [*written, folder / "report.html"]


def _rows(report: "Report") -> "pd.DataFrame | None":
    """Each row in the last layer. A file of format 1 has nothing to say of them."""
    return None if report.overlaps is None else report.row_table(report.layers[-1]).reset_index()


def _pairs(report: "Report") -> "pd.DataFrame | None":
    """The overlap of each two classes in each layer, the most mixed first."""
    import numpy as np
    import pandas as pd

    if not report.overlaps or len(report.classes) == 1:
        return None
    a, b = np.triu_indices(len(report.classes), 1)
    classes = np.array(report.classes, object)
    return pd.concat(
        pd.DataFrame({"layer": layer, "class_a": classes[a], "class_b": classes[b]})
        .assign(
            overlap=report.overlap(layer).to_numpy()[a, b],
            overlap_error=report.overlap(layer, error=True).to_numpy()[a, b],
        )
        .sort_values("overlap", ascending=False, kind="stable")
        .head(MOST_PAIRS)
        for layer in report.layers
    )


TABLES: dict[str, Callable[["Report"], "pd.DataFrame | None"]] = {
    "report": methodcaller("to_dataframe"),
    "rows": _rows,
    "overlap": _pairs,
}
