import random
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from toy_models import mlp, two_circles

import bettilens as bl
from bettilens.comparison.rtd import rtd
from bettilens.training.monitor import activation_parameters

X, Y = two_circles()


def train(watch):
    """Ten steps with dropout, batch norm, shuffling and noise from every generator."""
    torch.manual_seed(0), random.seed(0), np.random.seed(0)  # noqa: NPY002
    model = nn.Sequential(
        nn.Linear(2, 4), nn.BatchNorm1d(4), bl.nn.ParametricSplit(), nn.Dropout(), nn.Linear(4, 2)
    )
    loader = DataLoader(TensorDataset(X, Y), 48, shuffle=True)
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    with watch(model, loader) as monitor:
        for _ in range(2):
            for x, y in loader:
                noise = random.random() * np.random.rand()  # noqa: NPY002
                loss = nn.functional.cross_entropy(model(x + noise), y)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                if monitor:
                    monitor.step(loss=loss)
    return model, monitor, loss.item()


def test_training_is_bit_identical_and_recorded():
    seen = {}
    plain, _, _ = train(lambda model, loader: nullcontext())
    model, monitor, loss = train(
        lambda model, loader: bl.Monitor(model, loader, every_n_steps=4, on_report=seen.__setitem__)
    )
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), rtol=0, atol=0)
    history = monitor.history
    assert list(history) == list(history.parameters) == list(seen) == [0, 4, 8, 10]
    assert all(seen[step] is history[step] for step in seen)
    assert list(history.metrics) == list(range(1, 11))
    assert history.metrics[10] == {"loss": loss}
    assert history.parameters[10] == {"2.a": model[2].a.item(), "2.b": model[2].b.item()}
    assert history.parameters[0] != history.parameters[10]


def test_reports_follow_the_weights_on_a_probe_that_stays_fixed():
    model, x = nn.Sequential(nn.PReLU(init=1.0)), X.clone()
    monitor = bl.Monitor(model, x, Y, every_n_steps=2)
    x.zero_()
    model[0].weight.data.zero_()
    assert monitor.step() is None
    assert monitor.step() is monitor.history[2]
    assert [report.betti("0", 1) for report in monitor.history.values()] == [(1, 1), (1, 0)]
    assert monitor.history[2].betti("input", 1) == (1, 1)


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_interrupted_training_keeps_its_history_and_resumes(error, tmp_path):
    options = {"every_n_steps": 2, "path": tmp_path / "run", "layers": "1"}
    with pytest.raises(error), bl.Monitor(mlp(), X, Y, **options) as monitor:
        for loss in (3, 2, 1):
            monitor.step(loss=loss)
        raise error
    for history in (monitor.history, bl.History.load(tmp_path / "run")):
        assert list(history) == [0, 2]
        assert history.metrics[3] == {"loss": 1}
    with pytest.warns(RuntimeWarning, match="would replace"):  # the loss of step 3
        resumed = bl.Monitor(mlp(), X, Y, start_step=2, **options)
    resumed.step(), resumed.step()
    history = bl.History.load(tmp_path / "run")
    assert (list(history), list(history.metrics)) == ([0, 2, 4], [1, 2])


def test_diverged_model_does_not_stop_training():
    model = mlp()
    monitor = bl.Monitor(model, X, Y, every_n_steps=1)
    model[2].weight.data.fill_(torch.nan)
    with pytest.warns(RuntimeWarning, match="step 1: layer '2' holds NaN"):
        monitor.step()
    assert list(monitor.history) == [0]


def test_lazy_modules_are_not_run_before_training():
    model = nn.Sequential(nn.LazyLinear(2))
    assert not bl.Monitor(model, X, Y).history
    assert model[0].has_uninitialized_params()


def test_parameters_by_channel():
    model = nn.Sequential(nn.PReLU(2), nn.PReLU(100, init=0.5), nn.Linear(2, 2))
    assert activation_parameters(model) == {
        "0.weight[0]": 0.25,
        "0.weight[1]": 0.25,
        "1.weight (min)": 0.5,
        "1.weight (mean)": 0.5,
        "1.weight (max)": 0.5,
    }


def test_bad_arguments():
    with pytest.raises(ValueError, match="every_n_steps"):
        bl.Monitor(mlp(), X, Y, every_n_steps=0)
    with pytest.raises(ValueError, match="no layer 'fc'"):
        bl.Monitor(mlp(), X, Y, layers="fc")
    with pytest.raises(ValueError, match=r"loss must be one number.*\(3,\)"):
        bl.Monitor(nn.ReLU(), X, Y).step(loss=torch.ones(3))


def test_drift_is_from_the_first_step_also_after_resuming(tmp_path):
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.PReLU(init=1.0))
    model[0].weight.data = torch.eye(2)
    options = {"every_n_steps": 1, "path": tmp_path / "run", "drift": True, "maxdim": 0}
    first = bl.capture(model, X)["1"]
    monitor = bl.Monitor(model, X, Y, **options)
    model[0].weight.data = torch.tensor([[0.0, -3.0], [3.0, 0.0]])  # a turn and a scaling
    model[1].weight.data.fill_(0.1)
    monitor.step()
    bl.Monitor(model, X, Y, start_step=1, **options).step()

    drift = bl.load(tmp_path / "run").drift
    assert list(drift) == [0, 1, 2] and drift[2] == drift[1] == monitor.history.drift[1]
    unchanged = [drift[0]["rtd/1"], drift[1]["rtd/0"], 1 - drift[1]["cka/0"], 1 - drift[0]["nts/1"]]
    assert unchanged == pytest.approx([0] * 4, abs=1e-3)
    assert drift[1]["rtd/1"] == pytest.approx(rtd(first, bl.capture(model, X)["1"]), rel=1e-3)
    assert drift[1]["rtd/1"] > 0.1
