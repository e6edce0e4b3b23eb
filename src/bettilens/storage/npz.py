"""Read an `.npz` file that may be damaged or forged: no pickle, and no size taken on trust."""

import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from bettilens._util.files import FilePath

DEFLATE_LIMIT = 1032  # the most that the zip format's compression can expand
# What zipfile, and numpy's parser of array headers, raise on bad bytes.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    TokenError,
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


@contextmanager
def open_npz(path: FilePath, expansion: int = DEFLATE_LIMIT) -> Iterator[Mapping[str, np.ndarray]]:
    """The `npz_members` of the file at a path."""
    with Path(path).open("rb") as file:
        yield npz_members(file, path, expansion)


def npz_members(file: IO[bytes], path: FilePath, expansion: int) -> Mapping[str, np.ndarray]:
    """The arrays of an open file in the order they were written, each read when it is asked for.

    A file whose arrays claim more than `expansion` times its own size is refused.
    """
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if file.read(2) != b"PK":
        raise ValueError(f"{path} is {'not an .npz file' if size else 'empty'}")
    with _blame(f"{path} is truncated or damaged"):
        archive = zipfile.ZipFile(file)
    if (claimed := sum(member.file_size for member in archive.infolist())) > expansion * size:
        raise ValueError(f"{path} is damaged: its {size:,} bytes claim to hold {claimed:,}")
    return _Members(archive, path)


class _Members(Mapping[str, np.ndarray]):
    def __init__(self, archive: zipfile.ZipFile, path: FilePath) -> None:
        self._archive, self._path = archive, path
        self._members = {
            m.filename[:-4]: m for m in archive.infolist() if m.filename[-4:] == ".npy"
        }

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __getitem__(self, name: str) -> np.ndarray:
        member = self._members[name]
        with _blame(f"{self._path}: cannot read the array {name!r}"):
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("it is compressed in a way that numpy does not use")
            with self._archive.open(member) as file:
                return _read_array(file, member.file_size)


def read_npy(path: FilePath) -> np.ndarray:
    """The array of an `.npy` file, read with the same care."""
    with Path(path).open("rb") as file, _blame(f"cannot read {path}"):
        return _read_array(file, os.fstat(file.fileno()).st_size)


def _read_array(file: IO[bytes], size: int) -> np.ndarray:
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise ValueError(
            "it holds pickled objects, which are never loaded. Save numbers or text, as with "
            "labels.astype(str)"
        )
    held = size - file.tell()
    if not dtype.itemsize or math.prod(shape) * dtype.itemsize != held:
        raise ValueError(f"its shape {shape} does not fit its {held:,} bytes")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


@contextmanager
def _blame(what: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(f"{what}: {str(error) or type(error).__name__}") from error
