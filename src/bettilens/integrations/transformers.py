"""A `Monitor` as a callback of the Hugging Face `Trainer`."""

from typing import TYPE_CHECKING, Any, Unpack

from bettilens._util.errors import import_extra
from bettilens.training.callback import MonitorOptions, TrainerMonitor

if TYPE_CHECKING:
    from transformers import Trainer, TrainerCallback
else:
    TrainerCallback = import_extra("transformers", "transformers").TrainerCallback


class MonitorCallback(TrainerMonitor, TrainerCallback):
    """Reports on a probe set during `Trainer.train`, and logs wherever the trainer reports to.

    Add it with `trainer.add_callback(MonitorCallback(trainer, x, y))`. Steps are the trainer's
    `global_step`, and the history keeps the losses that the trainer logs.

    Args:
        trainer: The trainer, whose `log` is not otherwise within a callback's reach.
        x: The probe set, in any form that `capture` takes.
        y: Its labels, unless `x` holds them under "labels".
        **options: Passed to `Monitor`, such as `every_n_steps`, `path` and `layers`.
    """

    def __init__(
        self, trainer: "Trainer", x: Any, y: Any = None, **options: Unpack[MonitorOptions]
    ) -> None:
        if not hasattr(trainer, "add_callback"):
            raise TypeError(f"the first argument must be the Trainer, not {type(trainer).__name__}")
        super().__init__(x, y, **options)
        self._trainer, self._running = trainer, False

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # Only the last callback hears, within the same event, that another has stopped training.
        handler = self._trainer.callback_handler
        handler.callbacks = sorted(handler.callbacks, key=lambda callback: callback is self)
        self._running = True
        self._start(kwargs["model"], state.global_step, self._log, state.is_world_process_zero)

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._advance(state.global_step)
        self._finish_if_stopping(args, state, control)

    def _finish_if_stopping(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # By the end of training the loggers are closed, and the best weights may have been loaded.
        if control.should_training_stop and self._running and self.monitor is not None:
            self._running = False
            self.monitor.finish()

    on_evaluate = on_save = on_epoch_end = _finish_if_stopping

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if self.monitor is not None:
            logs = kwargs["logs"]
            self.monitor.log(**{key: logs[key] for key in ("loss", "eval_loss") if key in logs})
        self._finish_if_stopping(args, state, control)

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._running = False
        if self.monitor is not None:
            self.monitor.save()

    def _log(self, scalars: dict[str, float], step: int) -> None:
        # Logging clears this flag, and the trainer would then skip its own loss for this step.
        due = self._trainer.control.should_log
        self._trainer.log(scalars)
        self._trainer.control.should_log = due
