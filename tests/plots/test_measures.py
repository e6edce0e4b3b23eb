"""`plot_measures` and `plot_overlap`."""

import numpy as np
import pytest
from drawn_reports import AWKWARD, awkward, blobs, line, one_circle, texts, two_peaks
from matplotlib.figure import Figure
from sample_reports import VERSION_1

import bettilens as bl

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def test_each_line_is_a_classs_measure_within_a_band_of_its_error():
    report = blobs()
    figure = bl.plot_measures(report)
    assert [ax.get_ylabel() for ax in figure.axes] == [
        "overlap",
        "separation",
        "dimension",
    ]
    records = [report.measures(layer, 4) for layer in report.layers]
    for ax in figure.axes:
        assert line(ax, "class 4").get_ydata().tolist() == [r[ax.get_ylabel()] for r in records]
    top = figure.axes[0].collections[4].get_paths()[0].vertices[:, 1].max()
    assert top == max(record["overlap"] + record["overlap_error"] for record in records)


def test_many_classes_are_grey_under_their_mean_and_one_has_no_overlap():
    report = blobs(25, 8)
    (ax,) = bl.plot_measures(report, "separation", layers="logits").axes
    mean = np.mean([report.measures("logits", label)["separation"] for label in range(25)])
    assert line(ax, "mean").get_ydata().tolist() == pytest.approx([mean])
    assert [ax.get_ylabel() for ax in bl.plot_measures(one_circle("same")).axes] == [
        "dimension",
    ]


def test_clusters_are_drawn_if_there_are_any():
    clusters = bl.plot_measures(two_peaks()).axes[-1]
    assert (clusters.get_ylabel(), clusters.lines[0].get_ydata().tolist()) == ("clusters", [1, 2])


def test_two_classes_get_their_line_against_depth():
    (ax,) = bl.plot_overlap(blobs(), classes=[4, 2]).axes
    assert ax.lines[0].get_ydata().tolist() == [blobs().overlap(at)[4][2] for at in blobs().layers]


def test_the_matrix_holds_each_pair_once_beside_the_worst_against_depth():
    report = blobs()
    depth, matrix = bl.plot_overlap(report).axes
    assert depth.lines[0].get_label() == "4 and 9"
    assert depth.lines[0].get_ydata().tolist() == [report.overlap(at)[4][9] for at in report.layers]
    (matrix,) = bl.plot_overlap(report, "hidden", classes=[9, 2, 4]).axes
    rows, columns = (
        [int(t.get_text()) for t in axis.get_ticklabels()] for axis in (matrix.yaxis, matrix.xaxis)
    )
    assert len(matrix.texts) == 3
    for text in matrix.texts:
        column, row = text.get_position()
        expected = report.overlap("hidden")[rows[row]][columns[column]]
        assert float(text.get_text()) == pytest.approx(100 * expected, abs=0.5)


@pytest.mark.parametrize("name", ["measures", "overlap"])
def test_one_panel_goes_into_the_callers_axes_and_names_stay_text(name):
    figure = Figure()
    ax = figure.add_subplot()
    assert getattr(bl, f"plot_{name}")(awkward(), ax=ax) is figure
    figure.draw_without_rendering()
    assert figure.axes == [ax]
    assert all(text in " ".join(texts(ax)) for text in AWKWARD[:2])


def test_what_cannot_be_drawn_is_named():
    with pytest.raises(ValueError, match="no measure 'dimensions'; the nearest are 'dimension'"):
        bl.plot_measures(blobs(), "dimensions")
    with pytest.raises(ValueError, match="ax holds one panel, not 2"):
        bl.plot_measures(blobs(), ["overlap", "clusters"], ax=Figure().add_subplot())
    with pytest.raises(ValueError, match="at least two classes"):
        bl.plot_overlap(one_circle("same"))
    with pytest.raises(ValueError, match="matches 3 layers"):
        bl.plot_overlap(blobs(), "*")
    with pytest.raises(ValueError, match="overlap"):
        bl.plot_overlap(bl.load(VERSION_1))
