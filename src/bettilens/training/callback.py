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
from bettilens.results.table import layer_numbers
from bettilens.training.monitor import Monitor

Log = Callable[[dict[str, float], int], None]
OnReport = Callable[[int, Report], object]


class MonitorOptions(Options, total=False):
    """Every option of `Monitor` but `start_step`, which the trainer knows."""

    every_n_steps: int
    on_report: OnReport | None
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
        on_report = options.pop("on_report", None)
        if not is_main:
            options["path"] = on_report = None
        monitor, new = self.monitor, False
        if monitor is None or monitor.model is not model or monitor.steps != step:
            monitor, new = Monitor(model, self._x, self._y, start_step=step, **options), True

        self.monitor, monitor.on_report = monitor, partial(self._publish, log, on_report)
        if new and step in monitor.history:
            self._publish(log, on_report, step, monitor.history[step])

    def _publish(self, log: Log, on_report: OnReport | None, step: int, report: Report) -> None:
        log(scalars(self.history, step), step)
        if on_report is not None:
            on_report(step, report)

    def _advance(self, step: int, **metrics: float | Tensor) -> None:
        while self.monitor is not None and self.monitor.steps < step:
            self.monitor.step(**metrics)


def scalars(history: History, step: int) -> dict[str, float]:
    """One step as curves for a logger: each layer's numbers, over all classes."""
    found = {f"activation/{name}": value for name, value in history.parameters[step].items()}
    for layer in history[step].layers:
        numbers = layer_numbers(history[step], layer)
        found |= {f"{name}/{layer}": value for name, value in numbers.items()}
    drift = history.drift.get(step, {})
    found |= {f"drift_{name}": value for name, value in drift.items() if not np.isnan(value)}
    # MLflow refuses other characters.
    return {re.sub(r"[^\w./-]+", "_", name).rstrip("_"): value for name, value in found.items()}
