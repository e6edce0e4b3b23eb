"""A report says where its classes lie on a ring, and in what order."""

import numpy as np
from circle_clouds import TURN, embed, ring

import bettilens as bl
from bettilens.results.rings import ring_sentences

NAMES = ["one", "two", "three", "four", "five", "six", "seven", "eight"]


def test_layer_by_layer(tmp_path):
    rng, steps = np.random.default_rng(0), np.repeat(np.arange(8), 4)
    layers = {
        name: embed(rng, ring(TURN * turns * steps / 8), 0.02, 6)
        for name, turns in zip("abcde", (1, 1, -1, 0.5, 3), strict=True)
    }
    report = bl.analyze_arrays(layers, np.repeat(NAMES, 4), maxdim=0, n_jobs=1)
    assert [len(report.rings(layer)) for layer in layers] == [1, 1, 1, 0, 1]
    assert f"In a to c the classes lie on a ring, in the order {', '.join(NAMES)} (" in " ".join(
        repr(report).split()
    )
    (third,) = report.rings("e")
    assert set(np.diff([NAMES.index(report.classes[i]) for i in third.order]) % 8) in ({3}, {5})
    assert np.allclose(third.coordinates, third.centres[report.row_classes], atol=0.15)
    report.save(tmp_path / "report.npz")
    assert bl.load(tmp_path / "report.npz").rings("e") == (third,)


def test_many_orders_and_many_classes_stay_short():
    def ring_of(turns, share):
        order = np.arange(53) * turns % 53
        return bl.Ring(order, np.zeros((53, 2)), np.zeros((53, 2)), 1e-9, share)

    rings = {"x": [ring_of(f, 0.3 / f) for f in range(1, 6)]}
    sentences = ring_sentences(rings, ["input", "x"], range(53))
    assert len(sentences) == 4
    assert "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, ..., 52 (30% of" in sentences[0]
    assert "other orders in x" in sentences[3]
    assert ring_sentences({}, ["input"], range(3)) == []
