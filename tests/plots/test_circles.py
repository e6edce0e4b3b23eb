from itertools import combinations

import numpy as np
import pytest
from drawn_reports import MONTHS, N, circle, marked, month_rows, months, thin_loop
from matplotlib.figure import Figure

import bettilens as bl


def is_round(ax):
    """Whether a ring's class means, or else the rows, lie on a circle."""
    means = marked(ax, "ring")[0].get_xydata()[:-1]
    points = means if len(means) else marked(ax, "rows")[0].get_offsets().data
    radii = np.linalg.norm(points - points.mean(axis=0), axis=1)
    return radii.std() < 0.1 * radii.mean()


def hue_agreement(ax):
    """From 0 to 1: how well the rows' hues follow their angles in the panel, either way round."""
    (rows,) = marked(ax, "rows")
    rgb = rows.get_facecolors()[:, :3]
    hues = np.angle((rgb - rgb.mean(axis=0)) @ np.exp(2j * np.pi * np.arange(3) / 3))
    angles = np.angle(rows.get_offsets().data @ [1, 1j])
    return max(abs(np.exp(1j * (hues + way * angles)).mean()) for way in (1, -1))


def test_a_loop_is_drawn_open_and_its_angles_follow_it_through_depth():
    report = thin_loop()
    (loop,) = [feature for feature in report.features() if feature.dim]
    (ax,) = bl.plot_circle(loop).axes
    assert is_round(ax) and hue_agreement(ax) > 0.95
    assert ax.get_title() == "loop 1 in input"
    for color in (loop, "angle"):
        first, _, last, *_ = bl.plot_layers(report, color=color).axes
        assert is_round(first) and "plane of loop 1" in first.get_xlabel()
        assert hue_agreement(last) > 0.95


def test_a_ring_is_drawn_in_its_plane_with_its_classes_named_in_order():
    report = months()
    (ring,) = report.rings("block")
    (found,) = bl.find_circles(*month_rows())
    for figure in (bl.plot_circle(ring, report), bl.plot_circle(found)):
        figure.draw_without_rendering()
        names = sorted(marked(figure, "names"), key=lambda text: np.arctan2(*text.get_position()))
        order = [MONTHS.index(text.get_text()) for text in names]
        assert set(np.diff(order) % 12) in ({1}, {11})
        assert is_round(figure.axes[0])
        boxes = [text.get_window_extent() for text in names]
        assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
        rows = figure.axes[0].transData.transform(marked(figure, "rows")[0].get_offsets())
        assert not any(box.count_contains(rows) for box in boxes)
    assert [is_round(ax) for ax in bl.plot_layers(report).axes] == [False, True]


def test_a_circle_takes_any_colour_and_the_callers_axes():
    (found,) = bl.find_circles(circle())
    figure = Figure()
    ax = figure.add_subplot()
    assert bl.plot_circle(found, color=np.arange(N) < 60, ax=ax) is figure
    assert sorted(
        np.unique(marked(ax, "rows")[0].get_facecolors(), axis=0, return_counts=True)[1]
    ) == [60, 180]


def test_what_is_no_circle_is_named():
    with pytest.raises(ValueError, match="component 0 has no angles"):
        bl.plot_circle(thin_loop().features()[0])
    with pytest.raises(TypeError, match="needs its report"):
        bl.plot_circle(months().rings("block")[0])
    with pytest.raises(ValueError, match="not one of this report's"):
        bl.plot_circle(months().rings("block")[0], thin_loop())
    with pytest.raises(TypeError, match="got list"):
        bl.plot_circle([])
