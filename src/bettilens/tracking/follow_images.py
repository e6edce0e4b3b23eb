"""Follow each feature of one class through its images under a model."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from bettilens._util.bits import as_bits, as_sums, echelon, remainder, set_bits
from bettilens.estimation.reading import Reading
from bettilens.steps.images.image import Change, Image
from bettilens.steps.records import Transition
from bettilens.steps.skeleton import DETOUR, Skeleton
from bettilens.tracking.feature import Feature
from bettilens.tracking.follow import Claims
from bettilens.tracking.induced import Outcome, cycle_outcomes, related_classes, trunk_of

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
    routes: dict[str | None, dict[int, np.ndarray]] = {None: {}}
    trunk = trunk_of(steps)
    for name, reading in readings.items():
        step, change, image = steps[name], changes[name], images[name]
        was = [{}] * len(reading.barcode) if step.source is None else states[step.source]
        states[name] = state = [dict(classes) for classes in was]
        if change is not None:
            for dim, living in enumerate(state):
                for number, outcome in _outcomes(dim, dict(living), change).items():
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
        routes[name] = routes[step.source]
        if change is not None and len(change.torn) and len(state) > 1 and state[1]:
            routes[name] = _routes(image, state[1])
        bars = _bars(layer := Skeleton(reading), rows, state, features, routes[name])
        if len(state) > 2 and state[2]:
            bars |= _void_bars(layer, image, state[2])
        for number, bar in bars.items():
            features[number].bars[name] = bar
    return features


def _first(step: Transition, *kinds: str) -> str | None:
    """The first of these causes for which the step has evidence."""
    return next((kind for kind in kinds if kind in step.kinds), None)


def _outcomes(dim: int, living: Classes, change: Change) -> dict[int, Outcome]:
    if dim == 0:
        return _map_components(living, change)
    return _map_cycles(living, related_classes(change.graph) if dim == 1 else change.voids)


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


def _map_cycles(living: Classes, related: Collection[tuple[int, int]]) -> dict[int, Outcome]:
    members, new = sorted(living), [b for _, b in related]
    old = as_sums((a for a, _ in related), [living[number] for number in members])
    classes = set(zip(old, new, strict=True))
    return cycle_outcomes(classes, members, set(echelon(old)), max(new, default=0).bit_length())


def _start_features(
    name: str,
    step: Transition,
    image: Image,
    rows: list[np.ndarray],
    state: list[Classes],
    features: list[Feature],
) -> None:
    """Start a feature for whatever the older ones do not account for."""
    for component in sorted(set(range(len(rows))) - set(state[0].values())):
        state[0][number := len(features)] = component
        own = rows[component]
        features.append(Feature(number, 0, own, own[:0], name, _first(step, "cut")))
    for dim, living in enumerate(state[1:], 1):
        basis = echelon(living.values())
        for each in image.loops() if dim == 1 else image.voids():
            if remainder(each.bits, basis):
                echelon([each.bits], basis)
                living[number := len(features)] = each.bits
                cause = _first(step, "glue", "cut")
                features.append(Feature(number, dim, each.rows, each.cycle, name, cause))


def _routes(image: Image, living: Classes) -> dict[int, np.ndarray]:
    """Pairs of rows that go round each loop after a cut, which may have crossed its first cycle."""
    loops = image.loops()
    sums = as_sums(living.values(), [loop.bits for loop in loops])
    return {
        number: np.hstack([_sides(loops[i].cycle) for i in set_bits(bits)])
        for number, bits in zip(living, sums, strict=True)
        if 0 < bits < 1 << len(loops)
    }


def _sides(cycle: np.ndarray) -> np.ndarray:
    return np.array([cycle, np.roll(cycle, 1)])


def _bars(
    layer: Skeleton,
    rows: list[np.ndarray],
    state: list[Classes],
    features: list[Feature],
    routes: dict[int, np.ndarray],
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
        sides = [routes.get(number, _sides(features[number].cycle)) for number in sought]
        pairs, stops = np.hstack(sides), np.cumsum([each.shape[1] for each in sides])[:-1]
        joined, cocycles = (np.split(each, stops) for each in layer.carry(pairs, 2 * DETOUR))
        for number, whole, own in zip(sought, joined, cocycles, strict=True):
            bars[number] = claims.claim(number, as_bits(np.logical_xor.reduce(own) & whole.all()))
    return bars


def _void_bars(layer: Skeleton, image: Image, living: Classes) -> dict[int, int | None]:
    """The layer's own surfaces are the finer, so it is they that are looked up in the image."""
    voids, _, rows = layer.coarse
    shown, claims = image.classes_of([rows[each] for each in voids.surfaces]), Claims(2, layer)
    numbers = sorted(living)
    sums = as_sums((living[number] for number in numbers), shown)
    return {
        number: None if bits >> len(shown) else claims.claim(number, bits)
        for number, bits in zip(numbers, sums, strict=True)
    }
