"""Figures of a diff: its scores against depth, and a map of every layer against every other."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from bettilens.plots.depth import name_depths
from bettilens.plots.style import GLUE, colour, new_figure, panel, plain, styled

if TYPE_CHECKING:
    from bettilens.comparison.diff import Diff

_TITLES = {
    "rtd": "RTD (0 is unchanged)",
    "nts": "NTS (1 is unchanged)",
    "cka": "linear CKA (1 is unchanged)",
}
_MOST_NAMES = 40
_MOST_NUMBERED = 14  # cells along a side of a map that shows its values


def _check(diff: "Diff") -> None:
    if not hasattr(diff, "changed"):
        raise TypeError(f"this plot takes the result of bettilens.diff; got {type(diff).__name__}")


def _split_stem(names: list[str]) -> tuple[str, list[str]]:
    """The path that all nested names begin with, for an axis's label, and the rest of each name."""
    nested = [name for name in names if "." in name]
    stem = nested[0].rpartition(".")[0] if nested else ""
    while stem and not all(name.startswith(f"{stem}.") for name in nested):
        stem = stem.rpartition(".")[0]
    if not stem:
        return "layer", names
    return f"{plain(stem, 40)}.*", [name.removeprefix(f"{stem}.") for name in names]


@styled
def plot_diff(diff: "Diff") -> Figure:
    """RTD against depth, above the two bounded scores.

    A band is one standard deviation over draws. The layers in `diff.changed` are shaded.
    """
    _check(diff)
    table, depths = diff.table, np.arange(len(diff.table))
    figure = new_figure(min(4.5 + 0.16 * len(table), 11), 4.4)
    top, bottom = figure.subplots(2, sharex=True)
    for index, (ax, score) in enumerate([(top, "rtd"), (bottom, "nts"), (bottom, "cka")]):
        values, spreads = table[score].to_numpy(), table[f"{score}_std"].fillna(0).to_numpy()
        ax.plot(depths, values, "o-", color=colour(2 * index), label=score.upper())
        ax.fill_between(
            depths, values - spreads, values + spreads, color=colour(2 * index), alpha=0.2, lw=0
        )
    for ax in (top, bottom):
        ax.grid(axis="y")
        for order, depth in enumerate(table.index.get_indexer(diff.changed)):
            label = "stands out" if ax is top and order == 0 else None
            ax.axvspan(depth - 0.5, depth + 0.5, color=GLUE, alpha=0.16, lw=0, label=label)
        ax.legend()
    top.set(ylabel="divergence\n(0 is unchanged)", ylim=(0, 1.08 * top.get_ylim()[1]))
    bottom.set_ylabel("similarity\n(1 is unchanged)")
    # At least this much of the scale shows, so that a slight change looks slight.
    bottom.set_ylim(min(bottom.get_ylim()[0], 0.9), 1 + 0.04 * (1 - min(table.nts.min(), 0.9)))
    stem, ends = _split_stem([*table.index, *table.partner])
    names = [a if a == b else f"{a} / {b}" for a, b in zip(ends, ends[len(table) :], strict=False)]
    name_depths(bottom, names, _MOST_NAMES)
    bottom.set_xlabel(stem)
    return figure


@styled
def plot_diff_map(
    diff: "Diff", score: Literal["rtd", "nts", "cka"] = "nts", *, ax: Axes | None = None
) -> Figure:
    """Every layer of one model against every layer of the other. Darker is more alike.

    Args:
        diff: The result of `diff`.
        score: Which to draw. `"rtd"` takes two barcodes for each cell, and so the longest.
        ax: Draw here, and not in a new figure.
    """
    _check(diff)
    values = diff.map(score)
    height, width = values.shape
    figure, ax = panel(ax, min(3.6 + 0.34 * width, 11), min(2.6 + 0.32 * height, 10))
    norm = Normalize(vmin=0) if score == "rtd" else Normalize(vmax=1)
    image = ax.imshow(values, "Blues_r" if score == "rtd" else "Blues", norm, aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=_TITLES[score]).outline.set_visible(False)
    if max(values.shape) <= _MOST_NUMBERED:
        for (row, column), value in np.ndenumerate(values.to_numpy()):
            dark = sum(image.to_rgba(np.array(value))[:3]) < 1.7
            text = f"{value:.0f}" if abs(value) >= 10 else f"{value:.2f}"
            ax.text(column, row, text, ha="center", va="center", size=7, c="w" if dark else "k")
    (left, befores), (below, afters) = (_split_stem(list(names)) for names in values.axes)
    name_depths(ax, afters, min(4 * width, _MOST_NAMES))
    rows = range(0, height, -(-height // _MOST_NAMES))
    ax.set_yticks(rows, [plain(befores[row], 28) for row in rows])
    ax.set(xlabel=f"after: {below}", ylabel=f"before: {left}")
    ax.spines[:].set_visible(False)
    return figure
