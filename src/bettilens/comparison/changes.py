"""Which layers of a diff stand out, and what happened in one, in sentences."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation

from bettilens._util.errors import printable
from bettilens.estimation.clusters import find_clusters
from bettilens.estimation.overlap import Overlap, find_overlap
from bettilens.geometry.distances import magnitude
from bettilens.results.findings import layer_name, listing, percent

_RATIO = 1.25  # between the mean RTD of the layers that stand out and that of the others
_OUTLIERS = 0.015  # the share of outlying rows that singles a layer out
_NEGLIGIBLE = 0.08  # a displacement, in units of the 0.9 quantile of the distances
_NEARER = 0.03  # the least rise in overlap that makes a merge
_DETAILED = 3  # layers, and sentences of one kind about each
_MOST_CLASSES = 200  # whose overlap is measured


class Classes(NamedTuple):
    """The distinct labels, and each row's position among them."""

    names: list[Any]
    numbers: np.ndarray


def outlying(moved: np.ndarray) -> np.ndarray:
    """A mask of the rows that moved thrice as far as the usual one, and eight deviations more."""
    usual = np.median(moved)
    spread = median_abs_deviation(moved, scale="normal")
    left_behind = np.quantile(moved, 0.99) / 4  # the neighbours of those feel part of their move
    return moved > max(3 * usual, usual + 8 * spread, left_behind, _NEGLIGIBLE)


def standing_out(table: pd.DataFrame, draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the layers that stand out by their RTD, and by their outliers.

    RTD sums over all rows, so a change to a few drowns in a small change to all. Hence the second.
    """
    values, shares = table.rtd.to_numpy(), table.outliers.to_numpy()
    by_outliers = shares >= max(_OUTLIERS, shares.max() / 2)
    if len(values) == 1:
        return values > 0, by_outliers
    # Of all ways to part the layers into low and high, take that of least variance within them.
    cuts = np.unique(values)[:-1]
    if len(cuts) == 0:
        return np.zeros(len(values), bool), by_outliers
    masks = values > cuts[:, None]
    high = min(masks, key=lambda mask: sum(values[m].var() * m.sum() for m in (mask, ~mask)))
    error = np.nan_to_num(table.rtd_std.to_numpy()).mean() / np.sqrt(draws)
    clear = values[high].min() - values[~high].max() > 3 * error
    return high & clear & (values[high].mean() > _RATIO * values[~high].mean()), by_outliers


def summary(table: pd.DataFrame, draws: int) -> tuple[list[str], list[str]]:
    """The leading sentences, and the layers that deserve some of their own."""
    by_rtd, by_outliers = standing_out(table, draws)
    if not table.rtd.any() and not by_outliers.any():
        return ["The models agree: RTD is 0 in every layer that was compared."], []
    lines = []
    if by_rtd.any():
        rest = "" if by_rtd.all() else f", against {_span(table.rtd[~by_rtd])} elsewhere"
        lines.append(
            f"The models differ{' most' * bool(rest)} in {_names(table.index[by_rtd])}: "
            f"RTD {_span(table.rtd[by_rtd])}{rest}."
        )
    if by_outliers.any():
        names, share = (
            _names(table.index[by_outliers]),
            _span(100 * table.outliers[by_outliers], "%"),
        )
        lines.append(f"In {names}, {share} of the rows moved far more than the rest.")
    if not lines:
        lines.append(f"No layer stands out: RTD is {_span(table.rtd)}.")
    if same := int((table.rtd > 0).argmax()):
        lines.append(f"RTD is 0 up to {called(table.index[same - 1])}.")
    named = table.assign(first=by_outliers)[by_rtd | by_outliers]
    chosen = named.nlargest(_DETAILED, ["first", "rtd"]).index
    return lines, table.index[table.index.isin(chosen)].tolist()


def called(layer: str) -> str:
    return printable(layer_name(layer))


def _names(layers: pd.Index) -> str:
    return listing(map(called, layers), 4)


def _span(values: pd.Series, unit: str = "") -> str:
    ends = (np.format_float_positional(v, 3, False, False, "-") for v in values.agg(["min", "max"]))
    return " to ".join(dict.fromkeys(end + unit for end in ends))


def in_layer(
    before: np.ndarray,
    after: np.ndarray,
    classes: Classes | None,
    sample: np.ndarray,
    moved: pd.Series,
    bars: pd.DataFrame,
) -> list[str]:
    """What happened between two arrays. Classes are measured on a random `sample` of the rows."""
    lines = _cluster_changes((before, after), moved.to_numpy(), classes)
    if classes is not None:
        sample = np.random.default_rng(0).permutation(sample)
        own = Classes(classes.names, classes.numbers[sample])
        lines += _class_changes(before[sample], after[sample], own)
    if len(top := moved[moved > 0].nlargest(5)):
        lines.append(f"Moved most: row{'s' * (len(top) > 1)} {listing(top.index, 5)}.")
    if len(bars):
        bar = bars.iloc[0]
        lines.append(
            f"The longest bar ({bar.death - bar.birth:.2g}) begins with rows {bar.row_a} and "
            f"{bar.row_b}, which are nearer {bar.nearer}."
        )
    return lines


def _cluster_changes(
    sides: tuple[np.ndarray, np.ndarray], moved: np.ndarray, classes: Classes | None
) -> list[str]:
    """Merges, splits and rows that switched. A cluster goes wherever most of its rows are."""
    before, after = members = [find_clusters(points).members for points in sides]
    counts = np.zeros((before.max() + 1, after.max() + 1), int)
    np.add.at(counts, (before, after), 1)
    heirs = [
        np.where(2 * counts.max(axis) > counts.sum(axis), counts.argmax(axis), -1)
        for axis in (1, 0)
    ]
    wordings = "Clusters of {} merged into one of {}.", "A cluster of {1} split into {0}."
    events = []
    for apart, joined in ((0, 1), (1, 0)):
        for target in np.unique(heirs[apart][heirs[apart] >= 0]):
            parts = [members[apart] == part for part in np.flatnonzero(heirs[apart] == target)]
            if len(parts) > 1 and _came_nearer(parts, sides[apart], sides[joined]):
                whole = members[joined] == target
                names = listing((_cluster_name(part, classes) for part in parts), 4)
                text = wordings[apart].format(names, _cluster_name(whole, classes))
                events.append((whole.sum(), text))

    old, new = counts.shape
    lines = [text for _, text in sorted(events, reverse=True)[:_DETAILED]]
    if old == new:
        lines.insert(0, f"Both have {'one cluster' if old == 1 else f'{old} clusters'}.")
    elif events:
        lines.insert(0, f"The number of clusters went from {old} to {new}.")
    else:
        lines.append("No cluster clearly merged or split.")
    stayed = (heirs[0][before] == after) | (heirs[1][after] == before)
    if switched := np.count_nonzero(~stayed & (moved > _NEGLIGIBLE)):
        lines.append(f"{switched:,} row{'s' * int(switched > 1)} went to another cluster.")
    return lines


def _came_nearer(parts: list[np.ndarray], apart: np.ndarray, joined: np.ndarray) -> bool:
    """Whether some parts overlap more where they are one cluster. If none do, the valley between
    them only slipped across the level of significance."""
    rng = np.random.default_rng(0)
    samples = [rng.permutation(np.flatnonzero(part))[:500] for part in parts]
    old, new = (_overlap(side, samples).pairs for side in (apart, joined))
    return bool((new - old > _NEARER).any())


def _overlap(points: np.ndarray, groups: list[np.ndarray]) -> Overlap:
    parts = [points[rows] for rows in groups]
    scale = max(map(magnitude, parts))
    return find_overlap([part / scale for part in parts])


def _cluster_name(members: np.ndarray, classes: Classes | None) -> str:
    size = f"{members.sum():,} rows"
    if classes is None or len(classes.names) == 1:
        return size
    shares = np.bincount(classes.numbers[members]) / members.sum()
    if shares.max() < 0.6:
        return f"{size} (mixed classes)"
    return f"{size} ({shares.max():.0%} class {printable(classes.names[shares.argmax()])})"


def _class_changes(before: np.ndarray, after: np.ndarray, classes: Classes) -> list[str]:
    """The two classes whose overlap changed most, if that is well beyond its error."""
    (present,) = np.nonzero(np.bincount(classes.numbers) > 1)
    if not 1 < len(present) <= _MOST_CLASSES:
        return []
    groups = [np.flatnonzero(classes.numbers == number) for number in present]
    old, new = _overlap(before, groups), _overlap(after, groups)
    change = np.abs(new.pairs - old.pairs)
    clear = change > np.maximum(3 * np.hypot(old.pair_errors, new.pair_errors), 0.01)
    if not clear.any():
        return []
    pair = np.where(clear, change, 0).argmax()
    a, b = (
        printable(classes.names[present[end[pair]]]) for end in np.triu_indices(len(present), 1)
    )
    verb = "came apart" if new.pairs[pair] < old.pairs[pair] else "mixed"
    return [
        f"Classes {a} and {b} {verb}: their overlap went from {percent(old.pairs[pair])} to "
        f"{percent(new.pairs[pair])}."
    ]
