"""Tables and figures, for people and for other programs."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bettilens._util.files import atomic_write

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_TITLE_ROOM = 0.25  # inches


def write_table(table: "pd.DataFrame", path: Path) -> Path:
    """Write a CSV file in which no name can act as a spreadsheet formula."""
    # Text is quoted too, or a spreadsheet that splits at semicolons would find a new cell in it.
    table = table.map(_as_text).rename(columns=_as_text)
    text = table.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
    with atomic_write(path) as file:
        file.write(text.encode())
    return path


def write_figure(figure: "Figure", path: Path, title: str | None = None) -> Path:
    """Write a figure as a PNG file, with room made above it for a `title`."""
    box = None
    if title:
        figure.text(0.01, 1, title, weight="bold", va="bottom", parse_math=False)
        box = figure.bbox_inches.frozen()  # a "tight" one would take a second drawing
        box.y1 += _TITLE_ROOM
    with atomic_write(path) as file:
        figure.savefig(file, format="png", bbox_inches=box)
    return path


def _as_text(value: Any) -> Any:
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula else value
