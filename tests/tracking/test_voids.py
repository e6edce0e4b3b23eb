from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import bettilens as bl
from bettilens._util.bits import as_sums
from bettilens.persistence import libraries
from bettilens.plots.scene.bars import feature_bars
from bettilens.plots.scene.scene import Scene
from bettilens.plots.scene.stories import feature_parts
from bettilens.plots.style import INK


def sphere(centre=0, n=900):
    """Evenly spaced, on a Fibonacci spiral."""
    height, angle = (2 * np.arange(n) + 1) / n - 1, np.pi * (3 - 5**0.5) * np.arange(n)
    radius = np.sqrt(1 - height**2)
    return np.c_[radius * np.cos(angle), radius * np.sin(angle), height] + centre


def torus(centre=0, n=1600):
    a, b = 2 * np.pi * np.arange(n) / n, np.pi * (3 - 5**0.5) * np.arange(n)
    radius = 1 + np.cos(b) / 2
    return np.c_[radius * np.cos(a), radius * np.sin(a), np.sin(b) / 2] + centre


def linear(weight):
    layer = nn.Linear(*np.shape(weight)[::-1], bias=False)
    layer.weight.data = torch.tensor(weight).float()
    return layer


class Abs(nn.Module):
    def forward(self, x):
        return x.abs()


@pytest.fixture(params=["with the model", "from arrays"])
def analyze(request, monkeypatch):
    monkeypatch.setattr(libraries.worker, "solve", None)  # no library is asked for voids

    def run(x, *steps, **options):
        layers = bl.capture(nn.Sequential(*steps), x)
        given = layers if request.param == "with the model" else dict(layers)
        return bl.analyze_arrays(given, maxdim=2, n_jobs=1, **options)

    return run


def voids(report):
    return [feature for feature in report.features() if feature.dim == 2]


def ending(feature):
    return feature.ended, feature.ended_by, feature.fate


@pytest.mark.parametrize(("shape", "betti"), [(sphere, (1, 0, 1)), (torus, (1, 2, 1))])
def test_a_void_outlives_one_to_one_steps(analyze, shape, betti):
    report = analyze(shape(), linear(np.random.default_rng(0).normal(size=(8, 3)) / 3), nn.Tanh())
    [void] = voids(report)
    assert (void.born, void.ended, list(void.bars)) == ("input", None, report.layers)
    assert all(report.barcode(name).counted[2][bar] for name, bar in void.bars.items())
    assert report.betti("1") == report.surviving("1") == betti
    assert "void" not in " ".join(report.findings())


@pytest.mark.parametrize("shape", [sphere, torus])
@pytest.mark.parametrize(
    ("step", "end", "sentence"),
    [
        (Abs(), ("glue", "closed"), "glued the data's void shut (unit 0 folds at 0.0)"),
        (linear(np.eye(3)[:2]), ("glue", "closed"), "glued the data's void shut"),
        (bl.nn.Split(c=0.4), ("cut", "cut"), "cut the data's void (unit 0 at 0.0)"),
    ],
    ids=["fold", "projection", "cut"],
)
def test_a_void_ends_by_the_step_that_ends_it(analyze, shape, step, end, sentence):
    report = analyze(shape((0.01, 3, 3)), step)
    [void] = voids(report)
    assert ending(void) == ("0", *end)
    assert report.betti("0")[2] == report.surviving("0")[2] == 0
    assert f"layer 0 {sentence}" in report.verdicts("0")


def test_a_dent_is_glue_that_spares_the_void(analyze):
    report = analyze(sphere((-0.3, 3, 3)), nn.ReLU())
    assert "glue" in report.transition("0").kinds
    assert [ending(void) for void in voids(report)] == [(None, None, None)]


@pytest.mark.parametrize("centre", [(-3, 3, 3), (-3, -3, -3)], ids=["to a disc", "to a point"])
@pytest.mark.parametrize("flattened", [0, 1])
def test_of_two_spheres_the_one_that_collapses_ends(analyze, centre, flattened):
    x = np.concatenate([sphere(3), sphere(centre)][:: 2 * flattened - 1])
    report = analyze(x, nn.ReLU())
    by_sphere = {int(np.median(void.rows)) // 900: void for void in voids(report)}
    assert ending(by_sphere[flattened]) == ("0", "glue", "closed")
    assert by_sphere[1 - flattened].bars["0"] == 0
    assert any("glued 1 of the data's 2 voids shut" in text for text in report.verdicts("0"))


def test_spheres_laid_on_each_other_merge(analyze):
    report = analyze(np.r_[sphere(3), sphere((-3, 3, 3), 1000)], Abs())
    elder, younger = voids(report)
    assert (*ending(younger), younger.merged_into) == ("0", "glue", "merged", elder.number)
    assert report.surviving("0") == (1, 0, 1)


def test_spheres_that_cross_enclose_a_third_void(analyze):
    report = analyze(np.r_[sphere(3), sphere((-4, 3, 3))], Abs())
    assert (report.betti("0"), report.surviving("0")) == ((1, 0, 3), (1, 0, 2))
    assert [(void.born, void.born_by) for void in voids(report)][2:] == [("0", "glue")]
    assert sorted(void.bars["0"] for void in voids(report)) == [0, 1, 2]
    assert any("glued the data into 1 more void" in text for text in report.verdicts("0"))


def test_a_cut_that_only_takes_a_cap_off_a_thick_shell_spares_its_void(analyze):
    radii = np.random.default_rng(0).uniform(0.7**3, 1.3**3, (3000, 1)) ** (1 / 3)
    report = analyze(sphere(n=3000) * radii + (1.0, 3, 3), bl.nn.Split(c=1))
    assert "cut" in report.transition("0").kinds
    assert [ending(void) for void in voids(report)] == [(None, None, None)]


def test_the_model_shows_a_cut_that_is_too_fine_for_the_distances():
    report = bl.analyze(nn.Sequential(bl.nn.Split(c=0.001)), sphere((0.01, 3, 3)), maxdim=2)
    assert (report.betti("0"), report.barcode("0").betti()) == ((2, 0, 0), (1, 0, 1))
    assert [ending(void) for void in voids(report)] == [("0", "cut", "cut")]


def test_a_torus_sliced_like_a_bagel_shows_both_of_its_loops():
    report = bl.analyze(nn.Sequential(bl.nn.Split(c=0.5)), torus((3, 3, 0.01), 2500), maxdim=2)
    assert report.betti("0") == report.barcode("0").betti() == (2, 2, 0)
    assert {f.bars["0"] for f in report.features() if f.dim == 1 and "0" in f.bars} == {0, 1}


def test_a_flattened_void_is_hidden_and_comes_back():
    x = sphere()
    layers = {"input": x, "flat": x * (1, 1, 0.01), "round": x}
    report = bl.analyze_arrays(layers, maxdim=2, scale=0.3)
    [void] = voids(report)
    assert [bar is not None for bar in void.bars.values()] == [True, False, True]
    assert report.verdicts("round") == ["round brought 1 void of the data back into sight"]


def test_voids_are_saved_drawn_and_told_on_the_page(tmp_path):
    report = bl.analyze(nn.Sequential(nn.ReLU()), np.r_[sphere(3), sphere(-3)], maxdim=2)
    report.save(tmp_path / "report.npz")
    assert bl.load(tmp_path / "report.npz") == report
    assert report.to_dataframe().surviving2.tolist() == [2, 1]
    names = [text.get_text() for text in bl.plot_depth(report).axes[1].get_yticklabels()]
    assert names[:2] == ["void 2", "void 3"]
    stories = [part.story for part in feature_parts(Scene(report).tracks(0))[2:]]
    assert {story[-1][1] for story in stories} == {
        "No step ends it.",
        "Layer 0 glued it shut, at units 0, 1 and 2.",
    }


def test_a_report_of_format_1_says_nothing_of_what_became_of_voids():
    report = bl.analyze_arrays({"input": sphere(), "abs": abs(sphere())}, maxdim=2)
    old = replace(report, overlaps=None, stories=(report.features()[:1],))
    assert old.surviving("input") == (1, 0)
    assert feature_bars(Scene(old).tracks(0), "input", 0).colours[-1] == INK  # not "not there"


def test_sums_of_terms_that_depend_on_each_other():
    terms = [0b011, 0b110, 0b101, 0]
    for vector, bits in zip(range(8), as_sums(range(8), terms), strict=True):
        chosen = [term for i, term in enumerate(terms) if bits >> i & 1]
        is_a_sum = vector.bit_count() % 2 == 0
        assert (bits >> 4 == 0) == is_a_sum
        assert not is_a_sum or np.bitwise_xor.reduce([0, *chosen]) == vector
