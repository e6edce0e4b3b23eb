"""The work of a diff on one pair of layers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import squareform

from bettilens.comparison import rtd, similarity

Layer = tuple[np.ndarray, str]  # rows, and what an error calls them


class Measured(NamedTuple):
    """`cka` and `moved` are of a large group of rows; `scores` and `bars` are of the draws."""

    cka: float
    moved: np.ndarray
    scores: pd.DataFrame
    bars: pd.DataFrame


def measure_layer(a: Layer, b: Layer, group: np.ndarray, draws: list[np.ndarray]) -> Measured:
    """Compare two layers on an ascending `group` of their rows, and on each draw."""
    same = np.array_equal(a[0], b[0])
    w, first = _distances(*a, group)
    v, second = (w, first) if same else _distances(*b, group)
    cka, moved = similarity.cka(w, v), similarity.displacements(w, v)
    scores, bars = [], []
    for number, rows in enumerate(draws):
        w = first(rows)
        v = w if same else second(rows)
        barcodes = rtd.cross_barcodes(w, v)
        scores.append((rtd.total_length(barcodes), similarity.nts(w, v), similarity.cka(w, v)))
        for side, (own, edges) in enumerate(barcodes):
            bars.append(np.c_[own, np.sort(rows[edges]), np.tile([side, number], (len(own), 1))])
    table = pd.DataFrame(scores, columns=["rtd", "nts", "cka"])
    return Measured(cka, moved, table, _bar_table(np.concatenate(bars)))


def measure_moves(a: Layer, b: Layer) -> np.ndarray:
    return similarity.displacements(rtd.scaled_distances(*a), rtd.scaled_distances(*b))


def _distances(
    points: np.ndarray, what: str, group: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """The scaled distances of the group, and a function that gives those of a draw."""
    if len(group) < len(points):
        return rtd.scaled_distances(points[group], what), (
            lambda rows: rtd.scaled_distances(points[rows], what)
        )
    square = squareform(whole := rtd.scaled_distances(points, what), checks=False)
    return whole, lambda rows: rtd.rescaled(squareform(square[rows][:, rows], checks=False), what)


def _bar_table(values: np.ndarray) -> pd.DataFrame:
    values = values[np.argsort(values[:, 0] - values[:, 1], kind="stable")]
    table = pd.DataFrame(values, columns=["birth", "death", "row_a", "row_b", "nearer", "draw"])
    table = table.astype(dict.fromkeys(table.columns[2:], np.int64))
    return table.assign(nearer=pd.Categorical.from_codes(table.nearer, ["after", "before"]))
