import pickle
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from sample_reports import noisy_run

import bettilens as bl


@pytest.fixture(scope="module")
def runs():
    groups = {"whole": (0, False), "again": (10, False), "cut": (20, True)}
    return {name: [noisy_run(s + i, cut) for i in range(8)] for name, (s, cut) in groups.items()}


def test_table(runs):
    table = bl.compare({"one": runs["whole"][0], "two": runs["cut"][:2]})
    assert table[["name", "run", "depth", "position", "class", "b0", "b1"]].values.tolist() == [
        ["one", 0, 0, 0, 0, 1, 1],
        ["one", 0, 1, 1, 0, 1, 1],
        *(
            ["two", run, depth, depth, 0, 1 + depth, 1 - depth]
            for run in (0, 1)
            for depth in (0, 1)
        ),
    ]
    assert type(table[table.run == 0]) is pd.DataFrame
    assert repr(pickle.loads(pickle.dumps(table))) == repr(table)


def test_different_or_noise(runs):
    table = bl.compare(runs)
    test = table.test
    assert (test.pairs.p_value <= 0.05).tolist() == [False, True, True]
    assert test.p_value == test.pairs.p_value.min()
    assert set(test.cells[test.cells.p_adjusted <= 0.05].layer_a) == {"act"}
    assert "whole and again: no difference beyond noise" in repr(table)
    assert "whole and cut: different" in table._repr_html_()
    assert "first at layer act" in repr(test)
    assert "layer act, class 0: b1 1 against 0, noise floor 0" in repr(test)


def test_the_noise_floor_is_the_distance_between_runs_of_one_name(runs):
    a, b = runs["whole"][:3], runs["again"][:3]
    cells = bl.compare({"a": a, "b": b}, kind="bottleneck").test.cells
    row = cells.set_index(["layer_a", "measure"]).loc["act", "bottleneck0"]

    def mean(pairs):
        return np.mean([bl.distance(p.barcode("act"), q.barcode("act"), 0) for p, q in pairs])

    assert row.distance == pytest.approx(mean(product(a, b)))
    assert row.noise_floor == pytest.approx(mean([*combinations(a, 2), *combinations(b, 2)]))


@pytest.mark.parametrize("copies", [1, 10])
def test_one_run_is_no_test_however_often_it_is_given(runs, copies):
    test = bl.compare({"a": runs["whole"][:1] * copies, "b": runs["cut"][:1] * copies}).test
    assert np.isnan(test.p_value)
    assert test.cells.noise_floor.isna().all()
    assert "cannot tell a difference from noise with 1 and 1 runs" in repr(test)
    assert "needs 4 runs of each name" in repr(test)


def test_four_runs_are_enough(runs):
    test = bl.compare({"a": runs["whole"][:4], "b": runs["cut"][:4]}).test
    assert test.p_value == pytest.approx(1 / 35)


def test_one_name(runs):
    assert "only one name" in repr(bl.compare(runs["cut"]))


def test_paired(runs):
    pair = {"a": runs["whole"], "b": [noisy_run(seed, cut=True) for seed in range(8)]}
    assert bl.compare(pair, paired=True).test.p_value == 2 / 2**8
    with pytest.raises(ValueError, match=r"equally many.*\[2, 8\]"):
        bl.compare(pair | {"b": pair["b"][:2]}, paired=True)


def test_networks_of_different_depth(runs):
    deeper = [noisy_run(seed, True, ("input", "a", "b")) for seed in range(30, 38)]
    assert "first at layer act / b" in repr(bl.compare({"short": runs["whole"], "long": deeper}))


def test_true_numbers_come_first_with_the_shown_ones_beside_them(runs):
    def split_unseen(report):
        (cell,) = report.cells["act"]
        shape = replace(report.shape("act"), betti=(5, 0))
        return replace(report, cells=report.cells | {"act": (replace(cell, shape=shape),)})

    table = bl.compare({"a": runs["whole"], "b": list(map(split_unseen, runs["again"]))})
    assert table.iloc[-1][["b0", "shown0"]].tolist() == [5, 1]
    assert "b0 1 against 5 (shown0 1 against 1), noise floor 0" in repr(table.test)
    assert {"shown1", "clusters", "dimension"} <= set(table.test.cells.measure)
