"""Follow each component and loop of one class through its images under a model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bettilens.estimation.reading import Reading
from bettilens.steps.images.image import Change, Image
from bettilens.steps.records import Transition
from bettilens.steps.skeleton import DETOUR, Skeleton
from bettilens.tracking.feature import Feature
from bettilens.tracking.follow import Claims
from bettilens.tracking.induced import (
    Outcome,
    echelon,
    loop_outcomes,
    related_classes,
    remainder,
    trunk_of,
)

_LOOPS_SOUGHT = 64  # of the longest loops, in a layer's own barcode

Classes = dict[int, int]  # for each living feature, its component or the bits of its class


def follow_images(
    images: Mapping[str, Image],
    changes: Mapping[str, Change | None],
    readings: Mapping[str, Reading],
    steps: Mapping[str, Transition],
) -> list[Feature]:
    """The features of a class, given its image and reading in each layer, and the step into each.

    A layer with no change has the image of its source.
    """
    features: list[Feature] = []
    states: dict[str, list[Classes]] = {}
    trunk = trunk_of(steps)
    for name, reading in readings.items():
        step, change, image = steps[name], changes[name], images[name]
        dims = min(len(reading.barcode), 2)
        was = [{}] * dims if step.source is None else states[step.source]
        states[name] = state = [dict(classes) for classes in was]
        if change is not None:
            for living, mapped in zip(state, (_map_components, _map_loops), strict=False):
                for number, outcome in mapped(dict(living), change).items():
                    living[number] = outcome.image
                    if outcome.fate is None:
                        continue
                    del living[number]
                    if name in trunk or features[number].born not in trunk:
                        cause = _first(step, "cut" if outcome.fate == "cut" else "glue")
                        end = {"fate": outcome.fate, "merged_into": outcome.into, "ended_by": cause}
                        features[number] = replace(features[number], ended=name, **end)  # type: ignore[arg-type]
        rows = image.components()
        if change is not None or step.source is None:
            _start_features(name, step, image, rows, state, features)
        for number, bar in _bars(Skeleton(reading), rows, state, features).items():
            features[number].bars[name] = bar
    return features


def _first(step: Transition, *kinds: str) -> str | None:
    """The first of these causes for which the step has evidence."""
    return next((kind for kind in kinds if kind in step.kinds), None)


def _map_components(living: Classes, change: Change) -> dict[int, Outcome]:
    """Of a component that was cut, the largest part carries on. Of two that meet, the elder."""
    order = np.argsort(change.shares[:, 2], kind="stable")
    largest = dict(change.shares[order, :2].astype(np.int64).tolist())
    eldest: dict[int, int] = {}
    outcomes = {}
    for number, component in sorted(living.items()):
        elder = eldest.setdefault(largest[component], number)
        merged = Outcome(fate="merged", into=elder)
        outcomes[number] = Outcome(largest[component]) if elder == number else merged
    return outcomes


def _map_loops(living: Classes, change: Change) -> dict[int, Outcome]:
    members, width = sorted(living), len(living)
    # Below each class stands its own bit, so what is left of any class says whose sum it is.
    basis = echelon(living[number] << width | 1 << bit for bit, number in enumerate(members))
    classes = {(remainder(a << width, basis), b) for a, b in related_classes(change.graph)}
    uncut = set(echelon(a for a, _ in classes))
    return loop_outcomes(classes, members, uncut, 8 * change.graph.new.shape[1])


def _start_features(
    name: str,
    step: Transition,
    image: Image,
    rows: list[np.ndarray],
    state: list[Classes],
    features: list[Feature],
) -> None:
    """Start a feature for each component and loop that the older ones do not account for."""
    for component in sorted(set(range(len(rows))) - set(state[0].values())):
        state[0][number := len(features)] = component
        own = rows[component]
        features.append(Feature(number, 0, own, own[:0], name, _first(step, "cut")))
    if len(state) > 1:
        basis = echelon(state[1].values())
        for loop in image.loops():
            if remainder(loop.bits, basis):
                echelon([loop.bits], basis)
                state[1][number := len(features)] = loop.bits
                cause = _first(step, "glue", "cut")
                features.append(Feature(number, 1, loop.rows, loop.cycle, name, cause))


def _bars(
    layer: Skeleton, rows: list[np.ndarray], state: list[Classes], features: list[Feature]
) -> dict[int, int | None]:
    """For each living feature, the bar that shows it in the layer's own barcode, if one does."""
    bars: dict[int, int | None] = {number: None for living in state for number in living}
    claims = Claims(0, layer)
    for number, component in sorted(state[0].items()):
        if len(rows[component]):
            shown = np.bincount(layer.reading.component[rows[component]]).argmax()
            bars[number] = claims.claim(number, 1 << int(shown))
    if len(state) > 1 and layer.sizes[1] and state[1]:
        claims = Claims(1, layer)
        sought = sorted(sorted(state[1], key=lambda i: -len(features[i].cycle))[:_LOOPS_SOUGHT])
        cycles = [features[number].cycle for number in sought]
        pairs = np.concatenate([[cycle, np.roll(cycle, 1)] for cycle in cycles], axis=1)
        stops = np.cumsum(list(map(len, cycles)))[:-1]
        joined, cocycles = (np.split(each, stops) for each in layer.carry(pairs, 2 * DETOUR))
        for number, whole, own in zip(sought, joined, cocycles, strict=True):
            bits = np.flatnonzero(np.logical_xor.reduce(own) & whole.all()).tolist()
            bars[number] = claims.claim(number, sum(1 << bit for bit in bits))
    return bars
