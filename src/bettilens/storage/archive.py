"""The container that reports and histories share: arrays, and a manifest that describes them."""

import json
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from bettilens import __version__
from bettilens._util.files import atomic_write
from bettilens.storage.npz import open_npz

FORMAT = "bettilens"
VERSION = 1
# Files are written uncompressed. This leaves room for one that was compressed later.
_EXPANSION = 100

FilePath = str | os.PathLike[str]
Manifest = dict[str, Any]
Arrays = dict[str, np.ndarray]


def write_archive(path: FilePath, kind: str, manifest: Manifest, arrays: Arrays) -> None:
    """Write a file atomically. The same contents always give the same bytes."""
    header = {"format": FORMAT, "version": VERSION, "kind": kind, "written_by": __version__}
    text = json.dumps(header | {"content": manifest}, separators=(",", ":"))
    members = {"manifest": np.frombuffer(text.encode(), np.uint8), **arrays}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in members.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_archive(path: FilePath, kind: str) -> tuple[Manifest, Arrays]:
    """What `write_archive` was given, if the file is of that kind. The caller checks the rest."""
    with open_npz(path, _EXPANSION) as members:
        header = _header(path, members)
        if header["kind"] != kind:
            raise ValueError(
                f"{path} holds a {header['kind']}, not a {kind}; bettilens.load reads either"
            )
        return header["content"], {name: members[name] for name in members if name != "manifest"}


def kind_of(path: FilePath) -> str:
    """Whether a file holds a `"report"` or a `"history"`."""
    with open_npz(path, _EXPANSION) as members:
        return _header(path, members)["kind"]


def _header(path: FilePath, members: Mapping[str, np.ndarray]) -> Manifest:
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
            f"version {VERSION}; upgrade bettilens"
        )
    whole = header.get("kind") in ("report", "history") and isinstance(header.get("content"), dict)
    if version != VERSION or not whole:
        raise ValueError(f"{path} is damaged: its manifest lacks a valid version, kind or content")
    return header
