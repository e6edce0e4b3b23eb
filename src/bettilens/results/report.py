"""The result of an analysis. It is plain data, and needs neither the model nor torch."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bettilens._util import checks
from bettilens._util.equality import SameData
from bettilens._util.errors import unknown_name
from bettilens.estimation.reading import MAX_DIM, MAX_ROWS
from bettilens.geometry.metrics import check_metric
from bettilens.persistence.barcode import Barcode
from bettilens.results import text
from bettilens.results.verdicts import verdicts
from bettilens.steps.records import KINDS, Shape, Transition
from bettilens.tracking.feature import Feature

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Settings:
    """The choices that a report's numbers depend on. `analyze_arrays` describes them."""

    maxdim: int = 1
    metric: str = "auto"
    scale: float | None = None
    max_points: int = MAX_ROWS

    def __post_init__(self) -> None:
        checked = {
            "maxdim": checks.whole_number("maxdim", self.maxdim, 0, MAX_DIM),
            "metric": check_metric(self.metric, "auto"),
            "scale": None if self.scale is None else checks.length("scale", self.scale),
            "max_points": checks.whole_number("max_points", self.max_points, 1, MAX_ROWS),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True, eq=False)
class Cell(SameData):
    """One class in one layer. It has no `shape` if its barcode is the only evidence."""

    barcode: Barcode
    transition: Transition
    dimension: float
    separation: float
    shape: Shape | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Report(SameData):
    """The topology of each class in each layer, and what changed it.

    A `label` may be left out when there is only one class.

    Attributes:
        settings: The choices that the numbers depend on.
        classes: The user's labels, sorted.
        class_sizes: How many rows each class has, before any sampling.
        widths: How many values each layer holds for a row.
        sources: For each layer but the first, the nearest layer upstream of it.
        cells: For each layer, what was found for each class. The methods read from these.
        stories: For each class, its features.
        rows: The numbers of the input rows that were read.
        row_classes: For each of those, its class's position in `classes`.
        clouds: For each layer, coordinates of those rows to draw: the layer's own if it has at
            most three, and otherwise three principal components, turned to face as its source.
        notes: What a reader must know about sampling, sketching and pooling.
    """

    settings: Settings
    classes: list[Any]
    class_sizes: list[int]
    widths: dict[str, int]
    sources: dict[str, str]
    cells: dict[str, tuple[Cell, ...]]
    stories: tuple[tuple[Feature, ...], ...]
    rows: np.ndarray
    row_classes: np.ndarray
    clouds: dict[str, np.ndarray]
    notes: tuple[str, ...] = ()

    @property
    def layers(self) -> list[str]:
        """The names of the layers, in execution order."""
        return list(self.cells)

    def betti(self, layer: str, label: Any = None) -> tuple[int, ...]:
        """The numbers of components, loops and so on of a class in a layer, by the best evidence.

        What the layer's own distances show is `barcode(layer, label).betti()`.
        """
        return self.shape(layer, label).betti

    def certainty(self, layer: str, label: Any = None) -> str:
        """How sure `betti` is: `"exact"`, `"confident"` or `"unsure"`."""
        return self.shape(layer, label).certainty

    def shape(self, layer: str, label: Any = None) -> Shape:
        """The numbers of `betti` with their evidence, and the size of each exact feature."""
        cell = self._cell(layer, label)
        return cell.shape or Shape.shown_by(cell.barcode)

    def barcode(self, layer: str, label: Any = None) -> Barcode:
        """What the layer's own distances show, with its counted bars and its confidence."""
        return self._cell(layer, label).barcode

    def transition(self, layer: str, label: Any = None) -> Transition:
        """What the step into a layer did to a class, with the evidence."""
        return self._cell(layer, label).transition

    def features(self, label: Any = None) -> tuple[Feature, ...]:
        """The life story of each component and loop that a class ever shows."""
        return self.stories[self.class_index(label)]

    def surviving(self, layer: str, label: Any = None) -> tuple[int, ...]:
        """How many of the first layer's components and loops are still distinct and open.

        A step that loses nothing and cuts nothing ends no feature, even if it hides one from
        `betti`. The numbers never grow along any path through the model.
        """
        self._cell(layer, label)
        dims = [f.dim for f in self.features(label) if f.born_by is None and layer in f.bars]
        return tuple(dims.count(dim) for dim in range(min(self.settings.maxdim, 1) + 1))

    def measures(self, layer: str, label: Any = None) -> dict[str, float]:
        """Numbers that move even where Betti numbers do not.

        They are the local `dimension`, the `separation` from the other classes (0 when mixed,
        1 when far apart), and for each dimension the `total_persistence` and
        `persistence_entropy` of the barcode.
        """
        cell = self._cell(layer, label)
        values = {"dimension": cell.dimension, "separation": cell.separation}
        for dim in range(len(cell.barcode)):
            bars = cell.barcode.clipped(dim)[int(dim == 0) :]  # one component never dies
            lives = bars[:, 1] - bars[:, 0]
            shares = lives[lives > 0] / lives.sum()
            values[f"total_persistence{dim}"] = float(lives.sum())
            values[f"persistence_entropy{dim}"] = float(shares @ np.log(1 / shares))
        return values

    def verdicts(self, layer: str, label: Any = None) -> list[str]:
        """What the step into a layer did to a class, in sentences."""
        return verdicts(self, layer, self.classes[self.class_index(label)])

    def to_dataframe(self) -> "pd.DataFrame":
        """One row for each layer and class."""
        import pandas as pd

        records = []
        for depth, layer in enumerate(self.layers):
            for label in self.classes:
                cell = self._cell(layer, label)
                record = {"layer": layer, "depth": depth, "class": label}
                for name, values in (
                    ("b", cell.barcode.betti()),
                    ("confidence", cell.barcode.confidence),
                    ("confident", cell.barcode.confident),
                    ("surviving", self.surviving(layer, label)),
                ):
                    record |= {f"{name}{dim}": value for dim, value in enumerate(values)}
                record |= {kind: kind in cell.transition.kinds for kind in KINDS}
                record["mixed_rows"] = len(cell.transition.mixed)
                records.append(record | self.measures(layer, label))
        return pd.DataFrame(records)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report to one file, which `bettilens.load` reads."""
        from bettilens.storage.files import save

        save(self, path)

    def class_index(self, label: Any = None) -> int:
        """The position of a label in `classes`."""
        if label is None and len(self.classes) == 1:
            return 0
        if label is None:
            raise KeyError(f"say which class: this report has {len(self.classes)}")
        label = label.item() if hasattr(label, "item") else label
        if label not in self.classes:
            raise KeyError(unknown_name("class", label, self.classes))
        return self.classes.index(label)

    def _cell(self, layer: str, label: Any) -> Cell:
        if layer not in self.cells:
            raise KeyError(unknown_name("layer", layer, self.cells))
        return self.cells[layer][self.class_index(label)]

    def __repr__(self) -> str:
        return text.as_text(self)

    def _repr_html_(self) -> str:
        return text.as_html(self)
