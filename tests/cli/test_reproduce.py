import argparse

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from bettilens.cli.reproduce import add_parser
from bettilens.experiments import images, naitzat, table1, tsin


@pytest.fixture
def reproduce(tmp_path, monkeypatch):
    """Run a subcommand into `tmp_path`, with nothing to download."""
    monkeypatch.setattr(images, "SOURCES", {"mnist": {}, "cifar10": {}})

    def call(line, *more):
        parser = argparse.ArgumentParser()
        add_parser(parser.add_subparsers())
        name, *options = line.split()
        common = ["--out", str(tmp_path), "--jobs", "1", "--runs", "2"]
        args = parser.parse_args(["reproduce", name, *common, *options, *map(str, more)])
        args.run(args)

    return call


def is_drawn(path):
    return imread(path).std() > 0.01


def test_table1_resumes_and_feeds_glue_cut(reproduce, tmp_path, monkeypatch, capsys):
    options = "--datasets curves_on_torus --activations relu"
    reproduce(f"table1 {options}")
    table = pd.read_csv(tmp_path / "table1.csv")
    assert f"curves_on_torus: {table.match.sum()} of 15" in capsys.readouterr().out
    assert table["mean"].mean() == pytest.approx(table.published_mean.mean(), abs=0.15)
    assert is_drawn(tmp_path / "table1.png") and is_drawn(tmp_path / "figure1.png")

    monkeypatch.delattr(table1, "fit")
    reproduce(f"glue-cut {options} --points 400")
    layers = pd.read_csv(tmp_path / "glue_cut.csv")
    losses = layers.groupby(["depth", "width"]).loss.mean()
    np.testing.assert_allclose(losses, table["mean"], atol=1e-5)
    assert layers.glue.any() and not layers.cut.any()
    assert is_drawn(tmp_path / "glue_cut.png")


def test_naitzat_reads_only_well_trained_networks(reproduce, tmp_path):
    reproduce("naitzat --datasets discs --activations split sin --steps 500")
    summary = pd.read_csv(tmp_path / "naitzat_summary.csv", index_col="activation")
    summary = summary[summary.numbers == "true"]
    assert summary.well_trained.to_dict() == {"split": 0, "sin": 2}
    assert summary.loc["split", naitzat.LAYERS].isna().all()
    betti = pd.read_csv(tmp_path / "naitzat.csv").query("layer == 0 and run == 0")
    assert betti.betti.tolist() == betti.shown.tolist() == [9, 0, 1, 9]
    assert is_drawn(tmp_path / "naitzat.png")


def test_naitzat_with_no_well_trained_network(reproduce, tmp_path):
    reproduce("naitzat --datasets discs --activations relu --steps 1")
    assert pd.read_csv(tmp_path / "naitzat_summary.csv").well_trained.tolist() == [0, 0]


def test_tsin_digits(reproduce, tmp_path):
    reproduce("tsin-digits --epochs 3")
    curves = pd.read_csv(tmp_path / "tsin_digits.csv")
    summary = pd.read_csv(tmp_path / "tsin_digits_summary.csv", index_col="activation")
    assert summary.published.to_dict() == tsin.PUBLISHED["digits"]
    last = curves.query("activation == 'sin' and epoch == 3").value
    assert summary.loc["sin", ["mean", "std"]].tolist() == pytest.approx(
        [last.mean(), last.std()], abs=1e-3
    )
    assert is_drawn(tmp_path / "tsin_digits.png")


def test_tsin_images_by_path(reproduce, tmp_path):
    y = np.arange(5000) % 10
    x = np.zeros((5000, 28, 28), np.uint8)
    x[np.arange(5000), 2 * y + 4] = 255
    np.savez(tmp_path / "lines.npz", x=x, y=y)
    reproduce("tsin-mnist --activations tsin --epochs 1 --data", tmp_path / "lines.npz")
    assert pd.read_csv(tmp_path / "tsin_mnist_summary.csv")["mean"].tolist() == [100]
    assert is_drawn(tmp_path / "tsin_mnist.png")


def test_user_errors(reproduce, tmp_path, capsys):
    with pytest.raises(ValueError, match="no dataset 'breast_cancer'"):
        reproduce("glue-cut --datasets breast_cancer")
    with pytest.raises(OSError, match="absent does not exist"):
        reproduce("tsin-cifar10 --data", tmp_path / "absent")
    with pytest.raises(SystemExit):
        reproduce("table1 --runs 1")
    assert "at least 2" in capsys.readouterr().err
