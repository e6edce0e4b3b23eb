import pytest

from bettilens._util.names import choose, label_names, matches

NAMES = ["a[0]", "a0", "b.c.d", "b.x"]


def test_a_name_wins_over_the_glob_that_it_spells():
    assert matches("a[0]", NAMES) == ["a[0]"]
    assert matches("a[01]", NAMES) == ["a0"]


def test_globs_cross_dots_and_keep_to_the_names_allowed():
    assert matches("b.*", NAMES) == ["b.c.d", "b.x"]
    assert matches("b.*", NAMES, among=["b.x"]) == ["b.x"]
    assert matches("a0", NAMES, among=[]) == ["a0"]


def test_no_match_gives_the_nearest():
    with pytest.raises(ValueError, match="no layer 'b0'; the nearest are 'a0'"):
        choose("layer", "b0", NAMES)


def test_labels_come_most_usual_first():
    assert label_names(["classes", "x", "val.Y", "labels", "yaw"]) == ["labels", "val.Y", "classes"]
