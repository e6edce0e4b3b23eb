"""From the arrays of a network's layers to a report."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bettilens._util.parallel import run_all
from bettilens.analysis.inputs import as_representations, check_values, choose_rows
from bettilens.analysis.labels import classes_of
from bettilens.analysis.listing import listed_sources
from bettilens.analysis.projection import align, project
from bettilens.analysis.topology import find_topology
from bettilens.estimation.measures import dimension_and_separation
from bettilens.estimation.reading import MAX_ROWS
from bettilens.results.report import Cell, Report, Settings

FIXED_SCALE_ROWS = 2000  # the exact barcode at a fixed scale grows with the square of the rows


def analyze_arrays(
    layers: Mapping[str, Any],
    labels: Any = None,
    *,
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
        maxdim: 0 for components, 1 for loops too, 2 for voids too.
        metric: As in `read`.
        scale: As in `read`.
        max_points: The most rows to read from each class. By default 30,000, or 2,000 at a fixed
            scale. The sample is the same for all layers, and the report says that it was taken.
        n_jobs: How many jobs run at once. By default, one for each core.
    """
    if max_points is None:
        max_points = MAX_ROWS if scale is None else FIXED_SCALE_ROWS
    settings = Settings(maxdim, metric, scale, max_points)
    given = as_representations(layers)
    first = next(iter(given.arrays.values()))
    classes, numbers = classes_of(given.labels if labels is None else labels, len(first))
    check_values(given, classes, numbers, settings.max_points)
    rows, spans = choose_rows(first, numbers, settings.max_points)

    topology = find_topology(given, rows, spans, settings, n_jobs)
    jobs = ((given[name][rows], spans) for name in given)
    measured = dict(
        zip(given, run_all(_measure, jobs, n_jobs, "measuring", len(given)), strict=True)
    )

    sources = listed_sources(given)
    drawn: dict[str, np.ndarray] = {}
    for name, (_, cloud) in measured.items():
        projected = given[name].shape[1] > 3
        drawn[name] = align(cloud, drawn[sources[name]]) if projected and name in sources else cloud
    return Report(
        settings=settings,
        classes=classes,
        class_sizes=np.bincount(numbers).tolist(),
        widths={name: int(given.sketched.get(name) or given[name].shape[1]) for name in given},
        sources=sources,
        cells={
            name: tuple(
                Cell(
                    topology.readings[name][i].barcode,
                    topology.transitions[name][i],
                    *measures,
                    topology.shapes[name][i],
                )
                for i, measures in enumerate(measured[name][0])
            )
            for name in given
        },
        stories=topology.stories,
        rows=rows,
        row_classes=numbers[rows],
        clouds=drawn,
        notes=(*given.notes, *_notes(len(first), len(rows), settings), *topology.notes),
    )


def _measure(layer: np.ndarray, spans: list[slice]) -> tuple[list[tuple[float, float]], np.ndarray]:
    """Each class's measures in a layer, and the layer's projection."""
    return [dimension_and_separation(layer, span) for span in spans], project(layer)


def _notes(n: int, used: int, settings: Settings) -> list[str]:
    note = (
        f"Read from a sample of {used:,} of the {n:,} rows, at most {settings.max_points:,} "
        "of each class, the same in every layer."
    )
    return [note] if used < n else []
