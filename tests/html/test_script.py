"""The script's modules by themselves, and its agreement with the figures."""

import numpy as np
import pytest
from drawn_reports import cut_then_glued, marked, split_then_relu
from matplotlib.colors import to_hex
from page_reader import go, lit

import bettilens as bl


def call(page, module, expression):
    """The value of an expression in which `m` is a module."""
    return page.evaluate(f"import('bettilens/{module}.js').then((m) => {expression})")


@pytest.mark.parametrize(("report", "label"), [(split_then_relu, "cut"), (cut_then_glued, 0)])
def test_the_page_and_the_figure_put_the_same_colours_in_the_same_places(open_page, report, label):
    page = open_page(report())
    for depth, layer in enumerate(report().layers):
        go(page, depth)
        (rows,) = marked(bl.plot_layers(report(), layers=layer, classes=label), "rows")
        pixels = page.evaluate("app.cloud.picture.full.map(({ row }) => app.cloud.pixel(row))")
        drawn = [np.array(pixels) * (1, -1), rows.get_offsets().data]
        on_page, in_figure = ((p - p.mean(axis=0)) / (np.ptp(p, axis=0).max() or 1) for p in drawn)
        gaps = np.linalg.norm(on_page[:, None] - in_figure, axis=2)
        assert gaps.min(axis=1).max() < 1e-3
        colours = np.array([to_hex(colour).upper() for colour in rows.get_facecolors()])
        assert colours[gaps.argmin(axis=1)].tolist() == list(lit(page).values())


def test_ticks_are_round_and_inside_at_any_magnitude(open_page):
    page = open_page(cut_then_glued())
    for arguments, expected in {
        "-1.2, 1.2, 5": [-1, -0.5, 0, 0.5, 1],
        "0, 0.31, 4": [0, 0.1, 0.2, 0.3],
        "-1e-30, 2.5e-30, 4": [-1e-30, 0, 1e-30, 2e-30],
        "1e8 + 0.5, 1e8 + 3, 3": [1e8 + 1, 1e8 + 2, 1e8 + 3],
        "0, 2.1, 5, 1": [0, 1, 2],
        "3, 3, 5": [],
    }.items():
        assert call(page, "camera", f"m.roundTicks({arguments})") == expected
    texts = call(page, "camera", "[0, -0.25, 2e-30, 3e6, 1e8 + 1].map(m.tickText)")
    assert list(map(float, texts)) == [0, -0.25, 2e-30, 3e6, 1e8 + 1]


def test_a_link_holds_any_state_and_a_damaged_one_gives_the_first(open_page):
    page = open_page(split_then_relu())
    camera = "{ turn: 0.5, tilt: -0.25, zoom: 3, x: 0.125, y: -1e-7 }"
    for changes in [
        "{}",
        "{ label: null, hidden: [0], paint: 'a&b=#c', chart: 1 }",
        f"{{ layer: 1, chosen: 'loop 1', unit: 1, hidden: [1], camera: {camera} }}",
    ]:
        state = f"{{ ...m.firstState(app.scene), ...{changes} }}"
        back = f"m.fromLink(app.scene, m.toLink(app.scene, {state}))"
        assert call(page, "state", back) == call(page, "state", f"({state})")
    damaged = "layer=gone&label=7&hidden=0_x_9&unit=3&chart=-1&camera=1_2_0_a&%"
    first = call(page, "state", "m.firstState(app.scene)")
    assert call(page, "state", f"m.fromLink(app.scene, '{damaged}')") == first
    rows = lit(page)
    page.evaluate("app.show({ paint: 'gone', view: 'gone', chosen: 'gone' })")
    assert lit(page) == rows


def test_a_line_breaks_where_a_value_is_missing(open_page):
    page = open_page(cut_then_glued())
    path = call(page, "chart", "m.path([1, 2, NaN, 4], (x) => x, (y) => 10 * y)")
    assert path == "M0.0 10.0h0L1.0 20.0M3.0 40.0h0"
