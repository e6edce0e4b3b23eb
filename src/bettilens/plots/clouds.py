"""Some classes in one layer as a picture: their rows, and where a step glued or tore them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from bettilens.plots.scene.marks import interleaved, spread
from bettilens.plots.scene.paints import Paint
from bettilens.plots.scene.scene import Scene
from bettilens.plots.scene.views import View, screen_axes
from bettilens.plots.style import CUT, GLUE, INK, MUTED, NOISE, OTHERS, RULE, UNPAINTED, plain

MOST_POINTS = 5000
EDGE = 1.16  # the points lie within 1 of a panel's middle, which leaves a margin for labels
TEAR: dict[str, Any] = {"marker": "X", "ms": 6, "mfc": CUT, "mec": "white", "mew": 0.4}
RING: dict[str, Any] = {"lw": 0.6, "marker": "o", "ms": 2, "ls": "-"}
PILE: dict[str, Any] = {"marker": "o", "ms": 11, "mfc": GLUE, "mec": INK, "mew": 0.6}


def draw_cloud(ax: Axes, scene: Scene, layer: str, labels: Sequence[Any], paint: Paint) -> None:
    """Draw some classes in colour over the others in grey."""
    view = scene.view(layer, labels)
    points = draw_frame(ax, view)
    own = np.isin(scene.report.row_classes, [scene.report.class_index(c) for c in labels])
    dot = dot_size(own.sum())
    marks = [scene.marks(layer, label) for label in labels]

    others = spread(np.flatnonzero(~own), MOST_POINTS // 2)
    ax.plot(*points[others].T, "o", ms=1.5, mew=0, color=OTHERS, gid="others")
    glued = spread(np.concatenate([each.glued for each in marks]), MOST_POINTS)
    ax.plot(*points[glued].T, "o", ms=dot + 4.5, mew=0, color=GLUE, gid="glued")
    piles = np.concatenate([each.pile[:1] for each in marks])
    ax.plot(*points[piles].T, ls="", zorder=2.5, gid="pile", **PILE)

    rows = interleaved(spread(np.flatnonzero(own), MOST_POINTS))
    colours = paint.colours if len(labels) == 1 else paint.together
    draw_rows(ax, points[rows], paint.codes(layer)[rows], colours, dot, paint.stacked)

    draw_ring(ax, view.ring)
    if len(labels) == 1 and paint.name == "feature":
        cycles = marks[0].cycles
        lines = [points[np.r_[cycle, cycle[0]]] for cycle in cycles.values()]
        tints = [scene.tracks(labels[0]).colours[loop] for loop in cycles]
        traces = LineCollection(lines, colors=tints, lw=1.1, zorder=4, gid="cycles")
        traces.set_path_effects([withStroke(linewidth=1.6, foreground="white")])
        ax.add_collection(traces, autolim=False)
    tears = points[np.concatenate([each.torn for each in marks])]
    look: dict[str, Any] = {"lw": 0.8, "ls": (0, (2, 1.2)), "zorder": 5, "gid": "torn"}
    ax.add_collection(LineCollection(list(tears), colors=CUT, **look), autolim=False)
    # A gap can be too small to see, or lie along the line of sight.
    ax.plot(*tears.mean(axis=1).T, ls="", zorder=5, gid="tears", **TEAR)


def draw_ring(ax: Axes, centres: np.ndarray, on_top: bool = True) -> None:
    """Join the means of a ring's classes, in order."""
    closed = np.concatenate([centres, centres[:1]])
    ax.plot(*closed.T, color=INK, zorder=4 if on_top else 2, gid="ring", **RING)


def dot_size(count: int) -> float:
    return float(np.clip(42 / np.sqrt(count), 1.7, 4.5))


def draw_rows(
    ax: Axes,
    points: np.ndarray,
    codes: np.ndarray,
    colours: Sequence[str],
    dot: float,
    stacked: bool = False,
) -> None:
    """Rows that have no colour go beneath the others."""
    order = np.argsort(codes if stacked else codes >= 0, kind="stable")
    tints = to_rgba_array([*colours, UNPAINTED])[codes[order]]
    ax.scatter(points[order, 0], points[order, 1], s=dot**2, c=tints, lw=0, zorder=3, gid="rows")


def draw_frame(ax: Axes, view: View) -> np.ndarray:
    """Give a panel the axes of a view, and return where each row lies in it."""
    onto = screen_axes(*view.facing)
    flat = view.points @ onto
    low, high = np.nanmin(flat, axis=0), np.nanmax(flat, axis=0)
    middle, radius = (low + high) / 2, (high - low).max() / 2 or 1.0
    zero = (view.zero @ onto - middle) / radius

    ax.set(xlim=(-EDGE, EDGE), ylim=(-EDGE, EDGE), xticks=[], yticks=[], aspect="equal")
    ax.spines[:].set(visible=True, color=RULE)
    names = [*view.axes, ""][:2]
    if any(view.facing):
        names = ["units 0, 1 and 2, seen obliquely", ""]
        _draw_tripod(ax, zero, onto)
    elif not view.projected:
        for axis in range(len(view.axes)):
            _draw_ticks(ax, axis, view.middle[axis], view.radius)
    ax.set_xlabel(plain(names[0]), fontsize=6.5, color=MUTED, labelpad=1.5)
    ax.set_ylabel(plain(names[1]), fontsize=6.5, color=MUTED, labelpad=1.5)
    return (flat - middle) / radius


def _draw_ticks(ax: Axes, axis: int, middle: float, radius: float) -> None:
    """Round values of a unit, and a line at zero, where activations bend and jump."""
    power = 10 ** np.floor(np.log10(radius))
    ends = (middle + np.array([-EDGE, EDGE]) * radius) / power
    values = power * np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(*ends))
    values = values[abs(values - middle) <= EDGE * radius]
    ruler = (ax.xaxis, ax.yaxis)[axis]
    texts = [f"{value + 0:.12g}" for value in values]
    kept = slice(None) if max(map(len, texts), default=0) < 8 else slice(1, None, 3)
    look: dict[str, Any] = {"rotation": 90, "va": "center"} if axis else {}
    ruler.set_ticks(((values - middle) / radius)[kept], texts[kept], **look)
    ruler.set_tick_params(labelsize=6, labelcolor=MUTED, length=1.5, pad=1)
    if abs(middle) <= EDGE * radius:
        (ax.axvline, ax.axhline)[axis](-middle / radius, color=NOISE, lw=0.6, zorder=0)


def _draw_tripod(ax: Axes, zero: np.ndarray, directions: np.ndarray) -> None:
    """The three axes, each numbered in the margin. They are dotted if zero is out of the panel."""
    inside = abs(zero).max() <= 1.05
    meeting = zero if inside else np.zeros(2)
    for unit, direction in enumerate(directions):
        ahead = (1.09 * np.sign(direction) - meeting)[direction != 0] / direction[direction != 0]
        tip = meeting + ahead.min() * direction
        ends = np.transpose([meeting - 9 * direction * inside, tip])
        ax.plot(
            *ends, "-" if inside else ":", color=NOISE, lw=0.6, zorder=0, scalex=False, scaley=False
        )
        look: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 5.5, "color": MUTED}
        ax.text(
            tip[0], tip[1], str(unit), bbox={"fc": "white", "lw": 0, "pad": 0.3}, zorder=1, **look
        )
