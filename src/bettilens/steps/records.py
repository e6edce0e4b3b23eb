"""The findings, as plain data. Row numbers are those of the user's input."""

from dataclasses import dataclass, field

import numpy as np

from bettilens._util.equality import SameData
from bettilens.persistence.barcode import Barcode, betti_label

KINDS = ("glue", "squeeze", "cut", "stretch")


def _no_rows() -> np.ndarray:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False, repr=False)
class Shape(SameData):
    """The Betti numbers of a class in a layer, and the evidence for them.

    Attributes:
        betti: The numbers of components, loops and so on.
        confident: For each of them, whether the evidence settles it.
        evidence: `"exact"` for the image of a curve, worked out piece by piece; `"carried"` from
            the layer before, through a continuous one-to-one step; `"estimated"` from the input's
            shape and the cuts and glues that were proven; or `"read"` from the layer's distances.
        sizes: With exact evidence, for each dimension, the diameter of each feature as a share of
            the whole class's in this layer, largest first. Otherwise empty.
    """

    betti: tuple[int, ...]
    confident: tuple[bool, ...]
    evidence: str
    sizes: tuple[np.ndarray, ...] = ()

    @classmethod
    def shown_by(cls, barcode: Barcode) -> "Shape":
        """The numbers that a layer's own distances show."""
        return cls(barcode.betti(), barcode.confident, "read")

    @property
    def certainty(self) -> str:
        """`"exact"`, `"confident"` or `"unsure"`."""
        if not all(self.confident):
            return "unsure"
        return "exact" if self.evidence == "exact" else "confident"

    def label(self) -> str:
        """The numbers as text, such as `(4, 1?)`: a question mark means unsure."""
        return betti_label(self.betti, self.confident)

    def __repr__(self) -> str:
        return f"Shape({self.label()}, {self.evidence})"


@dataclass(frozen=True, eq=False)
class Unit(SameData):
    """A unit of an elementwise step that glued or cut.

    Attributes:
        index: Its column in the layer.
        kind: `"flat"`, `"fold"` or `"constant"` if it glued. `"jump"` if it cut by a
            discontinuity, and `"steep"` if by a continuous slope that only outruns the sample.
        at: The input value at which it goes flat, folds, jumps or is steepest; or the
            output of a unit that is constant on all the rows.
        count: How many glued or torn pairs of rows it accounts for.
        below: For a flat unit, whether it is flat below `at` and not above.
        rows: The rows that it glued, or the ends of the pairs that it tore. None if a saved file
            lacks them.
    """

    index: int
    kind: str
    at: float
    count: int
    below: bool = False
    rows: np.ndarray | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Transition(SameData):
    """What the step into a layer did to one class.

    Attributes:
        source: The layer that the step started from, or None for the first layer.
        one_to_one: Whether the step was shown to lose nothing: every unit is strictly monotone,
            or it is linear and of full rank on the data.
        glued: Rows sent to the same place as a distinct row of their class.
        squeezed: Rows brought closer to a far row than the sample resolves, without meeting it.
        torn: A `(k, 2)` array of neighbours that ended on two sides of a gap.
        stretched: Rows pulled far from their neighbours, yet still connected to them.
        mixed: Rows glued to a row of another class, which no later layer can undo.
        units: For an elementwise step, the units that glued or cut, the busiest first.
        before: If the step's own input is no layer of the report, what happened on the way to
            that input from the nearest layer that is.
        rounded: Rows that are equal to a distinct row only because the float type rounds them.
        witnesses: `{"glue": pairs, "cut": pairs}`, each a float64 array of shape `(k, 2, *sample)`:
            two model inputs with one output here, or two a hair apart with distant outputs.
            Empty without a model. Like `rounded`, it is None if a saved file lacks it.
    """

    source: str | None = None
    one_to_one: bool = False
    glued: np.ndarray = field(default_factory=_no_rows)
    squeezed: np.ndarray = field(default_factory=_no_rows)
    torn: np.ndarray = field(default_factory=lambda: _no_rows().reshape(0, 2))
    stretched: np.ndarray = field(default_factory=_no_rows)
    mixed: np.ndarray = field(default_factory=_no_rows)
    units: tuple[Unit, ...] = ()
    before: "Transition | None" = None
    rounded: np.ndarray | None = None
    witnesses: dict[str, np.ndarray] | None = None

    @property
    def kinds(self) -> frozenset[str]:
        """Those of `"glue"`, `"squeeze"`, `"cut"` and `"stretch"` for which there is evidence."""
        evidence = (self.glued, self.squeezed, self.torn, self.stretched)
        return frozenset(kind for kind, rows in zip(KINDS, evidence, strict=True) if len(rows))

    @property
    def jump(self) -> bool | None:
        """Whether the cut is a true jump; None with no cut, or if the step is not elementwise."""
        cutting = [unit.kind == "jump" for unit in self.units if unit.kind in ("jump", "steep")]
        return any(cutting) if cutting else None

    def __repr__(self) -> str:
        counts = [
            f"{name}: {len(rows)} {'pairs' if name == 'torn' else 'rows'}"
            for name in ("glued", "squeezed", "torn", "stretched", "mixed")
            if len(rows := getattr(self, name))
        ]
        counts += [f"unit {unit.index} {unit.kind} at {unit.at}" for unit in self.units[:3]]
        return f"Transition(from {self.source!r}; {', '.join(counts) or 'no change'})"
