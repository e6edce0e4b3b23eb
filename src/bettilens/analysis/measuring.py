"""The measures of one layer, which depend on nothing else in the report."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bettilens.estimation.clusters import Peaks, find_clusters
from bettilens.estimation.measures import SEPARATION_SAMPLE, dimension, separation
from bettilens.estimation.overlap import Overlap, find_overlap
from bettilens.geometry.distances import magnitude
from bettilens.geometry.sampling import distinct_rows, spread_out
from bettilens.geometry.sketch import narrowed

MOST_OVERLAP_CLASSES = 1000  # the pairs of more would take gigabytes


class Measures(NamedTuple):
    """The lists have an entry for each class. A separation comes with its error."""

    dimensions: list[float]
    peaks: list[Peaks]
    separations: list[tuple[float, float]]
    overlap: Overlap | None


def measure(layer: np.ndarray, spans: list[slice]) -> Measures:
    """The measures of the classes, whose rows are `layer[span]` for each of the `spans`."""
    points = narrowed(layer)
    dimensions, peaks, orders = [], [], []
    for span in spans:
        # This layer's own values put the rows in order, so that no other layer picks the sample.
        first, place = distinct_rows(points[span])
        dimensions.append(dimension(points[span][first]))
        peaks.append(find_clusters(points[span]))
        orders.append(span.start + _shuffled(place))
    order = np.concatenate(orders)
    points = points[order]
    points /= points.dtype.type(magnitude(points))
    separations = [_separation(points, span) for span in spans]
    if len(spans) > MOST_OVERLAP_CLASSES:
        return Measures(dimensions, peaks, separations, None)
    found, back = find_overlap([points[span] for span in spans]), np.argsort(order)
    overlap = replace(
        found, rows=found.rows[back], row_errors=found.row_errors[back], among=found.among[back]
    )
    return Measures(dimensions, peaks, separations, overlap)


def _separation(points: np.ndarray, span: slice) -> tuple[float, float]:
    size = span.stop - span.start
    count = min(size - 1, len(points) - size, SEPARATION_SAMPLE)
    others = spread_out(len(points) - size, count)
    others += size * (others >= span.start)
    return separation(points[span][: count + 1], points[others])


def _shuffled(place: np.ndarray) -> np.ndarray:
    """Rows in an order as good as random, given their places among the distinct ones.

    Equal rows are spread out, or a sample from the front could hold nothing else.
    """
    return np.argsort(place, kind="stable")[np.random.default_rng(0).permutation(len(place))]
