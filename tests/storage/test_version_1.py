"""Files that bettilens 0.1.0 wrote. They stand for users' own, and are never written again."""

import subprocess
import sys

import numpy as np
import pytest
from sample_reports import VERSION_1, ring

import bettilens as bl

HISTORY_1 = VERSION_1.with_name("history_v1.npz")


def test_the_report():
    report = bl.load(VERSION_1)
    assert (report.layers, report.classes) == (["input", "relu", "split"], ["left", "right"])
    assert (report.settings.maxdim, report.class_sizes) == (1, [60, 60])
    assert [report.betti(layer, "left") for layer in report.layers] == [(1, 1), (1, 0), (1, 0)]
    assert [report.betti(layer, "right") for layer in report.layers] == [(1, 1), (1, 1), (2, 0)]
    assert report.surviving("split", "right") == (1, 0)
    assert "glue" in report.transition("relu", "left").kinds
    cut = report.transition("split", "right")
    assert (cut.units[0].index, cut.units[0].kind) == (1, "jump")
    assert {frozenset(pair) for pair in cut.torn.tolist()} >= {frozenset({89, 90})}
    points = np.r_[ring(centre=(-3, 2)), ring(centre=(3, 6))]
    np.testing.assert_allclose(report.clouds["input"], points[report.rows])


def test_what_it_lacks_stays_absent(tmp_path):
    bl.load(VERSION_1).save(tmp_path / "again")
    for report in (bl.load(VERSION_1), bl.load(tmp_path / "again")):
        step = report.transition("split", "right")
        assert (step.witnesses, step.rounded, report.cells["split"][1].shape) == (None, None, None)


def test_the_history(tmp_path):
    history = bl.load(HISTORY_1)
    assert isinstance(history, bl.History)
    assert list(history) == list(history.parameters) == [0, 2, 3]
    assert [report.betti("1", 0) for report in history.values()] == [(1, 1)] * 3
    losses = {step: metrics["loss"] for step, metrics in history.metrics.items()}
    assert losses == pytest.approx({1: 0.64868683, 2: 0.62294769, 3: 0.59323597})
    assert history.parameters[3] == pytest.approx({"1.a": 0.07776698, "1.b": 0.17971766})
    history.save(tmp_path / "again")
    again = bl.load(tmp_path / "again")
    assert (again, vars(again)) == (history, vars(history))
    assert (again.drift, again.baseline) == ({}, None)


def test_they_print_and_plot_without_torch():
    code = f"""
import sys, bettilens as bl
report, history = bl.load({str(VERSION_1)!r}), bl.load({str(HISTORY_1)!r})
print(report, history, history[3], report.to_dataframe())
for name in ("barcodes", "diagrams", "betti_curves", "depth", "layers"):
    assert getattr(bl, "plot_" + name)(report).axes
assert bl.plot_history(history).axes
bl.compare(report)
assert "torch" not in sys.modules
"""
    text = subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.PIPE).stdout
    assert all(part in text for part in (b"(2, 0)", b"steps=[0, 2, 3]", b"class left"))
