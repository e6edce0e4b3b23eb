"""The result of an analysis. It is plain data, and needs neither the model nor torch."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from scipy.spatial.distance import squareform

from bettilens._util import checks
from bettilens._util.equality import SameData
from bettilens._util.errors import unknown_name
from bettilens._util.files import FilePath
from bettilens.estimation.circles.circle import Ring
from bettilens.estimation.clusters import Peaks
from bettilens.estimation.overlap import Overlap
from bettilens.estimation.reading import MAX_DIM, MAX_ROWS
from bettilens.geometry.metrics import check_metric
from bettilens.persistence.barcode import Barcode
from bettilens.results import text
from bettilens.results.metadata import Column
from bettilens.results.stories import ClusterStory, follow_clusters
from bettilens.results.table import cell_record
from bettilens.results.verdicts import verdicts
from bettilens.steps.records import Shape, Transition
from bettilens.storage import files
from bettilens.tracking.feature import Feature

if TYPE_CHECKING:
    import pandas as pd

Stored = TypeVar("Stored")

_ROW_COLUMNS = ("row", "class", "cluster", "overlap", "overlap_error", "among")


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
    """One class in one layer. It has no `shape` if its barcode is the only evidence.

    The other fields that can be None are so only where a saved file lacks them.
    """

    barcode: Barcode
    transition: Transition
    dimension: float
    separation: float
    shape: Shape | None = None
    separation_error: float | None = None
    peaks: Peaks | None = None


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
        overlaps: For each layer, what `overlap` and `row_overlap` read from. It is empty if there
            were too many classes. Like the next two, it is None if a saved file lacks it.
        metadata: The user's variables for those rows. `row_table` gives them as a data frame.
        class_rings: For each layer that has any, the rings on which the class means lie.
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
    overlaps: dict[str, Overlap] | None = None
    metadata: dict[str, Column] | None = None
    class_rings: dict[str, tuple[Ring, ...]] | None = None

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
        """The life story of each component, loop and void that a class ever shows."""
        return self.stories[self.class_index(label)]

    def surviving(self, layer: str, label: Any = None) -> tuple[int, ...]:
        """How many of the first layer's components, loops and voids are still distinct and open.

        A step that loses nothing and cuts nothing ends no feature, even if it hides one from
        `betti`. The numbers never grow along any path through the model.
        """
        self._cell(layer, label)
        first = self.layers[0]
        dims = [f.dim for f in self.features(label) if f.born == first and layer in f.bars]
        followed = 1 if self.overlaps is None else MAX_DIM  # a file of format 1 follows no voids
        return tuple(dims.count(dim) for dim in range(min(self.settings.maxdim, followed) + 1))

    def clusters(self, layer: str, label: Any = None) -> list[np.ndarray]:
        """The row numbers of each significant peak of a class's density, the largest first."""
        peaks, rows = self.peaks(layer, label), self._rows_of(label)
        return [np.sort(rows[peaks.members == number]) for number in range(peaks.count)]

    def peaks(self, layer: str, label: Any = None) -> Peaks:
        """The barcode of a class's density, with the p-value of each cluster."""
        return _stored(self._cell(layer, label).peaks, "clusters")

    def cluster_stories(self, label: Any = None) -> tuple[ClusterStory, ...]:
        """The life story of each cluster that a class ever shows."""
        members = {layer: self.peaks(layer, label).members for layer in self.layers}
        return follow_clusters(members, self.sources, self._rows_of(label))

    def overlap(self, layer: str, *, error: bool = False) -> "pd.DataFrame":
        """How entangled each two classes are, whatever their sizes. The diagonal is 0.

        It is the chance that a row's nearest neighbour, among equally many rows of both, is of
        the other class: 0 if they are apart, and 0.5 if they are alike.

        Args:
            layer: The layer.
            error: Give the standard errors instead.
        """
        import pandas as pd

        overlap = self._overlap(layer)
        matrix = squareform((overlap.pair_errors if error else overlap.pairs).astype(np.float64))
        return pd.DataFrame(matrix, pd.Index(self.classes, name="class"), self.classes)

    def row_overlap(self, layer: str, *, error: bool = False) -> "pd.Series":
        """How far each row lies among other classes, by row number.

        It is the chance of `overlap` for this row, against the class for which that is largest:
        0 deep in its own class, 0.5 on the border, and 1 deep in the other.

        Args:
            layer: The layer.
            error: Give the standard errors instead.
        """
        overlap = self._overlap(layer)
        name, values = ("overlap_error", overlap.row_errors) if error else ("overlap", overlap.rows)
        return self._by_row({name: values.astype(np.float64)})[name]

    def rings(self, layer: str) -> tuple[Ring, ...]:
        """The circles on which the class means lie, strongest first. See `find_circles`."""
        self._cell(layer, self.classes[0])
        return _stored(self.class_rings, "rings").get(layer, ())

    def row_table(self, layer: str | None = None) -> "pd.DataFrame":
        """The `class` and the metadata of each row that was read, by row number.

        With a layer it also has the row's `cluster` within its class, its `overlap` and
        `overlap_error`, and the class that it lies most `among`, which is its own if none is near.
        """
        labels = np.array(self.classes)
        columns: dict[str, Any] = {"class": labels[self.row_classes]}
        if layer is not None:
            columns["cluster"] = np.zeros(len(self.rows), np.int64)
            for i, label in enumerate(self.classes):
                columns["cluster"][self.row_classes == i] = self.peaks(layer, label).members
        if layer is not None and self.overlaps:
            overlap = self._overlap(layer)
            columns["overlap"] = overlap.rows.astype(np.float64)
            columns["overlap_error"] = overlap.row_errors.astype(np.float64)
            columns["among"] = labels[overlap.among]
        for name, column in (self.metadata or {}).items():
            columns[f"{name} (metadata)" if name in _ROW_COLUMNS else name] = column.to_pandas()
        return self._by_row(columns)

    def measures(self, layer: str, label: Any = None) -> dict[str, float]:
        """Numbers that move even where Betti numbers do not.

        They are the local `dimension`; the `separation` from the other classes (0 when mixed, 1
        when far apart) and the mean `overlap` with them, each with its standard error; the number
        of `clusters`; and for each dimension the `total_persistence` and `persistence_entropy` of
        the barcode. What a saved file lacks is left out.
        """
        cell = self._cell(layer, label)
        values = {"dimension": cell.dimension, "separation": cell.separation}
        if cell.separation_error is not None:
            values["separation_error"] = cell.separation_error
        if self.overlaps:
            own = self.class_index(label)
            pairs, errors = self.overlaps[layer].of_class(own, len(self.classes))
            others = np.count_nonzero(~np.isnan(pairs)) - 1 or np.nan
            values["overlap"] = float(np.nansum(pairs) / others)
            values["overlap_error"] = float(np.nansum(errors) / others)
        if cell.peaks is not None:
            values["clusters"] = cell.peaks.count
        for dim in range(len(cell.barcode)):
            bars = cell.barcode.clipped(dim)[int(dim == 0) :]  # one component never dies
            lives = bars[:, 1] - bars[:, 0]
            shares = lives[lives > 0] / lives.sum()
            values[f"total_persistence{dim}"] = float(lives.sum())
            values[f"persistence_entropy{dim}"] = float(shares @ np.log(1 / shares))
        return values

    def findings(self) -> list[str]:
        """The sentences that lead the printed report."""
        return text.findings(self)

    def verdicts(self, layer: str, label: Any = None) -> list[str]:
        """What the step into a layer did to a class, in sentences."""
        return verdicts(self, layer, self.classes[self.class_index(label)])

    def to_dataframe(self) -> "pd.DataFrame":
        """One row for each layer and class."""
        import pandas as pd

        cells = ((layer, label) for layer in self.layers for label in self.classes)
        return pd.DataFrame([cell_record(self, layer, label) for layer, label in cells])

    def save(self, path: FilePath) -> None:
        """Write the report to one file, which `bettilens.load` reads."""
        files.save(self, path)

    def class_name(self, label: Any = None) -> str:
        """A class as all text calls it: `"class 3"`, or without labels `"the data"`."""
        label = self.classes[self.class_index(label)]
        return "the data" if self.classes == [0] else f"class {label}"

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

    def _overlap(self, layer: str) -> Overlap:
        self._cell(layer, self.classes[0])
        if not (overlaps := _stored(self.overlaps, "overlap")):
            raise ValueError(
                f"overlap is not measured for {len(self.classes):,} classes; group them, or "
                "analyze the rows of some"
            )
        return overlaps[layer]

    def _rows_of(self, label: Any) -> np.ndarray:
        return self.rows[self.row_classes == self.class_index(label)]

    def _by_row(self, columns: dict[str, Any]) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(columns, pd.Index(self.rows, name="row")).sort_index()

    def __repr__(self) -> str:
        return text.as_text(self)

    def _repr_html_(self) -> str:
        return text.as_html(self)


def _stored(value: Stored | None, what: str) -> Stored:
    if value is None:
        raise ValueError(
            f"this report has no {what}: it was saved by a version of bettilens that did not "
            "measure that. Analyze the model again"
        )
    return value
