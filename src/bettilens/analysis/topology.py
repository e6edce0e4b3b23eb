"""The topology of each class in each layer, what each step did to it, and its features."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bettilens._util.parallel import run_all
from bettilens.analysis.inputs import originals_of
from bettilens.analysis.listing import listed_feature, listed_reading, listed_transition
from bettilens.analysis.steps import StepSource
from bettilens.estimation.reading import VOID_POINTS, Reading, reading
from bettilens.estimation.view import HIGH_DIMENSION_POINTS
from bettilens.representations import Representations
from bettilens.results.report import Settings
from bettilens.steps.evidence import Verdict, examine, witnesses
from bettilens.steps.images.image import Change
from bettilens.steps.known import KnownStep
from bettilens.steps.mixing import mixed_rows
from bettilens.steps.program import Program
from bettilens.steps.proven import examine_images
from bettilens.steps.records import Shape, Transition
from bettilens.steps.shapes import Shapes, true_shapes
from bettilens.steps.step import Step
from bettilens.tracking.angles import with_angles
from bettilens.tracking.feature import Feature
from bettilens.tracking.follow import follow
from bettilens.tracking.follow_images import follow_images

Readings = dict[str, Reading]


class Topology(NamedTuple):
    """Each dict has a list for each listed layer, with an entry for each class.

    Barcodes, transitions and features are in the user's row numbers. The rest of a reading is in
    those of its class.
    """

    readings: dict[str, list[Reading]]
    shapes: dict[str, list[Shape | None]]
    transitions: dict[str, list[Transition]]
    stories: tuple[tuple[Feature, ...], ...]
    notes: list[str]


class _Ends(NamedTuple):
    """One class on the two sides of a step. If it is `imaged` on both, `change` compares those."""

    before: Reading
    after: Reading
    imaged: bool
    change: Change | None


class _Class(NamedTuple):
    """One class in every array, unlisted ones included."""

    readings: Readings
    found: Shapes
    changes: dict[str, Change | None]

    def ends(self, name: str, given: Representations) -> _Ends:
        before = self.readings[given.sources.get(name, name)]
        return _Ends(before, self.readings[name], name in self.changes, self.changes.get(name))


def find_topology(
    given: Representations,
    rows: np.ndarray,
    spans: list[slice],
    settings: Settings,
    n_jobs: int | None,
) -> Topology:
    """The topology of the classes, whose row numbers are `rows[span]` for each of the `spans`."""
    names, source = list(given.arrays), StepSource(given, rows)
    originals = originals_of(given.arrays)
    distinct = list(dict.fromkeys(originals.values()))
    # Jobs come from generators, so that only the layers being worked on are held twice.
    clouds = (
        (given.arrays[name][rows[span]], settings.maxdim, settings.metric, settings.scale)
        for span in spans
        for name in distinct
    )
    found = iter(run_all(reading, clouds, n_jobs, "reading layers", len(distinct) * len(spans)))
    readings = [{name: next(found) for name in distinct} for _ in spans]
    readings = [{name: own[originals[name]] for name in names} for own in readings]

    classes = [_Class(own, Shapes({}, {}, {}), {}) for own in readings]
    # A metric or a scale of the user's own asks for that reading of each layer.
    if source.program and source.coordinates and settings.metric == "auto" and not settings.scale:
        shared = (source.program, source.nodes, given.sources)
        jobs = [
            (*shared, source.inputs[span], own) for span, own in zip(spans, readings, strict=True)
        ]
        classes = run_all(_through_the_model, jobs, n_jobs, "following the model")

    layers = (
        (
            source.step(name),
            given.sources.get(name),
            spans,
            [own.ends(name, given) for own in classes],
        )
        for name in names
    )
    examined = run_all(_examine, layers, n_jobs, "examining steps", len(names))
    verdicts = [dict(zip(names, own, strict=True)) for own in zip(*examined, strict=True)]
    steps = [{name: verdict.transition for name, verdict in own.items()} for own in verdicts]
    paths = [(*each, list(given)) for each in zip(classes, verdicts, strict=True)]
    stories = run_all(_follow, paths, n_jobs, "following features")
    return Topology(
        {
            name: [
                listed_reading(own[name], rows[span])
                for own, span in zip(readings, spans, strict=True)
            ]
            for name in given
        },
        {name: [own.found.shapes.get(name) for own in classes] for name in given},
        {
            name: [
                listed_transition(own, name, given, rows[span])
                for own, span in zip(steps, spans, strict=True)
            ]
            for name in given
        },
        tuple(
            tuple(listed_feature(feature, given, rows[span]) for feature in story)
            for story, span in zip(stories, spans, strict=True)
        ),
        _notes(settings, classes, list(given)),
    )


def _through_the_model(
    program: Program,
    nodes: dict[str, int],
    sources: dict[str, str],
    points: np.ndarray,
    readings: Readings,
) -> _Class:
    found = true_shapes(program, nodes, sources, points, readings)
    images, changes = found.images, {}
    for name, image in images.items():
        if (old := images.get(sources.get(name, name))) is not None:
            changes[name] = None if image is old else image.since(old)
    return _Class(readings, found, changes)


def _examine(
    step: Step | None, source: str | None, spans: list[slice], ends: list[_Ends]
) -> list[Verdict]:
    """The verdict for each class. Without a step there is none."""
    if step is None:
        nothing = Transition(source, rounded=np.empty(0, np.int64), witnesses=witnesses(()))
        return [Verdict(nothing)] * len(spans)
    mixed, found = mixed_rows(step, spans), []
    for span, (before, after, imaged, change) in zip(spans, ends, strict=True):
        if imaged and isinstance(step, KnownStep):
            own, pairs = examine_images(step, span, before, after, change), None
        else:
            own, pairs = examine(step, span, before, after)
        rows = mixed[(span.start <= mixed) & (mixed < span.stop)] - span.start
        found.append(Verdict(replace(own, source=source, mixed=rows), pairs))
    return found


def _follow(own: _Class, verdicts: dict[str, Verdict], listed: list[str]) -> list[Feature]:
    if own.changes.keys() == verdicts.keys():
        steps = {name: verdict.transition for name, verdict in verdicts.items()}
        features = follow_images(own.found.images, own.changes, own.readings, steps)
    else:
        features = follow(own.readings, verdicts)
    return with_angles(features, {name: own.readings[name] for name in listed})


def _notes(settings: Settings, classes: list[_Class], layers: list[str]) -> list[str]:
    notes = []
    if sampled := sum(
        any(own.readings[name].neighbourhoods.sampled for own in classes) for name in layers
    ):
        voids = f", its voids from {VOID_POINTS}" if settings.maxdim == 2 else ""
        notes.append(
            f"In {sampled} of the layers a class had a high local dimension, and was read from a "
            f"sample of at most {HIGH_DIMENSION_POINTS:,} points{voids}."
        )
    for fallback, instead in (
        ("estimated", "estimated from patches"),
        ("read", "read from distances"),
    ):
        past = [
            name
            for name in layers
            if any(own.found.fallbacks.get(name) == fallback for own in classes)
        ]
        if past:
            notes.append(
                f"In {len(past)} of the layers, first in {past[0]!r}, the model could not be "
                f"followed further or was past its budget, so numbers were {instead}."
            )
    return notes
