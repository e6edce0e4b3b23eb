"""What holds for all the plots of a report's Betti numbers."""

import subprocess
import sys
from io import BytesIO
from itertools import combinations

import matplotlib as mpl
import pytest
from drawn_reports import (
    AWKWARD,
    awkward,
    circle,
    large,
    marked,
    one_circle,
    split_then_relu,
    squeezed,
    texts,
)
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sample_reports import VERSION_1

import bettilens as bl

NAMES = ["barcodes", "diagrams", "layers", "depth", "betti_curves", "history"]
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def plot(name, report, **options):
    return getattr(bl, f"plot_{name}")({0: report} if name == "history" else report, **options)


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_and_the_callers_settings_neither_matter_nor_change(name):
    with mpl.rc_context({"text.usetex": True, "font.size": 40}):
        before = dict(mpl.rcParams)
        figure = plot(name, awkward())
        with mpl.rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg := BytesIO(), format="svg")
        assert dict(mpl.rcParams) == before
    assert isinstance(figure, Figure)
    for text in AWKWARD:
        escaped = text.replace("<", "&lt;").replace(">", "&gt;")
        assert f">{escaped}<" in svg.getvalue().decode()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("maxdim", [0, 2])
def test_one_layer_in_any_dimension(name, maxdim):
    report = bl.analyze_arrays({"only": circle(n=60)}, maxdim=maxdim)
    words = " ".join(texts(plot(name, report)))
    assert "components" in words
    assert ("voids" in words) == (maxdim == 2)


@pytest.mark.parametrize("name", ["barcodes", "diagrams", "layers", "depth"])
def test_a_cut_that_is_only_a_steep_slope_says_so(name):
    assert any("no jump" in text for text in texts(plot(name, one_circle("steep"))))
    assert not any("no jump" in text for text in texts(plot(name, one_circle("jump"))))


@pytest.mark.parametrize("name", ["barcodes", "diagrams", "layers", "betti_curves"])
def test_the_axis_is_a_distance_at_a_fixed_scale(name):
    assert "local scale" in " ".join(texts(plot(name, one_circle("same"))))
    assert "euclidean distance" in " ".join(texts(plot(name, split_then_relu(scale=0.2))))


@pytest.mark.parametrize("name", ["barcodes", "depth", "betti_curves", "history"])
def test_ten_classes_by_fifty_layers_keep_their_labels_apart_and_inside(name):
    figure = plot(name, large(50, 10))
    renderer = FigureCanvasAgg(figure).get_renderer()
    figure.draw_without_rendering()
    for ax in figure.axes:
        names = [text for text in ax.texts if text.get_weight() == "bold"]
        for labels in (ax.get_xticklabels(), names):
            boxes = [label.get_window_extent(renderer) for label in labels if label.get_text()]
            assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    drawn, (width, height) = figure.get_tightbbox(renderer), figure.get_size_inches()
    assert drawn.x0 >= 0 and drawn.y0 >= 0 and drawn.x1 <= width and drawn.y1 <= height


@pytest.mark.parametrize("name", NAMES)
def test_the_shown_numbers_stand_beside_the_true_ones_only_where_they_differ(name):
    figure = plot(name, squeezed())
    words = " ".join(texts(figure))
    if name in ("depth", "betti_curves"):
        (shown,) = marked(figure, "shown")
        assert shown.get_ydata().tolist() == [1, 1]
        assert [1, 7] in [list(each.get_ydata()) for each in shown.axes.lines]
    elif name == "history":
        assert [ax.collections[0].get_array().max() for ax in figure.axes] == [1, 7, 1]
    else:
        assert "(1, 7)" in words and "shows (1, 1)" in words
    same = " ".join(texts(plot(name, one_circle("same"))))
    assert "show" in words and "show" not in same and "class 0" not in same


@pytest.mark.parametrize("name", [*NAMES, "measures"])
def test_a_report_from_an_old_file_is_drawn(name):
    assert "split" in " ".join(texts(plot(name, bl.load(VERSION_1))))


@pytest.mark.parametrize("name", NAMES)
def test_bad_arguments_are_named(name):
    with pytest.raises(TypeError, match="Report"):
        plot(name, "report.npz")
    with pytest.raises(ValueError, match="no class 'glue'; the nearest are 'glued'"):
        plot(name, split_then_relu(), classes="glue")


def test_a_saved_report_is_drawn_without_torch_or_pyplot_and_displays_in_a_notebook(tmp_path):
    one_circle("jump").save(tmp_path / "report.npz")
    script = f"""
import sys, bettilens as bl
report = bl.load("report.npz")
for name in {NAMES}:
    figure = getattr(bl, "plot_" + name)({{0: report}} if name == "history" else report)
    assert figure._repr_png_().startswith(b"\\x89PNG")
bl.write_html(report, "report.html")
print(sorted({{"torch", "matplotlib.pyplot"}} & set(sys.modules)))
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == "[]", done.stderr
