import numpy as np
from drawn_reports import awkward, line, marked, one_circle, split_then_relu, texts
from matplotlib.colors import to_hex

import bettilens as bl
from bettilens.plots.scene.bars import bar_sides
from bettilens.plots.style import DIMENSIONS


def test_the_coloured_bars_are_the_counted_ones():
    report = split_then_relu()
    (bars,) = marked(bl.plot_barcodes(report), "bars")
    colours = [to_hex(colour).upper() for colour in bars.get_facecolors()]
    counts = report.to_dataframe()[["shown0", "shown1"]].sum().tolist()
    assert [colours.count(colour) for colour in DIMENSIONS[:2]] == counts
    assert len(colours) > sum(counts)


def test_each_tile_has_its_numbers_and_verdict():
    assert {"(1, 1)", "(4, 0)  cut", "input", "act"} <= set(
        texts(bl.plot_barcodes(one_circle("jump")))
    )
    words = texts(bl.plot_barcodes(awkward()))
    assert "(1?, 0?)" in words and "? marks an unsure number." in " ".join(words)


def test_boxes_span_their_bars_and_noise_is_thinned_but_keeps_the_longest():
    barcode = bl.read(np.random.default_rng(0).normal(size=(1500, 3)))
    for dim in (0, 1):
        sides, rows = bar_sides(barcode, dim, noise=20)
        np.testing.assert_allclose(3 * sides[:, [0, 2]], barcode.clipped(dim)[rows])
        assert len(set(rows)) == barcode.betti()[dim] + 20 < len(barcode[dim])
        assert set(range(5)) <= set(rows)
        heights = sides[:, [1, 3]]
        assert (1 - dim) / 2 <= heights.min() < heights.max() <= (2 - dim) / 2


def test_a_diagram_puts_a_loop_at_its_birth_and_counts_points_that_coincide():
    report = one_circle("jump")
    (ax,) = bl.plot_diagrams(report, layers="input").axes
    ((x, y),) = line(ax, "loops").get_xydata()
    read = np.interp(x, ax.get_xticks(), range(4)), np.interp(y, ax.get_yticks(), range(4))
    np.testing.assert_allclose(read, report.barcode("input").clipped(1)[0])
    assert [text.get_text() for text in marked(bl.plot_diagrams(report), "ties")] == ["4"]
