"""The key to a picture of rows: what its colours and marks mean."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from bettilens.plots.scene.paints import Paint
from bettilens.plots.style import UNPAINTED, plain, text_width

MOST_ENTRIES = 40  # the eye cannot match more colours than this to their names
Key = dict[tuple[str, str], Line2D]  # by text and colour, so that no entry is made twice
TIGHT: dict[str, Any] = {
    "columnspacing": 0.9,
    "handletextpad": 0.45,
    "handlelength": 1.4,
    "fontsize": 7.5,
    "borderaxespad": 0,
}


def entry(text: str, colour: str, **look: Any) -> Key:
    usual: dict[str, Any] = {"ls": "", "marker": "o", "mew": 0, "ms": 5}
    return {(text, colour): Line2D([], [], color=colour, **usual | look)}


def paint_key(paint: Paint, worn: Iterable[int], together: bool) -> Key:
    """An entry for each of some codes, but for those on a scale of numbers."""
    names, colours = (
        (paint.long_names, paint.together) if together else (paint.names, paint.colours)
    )
    codes = set(worn)
    key: Key = {}
    named = sorted(codes - {-1}) if names else []
    if len(named) > MOST_ENTRIES:
        key, named = entry(f"a colour for each {plain(paint.name, 24)}", colours[named[0]]), []
    for code in named:
        key |= entry(plain(names[code], 40), colours[code])
    return key | (entry(plain(paint.missing, 40), UNPAINTED) if -1 in codes else {})


def key_texts(key: Key) -> list[str]:
    return [text for text, _ in key]


def key_columns(texts: Sequence[str], width: float) -> int:
    """How many columns of a legend fit into some inches, with its lines about equally full."""
    if sum(0.32 + text_width(text, 7.5) for text in texts) <= width:
        return max(len(texts), 1)
    most = max(int(width / (0.32 + max(text_width(text, 7.5) for text in texts))), 1)
    return -(-len(texts) // -(-len(texts) // most))


def draw_ramp(ax: Axes, paint: Paint) -> None:
    """Fill a narrow Axes with a paint's scale of numbers."""
    ax.imshow(to_rgba_array(list(paint.colours))[np.newaxis], aspect="auto", extent=(0, 1, 0, 1))
    ax.set_xticks(*zip(*paint.ticks, strict=True), fontsize=6.5)
    ax.set_yticks([0.5], [plain(paint.name, 24)], fontsize=7.5)
    ax.tick_params(length=0, pad=2)
    ax.spines[:].set_visible(False)


def draw_beside(ax: Axes, key: Key, paint: Paint | None, drop: float = 0.17) -> None:
    """Put a key to the right of a panel, and any scale of numbers under it."""
    if key:
        place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1.01, 0.5)}
        ax.legend(key.values(), key_texts(key), ncols=-(-len(key) // 16), **place, **TIGHT)
    if paint and paint.ticks:
        draw_ramp(ax.inset_axes((0.3, -drop, 0.6, 0.035)), paint)
