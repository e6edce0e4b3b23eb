"""A loop, a circle or a ring of classes, in the plane in which it was found."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from bettilens.estimation.circles.circle import Circle, Ring
from bettilens.plots import choice, keys
from bettilens.plots.clouds import MOST_POINTS, dot_size, draw_ring, draw_rows
from bettilens.plots.scene.marks import interleaved, spread
from bettilens.plots.scene.paints import angle_paint
from bettilens.plots.scene.scene import Color, Scene, loop_angles, value_paint
from bettilens.plots.scene.tracks import positions_of
from bettilens.plots.style import NOISE, panel, plain, styled
from bettilens.results.report import Report
from bettilens.tracking.feature import Feature

MOST_NAMES = 120
MOST_LEVEL = 14  # more names than this point away from the middle


@styled
def plot_circle(
    circle: Circle | Ring | Feature,
    report: Report | None = None,
    *,
    color: Color = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the rows in the plane in which a circle was found, with any classes joined in order.

    Args:
        circle: One of `find_circles(...)`, of `report.rings(layer)`, or a loop of
            `report.features(label)`.
        report: The report that holds it. A ring needs this, and so does a `color` given by name.
        color: As in `plot_layers`. By default the angle; on a ring, that of the row's class.
        ax: Draw into this Axes.
    """
    names: Sequence[Any] = ()
    centres, layer = np.empty((0, 2)), ""
    if isinstance(circle, Feature):
        rows, angles = loop_angles(circle)
        points = np.asarray(circle.view) - np.mean(np.asarray(circle.view), axis=0)
        layer = str(circle.view_layer)
        title = f"{circle.name} in {plain(layer, 40)}"
    elif isinstance(circle, Ring):
        if report is None:
            raise TypeError("a ring needs its report: plot_circle(ring, report)")
        layer = _layer_of(circle, choice.check_report(report))
        rows, points = report.rows, circle.coordinates
        names, centres = [report.classes[i] for i in circle.order], circle.centres[circle.order]
        angles = np.arctan2(*circle.centres.T[::-1])[report.row_classes]
        title = f"{plain(layer, 40)}\n{_strength(circle, True)}"
    elif isinstance(circle, Circle):
        points, angles, rows = circle.coordinates, circle.angles, np.arange(len(circle.coordinates))
        if circle.order is not None and circle.centres is not None:
            names, centres = circle.order, circle.centres
        title = _strength(circle, bool(names))
    else:
        raise TypeError(f"expected a circle, a ring or a loop; got {type(circle).__name__}")

    positions = np.arange(len(rows))
    if color is None:
        paint = angle_paint("angle", angles)
    elif report is None or isinstance(circle, Circle):
        paint = value_paint(color, rows, len(rows) if isinstance(circle, Circle) else None)
    else:
        paint = Scene(choice.check_report(report)).paint(color)
        positions = positions_of(report.rows, rows)

    figure, ax = panel(ax, 3.8 + 1.2 * bool(paint.names), 4.3)
    drawn = interleaved(spread(np.arange(len(rows)), MOST_POINTS))
    reach = np.hypot(*points[drawn].T.astype(float)).max() or 1.0
    codes = paint.codes(layer)[positions][drawn]
    draw_rows(ax, points[drawn] / reach, codes, paint.together, dot_size(len(drawn)))
    draw_ring(
        ax, centres / reach, on_top=len(rows) > len(centres)
    )  # a lone row is its class's mean
    edge = _draw_names(ax, centres / reach, names) if 0 < len(names) <= MOST_NAMES else 1.05
    ax.set(xlim=(-edge, edge), ylim=(-edge, edge), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    ax.set_title(title, fontsize=8.5)
    if color is not None or not names:  # otherwise the names are the key
        keys.draw_beside(ax, keys.paint_key(paint, codes.tolist(), True), paint, 0.06)
    return figure


def _layer_of(ring: Ring, report: Report) -> str:
    for layer, rings in (report.class_rings or {}).items():
        if ring in rings:
            return layer
    raise ValueError("the ring is not one of this report's")


def _strength(circle: Circle | Ring, of_classes: bool) -> str:
    whose = " between classes" * of_classes
    return f"{circle.share:.0%} of the variance{whose}, p = {circle.p_value:.1g}"


def _draw_names(ax: Axes, centres: np.ndarray, names: Sequence[Any]) -> float:
    """Name the classes outside all rows, and return how far the panel must reach to hold them."""
    texts, level = [plain(name, 16) for name in names], len(names) <= MOST_LEVEL
    angles = _spaced(np.arctan2(centres[:, 1], centres[:, 0]), 0.3 if level else 0.09)
    ends = 1.05 * np.column_stack([np.cos(angles), np.sin(angles)])
    leaders = list(np.stack([centres, ends], axis=1))
    ax.add_collection(LineCollection(leaders, colors=NOISE, lw=0.5, zorder=1), autolim=False)
    for text, angle, (x, y) in zip(texts, angles, 1.02 * ends, strict=True):
        look: dict[str, Any] = {"ha": "left" if x > 0 else "right", "va": "center", "fontsize": 6}
        if level:
            look |= {
                "va": "bottom" if y > 0.5 else "top" if y < -0.5 else "center",
                "fontsize": 7.5,
            }
            look |= {"ha": "center"} if abs(x) < 0.15 else {}
        else:
            look |= {"rotation": np.degrees(angle) + 180 * (x <= 0), "rotation_mode": "anchor"}
        ax.text(x, y, text, gid="names", **look)
    return 1.15 + 0.05 * max(map(len, texts))


def _spaced(angles: np.ndarray, gap: float) -> np.ndarray:
    """Angles that go once round, moved towards even spacing until they are `gap` apart."""
    steps, even = np.diff(angles, append=angles[0]) % (2 * np.pi), 2 * np.pi / len(angles)
    share = np.clip((gap - steps.min()) / max(even - steps.min(), 1e-9), 0, 1)
    moved = np.cumsum(np.r_[0, (steps + share * (even - steps))[:-1]])
    return moved + np.angle(np.exp(1j * (angles - moved)).sum())
