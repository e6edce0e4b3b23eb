"""A barcode as rectangles in the unit square, with a band for each dimension from the top."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from bettilens.persistence.barcode import Barcode
from bettilens.plots.scene.tracks import Tracks
from bettilens.plots.style import FEATURES, INK, MUTED, NOISE, colour
from bettilens.results.report import Report

SHOWN_ONLY = "shown by the distances, but not there"


@dataclass(frozen=True)
class Bars:
    """The barcode of one class in one layer, in its features' colours.

    Attributes:
        sides: For each bar its left, low, right and high side.
        colours: A counted bar that is no feature is dark grey, and one not counted is pale.
            Voids that were not followed, in a file of format 1, are black.
        owners: For each bar the number of its feature or cluster, or -1.
        counted: A mask of the counted bars.
        hidden: For each dimension, the living features that have no bar.
    """

    sides: np.ndarray
    colours: list[str]
    owners: np.ndarray
    counted: np.ndarray
    hidden: list[list[int]]


def feature_bars(tracks: Tracks, layer: str, noise: int = 24) -> Bars:
    barcode, living = tracks.report.barcode(layer, tracks.label), tracks.living(layer)
    sides, features, counted, hidden, colours = [], [], [], [], []
    followed = len(tracks.report.surviving(layer, tracks.label))
    for dim in range(len(barcode)):
        owners = tracks.bars(layer, dim)
        own, rows = bar_sides(barcode, dim, noise, owners)
        sides.append(own)
        features += [owners.get(row, -1) for row in rows.tolist()]
        counted += barcode.counted[dim][rows].tolist()
        unowned = np.where(barcode.counted[dim], MUTED if dim < followed else INK, NOISE)
        colours += [tracks.colours[owners[r]] if r in owners else str(unowned[r]) for r in rows]
        hidden.append([f.number for f in living if f.dim == dim and f.bars[layer] is None])
    return Bars(np.concatenate(sides), colours, np.array(features), np.array(counted), hidden)


def cluster_bars(report: Report, layer: str, label: Any) -> tuple[Bars, float]:
    """The barcode of a class's density, and where its axis ends."""
    peaks = report.peaks(layer, label)
    end = 1.15 * float(peaks.bars[np.isfinite(peaks.bars)].max()) or 1.0
    barcode = Barcode((peaks.bars,), end, counted=(np.arange(len(peaks.bars)) < peaks.count,))
    sides, rows = bar_sides(barcode, 0, 12)
    numbers = {s.positions.get(layer): s.number for s in report.cluster_stories(label)}
    owners = np.array([numbers.get(row, -1) for row in rows.tolist()])
    colours = [colour(number, FEATURES) if number >= 0 else NOISE for number in owners]
    return Bars(sides, colours, owners, owners >= 0, [[]]), end


def bar_sides(
    barcode: Barcode, dim: int, noise: int = 24, rank: Mapping[int, int] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The left, low, right and high sides of one dimension's bars, and their rows in the barcode.

    The counted bars come first, by their `rank` if there is one, and are thick. At most `noise`
    of the others follow.
    """
    bars = np.minimum(barcode[dim] / axis_end(barcode), 1)
    counted, rest = np.flatnonzero(barcode.counted[dim]), noise_rows(barcode, dim, noise)
    if rank:
        counted = counted[np.argsort([rank.get(row, np.inf) for row in counted.tolist()])]
    rows = np.r_[counted, rest[np.argsort(bars[rest, 0], kind="stable")]]
    thick = min(0.2, 0.66 / max(len(counted), 1))
    thin = min(0.06, (0.86 - thick * len(counted)) / max(len(rest), 1))
    heights = np.repeat([thick, thin], [len(counted), len(rest)])
    tops = 0.07 + np.cumsum(heights) - heights
    fill = np.repeat([0.76, 0.6 if thin > 0.04 else 1], [len(counted), len(rest)])
    low, high = (1 - (dim + edge) / len(barcode) for edge in (tops + heights * fill, tops))
    return np.column_stack([bars[rows, 0], low, bars[rows, 1], high]), rows


def noise_rows(barcode: Barcode, dim: int, most: int) -> np.ndarray:
    """At most `most` of the bars that were not counted: the longest, and the rest evenly."""
    rows = np.flatnonzero(~barcode.counted[dim])
    if len(rows) <= most:
        return rows
    longest = most // 4
    return rows[np.r_[:longest, np.linspace(longest, len(rows) - 1, most - longest).astype(int)]]


def axis_end(barcode: Barcode) -> float:
    """Where a barcode's axis ends."""
    return barcode.cutoff or 1.0


def scale_ticks(limit: float) -> np.ndarray:
    """A few round values from 0 to `limit`."""
    values = np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, limit))
    return values[values <= limit * (1 + 1e-9)]


def scale_name(report: Report) -> str:
    """What the axis of a report's barcodes measures."""
    if report.settings.metric == "geodesic":
        return "hops"
    if report.settings.scale is None:
        return "local scale"
    return f"{report.settings.metric.replace('auto', 'euclidean')} distance"


def band_ticks(barcode: Barcode) -> tuple[np.ndarray, list[str]]:
    """The middle and the name of each band."""
    dims = np.arange(len(barcode))
    return 1 - (dims + 0.5) / len(dims), [f"H{dim}" for dim in dims]


def band_borders(barcode: Barcode) -> np.ndarray:
    """The heights at which one band meets the next."""
    return np.arange(1, len(barcode)) / len(barcode)
