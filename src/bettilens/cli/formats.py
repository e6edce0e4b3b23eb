"""Open a file of arrays in any of the three formats. No code in a file is ever run."""

import json
import pickle
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from bettilens._util.checks import as_array
from bettilens.storage.npz import DEFLATE_LIMIT, open_npz

MAX_ENTRIES = 1_000_000
_LISTS_OF_LAYERS = ("", "hidden_states", "activations", "layers")


@contextmanager
def open_arrays(path: Path) -> Iterator[tuple[Mapping[str, np.ndarray], bool]]:
    """A file's arrays by name, and whether the file says in which order they come."""
    path.open("rb").close()  # one wording for a missing file, whatever the format
    suffix = path.suffix.lower()
    if suffix == ".npz":
        with open_npz(path) as arrays:
            if "manifest" in arrays:
                raise ValueError(f"{path} holds a saved report; run `bettilens show` on it")
            yield arrays, True
    elif suffix == ".safetensors":
        yield _read_safetensors(path)
    elif suffix in (".pt", ".pth"):
        yield _read_torch(path), True
    else:
        raise ValueError(f"{path} is not named .npz, .safetensors or .pt")


def _read_safetensors(path: Path) -> tuple[dict[str, np.ndarray], bool]:
    try:
        with safe_open(path, "np") as file:
            names, order = file.keys(), (file.metadata() or {}).get("layers")
            types = {file.get_slice(name).get_dtype() for name in names}
        # Only torch knows bfloat16 and the 8-bit floats, and it is slow to import.
        plain = all(re.fullmatch(r"BOOL|[IU]\d+|F(16|32|64)", name) for name in types)
        with safe_open(path, "np" if plain else "pt") as file:
            arrays = {name: as_array(file.get_tensor(name)) for name in names}
    except (SafetensorError, RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is truncated, or not a safetensors file: {error}") from error
    if order is None:
        return arrays, False
    try:
        return {name: arrays[name] for name in json.loads(order)} | arrays, True
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(
            f"{path}: the metadata 'layers' must be a JSON list of its arrays' names"
        ) from error


def _read_torch(path: Path) -> dict[str, np.ndarray]:
    import torch

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            torch.sparse.check_sparse_tensor_invariants(),
        ):
            saved = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        found = re.search(r"GLOBAL (\S+)", str(error))
        raise ValueError(
            f"{path} {f'holds a {found[1]}' if found else 'is damaged, or holds pickled objects'}. "
            "Only tensors in dicts and lists are read, since anything else could run code"
        ) from error
    except Exception as error:  # bad bytes make torch raise nearly every type
        cause = str(error).split(". ")[0] or type(error).__name__
        raise ValueError(f"{path} is truncated, or not a file of tensors: {cause}") from error

    # Tensors can share or repeat their memory, so a small file can spell enormous arrays.
    room = DEFLATE_LIMIT * path.stat().st_size
    found_arrays: dict[str, list[np.ndarray]] = {}
    for name, values in _leaves(saved, path):
        if name in found_arrays:
            raise ValueError(f"{path} holds two arrays named {name!r}")
        room -= sum(v.numel() if torch.is_tensor(v) else 1 + len(str(v)) for v in values)
        if room < 0:
            raise ValueError(f"{path} is damaged: {name!r} claims far more values than it holds")
        try:
            arrays = [as_array(value) for value in values]
            found_arrays[name] = [np.stack(arrays)] if arrays[0].ndim == 0 else arrays
        except (RuntimeError, TypeError, ValueError) as error:
            raise ValueError(f"{path}: {name!r} is not a plain array: {error}") from error
    return _join(found_arrays, path)


def _leaves(saved: Any, path: Path) -> Iterator[tuple[str, list[Any]]]:
    """Each tensor, and each list of tensors or of plain values, under its dotted name."""
    pending, seen = [("", saved)], 0
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            children = list(value.items())
        elif isinstance(value, list | tuple):
            children = list(enumerate(value))
        else:
            if hasattr(value, "detach"):
                yield name, [value]
            continue
        if (seen := seen + len(children)) > MAX_ENTRIES or len(name) > 1000:
            raise ValueError(f"{path} has more than {MAX_ENTRIES:,} entries, or nests too deeply")
        flat = all(hasattr(v, "detach") or isinstance(v, int | float | str) for _, v in children)
        if children and flat and not isinstance(value, dict):
            yield name, list(value)
        else:
            pending += [(f"{name}.{key}" if name else str(key), v) for key, v in children[::-1]]


def _join(lists: dict[str, list[np.ndarray]], path: Path) -> dict[str, np.ndarray]:
    """A list of tensors is either the batches of one layer, as hooks gather them, or layers."""
    sizes = {name: [part.shape[:1] for part in parts] for name, parts in lists.items()}
    # A whole array, or a list with a short last batch, tells how many rows there are.
    rows = {sum(map(sum, own)) for own in sizes.values() if len(own) == 1 or len(set(own)) > 1}
    arrays = {}
    for name, parts in lists.items():
        alike = len({part.shape[1:] for part in parts}) == 1 and all(sizes[name])
        if len(parts) == 1:
            arrays[name or "0"] = parts[0]
        elif alike and (sum(map(len, parts)) in rows or _are_batches(name, lists)):
            arrays[name or "0"] = np.concatenate(parts)
        elif not alike or len(parts[0]) in rows or name in _LISTS_OF_LAYERS:
            arrays |= {f"{name}.{i}" if name else str(i): part for i, part in enumerate(parts)}
        else:
            raise ValueError(
                f"{path}: the {len(parts)} tensors of {name!r} could be layers or batches. Give "
                "each layer its own key, with its batches joined by torch.cat"
            )
    return arrays


def _are_batches(name: str, lists: dict[str, list[np.ndarray]]) -> bool:
    """Whether a list is cut up as one of whole numbers is, which can only be labels in batches."""
    return any(
        parts[0].ndim == 1
        and parts[0].dtype.kind != "f"
        and [part.shape[:1] for part in parts] == [part.shape[:1] for part in lists[name]]
        for parts in lists.values()
    )
