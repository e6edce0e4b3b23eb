"""Whole files: a report is one archive, and a history is a journal of archives."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from bettilens._util.files import FilePath, atomic_write
from bettilens.storage import journal
from bettilens.storage.archive import read_archive, write_archive
from bettilens.storage.codec import Builders, decode, encode
from bettilens.storage.migrations import migrate


def save(report: object, path: FilePath) -> None:
    """Write a report to exactly `path`. An earlier file stays whole until the new one is."""
    with atomic_write(path) as file:
        write_archive(file, "report", encode(report, "report"))


def append_history(file: BinaryIO, entries: Iterable[object]) -> None:
    """Add entries to an open journal."""
    journal.append(file, map(_packed, entries))


def _packed(entry: object) -> bytes:
    buffer = io.BytesIO()
    write_archive(buffer, "history", encode(entry, "history"))
    return buffer.getvalue()


def read_records(path: FilePath, builders: Builders) -> tuple[str, list[Any]]:
    """The kind of a file of any version, and its one report or the entries of its history."""
    kind, records = "history", []
    with Path(path).open("rb") as file:
        is_journal = journal.is_journal(file)
        for archive in _archives(file, path) if is_journal else [file]:
            record, kind, version = read_archive(archive, path)
            try:
                if is_journal and kind != "history":
                    raise ValueError("it lies in the journal of a history")
                records += [decode(each, kind, builders) for each in migrate(record, kind, version)]
            except ValueError as error:
                raise ValueError(f"{path}: the saved {kind} is inconsistent: {error}") from error
    return kind, records


def _archives(file: BinaryIO, path: FilePath) -> Iterator[BinaryIO]:
    return map(io.BytesIO, journal.entries(file, path))
