"""The Betti numbers of a class in each layer, from the best evidence. See docs/steps.md."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bettilens.estimation.reading import Reading
from bettilens.estimation.scales import local_dimension
from bettilens.geometry.distances import cross_distances
from bettilens.geometry.sampling import distinct_rows, spread_out
from bettilens.steps.images.cover import input_nerve
from bettilens.steps.images.curves import find_polygon
from bettilens.steps.images.image import Evidence, Image
from bettilens.steps.images.patches import patch_images
from bettilens.steps.images.polygons import polygon_images
from bettilens.steps.program import Program
from bettilens.steps.records import Shape

MAX_DIMENSION = 4.5  # beyond this local dimension no sample of ours fills a class
_LEAST_POINTS = 8
_NEIGHBOURS = 8


class Shapes(NamedTuple):
    """One class through the layers.

    Attributes:
        shapes: Its numbers in each layer. There are none if the input has no resolved shape.
        images: Its image in the layers that have one, all of one kind.
        fallbacks: For each layer whose evidence is weaker than the input allows, what it is.
    """

    shapes: dict[str, Shape]
    images: dict[str, Image]
    fallbacks: dict[str, str]


def true_shapes(
    program: Program,
    nodes: dict[str, int],
    sources: dict[str, str],
    points: np.ndarray,
    readings: dict[str, Reading],
) -> Shapes:
    """The shapes of a class, given its rows as the model takes them and its reading in each layer.

    `nodes` has the layers that are nodes of the program, the input first.
    """
    first = readings[next(iter(nodes))]
    start = Shape.shown_by(first.barcode)
    filled = _dimension(points) <= MAX_DIMENSION
    if not filled and not (sum(start.betti) > 1 and all(start.confident)):
        return Shapes({}, {}, {})

    exact, estimated = _images(program, set(nodes.values()), points, first) if filled else ({}, {})
    shapes: dict[str, Shape] = {}
    fallbacks: dict[str, str] = {}
    for name, reading in readings.items():
        shown, source, node = (
            Shape.shown_by(reading.barcode),
            sources.get(name, ""),
            nodes.get(name),
        )
        known = source in nodes and node is not None
        steps = program.between(nodes[source], nodes[name]) if known else None
        if node in exact:
            shapes[name] = _like(shown, exact[node].shape)
            continue
        if steps is not None and all(map(program.embeds, steps)):
            evidence = "exact" if shapes[source].evidence == "exact" else "carried"
            shape = replace(shapes[source], evidence=evidence, sizes=())
        elif node and node in estimated:
            shape = replace(_like(shown, estimated[node].shape), evidence="estimated")
            fallbacks |= {name: "estimated"} if exact else {}
        else:
            shape = shown
            fallbacks |= {name: "read"} if node != 0 else {}
        shapes[name] = shape if steps is None else _possible(shape, shapes[source], program, steps)
    fullest = max(exact, estimated, key=len)
    images = {name: fullest[index].image for name, index in nodes.items() if index in fullest}
    return Shapes(shapes, images, fallbacks)


def _images(
    program: Program, targets: set[int], points: np.ndarray, reading: Reading
) -> tuple[dict[int, Evidence], dict[int, Evidence]]:
    """A class's images as a polygon, and where those do not reach every target, as patches."""
    if not program.affords(len(points), [0]):
        return {}, {}
    polygon = find_polygon(points, reading)
    exact = {} if polygon is None else polygon_images(program, points, polygon, targets)
    missing = any(program.affords(len(points), [index]) for index in targets - exact.keys() - {0})
    if not missing or (nerve := input_nerve(points, reading)) is None:
        return exact, {}
    return exact, patch_images(program, nerve, Shape.shown_by(reading.barcode), targets)


def _dimension(points: np.ndarray) -> float:
    """Levina and Bickel's local dimension, at the median of some points."""
    points = points[distinct_rows(points)[0]]
    if len(points) <= _LEAST_POINTS:
        return np.inf
    if points.shape[1] <= MAX_DIMENSION:
        return points.shape[1]
    distances = cross_distances(points[spread_out(len(points), 32)], points)
    return local_dimension(np.sort(distances, axis=1)[:, 1 : _NEIGHBOURS + 1])


def _like(shown: Shape, shape: Shape) -> Shape:
    """A shape with as many dimensions as were asked for. A curve's lacks voids, having none."""
    size = len(shown.betti)
    sizes = (*shape.sizes, np.empty(0))[:size] if shape.sizes else ()
    return Shape((*shape.betti, 0)[:size], (*shape.confident, True)[:size], shape.evidence, sizes)


def _possible(shape: Shape, source: Shape, program: Program, steps: list[int]) -> Shape:
    """A continuous step adds no component and a one-to-one step removes none, whatever is shown."""
    added = shape.betti[0] > source.betti[0] and all(program.nodes[i].continuous for i in steps)
    removed = shape.betti[0] < source.betti[0] and all(map(program.one_to_one, steps))
    if not (added or removed):
        return shape
    sure = source.confident[0] and source.betti[0] == 1
    rest = (False,) * (len(shape.betti) - 1)  # they were counted in the same false complex
    return Shape((source.betti[0], *shape.betti[1:]), (sure, *rest), "estimated")
