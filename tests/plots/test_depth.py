from drawn_reports import AWKWARD, awkward, line, marked, one_circle, texts

import bettilens as bl


def test_numbers_survivors_and_lifelines_of_a_cut_circle():
    counts, lives = bl.plot_depth(one_circle("jump")).axes
    for label, values in {
        "components": [1, 4],
        "loops": [1, 0],
        "surviving components": [1, 1],
        "surviving loops": [1, 0],
    }.items():
        assert line(counts, label).get_ydata().tolist() == values
    assert [patch.get_x() for patch in marked(counts, "cut")] == [0.5]

    names = [label.get_text() for label in lives.get_yticklabels()]
    assert names == ["loop 1", "component 0", "component 2", "component 3", "component 4"]
    spans = [ends[:, 0].round(1).tolist() for ends in marked(lives, "lives")[0].get_segments()]
    assert spans == [[-0.1, 1], [-0.1, 1.5], *[[0.9, 1.5]] * 3]
    assert line(lives, "ended by cut").get_xydata().tolist() == [[1, 0]]
    assert "act" in texts(lives)


def test_only_unsure_numbers_are_hollow():
    def hollow(figure):
        return sum(len(each.get_xdata()) for each in marked(figure, "unsure"))

    assert hollow(bl.plot_depth(awkward(), classes=AWKWARD[1])) == 4 * 2
    assert hollow(bl.plot_depth(one_circle("same"))) == 0
