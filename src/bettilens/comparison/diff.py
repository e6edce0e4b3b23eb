"""Two models on the same rows: which layers changed, and which rows moved. See docs/diff.md."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from typing import Any, Literal

import numpy as np
import pandas as pd

from bettilens._util.errors import printable, unknown_name
from bettilens._util.parallel import run_all
from bettilens.analysis.labels import classes_of, per_row
from bettilens.comparison import changes, rtd
from bettilens.comparison.measuring import measure_layer, measure_moves
from bettilens.comparison.pairs import (
    SCORES,
    Side,
    match_layers,
    row_count,
    score_map,
    without_constant_layers,
)
from bettilens.representations import Representations

_GROUP = 2000  # rows that CKA and displacements are measured among
_SHOWN = 24  # lines of the printed table


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """What `diff` found. It prints where the models part, and what happened there.

    It refers to the arrays that it was given, so leave those unchanged.

    Attributes:
        table: A row for each layer of `before`, with its `partner` in `after`. `rtd` is 0 for the
            same shape, and `nts` and `cka` are then 1; each has its standard deviation over draws
            beside it, as `rtd_std` and so on. `outliers` is the share of rows that moved far more
            than the rest.
        notes: How the layers were matched and the rows drawn.
    """

    table: pd.DataFrame
    notes: tuple[str, ...]
    _sides: tuple[Side, Side]
    _classes: changes.Classes | None
    _draws: list[np.ndarray]
    _groups: list[np.ndarray]
    _bars: dict[str, pd.DataFrame]
    _displacements: dict[str, list[np.ndarray]]  # for the groups measured so far
    _n_jobs: int | None
    _maps: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def changed(self) -> list[str]:
        """The layers that stand out from the others, by RTD or by their outliers, in order."""
        by_rtd, by_outliers = changes.standing_out(self.table, len(self._draws))
        return self.table.index[by_rtd | by_outliers].tolist()

    def moved(self, layer: str) -> pd.Series:
        """For each row number, how far the row moved among its neighbours in a layer.

        This is the mean change in its distances to them, as a share of the 0.9 quantile of all
        distances. `.nlargest(20)` gives the rows that moved most.
        """
        known = self._displacements[layer := self._checked(layer)]
        (before, after), partner = self._sides, self.table.partner[layer]
        rest = self._groups[len(known) :]
        jobs = ((before.take(layer, rows), after.take(partner, rows)) for rows in rest)
        known += run_all(measure_moves, jobs, self._n_jobs, "following rows", len(rest))
        moved = np.empty(len(self._sides[0].layers[layer]))
        for rows, values in reversed(list(zip(self._groups, known, strict=True))):
            moved[rows] = values
        return pd.Series(moved, pd.RangeIndex(len(moved), name="row"), name="moved")

    def bars(self, layer: str) -> pd.DataFrame:
        """The bars that a layer's RTD sums, from all draws, longest first.

        Each begins with the edge between `row_a` and `row_b`, whom the side in `nearer` holds
        nearer than the other does.
        """
        return self._bars[self._checked(layer)].copy()

    def map(self, score: Literal["rtd", "nts", "cka"] = "nts") -> pd.DataFrame:
        """A score of each layer of `before` against each of `after`, on the first draw."""
        if score not in self._maps:
            self._maps[score] = score_map(*self._sides, score, self._draws[0], self._n_jobs)
        index, columns = (pd.Index(list(side.layers), name=side.name) for side in self._sides)
        return pd.DataFrame(self._maps[score], index, columns, copy=True)

    def _checked(self, layer: str) -> str:
        if str(layer) not in self._bars:
            raise KeyError(unknown_name("layer", layer, self._bars))
        return str(layer)

    @cached_property
    def _findings(self) -> list[str]:
        lines, detailed = changes.summary(self.table, len(self._draws))
        for layer in detailed:
            names = layer, self.table.partner[layer]
            a, b = (side.layers[name] for side, name in zip(self._sides, names, strict=True))
            moved, bars = self.moved(layer), self._bars[layer]
            sentences = changes.in_layer(a, b, self._classes, self._groups[0], moved, bars)
            lines += [f"In {changes.called(layer)}:", *(f"  {sentence}" for sentence in sentences)]
        return lines

    def __repr__(self) -> str:
        table = self.table
        worst = table.assign(named=table.index.isin(self.changed)).nlargest(
            _SHOWN, ["named", "rtd"]
        )
        table = table[table.index.isin(worst.index)]
        shown = pd.DataFrame(index=[printable(layer) for layer in table.index])
        if (table.partner != table.index).any():
            shown["partner"] = [printable(layer) for layer in table.partner]
        for score, digits in zip(SCORES, (2, 3, 3), strict=True):
            shown[score] = [
                f"{value:.{digits}f}" + f" ±{spread:.{digits}f}" * (len(self._draws) > 1)
                for value, spread in zip(table[score], table[f"{score}_std"], strict=True)
            ]
        shown["outliers"] = [f"{share:.1%}" for share in table.outliers]
        hidden = len(self.table) - len(table)
        notes = [f"{hidden} layers of lower RTD are only in .table."] * (hidden > 0)
        notes = [f"Note: {note}" for note in (*notes, *self.notes)]
        return "\n".join([*self._findings, "", shown.to_string(col_space=7), "", *notes])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def diff(
    before: Mapping[str, Any],
    after: Mapping[str, Any],
    labels: Any = None,
    *,
    match: Literal["auto", "name", "all"] = "auto",
    draws: int = rtd.DRAWS,
    rows: int = rtd.ROWS,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> Diff:
    """Compare two models, layer by layer, on the same rows.

    Args:
        before: Layer names to arrays, as from `capture`.
        after: The same for the other model. Row i must be the same sample.
        labels: A class for each row. They change no score, and serve to say what clusters are made
            of and which classes came apart. By default those that were captured, if any.
        match: With `"name"`, layers meet their namesakes and the rest are left out. With `"all"`,
            each layer of `before` meets the most similar of `after`. `"auto"` goes by name if one
            side has all the names of the other, and else finds partners for those with no namesake.
        draws: How many draws to average, as in `rtd`. All layers get the same ones.
        rows: How many rows each draw takes.
        rng: Seeds the draws.
        n_jobs: How many cores to use, as in `analyze`.

    Raises:
        ValueError: If the rows differ or are fewer than ten, or a layer is constant or not finite.
    """
    sides = Side.of("before", before), Side.of("after", after)
    notes: list[str] = []
    if isinstance(before, Representations) and isinstance(after, Representations):
        sides, notes = without_constant_layers(*sides)
    n, generator = row_count(*sides), np.random.default_rng(rng)
    classes = _classes(labels, before, after, n)
    chosen = rtd.draw_rows(n, draws, rows, generator)
    order = generator.permutation(n)
    groups = [np.sort(order[: top + _GROUP][-_GROUP:]) for top in range(0, n, _GROUP)]
    partners, matching = match_layers(*sides, match, chosen[0], n_jobs)
    notes += matching

    used = np.unique(np.concatenate([groups[0], *chosen]))
    group, *inside = (np.searchsorted(used, own) for own in (groups[0], *chosen))
    jobs = (
        (sides[0].take(layer, used), sides[1].take(partner, used), group, inside)
        for layer, partner in partners.items()
    )
    measured = run_all(measure_layer, jobs, n_jobs, "comparing", len(partners))
    records, bars, moved = [], {}, {}
    for (layer, partner), found in zip(partners.items(), measured, strict=True):
        means = found.scores.mean().to_dict() | {"cka": found.cka}
        spreads = found.scores.std() if n > rows else dict.fromkeys(SCORES, 0.0)
        record: dict[str, Any] = {"partner": partner}
        for score in SCORES:
            record |= {score: means[score], f"{score}_std": spreads[score]}
        records.append(record | {"outliers": changes.outlying(found.moved).mean()})
        bars[layer] = found.bars.assign(row_a=used[found.bars.row_a], row_b=used[found.bars.row_b])
        moved[layer] = [found.moved]
    sketched = [getattr(side, "sketched", {}) for side in (before, after)]
    if any(a in sketched[0] or b in sketched[1] for a, b in partners.items()):
        notes.append("Sketching may add to the RTD of some layers; capture with more memory=.")
    if n > rows:
        notes.append(
            f"RTD, NTS and the spreads are from {len(chosen)} draw{'s' * (len(chosen) > 1)} of "
            f"{rows:,} of the {n:,} rows; CKA and outliers from {len(groups[0]):,} rows."
        )
    else:
        notes.append(f"All {n:,} rows were used.")
    table = pd.DataFrame(records, pd.Index(list(partners), name="layer"))
    return Diff(table, tuple(notes), sides, classes, chosen, groups, bars, moved, n_jobs)


def _classes(labels: Any, before: Any, after: Any, n: int) -> changes.Classes | None:
    captures = [side for side in (before, after) if isinstance(side, Representations)]
    if labels is not None:
        return changes.Classes(*classes_of(per_row(labels, captures[0]) if captures else labels, n))
    found = []
    for side in captures:
        with suppress(ValueError):  # a loader's targets need not be classes
            if side.labels is not None:
                found.append(changes.Classes(*classes_of(per_row(side.labels, side), n)))
    if len(found) == 2 and (differ := found[0].numbers != found[1].numbers).any():
        raise ValueError(
            f"before and after were captured with different labels, as in row {differ.argmax()}, "
            "so their rows differ. Capture both from the same data, without shuffling"
        )
    return found[0] if found else None
