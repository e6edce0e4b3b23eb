"""What the callbacks for all trainers share."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

import numpy as np
from torch import Tensor, nn

from bettilens._util.files import FilePath
from bettilens.analysis.options import Options
from bettilens.results.history import History
from bettilens.results.report import Report
from bettilens.training.monitor import Monitor, activation_parameters

Log = Callable[[dict[str, float], int], None]


class MonitorOptions(Options, total=False):
    """Every option of `Monitor` but `start_step`, which the trainer knows."""

    every_n_steps: int
    on_report: Callable[[int, Report], object] | None
    path: FilePath | None
    drift: bool


class TrainerMonitor:
    """Starts a `Monitor` when training does, and keeps it in step with the trainer."""

    def __init__(self, x: Any, y: Any = None, **options: Unpack[MonitorOptions]) -> None:
        self.monitor: Monitor | None = None
        self._x, self._y, self._options = x, y, options

    @property
    def history(self) -> History:
        """The reports so far, by the trainer's step."""
        return History() if self.monitor is None else self.monitor.history

    def _start(self, model: nn.Module, step: int, log: Log, is_main: bool) -> None:
        # Every process runs the probe set, so that none waits for another; one of them writes.
        options = self._options.copy()
        options["on_report"] = partial(self._publish, model, log, is_main)
        if not is_main:
            options["path"] = None
        if self.monitor is not None and self.monitor.model is model and self.monitor.steps == step:
            self.monitor.on_report = options["on_report"]
        else:
            self.monitor = Monitor(model, self._x, self._y, start_step=step, **options)

    def _advance(self, step: int, **metrics: float | Tensor) -> None:
        while self.monitor is not None and self.monitor.steps < step:
            self.monitor.step(**metrics)

    def _publish(
        self, model: nn.Module, log: Log, is_main: bool, step: int, report: Report
    ) -> None:
        log(scalars(report, activation_parameters(model)), step)
        if is_main and (on_report := self._options.get("on_report")):
            on_report(step, report)


def scalars(report: Report, parameters: dict[str, float]) -> dict[str, float]:
    """A report as curves for a logger: each layer's counts, summed over the classes."""
    found = {f"activation/{name}": value for name, value in parameters.items()}
    for layer in report.layers:
        for kind, count in (("betti", report.betti), ("surviving", report.surviving)):
            totals = np.sum([count(layer, label) for label in report.classes], axis=0)
            found |= {f"{kind}_{dim}/{layer}": float(total) for dim, total in enumerate(totals)}
    # MLflow refuses other characters.
    return {re.sub(r"[^\w./-]+", "_", name).rstrip("_"): value for name, value in found.items()}
