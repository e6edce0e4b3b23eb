"""One record as an `.npz` archive: its arrays, and a manifest that describes them."""

import json
import zipfile
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from bettilens import __version__
from bettilens._util.files import FilePath
from bettilens.storage.codec import Encoded
from bettilens.storage.npz import npz_members
from bettilens.storage.schema import VERSION

FORMAT = "bettilens"
# Files are written uncompressed. This leaves room for one that was compressed later.
_EXPANSION = 100


def write_archive(file: BinaryIO, kind: str, record: Encoded) -> None:
    """Write a record of the present version. The same contents always give the same bytes."""
    header = {"format": FORMAT, "version": VERSION, "kind": kind, "written_by": __version__}
    text = json.dumps(header | {"content": record.content}, separators=(",", ":"))
    members = {"manifest": np.frombuffer(text.encode(), np.uint8), **record.arrays}
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_archive(file: BinaryIO, path: FilePath) -> tuple[Encoded, str, int]:
    """The record in an archive, its kind and its version. Errors name `path`."""
    members = npz_members(file, path, _EXPANSION)
    header = _header(path, members)
    arrays = {name: members[name] for name in members if name != "manifest"}
    return Encoded(header["content"], arrays), header["kind"], header["version"]


def _header(path: FilePath, members: Mapping[str, np.ndarray]) -> dict[str, Any]:
    if "manifest" not in members:
        raise ValueError(
            f"{path} was not written by bettilens: it has no manifest. If it holds activations, "
            "run `bettilens analyze` on it"
        )
    text = members["manifest"].tobytes()
    try:
        header = json.loads(text.decode())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged or foreign: its manifest is not JSON") from error
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError(f"{path} was not written by bettilens: its manifest is of another format")
    version = header.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"{path} is in the newer format version {version}, and bettilens {__version__} reads "
            f"up to version {VERSION}; upgrade bettilens"
        )
    whole = header.get("kind") in ("report", "history") and isinstance(header.get("content"), dict)
    if type(version) is not int or version < 1 or not whole:
        raise ValueError(f"{path} is damaged: its manifest lacks a valid version, kind or content")
    return header
