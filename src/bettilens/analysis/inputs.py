"""Check the layers that a user hands in, and choose the rows to read."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from bettilens._util import checks
from bettilens.analysis.labels import per_row
from bettilens.geometry.sampling import row_hashes, spread_out
from bettilens.representations import Representations
from bettilens.results.metadata import Column, Metadata, as_column, named_values


def as_representations(layers: Mapping[str, Any]) -> Representations:
    """Float matrices of equal length, each but the first with a source."""
    if not isinstance(layers, Mapping):
        raise TypeError(
            f"layers must map names to arrays, as in {{'input': x}}; got {type(layers).__name__}"
        )
    given = layers if isinstance(layers, Representations) else Representations(dict(layers))
    arrays = {
        str(k): checks.as_matrix(v, f"layer {k!r}", least_rows=0) for k, v in given.arrays.items()
    }
    if len(arrays) < max(len(given.arrays), 1) or "" in arrays:
        raise ValueError(f"layers need distinct names, and at least one; got {list(given.arrays)}")
    for (first, a), (second, b) in pairwise(arrays.items()):
        if len(a) != len(b):
            raise ValueError(f"layer {first!r} has {len(a)} rows but layer {second!r} has {len(b)}")
    sources = {name: given.sources.get(name, earlier) for earlier, name in pairwise(arrays)}
    return replace(given, arrays=arrays, sources=sources)


def check_values(
    given: Representations, classes: list[Any], numbers: np.ndarray, most: int
) -> None:
    if len(numbers) == 0:
        raise ValueError("there are 0 rows and 0 labels; the layers need at least one row")
    largest = min(np.bincount(numbers).max(), most)
    for name, array in given.arrays.items():
        checks.check_cells(largest, array, f"layer {name!r}")
        if (row := checks.first_bad_row(array)) is not None:
            raise ValueError(
                f"layer {name!r} holds NaN or infinity in row {row}, "
                f"of class {classes[numbers[row]]!r}"
            )


def row_columns(metadata: Metadata, given: Representations, n: int) -> dict[str, Column]:
    """The user's variables, and where rows are tokens, the sample and position of each."""
    values = {k: per_row(v, given, f"metadata {k!r}") for k, v in named_values(metadata).items()}
    if given.samples is not None:
        values = {"sample": given.samples, "position": given.positions} | values
    return {name: as_column(name, own, n) for name, own in values.items()}


def choose_rows(
    first: np.ndarray, numbers: np.ndarray, most: int
) -> tuple[np.ndarray, list[slice]]:
    """The rows to read, class by class, in an order that depends on their values alone."""
    order = np.argsort(row_hashes(first))
    order = order[np.argsort(numbers[order].astype(np.uint16), kind="stable")]
    groups = np.split(order, np.cumsum(np.bincount(numbers))[:-1])
    groups = [group[spread_out(len(group), most)] for group in groups]
    ends = np.cumsum([0, *map(len, groups)]).tolist()
    return np.concatenate(groups), [slice(*pair) for pair in pairwise(ends)]


def originals_of(layers: Mapping[str, np.ndarray]) -> dict[str, str]:
    """For each layer itself, or the earlier one that it repeats, as `Flatten` and `Dropout` do."""
    originals = {name: name for name in layers}
    for (earlier, a), (name, b) in pairwise(layers.items()):
        if a is b or (a.dtype == b.dtype and np.array_equal(a[0], b[0]) and np.array_equal(a, b)):
            originals[name] = originals[earlier]
    return originals
