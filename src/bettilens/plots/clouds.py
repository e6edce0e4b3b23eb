"""One class in one layer as a picture: its rows, and where a step glued or tore them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patheffects import withStroke

from bettilens.plots.features import Colouring
from bettilens.plots.style import CUT, GLUE, INK, MUTED, RULE
from bettilens.results.report import Report

MOST_POINTS = 3000
MOST_TEARS = 60
OTHERS = "#D9DDE2"

# A view from above and a little to the side, so that units 0 and 1 point nearly as in a plane.
_TURN, _TILT = np.radians(20), np.radians(52)
_OBLIQUE = np.array(
    [
        [np.cos(_TURN), -np.sin(_TURN) * np.sin(_TILT)],
        [np.sin(_TURN), np.cos(_TURN) * np.sin(_TILT)],
        [0, np.cos(_TILT)],
    ]
)


def fitted(cloud: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A cloud moved and scaled to lie between -1 and 1 undistorted, and where its origin went."""
    low, high = cloud.min(axis=0), cloud.max(axis=0)
    middle, radius = low / 2 + high / 2, (high / 2 - low / 2).max() or 1.0
    return (cloud - middle) / radius, -middle / radius


def spread(items: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the items, evenly spaced."""
    return items[np.linspace(0, len(items) - 1, min(len(items), most)).astype(int)]


def draw_cloud(ax: Axes, report: Report, layer: str, label: object, colouring: Colouring) -> None:
    """Draw a class in its features' colours, over the other classes in grey."""
    points = _frame(ax, report.clouds[layer], report.widths[layer])
    step = report.transition(layer, label)
    dot = float(np.clip(42 / np.sqrt(len(colouring.members)), 1.7, 4.5))

    others = np.flatnonzero(report.row_classes != report.class_index(label))
    others = spread(others, MOST_POINTS // 2)
    ax.plot(*points[others].T, "o", ms=1.5, mew=0, color=OTHERS, gid="others")
    glued = points[colouring.places(step.glued)]
    ax.plot(*spread(glued, MOST_POINTS).T, "o", ms=dot + 4.5, mew=0, color=GLUE, gid="glued")

    shown = spread(colouring.members, MOST_POINTS)
    colours = to_rgba_array([*colouring.colours, MUTED])[colouring.owners(layer)[shown]]
    ax.scatter(points[shown, 0], points[shown, 1], s=dot**2, c=colours, lw=0, zorder=3, gid="rows")

    # A loop made on the way lies over older features, so it is traced and not painted.
    made = [f for f in colouring.features if f.dim and f.born_by and f.bars.get(layer) is not None]
    cycles = [points[colouring.places(np.r_[f.cycle, f.cycle[:1]])] for f in made]
    traces = [colouring.colours[f.number] for f in made]
    ax.add_collection(LineCollection(cycles, colors=traces, lw=0.7, zorder=4, gid="cycles"))
    tears = points[colouring.places(_distinct_tears(step.torn, points, colouring))]
    look = {"lw": 0.9, "ls": (0, (2, 1.2)) if step.jump is not False else (0, (1, 1.5))}
    ax.add_collection(LineCollection(list(tears), colors=CUT, zorder=5, gid="torn", **look))
    # A gap can be too small to see, or lie along the line of sight.
    ax.plot(*tears.mean(axis=1).T, "x", ms=3.5, mew=1, color=CUT, zorder=5, gid="tears")
    _mark_pile(ax, glued, len(colouring.members))


def _distinct_tears(torn: np.ndarray, points: np.ndarray, colouring: Colouring) -> np.ndarray:
    """One torn pair for each place in the picture, since one cut tears many neighbours."""
    middles = points[colouring.places(torn)].mean(axis=1)
    return spread(torn[np.unique(np.round(middles * 8), axis=0, return_index=True)[1]], MOST_TEARS)


def _mark_pile(ax: Axes, glued: np.ndarray, size: int) -> None:
    """Say how many rows lie on one point, where that would look like a single row."""
    spots, counts = np.unique(glued, axis=0, return_counts=True)
    if counts.max(initial=0) < max(0.05 * size, 3):
        return
    spot = spots[counts.argmax()]
    ax.plot(*spot, "o", ms=13, color=GLUE, mec=INK, mew=0.5, zorder=2.5, gid="pile")
    up = 1 if spot[1] < -0.75 else -1
    ax.annotate(
        f"{counts.max():,} rows\non one point",
        tuple(spot),
        (0, 9 * up),
        textcoords="offset points",
        ha="left" if spot[0] < -0.6 else "right" if spot[0] > 0.6 else "center",
        va="bottom" if up > 0 else "top",
        fontsize=6.5,
        zorder=6,
        path_effects=[withStroke(linewidth=2, foreground="white")],
    )


def _frame(ax: Axes, cloud: np.ndarray, width: int) -> np.ndarray:
    """Label a panel for a layer of some width, and return where each row lies in it."""
    view = _OBLIQUE if width == 3 else np.eye(cloud.shape[1], 2)
    points, origin = fitted(cloud @ view)
    ax.set(xlim=(-1.14, 1.14), ylim=(-1.14, 1.14), xticks=[], yticks=[])
    ax.spines[:].set(visible=True, color=RULE)
    names = {
        1: ("unit 0", ""),
        2: ("unit 0", "unit 1"),
        3: ("units 0, 1 and 2, seen obliquely", ""),
    }.get(width, (f"projected axis 1 (of {width:,} units)", "projected axis 2"))
    ax.set_xlabel(names[0], fontsize=6.5, color=MUTED, labelpad=1.5)
    ax.set_ylabel(names[1], fontsize=6.5, color=MUTED, labelpad=1.5)
    if width <= 3 and np.abs(origin).max() < 3:  # activations bend and jump at zero
        axes = [origin + np.outer([-6, 6], direction) for direction in view]
        ax.add_collection(LineCollection(axes, colors=RULE, lw=0.6, zorder=0))
    if width == 3:
        corner = np.array([-1.02, -0.98])
        ax.add_collection(
            LineCollection([[corner, corner + 0.22 * tip] for tip in view], colors=MUTED, lw=0.6)
        )
        for unit, tip in enumerate(view):
            x, y = corner + 0.22 * tip + 0.06 * tip / np.linalg.norm(tip)
            ax.text(x, y, str(unit), fontsize=5.5, color=MUTED, ha="center", va="center")
    return points
