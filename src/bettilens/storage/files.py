"""Reports on disk: one `.npz` file with a JSON manifest. See docs/file-format.md."""

from typing import TYPE_CHECKING

from bettilens.results.report import Report
from bettilens.storage.archive import FilePath, kind_of, read_archive, write_archive
from bettilens.storage.codec import decode, encode

if TYPE_CHECKING:
    from bettilens.results.history import History

__all__ = ["decode", "encode", "load", "read_archive", "save", "write_archive"]


def save(report: Report, path: FilePath) -> None:
    """Write a report to exactly `path`. An earlier file stays whole until the new one is."""
    write_archive(path, "report", *encode(report))


def load(path: FilePath) -> "Report | History":
    """Read a saved `Report`, or a saved `History`. Nothing is unpickled, and torch is not needed.

    Raises:
        ValueError: If the file is truncated, foreign, inconsistent or of a newer format.
    """
    if kind_of(path) == "history":
        from bettilens.results.history import History

        return History.load(path)
    manifest, arrays = read_archive(path, "report")
    try:
        return decode(manifest, arrays)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
