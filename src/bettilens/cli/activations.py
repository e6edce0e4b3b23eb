"""Which arrays of a file are layers, in which order they come, and which one holds the labels."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bettilens._util.activations import GATES, HIDDEN
from bettilens._util.errors import unknown_name
from bettilens._util.names import choose, label_names
from bettilens.cli.formats import open_arrays
from bettilens.representations import Representations
from bettilens.storage.npz import read_npy
from bettilens.storage.tables import read_table

# Names whose place in a network is a convention, earliest first.
_FIRST = ("inputs?|x|data|images?", "embed(dings?)?|stem")
_LAST = ("avgpool|pooled|pooler", "fc|head|classifier", "logits?", "out(puts?)?|probs|softmax")
_IN_A_BLOCK = (
    "fc|linear|dense|conv|pre_?act",
    "bn",
    "|".join(["act(ivation)?|split", *HIDDEN, *GATES]).replace("_", "_?"),
    "(max_?|avg_?)?pool",
)


def read_activations(
    path: Path,
    layers: Sequence[str] | None = None,
    labels: str | None = None,
    labelled: bool = True,
    aside: Sequence[str] = (),
) -> Representations:
    """The layers of a file in depth order, with their labels. The notes say what was assumed.

    Args:
        path: An `.npz`, `.safetensors` or `.pt` file.
        layers: Names or globs, in depth order. By default every array that can be a layer.
        labels: The name of the labels' array, or an `.npy` file. By default a usual name.
        labelled: False reads no labels.
        aside: Arrays that have another use, and are neither layers nor labels.
    """
    with open_arrays(path) as (arrays, ordered):
        names = [name for name in arrays if name not in aside]
        usual = sorted(label_names(names), key=names.index)
        key = (labels or _usual_labels(arrays, usual, path)) if labelled else None
        targets = None if key is None else _named_array(arrays, key)
        others = [name for name in names if name != key and name not in usual]
        # An alphabetical order is a tool's and not the model's: it puts layer 10 before layer 2.
        if not ordered or others == sorted(others):
            others.sort(key=_natural)
        asked = (name for glob in layers or () for name in choose("array", glob, names, others))
        chosen = others if layers is None else asked
        found = {name: arrays[name] for name in chosen}

    notes = []
    if layers is None:
        rest = {name: array for name, array in found.items() if not _is_layer(name, array)}
        found = {name: array for name, array in found.items() if name not in rest}
        _check_layers(found, path)
        if labelled and key is None:
            _check_unlabelled(rest, len(next(iter(found.values()))), path)
        if left := [name for name in names if name not in found and name != key]:
            notes.append(f"Not read as layers: {', '.join(left)}.")
        if not ordered and len(found) > 1:
            found = {name: found[name] for name in _depth_order(list(found), path)}
            notes.append("The file keeps no order, so the layers were ordered by their names.")
    return Representations(found, labels=targets, notes=tuple(notes))


def read_metadata(path: Path, sources: Sequence[str]) -> dict[str, np.ndarray]:
    """Columns by name, from CSV files, `.npy` files and arrays of the file at `path`."""
    columns: list[tuple[str, np.ndarray]] = []
    tables = [source for source in sources if source.lower().endswith((".csv", ".tsv", ".txt"))]
    for source in tables:
        columns += [(str(name), values.to_numpy()) for name, values in read_table(source).items()]
    if names := [source for source in sources if source not in tables]:
        with open_arrays(path) as (arrays, _):
            columns += [
                (name if name in arrays else Path(name).stem, _named_array(arrays, name))
                for name in names
            ]
    for name, count in Counter(name for name, _ in columns).items():
        if count > 1:
            raise ValueError(f"--metadata gives {count} columns named {name!r}")
    return dict(columns)


def _usual_labels(arrays: Mapping[str, np.ndarray], usual: list[str], path: Path) -> str | None:
    if len(usual) > 1:  # beside "targets", "classes" is often the short list of their names
        sizes = {name: arrays[name].shape[:1] for name in usual}
        usual = [name for name in usual if sizes[name] == max(sizes.values())]
    if len(usual) > 1:
        raise ValueError(f"{path} has both {usual[0]!r} and {usual[1]!r}; choose with --labels")
    return usual[0] if usual else None


def _named_array(arrays: Mapping[str, np.ndarray], key: str) -> np.ndarray:
    if key in arrays:
        return arrays[key]
    if key.endswith(".npy"):
        return read_npy(key)
    raise ValueError(unknown_name("array", key, arrays))


def _is_layer(name: str, array: np.ndarray) -> bool:
    """Whether an array holds activations, and not indices, masks, text or a single number."""
    if array.dtype.kind not in "biufc" or name.lower().endswith(("mask", "_ids")):
        return False
    return array.ndim > (array.dtype.kind in "biu")


def _check_layers(layers: Mapping[str, np.ndarray], path: Path) -> None:
    if not layers:
        raise ValueError(f"{path} holds no array that could be a layer")
    if any(re.search(r"(^|\.)(weight|bias)$", name) for name in layers):
        raise ValueError(
            f"{path} holds a model's weights, not activations. Save each layer's output for "
            "some samples, or call bettilens.analyze(model, x, y) from Python"
        )


def _check_unlabelled(rest: Mapping[str, np.ndarray], rows: int, path: Path) -> None:
    for name, array in rest.items():
        if array.shape == (rows,):
            raise ValueError(
                f"{path} has no labels under a usual name. If {name!r} holds them, add "
                f"--labels {name}; otherwise add --no-labels"
            )


def _natural(name: str) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]{1,18})", name))]


def _depth_order(names: list[str], path: Path) -> list[str]:
    """Naturally sorted names in depth order. A wrong order would make every verdict wrong, so
    names that do not settle it are refused."""
    first, last = ({n: r for n in names if (r := _rank(n, end)) >= 0} for end in (_FIRST, _LAST))
    middle = [name for name in names if name not in first and name not in last]
    stems = {name: "#".join(map(str, _natural(name)[::2])) for name in middle}
    stages = {stem: _rank(stem.rstrip("#").rstrip("_.-"), _IN_A_BLOCK) for stem in stems.values()}
    groups = [first, last, stages] if len(stages) > 1 else [first, last]
    settled = all(len(set(ranks.values())) == len(ranks) for ranks in groups)
    if len(stages) > 1:  # fc1, act1, fc2, act2: one kind of layer for each stage of a block
        settled &= min(stages.values()) == 0 and all(stem.endswith("#") for stem in stages)
    if not settled:
        raise ValueError(
            f"{path} keeps no order, and these names do not give one: {' '.join(names[:12])}"
            f"{' ...' * (len(names) > 12)}. List them in depth order after --layers"
        )
    middle.sort(key=lambda name: (_natural(name)[1::2], stages[stems[name]]))
    return [*sorted(first, key=first.__getitem__), *middle, *sorted(last, key=last.__getitem__)]


def _rank(name: str, patterns: Sequence[str]) -> int:
    return next((i for i, p in enumerate(patterns) if re.fullmatch(p, name, re.IGNORECASE)), -1)
