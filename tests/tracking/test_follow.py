import numpy as np
import torch
from shapes import angles, even, ring
from torch import nn

import bettilens as bl

CENTRES = [(3, 3), (-3, 3), (-3, -3), (6, 0)]
FOUR = np.concatenate([ring(even(300), centre=centre) for centre in CENTRES])


def which_ring(feature):
    return int(np.median(feature.rows)) // 300


def test_each_loop_has_its_own_story():
    cut = FOUR + 0.3 * np.sign(FOUR)
    report = bl.analyze_arrays({"input": FOUR, "split": cut, "relu": np.maximum(cut, 0)})
    assert [report.surviving(layer) for layer in report.layers] == [(4, 4), (4, 3), (4, 1)]
    loops = {which_ring(f): f for f in report.features() if f.dim == 1}
    assert {ring: (f.ended, f.ended_by, f.fate) for ring, f in loops.items()} == {
        0: (None, None, None),
        1: ("relu", "glue", "closed"),
        2: ("relu", "glue", "closed"),
        3: ("split", "cut", "cut"),
    }
    assert "split cut 1 of the data's 4 loops (unit 1 at 0.0)" in str(report)
    [piece] = [f for f in report.features() if f.born_by == "cut"]
    assert (piece.dim, piece.born, which_ring(piece)) == (0, "split", 3)

    for index, loop in loops.items():
        around = (FOUR[loop.cycle] - CENTRES[index]) @ [1, 1j]
        assert round(abs(np.angle(np.roll(around, 1) / around).sum()) / (2 * np.pi)) == 1
    for layer in report.layers:
        for dim in (0, 1):
            owned = [f.bars[layer] for f in report.features() if f.dim == dim and layer in f.bars]
            assert sorted(owned) == np.flatnonzero(report.barcode(layer).counted[dim]).tolist()


def test_loops_laid_on_each_other_merge():
    g = np.random.default_rng(0)
    x = np.r_[ring(angles(500, g), centre=(3, 3)), ring(angles(500, g), centre=(-3, 3))]
    report = bl.analyze_arrays({"input": x, "abs": np.abs(x)})
    assert report.surviving("abs") == (1, 1)
    ended = [f for f in report.features() if f.ended]
    assert [(f.dim, f.fate, f.ended_by) for f in ended] == [
        (0, "merged", "glue"),
        (1, "merged", "glue"),
    ]
    assert all(report.features()[f.merged_into].dim == f.dim for f in ended)


def test_a_new_loop_is_no_survivor():
    t = np.linspace(0, 1, 600)
    report = bl.analyze_arrays({"input": t, "wrapped": ring(t * 2.5 * np.pi)})
    assert (report.betti("wrapped"), report.surviving("wrapped")) == ((1, 1), (1, 0))
    assert report.features()[-1].born_by == "glue"


def test_a_slit_that_does_not_cross_an_annulus_spares_its_loop():
    g = np.random.default_rng(0)
    x = ring(angles(4000, g)) * np.sqrt(g.uniform(0.25, 1, (4000, 1)))
    slit = np.c_[x, np.sign(x[:, 1]) * np.maximum(0.8 - np.abs(x[:, 0]), 0) * (x[:, 0] > 0) * 3]
    slit[:, 2] *= np.maximum(1 - 3 * np.abs(x[:, 1]), 0)
    report = bl.analyze_arrays({"input": x, "slit": slit})
    assert "cut" in report.transition("slit").kinds
    assert report.surviving("slit") == (1, 1)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.branch, self.act = nn.ReLU(), bl.nn.Split(c=0.3)

    def forward(self, x):
        return self.act(x + self.branch(x))


def test_a_residual_step_starts_from_its_own_input():
    report = bl.analyze(Residual(), torch.tensor(ring(even(500), centre=(-3, 0))).float())
    assert report.layers == ["input", "branch", "act"]
    assert report.transition("branch").kinds & {"glue", "cut"} == {"glue"}
    assert report.surviving("branch") == (1, 0)
    assert report.transition("act").kinds == {"cut"}
    assert [unit.index for unit in report.transition("act").units] == [1]
    assert not report.transition("act").before.kinds & {"glue", "cut"}
    [loop] = [f for f in report.features() if f.dim == 1]
    assert (loop.ended, loop.ended_by) == ("act", "cut")


def test_pieces_keep_their_names_through_later_layers():
    x = ring(even(400))
    layers = {"input": x, "split": x + 0.4 * np.sign(x)}
    layers |= {f"turn{i}": layers["split"] @ ring([i, i + 2]) for i in range(6)}
    features = [f for f in bl.analyze_arrays(layers).features() if f.dim == 0]
    assert [f.born for f in features] == ["input", "split", "split", "split"]
    assert all(None not in f.bars.values() and f.ended is None for f in features)
