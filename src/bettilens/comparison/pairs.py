"""Check two captures, and decide which of their layers meet."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bettilens._util.errors import unknown_name
from bettilens._util.parallel import run_all
from bettilens.comparison import rtd, similarity
from bettilens.geometry.sampling import row_hashes
from bettilens.representations import INPUT
from bettilens.results.findings import listing

LEAST_ROWS = 10
SCORES = ("rtd", "nts", "cka")
MATCHES = ("auto", "name", "all")
_CHECKED_COLUMNS = 2048  # of an input, to tell whether its rows are the same


@dataclass(frozen=True)
class Side:
    """The checked layers of one capture. Its `name` is "before" or "after"."""

    name: str
    layers: dict[str, np.ndarray]

    @classmethod
    def of(cls, name: str, given: Mapping[str, Any]) -> "Side":
        if not isinstance(given, Mapping):
            raise TypeError(
                f"{name} must map layer names to arrays, as the result of capture does; got "
                f"{type(given).__name__}. For two arrays, call rtd"
            )
        layers = {
            str(layer): rtd.checked_layer(array, f"layer {layer!r} of {name}", LEAST_ROWS)
            for layer, array in given.items()
        }
        if len(layers) < max(len(given), 1) or "" in layers:
            raise ValueError(f"{name} needs layers with distinct names; got {list(given)}")
        return cls(name, layers)

    def take(self, layer: str, rows: np.ndarray) -> tuple[np.ndarray, str]:
        """The arguments of `scaled_distances` for some distinct rows, in ascending order."""
        array, what = self.layers[layer], f"layer {layer!r} of {self.name}"
        return array if len(rows) == len(array) else array[np.sort(rows)], what


def without_constant_layers(before: Side, after: Side) -> tuple[tuple[Side, Side], list[str]]:
    """Drop the layers that are constant in both captures, as a class token is before attention."""
    constant = [
        layer
        for layer, array in before.layers.items()
        if layer in after.layers and rtd.is_constant(array) and rtd.is_constant(after.layers[layer])
    ]
    if len(constant) in (0, len(before.layers), len(after.layers)):
        return (before, after), []
    a, b = (
        Side(side.name, {k: array for k, array in side.layers.items() if k not in constant})
        for side in (before, after)
    )
    return (a, b), [f"Constant in both models, and left out: {listing(map(repr, constant), 4)}."]


def row_count(before: Side, after: Side) -> int:
    """The number of rows, which must be the same samples on both sides as far as that shows."""
    first, n = next((layer, len(array)) for layer, array in before.layers.items())
    for side in (before, after):
        for layer, array in side.layers.items():
            if len(array) != n:
                raise ValueError(
                    f"layer {first!r} of before has {n} rows but layer {layer!r} of {side.name} "
                    f"has {len(array)}; row i must be the same sample in all"
                )
    if INPUT in before.layers and INPUT in after.layers:
        _check_inputs(before.layers[INPUT], after.layers[INPUT])
    return n


def _check_inputs(a: np.ndarray, b: np.ndarray) -> None:
    """Inputs may differ, as clean and noisy ones do, but each row must stay with its partner."""
    if a.shape != b.shape:
        return
    columns = np.random.default_rng(0).permutation(a.shape[1])[:_CHECKED_COLUMNS]
    if np.array_equal(a := a[:, np.sort(columns)], b := b[:, np.sort(columns)]):
        return
    kind = np.result_type(a, b)
    mine, theirs = (row_hashes(side.astype(kind, copy=False)) for side in (a, b))
    if np.array_equal(np.sort(mine), np.sort(theirs)):
        raise ValueError(
            f"before and after hold their input rows in another order, from row "
            f"{(mine != theirs).argmax()} on. Capture both without shuffling"
        )
    rows = rtd.draw_rows(len(a), 1, rtd.ROWS, 0)[0]
    w, v = (rtd.scaled_distances(side[rows], f"layer {INPUT!r}") for side in (a, b))
    if w.std() and v.std() and np.corrcoef(w, v)[0, 1] < 0.2:
        raise ValueError(
            "before and after seem to hold different rows: their inputs are unrelated. If they are "
            f"the same samples, encoded in two ways, leave out the layer {INPUT!r}"
        )


def match_layers(
    before: Side, after: Side, match: str, rows: np.ndarray, n_jobs: int | None
) -> tuple[dict[str, str], list[str]]:
    """The partner of each layer of `before` that has one, and notes on how they were found."""
    if match not in MATCHES:
        raise ValueError(unknown_name("way to match layers", match, MATCHES))
    shared = {layer: layer for layer in before.layers if layer in after.layers and match != "all"}
    nested = len(shared) == min(len(before.layers), len(after.layers))
    if match == "name" or nested:
        if not shared:
            raise ValueError("before and after share no layer name; pass match='all'")
        alone = {s.name: [repr(k) for k in s.layers if k not in shared] for s in (before, after)}
        return shared, [
            f"Only {side} has {listing(names, 4)}, which {'were' if names[1:] else 'was'} left out."
            for side, names in alone.items()
            if names
        ]
    nearest = score_map(before, after, "cka", rows, n_jobs).argmax(axis=1)
    partners = dict(zip(before.layers, (list(after.layers)[i] for i in nearest), strict=True))
    which = "A layer with no namesake" if shared else "Each layer"
    note = f"{which} was tried against all of the other model's, and meets the one of highest CKA."
    return partners | shared, [note]


def score_map(
    before: Side, after: Side, score: str, rows: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """One score on some rows, for every layer of `before` against every layer of `after`."""
    if score not in SCORES:
        raise ValueError(unknown_name("score", score, SCORES))
    ws, vs = (
        run_all(rtd.scaled_distances, (side.take(layer, rows) for layer in side.layers), n_jobs)
        for side in (before, after)
    )
    if score == "cka":
        a, b = (np.array([similarity.centred_products(d) for d in side]) for side in (ws, vs))
        return (a @ b.T).clip(0, 1)
    trees = [[similarity.merging_pairs(d) for d in side] for side in (ws, vs)]

    def jobs() -> Iterator[tuple[np.ndarray, ...]]:
        for i, j in np.ndindex(len(ws), len(vs)):
            pairs = [np.r_[trees[0][i], trees[1][j]]] if score == "nts" else []
            yield ws[i], vs[j], *pairs

    function = similarity.nts if score == "nts" else rtd.divergence
    values = run_all(function, jobs(), n_jobs, "comparing", len(ws) * len(vs))
    return np.reshape(values, (len(ws), len(vs)))
