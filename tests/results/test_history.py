import numpy as np
import pandas as pd
import pytest
from sample_reports import damaged, noisy_run
from toy_models import two_circles

import bettilens as bl


def report(floor):
    x, y = (part.numpy() for part in two_circles())
    return bl.analyze_arrays({"input": x, "a/b": x.clip(min=floor)}, y)


def test_round_trip(tmp_path):
    history = bl.History(
        {0: report(-9), 5: report(0)},
        metrics={1: {"loss": 0.1}, 2: {"val/loss": np.inf}, 5: {"loss": np.nan}},
        parameters={0: {}, 5: {"act.a": 1 / 3}},
    )
    history.save(tmp_path / "run")
    loaded = bl.History.load(tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert {step: r.betti("a/b", 1) for step, r in loaded.items()} == {0: (1, 1), 5: (1, 0)}
    pd.testing.assert_frame_equal(loaded[5].to_dataframe(), history[5].to_dataframe())
    np.testing.assert_equal(loaded.metrics, history.metrics)
    assert list(loaded.metrics) == [1, 2, 5]
    assert loaded.parameters == history.parameters


def test_empty_history(tmp_path):
    bl.History().save(tmp_path / "run")
    assert bl.History.load(tmp_path / "run") == {}


def test_a_report_is_no_history(tmp_path):
    report(0).save(tmp_path / "report")
    with pytest.raises(ValueError, match="history"):
        bl.History.load(tmp_path / "report")


def test_damaged_bytes_are_refused_or_harmless(tmp_path):
    path, refused = tmp_path / "run", 0
    history = bl.History({0: noisy_run(0), 1: noisy_run(1)}, {1: {"loss": 0.5}})
    history.save(path)
    for data in damaged(path.read_bytes(), np.random.default_rng(0), 300):
        path.write_bytes(data)
        try:
            loaded = bl.load(path)
            assert (loaded, loaded.metrics) == (history, history.metrics)
        except ValueError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused > 200
