"""What became of each feature and cluster, layer by layer, and what each unit did to them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from bettilens.plots.scene.tracks import Tracks
from bettilens.plots.scene.words import counted, several
from bettilens.plots.style import FEATURES, colour
from bettilens.results.findings import layer_name
from bettilens.results.report import Report
from bettilens.steps.records import Transition, Unit
from bettilens.tracking.feature import NOUNS, Feature

Event = tuple[str, str]  # a layer, and a sentence on what happened there

_DID = {"glue": "glued", "squeeze": "squeezed", "cut": "cut", "stretch": "stretched"}
_DOES = {
    "flat": "is flat {}",
    "fold": "folds at",
    "constant": "is always",
    "jump": "jumps at",
    "steep": "is steepest at",
}


@dataclass(frozen=True)
class Part:
    """A feature or a cluster of a class, which a reader can follow through the layers.

    Attributes:
        kind: `"feature"` or `"cluster"`.
        statuses: For each layer `"shown"`, `"hidden"` (alive without a bar), `"before"` or
            `"after"`.
        rows: For each layer its rows' positions; where it is not alive, as in `Tracks.held`.
    """

    name: str
    kind: str
    colour: str
    story: list[Event]
    statuses: list[str]
    rows: list[np.ndarray]


def feature_parts(tracks: Tracks) -> list[Part]:
    layers = tracks.report.layers
    parts = []
    for feature, tint in zip(tracks.features, tracks.colours, strict=True):
        alive = {name: "hidden" if bar is None else "shown" for name, bar in feature.bars.items()}
        statuses = _statuses(layers, feature.born, alive)
        story = [_birth(tracks, feature), *_changes(tracks, feature)]
        for first, where in _runs(layers, statuses, "hidden"):
            story.append((first, f"It is alive {where}, but the distances there do not show it."))
        story.sort(key=lambda event: layers.index(event[0]))
        story.append(_ending(tracks, feature))
        rows = [tracks.held(feature, layer) for layer in layers]
        parts.append(Part(feature.name, "feature", tint, story, statuses, rows))
    return parts


def cluster_parts(report: Report, label: Any) -> list[Part]:
    """A class's clusters; none if it never has more than one."""
    stories, layers = report.cluster_stories(label), report.layers
    members = np.flatnonzero(report.row_classes == report.class_index(label))
    parts = []
    for story in stories if len(stories) > 1 else ():
        held = {
            layer: members[report.peaks(layer, label).members == position]
            for layer, position in story.positions.items()
        }
        rows = [held[story.born]]
        for layer in layers:
            rows.append(held.get(layer, rows[-1]))
        origin = (
            "is in" if story.split_from is None else f"parts from cluster {story.split_from} in"
        )
        events = [(story.born, f"It {origin} {story.born}, with {counted(len(rows[0]))}.")]
        if story.ended:
            other = "the rest" if story.merged_into is None else f"cluster {story.merged_into}"
            events.append((story.ended, f"It joins {other} in {story.ended}."))
        statuses = _statuses(layers, story.born, dict.fromkeys(held, "shown"))
        last = layers.index(list(held)[-1])
        for first, where in _runs(layers[:last], statuses[:last], "after"):
            events.insert(len(events) - bool(story.ended), (first, f"It is not apart {where}."))
        tint = colour(story.number, FEATURES)
        parts.append(Part(f"cluster {story.number}", "cluster", tint, events, statuses, rows[1:]))
    return parts


def unit_sentences(tracks: Tracks, layer: str) -> list[tuple[str, np.ndarray | None]]:
    """What each unit of a step did, with the positions of its rows if the report has them."""
    told: list[tuple[str, np.ndarray | None]] = []
    for unit in _units(tracks.report.transition(layer, tracks.label)):
        cuts = _cuts(unit)
        does = _DOES[unit.kind].format("below" if unit.below else "above")
        text = f"Unit {unit.index} {does} {unit.at}. It {'tore' if cuts else 'glued'} "
        text += f"{counted(unit.count, 'pair')} of rows"
        if unit.rows is None or not len(unit.rows):
            told.append((f"{text}.", None))
            continue
        homes = sorted(tracks.holders(tracks.report.sources[layer], np.asarray(unit.rows)))
        text += f" in {several('component', homes, len(homes))}" if homes else ""
        for dim in (1, 2):
            if own := [f.number for f in _ended_cycles(tracks, layer, unit) if f.dim == dim]:
                text += f", {'and cut' if cuts else 'on'} {several(NOUNS[dim], own, len(own))}"
        told.append((f"{text}.", tracks.positions(np.asarray(unit.rows))))
    return told


def _units(step: Transition) -> tuple[Unit, ...]:
    return (*(step.before.units if step.before else ()), *step.units)


def _cuts(unit: Unit) -> bool:
    return unit.kind in ("jump", "steep")


def _ended_cycles(tracks: Tracks, layer: str, unit: Unit) -> list[Feature]:
    """The loops and voids through a unit's rows that its kind of step ended here."""
    ending = (layer, "cut" if _cuts(unit) else "glue")
    return [
        feature
        for feature in tracks.features
        if feature.dim and (feature.ended, feature.ended_by) == ending and unit.rows is not None
        if np.isin(unit.rows, feature.rows).any()
    ]


def _statuses(layers: list[str], born: str, alive: dict[str, str]) -> list[str]:
    birth = layers.index(born)
    return [alive.get(name, "before" if i < birth else "after") for i, name in enumerate(layers)]


def _did(layer: str, kind: str | None, otherwise: str) -> str:
    return f"{_subject(layer)} {_DID.get(kind or '', otherwise)}"


def _subject(layer: str) -> str:
    return layer if layer_name(layer) == layer else f"Layer {layer}"


def _birth(tracks: Tracks, feature: Feature) -> Event:
    layer, parent = feature.born, tracks.parents.get(feature.number)
    rows = counted(len(tracks.held(feature, layer)))
    size = f"{('with', 'along', 'enclosed by')[feature.dim]} {rows}"
    if layer not in tracks.report.sources:
        return layer, f"It is in {layer}, {size}."
    if parent is not None:
        did = _did(layer, feature.born_by, "split")
        return layer, f"{did} it off component {parent}, {size}."
    cause = f" by a {feature.born_by}" if feature.born_by in _DID else ""
    return layer, f"{_subject(layer)} made it{cause}, {size}."


def _changes(tracks: Tracks, feature: Feature) -> Iterator[Event]:
    """The layers in which a component lost or gained others, with what it then holds."""
    clauses: dict[str, dict[tuple[str | None, str], list[int]]] = {}
    for other in tracks.features if feature.dim == 0 else ():
        if tracks.parents.get(other.number) == feature.number:
            change = other.born_by, "off"
            clauses.setdefault(other.born, {}).setdefault(change, []).append(other.number)
        if other.dim == 0 and other.ended and other.merged_into == feature.number:
            change = other.ended_by, "onto"
            clauses.setdefault(other.ended, {}).setdefault(change, []).append(other.number)
    for layer, changes in clauses.items():
        done = " and ".join(
            f"{_DID.get(kind or '', 'moved')} {several('component', numbers)} {way} it"
            for (kind, way), numbers in changes.items()
        )
        holds = f", so that it holds {counted(len(tracks.held(feature, layer)))}"
        yield layer, f"{_subject(layer)} {done}{holds * (layer in feature.bars)}."


def _runs(layers: list[str], statuses: list[str], wanted: str) -> Iterator[tuple[str, str]]:
    """Each run of layers with some status: its first layer, and the run in words."""
    for status, run in groupby(zip(statuses, layers, strict=True), key=lambda pair: pair[0]):
        first, *rest = (layer for _, layer in run)
        if status == wanted:
            yield first, f"from {first} to {rest[-1]}" if rest else f"in {first}"


def _ending(tracks: Tracks, feature: Feature) -> Event:
    if feature.ended is None:
        return max(feature.bars, key=tracks.report.layers.index), "No step ends it."
    layer, kind = feature.ended, feature.ended_by
    if feature.merged_into is not None:
        how = f" onto {tracks.features[feature.merged_into].name}"
    elif feature.fate == "merged":
        how = " onto another"
    else:
        how = " shut" if feature.fate == "closed" else " apart" * (kind != "cut")
    units = _units(tracks.report.transition(layer, tracks.label)) if feature.dim else ()
    own = {u.index for u in units if any(f is feature for f in _ended_cycles(tracks, layer, u))}
    by = f", at {several('unit', sorted(own), 12)}" if own else ""
    return layer, f"{_did(layer, kind, 'ended')} it{how * (kind in _DID)}{by}."
