"""The step into each array of a capture, with all that is known of it."""

from dataclasses import replace

import numpy as np

from bettilens.representations import Representations
from bettilens.steps.known import KnownStep
from bettilens.steps.step import Step

_EPSILONS = {"float16": 2.0**-10, "bfloat16": 2.0**-7}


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
        first = next(iter(given.arrays))
        self.program, self.nodes = given.program, {}
        self.inputs = given.arrays[first][rows if given.program else rows[:0]]
        self.coordinates = False
        if given.program is None or given.program.layers.get(first) != 0:
            self.program = None
            return
        whole = {
            k: v
            for k, v in given.arrays.items()
            if k not in given.pooled and k not in given.sketched
        }
        program = given.program if first in whole else replace(given.program, sample_shape=None)
        if program.sample_shape is not None:
            epsilon = max(
                _EPSILONS.get(name, 2.0**-23) for name in [*given.float_types.values(), ""]
            )
            program = program.checked(whole, epsilon)
        self.program = program
        self.nodes = {
            k: program.layers[k]
            for k in given.arrays
            if k in program.layers and k not in given.pooled
        }
        self.coordinates = program.takes_coordinates and first in self.nodes

    def step(self, name: str) -> Step | None:
        """The step into an array, or None if that array is no function of its source."""
        given, source = self._given, self._given.sources.get(name)
        if source is None or not given.pooled.isdisjoint((source, name)):
            return None
        x, y = given.arrays[source][self._rows], given.arrays[name][self._rows]
        if self.program is None or not {source, name} <= self.nodes.keys():
            return Step(x, y)
        ends = self.nodes[source], self.nodes[name]
        if self.program.between(*ends) is None:
            return None
        sketched = source in given.sketched or name in given.sketched
        return KnownStep(x, y, self.program, ends, self.inputs, sketched)
