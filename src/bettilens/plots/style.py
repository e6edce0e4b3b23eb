"""The one look of every figure.

Decorate a function with `styled`, start its figure with `new_figure`, and pass each of the user's
names through `plain`. Neither pyplot nor the caller's rcParams are left changed.
"""

import re
import textwrap
from collections.abc import Callable
from functools import cache, wraps
from io import BytesIO
from typing import Any, ParamSpec, cast

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.rcsetup import cycler

from bettilens._util.errors import printable

# Okabe and Ito's colours, then some of Paul Tol's: both sets are told apart without red-green
# vision. In a styled function they are also "C0", "C1" and so on.
SERIES = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9"),
    *("#332288", "#999933", "#882255", "#222222"),
)
DIMENSIONS = (SERIES[0], SERIES[1], SERIES[2])
# Features leave out yellow and vermilion, which mark glue and cuts on top of them.
FEATURES = (
    *("#0072B2", "#009E73", "#CC79A7", "#332288", "#56B4E9"),
    *("#882255", "#999933", "#44AA99", "#AA4499", "#117733"),
)
GLUE, CUT = "#F5C710", "#D55E00"
INK, MUTED, NOISE, RULE, PANEL = "#1F2328", "#656D76", "#C3C8CE", "#E1E4E8", "#F6F7F9"
OTHERS = "#D9DDE2"  # the rows of classes that are only context
UNPAINTED = "#8C939B"  # rows that have no value of what the colours show
# The line at which numbers are read, and the one between the dimensions of a barcode.
READING: dict[str, Any] = {"color": MUTED, "lw": 0.6, "ls": (0, (3, 3))}
DIVIDER: dict[str, Any] = {"color": "white", "lw": 1.2, "zorder": 0.5}

_PARAMS: dict[Any, Any] = {
    key: value
    for key, value in mpl.rcParamsDefault.items()
    if key.split(".")[0] in ("axes", "font", "grid", "legend", "lines", "patch", "xtick", "ytick")
} | {
    "font.size": 8.5,
    "text.usetex": False,
    "text.parse_math": True,
    "axes.prop_cycle": cycler(color=SERIES),
    "axes.titlesize": 9.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.titlesize": 11,
    "figure.labelsize": 8.5,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 7.5),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 2.5),
    **dict.fromkeys(["xtick.major.width", "ytick.major.width"], 0.6),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], MUTED),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
}

_MOST_COLOURS = 1000

Arguments = ParamSpec("Arguments")


class StyledFigure(Figure):
    """A figure that keeps the style when it is drawn later, and that a notebook can display."""

    def draw(self, renderer: RendererBase) -> None:
        with mpl.rc_context(_PARAMS):  # ticks are only made now
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def styled(function: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Run a function that builds a figure in the project's style."""

    @wraps(function)
    def build(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with mpl.rc_context(_PARAMS):
            return function(*args, **kwargs)

    return build


def new_figure(width: float, height: float, *, constrained: bool = True) -> Figure:
    """An empty figure of a size in inches, which pyplot does not know of."""
    layout: Any = "constrained" if constrained else "none"
    return StyledFigure((width, height), dpi=130, facecolor="white", layout=layout)


def panel(ax: Axes | None, width: float, height: float) -> tuple[Figure, Axes]:
    """The caller's Axes with its figure, or else a new figure of one panel."""
    if ax is None:
        figure = new_figure(width, height)
        return figure, figure.add_subplot()
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes; got {type(ax).__name__}")
    return cast(Figure, ax.get_figure(root=True)), ax


def colour(index: int, first: tuple[str, ...] = SERIES) -> str:
    """The colour of the series at a position. No two of the first thousand are the same."""
    return first[index] if index < len(first) else _extended(first)[index % _MOST_COLOURS]


@cache
def _extended(first: tuple[str, ...]) -> list[str]:
    """Add to some colours, each time the one farthest from all so far (Glasbey's method)."""
    levels = np.linspace(0, 1, 16)
    candidates = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(-1, 3)
    lab = _oklab(candidates)
    usable = (abs(lab[:, 0] - 0.6) < 0.22) & (abs(np.hypot(lab[:, 1], lab[:, 2]) - 0.125) < 0.075)
    candidates, lab = candidates[usable], lab[usable]
    taken = _oklab(to_rgba_array([*first, GLUE, CUT, OTHERS, UNPAINTED])[:, :3])
    gaps = np.linalg.norm(lab[:, None] - taken, axis=2).min(axis=1)
    colours = list(first)
    while len(colours) < _MOST_COLOURS:
        best = gaps.argmax()
        colours.append(to_hex(candidates[best]).upper())
        gaps = np.minimum(gaps, np.linalg.norm(lab - lab[best], axis=1))
    return colours


def _oklab(rgb: np.ndarray) -> np.ndarray:
    """Colours in Ottosson's Oklab, where distances follow what the eye sees."""
    cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
    axes = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    return np.cbrt(rgb**2.2 @ np.transpose(cones)) @ np.transpose(axes)


def plain(name: object, most: int | None = None) -> str:
    """A user's name as text that matplotlib draws as it is, shortened to `most` characters."""
    text = printable(name)
    return shortened(text, most or len(text)).replace("$", r"\$")


def wrapped(sentence: str, inches: float, size: float) -> list[str]:
    """A sentence as lines that fit a width, and that matplotlib draws as they are."""
    lines: list[str] = []
    # A number stays with its noun.
    for word in re.split(r"(?<![a-z]) | (?!-?\d)", printable(sentence)):
        if lines and text_width(f"{lines[-1]} {word}", size) <= inches:
            lines[-1] += f" {word}"
        else:
            lines += textwrap.wrap(
                word, max(int(len(word) * inches / text_width(f"{word} ", size)), 1)
            )
    return [plain(line) for line in lines]


def text_width(text: str, size: float) -> float:
    """The inches that a line takes in letters of some points."""
    return sum(map(_letter_width, text)) * size / 72


@cache
def _letter_width(letter: str) -> float:
    font = get_font(findfont("DejaVu Sans"))
    glyph = font.load_glyph(font.get_char_index(ord(letter)), LoadFlags.NO_SCALE)
    return glyph.horiAdvance / font.units_per_EM


def shortened(text: str, most: int) -> str:
    """Deep layers differ in the numbers along their path, so its words are cut first."""
    path, dot, last = text.rpartition(".")
    for letters, tail in ((3, most), (1, most), (1, 4)):
        if dot and len(text) > most:
            text = f"{_clip_words(path, letters)}.{_clip_words(last, tail)}"
    head = (most - 1) // 3
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"


def _clip_words(text: str, letters: int) -> str:
    return re.sub(r"[A-Za-z]+", lambda word: word[0][:letters], text)
