"""From the arrays of a network's layers to a report."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from bettilens._util.parallel import run_all
from bettilens.analysis.inputs import (
    as_representations,
    check_values,
    choose_rows,
    originals_of,
    row_columns,
)
from bettilens.analysis.labels import classes_of, per_row
from bettilens.analysis.listing import listed_sources
from bettilens.analysis.measuring import MOST_OVERLAP_CLASSES, Measures, measure
from bettilens.analysis.projection import align, project
from bettilens.analysis.topology import Topology, find_topology
from bettilens.estimation.circles.circle import Ring
from bettilens.estimation.circles.find import class_rings
from bettilens.estimation.reading import MAX_ROWS
from bettilens.geometry.sampling import ChosenRows, Rows
from bettilens.geometry.sketch import WIDTH, narrowed
from bettilens.representations import Representations
from bettilens.results.metadata import Metadata
from bettilens.results.report import Cell, Report, Settings

FIXED_SCALE_ROWS = 2000  # the exact barcode at a fixed scale grows with the square of the rows


def analyze_arrays(
    layers: Mapping[str, Any],
    labels: Any = None,
    *,
    metadata: Metadata = None,
    maxdim: int = 1,
    metric: str = "auto",
    scale: float | None = None,
    max_points: int | None = None,
    n_jobs: int | None = None,
) -> Report:
    """Read the topology of each class in each layer, and follow it from layer to layer.

    Args:
        layers: Arrays by name, in depth order. Row i must be the same sample in all of them;
            further axes are flattened. `Representations` also say where each layer came from.
        labels: A class for each row: numbers, text, booleans or one-hot rows. Without labels
            there is one class, 0.
        metadata: What else is known of each row: a data frame, or a mapping from names to a value
            for each row, in the rows' order. The report then says what its clusters are made of.
        maxdim: 0 for components, 1 for loops too, 2 for voids too.
        metric: As in `read`.
        scale: As in `read`.
        max_points: The most rows to read from each class. By default 30,000, or 2,000 at a fixed
            scale. The sample is the same for all layers, and the report says that it was taken.
        n_jobs: How many cores to use: -1 is all, -2 all but one. By default all, unless a
            `joblib.parallel_config` says otherwise.
    """
    if max_points is None:
        max_points = MAX_ROWS if scale is None else FIXED_SCALE_ROWS
    settings = Settings(maxdim, metric, scale, max_points)
    given = as_representations(layers)
    first = next(iter(given.arrays.values()))
    labels = given.labels if labels is None else per_row(labels, given)
    classes, numbers = classes_of(labels, len(first))
    columns = row_columns(metadata, given, len(first))
    check_values(given, classes, numbers, settings.max_points)
    rows, spans = choose_rows(first, numbers, settings.max_points)

    topology = find_topology(given, rows, spans, settings, n_jobs)
    measured = _measure_layers(given, rows, spans, n_jobs)

    sources = listed_sources(given)
    drawn: dict[str, np.ndarray] = {}
    for name, (_, _, cloud) in measured.items():
        projected = given[name].shape[1] > 3
        drawn[name] = align(cloud, drawn[sources[name]]) if projected and name in sources else cloud
    return Report(
        settings=settings,
        classes=classes,
        class_sizes=np.bincount(numbers).tolist(),
        widths={name: int(given.sketched.get(name) or given[name].shape[1]) for name in given},
        sources=sources,
        cells={name: _cells(topology, name, own.measures) for name, own in measured.items()},
        stories=topology.stories,
        rows=rows,
        row_classes=numbers[rows],
        clouds=drawn,
        notes=(
            *given.notes,
            *_notes(len(first), len(rows), len(classes), settings),
            *topology.notes,
        ),
        overlaps={k: own.measures.overlap for k, own in measured.items() if own.measures.overlap},
        class_rings={name: own.rings for name, own in measured.items() if own.rings},
        metadata={name: column.at(rows) for name, column in columns.items()},
    )


class _Measured(NamedTuple):
    measures: Measures
    rings: tuple[Ring, ...]
    cloud: np.ndarray


def _measure_layers(
    given: Representations, rows: np.ndarray, spans: list[slice], n_jobs: int | None
) -> dict[str, _Measured]:
    originals = originals_of(given)
    names = list(dict.fromkeys(originals.values()))
    jobs = ((ChosenRows(given[name], rows), spans, rows) for name in names)
    found = dict(zip(names, run_all(_measure, jobs, n_jobs, "measuring", len(names)), strict=True))
    return {name: found[original] for name, original in originals.items()}


def _measure(chosen: Rows, spans: list[slice], rows: np.ndarray) -> _Measured:
    layer = narrowed(chosen) if chosen.shape[1] > 2 * WIDTH else chosen[:]
    return _Measured(measure(layer, spans), class_rings(layer, spans, rows), project(layer))


def _cells(topology: Topology, layer: str, measures: Measures) -> tuple[Cell, ...]:
    return tuple(
        Cell(
            barcode=topology.readings[layer][i].barcode,
            transition=topology.transitions[layer][i],
            shape=topology.shapes[layer][i],
            dimension=measures.dimensions[i],
            separation=separation,
            separation_error=error,
            peaks=measures.peaks[i],
        )
        for i, (separation, error) in enumerate(measures.separations)
    )


def _notes(n: int, used: int, classes: int, settings: Settings) -> Iterator[str]:
    if used < n:
        yield (
            f"Read from a sample of {used:,} of the {n:,} rows, at most {settings.max_points:,} "
            "of each class, the same in every layer."
        )
    if classes > MOST_OVERLAP_CLASSES:
        yield f"Overlap is measured for at most {MOST_OVERLAP_CLASSES:,} classes."
