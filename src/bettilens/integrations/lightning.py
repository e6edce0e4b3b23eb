"""A `Monitor` as a Lightning callback."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from bettilens._util.errors import import_extra
from bettilens.training.callback import TrainerMonitor

if TYPE_CHECKING:
    from lightning.pytorch import Callback, LightningModule, Trainer
else:
    Callback = import_extra("lightning.pytorch", "lightning").Callback


class MonitorCallback(TrainerMonitor, Callback):
    """Reports on a probe set during `Trainer.fit`, and logs to the trainer's loggers.

    The `LightningModule` needs a `forward`. Steps are the trainer's `global_step`.

    Args:
        x: The probe set, in any form that `capture` takes.
        y: Its labels, unless a loader yields them.
        **options: Passed to `Monitor`, such as `every_n_steps`, `path` and `layers`.
    """

    def on_train_start(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        self._start(pl_module, trainer.global_step, partial(_log, trainer), trainer.is_global_zero)

    def on_train_batch_end(
        self, trainer: "Trainer", pl_module: "LightningModule", outputs: Any, *_: Any, **__: Any
    ) -> None:
        loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        # Lightning has divided the loss by the number of batches that share a step.
        metrics = {} if loss is None else {"loss": loss * trainer.accumulate_grad_batches}
        self._advance(trainer.global_step, **metrics)

    def on_train_end(self, trainer: "Trainer", pl_module: "LightningModule") -> None:
        if self.monitor is not None:
            self.monitor.finish()

    def on_exception(
        self, trainer: "Trainer", pl_module: "LightningModule", exception: BaseException
    ) -> None:
        if self.monitor is not None:
            self.monitor.save()


def _log(trainer: "Trainer", scalars: dict[str, float], step: int) -> None:
    for logger in trainer.loggers:
        logger.log_metrics(scalars, step)
