"""What a report says about classes that are thick clouds, as real ones are."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sample_reports import VERSION_1, glue_and_cut

import bettilens as bl
from bettilens.analysis import measuring, pipeline
from bettilens.results.stories import follow_clusters
from bettilens.results.table import cell_numbers, layer_numbers
from bettilens.results.text import LINE_WIDTH, MOST_LINES, cell_text
from bettilens.steps.records import Shape

# Five breeds make four classes. Cats and lynxes stay close, and rows 0 and 1 have wrong labels.
BREED = np.array(["pug", "collie", "cat", "lynx", "owl"])[np.arange(500) % 5]
Y = np.where(np.isin(BREED, ["pug", "collie"]), "dog", BREED)
Y[:2] = "owl"
NOISE = np.random.default_rng(0).normal(size=(500, 8))
CENTRES = np.eye(5, 8)[np.arange(500) % 5]
CENTRES[BREED == "lynx"] = np.eye(8)[2] + 0.25 * np.eye(8)[3]
LAYERS = {name: NOISE + gap * CENTRES for name, gap in (("a", 0), ("b", 1), ("c", 9), ("d", 10))}


@pytest.fixture(scope="module")
def report():
    return bl.analyze_arrays(LAYERS, Y, metadata={"noise": NOISE[:, 7], "breed": BREED})


def test_the_report_leads_with_what_was_planted(report):
    depth, pairs, rows, clusters = report.findings()[:4]
    assert depth.startswith("The classes come apart")
    assert depth.endswith("most of the way at c.")
    assert pairs.startswith("Most mixed at d: cat with lynx (")
    assert "row 0 (owl among dog)" in rows
    assert "row 1 (owl among dog)" in rows
    assert clusters.startswith("Class dog holds 2 clusters at d (as many since c), by breed: ")
    assert "pug (100%" in clusters
    assert str(report).startswith("The classes come apart")
    assert depth in report._repr_html_()


def test_nothing_is_claimed_of_classes_that_are_alike():
    (sentence,) = bl.analyze_arrays({"a": NOISE, "b": 2 * NOISE}, BREED).findings()
    assert sentence.endswith("no change is beyond the error.")


def test_classes_that_mix_are_told_so():
    found = bl.analyze_arrays({"first": LAYERS["d"], "last": NOISE}, BREED).findings()
    assert found[0].startswith("The classes mix: their overlap rises")


def test_close_rings_interleave():
    x, y = bl.datasets.make_circles(2000, rng=0)
    assert "interleave" in bl.analyze_arrays({"input": x}, y).findings()[1]


def test_clusters_and_their_stories(report):
    found = {tuple(set(BREED[rows])) for rows in report.clusters("d", "dog")}
    assert found == {("pug",), ("collie",)}
    (whole,) = report.clusters("a", "dog")
    np.testing.assert_array_equal(whole, np.flatnonzero(Y == "dog"))
    trunk, branch = report.cluster_stories("dog")
    assert (trunk.born, trunk.ended, branch.born, branch.split_from) == ("a", None, "c", 0)
    np.testing.assert_array_equal(branch.rows, report.clusters("d", "dog")[branch.positions["d"]])


def test_a_cluster_can_merge_and_return_and_a_side_branch_ends_none():
    two, one = np.array([0, 0, 0, 1, 1]), np.zeros(5, int)
    members = {"a": two, "b": one, "c": 1 - two, "side": one, "d": two}
    sources = {"b": "a", "c": "b", "side": "c", "d": "c"}
    _, small = follow_clusters(members, sources, np.arange(5))
    assert (small.positions, small.ended) == ({"a": 1, "c": 0, "d": 1}, None)
    _, small = follow_clusters(members | {"e": one}, sources | {"e": "d"}, np.arange(5))
    assert (small.ended, small.merged_into) == ("e", 0)


def test_tables_by_class_and_by_row(report):
    overlap = report.overlap("d")
    assert list(overlap.index) == list(overlap.columns) == report.classes
    assert overlap.equals(overlap.T.rename_axis(index="class", columns=None))
    assert overlap.stack().idxmax() == ("cat", "lynx")
    assert 0 < report.overlap("d", error=True).loc["cat", "lynx"] < 0.05
    assert report.measures("d", "cat")["overlap"] == pytest.approx(overlap["cat"].sum() / 3)
    assert {0, 1} <= set(report.row_overlap("d").nlargest(6).index)
    rows = report.row_table("d")
    assert rows.index.tolist() == list(range(500))
    assert (rows["class"].tolist(), rows.breed.tolist()) == (Y.tolist(), BREED.tolist())
    assert rows.among[0] == "dog"
    assert rows.overlap_error.equals(report.row_overlap("d", error=True))
    assert layer_numbers(report, "d")["clusters"] == 5
    assert cell_numbers(report, "d", "dog").keys() < set(report.to_dataframe())


def test_measures_are_the_same_whatever_else_is_in_the_report():
    g = np.random.default_rng(0)
    y = np.arange(1500) % 3
    x = (g.normal(size=(1500, 1200)) + 2 * np.eye(3, 1200)[y]).astype(np.float32)
    alone = bl.analyze_arrays({"x": x}, y, maxdim=0)
    beside = bl.analyze_arrays({"other": g.normal(size=(1500, 2)), "x": x}, y, maxdim=0)
    assert beside.measures("x", 0) == alone.measures("x", 0)
    pd.testing.assert_frame_equal(beside.row_table("x"), alone.row_table("x"))
    two = bl.analyze_arrays({"x": x[y < 2]}, y[y < 2], maxdim=0)
    assert two.overlap("x").loc[0, 1] == pytest.approx(alone.overlap("x").loc[0, 1], abs=1e-5)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["b", None, float("nan")], ["b", np.nan, np.nan]),
        (pd.Series([3, None, 1], [9, 8, 7], "Int64"), [3, np.nan, 1]),
        (pd.Categorical([2, 1, 2]), ["2", "1", "2"]),
        (torch.tensor([[1.5], [2], [3]], dtype=torch.bfloat16), [1.5, 2, 3]),
        ([torch.tensor(4), torch.tensor(5), torch.tensor(6)], [4, 5, 6]),
        (np.array([True, False, True]), ["True", "False", "True"]),
        (np.array([b"a", b"b", b"c"]), ["a", "b", "c"]),
        (np.array([2**62 + 1, 0, 1]), [str(2**62 + 1), "0", "1"]),
        (range(3), [0, 1, 2]),
    ],
)
def test_metadata_as_users_hold_it(values, expected, tmp_path):
    found = bl.analyze_arrays({"x": NOISE[:3]}, metadata={"class": values})
    found.save(tmp_path / "report.npz")
    column = bl.load(tmp_path / "report.npz").row_table()["class (metadata)"]
    np.testing.assert_equal(column.tolist(), expected)


def test_a_repeated_layer_has_the_same_measures_and_a_near_repeat_its_own(report):
    near = np.r_[LAYERS["d"][:1], NOISE[1:]]
    found = bl.analyze_arrays({"d": LAYERS["d"], "same": LAYERS["d"].copy(), "near": near}, Y)
    assert found.measures("same", "dog") == report.measures("d", "dog")
    assert found.measures("near", "dog")["clusters"] == 1


def test_a_quantity_names_clusters_by_its_range():
    metadata = pd.DataFrame({"age": (BREED == "pug") * 10 + NOISE[:, 7] / 9, "id": range(500)})
    dogs = Y == "dog"
    found = bl.analyze_arrays({"d": LAYERS["d"][dogs]}, metadata=metadata[dogs])
    assert found.findings()[0].startswith("The data holds 2 clusters at d, by age: ")
    assert "class 0" not in str(found)


@pytest.mark.parametrize(
    ("metadata", "error", "message"),
    [
        (BREED, TypeError, "must be a DataFrame"),
        ({"breed": BREED[:7]}, ValueError, r"'breed' needs .* 500 rows.*\(7,\)"),
        ({"both": NOISE}, ValueError, "'both' needs one value"),
        ({1: Y, "1": Y}, ValueError, "distinct names"),
    ],
)
def test_bad_metadata_is_named(metadata, error, message):
    with pytest.raises(error, match=message):
        bl.analyze_arrays(LAYERS, Y, metadata=metadata)


def test_a_hundred_layers_and_classes_fit_a_screen():
    g, y = np.random.default_rng(0), np.arange(600) % 100
    x, centres = g.normal(size=(600, 4)), g.normal(size=(100, 4))[y]
    names = [f"encoder.stages.layer.{i}.attention.output.dense" for i in range(100)]
    two = bl.analyze_arrays({"0": x, "1": np.maximum(x + 9 * centres, 0)}, y, maxdim=0)
    kinds = dict(zip(names, ["0"] + ["1"] * 99, strict=True))
    deep = replace(
        two,
        sources=dict(zip(names[1:], names, strict=False)),
        stories=((),) * 100,
        class_rings={},
        **{
            field: {name: getattr(two, field)[kind] for name, kind in kinds.items()}
            for field in ("cells", "widths", "overlaps", "clouds")
        },
    )
    lines = str(deep).splitlines()
    assert len(lines) <= MOST_LINES
    assert max(map(len, lines)) <= LINE_WIDTH
    assert "of 100 layers" in str(deep)
    assert ".99." in lines[-1]


def test_cells_that_all_agree_take_one_line():
    text = str(bl.analyze_arrays({"a": NOISE, "b": 2 * NOISE}, BREED))
    assert text.count("(1, 0)") == 1
    assert "(1, 0) for every class in every layer" in text


def test_a_cell_has_the_true_number_its_tiny_loops_and_the_shown_one():
    found = glue_and_cut()
    shape = Shape((1, 3), (True, True), "exact", (np.ones(1), np.array([0.5, 0.02, 0.01])))
    cells = (replace(found.cells["relu"][0], shape=shape), found.cells["relu"][1])
    found = replace(found, cells=found.cells | {"relu": cells})
    assert cell_text(found, "relu", "left") == "(1, 3) [2 tiny] shows (1, 0) glue"
    row = found.to_dataframe().iloc[2]
    assert (row.b1, row.shown1, row.certainty, row.smallest1) == (3, 0, "exact", 0.01)


def test_an_old_file_prints_and_says_what_it_lacks():
    old = bl.load(VERSION_1)
    assert "(1, 0) glue" in str(old)
    assert not {"overlap", "clusters"} & set(old.to_dataframe())
    for ask in (old.overlap, old.row_overlap, old.rings, lambda x: old.clusters(x, "left")):
        with pytest.raises(ValueError, match="saved by a version"):
            ask("relu")


def test_too_many_classes_for_overlap_are_stated(monkeypatch):
    for module in (measuring, pipeline):
        monkeypatch.setattr(module, "MOST_OVERLAP_CLASSES", 3)
    found = bl.analyze_arrays({"d": LAYERS["d"]}, Y)
    assert "Overlap is measured for at most 3 classes" in str(found)
    with pytest.raises(ValueError, match="not measured for 4 classes"):
        found.overlap("d")
