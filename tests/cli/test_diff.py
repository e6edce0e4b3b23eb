import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import bettilens as bl
from bettilens.cli.main import main

RNG = np.random.default_rng(0)
Y = np.arange(120) // 60
X = RNG.normal(size=(120, 3)) + 12 * Y[:, None]
MOVED = X + 12 * (np.arange(120) < 4)[:, None]


def diff(tmp_path, *options):
    files = (tmp_path / "a.npz", tmp_path / "b.npz", "--out", tmp_path)
    return main(["diff", *map(str, files), *options])


def test_the_layer_and_the_rows_that_changed_are_named(tmp_path, capsys):
    before, after = {"input": X, "=1+1": X}, {"input": X, "=1+1": MOVED}
    np.savez(tmp_path / "a.npz", **before, kind=Y)
    np.savez(tmp_path / "b.npz", **after)
    assert diff(tmp_path, "--labels", "kind", "--map") == 0
    assert repr(bl.diff(before, after, Y)) in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "diff.csv", index_col="layer")
    assert table.rtd.to_dict() == pytest.approx({"input": 0, "'=1+1": bl.rtd(X, MOVED)})
    moved = pd.read_csv(tmp_path / "moved.csv", index_col="row")
    assert set(moved["'=1+1"].nlargest(4).index) == {0, 1, 2, 3}
    assert all(imread(tmp_path / name).std() > 0.01 for name in ("diff.png", "diff_map.png"))


def test_each_file_may_have_its_own_layers(tmp_path):
    np.savez(tmp_path / "a.npz", stem=MOVED, deep=X)
    np.savez(tmp_path / "b.npz", h0=MOVED, h1=2 * X, other=X)
    assert diff(tmp_path, "--layers", "deep", "--layers-b", "h?") == 0
    assert pd.read_csv(tmp_path / "diff.csv").partner.tolist() == ["h1"]


@pytest.mark.parametrize(
    ("after", "cause"),
    [({"a": X[:100], "y": Y[:100]}, "100"), ({"a": X[::-1], "y": Y[::-1]}, "different labels")],
)
def test_other_rows_are_refused(tmp_path, capsys, after, cause):
    np.savez(tmp_path / "a.npz", a=X, y=Y)
    np.savez(tmp_path / "b.npz", **after)
    assert diff(tmp_path) == 1
    assert cause in capsys.readouterr().err
