"""Distances between many barcodes at once."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from bettilens._util.errors import unknown_name
from bettilens._util.parallel import run_all
from bettilens.comparison.runs import as_runs
from bettilens.diagrams import distances as diagrams
from bettilens.persistence.barcode import Barcode, betti_curve, extent
from bettilens.results.report import Report

KINDS = ("betti_curve", *diagrams.KINDS)
_SCALES = 256  # at which Betti curves are compared


def layer_distances(
    report: Report,
    label: Any = None,
    *,
    other: Report | None = None,
    dim: int = 1,
    kind: str = "bottleneck",
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """The distance between one class's barcodes in every two layers.

    A barcode forgets which row is which, so this cannot say how much a layer changed: shuffled rows
    are at distance 0. For two models on the same rows, use `diff`.

    Args:
        report: Its layers are the rows.
        label: The class, if there are several.
        other: A report whose layers are the columns. By default `report` itself.
        dim: 0 for components, 1 for loops, 2 for voids.
        kind: `"bottleneck"` or `"wasserstein"`, as in `distance`. Or `"betti_curve"`, the mean
            over scales of the gap in `log2(1 + Betti number)`, which needs no matching.
        n_jobs: How many cores to use, as in `analyze`.
    """
    reports = as_runs({"report": report} | ({} if other is None else {"other": other}))
    barcodes = [each.barcode(layer, label) for (each,) in reports.values() for layer in each.layers]
    n, columns = len(report.layers), (other or report).layers
    pairs = None if other is None else [(i, j) for i in range(n) for j in range(n, len(barcodes))]
    matrix = distance_matrix(barcodes, dim, check_kind(kind), n_jobs, pairs)
    return pd.DataFrame(matrix[:n, -len(columns) :], report.layers, columns)


def check_kind(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(unknown_name("kind of distance", kind, KINDS))
    return kind


def distance_matrix(
    barcodes: Sequence[Barcode],
    dim: int,
    kind: str,
    n_jobs: int | None = None,
    pairs: Sequence[tuple[int, int]] | None = None,
) -> np.ndarray:
    """The symmetric matrix of distances. If `pairs` is given, only those entries are needed."""
    if kind == "betti_curve":
        scales = (np.arange(_SCALES) + 0.5) / _SCALES * max(map(extent, barcodes))
        curves = [np.log2(1 + betti_curve(barcode[dim], scales)) for barcode in barcodes]
        return squareform(pdist(curves, "cityblock")) / _SCALES
    bars = [diagrams.as_bars(barcode, dim) for barcode in barcodes]
    pairs = pairs or list(combinations(range(len(bars)), 2))
    jobs = [(bars[i], bars[j], dim, kind) for i, j in pairs]
    matrix = np.zeros((len(bars), len(bars)))
    values = run_all(diagrams.distance, jobs, n_jobs, "matching bars")
    for (i, j), value in zip(pairs, values, strict=True):
        matrix[i, j] = matrix[j, i] = value
    return matrix
