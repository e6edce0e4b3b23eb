import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from shapes import embed

import bettilens as bl
from bettilens.estimation.clusters import Peaks

N = 300
LABELS = np.arange(N) % 3


def blobs(centres, seed=0):
    return np.random.default_rng(seed).normal(size=(N, 8)) + 12 * np.eye(8)[centres]


def planted(seed):
    """Six noisy copies, with 4% of the rows in another cluster in layer l3."""
    g = np.random.default_rng(seed)
    moved = g.choice(N, 12, replace=False)
    before = {f"l{i}": blobs(LABELS, 10 * seed + i) for i in range(6)}
    after = {name: x + 0.2 * g.normal(size=x.shape) for name, x in before.items()}
    after["l3"][moved] += 12 * (np.eye(8)[(LABELS[moved] + 1) % 3] - np.eye(8)[LABELS[moved]])
    return before, {name: 3 * embed(x, 20, g) for name, x in after.items()}, moved


@pytest.mark.parametrize("seed", range(3))
def test_the_layer_and_the_rows_that_moved_are_found(seed):
    before, after, moved = planted(seed)
    found = bl.diff(before, after)
    assert found.changed == ["l3"] == [found.table.rtd.idxmax()]
    assert set(found.moved("l3").nlargest(12).index) == set(moved)
    assert found.table.outliers.tolist() == [0, 0, 0, 0.04, 0, 0]
    assert "In l3, 4% of the rows moved far more" in repr(found)
    assert "12 rows went to another cluster" in repr(found)
    longest = found.bars("l3").iloc[0]
    assert {longest.row_a, longest.row_b} & set(moved)


def test_equal_noise_singles_no_layer_out():
    before, after, _ = planted(0)
    found = bl.diff(before, {name: x for name, x in after.items() if name != "l3"})
    assert found.changed == []
    assert repr(found).startswith("No layer stands out")
    assert "Only before has 'l3'" in repr(found)


def test_the_same_model_agrees_with_itself():
    layers = {"a": blobs(LABELS), "b": blobs(LABELS) > 0}
    found = bl.diff(layers, layers)
    assert repr(found).startswith("The models agree")
    assert found.table[["rtd", "nts", "cka"]].to_numpy().tolist() == [[0, 1, 1]] * 2
    assert not found.moved("a").any()
    assert found.bars("a").empty


def test_scores_are_those_of_rtd_and_every_row_gets_a_value(monkeypatch):
    monkeypatch.setattr("bettilens.comparison.diff._GROUP", 130)
    before, after, moved = planted(0)
    found = bl.diff(before, {"l3": after["l3"]}, rows=80, draws=4, n_jobs=2)
    assert found.table.rtd["l3"] == pytest.approx(
        bl.rtd(before["l3"], after["l3"], rows=80, draws=4)
    )
    bars = found.bars("l3")
    assert (bars.death - bars.birth).sum() / 8 == pytest.approx(found.table.rtd["l3"])
    assert (found.table.filter(like="_std") > 0).all(axis=None)
    assert found.moved("l3").index.tolist() == list(range(N))
    assert set(found.moved("l3").nlargest(12).index) == set(moved)


def test_merges_and_splits_are_told_with_their_classes():
    apart, merged = blobs(LABELS), blobs(LABELS.clip(max=1))
    names = np.array(["cat", "dog", "wolf"])[LABELS]
    found = bl.diff({"in": apart, "out": apart}, {"in": apart, "out": merged}, names)
    text = repr(found)
    assert "RTD is 0 up to in" in text
    assert "clusters went from 3 to 2" in text
    assert "100 rows (100% class wolf)" in text
    assert "merged into one of 200 rows" in text
    assert "Classes dog and wolf mixed" in text
    assert found.bars("out").nearer[0] == "after"
    text = repr(bl.diff({"out": 1e200 * merged}, {"out": 1e-200 * apart}, names))
    assert "split into 100 rows" in text
    assert "Classes dog and wolf came apart" in text


def test_a_valley_that_barely_passes_is_no_split(monkeypatch):
    x = blobs(0)
    members = iter([np.zeros(N, int), (x[:, 1] > 0).astype(int)])
    monkeypatch.setattr(
        "bettilens.comparison.changes.find_clusters", lambda _: Peaks(None, None, next(members))
    )
    text = repr(bl.diff({"a": x}, {"a": x + 0.02 * blobs(0, 1)}))
    assert "No cluster clearly merged or split" in text


def test_a_layer_that_pooling_made_constant_is_left_out():
    def captured(x):
        return bl.Representations({"input": np.ones((N, 4)), "block": x})

    found = bl.diff(captured(blobs(LABELS)), captured(blobs(0)))
    assert found.table.index.tolist() == ["block"]
    assert "Constant in both models, and left out: 'input'" in repr(found)


def test_other_architectures_meet_all_against_all():
    before = {f"l{i}": blobs(np.random.default_rng(i).permutation(LABELS), i) for i in range(3)}
    after = {"x": before["l2"], "y": np.tanh(before["l0"] / 20), "z": -before["l1"]}
    found = bl.diff(before, after, rows=100, draws=2)
    assert found.table.partner.to_dict() == {"l0": "y", "l1": "z", "l2": "x"}
    assert found.map("rtd").idxmin(axis=1).tolist() == found.map().idxmax(axis=1).tolist()
    assert found.map("cka").loc["l1", "z"] == pytest.approx(1)
    renamed = dict(zip(before, after.values(), strict=True))
    assert bl.diff(before, renamed, match="all", rows=50).table.partner["l2"] == "l0"


def test_captures_bring_their_labels():
    torch.manual_seed(0)
    x = torch.tensor(blobs(LABELS), dtype=torch.float32)
    loader = torch.utils.data.DataLoader(list(zip(x, LABELS, strict=True)), 100)
    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU())
    before = bl.capture(model, loader)
    found = bl.diff(before, bl.capture(bl.swap_activation(model, torch.nn.Tanh), loader))
    assert found.changed == ["1"]
    shuffled = torch.utils.data.DataLoader(loader.dataset, 100, shuffle=True)
    with pytest.raises(ValueError, match="another order"):
        bl.diff(before, bl.capture(model, shuffled))


X = blobs(LABELS)


@pytest.mark.parametrize(
    ("after", "options", "cause"),
    [
        ({"input": X[1:]}, {}, "has 300 rows but layer 'input' of after has 299"),
        ({"input": X[::-1]}, {}, "another order"),
        ({"input": np.random.default_rng(1).normal(size=X.shape)}, {}, "different rows"),
        ({"a": 0 * X}, {}, "layer 'a' of after is constant"),
        ({"a": X[:4]}, {}, "too few rows"),
        ({"a": X * np.nan}, {}, "layer 'a' of after holds NaN"),
        ({}, {}, "needs layers"),
        ({"b": X}, {"match": "name"}, "share no layer name"),
        ({"a": X}, {"match": "names"}, "nearest are 'name'"),
        ({"a": X}, {"labels": [0, 1]}, "300 rows but 2 labels"),
        ({"a": X}, {"draws": 0}, "draws"),
    ],
)
def test_what_cannot_be_compared(after, options, cause):
    with pytest.raises(ValueError, match=cause):
        bl.diff({"input": X, "a": X}, after, **options)


def test_names_stay_text_in_the_page_and_the_figures(tmp_path):
    names = ["</pre><b>", "$x_$", "a\nb"]
    before = dict.fromkeys(names, X[:60])
    found = bl.diff(before, before | {"$x_$": X[60:120]})
    assert "<b>" not in found._repr_html_()
    with pytest.raises(KeyError, match="nearest"):
        found.moved("x_")
    depth, layers = bl.plot_diff(found), bl.plot_diff_map(found, "rtd")
    np.testing.assert_array_equal(depth.axes[0].lines[0].get_ydata(), found.table.rtd)
    np.testing.assert_array_equal(layers.axes[0].images[0].get_array(), found.map("rtd"))
    for figure in (depth, layers):
        figure.savefig(tmp_path / "figure.png")


def test_the_example_on_tiny_models(tmp_path, capsys):
    hf = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "green", "tea", "hot"]
    tokenizer = hf.DistilBertTokenizer(vocab={word: i for i, word in enumerate(words)})
    tokenizer.save_pretrained(tmp_path / "a")
    torch.manual_seed(0)
    config = hf.DistilBertConfig(vocab_size=9, dim=8, hidden_dim=8, n_layers=2, n_heads=2)
    (model := hf.AutoModel.from_config(config)).save_pretrained(tmp_path / "a")
    model.transformer.layer[1].ffn.lin2.weight.data *= 1000
    model.save_pretrained(tmp_path / "b")
    g = np.random.default_rng(0)
    lines = [" ".join(g.choice(words[5:], g.integers(2, 7))) for _ in range(60)]
    (tmp_path / "text.txt").write_text("\n".join(lines))
    main = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "fine_tuning.py"))["main"]
    folders = (f"--before={tmp_path / 'a'}", f"--after={tmp_path / 'b'}", f"--out={tmp_path}")
    main([str(tmp_path / "text.txt"), *folders])
    output = capsys.readouterr().out
    assert "differ most in transformer.layer.1:" in output
    assert "RTD is 0 up to transformer.layer.0" in output
    assert (tmp_path / "quantizing.png").exists()
