import copy
import dataclasses
import json

import numpy as np
import pytest
from sample_reports import VERSION_1, glue_and_cut, ring

import bettilens as bl
from bettilens.results.records import BUILDERS, CLASSES
from bettilens.storage import codec
from bettilens.storage.schema import RECORDS

PLOTS = ["plot_barcodes", "plot_diagrams", "plot_betti_curves", "plot_depth", "plot_layers"]


def encode(report):
    return codec.encode(report, "report")


def decode(manifest, arrays):
    return codec.decode(codec.Encoded(manifest, arrays), "report", BUILDERS)


@pytest.mark.parametrize("name", CLASSES)
def test_every_field_is_in_the_schema(name):
    fields = {field.name for field in dataclasses.fields(CLASSES[name]) if field.compare}
    assert fields == RECORDS[name].keys()


def test_the_manual_names_every_field():
    lines = (VERSION_1.parents[2] / "docs" / "file-format.md").read_text("utf-8").splitlines()
    for name, fields in RECORDS.items():
        (line,) = [line for line in lines if line.startswith(f"| {name} |")]
        assert [field for field in fields if f"`{field}`" not in line] == []


def test_shapes_and_witnesses_load_equal(tmp_path):
    report = bl.load(VERSION_1)
    left, right = report.cells["relu"]
    witnesses = {"glue": np.random.default_rng(0).random((3, 2, 4, 5)), "cut": np.empty((0, 2, 4))}
    step = dataclasses.replace(left.transition, rounded=np.array([1, 5]), witnesses=witnesses)
    shape = bl.Shape((1, 2), (True, False), "exact", (np.ones(1), np.array([0.3, 1e-9])))
    report.cells["relu"] = dataclasses.replace(left, transition=step, shape=shape), right
    report.save(tmp_path / "f")
    assert bl.load(tmp_path / "f") == report


def branching():
    x = ring()
    arrays = {"input": x, "sum": x.clip(min=0), "act": np.tanh(x.clip(min=0)), "side": np.c_[x, x]}
    layers = bl.Representations(arrays, {"side": "input"}, frozenset({"sum"}), notes=("a note",))
    return bl.analyze_arrays(layers)


REPORTS = {
    "text labels": glue_and_cut,
    "boolean labels": lambda: glue_and_cut((False, True), maxdim=0),
    "voids": lambda: glue_and_cut((-1, 2**40), maxdim=2),
    "sampled, at a scale": lambda: glue_and_cut(scale=0.5, max_points=40),
    "geodesic": lambda: glue_and_cut(metric="geodesic"),
    "branching": branching,
    "metadata": lambda: glue_and_cut(metadata={"n": np.arange(120), "kind": ["é", None] * 60}),
    "classes on a ring": lambda: bl.analyze_arrays(
        {"a": ring(240)}, np.arange(240) // 20, maxdim=0
    ),
    "one point": lambda: bl.analyze_arrays({"=1+1": [[1.0]], "</script>\n$x_$ é/": [[2.0]]}),
    "huge": lambda: bl.analyze_arrays({"a": ring() * 1e30, "b": ring().astype("f4")}),
}


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_loads_equal(tmp_path, name):
    report = REPORTS[name]()
    report.save(tmp_path / "first")
    loaded = bl.load(tmp_path / "first")
    assert loaded == report
    assert (repr(loaded), repr(loaded.classes)) == (repr(report), repr(report.classes))
    loaded.save(tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()
    json.dumps(encode(report)[0], allow_nan=False)


def test_the_number_of_arrays_does_not_grow():
    x = np.random.default_rng(0).normal(size=(60, 2))
    large = bl.analyze_arrays({str(i): x + i for i in range(4)}, np.arange(60) // 3)
    fields = {f"{record}.{field}" for record in RECORDS for field in RECORDS[record]}
    assert {"barcode.bars", "report.rows"} <= encode(large)[1].keys() <= fields


@pytest.mark.parametrize(
    ("array", "value", "cause"),
    [
        ("barcode.bars", np.nan, "barcode of class 'left' in layer 'input'"),
        ("transition.torn", 0, "a row named for class 'right'"),
        ("report.rows", 10**12, "row numbers"),
        ("report.row_classes", 10**12, "each row's class"),
        ("report.clouds", np.inf, "cloud of layer 'input'"),
    ],
)
def test_inconsistent_arrays_are_named(array, value, cause):
    manifest, arrays = encode(bl.load(VERSION_1))
    arrays[array][0] = value
    with pytest.raises(ValueError, match=cause):
        decode(manifest, arrays)


def places(tree):
    for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def mutants(rng, count):
    """Change one value of the manifest or an array at a time, and keep each change that loads."""
    values = [None, True, -1, 0, 1, 7, 10**12, 10**400, 0.5, 1e308, 1e-320, "inf", "nan", ""]
    values += ["relu", "cut", "\ud800", [], [0], {}, [[]]]
    kept = encode(glue_and_cut(metadata={"kind": ["a", "b"] * 60}))
    for _ in range(count):
        manifest, arrays = json.loads(json.dumps(kept[0])), copy.deepcopy(kept[1])
        if rng.random() < 0.8:
            every = list(places(manifest))
            parent, key = every[rng.integers(len(every))]
            parent[key] = values[rng.integers(len(values))]
            if rng.random() < 0.1:
                del parent[key]
        else:
            name = rng.choice([name for name, array in arrays.items() if array.size])
            value = rng.choice([-1, 0, 1, 1e9, *[1e308, np.nan] * (arrays[name].dtype == float)])
            arrays[name][rng.integers(arrays[name].size)] = value
        try:
            yield decode(manifest, arrays)
            kept = manifest, arrays
        except ValueError:
            pass


def test_whatever_loads_can_be_used(tmp_path):
    loaded = list(mutants(np.random.default_rng(0), 800))
    assert 20 < len(loaded) < 300
    for report in loaded:
        assert repr(report).encode()
        assert len(report.to_dataframe()) == 6
    for name in PLOTS:
        getattr(bl, name)(loaded[-1]).savefig(tmp_path / "figure.png", dpi=30)
    bl.write_html(loaded[-1], tmp_path / "page.html")
