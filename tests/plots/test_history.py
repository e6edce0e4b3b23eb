import numpy as np
import pytest
from drawn_reports import awkward, marked, one_circle, split_then_relu, texts

import bettilens as bl


def test_maps_over_step_and_depth_stand_above_loss_and_parameters():
    history = bl.History(
        {10: one_circle("jump"), 0: one_circle("same")},
        metrics={1: {"loss": 0.9}, 2: {"loss": np.nan}, 10: {"loss": 0.1, "$acc_$": 1.0}},
        parameters={0: {"act.c": 0.0}, 10: {"act.c": 0.4}},
    )
    figure = bl.plot_history(history)
    components, loops, loss, accuracy, parameters = figure.axes
    assert components.collections[0].get_array().tolist() == [[1, 1], [1, 4]]
    assert loops.collections[0].get_array().tolist() == [[1, 1], [1, 0]]
    np.testing.assert_equal(loss.lines[0].get_xydata(), [[1, 0.9], [2, np.nan], [10, 0.1]])
    assert parameters.lines[0].get_xydata().tolist() == [[0, 0], [10, 0.4]]
    assert "$acc_$" in texts(accuracy)
    assert {"act.c", "training step"} <= set(texts(parameters))


def test_unsure_numbers_get_a_question_mark_or_when_crowded_a_dot():
    assert "2?" in texts(bl.plot_history({0: awkward()}))
    crowded = bl.plot_history(dict.fromkeys(range(100), awkward()))
    assert sum(len(each.get_xdata()) for each in marked(crowded, "unsure")) == 100 * 4 * 2


def test_a_loss_that_falls_far_has_a_log_axis():
    metrics = {
        0: {"loss": 3.0, "accuracy": 0.1, "gain": 0.0},
        9: {"loss": 1e-4, "accuracy": 1.0, "gain": 500.0},
    }
    figure = bl.plot_history(bl.History({0: one_circle("same")}, metrics=metrics))
    assert [ax.get_yscale() for ax in figure.axes[-3:]] == ["log", "linear", "linear"]


def test_drift_has_a_line_for_each_layer():
    history = bl.History(dict.fromkeys([0, 5], one_circle("same")))
    history.drift = {0: {"rtd/act": 0.0, "cka/act": 1.0}, 5: {"rtd/act": 2.5, "rtd/input": np.nan}}
    ax = bl.plot_history(history).axes[-1]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["input", "act"]
    assert ax.lines[1].get_xydata().tolist() == [[0, 0], [5, 2.5]]


def test_bad_histories():
    with pytest.raises(ValueError, match="no report yet"):
        bl.plot_history(bl.History())
    with pytest.raises(TypeError, match=r"monitor\.history; got Report"):
        bl.plot_history(awkward())
    with pytest.raises(ValueError, match="steps 0 and 5 differ"):
        bl.plot_history({0: split_then_relu(), 5: split_then_relu(scale=0.2)})
