"""A monitor's file: written once, whole at every moment, and never at the cost of another."""

from itertools import pairwise
from pathlib import Path

import pytest
import torch
from sample_reports import VERSION_1
from torch import nn
from toy_models import two_circles

import bettilens as bl
from bettilens.storage import journal

X, Y = two_circles()
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def monitor(path, steps=0, slope=0.5, **options):
    model = nn.Sequential(nn.PReLU(init=slope))
    made = bl.Monitor(model, X, Y, path=path, every_n_steps=1, maxdim=0, **options)
    for _ in range(steps):
        made.step(loss=made.steps)
    return made


def names(folder):
    return [path.name for path in folder.iterdir()]


def whole(history):
    return dict(history), history.metrics, history.parameters


def test_each_check_only_adds_to_the_file(tmp_path):
    run, states = monitor(tmp_path / "run"), []
    for _ in range(4):
        run.step(loss=torch.nan)
        states.append((tmp_path / "run").read_bytes())
    assert len({len(later) - len(earlier) for earlier, later in pairwise(states)}) == 1
    assert all(later[32:].startswith(earlier[32:]) for earlier, later in pairwise(states))
    run.finish()
    assert (tmp_path / "run").read_bytes() == states[-1]
    assert bl.load(tmp_path / "run") == run.history


def test_a_kill_at_any_byte_leaves_the_earlier_history_and_it_resumes(tmp_path):
    path = tmp_path / "run"
    run = monitor(path, 1)
    before = path.read_bytes()
    run.step()
    added = path.read_bytes()[len(before) :]
    for length in (1, 8, 9, len(added) // 2, len(added)):
        path.write_bytes(before + added[:length])
        assert list(bl.load(path)) == [0, 1]
    resumed = monitor(path, 2, start_step=1)
    assert whole(bl.load(path)) == whole(resumed.history)
    assert path.read_bytes()[32:].startswith(before[32:])
    assert (list(resumed.history), names(tmp_path)) == ([0, 1, 2, 3], ["run"])


def test_earlier_runs_and_other_files_are_kept(tmp_path):
    path = tmp_path / "run.npz"
    path.write_bytes(b"a checkpoint")
    with pytest.warns(RuntimeWarning, match=r"now .*run\.1\.npz"):
        first = monitor(path, 2)
    with pytest.raises(ValueError, match="no layer"):
        monitor(path, layers="misspelt")
    with pytest.warns(RuntimeWarning, match=r"now .*run\.2\.npz"):
        second = monitor(path, 1, slope=0)
    assert (tmp_path / "run.1.npz").read_bytes() == b"a checkpoint"
    assert whole(bl.load(tmp_path / "run.2.npz")) == whole(first.history)
    assert whole(bl.load(path)) == whole(second.history)


def test_resuming_from_an_earlier_step_keeps_the_later_ones_aside(tmp_path):
    monitor(tmp_path / "run", 3)
    with pytest.warns(RuntimeWarning, match=r"now .*run\.1"):
        monitor(tmp_path / "run", 1, start_step=1)
    assert [list(bl.load(tmp_path / name)) for name in ("run", "run.1")] == [
        [0, 1, 2],
        [0, 1, 2, 3],
    ]


def test_a_history_of_version_1_is_carried_on(tmp_path):
    old = VERSION_1.with_name("history_v1.npz")
    (tmp_path / "run").write_bytes(old.read_bytes())
    monitor(tmp_path / "run", 1, start_step=4)
    assert whole(bl.load(tmp_path / "run").until(3)) == whole(bl.load(old))
    assert (list(bl.load(tmp_path / "run")), names(tmp_path)) == ([0, 2, 3, 4, 5], ["run"])


def test_two_runs_on_one_path_end_with_a_file_each(tmp_path):
    first = monitor(tmp_path / "run", 1)
    with pytest.warns(RuntimeWarning, match="now"):
        second = monitor(tmp_path / "run", slope=0)
    with pytest.warns(RuntimeWarning, match=r"goes on in .*run\.2"):
        first.step()
    second.step(), first.step()
    assert whole(bl.load(tmp_path / "run")) == whole(second.history)
    assert whole(bl.load(tmp_path / "run.2")) == whole(first.history)


@pytest.mark.parametrize(
    "meddle", [lambda run, path: path.unlink(), lambda run, path: run.history.save(path)]
)
def test_a_file_that_the_user_deleted_or_saved_again_is_made_whole(tmp_path, meddle):
    run = monitor(tmp_path / "run", 2)
    meddle(run, tmp_path / "run")
    run.step()
    assert (whole(bl.load(tmp_path / "run")), names(tmp_path)) == (whole(run.history), ["run"])


def refuse(*_, **__):
    raise PermissionError(13, "The process cannot access the file")


@pytest.mark.parametrize("steps", [0, 1], ids=["first write", "later write"])
def test_a_full_disk_warns_and_the_next_save_makes_up(tmp_path, monkeypatch, steps):
    run = monitor(tmp_path / "run", 1)
    if not steps:
        (tmp_path / "run").unlink()
    with monkeypatch.context() as patch, pytest.warns(RuntimeWarning, match="not saved to .*run"):
        patch.setattr(journal, "flush_to_disk", refuse)
        assert run.step(loss=7) is not None
    run.step()
    assert (whole(bl.load(tmp_path / "run")), names(tmp_path)) == (whole(run.history), ["run"])


def test_a_file_that_cannot_be_replaced_as_on_windows_does_not_end_training(tmp_path, monkeypatch):
    first = monitor(tmp_path / "run", 1)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refuse), patch.setattr(Path, "rename", refuse)
        first.step()  # adding to a file replaces none
        with pytest.warns(RuntimeWarning, match="not saved to .*run"):
            second = monitor(tmp_path / "run", 2, slope=0)
        assert (list(bl.load(tmp_path / "run")), names(tmp_path)) == ([0, 1, 2], ["run"])
    with pytest.warns(RuntimeWarning, match="now"):
        second.finish()
    assert whole(bl.load(tmp_path / "run")) == whole(second.history)


def test_a_folder_at_the_path_is_left_alone(tmp_path):
    with pytest.warns(RuntimeWarning, match="not saved"):
        assert list(monitor(tmp_path, 1).history) == [0, 1]
    assert names(tmp_path) == []
