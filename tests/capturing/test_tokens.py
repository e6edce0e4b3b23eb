"""Rows that are single tokens, against each sentence run alone."""

import numpy as np
import pytest
import torch
import transformers as hf
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from toy_models import Net, assert_rows, circle, mlp, randn

import bettilens as bl
from bettilens.analysis.labels import per_row

LENGTHS = [3, 6, 2, 6, 4]
SENTENCES = [torch.arange(3, 3 + n).roll(row) for row, n in enumerate(LENGTHS)]
SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 20}


def pad(sentences, side="right"):
    ids = pad_sequence(sentences, batch_first=True, padding_side=side)
    return {"input_ids": ids, "attention_mask": (ids > 0).long()}


def left(sentences):
    return pad(sentences, "left")


FORMS = [pad(SENTENCES), left(SENTENCES), DataLoader(SENTENCES, 2, collate_fn=left)]


@pytest.fixture(scope="module")
def gpt2():
    model = hf.GPT2Model(hf.GPT2Config(**SIZES, bos_token_id=1, eos_token_id=2)).eval()
    return model, [model(ids[None]).last_hidden_state[0] for ids in SENTENCES]


@pytest.mark.parametrize("x", FORMS)
@pytest.mark.parametrize("tokens", [1, -1, [2, 0, -2, 5, 1]])
def test_one_token_of_each_sample(gpt2, x, tokens):
    model, alone = gpt2
    layers = bl.capture(model, x, tokens=tokens)
    positions = np.asarray(tokens) % LENGTHS
    assert_rows(layers["ln_f"], torch.stack([h[p] for h, p in zip(alone, positions, strict=True)]))
    ids = torch.stack([s[p] for s, p in zip(SENTENCES, positions, strict=True)])
    assert_rows(layers["input"], model.wte(ids))
    assert layers.positions.tolist() == positions.tolist()
    assert layers.samples.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("x", FORMS)
def test_every_real_token_is_a_row(gpt2, x):
    model, alone = gpt2
    layers = bl.capture(model, x, tokens="all")
    assert_rows(layers["ln_f"], torch.cat(alone))
    assert layers.samples.tolist() == np.repeat(range(5), LENGTHS).tolist()
    assert layers.positions.tolist() == [p for n in LENGTHS for p in range(n)]


@pytest.mark.parametrize("side", ["left", "right"])
def test_labels_of_samples_or_of_tokens(gpt2, side):
    x, ids = pad(SENTENCES, side), torch.cat(SENTENCES).tolist()
    layers = bl.capture(gpt2[0], x, layers="ln_f", tokens="all")
    for labels in (x["input_ids"], [s.tolist() for s in SENTENCES], SENTENCES, ids):
        assert list(per_row(labels, layers)) == ids
    assert "".join(per_row(list("abcde"), layers)) == "aaabbbbbbccddddddeeee"
    with pytest.raises(ValueError, match="neither the 5 samples nor their 21 tokens"):
        per_row(range(7), layers)
    with pytest.raises(ValueError, match="one for each real token"):
        per_row(SENTENCES[::-1], layers)

    def collate(sentences):
        return pad(sentences, side) | {"labels": pad(sentences, side)["input_ids"]}

    loader = DataLoader(SENTENCES, 2, collate_fn=collate)
    assert bl.capture(gpt2[0], loader, layers="ln_f", tokens="all").labels.tolist() == ids


def test_layers_without_tokens_stay_unless_every_token_is_a_row():
    model = hf.BertModel(hf.BertConfig(**SIZES, intermediate_size=8)).eval()
    x = pad(SENTENCES)
    assert_rows(bl.capture(model, x, tokens=1)["pooler.activation"], model(**x).pooler_output)
    layers = bl.capture(model, x, tokens="all")
    assert "pooler.dense" not in layers
    assert "'pooler.dense'" in " ".join(layers.notes)
    with pytest.raises(ValueError, match="'pooler' does not hold the tokens"):
        bl.capture(model, x, tokens="all", layers=["encoder", "pooler"])


def test_patches_are_tokens():
    model = hf.ViTModel(hf.ViTConfig(**SIZES, intermediate_size=8, image_size=4, patch_size=2))
    x = randn(3, 3, 4, 4)
    states = model.eval()(x).last_hidden_state
    assert_rows(bl.capture(model, x, tokens=2)["layernorm"], states[:, 2])
    layers = bl.capture(model, x, tokens="all")
    assert_rows(layers["layernorm"], states.flatten(0, 1))
    assert layers["input"].shape == (15, 8)


def test_model_of_fixed_length():
    model = nn.Sequential(nn.Embedding(9, 3), nn.Tanh(), nn.Flatten(), nn.Linear(9, 2))
    ids = torch.randint(9, (3, 3))
    assert_rows(bl.capture(model, ids, tokens=-1)["1"], model[:2](ids)[:, -1])


def test_loop_in_one_position_is_reported_and_monitored():
    x = torch.stack([randn(120, 2), circle((0, 0)), randn(120, 2, seed=1)], 1)
    model = Net(lambda self, x: self.act(x), act=nn.Tanh())
    assert bl.analyze(model, x, tokens=1).betti("act") == (1, 1)
    labels = np.tile(["noise", "ring", "noise"], (120, 1))
    monitor = bl.Monitor(model, DataLoader(x, 50), labels, tokens="all")
    assert monitor.check().betti("act", "ring") == (1, 1)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (FORMS[1], {"tokens": 2}, "position 2 of sample 2, which has 2 tokens"),
        (FORMS[0], {"tokens": [0, 1]}, "5 rows, but there are 2 positions"),
        (FORMS[2], {"tokens": [0] * 4}, "more samples than the 4 positions"),
        (FORMS[2], {"tokens": [0] * 6}, "5 rows, but there are 6 positions"),
        (DataLoader(SENTENCES, 2, True, collate_fn=pad), {"tokens": [0] * 5}, "shuffles"),
        (FORMS[0], {"tokens": "last"}, "or 'all'; got 'last'"),
        (FORMS[0], {"tokens": 1.5}, "got 1.5"),
        (FORMS[0], {"tokens": 0, "pool": "mean"}, "not both"),
    ],
)
def test_bad_tokens(gpt2, x, options, message):
    with pytest.raises(ValueError, match=message):
        bl.capture(gpt2[0], x, **options)


def test_model_without_sequences():
    with pytest.raises(ValueError, match="no chosen layer has a token axis"):
        bl.capture(mlp(), randn(4, 2), tokens=0)
