"""What the colours of the rows show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from bettilens.plots.scene.tracks import Tracks
from bettilens.plots.style import FEATURES, colour
from bettilens.results.report import Report

if TYPE_CHECKING:
    import pandas as pd

SHADES = 64
MOST_CATEGORIES = 100
FEW_INTEGERS = 12  # whole numbers with no more values than this are categories


class TooManyCategories(ValueError):
    pass


@dataclass(frozen=True)
class Paint:
    """A colour for each row in each layer, and its key.

    Attributes:
        name: What the colours show.
        codes: Given a layer, each row's index into `colours`, or -1 if it has none.
        colours: The colours as they are when one class is drawn.
        together: The same when several are, so that no two classes' features share one.
        missing: What a code of -1 means.
        names: For categories, the name of each.
        long_names: The same, with the class that it belongs to.
        ticks: For numbers, some places along the colours from 0 to 1, each with its text.
        values: For numbers, given a layer, each row's value.
        unit: What follows a value.
        stacked: Whether high values are drawn over low ones, as they are few and sought.
    """

    name: str
    codes: Callable[[str], np.ndarray]
    colours: Sequence[str]
    together: Sequence[str]
    missing: str
    names: Sequence[str] = ()
    long_names: Sequence[str] = ()
    ticks: Sequence[tuple[float, str]] = ()
    values: Callable[[str], np.ndarray] | None = None
    unit: str = ""
    stacked: bool = False


def class_paint(report: Report) -> Paint:
    names = [report.class_name(label) for label in report.classes]
    return _categories("class", report.row_classes, names)


def feature_paint(report: Report, tracks: Sequence[Tracks]) -> Paint:
    parts = [list(zip((f.name for f in t.features), t.colours, strict=True)) for t in tracks]
    return _by_class(report, "feature", parts, lambda i, layer: tracks[i].owners(layer))


def cluster_paint(report: Report) -> Paint:
    stories = [report.cluster_stories(label) for label in report.classes]

    def owners(i: int, layer: str) -> np.ndarray:
        peaks = report.peaks(layer, report.classes[i])
        numbers = np.full(peaks.count, -1)
        for story in stories[i]:
            if layer in story.positions:
                numbers[story.positions[layer]] = story.number
        return numbers[peaks.members]

    parts = [[(f"cluster {s.number}", colour(s.number, FEATURES)) for s in own] for own in stories]
    return _by_class(report, "cluster", parts, owners)


def overlap_paint(report: Report) -> Paint:
    def values(layer: str) -> np.ndarray:
        return np.round(100 * report.row_overlap(layer).reindex(report.rows).to_numpy(float))

    ticks = [(share, f"{share:.0%}") for share in (0, 0.5, 1)]
    return replace(
        _numbers("overlap", values, (0, 100), overlap_shades(), ticks), unit="%", stacked=True
    )


def angle_paint(name: str, angles: np.ndarray) -> Paint:
    """Radians on a wheel of colours, which has no seam."""
    turned = angles % (2 * np.pi)
    ticks = [(0, "0"), (0.5, "π"), (1, "2π")]
    return _numbers(name, lambda _: turned, (0, 2 * np.pi), _wheel(), ticks)


def variable_paint(name: str, values: "pd.Series") -> Paint:
    """Any value for each position: categories, or numbers on a scale."""
    import pandas as pd

    values = values.infer_objects()
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        numbers = values.to_numpy(float, na_value=np.nan)
        known = np.unique(numbers[np.isfinite(numbers)])
        if len(known) > FEW_INTEGERS or (known % 1).any():
            return _numbers(name, lambda _: numbers, (known[0], known[-1]), shades("viridis"))
        codes = np.where(np.isfinite(numbers), np.searchsorted(known, numbers), -1)
        return _categories(name, codes, [f"{value:.0f}" for value in known])
    categories = pd.Categorical(values).remove_unused_categories()
    if (count := len(categories.categories)) > MOST_CATEGORIES:
        raise TooManyCategories(
            f"{name} has {count:,} distinct values that are not numbers, "
            f"and at most {MOST_CATEGORIES} can be told apart by colour"
        )
    return _categories(name, categories.codes, [str(each) for each in categories.categories])


def shades(colormap: str, start: float = 0.0) -> list[str]:
    return [to_hex(rgb) for rgb in colormaps[colormap](np.linspace(start, 1, SHADES))]


def overlap_shades(start: float = 0.18) -> list[str]:
    return shades("RdPu", start)


def shade_codes(shares: np.ndarray) -> np.ndarray:
    """The shade of each number from 0 to 1, or -1 where it is missing."""
    known = np.isfinite(shares)
    return np.where(known, np.clip(np.nan_to_num(shares) * SHADES, 0, SHADES - 1), -1).astype(int)


def _wheel() -> list[str]:
    """Hues of about one lightness: the usual cyclic maps pass through white, or glare."""
    turns = np.linspace(0, 2 * np.pi, SHADES)[:, None] - np.array([0, 2, 4]) * np.pi / 3
    return [to_hex(rgb) for rgb in (0.52, 0.46, 0.52) + (0.42, 0.27, 0.42) * np.cos(turns)]


def _categories(name: str, codes: np.ndarray, names: list[str]) -> Paint:
    colours = [colour(i) for i in range(len(names))]
    return Paint(name, lambda _: codes, colours, colours, f"no {name}", names, names)


def _numbers(
    name: str,
    values: Callable[[str], np.ndarray],
    limits: tuple[float, float],
    colours: list[str],
    ticks: Sequence[tuple[float, str]] = (),
) -> Paint:
    low, high = limits
    span = high - low or abs(high) or 1.0
    if not ticks:
        rounds = np.asarray(MaxNLocator(4).tick_values(low, low + span))
        shares = (rounds - low) / span
        ticks = [(s, f"{v:.10g}") for s, v in zip(shares, rounds, strict=True) if 0 <= s <= 1]

    def codes(layer: str) -> np.ndarray:
        return shade_codes((values(layer) - low) / span)

    return Paint(name, codes, colours, colours, f"no {name}", ticks=ticks, values=values)


def _by_class(
    report: Report,
    name: str,
    parts: list[list[tuple[str, str]]],
    owners: Callable[[int, str], np.ndarray],
) -> Paint:
    """Number the classes' named and coloured parts through, as one set of categories."""
    starts = np.cumsum([0, *map(len, parts)])
    members = [np.flatnonzero(report.row_classes == i) for i in range(len(parts))]

    def codes(layer: str) -> np.ndarray:
        found = np.full(len(report.rows), -1)
        for i, positions in enumerate(members):
            own = owners(i, layer)
            found[positions] = np.where(own < 0, -1, own + starts[i])
        return found

    flat: list[tuple[Any, str, str]] = [
        (label, part, tint)
        for label, own in zip(report.classes, parts, strict=True)
        for part, tint in own
    ]
    # Each class's first part wears the class's colour.
    firsts = {
        (c, own[0][1]): i
        for i, (c, own) in enumerate(zip(report.classes, parts, strict=True))
        if own
    }
    order = dict(firsts)
    for label, _, tint in flat:
        order.setdefault((label, tint), len(parts) + len(order) - len(firsts))
    return Paint(
        name,
        codes,
        colours=[tint for _, _, tint in flat],
        together=[colour(order[label, tint]) for label, _, tint in flat],
        missing="outliers",
        names=[part for _, part, _ in flat],
        long_names=[f"{report.class_name(label)}, {part}" for label, part, _ in flat],
    )
