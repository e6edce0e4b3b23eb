import numpy as np
import pandas as pd
import pytest
import torch
from shapes import embed, even, ring

import bettilens as bl

X = np.r_[ring(even(200)), ring(even(200), centre=(4, 3))]
Y = np.repeat([0, 1], 200)
LAYERS = {"input": X, "split": X + 0.3 * np.sign(X)}


@pytest.fixture(scope="module")
def report():
    return bl.analyze_arrays(LAYERS, Y)


def test_numbers_are_those_of_betti(report):
    assert report.layers == ["input", "split"]
    assert report.classes == [0, 1]
    for name, layer in LAYERS.items():
        for label in (0, 1):
            assert report.barcode(name, label) == bl.read(layer[label == Y])


def test_table_and_data_frame(report):
    assert [line[:32] for line in str(report).splitlines()[-3:]] == [
        "layer  width  class 0     class ",
        "input  2      (1, 1)      (1, 1)",
        "split  2      (4, 0) cut  (1, 1)",
    ]
    frame = report.to_dataframe()
    assert frame[["layer", "class", "b0", "b1", "surviving1", "cut"]].values.tolist() == [
        ["input", 0, 1, 1, 1, False],
        ["input", 1, 1, 1, 1, False],
        ["split", 0, 4, 0, 0, True],
        ["split", 1, 1, 1, 1, False],
    ]


@pytest.mark.parametrize(
    "labels",
    [
        Y.tolist(),
        Y.astype(bool),
        Y.astype(np.float32),
        Y[:, None],
        np.eye(2)[Y],
        torch.tensor(Y),
        pd.Series(Y, index=np.arange(400)[::-1]),
        pd.Series(Y).astype("category"),
        pd.Series(Y).astype("Int64"),
        np.array(["a", "b"])[Y],
        np.array([b"a", b"b"])[Y],
        pd.Series(["a", "b"])[Y],
    ],
)
def test_labels_in_any_form(report, labels):
    found = bl.analyze_arrays(LAYERS, labels)
    assert found.classes in ([0, 1], ["a", "b"])
    assert found.cells == report.cells


@pytest.mark.parametrize(
    ("layers", "labels", "cause"),
    [
        (LAYERS, Y[:-1], "400 rows but 399 labels"),
        (LAYERS, X[:, 0], "continuous"),
        (LAYERS, X, "one-hot"),
        (LAYERS, np.r_[np.nan, Y[1:]], "row 0 are missing"),
        (LAYERS, [None, *"a" * 399], "row 0 is missing"),
        ({"a": X, "b": X[:7]}, None, "400 rows but layer 'b' has 7"),
        ({"a": X[:0]}, Y, "0 rows but 400 labels"),
        ({"a": X[:0]}, None, "at least one row"),
        ({}, None, "at least one"),
        (
            {"a": X, "b": np.where(np.arange(400)[:, None] == 333, np.nan, X)},
            Y,
            "'b'.*row 333.*class 1",
        ),
        ({"a": np.zeros(6000)}, np.arange(6000), "6,000 classes"),
        ({"a": np.broadcast_to(np.float32(0), (20_000, 100_000))}, None, "limit"),
    ],
)
def test_bad_input(layers, labels, cause):
    with pytest.raises(ValueError, match=cause):
        bl.analyze_arrays(layers, labels)


def test_unknown_names_list_the_nearest(report):
    with pytest.raises(KeyError, match=r"no layer 'spilt'.*'split'"):
        report.betti("spilt", 0)
    with pytest.raises(KeyError, match="no class 2"):
        report.betti("split", 2)


def test_row_order_changes_only_the_row_numbers(report):
    order = np.random.default_rng(0).permutation(400)
    found = bl.analyze_arrays({name: layer[order] for name, layer in LAYERS.items()}, Y[order])
    pd.testing.assert_frame_equal(found.to_dataframe(), report.to_dataframe())
    np.testing.assert_array_equal(
        order[found.transition("split", 0).torn], report.transition("split", 0).torn
    )


@pytest.mark.parametrize("options", [{}, {"maxdim": 0}, {"maxdim": 2}, {"scale": 9}])
def test_tiny_and_constant_classes(options):
    x = np.r_[[[9, 9]], [[1, 2], [3, 4]], np.ones((30, 2))]
    layers = {"input": x, "wide": embed(x, 9, np.random.default_rng(0)), "dead": 0 * x}
    found = bl.analyze_arrays(layers, [0, 1, 1] + [2] * 30, **options)
    expected = (1, 0, 0)[: options.get("maxdim", 1) + 1]
    assert {found.betti(layer, label) for layer in layers for label in range(3)} == {expected}
    assert "dead" in str(found)


@pytest.mark.parametrize(
    "options", [{"scale": 0.3}, {"metric": "geodesic"}, {"metric": "euclidean"}]
)
def test_features_are_followed_under_chosen_settings(options):
    found = bl.analyze_arrays(LAYERS, Y, **options)
    assert [found.surviving("split", label) for label in (0, 1)] == [(1, 0), (1, 1)]


def test_a_sample_is_stated_and_shared_by_all_layers():
    found = bl.analyze_arrays({"input": X, "same": X}, Y, max_points=90)
    assert len(found.rows) == 180
    assert "180 of the 400 rows" in str(found)
    assert found.barcode("input", 0) == found.barcode("same", 0)


def test_measures():
    g = np.random.default_rng(0)
    x = np.r_[embed(g.normal(size=(800, 5)), 50, g), embed(g.normal(size=(800, 2)), 50, g)]
    y = np.repeat([0, 1], 800)
    layers = {"mixed": g.normal(size=(1600, 3)), "apart": x + 100 * y[:, None]}
    found = bl.analyze_arrays(layers, y)
    assert found.measures("apart", 0)["dimension"] == pytest.approx(5, abs=0.7)
    assert found.measures("apart", 1)["dimension"] == pytest.approx(2, abs=0.4)
    assert found.measures("mixed", 0)["separation"] == pytest.approx(0, abs=0.15)
    assert found.measures("apart", 0)["separation"] > 0.99

    square = bl.analyze_arrays({"input": [[0, 0], [1, 0], [1, 1], [0, 1]]}, scale=1.2)
    assert square.measures("input")["total_persistence1"] == pytest.approx(np.sqrt(2) - 1)
    assert square.measures("input")["persistence_entropy0"] == pytest.approx(np.log(3))


def test_projections_do_not_flip_between_layers():
    g = np.random.default_rng(0)
    found = bl.analyze_arrays({"input": X, "a": embed(X, 8, g), "b": -embed(X, 200, g)})
    for name in "ab":
        cloud = found.clouds[name][:, :2]
        np.testing.assert_allclose(cloud - cloud.mean(0), X[found.rows] - X.mean(0), atol=1e-6)


def test_names_stay_text():
    found = bl.analyze_arrays({"</script><b>": X, "a\x1b[2J\n": X}, np.array(["<i>", "b"])[Y])
    assert "<b>" not in found._repr_html_()
    assert "&lt;i&gt;" in found._repr_html_()
    assert "\x1b" not in str(found)


@pytest.mark.parametrize(
    "options",
    [{"scale": 0}, {"scale": np.inf}, {"maxdim": 3}, {"max_points": 0}, {"metric": "l2"}],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        bl.analyze_arrays(LAYERS, Y, **options)


def test_a_sample_taken_only_for_the_voids_is_stated():
    x = np.random.default_rng(0).normal(size=(700, 6))
    layers = {"input": x / np.linalg.norm(x, axis=1, keepdims=True)}
    assert bl.analyze_arrays(layers).notes == ()
    assert "its voids from 500" in bl.analyze_arrays(layers, maxdim=2).notes[0]
