"""The verdict on a step, from a class's images on its two sides."""

from dataclasses import replace

import numpy as np

from bettilens.estimation.reading import Reading
from bettilens.steps.evidence import by_count, moved, witnesses
from bettilens.steps.images.image import Change
from bettilens.steps.known import KnownStep
from bettilens.steps.records import Transition, Unit
from bettilens.steps.units import cutting_units, gluing_units


def examine_images(
    step: KnownStep, rows: slice, before: Reading, after: Reading, change: Change | None
) -> Transition:
    """What `step` did to the class in `rows`. With no `change`, it has one image on both sides."""
    inputs = step.inputs[rows].astype(np.float64)
    equal, rounded = step.coincidences(rows)
    glued, torn = np.unique(equal), equal[:0]
    meetings, jumps = inputs[equal[:: len(equal) // 4 + 1]], inputs[torn]
    if change is not None:
        found = step.meetings(change.meetings, change.spans)
        meetings, jumps = np.r_[found, meetings], step.jumps(change.crossings)
        glued = np.union1d(glued, change.glued) if len(meetings) else glued
        torn = torn if step.continuous else change.torn

    units: list[Unit] = []
    if step.activation is not None and len(meetings):
        units += gluing_units(
            step.activation, step.own_input(meetings), step.own_input(inputs), glued
        )
    if step.activation is not None and step.activation.pieces is not None and len(torn):
        units += cutting_units(step.activation.pieces, step.own_input(inputs[torn]), torn)
    return replace(
        moved(step, rows, before, after, glued, torn),
        one_to_one=step.loses_nothing,
        units=by_count(units),
        rounded=rounded,
        witnesses=witnesses(step.sample_shape, meetings, jumps),
    )
