import copy
import json
import subprocess
import sys

import numpy as np
import pytest
from sample_reports import VERSION_1, glue_and_cut, ring

import bettilens as bl
from bettilens.storage.files import decode, encode

PLOTS = ["plot_barcodes", "plot_diagrams", "plot_betti_curves", "plot_depth", "plot_layers"]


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
    assert encode(large)[1].keys() == encode(glue_and_cut())[1].keys()


def test_the_version_1_file():
    report = bl.load(VERSION_1)
    assert (report.layers, report.classes) == (["input", "relu", "split"], ["left", "right"])
    assert (report.settings.maxdim, report.class_sizes) == (1, [60, 60])
    assert [report.betti(layer, "left") for layer in report.layers] == [(1, 1), (1, 0), (1, 0)]
    assert [report.betti(layer, "right") for layer in report.layers] == [(1, 1), (1, 1), (2, 0)]
    assert report.surviving("split", "right") == (1, 0)
    assert "glue" in report.transition("relu", "left").kinds
    cut = report.transition("split", "right")
    assert (cut.units[0].index, cut.units[0].kind) == (1, "jump")
    assert {frozenset(pair) for pair in cut.torn.tolist()} >= {frozenset({89, 90})}
    points = np.r_[ring(centre=(-3, 2)), ring(centre=(3, 6))]
    np.testing.assert_allclose(report.clouds["input"], points[report.rows])


def test_a_history_loads_as_one(tmp_path):
    bl.History({3: bl.load(VERSION_1)}).save(tmp_path / "run")
    loaded = bl.load(tmp_path / "run")
    assert isinstance(loaded, bl.History)
    assert loaded == {3: bl.load(VERSION_1)}


def test_a_saved_report_draws_without_torch():
    code = (
        "import sys\n"
        f"import bettilens as bl; report = bl.load({str(VERSION_1)!r})\n"
        f"for name in {PLOTS}: assert getattr(bl, name)(report).axes\n"
        "bl.compare(report); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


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
    kept = encode(bl.load(VERSION_1))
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
            value = rng.choice([-1, 0, 1, 1e18, *[1e308, np.nan] * (arrays[name].dtype == float)])
            arrays[name][rng.integers(arrays[name].size)] = value
        try:
            yield decode(manifest, arrays)
            kept = manifest, arrays
        except ValueError as error:
            assert "inconsistent" in str(error)


def test_whatever_loads_can_be_used(tmp_path):
    loaded = list(mutants(np.random.default_rng(0), 800))
    assert 20 < len(loaded) < 300
    for report in loaded:
        assert repr(report).encode()
        assert len(report.to_dataframe()) == 6
    for name in PLOTS:
        getattr(bl, name)(loaded[-1]).savefig(tmp_path / "figure.png", dpi=30)
    bl.write_html(loaded[-1], tmp_path / "page.html")
