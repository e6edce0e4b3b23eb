"""The reports of one training run, and the reading of saved results."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Self

import numpy as np

from bettilens._util.files import FilePath, atomic_write
from bettilens.results.records import BUILDERS
from bettilens.results.report import Report
from bettilens.storage import journal
from bettilens.storage.files import append_history, read_records

Curves = dict[int, dict[str, float]]
CURVES = ("metrics", "parameters", "drift")


class History(dict[int, Report]):
    """A dict from training step to `Report`, with the run's other curves beside it.

    Attributes:
        metrics: For each step that had any, the numbers given to `Monitor.step`, such as the loss.
        parameters: For each step with a report, the learned parameters of the activations.
        drift: For each step at which a monitor followed it, how far each layer had moved since the
            first such step, as `"rtd/<layer>"`, `"nts/<layer>"` and `"cka/<layer>"`.
        baseline: For each layer, the distances between rows that `drift` is measured from, or None.
    """

    def __init__(
        self,
        reports: Mapping[int, Report] | None = None,
        metrics: Curves | None = None,
        parameters: Curves | None = None,
        drift: Curves | None = None,
    ) -> None:
        super().__init__(reports or {})
        self.metrics = dict(metrics or {})
        self.parameters = dict(parameters or {})
        self.drift = dict(drift or {})
        self.baseline: dict[str, np.ndarray] | None = None

    def __repr__(self) -> str:
        return f"History(steps={list(self)})"

    def until(self, step: int) -> Self:
        """The history up to and including a step."""
        parts: list[dict] = [self, *(getattr(self, kind) for kind in CURVES)]
        earlier = type(self)(*({k: v for k, v in part.items() if k <= step} for part in parts))
        earlier.baseline = self.baseline if earlier.drift else None
        return earlier

    def save(self, path: FilePath) -> None:
        """Write everything to one file. An earlier file stays whole until this one is."""
        with atomic_write(path) as file:
            journal.start(file)
            append_history(file, as_entries(self))

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a saved history. Nothing is unpickled, and torch is not needed."""
        kind, records = read_records(path, BUILDERS)
        if kind != "history":
            raise ValueError(f"{path} holds a {kind}, not a history; bettilens.load reads either")
        return cls._from_entries(records, path)

    @classmethod
    def _from_entries(cls, entries: Iterable[SimpleNamespace], path: FilePath) -> Self:
        history = cls()
        for entry in entries:
            if (entry.step is None) != (entry.report is None):
                raise ValueError(f"{path} is damaged: a report and its step are not both there")
            if entry.report is not None:
                history[entry.step], history.parameters[entry.step] = entry.report, {}
            history.baseline = entry.baseline or history.baseline
            for kind in CURVES:
                for name, points in (getattr(entry, kind) or {}).items():
                    if points.shape[1] != 2 or not np.isfinite(points[:, 0]).all():
                        raise ValueError(f"{path} is damaged: the curve {name!r} lacks its steps")
                    for step, value in points.tolist():
                        getattr(history, kind).setdefault(int(step), {})[name] = value
        for kind in CURVES:
            setattr(history, kind, dict(sorted(getattr(history, kind).items())))
        return history


def as_entries(history: History) -> Iterator[SimpleNamespace]:
    """A history as entries of its file: one for each report, with the curves in the last."""
    *earlier, last = history.items() or [(None, None)]
    for step, report in earlier:
        yield SimpleNamespace(
            step=step, report=report, baseline=None, **{kind: {} for kind in CURVES}
        )
    curves = {kind: _by_name(getattr(history, kind)) for kind in CURVES}
    yield SimpleNamespace(step=last[0], report=last[1], baseline=history.baseline, **curves)


def _by_name(curves: Curves) -> dict[str, np.ndarray]:
    points = defaultdict(list)
    for step, values in curves.items():
        for name, value in values.items():
            points[name].append((step, value))
    return {name: np.array(rows, float) for name, rows in points.items()}


def load(path: FilePath) -> Report | History:
    """Read a saved `Report`, or a saved `History`. Nothing is unpickled, and torch is not needed.

    A field that an earlier version did not save is None.

    Raises:
        ValueError: If the file is truncated, foreign, inconsistent or of a newer format.
    """
    kind, records = read_records(path, BUILDERS)
    return records[0] if kind == "report" else History._from_entries(records, path)
