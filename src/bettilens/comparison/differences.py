"""Do two groups of runs differ by more than runs of one group do?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, count, islice
from typing import Any

import numpy as np
import pandas as pd

from bettilens.comparison.distances import distance_matrix
from bettilens.comparison.permutation import PERMUTATIONS, least_p_value, permutation_test
from bettilens.comparison.runs import align
from bettilens.results.report import Report
from bettilens.results.table import cell_numbers

LEVEL = 0.05
_TOLERANCE = 1e-5  # runs that agree to this share of a value are taken to agree
_SHOWN = 3
_TWINS = {"b": "shown", "shown": "b"}
_PAIRS = ["a", "b", "runs_a", "runs_b", "p_value", "least_p_value"]
_CELLS = ["a", "b", "layer_a", "layer_b", "class", "measure", "mean_a", "mean_b"]
_CELLS += ["distance", "noise_floor", "score", "p_value", "p_adjusted"]


@dataclass(frozen=True, eq=False, repr=False)
class Differences:
    """The permutation test of every two names. It prints as the answer to "different, or noise?".

    Attributes:
        pairs: A row for each two names `a` and `b`. Its `p_value` is corrected for all layers,
            classes, measures and pairs. `least_p_value` is the smallest that so many runs allow.
        cells: A row for each pair, layer, class and measure. `distance` is the mean distance
            between a run of `a` and one of `b`, and `noise_floor` that between two runs of one
            name. `p_value` is the row's own, and `p_adjusted` is corrected for all rows.
        notes: What a reader must know about the runs.
    """

    pairs: pd.DataFrame
    cells: pd.DataFrame
    notes: tuple[str, ...] = ()

    @property
    def p_value(self) -> float:
        """For the hypothesis that no two names differ anywhere. NaN if nothing could be tested."""
        return float(self.pairs.p_value.min())

    def __repr__(self) -> str:
        lines = [line for pair in self.pairs.itertuples() for line in self._verdict(pair)]
        if len(self.pairs) > 1 and (self.pairs.least_p_value > LEVEL).all():
            lines = ["There are too few runs to tell any difference from noise."]
        lines = lines or ["There is only one name, and so nothing to test."]
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    def _verdict(self, pair: Any) -> list[str]:
        names, runs = f"{pair.a} and {pair.b}", f"{pair.runs_a} and {pair.runs_b} runs"
        if pair.least_p_value > LEVEL:
            return [f"{names}: cannot tell a difference from noise with {runs}"]
        if pair.p_value > LEVEL:
            return [f"{names}: no difference beyond noise (p = {pair.p_value:.2g}, {runs})"]
        cells = self.cells[(self.cells.a == pair.a) & (self.cells.b == pair.b)]
        clear = cells[cells.p_adjusted <= LEVEL]
        lines = [f"{names}: different (p = {pair.p_value:.2g}, {runs})"]
        if clear.empty:
            lines[0] += "; no single number shows it, but the likeliest are"
        else:
            lines[0] += f", first at layer {_layer(clear.iloc[0])}"
        # Counts are the easiest to picture, so they come first among those that are clear.
        ranked = (cells if clear.empty else clear).sort_values("score", ascending=False)
        if not clear.empty:
            true = ranked.measure.str.fullmatch(r"b\d")
            counts = ranked.measure.str.fullmatch(r"(shown|surviving)\d|clusters")
            ranked = pd.concat([ranked[true], ranked[counts], ranked[~true & ~counts]])
        return lines + list(islice(_describe(ranked, cells), _SHOWN))


def _describe(ranked: pd.DataFrame, cells: pd.DataFrame) -> Iterator[str]:
    """A line for each ranked cell. A true Betti number and the shown one share theirs."""
    told = set()
    for index, cell in ranked.iterrows():
        if index in told:
            continue
        what = f"{cell.distance:.3g} apart" if np.isnan(cell.mean_a) else _means(cell)
        if twin := _TWINS.get(cell.measure[:-1]):
            place = ["layer_a", "layer_b", "class"]
            here = cells[(cells[place] == cell[place]).all(axis=1)]
            other = here[here.measure == twin + cell.measure[-1]].iloc[0]
            told.add(other.name)
            what += f" ({other.measure} {_means(other)})" * (_means(other) != what)
        yield (
            f"  layer {_layer(cell)}, class {cell['class']}: {cell.measure} {what}, "
            f"noise floor {cell.noise_floor:.2g}"
        )


def _means(cell: pd.Series) -> str:
    return f"{cell.mean_a:.3g} against {cell.mean_b:.3g}"


def _layer(cell: pd.Series) -> str:
    return cell.layer_a if cell.layer_a == cell.layer_b else f"{cell.layer_a} / {cell.layer_b}"


def find_differences(
    runs: Mapping[str, Sequence[Report]],
    kind: str,
    paired: bool,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Differences:
    """Test every two names, and correct for the number of pairs as Bonferroni does."""
    if paired and len(sizes := {len(reports) for reports in runs.values()}) > 1:
        raise ValueError(f"paired runs must be equally many under each name; got {sorted(sizes)}")
    kept = _distinct(runs, paired)
    notes = [
        f"{len(runs[name]) - len(reports)} runs of {name!r} repeat another exactly, and were left "
        "out of the test."
        for name, reports in kept.items()
        if len(reports) < len(runs[name])
    ]
    numbers = {name: [_numbers(report) for report in reports] for name, reports in kept.items()}
    if len({tuple(run[0][0]) for runs in numbers.values() for run in runs}) > 1:
        notes.append(
            "Some reports come from an older file and hold fewer measures. A difference may then "
            "lie in the method; analyse those runs again."
        )
    names = list(combinations(kept, 2))
    pairs, tables = [], []
    for a, b in names:
        cells, matrices = _measure({a: kept[a], b: kept[b]}, numbers[a] + numbers[b], kind, n_jobs)
        n, m = len(kept[a]), len(kept[b])
        outcome = permutation_test(matrices, n, paired, rng)
        scale = len(names) if n + m > 2 else np.nan  # one run against one is no test
        tables.append(
            cells.assign(
                distance=matrices[:, :n, n:].mean(axis=(1, 2)),
                noise_floor=_noise_floor(matrices, n),
                score=outcome.scores,
                p_value=outcome.each * scale / len(names),
                p_adjusted=np.minimum(outcome.adjusted * scale, 1),
            )
        )
        least = min(least_p_value(n, m, paired) * len(names), 1)
        pairs.append((a, b, n, m, np.minimum(outcome.p_value * scale, 1), least))
    if any(least > LEVEL for *_, least in pairs):
        notes.append(_runs_needed(len(names), paired))
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_CELLS)
    return Differences(pd.DataFrame(pairs, columns=_PAIRS), table, tuple(notes))


def _distinct(runs: Mapping[str, Sequence[Report]], paired: bool) -> dict[str, list[Report]]:
    """Without exact repeats, which would make the noise look smaller than it is."""
    if paired:
        rows = _unique(list(zip(*runs.values(), strict=True)))
        return {name: [row[i] for row in rows] for i, name in enumerate(runs)}
    return {name: _unique(reports) for name, reports in runs.items()}


def _unique(items: Sequence[Any]) -> list[Any]:
    return [item for i, item in enumerate(items) if item not in items[:i]]


def _numbers(report: Report) -> list[list[dict[str, float]]]:
    """For each layer and class, the numbers that are tested."""
    return [
        [cell_numbers(report, layer, label) for label in report.classes] for layer in report.layers
    ]


def _measure(
    pair: dict[str, list[Report]],
    numbers: list[list[list[dict[str, float]]]],
    kind: str,
    n_jobs: int | None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """A row for each layer, class and measure, and for each row the distances between all runs."""
    (a, first), (b, second) = pair.items()
    reports, n = first + second, len(first)
    rows, matrices = [], []
    for i, j in zip(*align(pair).values(), strict=True):
        depths = [i] * n + [j] * len(second)
        layers = [report.layers[depth] for report, depth in zip(reports, depths, strict=True)]
        for k, label in enumerate(first[0].classes):
            where = (a, b, layers[0], layers[-1], label)
            found = [run[depth][k] for run, depth in zip(numbers, depths, strict=True)]
            for measure in found[0]:
                values = np.array([run.get(measure, np.nan) for run in found], float)
                if np.isfinite(values).all():  # one class has no overlap, nor has an old file
                    rows.append((*where, measure, values[:n].mean(), values[n:].mean()))
                    gaps = np.abs(values - values[:, None])
                    matrices.append(gaps * (gaps.max() > _TOLERANCE * np.abs(values).max()))
            barcodes = [r.barcode(layer, label) for r, layer in zip(reports, layers, strict=True)]
            for dim in range(len(barcodes[0])):
                rows.append((*where, f"{kind}{dim}", np.nan, np.nan))
                gaps = distance_matrix(barcodes, dim, kind, n_jobs)
                matrices.append(gaps * (gaps.max() > _TOLERANCE * min(barcodes[0].cutoff, 1)))
    return pd.DataFrame(rows, columns=_CELLS[:8]), np.array(matrices)


def _noise_floor(matrices: np.ndarray, n: int) -> np.ndarray:
    """The mean distance between two runs of one name, averaged over names that have two."""
    blocks = [block for block in (matrices[:, :n, :n], matrices[:, n:, n:]) if block.shape[1] > 1]
    floors = [block.sum(axis=(1, 2)) / (block[0].size - block.shape[1]) for block in blocks]
    return np.mean(floors, axis=0) if floors else np.full(len(matrices), np.nan)


def _runs_needed(pairs: int, paired: bool) -> str:
    if pairs / PERMUTATIONS > LEVEL:
        return f"{pairs} pairs of names are too many to test at once; compare fewer."
    runs = next(n for n in count(1) if least_p_value(n, n, paired) * pairs <= LEVEL)
    return (
        f"A test at the {LEVEL:.0%} level needs {runs} runs of each name. Train with more seeds, "
        "or analyse each model on that many disjoint parts of the data."
    )
