import joblib
import pandas as pd

import bettilens as bl
from bettilens.cli import demo
from bettilens.cli.main import main


def test_the_demo_shows_relu_glue_and_split_cut(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(demo, "ACTIVATIONS", {"relu": "ReLU", "split": "Split"})
    monkeypatch.delitem(demo.DATASETS, "curves_on_torus")
    with joblib.parallel_config(n_jobs=1):
        assert main(["demo", "--out", str(tmp_path), "--seed", "2"]) == 0

    lines = capsys.readouterr().out.splitlines()
    (accuracies,) = (line.split()[1:] for line in lines if line.startswith("accuracy"))
    assert [float(text.rstrip("%")) > 95 for text in accuracies] == [True, True]
    assert any(line.startswith("ReLU:") and "act3 glued" in line for line in lines)
    assert any(line.startswith("Split:") and " cut " in line for line in lines)
    for line in lines[-3:]:
        assert (tmp_path / line.split()[0]).stat().st_size > 10_000

    report = bl.load(tmp_path / "circles" / "relu" / "report.npz")
    assert any(report.betti("act3", c) != report.betti("fc3", c) == (4, 4) for c in (0, 1))
    assert set(pd.read_csv(tmp_path / "circles" / "comparison.csv").name) == {"ReLU", "Split"}


def test_a_bad_folder_or_seed_is_refused_before_training(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["demo", "--out", str(tmp_path / "file")]) == 1
    assert main(["demo", "--out", str(tmp_path), "--seed", "-1"]) == 1
    output = capsys.readouterr()
    assert output.out == ""
    assert "File exists" in output.err and "--seed must be" in output.err
