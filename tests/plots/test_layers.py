from collections import Counter

import numpy as np
import pandas as pd
import pytest
from drawn_reports import (
    N,
    blobs,
    circle,
    cut_then_glued,
    large,
    marked,
    one_circle,
    split_then_relu,
    squeezed,
    texts,
    two_peaks,
)
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import bettilens as bl
from bettilens.plots.style import NOISE, UNPAINTED, colour


def colours(ax, gid):
    return [to_hex(colour).upper() for colour in marked(ax, gid)[0].get_facecolors()]


def test_a_cut_circle_has_four_colours_four_tears_and_bars_to_match():
    before, _, cloud, bars = bl.plot_layers(one_circle("jump")).axes
    points, worn = marked(cloud, "rows")[0].get_offsets().data, np.array(colours(cloud, "rows"))
    quadrants = (points > 0) @ [1, 2]
    assert [len(set(worn[quadrants == i])) for i in range(4)] == [1] * 4
    assert set(colours(bars, "bars")) - {NOISE} == set(worn)
    assert len(set(worn)) == 4
    assert set(colours(before, "rows")) < set(worn)
    tears = np.array(marked(cloud, "torn")[0].get_segments())
    assert len(tears) == 4
    assert ((tears[:, 0] > 0) != (tears[:, 1] > 0)).sum(axis=1).tolist() == [1] * 4
    assert not marked(before, "torn")[0].get_segments()


def test_glued_rows_are_marked_and_counted():
    figure = bl.plot_layers(split_then_relu(), layers=["lift", "relu"], classes="glued")
    assert [len(each.get_xdata()) for each in marked(figure, "glued")] == [0, N]
    words = " ".join(texts(figure)).replace("\n", " ")
    assert f"{N} rows on one point" in words
    assert split_then_relu().verdicts("relu", "glued")[0] in words
    assert "Showing 2 of 4 layers and 1 of 2 classes" in words


def test_each_feature_keeps_its_colour_when_the_layer_moves_it():
    x = np.r_[circle(), circle((5, 0))]
    figure = bl.plot_layers(bl.analyze_arrays({"input": x, "turned": -x}))
    first, _, second, _ = figure.axes
    assert colours(first, "rows") == colours(second, "rows")
    assert len(set(colours(first, "rows"))) == 2
    np.testing.assert_allclose(
        *(s * marked(a, "rows")[0].get_offsets() for s, a in [(1, first), (-1, second)])
    )


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_a_cloud_of_any_size_fills_its_panel_undistorted(size):
    figure = bl.plot_layers(bl.analyze_arrays({"input": size * circle() * (1, 0.5)}))
    points = marked(figure, "rows")[0].get_offsets().data
    np.testing.assert_allclose(np.ptp(points, axis=0), [2, 1])


def test_several_reports_are_named_and_a_long_list_of_layers_wraps():
    figure = bl.plot_layers({"plain": one_circle("same"), "Split": one_circle("jump")})
    assert {"plain", "Split", "act\n(1, 1)", "act\n(4, 0)"} <= set(texts(figure))
    report = large(50, 10)
    figure = bl.plot_layers(report, layers=report.layers[:10], classes=0)
    clouds = [ax.get_position() for ax in figure.axes[::2]]
    assert len(clouds) == 10
    assert clouds[8].x0 == clouds[0].x0 and clouds[8].y1 < clouds[0].y0


def test_captions_are_whole_and_no_words_lie_over_a_cloud():
    report = cut_then_glued()
    figure = bl.plot_layers(report)
    words = " ".join(texts(figure)).replace("\n", " ")
    assert all(sentence in words for layer in report.layers for sentence in report.verdicts(layer))
    assert not any(text in words for text in ("more)", "…", "Only", "class 0"))
    figure.draw_without_rendering()
    for ax in figure.axes[::2]:
        assert not ax.texts
        assert not any(
            ax.bbox.overlaps(t.get_window_extent()) for t in figure.texts if t.get_text()
        )


def test_a_layers_own_units_have_true_ticks():
    ax, _ = bl.plot_layers(bl.analyze_arrays({"input": 10 * circle() + (5, 0)})).axes
    values = [float(label.get_text()) for label in ax.get_xticklabels()]
    x = np.polyval(
        np.polyfit(ax.get_xticks(), values, 1), marked(ax, "rows")[0].get_offsets()[:, 0]
    )
    assert 0 in values
    np.testing.assert_allclose([x.min(), x.max()], [-5, 15], atol=0.01)


def test_exact_features_come_with_their_size_and_a_mark_where_they_have_no_bar():
    figure = bl.plot_layers(squeezed(), layers="act")
    assert "Loops span 0.2% to 90% of the data." in " ".join(texts(figure)).replace("\n", " ")
    assert [len(each.get_offsets()) for each in marked(figure, "hidden")] == [0, 6]


def test_many_classes_share_one_row_of_panels_with_a_true_key():
    report = blobs(25, 8)
    figure = bl.plot_layers(report)
    assert len(figure.axes) == 3 and figure.get_figheight() < 4.5
    assert key(figure) == {f"class {i}": colour(i) for i in range(25)}
    assert Counter(colours(figure.axes[2], "rows")) == {colour(i): 8 for i in range(25)}
    assert "Most overlap: 4 and 9" in " ".join(texts(bl.plot_layers(blobs(), layers="logits")))
    assert len(bl.plot_layers(report, classes=[4, 9]).axes) == 2 * 3 * 2
    assert len(bl.plot_layers(report, classes=[4, 9], together=True).axes) == 3


def key(figure):
    (legend,) = figure.legends
    pairs = zip(legend.get_texts(), legend.legend_handles, strict=True)
    return {texts(text)[0]: handle.get_color() for text, handle in pairs}


def test_any_value_for_each_row_colours_that_row():
    x = circle()
    report = bl.analyze_arrays({"input": x}, max_points=N - 20)
    right = x[:, 0] > 0
    shuffled = pd.Series(right, pd.Index(range(N), name="row")).sample(frac=1, random_state=0)
    for given, name in [
        (right, "True"),
        (right[:, None].astype(np.float32), "1"),
        (["b" if each else "a" for each in right], "b"),
        ([7 if each else None for each in right], "7"),
        (pd.Series(right, index=range(N, 0, -1)), "True"),
        (shuffled, "True"),
    ]:
        figure = bl.plot_layers(report, color=given)
        on_right = marked(figure, "rows")[0].get_offsets()[:, 0] > 0
        assert ((np.array(colours(figure, "rows")) == key(figure)[name]) == on_right).all()


def test_numbers_are_shades_on_a_scale_and_missing_ones_are_grey():
    x = circle()
    heights = pd.Series(np.where(x[:, 0] > 0.9, np.nan, 50 * x[:, 1]), name="$h_$")
    figure = bl.plot_layers(one_circle("same"), layers="input", color=heights)
    (rows,) = marked(figure, "rows")
    grey = np.array(colours(figure, "rows")) == UNPAINTED
    assert (grey == (rows.get_offsets()[:, 0] > 0.9)).all()
    green = rows.get_facecolors()[~grey, 1]  # rises all along viridis
    assert np.corrcoef(green, rows.get_offsets()[~grey, 1])[0, 1] > 0.99
    assert {"$h_$", "0", "no $h_$"} <= set(texts(figure))


def test_colours_by_name():
    figure = bl.plot_layers(two_peaks(), layers="act", color="cluster")
    assert Counter(colours(figure, "rows")) == {
        key(figure)["cluster 0"]: 200,
        key(figure)["cluster 1"]: 100,
    }
    assert list(key(bl.plot_layers(blobs(), color="writer"))) == ["$B_$", "Ada"]
    figure = bl.plot_layers(blobs(), layers="logits", color="overlap")
    dark = marked(figure, "rows")[0].get_facecolors()[:, 1] < 0.8
    assert dark.sum() == pytest.approx((blobs().row_overlap("logits") > 0.1).sum(), abs=2)


@pytest.mark.parametrize(
    ("color", "message"),
    [
        ("overlap", "no color 'overlap'"),
        (np.zeros(5), f"color has 5 entries, but the input had {N} rows"),
        (np.zeros((N, 3)), rf"got shape \({N}, 3\)"),
        ([f"id {i}" for i in range(N)], "at most 100"),
    ],
)
def test_bad_colours_are_named(color, message):
    with pytest.raises(ValueError, match=message):
        bl.plot_layers(one_circle("same"), color=color)


def test_one_panel_goes_into_the_callers_axes():
    figure = Figure()
    _, ax = figure.subplots(1, 2)
    assert bl.plot_layers(blobs(), layers="logits", ax=ax) is figure
    assert len(colours(ax, "rows")) == 300
    with pytest.raises(ValueError, match="ax holds one panel, not 3"):
        bl.plot_layers(blobs(), ax=ax)
