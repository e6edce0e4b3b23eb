"""The topology of each class in each layer, what each step did to it, and its features."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bettilens._util.parallel import run_all
from bettilens.analysis.listing import listed_feature, listed_transition
from bettilens.estimation.neighbourhoods import HIGH_DIMENSION_POINTS
from bettilens.estimation.reading import VOID_POINTS, Reading, reading
from bettilens.representations import Representations
from bettilens.results.report import Settings
from bettilens.steps.evidence import examine
from bettilens.steps.mixing import mixed_rows
from bettilens.steps.records import Shape, Transition
from bettilens.steps.step import Step
from bettilens.tracking.feature import Feature
from bettilens.tracking.follow import follow


class Topology(NamedTuple):
    """Each dict has a list for each listed layer, with an entry for each class.

    Transitions and features are in the user's row numbers, and readings in those of their class.
    """

    readings: dict[str, list[Reading]]
    shapes: dict[str, list[Shape | None]]
    transitions: dict[str, list[Transition]]
    stories: tuple[tuple[Feature, ...], ...]
    notes: list[str]


def find_topology(
    given: Representations,
    rows: np.ndarray,
    spans: list[slice],
    settings: Settings,
    n_jobs: int | None,
) -> Topology:
    """The topology of the classes, whose row numbers are `rows[span]` for each of the `spans`."""
    names = list(given.arrays)
    # Jobs come from generators, so that only the layers being worked on are held twice.
    clouds = (
        (given.arrays[name][rows[span]], settings.maxdim, settings.metric, settings.scale)
        for name in names
        for span in spans
    )
    found = iter(run_all(reading, clouds, n_jobs, "reading layers", len(names) * len(spans)))
    readings = {name: [next(found) for _ in spans] for name in names}

    def side(name: str | None) -> _Side | None:
        return None if name is None else _Side(name, given.arrays[name][rows], readings[name])

    ends = ((side(given.sources.get(name)), side(name), spans) for name in names)
    examined = run_all(_examine_layer, ends, n_jobs, "examining steps", len(names))
    steps = [dict(zip(names, own, strict=True)) for own in zip(*examined, strict=True)]
    paths = [({name: readings[name][i] for name in names}, own) for i, own in enumerate(steps)]
    stories = run_all(follow, paths, n_jobs, "following features")
    return Topology(
        {name: readings[name] for name in given},
        {name: [None] * len(spans) for name in given},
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
        _notes(settings, [readings[name] for name in given]),
    )


class _Side(NamedTuple):
    """One end of a step: the chosen rows of a layer, and each class's reading of them."""

    name: str
    points: np.ndarray
    readings: list[Reading]


def _examine_layer(before: _Side | None, after: _Side, spans: list[slice]) -> list[Transition]:
    if before is None:
        return [Transition()] * len(spans)
    step = Step(before.points, after.points)
    sizes = [span.stop - span.start for span in spans]
    mixed = mixed_rows(step, np.repeat(np.arange(len(spans)), sizes))
    return [
        replace(
            examine(step, span, old, new),
            source=before.name,
            mixed=mixed[(span.start <= mixed) & (mixed < span.stop)] - span.start,
        )
        for span, old, new in zip(spans, before.readings, after.readings, strict=True)
    ]


def _notes(settings: Settings, layers: list[list[Reading]]) -> list[str]:
    sampled = sum(any(each.neighbourhoods.sampled for each in layer) for layer in layers)
    voids = f", its voids from {VOID_POINTS}" if settings.maxdim == 2 else ""
    note = (
        f"In {sampled} of the layers a class had a high local dimension, and was read from a "
        f"sample of at most {HIGH_DIMENSION_POINTS:,} points{voids}."
    )
    return [note] if sampled else []
