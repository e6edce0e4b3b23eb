"""A file that grows by whole entries, so that adding one costs the same however many it holds.

The header says how many bytes are committed. An entry is written past that mark and flushed to
disk, and only then is the mark moved. A kill or a reader at any moment finds whole entries.
"""

import os
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from bettilens._util.files import FilePath, flush_to_disk

MAGIC = b"bettilens journal\r\n\x1a\n\0\0\0"  # padded, so that the mark is aligned
_SIZE = struct.Struct("<Q")
_HEADER = len(MAGIC) + _SIZE.size
_TAIL = 4096  # bytes; an archive ends in the checksums of its arrays


def is_journal(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(len(MAGIC)) == MAGIC


def start(file: BinaryIO) -> None:
    """Make an empty file a journal without entries."""
    file.write(MAGIC + _SIZE.pack(_HEADER))
    file.flush()


def _committed(file: BinaryIO) -> int:
    """The number of bytes that hold the header and whole entries."""
    file.seek(len(MAGIC))
    return int.from_bytes(file.read(_SIZE.size), "little")


def append(file: BinaryIO, entries: Iterable[bytes]) -> None:
    """Add all the entries or none, over whatever a failed attempt left."""
    file.seek(_committed(file))
    for entry in entries:
        file.write(_SIZE.pack(len(entry)))
        file.write(entry)
    end = file.truncate()
    flush_to_disk(file)
    file.seek(len(MAGIC))
    file.write(_SIZE.pack(end))
    flush_to_disk(file)


def entries(file: BinaryIO, path: FilePath) -> Iterator[bytes]:
    """The committed entries. Errors name `path`."""
    end, size = _committed(file), os.fstat(file.fileno()).st_size
    if not _HEADER <= end <= size:
        raise ValueError(f"{path} is truncated or damaged: it has {size:,} of {end:,} bytes")
    while file.tell() < end:
        length = int.from_bytes(file.read(_SIZE.size), "little")
        if file.tell() + length > end:
            raise ValueError(f"{path} is damaged: an entry runs past the end of the file")
        yield file.read(length)


def fingerprint(file: BinaryIO) -> tuple[int, bytes] | None:
    """What tells a journal from one that has been added to or replaced: its mark, and its end."""
    if not is_journal(file):
        return None
    end = _committed(file)
    start = file.seek(max(0, min(end, os.fstat(file.fileno()).st_size) - _TAIL))
    return end, file.read(min(end - start, _TAIL))
