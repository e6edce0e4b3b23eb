"""Which classes mix in a layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bettilens.plots.style import shortened
from bettilens.results.findings import percent
from bettilens.results.report import Report

MOST_IN_MATRIX = 30
MIXED = 0.001  # pairs with less overlap than this are not named
NONE_MIXED = f"No overlap of {MIXED:.1%} or more was found."
FULLY_MIXED = 0.5
NOTE = (
    "Overlap is the chance that a row's nearest neighbour is of the other class: "
    "0% when two classes are apart, 50% when they are alike."
)


@dataclass(frozen=True)
class Pairs:
    """The overlap of each two of some classes.

    Attributes:
        classes: Their positions in `report.classes`.
        values: The overlaps, classes by classes.
    """

    classes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, report: Report, layer: str, labels: Sequence[Any]) -> "Pairs":
        classes = np.array([report.class_index(label) for label in labels])
        return cls(classes, report.overlap(layer).to_numpy(float)[np.ix_(classes, classes)])

    def most_mixed(self, most: int, least: float = MIXED) -> list[tuple[int, int, float]]:
        """Two positions in `report.classes` and their overlap, the largest first."""
        first, second = np.triu_indices(len(self.classes), 1)
        values = self.values[first, second]
        return [
            (int(self.classes[first[i]]), int(self.classes[second[i]]), float(values[i]))
            for i in np.argsort(-values, kind="stable")[:most]
            if values[i] >= least
        ]

    def fitting(self) -> "Pairs":
        """As many classes as a matrix has room for: those with the largest overlaps."""
        worst = np.nan_to_num(self.values).max(axis=1)
        kept = np.sort(np.argsort(-worst, kind="stable")[:MOST_IN_MATRIX])
        return Pairs(self.classes[kept], self.values[np.ix_(kept, kept)])


def darkness(overlaps: Any) -> np.ndarray:
    """From 0 to 1, on one scale for all layers. It is a square root, as most overlaps are small."""
    return np.sqrt(np.clip(np.divide(overlaps, FULLY_MIXED), 0, 1))


def digits(overlap: float) -> str:
    """An overlap in percent, as short as a cell of the matrix needs."""
    return "?" if np.isnan(overlap) else percent(overlap).removesuffix("%").replace("0.0", "0")


def pair_name(report: Report, first: int, second: int) -> str:
    return " and ".join(shortened(str(report.classes[i]), 20) for i in (first, second))
