import random
from functools import partial

import numpy as np
import pytest
import torch
from joblib import parallel_config
from sample_reports import ring
from torch import nn

import bettilens as bl

DATA = np.r_[ring(), ring() * 2], np.repeat([0, 1], 60)


def small_study(seeds=2, least_width=lambda: random.randint(3, 5), **options):
    def make_model():
        width = least_width() + np.random.randint(3)  # noqa: NPY002
        return nn.Sequential(nn.Linear(2, width), nn.ReLU(), nn.Dropout(), nn.Linear(width, 2))

    train = partial(bl.train_classifier, steps=30)
    return bl.study(make_model, [nn.Tanh, bl.nn.Split], DATA, seeds, train=train, **options)


def states():
    numpy = np.random.get_state()[1].tolist()  # noqa: NPY002
    return random.getstate(), numpy, torch.get_rng_state().tolist(), torch.get_num_threads()


@pytest.fixture(scope="module")
def serial():
    return small_study()


def test_a_run_depends_on_its_seed_alone(serial):
    torch.manual_seed(99)
    before = states()
    alone = small_study([1])
    assert states() == before
    assert alone.reports["Split"] == serial.reports["Split"][1:] != serial.reports["Split"][:1]
    assert alone.scores.loc[1].equals(serial.scores.loc[1])


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_give_the_same(serial, backend):
    before = states()
    with parallel_config(backend):
        assert small_study(n_jobs=2).reports == serial.reports
    assert states() == before


def test_by_default_no_process_is_started(monkeypatch, serial):
    monkeypatch.delattr("joblib._parallel_backends.get_memmapping_executor")
    assert small_study([0]).reports["Tanh"] == serial.reports["Tanh"][:1]


def test_dask_gives_the_same():
    run = partial(small_study, least_width=lambda: 3)  # Dask's own threads draw from `random`
    serial = run()
    distributed = pytest.importorskip("distributed")
    local = {"processes": False, "n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.Client(**local), parallel_config("dask"):
        assert run(n_jobs=2).reports == serial.reports


def test_split_is_told_from_tanh_with_the_users_own_training():
    def train(model, x, y):
        x *= 0  # must reach neither the analysis nor the next run
        return torch.tensor(0.25)

    def make_model(act):
        return nn.Sequential(nn.Linear(2, 2, bias=False), act())

    activations = {"tanh": nn.Tanh, "split": bl.nn.Split(c=1.0)}
    result = bl.study(make_model, activations, (ring(), None), 6, train=train, layers="1")
    assert {r.surviving("1") for r in result.reports["tanh"]} == {(1, 1)}
    assert {r.surviving("1") for r in result.reports["split"]} == {(1, 0)}
    assert "split: score 0.25" in repr(result)
    assert "tanh and split: different" in repr(result)


def test_a_probe_is_analysed_in_place_of_the_data():
    result = small_study(1, probe=lambda seed: (ring(50 + seed), None))
    assert result.reports["Tanh"][0].class_sizes == [50]


def test_errors():
    with pytest.raises(TypeError, match="no option 'maxdims'") as caught:
        small_study(maxdims=1)
    assert caught.value.__notes__ == ["This was the run of 'Tanh' with seed 0."]
    with pytest.raises(ValueError, match="distinct"):
        small_study([1, 1])
    with pytest.raises(TypeError, match="new, untrained model"):
        bl.study(nn.ReLU(), [nn.Tanh], DATA)
