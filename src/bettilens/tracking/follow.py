"""Follow each feature of one class from where it appears to where it ends, by the complexes in
which each layer was read."""

from dataclasses import dataclass, replace

import numpy as np

from bettilens._util.bits import echelon
from bettilens.estimation.reading import Reading
from bettilens.steps.evidence import Verdict
from bettilens.steps.records import Transition
from bettilens.steps.skeleton import DETOUR, Skeleton
from bettilens.tracking.feature import Feature
from bettilens.tracking.induced import (
    Outcome,
    carry_components,
    carry_loops,
    carry_voids,
    cycle_outcomes,
    trunk_of,
)

_COARSE = 2  # the edges that one of a complex for voids can span


@dataclass(frozen=True)
class _Basis:
    """The features of one dimension in the layer where some of them appeared.

    `members` lists the numbers of all that layer's features, eldest first, and `columns` which of
    the layer's counted bars each was. Only those in `alive` are this basis's to follow.
    """

    dim: int
    layer: Skeleton
    members: list[int]
    columns: list[int]
    alive: frozenset[int]
    whole: np.ndarray  # a mask of the layer's edges that no step has cut


@dataclass(frozen=True)
class _State:
    layer: Skeleton
    bases: list[_Basis]
    bars: dict[int, int | None]  # for each living feature, its bar


def follow(readings: dict[str, Reading], verdicts: dict[str, Verdict]) -> list[Feature]:
    """The features of a class, given its reading in each layer and the step into each."""
    features: list[Feature] = []
    states: dict[str, _State] = {}
    trunk = trunk_of({name: verdict.transition for name, verdict in verdicts.items()})

    for name, reading in readings.items():
        verdict, layer = verdicts[name], Skeleton(reading)
        step = verdict.transition
        previous = None if step.source is None else states[step.source]
        state = _State(layer, [], {})
        for dim in range(len(reading.barcode)):
            claims = Claims(dim, layer)
            for basis in previous.bases if previous else []:
                if previous and basis.dim == dim:
                    for number, end in _advance(basis, previous, verdict, state, claims, features):
                        if name in trunk or features[number].born not in trunk:
                            features[number] = replace(features[number], ended=name, **end)
            _start_features(name, step, state, claims, features)
        for number, bar in state.bars.items():
            features[number].bars[name] = bar
        states[name] = state
    return features


class Claims:
    """Which of a layer's counted bars belong to features that were there before."""

    def __init__(self, dim: int, layer: Skeleton) -> None:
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
    basis: _Basis,
    previous: _State,
    verdict: Verdict,
    state: _State,
    claims: Claims,
    features: list[Feature],
) -> list[tuple[int, dict]]:
    """Move a basis into `state`. Returns the features that ended, and how."""
    step = verdict.transition
    if basis.dim == 0:
        outcomes = _map_components(basis, previous, state.layer)
    else:
        mapped = _map_loops if basis.dim == 1 else _map_voids
        basis, outcomes = mapped(basis, previous.layer, step, state.layer)

    endings = []
    for number, outcome in outcomes.items():
        feature = features[number]
        bar = claims.claim(number, outcome.image)
        if bar is None and outcome.image:
            elder = claims.owners.get(outcome.image.bit_length() - 1)
            outcome = Outcome(fate="merged", into=elder)
        was, original = previous.bars[number], feature.born == features[0].born
        cause = None if bar is not None else _cause(feature, outcome, verdict, was, original)
        if cause is None:
            state.bars[number] = bar
        else:
            fate = outcome.fate or ("merged", "closed" if cause == "glue" else "cut")[basis.dim > 0]
            cause = cause if cause in step.kinds else None
            endings.append((number, {"ended_by": cause, "fate": fate, "merged_into": outcome.into}))
    if alive := basis.alive.intersection(state.bars):
        state.bases.append(replace(basis, alive=alive))
    return endings


def _cause(
    feature: Feature, outcome: Outcome, verdict: Verdict, was: int | None, original: bool
) -> str | None:
    """What ended a feature that does not show in this layer, or None if it is only hidden."""
    step, pairs = verdict
    if outcome.fate == "cut":
        return "cut"
    glued = np.isin(feature.rows, step.glued).any()
    if glued and feature.dim == 0 and pairs is not None:
        # Glue within a component joins it to no other, and does not end it.
        glued = np.not_equal(*np.isin(pairs, feature.rows).T).any()
        if not glued:
            return None
    if glued:
        return "glue"
    # What no cut or glue made was never more than an effect of the sample's spacing.
    fleeting = feature.born_by in ("squeeze", "stretch") or (
        feature.born_by is None and not original
    )
    if fleeting or (outcome.fate is not None and was is not None and not step.one_to_one):
        return "squeeze" if outcome.fate else "stretch"
    return None


def _map_components(basis: _Basis, previous: _State, layer: Skeleton) -> dict[int, Outcome]:
    groups, overlap = carry_components(basis.layer, layer)
    onward = carry_components(previous.layer, layer)[1]
    eldest: dict[int, int] = {}
    outcomes = {}
    for number, column in zip(basis.members, basis.columns, strict=True):
        elder = eldest.setdefault(groups[column], number)
        if number not in basis.alive:
            continue
        if elder != number:
            outcomes[number] = Outcome(fate="merged", into=elder)
            continue
        # Of a component that was cut, the largest part carries on its name, then and from then on.
        was = previous.bars[number]
        shares = overlap[column] if was is None else onward[was]
        outcomes[number] = Outcome(int(shares.any()) << int(shares.argmax()))
    return outcomes


def _map_loops(
    basis: _Basis, source: Skeleton, step: Transition, layer: Skeleton
) -> tuple[_Basis, dict[int, Outcome]]:
    old, width = basis.layer, len(basis.members)
    cocycles = old.reading.cocycles[:, basis.columns]
    joined, carried = layer.carry(old.pairs)
    uncut = set(range(width))
    if len(step.torn):
        at_a_tear = np.isin(old.pairs, step.torn).any(axis=0)
        broke = ~joined & (at_a_tear | source.carry(old.pairs)[0])
        basis = replace(basis, whole=basis.whole & ~broke)
        uncut = set(echelon(a for a, _ in carry_loops(old, cocycles, carried, basis.whole)))

    classes = carry_loops(old, cocycles, carried, basis.whole & joined)
    wanted = {bit for bit in uncut if basis.members[bit] in basis.alive}
    if wanted - echelon(a for a, _ in classes).keys():
        # Where the image is denser, an edge spans several of the new ones. A short path stands in.
        apart = np.flatnonzero(basis.whole & ~joined)
        joined[apart], carried[apart] = layer.carry(old.pairs[:, apart], DETOUR)
        classes = carry_loops(old, cocycles, carried, basis.whole & joined)

    outcomes = cycle_outcomes(classes, basis.members, uncut, layer.sizes[1])
    return basis, {number: outcomes[number] for number in basis.members if number in basis.alive}


def _map_voids(
    basis: _Basis, source: Skeleton, step: Transition, layer: Skeleton
) -> tuple[_Basis, dict[int, Outcome]]:
    old = basis.layer
    if len(step.torn):
        pairs = old.coarse_pairs
        at_a_tear = np.isin(pairs, step.torn).any(axis=0)
        broke = ~layer.carry(pairs, _COARSE)[0] & (at_a_tear | source.carry(pairs, _COARSE)[0])
        short = old.coarse.voids.edges.lengths <= old.reading.barcode.scale
        basis = replace(basis, whole=basis.whole & short & ~broke)
    classes = carry_voids(old, basis.columns, basis.whole, layer)
    uncut = set(echelon(a for a, _ in classes))
    shown = len(layer.coarse.voids.surfaces)
    width = max((b for _, b in classes), default=0).bit_length()
    outcomes = cycle_outcomes(classes, basis.members, uncut, width)
    return basis, {
        number: outcome._replace(image=outcome.image & ~(-1 << shown))
        for number, outcome in outcomes.items()
        if number in basis.alive
    }


def _start_features(
    name: str, step: Transition, state: _State, claims: Claims, features: list[Feature]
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
        elif dim == 1:
            rows, cycle = layer.loop(column)
        else:
            rows, cycle = layer.void(column), np.empty(0, np.int64)
        claims.owners[column] = number = len(features)
        state.bars[number] = bar
        features.append(Feature(number, dim, rows, cycle, name, _origin(dim, rows, step)))
    if len(features) > first:
        columns = sorted(claims.owners, key=claims.owners.__getitem__)
        members = [claims.owners[column] for column in columns]
        pairs = layer.coarse_pairs if dim == 2 else layer.pairs
        born, whole = frozenset(range(first, len(features))), np.ones(pairs.shape[1], bool)
        state.bases.append(_Basis(dim, layer, members, columns, born, whole))


def _origin(dim: int, rows: np.ndarray, step: Transition) -> str | None:
    if step.source is None:
        return None
    evidence = {"glue": step.glued, "squeeze": step.squeezed, "cut": step.torn}
    for kind in ("glue", "squeeze", "cut") if dim else ("cut",):
        if len(evidence[kind]) and (dim == 0 or np.isin(rows, evidence[kind]).any()):
            return kind
    kinds = ("squeeze", "stretch") if dim else ("stretch",)
    return next((kind for kind in kinds if kind in step.kinds), None)
