"""Set runs side by side, and tell a difference from noise. See docs/comparing.md."""

from html import escape
from typing import ClassVar

import numpy as np
import pandas as pd

from bettilens.comparison.differences import Differences, find_differences
from bettilens.comparison.distances import check_kind
from bettilens.comparison.runs import Runs, as_runs, positions


class Comparison(pd.DataFrame):
    """The table that `compare` returns. Whatever is computed from it is a plain `DataFrame`.

    Attributes:
        test: The noise floors and the permutation test, printed under the table.
    """

    _metadata: ClassVar[list[str]] = ["test"]
    test: Differences

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n\n{self.test!r}"

    def _repr_html_(self) -> str:
        return f"{super()._repr_html_() or ''}<pre>{escape(repr(self.test))}</pre>"


def compare(
    runs: Runs,
    *,
    kind: str = "betti_curve",
    paired: bool = False,
    rng: int | np.random.Generator | None = 0,
    n_jobs: int | None = None,
) -> Comparison:
    """Tabulate runs, and test whether those of different names differ by more than noise.

    Args:
        runs: `{name: report or reports}`, with the same settings and classes. The reports under
            one name are repeats, such as one network trained from several seeds.
        kind: The distance between barcodes, as in `layer_distances`. The default needs no
            matching of bars, which is slow.
        paired: Whether run i of every name shares something, such as its data. Runs are then
            exchanged only with their partners.
        rng: Seeds the permutations, when there are too many to try all.
        n_jobs: How many cores to use, as in `analyze`.

    Returns:
        A row for each name, run, depth and class, with the columns of `Report.to_dataframe` and
        the layer's `position` on an axis from 0 to 1 that all names share. Its attribute `test`
        holds the p-values.
    """
    named = as_runs(runs)
    test = find_differences(named, check_kind(kind), paired, np.random.default_rng(rng), n_jobs)
    tables = []
    for name, places in positions(named).items():
        for run, report in enumerate(named[name]):
            table = report.to_dataframe()
            table.insert(2, "position", places[table.depth])
            table.insert(0, "run", run)
            table.insert(0, "name", name)
            tables.append(table)
    comparison = Comparison(pd.concat(tables, ignore_index=True))
    comparison.test = test
    return comparison
