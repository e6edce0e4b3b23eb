"""A `Monitor` as a Lightning callback."""

import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack
from uuid import uuid4

from bettilens._util.errors import import_extra
from bettilens.results.history import History
from bettilens.training.callback import MonitorOptions, TrainerMonitor

if TYPE_CHECKING:
    from lightning.pytorch import Callback, LightningModule, Trainer
else:
    Callback = import_extra("lightning.pytorch", "lightning").Callback


class MonitorCallback(TrainerMonitor, Callback):
    """Reports on a probe set during `Trainer.fit`, and logs to the trainer's loggers.

    The `LightningModule` needs a `forward`. Steps are those of the loggers: the batches that
    ended in an update. With one optimizer, that is the trainer's `global_step`.

    Args:
        x: The probe set, in any form that `capture` takes.
        y: Its labels, unless a loader yields them.
        **options: Passed to `Monitor`, such as `every_n_steps`, `path` and `layers`.
    """

    def __init__(self, x: Any, y: Any = None, **options: Unpack[MonitorOptions]) -> None:
        super().__init__(x, y, **options)
        # `ddp_spawn` and `ddp_fork` train with copies of this callback, and Lightning brings back
        # none of their state. The first copy leaves its history here for the original.
        self._origin, self._returned = os.getpid(), History()
        self._handover = Path(tempfile.gettempdir(), f"bettilens-{uuid4().hex}", "history")
        weakref.finalize(self, shutil.rmtree, self._handover.parent, ignore_errors=True)

    @property
    def history(self) -> History:
        """The reports so far, by step."""
        if os.getpid() == self._origin and self._handover.exists():
            self.monitor, self._returned = None, History.load(self._handover)
            shutil.rmtree(self._handover.parent)
        return self._returned if self.monitor is None else self.monitor.history

    def on_train_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        self._start(pl_module, _updates(trainer), partial(_log, trainer), trainer.is_global_zero)

    def on_train_batch_end(
        self, trainer: "Trainer", pl_module: "LightningModule", outputs: Any, *_: Any, **__: Any
    ) -> None:
        loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        # Lightning has divided the loss by the number of batches that share a step.
        metrics = {} if loss is None else {"loss": loss * trainer.accumulate_grad_batches}
        if not trainer.fit_loop._should_accumulate():
            self._advance(_updates(trainer) + 1, **metrics)  # it counts this batch after the hook

    def on_train_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        if self.monitor is not None:
            self.monitor.finish()
            self._hand_over(trainer)

    def on_exception(
        self, trainer: "Trainer", pl_module: "LightningModule", exception: BaseException
    ) -> None:
        if self.monitor is not None:
            self.monitor.save()
            self._hand_over(trainer)

    def _hand_over(self, trainer: "Trainer") -> None:
        if os.getpid() != self._origin and trainer.local_rank == 0:
            try:
                self._handover.parent.mkdir(mode=0o700, exist_ok=True)
                self.history.save(self._handover)
            except OSError as error:  # the trained weights have yet to be handed back
                message = f"the history could not be handed back through {self._handover}: {error}"
                warnings.warn(message, RuntimeWarning, stacklevel=2)


def _updates(trainer: "Trainer") -> int:
    """The loggers' axis. It has no public name; Lightning's own callbacks read it here too."""
    return trainer.fit_loop.epoch_loop._batches_that_stepped


def _log(trainer: "Trainer", scalars: dict[str, float], step: int) -> None:
    for logger in trainer.loggers:
        logger.log_metrics(scalars, step)
