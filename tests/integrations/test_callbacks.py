"""The callbacks in the real trainers, read back from TensorBoard's files."""

import os
import pickle

import lightning
import pytest
import torch
import transformers
from lightning.pytorch.loggers import TensorBoardLogger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from toy_models import two_circles

import bettilens as bl
from bettilens.integrations.lightning import MonitorCallback as LightningCallback
from bettilens.integrations.transformers import MonitorCallback as TransformersCallback

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
X, Y = two_circles()


def curves(folder):
    (run,) = {file.parent for file in folder.rglob("events.out.*")}
    events = EventAccumulator(str(run)).Reload()
    return {tag: {e.step: e.value for e in events.Scalars(tag)} for tag in events.Tags()["scalars"]}


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.ReLU(), nn.Linear(2, 4), nn.PReLU(), nn.Dropout(), nn.Linear(4, 2))


class Classifier(lightning.LightningModule):
    def __init__(self, fail_at=None):
        super().__init__()
        self.net, self.fail_at, self.losses = network(), fail_at, []

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch):
        if self.global_step == self.fail_at:
            raise RuntimeError("out of memory")
        loss = nn.functional.cross_entropy(self(batch[0]), batch[1])
        self.losses.append(loss.item())
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def fit(model, folder, callbacks, **options):
    options = {"max_steps": 5, "accumulate_grad_batches": 2} | options
    lightning.Trainer(
        accelerator="cpu",
        logger=TensorBoardLogger(folder),
        callbacks=callbacks,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **options,
    ).fit(model, DataLoader(TensorDataset(X, Y), 40, shuffle=True))
    return model


def test_lightning(tmp_path):
    callback = LightningCallback(X, Y, every_n_steps=2, layers="net.0", drift=True)
    plain = fit(Classifier(), tmp_path / "plain", [])
    model = fit(Classifier(), tmp_path / "watched", [callback])
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert list(callback.history) == [0, 2, 4, 5]
    assert callback.history.metrics[5] == {"loss": model.losses[-1]}
    logged = curves(tmp_path / "watched")
    assert logged["betti_1/input"] == dict.fromkeys(callback.history, 2)
    assert logged["surviving_1/net.0"] == dict.fromkeys(callback.history, 1)
    assert (
        logged["drift_rtd/input"] == logged["overlap/input"] == dict.fromkeys(callback.history, 0)
    )
    assert logged["clusters/input"][5] == 2
    assert logged["dimension/input"][5] == pytest.approx(1, abs=0.2)
    assert logged["activation/net.2.weight"][5] == model.net[2].weight.item()


def test_lightning_keeps_the_history_when_training_fails(tmp_path):
    callback = LightningCallback(X, Y, every_n_steps=2, layers="net.0", path=tmp_path / "run")
    with pytest.raises(RuntimeError, match="out of memory"):
        fit(Classifier(fail_at=3), tmp_path, [callback])
    history = bl.History.load(tmp_path / "run")
    assert (list(history), list(history.metrics)) == ([0, 2], [1, 2, 3])


class TwoOptimizers(Classifier):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False

    def training_step(self, batch):
        self.log("slope", self.net[2].weight.item())
        for optimizer in self.optimizers():
            optimizer.zero_grad()
            self.manual_backward(nn.functional.cross_entropy(self(batch[0]), batch[1]))
            optimizer.step()

    def configure_optimizers(self):
        return [torch.optim.SGD(self.parameters(), 0.1) for _ in range(2)]


def test_lightning_with_two_optimizers_logs_on_the_loggers_axis(tmp_path):
    callback = LightningCallback(X, Y, every_n_steps=1, layers="net.0", maxdim=0)
    options = {"max_steps": 8, "accumulate_grad_batches": 1, "log_every_n_steps": 1}
    fit(TwoOptimizers(), tmp_path, [callback], **options)
    logged = curves(tmp_path)
    assert list(callback.history) == [0, 1, 2, 3, 4]
    assert logged["slope"] == {k: logged["activation/net.2.weight"][k] for k in range(4)}


def test_lightning_hands_back_the_history_of_a_copy_in_another_process(tmp_path, monkeypatch):
    callback = LightningCallback(X, Y, every_n_steps=2, layers="net.0", maxdim=0)
    with monkeypatch.context() as patch:  # as ddp_spawn does, without seconds of imports
        patch.setattr(os, "getpid", lambda: 1)
        worker = pickle.loads(pickle.dumps(callback))
        fit(Classifier(), tmp_path, [worker])
        trained = worker.history
    assert list(trained) == [0, 2, 4, 5]
    assert (callback.history, callback.history.metrics) == (trained, trained.metrics)


class Scored(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = network()

    def forward(self, x, labels=None):
        logits = self.net(x)
        if labels is None:
            return logits
        return {"loss": nn.functional.cross_entropy(logits, labels), "logits": logits}


@pytest.mark.parametrize("strategy", ["steps", "epoch"])
def test_early_stopping_leaves_a_report_on_the_last_weights(tmp_path, strategy):
    rows = [{"x": x, "labels": y} for x, y in zip(X[::10], Y[::10], strict=True)]
    arguments = transformers.TrainingArguments(
        tmp_path,
        max_steps=50,
        learning_rate=0.1,
        eval_strategy=strategy,
        save_strategy=strategy,
        eval_steps=2,
        save_steps=2,
        load_best_model_at_end=True,
        metric_for_best_model="loss",
        greater_is_better=True,  # so that the best weights are early ones
        report_to="tensorboard",
        disable_tqdm=True,
        use_cpu=True,
    )
    trainer = transformers.Trainer(Scored(), arguments, train_dataset=rows, eval_dataset=rows)
    callback = TransformersCallback(trainer, X, Y, layers="net.0", maxdim=0, path=tmp_path / "run")
    trainer.add_callback(callback)
    trainer.add_callback(transformers.EarlyStoppingCallback())
    trainer.train()
    last, history = trainer.state.global_step, bl.load(tmp_path / "run")
    assert last < 50 and list(history) == [0, last]
    assert history.parameters[last]["net.2.weight"] != trainer.model.net[2].weight.item()
    assert list(curves(tmp_path)["train/betti_0/net.0"]) == [0, last]


def test_hugging_face_trainer(tmp_path):
    ids = torch.randint(1, 20, (40, 6), generator=torch.Generator().manual_seed(0))
    mask = (torch.arange(6) < 2 + torch.arange(40)[:, None] % 5).long()
    probe = {"input_ids": ids * mask, "attention_mask": mask, "labels": torch.arange(40) % 2}
    config = transformers.DistilBertConfig(
        vocab_size=20, dim=8, hidden_dim=8, n_layers=1, n_heads=2
    )

    def trainer(folder):
        torch.manual_seed(0)
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=5,
            logging_steps=1,
            report_to="tensorboard",
            save_strategy="no",
            disable_tqdm=True,
            use_cpu=True,
        )
        rows = [{key: value[row] for key, value in probe.items()} for row in range(40)]
        model = transformers.DistilBertForSequenceClassification(config)
        return transformers.Trainer(model, arguments, train_dataset=rows)

    plain, watched = trainer(tmp_path / "plain"), trainer(tmp_path / "watched")
    callback = TransformersCallback(watched, probe, every_n_steps=2, layers="classifier")
    watched.add_callback(callback)
    for each in (plain, watched):
        transformers.set_seed(0)
        each.train()
    torch.testing.assert_close(watched.model.state_dict(), plain.model.state_dict(), rtol=0, atol=0)
    history, logged = callback.history, curves(tmp_path / "watched")
    assert list(history) == [0, 2, 4, 5]
    assert logged["train/betti_0/classifier"] == {
        step: sum(report.betti("classifier", label)[0] for label in (0, 1))
        for step, report in history.items()
    }
    assert logged["train/loss"] == curves(tmp_path / "plain")["train/loss"]
    losses = {step: metrics["loss"] for step, metrics in history.metrics.items()}
    assert losses == pytest.approx(logged["train/loss"])
