"""The colour of each feature, and which rows wear it in each layer."""

import numpy as np

from bettilens.plots.style import FEATURES
from bettilens.results.report import Report


class Colouring:
    """The features of one class, each with a colour that it keeps in every layer and figure.

    Attributes:
        features: As in `report.features`.
        members: The positions of the class's rows in `report.rows` and `report.clouds`.
        colours: For each feature, its colour. A component shares it with its first loop.
    """

    def __init__(self, report: Report, label: object) -> None:
        self.features = report.features(label)
        self.members = np.flatnonzero(report.row_classes == report.class_index(label))
        self._order = self.members[np.argsort(report.rows[self.members])]
        self._rows = report.rows[self._order]
        self._size, self._sources = len(report.rows), report.sources

        self.colours: list[str] = []
        homes = np.full(self._size, -1)  # the newest component of each row
        lent: set[int] = set()
        for feature in self.features:
            places = self.places(feature.rows)
            home = int(homes[places].max(initial=-1))
            if feature.dim and home >= 0 and home not in lent and self._twins(home, feature.number):
                lent.add(home)
                self.colours.append(self.colours[home])
                continue
            self.colours.append(FEATURES[(feature.number - len(lent)) % len(FEATURES)])
            if feature.dim == 0:
                homes[places] = feature.number

    def _twins(self, component: int, loop: int) -> bool:
        return self.features[component].born == self.features[loop].born

    def places(self, rows: np.ndarray) -> np.ndarray:
        """The positions in `report.clouds` of some of the user's row numbers."""
        return self._order[np.searchsorted(self._rows, rows)]

    def owners(self, layer: str) -> np.ndarray:
        """For each row of the report, the feature whose colour it wears in a layer, or -1.

        Rows keep the colour of a first-layer feature after it ends, to show where it went.
        """
        owners = np.full(self._size, -1)
        for feature in self.features:
            if feature.born_by is None or (feature.dim == 0 and layer in feature.bars):
                owners[self.places(feature.rows)] = feature.number
        return owners

    def pieces(self, layer: str) -> np.ndarray:
        """For each row of the report, the component that holds it in a layer, or -1."""
        path = [layer]
        while path[-1] in self._sources:
            path.append(self._sources[path[-1]])
        pieces, upstream = np.full(self._size, -1), set(path)
        for feature in self.features:
            if feature.dim == 0 and feature.born in upstream:
                holder = feature
                for _ in self.features:  # bounds the walk
                    if layer in holder.bars or holder.merged_into is None:
                        break
                    holder = self.features[holder.merged_into]
                if layer in holder.bars:
                    pieces[self.places(feature.rows)] = holder.number
        return pieces

    def bars(self, layer: str, dim: int) -> dict[int, int]:
        """For each row of a layer's `barcode[dim]` that is a feature, that feature's number."""
        return {
            bar: feature.number
            for feature in self.features
            if feature.dim == dim and (bar := feature.bars.get(layer)) is not None
        }
