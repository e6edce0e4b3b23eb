import csv
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from sample_reports import VERSION_1, ring

import bettilens as bl
from bettilens.cli import results
from bettilens.cli.main import main


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(results, "FIGURES", ())


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_analyze_then_show(tmp_path, capsys):
    x, out = np.r_[ring(centre=(-3, 2)), ring(centre=(3, 3))], tmp_path / "out"
    layers, y = {"input": x, "=1+1": x.clip(min=0)}, np.repeat(["@a", "b"], 60)
    np.savez(tmp_path / "a.npz", **layers, y=y)
    assert run("analyze", tmp_path / "a.npz", "--out", out) == 0
    report = bl.load(out / "report.npz")
    assert report == bl.analyze_arrays(layers, y)
    assert repr(report) in capsys.readouterr().out
    with (out / "report.csv").open() as file:
        table = [(row["layer"], row["class"], row["b1"]) for row in csv.DictReader(file)]
    assert table[2:] == [("'=1+1", "'@a", "0"), ("'=1+1", "b", "1")]
    assert all(imread(out / f"{name}.png").std() > 0.01 for name in results.FIGURES)
    assert "<html" in (out / "report.html").read_text(encoding="utf-8")

    assert run("show", out / "report.npz") == 0
    assert capsys.readouterr().out == f"{report}\n"


@pytest.mark.usefixtures("no_figures")
def test_options_reach_the_report_and_the_page_is_optional(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    np.savez(tmp_path / "a.npz", a=ring(), b=ring())
    options = "--layers b --maxdim 0 --metric cosine --scale 0.5 --max-points 50 --jobs 1"
    assert run("analyze", tmp_path / "a.npz", "--out", tmp_path, *options.split()) == 0
    report = bl.load(tmp_path / "report.npz")
    assert (report.layers, report.settings) == (["b"], bl.Settings(0, "cosine", 0.5, 50))
    assert "bettilens[html]" in capsys.readouterr().err


@pytest.mark.usefixtures("no_figures")
def test_show_a_history(tmp_path, capsys):
    bl.History(dict.fromkeys([0, 5], bl.load(VERSION_1))).save(tmp_path / "run")
    assert run("show", tmp_path / "run", "--out", tmp_path) == 0
    assert capsys.readouterr().out.startswith("Step 5, of 2")
    assert imread(tmp_path / "history.png").std() > 0.01
    assert run("show", tmp_path / "run", "--step", 4) == 1
    assert "no report at step 4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("analyze missing.pt", "missing.pt: No such file"),
        ("analyze .", "Is a directory"),
        ("analyze notes.txt", "not named .npz"),
        ("analyze nan.npz", "layer 'h' holds NaN or infinity in row 0"),
        ("analyze report.npz --maxdim 7", "maxdim must be"),
        ("analyze report.npz --out .", "would replace report.npz"),
        ("analyze report.npz --out notes.txt", "notes.txt: File exists"),
        ("analyze saved.npz", "bettilens show"),
        ("show nan.npz", "bettilens analyze"),
        ("show saved.npz --step 1", "needs a history"),
    ],
)
def test_errors_are_one_line(tmp_path, monkeypatch, capsys, line, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    (tmp_path / "saved.npz").write_bytes(VERSION_1.read_bytes())
    np.savez("nan.npz", h=ring() * np.nan)
    np.savez("report.npz", h=ring())
    assert run(*line.split()) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith("bettilens: error: ")
    assert cause in message


def test_a_wrong_argument_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        run("analyze")
    (message,) = capsys.readouterr().err.splitlines()
    assert "FILE" in message


def test_ctrl_c(monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("bettilens.results.history.read_records", interrupt)
    assert run("show", VERSION_1) == 130
    assert capsys.readouterr().err.strip() == "bettilens: interrupted"


def test_starting_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "bettilens", "--version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == f"bettilens {bl.__version__}\n"
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"torch", "matplotlib", "pandas", "numba", "scipy"}


def test_metadata_and_the_tables_of_rows_and_pairs(tmp_path, no_figures, capsys):
    x, y = np.r_[ring(), ring(centre=(9, 0)), ring(centre=(9, 0), phase=0)], np.arange(180) // 60
    np.savez(tmp_path / "a.npz", input=x, y=y, loss=np.arange(180) / 2, fold=np.arange(180) % 3)
    lines = [f"{'=left' if row < 60 else 'right'}; {row or ''}" for row in range(180)]
    (tmp_path / "rows.txt").write_text("\n".join(["side; age", *lines]))
    common = ("analyze", tmp_path / "a.npz", "--out", tmp_path, "--metadata")
    assert run(*common, "loss", "fold", tmp_path / "rows.txt") == 0
    assert bl.load(tmp_path / "report.npz").layers == ["input"]
    rows = pd.read_csv(tmp_path / "rows.csv", index_col="row")
    assert rows.loc[7, ["side", "age", "loss", "fold"]].tolist() == ["'=left", 7, 3.5, 1]
    assert np.isnan(rows.age[0]) and rows.overlap[7] == 0
    pairs = pd.read_csv(tmp_path / "overlap.csv", index_col=["class_a", "class_b"]).overlap
    assert pairs[0, 1] == pairs[0, 2] == 0 and pairs[1, 2] > 0.4

    (tmp_path / "rows.txt").write_text("\n".join(["side; age", *lines[1:]]))
    assert run(*common, "fold", tmp_path / "rows.txt") == 1
    assert "each of the 180 rows" in capsys.readouterr().err
    assert run(*common, tmp_path / "rows.csv", "--labels", "y") == 1
    assert "would replace" in capsys.readouterr().err
    assert run(*common, "los") == 1
    assert "the nearest are 'loss'" in capsys.readouterr().err
