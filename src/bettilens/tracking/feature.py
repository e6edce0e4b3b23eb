"""The life story of a component, loop or void, as plain data."""

from dataclasses import dataclass, field

import numpy as np

from bettilens._util.equality import SameData

NOUNS = ("component", "loop", "void")


@dataclass(frozen=True, eq=False, repr=False)
class Feature(SameData):
    """The life story of one component, loop or void of a class.

    Attributes:
        number: Its position in `report.features(label)`.
        dim: 0 for a component, 1 for a loop, 2 for a void.
        rows: The rows of the component, or those along the loop or round the void, where
            it appeared.
        cycle: For a loop, rows that go once round it, in order.
        born: The layer where it appeared.
        born_by: The kind of step that made it, or None in the first layer.
        bars: For each layer in which it is alive, its row in that layer's `barcode[dim]`. The row
            is None where it is hidden: a step that lost nothing has squeezed or stretched it
            beyond what the sample resolves.
        ended: The layer where it ended, or None. In a branching model this is on the path to the
            last layer; a feature that lives on only in a side branch ends with that branch.
        ended_by: The kind of step that ended it.
        fate: `"cut"`, `"closed"` or `"merged"`, or None.
        merged_into: The number of the feature that it can no longer be told from.
        angle_rows: For a loop that some layer's distances show, the rows of its component.
        angles: For each of those rows, how far round the loop it lies, in radians.
        view: The same rows in the plane in which the loop is widest, as an `(m, 2)` array.
        view_layer: The first layer that shows the loop, from which those three are taken.
    """

    number: int
    dim: int
    rows: np.ndarray
    cycle: np.ndarray
    born: str
    born_by: str | None
    bars: dict[str, int | None] = field(default_factory=dict)
    ended: str | None = None
    ended_by: str | None = None
    fate: str | None = None
    merged_into: int | None = None
    angle_rows: np.ndarray | None = None
    angles: np.ndarray | None = None
    view: np.ndarray | None = None
    view_layer: str | None = None

    @property
    def name(self) -> str:
        return f"{NOUNS[self.dim]} {self.number}"

    def __repr__(self) -> str:
        start = f"made by {self.born_by} at" if self.born_by else "present in"
        noun = self.name.split()[0]
        other = "" if self.merged_into is None else f" into {noun} {self.merged_into}"
        cause = "" if self.ended_by in (None, self.fate) else f" by {self.ended_by}"
        fate = "lost" if (self.fate, self.ended_by) == ("cut", None) else self.fate
        end = f"{fate}{other}{cause} at {self.ended}" if self.ended else "never ended"
        return f"<{self.name}, {len(self.rows)} rows: {start} {self.born}, {end}>"
