"""The features of one class through depth: their colours, and which rows each holds."""

import numpy as np

from bettilens.plots.style import FEATURES, colour
from bettilens.results.report import Report
from bettilens.tracking.feature import Feature

TWINS = 0.9  # a loop or void with this share of a component's rows is drawn as that component


def positions_of(every: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Where some row numbers stand among others."""
    order = np.argsort(every)
    return order[np.searchsorted(every, rows, sorter=order)]


class Tracks:
    """The features of one class, each with a colour that it keeps in every layer and picture.

    A row only ever wears the colour of a living feature that holds it.

    Attributes:
        features: As in `report.features`.
        members: The positions of the class's rows.
        colours: For each feature, its colour. No two share one, but for twins.
        twins: For each loop or void that is all of the component it was born with, that component.
        parents: For each component that was made from another, that other.
    """

    def __init__(self, report: Report, label: object) -> None:
        self.report, self.label = report, label
        self.features = report.features(label)
        self.members = np.flatnonzero(report.row_classes == report.class_index(label))
        self._rows = report.rows[self.members]
        self._at_birth = [self._indices(feature.rows) for feature in self.features]

        self._holders: dict[str, np.ndarray] = {}
        for layer in report.layers:
            self._holders[layer] = self._step_into(layer)
        self.twins = self._find_twins()
        self.parents = {
            feature.number: homes[0]
            for feature in self.features
            if feature.dim == 0 and feature.born in report.sources
            if (homes := self.holders(report.sources[feature.born], feature.rows))
        }
        own = [feature.number for feature in self.features if feature.number not in self.twins]
        colours = {number: colour(i, FEATURES) for i, number in enumerate(own)}
        self.colours = [colours[self.twins.get(f.number, f.number)] for f in self.features]

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """The positions of some of the class's row numbers."""
        return self.members[self._indices(rows)]

    def living(self, layer: str) -> list[Feature]:
        return [feature for feature in self.features if layer in feature.bars]

    def owners(self, layer: str) -> np.ndarray:
        """For each member, the feature whose colour it wears in a layer, or -1."""
        owners = self._holders[layer].copy()
        for twin in self.twins:
            if layer in self.features[twin].bars:
                owners[self._at_birth[twin]] = twin
        return owners

    def holders(self, layer: str, rows: np.ndarray) -> list[int]:
        """The components that hold some row numbers in a layer, the one with the most first."""
        held = self._holders[layer][self._indices(rows)]
        numbers, counts = np.unique(held[held >= 0], return_counts=True)
        return numbers[np.argsort(-counts, kind="stable")].tolist()

    def held(self, feature: Feature, layer: str) -> np.ndarray:
        """The positions of a feature's rows in a layer.

        Where it is not alive they are those that it last held, or will hold when it is made.
        """
        if feature.dim or not feature.bars:
            return self.members[self._at_birth[feature.number]]
        while layer not in feature.bars and layer in self.report.sources:
            layer = self.report.sources[layer]
        if layer not in feature.bars:
            layer = min(feature.bars, key=self.report.layers.index)
        return self.members[self._holders[layer] == feature.number]

    def bars(self, layer: str, dim: int) -> dict[int, int]:
        """For each row of a layer's `barcode[dim]` that is a feature, that feature's number."""
        return {
            bar: feature.number
            for feature in self.features
            if feature.dim == dim and (bar := feature.bars.get(layer)) is not None
        }

    def _indices(self, rows: np.ndarray) -> np.ndarray:
        return positions_of(self._rows, rows)

    def _step_into(self, layer: str) -> np.ndarray:
        """For each member, the component that holds it in a layer, or -1."""
        source = self.report.sources.get(layer)
        holders = self._holders[source].copy() if source else np.full(len(self.members), -1)
        for feature in self.features:
            if feature.dim == 0 and feature.born == layer:
                holders[self._at_birth[feature.number]] = feature.number
        heirs = [self._heir(feature, layer) for feature in self.features]
        return np.array([*heirs, -1])[holders]

    def _heir(self, feature: Feature, layer: str) -> int:
        """The living feature that another has become, or -1."""
        for _ in self.features:  # bounds the walk
            if layer in feature.bars or feature.merged_into is None:
                break
            feature = self.features[feature.merged_into]
        return feature.number if layer in feature.bars else -1

    def _find_twins(self) -> dict[int, int]:
        alike: dict[tuple[int, int], list[Feature]] = {}  # by dimension, and component at birth
        for feature in self.features:
            for home in self.holders(feature.born, feature.rows)[:1] if feature.dim else ():
                if self.features[home].born == feature.born:
                    alike.setdefault((feature.dim, home), []).append(feature)
        return {
            feature.number: home
            for (_, home), (feature, *others) in alike.items()
            if not others and len(feature.rows) >= TWINS * len(self.features[home].rows)
        }
