"""Watch the topology of a model's layers while it trains."""

import warnings
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self, Unpack

import numpy as np
import torch
from torch import Tensor, nn

from bettilens._util.checks import first_bad_row, whole_number
from bettilens._util.files import FilePath
from bettilens.analysis.model import Analysis
from bettilens.analysis.options import Options
from bettilens.capturing.inputs import read
from bettilens.capturing.state import named_modules, random_state_kept, unwrap
from bettilens.comparison.drift import drift, snapshot
from bettilens.nn.parameters import ParametricActivation
from bettilens.representations import Representations
from bettilens.results.history import History
from bettilens.results.report import Report
from bettilens.training.saving import HistoryFile

# A parameter with more channels than this is kept as its minimum, mean and maximum.
_LISTED_CHANNELS = 8


class Monitor:
    """Reports on a fixed probe set every so many training steps, without changing the training.

    The first report is made at once, so that the history starts from the untrained model and a
    wrong argument shows before any training. As a context manager, a monitor calls `finish` after
    the last step, and saves what it has if training is interrupted.

    Args:
        model: The model being trained.
        x: The probe set, in any form that `capture` takes. It is read once and copied.
        y: Its labels, unless a loader yields them.
        every_n_steps: How many calls of `step` lie between two reports.
        on_report: Called as `on_report(step, report)` after each report.
        path: A file to which each report is added. An earlier run's file is kept under a numbered
            name, such as `history.1.npz`. A save that fails gives a warning, and is made up later.
        start_step: The steps already taken, when training resumes. The history goes on from what
            `path` holds up to that step.
        drift: Whether to follow how far each layer moves from the first report, by the scores of
            `diff` on at most 500 rows. They go to `history.drift`.
        **options: Passed to `analyze`.

    Attributes:
        steps: The number of training steps so far.

    Example:
        ```py
        with Monitor(model, x, y, every_n_steps=50) as monitor:
            for batch in loader:
                loss = train_step(batch)
                monitor.step(loss=loss)
        plot_history(monitor.history)
        ```
    """

    def __init__(
        self,
        model: nn.Module,
        x: Any,
        y: Any = None,
        *,
        every_n_steps: int = 100,
        on_report: Callable[[int, Report], object] | None = None,
        path: FilePath | None = None,
        start_step: int = 0,
        drift: bool = False,
        **options: Unpack[Options],
    ) -> None:
        if not isinstance(every_n_steps, int | np.integer) or every_n_steps < 1:
            raise ValueError(f"every_n_steps must be a positive integer, not {every_n_steps!r}")
        self.model, self.steps = unwrap(model), whole_number("start_step", start_step, 0)
        self.every_n_steps, self.on_report = every_n_steps, on_report
        self._analysis = Analysis(self.model, read(self.model, x).frozen(), y, **options)
        self._follows_drift, self._n_jobs = drift, options.get("n_jobs")
        self._unread: dict[int, dict[str, Tensor]] = {}
        self._file = None if path is None else HistoryFile(path)
        self._history = self._file.resume(start_step) if self._file and start_step else History()
        self._unsaved = History()
        # Running a lazy module would draw its weights, and so change the training.
        if not any(map(nn.parameter.is_lazy, self.model.parameters())):
            self.check()

    @property
    def history(self) -> History:
        """The reports so far, by step."""
        for step, metrics in self._unread.items():
            numbers = {name: value.item() for name, value in metrics.items()}
            for history in (self._history, self._unsaved):
                history.metrics.setdefault(step, {}).update(numbers)
        self._unread.clear()
        return self._history

    def step(self, **metrics: float | Tensor) -> Report | None:
        """Count one training step. Call it after the optimizer's.

        Args:
            **metrics: Numbers to keep beside the reports, such as `loss=loss`.

        Returns:
            The new report if one was due.
        """
        self.steps += 1
        self.log(**metrics)
        return self.check() if self.steps % self.every_n_steps == 0 else None

    def log(self, **metrics: float | Tensor) -> None:
        """Keep numbers for the current step, such as a validation score, without counting one."""
        for name, value in metrics.items():
            # Tensors are read later: reading one now would make training wait for the accelerator.
            if isinstance(value, Tensor):
                number = value.detach().clone()
            else:
                number = torch.tensor(value, dtype=torch.float64, device="cpu")
            if number.numel() != 1:
                raise ValueError(f"{name} must be one number, but has shape {tuple(number.shape)}")
            self._unread.setdefault(self.steps, {})[name] = number

    def check(self) -> Report | None:
        """Make a report now. A model that has diverged gets a warning instead, and trains on."""
        with random_state_kept():
            layers = self._analysis.capture()
            broken = [k for k, rows in layers.arrays.items() if first_bad_row(rows) is not None]
            if broken and self._history:
                message = f"no report for step {self.steps}: layer {broken[0]!r} holds NaN or inf"
                warnings.warn(message, RuntimeWarning, stacklevel=2)
                return None
            report = self._analysis.report(layers)
        if self._follows_drift:
            self._add_drift(layers)
        parameters = activation_parameters(self.model)
        for history in (self._history, self._unsaved):
            history[self.steps], history.parameters[self.steps] = report, parameters
        self.save()
        if self.on_report is not None:
            self.on_report(self.steps, report)
        return report

    def _add_drift(self, layers: Representations) -> None:
        now = snapshot(layers)
        if self._history.baseline is None:
            self._history.baseline = self._unsaved.baseline = now
        self._history.drift[self.steps] = self._unsaved.drift[self.steps] = {
            f"{score}/{layer}": float(value)
            for layer, scores in drift(self._history.baseline, now, self._n_jobs).items()
            for score, value in scores.items()
        }

    def save(self) -> None:
        """Add what is new to the file at `path`, if there is one."""
        if self._file is not None and self._file.save(self.history, self._unsaved):
            self._unsaved = History()

    def finish(self) -> None:
        """Report on the last step unless that was done, and save."""
        if self.steps in self._history or self.check() is None:
            self.save()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            self.finish()
        else:
            self.save()


def activation_parameters(model: nn.Module) -> dict[str, float]:
    """The learned parameters of a model's activations, as "act.a" or by channel "act.a[0]"."""
    found = {}
    for prefix, module in named_modules(model).items():
        if not isinstance(module, nn.PReLU | ParametricActivation):
            continue
        for name, parameter in module.named_parameters(prefix):
            values = parameter.flatten().tolist()
            if len(values) == 1:
                found[name] = values[0]
            elif len(values) <= _LISTED_CHANNELS:
                found |= {f"{name}[{channel}]": value for channel, value in enumerate(values)}
            else:
                summary = {
                    "min": min(values),
                    "mean": sum(values) / len(values),
                    "max": max(values),
                }
                found |= {f"{name} ({key})": value for key, value in summary.items()}
    return found
