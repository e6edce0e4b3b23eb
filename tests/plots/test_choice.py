import numpy as np
import pytest
from drawn_reports import large, split_then_relu

from bettilens.plots.choice import choose_classes, choose_layers, left_out
from bettilens.plots.style import FEATURES, SERIES, colour, plain


def test_a_deep_report_keeps_its_ends_and_the_layer_that_changed_it():
    report = large(50, 10)
    chosen = choose_layers(report, None, 8)
    assert len(set(chosen)) == 8
    assert {report.layers[i] for i in (0, 31, 49)} <= set(chosen)
    assert chosen == sorted(chosen, key=report.layers.index)
    assert left_out(report, chosen, [0]) == "Showing 8 of 50 layers and 1 of 10 classes."


def test_names_globs_and_arrays():
    report = split_then_relu()
    assert choose_layers(report, "relu", 1) == ["relu"]
    assert choose_layers(report, ["input", "*t"], 1) == ["input", "split", "lift"]
    assert choose_classes(large(50, 10), np.array([3, 0])) == [3, 0]
    assert choose_classes(large(50, 10), 0) == [0]
    with pytest.raises(ValueError, match="no layer 'rleu'; the nearest are 'relu'"):
        choose_layers(report, "rleu", 8)
    with pytest.raises(ValueError, match="at least one layer"):
        choose_layers(report, [], 8)


@pytest.mark.parametrize("first", [SERIES, FEATURES])
def test_no_colour_is_used_twice(first):
    assert len({colour(i, first) for i in range(1000)}) == 1000


def test_shortened_names_stay_distinct():
    names = [plain(name, 20) for name in large(50, 10).layers]
    assert len(set(names)) == 50
    assert max(map(len, names)) <= 20
    assert plain("a" * 30 + "7", 10) == "aaa…aaaaa7"
    assert plain("two\nlines") == r"two\nlines"
