"""The ways to look at a layer."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bettilens.plots.scene.tracks import positions_of
from bettilens.results.report import Report

# From a little above and to the side, so that units 0 and 1 point nearly as they do in a plane.
OBLIQUE = (-0.55, 0.4)


@dataclass(frozen=True)
class View:
    """Up to three coordinates for each row of a layer.

    Attributes:
        name: What the coordinates are. A name means the same in every layer.
        axes: The name of each coordinate.
        points: The rows, moved and scaled to lie between -1 and 1 undistorted, in three columns.
            A row that the view does not place is NaN.
        middle: The coordinates that were moved to 0.
        radius: The length that was scaled to 1.
        projected: Whether the layer has more to it than these coordinates.
        ring: In a ring's plane, the places of the class means once round it.
        order: And their positions in `report.classes`.
        loop: In a loop's plane, the loop's name.
        label: And the loop's class.
    """

    name: str
    axes: tuple[str, ...]
    points: np.ndarray
    middle: np.ndarray
    radius: float
    projected: bool
    ring: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    order: tuple[int, ...] = ()
    loop: str | None = None
    label: Any = None

    @property
    def facing(self) -> tuple[float, float]:
        """The turn and the tilt, in radians, at which the view is first seen."""
        return OBLIQUE if len(self.axes) == 3 and not self.projected else (0.0, 0.0)

    @property
    def zero(self) -> np.ndarray:
        """Where the coordinates' zero lies among the points."""
        return -self.middle / self.radius


def layer_views(report: Report, layer: str) -> list[View]:
    """The layer's own units or its principal axes, and then the planes of its rings and loops."""
    cloud, width = report.clouds[layer], report.widths[layer]
    names = [f"unit {i}" for i in range(min(width, 3))]
    if width > 3:
        names = [f"projected axis 1 (of {width:,} units)", "projected axis 2", "projected axis 3"]
    views = [_view("whole layer", names, cloud[:, : len(names)], width > 3)]
    if width <= 2:
        return views
    for i, ring in enumerate((report.class_rings or {}).get(layer, ())):
        view = _plane(f"ring {i + 1}" if i else "the ring", ring.coordinates)
        means = (ring.centres[ring.order] - view.middle[:2]) / view.radius
        views.append(replace(view, ring=means, order=tuple(ring.order.tolist())))
    for label in report.classes:
        for loop in report.features(label):
            if loop.view_layer == layer and loop.angle_rows is not None:
                places = np.full((len(cloud), 2), np.nan)
                places[positions_of(report.rows, loop.angle_rows)] = loop.view
                views.append(replace(_plane(loop.name, places), label=label, loop=loop.name))
    return views


def screen_axes(turn: float, tilt: float) -> np.ndarray:
    """The `(3, 2)` matrix that takes points to the picture."""
    across = [np.cos(turn), 0, np.sin(turn)]
    up = [np.sin(turn) * np.sin(tilt), np.cos(tilt), -np.cos(turn) * np.sin(tilt)]
    return np.transpose([across, up])


def _plane(of: str, places: np.ndarray) -> View:
    return _view(f"plane of {of}", [f"plane of {of}, axis 1", "axis 2"], places, True)


def _view(name: str, axes: list[str], cloud: np.ndarray, projected: bool) -> View:
    cloud = np.pad(cloud.astype(np.float64), [(0, 0), (0, 3 - cloud.shape[1])])
    low, high = np.nanmin(cloud, axis=0), np.nanmax(cloud, axis=0)
    middle = low / 2 + high / 2
    radius = float((high / 2 - low / 2).max() or np.abs(middle).max() or 1.0)
    return View(name, tuple(axes), (cloud - middle) / radius, middle, radius, projected)
