"""The same samples as each layer of a model holds them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from bettilens._util.errors import unknown_name
from bettilens.steps.program import Program

INPUT = "input"  # the name of a capture's first array


@dataclass(frozen=True, eq=False, repr=False)
class Representations(Mapping[str, np.ndarray]):
    """A mapping from layer name to an `(n, d)` array, in execution order.

    Row i is the same sample in every array.

    Attributes:
        arrays: Every recorded array, in execution order, those in `unlisted` included.
        sources: For each array but the first, the earlier array that it was computed from. An
            array with no entry comes from the one before it.
        unlisted: Arrays kept only because they are the own input of a chosen layer, such as the
            sum in a residual block. They are no keys of the mapping.
        sketched: For each array that went through the distance-preserving sketch, its true width.
        labels: The labels that a `DataLoader` gave with the rows, if any.
        notes: What a reader of the report must know about how the rows were taken.
        samples: With `tokens=`, the number of the sample that each row comes from.
        positions: With `tokens=`, each row's position among the real tokens of its sample.
        columns: With `tokens=`, each row's index in its sequence as given, padding included.
        pooled: The arrays that hold only a part or a summary of their tensor.
        float_types: For each array, the float type in which the model computed it.
        program: The model's steps and a copy of its weights, if they could be followed.
    """

    arrays: dict[str, np.ndarray]
    sources: dict[str, str] = field(default_factory=dict)
    unlisted: frozenset[str] = frozenset()
    sketched: dict[str, int] = field(default_factory=dict)
    labels: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    samples: np.ndarray | None = None
    positions: np.ndarray | None = None
    columns: np.ndarray | None = None
    pooled: frozenset[str] = frozenset()
    float_types: dict[str, str] = field(default_factory=dict)
    program: Program | None = None

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.arrays or name in self.unlisted:
            raise KeyError(unknown_name("layer", name, self))
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.arrays if name not in self.unlisted)

    def __len__(self) -> int:
        return len(self.arrays) - len(self.unlisted)

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name!r}: {array.shape}" for name, array in self.items())
        return f"Representations({{{shapes}}})"
