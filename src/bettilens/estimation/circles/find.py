"""From rows to circles: the points that are searched, and each row's place on what is found."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bettilens.estimation.circles.circle import Circle, Ring
from bettilens.estimation.circles.search import WIDTHS, search
from bettilens.estimation.circles.significance import LEAST_POINTS
from bettilens.geometry.axes import principal_axes
from bettilens.geometry.distances import magnitude
from bettilens.geometry.sampling import distinct_rows, spread_out

MOST_POINTS = 2000  # the search uses a sample of this many
_FAINTEST = 1e-6  # of the largest deviation; a component below it is rounding
_MOST_PRODUCTS = 500  # rows, up to which all their inner products are the cheaper way
_Map = Callable[[np.ndarray], np.ndarray]


def circles_of(points: np.ndarray, means: np.ndarray | None = None) -> list[Circle]:
    """The circles among finite rows, or else among the `means` of their classes, strongest first.

    With means, `order` lists their positions. Each circle is turned so that the first row or mean
    is at angle 0, and mirrored so that the next ones tend to follow it.
    """
    searched = points if means is None else means
    distinct = distinct_rows(searched)[0]
    sample = searched[distinct[spread_out(len(distinct), MOST_POINTS)]]
    if len(sample) < LEAST_POINTS or points.shape[1] < 2:
        return []
    centred, origin, unit = _centred(sample)
    white, deviations, to_layer = _components(centred)
    if len(deviations) < 2 or len(centred) < LEAST_POINTS:
        return []

    circles = []
    for fit, p_value in search(white, deviations):
        normals = to_layer(_pairs(np.pad(fit.weights, (0, len(deviations) - fit.width))))
        explained = np.square(deviations[: fit.width, None] * fit.frame).sum()
        share = float(explained * len(centred) / np.vdot(centred, centred))
        places = _project(searched, origin, normals / unit) + fit.offset
        rows = places if means is None else _project(points, origin, normals / unit) + fit.offset
        upright = _upright(places)
        circle = Circle(_pairs(upright(rows)), np.linalg.qr(normals)[0].T, min(share, 1.0), p_value)
        if means is not None:
            order = np.argsort((np.angle(upright(places)) + 1e-9) % (2 * np.pi), kind="stable")
            circle = replace(circle, order=order.tolist(), centres=_pairs(upright(places))[order])
        circles.append(circle)
    return sorted(circles, key=lambda circle: -circle.share)


def class_rings(layer: np.ndarray, spans: list[slice], rows: np.ndarray) -> tuple[Ring, ...]:
    """The rings on which the classes lie, strongest first.

    Each class is a span of the layer's rows, whose numbers in the user's data are `rows`. Those
    decide only where each order starts, and its direction.
    """
    if len(spans) < LEAST_POINTS:
        return ()
    listed = np.argsort([rows[span].min() for span in spans])
    means = np.array([layer[spans[i]].mean(axis=0, dtype=np.float64) for i in listed])
    rings = []
    for circle in circles_of(layer, means):
        order, coordinates = listed[circle.order], circle.coordinates.astype(np.float32)
        centres = np.asarray(circle.centres)[np.argsort(order)]
        rings.append(Ring(order, centres, coordinates, circle.p_value, circle.share))
    return tuple(rings)


def _centred(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The rows about their mean, in a unit near their size, without those far from all others."""
    unit = magnitude(sample)
    centred = np.divide(sample, unit, dtype=np.float64)
    origin = np.zeros(sample.shape[1])

    def centre_on(rows: np.ndarray) -> np.ndarray:
        mean = rows @ centred / rows.sum()
        origin[:] += mean
        centred[:] -= mean
        return np.sqrt(np.einsum("ij,ij->i", centred, centred))

    radii = centre_on(np.ones(len(sample), bool))
    radii = centre_on(radii <= np.quantile(radii, 0.75))  # far rows have no say in who is far
    centre_on(near := radii <= 3 * np.quantile(radii, 0.75))
    return centred if near.all() else centred[near], origin * unit, unit


def _components(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray, _Map]:
    """The leading whitened components and their deviations.

    With them comes the map from weights on the components to weights on the layer's columns.
    """
    n, width = centred.shape
    if wide := n <= min(width, _MOST_PRODUCTS):  # then the axes themselves are never formed
        squares, vectors = np.linalg.eigh(centred @ centred.T)
        lengths, vectors = np.sqrt(squares[::-1].clip(0)), vectors[:, ::-1]
    else:
        axes = principal_axes(centred, WIDTHS[-1])[1]
        # Whitening the scores once more makes up for axes that are only approximate.
        vectors, lengths, turn = np.linalg.svd(centred @ axes, full_matrices=False)
    rank = min(np.count_nonzero(lengths > _FAINTEST * lengths[0]), n - 1, WIDTHS[-1])
    white, deviations = vectors[:, :rank] * np.sqrt(n), lengths[:rank] / np.sqrt(n)

    def to_layer(weights: np.ndarray) -> np.ndarray:
        if wide:
            return centred.T @ (white / deviations**2 @ weights) / n
        return axes @ (turn[:rank].T / deviations @ weights)

    return white, deviations, to_layer


def _project(points: np.ndarray, origin: np.ndarray, normals: np.ndarray) -> np.ndarray:
    parts = np.array_split(points, min(1 + points.size // (1 << 20), len(points)))
    return np.concatenate([(part - origin) @ normals for part in parts]) @ [1, 1j]


def _upright(places: np.ndarray) -> _Map:
    mirrored = np.sum((places[1:] * places[:-1].conj()).imag) < 0
    turn = np.exp(-1j * np.angle(places[0]))
    return lambda z: (z * turn).conj() if mirrored else z * turn


def _pairs(places: np.ndarray) -> np.ndarray:
    return np.c_[places.real, places.imag]
