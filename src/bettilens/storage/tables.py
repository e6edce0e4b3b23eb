"""Read a table of samples from a CSV file, as people and spreadsheets save them."""

import csv
import io
from pathlib import Path

import pandas as pd

from bettilens._util.files import FilePath

_DELIMITERS = ",;\t|"
_NO_NUMBER = ("NA", "NaN", "nan", "N/A", "n/a", "#N/A", "null", "None")
_TITLE_LINES = 20  # the most that may stand above the header


def read_table(path: FilePath, needed: str | None = None) -> pd.DataFrame:
    """A table indexed by line number. Blank lines and the spaces round a cell are dropped.

    A column is numeric if all that it holds are numbers, and otherwise text. An empty cell is NaN.

    Args:
        path: A UTF-8 file, separated by commas, semicolons, tabs or bars.
        needed: A column of text that must be there, in any case. It gets this name, and whatever
            stands above the line that holds it is a title. Otherwise the first line is the header.
    """
    try:
        lines = io.StringIO(Path(path).read_text("utf-8-sig")).readlines()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV UTF-8 ({error})") from error
    start, delimiter, header = _header(lines, needed, path)
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise ValueError(f"{path} has two columns named {max(named, key=named.count)!r}")

    rows, line = {}, start + 2
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise csv.Error(f"it has {len(cells)} cells under a header of {len(header)}")
            if any(cell.strip() for cell in cells):
                rows[line] = [cell.strip() for cell in (cells + [""] * len(header))[: len(header)]]
            line = start + 2 + reader.line_num
    except csv.Error as error:
        raise ValueError(
            f"{path}, line {line}: {error}. Put text that holds {delimiter!r} in double quotes, "
            "and double any such quote inside it"
        ) from error
    if not rows:
        raise ValueError(f"{path} has no row under its header")
    table = pd.DataFrame(list(rows.values()), list(rows), header)[named]
    table = table.mask(table == "")
    for name in set(named) - {needed}:
        numbers = pd.to_numeric(table[name], errors="coerce")
        if (numbers.notna() | table[name].isna() | table[name].isin(_NO_NUMBER)).all():
            table[name] = numbers
    return table


def _header(lines: list[str], needed: str | None, path: FilePath) -> tuple[int, str, list[str]]:
    """The header's position, its delimiter and its names."""
    filled = [i for i, line in enumerate(lines) if line.strip(f" \n{_DELIMITERS}")][:_TITLE_LINES]
    if not filled:
        raise ValueError(f"{path} is empty")
    for i in filled:
        splits = {mark: _names(lines[i], mark, needed) for mark in _DELIMITERS}
        fitting = [mark for mark, names in splits.items() if needed is None or needed in names]
        if fitting:
            delimiter = max(fitting, key=lambda mark: len(splits[mark]))
            return i, delimiter, splits[delimiter]
    first = lines[filled[0]].strip()
    raise ValueError(f"{path} has no column named {needed!r}; its first line is {first[:80]!r}")


def _names(line: str, delimiter: str, needed: str | None) -> list[str]:
    start = line[: csv.field_size_limit()]
    cells = next(csv.reader([start], delimiter=delimiter, skipinitialspace=True))
    return [name.lower() if name.lower() == needed else name for name in map(str.strip, cells)]
