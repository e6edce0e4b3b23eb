"""Follow each component and loop of one class from where it appears to where it ends."""

from dataclasses import dataclass, replace

import numpy as np

from bettilens.estimation.reading import Reading
from bettilens.steps.complex import DETOUR, Layer
from bettilens.steps.records import Transition
from bettilens.tracking.feature import Feature
from bettilens.tracking.induced import carry_components, carry_loops, echelon


@dataclass(frozen=True)
class _Cohort:
    """The features of one dimension in the layer where some of them appeared.

    `members` lists the numbers of all that layer's features, eldest first, and `columns` which of
    the layer's counted bars each was. Only those in `alive` are this cohort's to follow.
    """

    dim: int
    layer: Layer
    members: list[int]
    columns: list[int]
    alive: frozenset[int]
    whole: np.ndarray  # a mask of the layer's links that no step has cut


@dataclass(frozen=True)
class _Sighting:
    """How a feature shows in a later layer: as a class there, or not, for a reason."""

    image: int = 0
    fate: str | None = None
    into: int | None = None


@dataclass(frozen=True)
class _State:
    layer: Layer
    cohorts: list[_Cohort]
    bars: dict[int, int | None]  # for each living feature, its bar


def follow(readings: dict[str, Reading], steps: dict[str, Transition]) -> list[Feature]:
    """The features of a class, given its reading in each layer and the step into each."""
    features: list[Feature] = []
    states: dict[str, _State] = {}
    trunk, name = set(), next(reversed(readings))
    while name not in trunk:
        trunk.add(name)
        name = steps[name].source or name

    for name, reading in readings.items():
        step, layer = steps[name], Layer(reading)
        previous = None if step.source is None else states[step.source]
        state = _State(layer, [], {})
        for dim in range(min(len(reading.barcode), 2)):
            claims = _Claims(dim, layer)
            for cohort in previous.cohorts if previous else []:
                if previous and cohort.dim == dim:
                    for number, end in _advance(cohort, previous, step, state, claims, features):
                        if name in trunk or features[number].born not in trunk:
                            features[number] = replace(features[number], ended=name, **end)
            _welcome(name, step, state, claims, features)
        for number, bar in state.bars.items():
            features[number].bars[name] = bar
        states[name] = state
    return features


class _Claims:
    """Which of a layer's counted bars belong to features that were there before."""

    def __init__(self, dim: int, layer: Layer) -> None:
        self.dim = dim
        self.bars = np.flatnonzero(layer.reading.barcode.counted[dim]).tolist()
        self.owners: dict[int, int] = {}
        self._taken: dict[int, int] = {}

    def claim(self, number: int, image: int) -> int | None:
        """Give a feature the bar of its class, unless older features already account for it."""
        if len(echelon([image], self._taken)) == len(self.owners):
            return None
        column = next(reversed(self._taken))
        self.owners[column] = number
        return self.bars[column]


def _advance(
    cohort: _Cohort,
    previous: _State,
    step: Transition,
    state: _State,
    claims: _Claims,
    features: list[Feature],
) -> list[tuple[int, dict]]:
    """Move a cohort into `state`. Returns the features that ended, and how."""
    if cohort.dim == 0:
        sightings = _sight_components(cohort, previous, state.layer)
    else:
        cohort, sightings = _sight_loops(cohort, previous.layer, step, state.layer)

    endings = []
    for number, sighting in sightings.items():
        feature = features[number]
        bar = claims.claim(number, sighting.image)
        if bar is None and sighting.image:
            elder = claims.owners.get(sighting.image.bit_length() - 1)
            sighting = _Sighting(fate="merged", into=elder)
        cause = None if bar is not None else _cause(feature, sighting, step, previous.bars[number])
        if cause is None:
            state.bars[number] = bar
        else:
            fate = sighting.fate or ("merged", "closed" if cause == "glue" else "cut")[feature.dim]
            endings.append(
                (number, {"ended_by": cause, "fate": fate, "merged_into": sighting.into})
            )
    if alive := cohort.alive.intersection(state.bars):
        state.cohorts.append(replace(cohort, alive=alive))
    return endings


def _cause(feature: Feature, sighting: _Sighting, step: Transition, was: int | None) -> str | None:
    """What ended a feature that does not show in this layer, or None if it is only hidden."""
    if sighting.fate == "cut":
        return "cut"
    if np.isin(feature.rows, step.glued).any():
        return "glue"
    if sighting.fate is not None and was is not None and not step.one_to_one:
        return "squeeze"
    # What only a squeeze or a stretch made was never more than an effect of the sample's spacing.
    if feature.born_by in ("squeeze", "stretch"):
        return "squeeze" if sighting.fate else "stretch"
    return None


def _sight_components(cohort: _Cohort, previous: _State, layer: Layer) -> dict[int, _Sighting]:
    groups, overlap = carry_components(cohort.layer, layer)
    onward = carry_components(previous.layer, layer)[1]
    eldest: dict[int, int] = {}
    sightings = {}
    for number, column in zip(cohort.members, cohort.columns, strict=True):
        elder = eldest.setdefault(groups[column], number)
        if number not in cohort.alive:
            continue
        if elder != number:
            sightings[number] = _Sighting(fate="merged", into=elder)
            continue
        # Of a component that was cut, the largest piece carries on its name, then and from then on.
        was = previous.bars[number]
        shares = overlap[column] if was is None else onward[was]
        sightings[number] = _Sighting(int(shares.any()) << int(shares.argmax()))
    return sightings


def _sight_loops(
    cohort: _Cohort, source: Layer, step: Transition, layer: Layer
) -> tuple[_Cohort, dict[int, _Sighting]]:
    old, width = cohort.layer, len(cohort.members)
    worth = old.reading.cocycles[:, cohort.columns]
    joined, carried = layer.carry(old.pairs)
    uncut = set(range(width))
    if len(step.torn):
        at_a_tear = np.isin(old.pairs, step.torn).any(axis=0)
        broke = ~joined & (at_a_tear | source.carry(old.pairs)[0])
        cohort = replace(cohort, whole=cohort.whole & ~broke)
        uncut = set(echelon(a for a, _ in carry_loops(old, worth, carried, cohort.whole)))

    classes = carry_loops(old, worth, carried, cohort.whole & joined)
    wanted = {bit for bit in uncut if cohort.members[bit] in cohort.alive}
    if wanted - echelon(a for a, _ in classes).keys():
        # Where the image is denser, a link spans several of the new ones. A short path stands in.
        apart = np.flatnonzero(cohort.whole & ~joined)
        joined[apart], carried[apart] = layer.carry(old.pairs[:, apart], DETOUR)
        classes = carry_loops(old, worth, carried, cohort.whole & joined)

    # With the old class in the high bits, a basis gives each loop's image. With the new class
    # there, its smallest vectors are the sums of loops that have become zero.
    shift = layer.sizes[1]
    images = echelon(a << shift | b for a, b in sorted(classes))
    zeros = echelon(b << width | a for a, b in sorted(classes))
    sightings = {}
    for bit, number in enumerate(cohort.members):
        if number not in cohort.alive:
            continue
        if bit not in uncut:
            sightings[number] = _Sighting(fate="cut")
        elif bit in zeros:
            rest = echelon(vector for top, vector in zeros.items() if top < bit)
            sum_of = echelon([zeros[bit] ^ 1 << bit], dict(rest)).keys() - rest.keys()
            into = cohort.members[max(sum_of)] if sum_of else None
            sightings[number] = _Sighting(fate="merged" if sum_of else "closed", into=into)
        else:
            sightings[number] = _Sighting(images.get(bit + shift, 0) & ~(-1 << shift))
    return cohort, sightings


def _welcome(
    name: str, step: Transition, state: _State, claims: _Claims, features: list[Feature]
) -> None:
    """Start a feature for each counted bar that no older one claimed."""
    layer, dim, first = state.layer, claims.dim, len(features)
    for column, bar in enumerate(claims.bars):
        if column in claims.owners:
            continue
        if dim == 0:
            rows = np.flatnonzero(
                (layer.reading.component == column) & ~layer.reading.neighbourhoods.outlier
            )
            cycle = rows[:0]
        else:
            rows, cycle = layer.loop(column)
        claims.owners[column] = number = len(features)
        state.bars[number] = bar
        features.append(Feature(number, dim, rows, cycle, name, _origin(dim, rows, step)))
    if len(features) > first:
        columns = sorted(claims.owners, key=claims.owners.__getitem__)
        members = [claims.owners[column] for column in columns]
        born, whole = frozenset(range(first, len(features))), np.ones(layer.pairs.shape[1], bool)
        state.cohorts.append(_Cohort(dim, layer, members, columns, born, whole))


def _origin(dim: int, rows: np.ndarray, step: Transition) -> str | None:
    if step.source is None:
        return None
    evidence = {"glue": step.glued, "squeeze": step.squeezed, "cut": step.torn}
    for kind in ("glue", "squeeze", "cut") if dim else ("cut",):
        if len(evidence[kind]) and (dim == 0 or np.isin(rows, evidence[kind]).any()):
            return kind
    return "squeeze" if dim and step.kinds != {"stretch"} else "stretch"
