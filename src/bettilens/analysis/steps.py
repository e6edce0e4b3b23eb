"""The step into each array of a capture, with all that is known of it."""

from dataclasses import replace

import numpy as np

from bettilens.geometry.sampling import ChosenRows
from bettilens.representations import INPUT, Representations
from bettilens.steps.known import KnownStep
from bettilens.steps.program import Program
from bettilens.steps.step import Step

# How far rounding may move a layer, as a share of its size. An accelerator may multiply float32
# with ten bits.
_ERRORS = {"float32": 0.005, "float16": 0.06, "bfloat16": 0.18}


class StepSource:
    """Makes the steps between the chosen rows of the arrays.

    Attributes:
        program: The model's program, as far as it gives the captured rows.
        nodes: The arrays that are nodes of it, whole or sketched.
        inputs: The chosen rows of the first array.
        coordinates: Whether those are the model's own input, and not looked up from token ids.
    """

    def __init__(self, given: Representations, rows: np.ndarray) -> None:
        self._given, self._rows = given, rows
        self.program = program = _checked(given)
        layers = program.layers if program else {}
        self.nodes = {name: node for name, node in layers.items() if name not in given.pooled}
        self.inputs = ChosenRows(next(iter(given.arrays.values())), rows)
        self.coordinates = program is not None and program.takes_coordinates and INPUT in self.nodes

    def step(self, name: str) -> Step | None:
        """The step into an array, or None if that array is no function of its source."""
        given, source = self._given, self._given.sources.get(name)
        if source is None or not given.pooled.isdisjoint((source, name)):
            return None
        x, y = (ChosenRows(given.arrays[end], self._rows) for end in (source, name))
        if self.program is None or not {source, name} <= self.nodes.keys():
            return Step(x, y)
        ends = self.nodes[source], self.nodes[name]
        if self.program.between(*ends) is None:
            return None
        sketched = source in given.sketched or name in given.sketched
        return KnownStep(x, y, self.program, ends, self.inputs, sketched)


def _checked(given: Representations) -> Program | None:
    """The program, for the arrays that are there and that it reproduces."""
    program = given.program
    if program is None or next(iter(given.arrays)) != INPUT:
        return None
    layers = {name: program.layers[name] for name in given.arrays if name in program.layers}
    reduced = given.pooled | given.sketched.keys()
    if INPUT in reduced or program.sample_shape is None:
        return replace(program, layers=layers, sample_shape=None)
    error = max(_ERRORS.get(name, _ERRORS["float32"]) for name in [*given.float_types.values(), ""])
    whole = {name: array for name, array in given.arrays.items() if name not in reduced}
    return replace(program, layers=layers).checked(whole, error)
