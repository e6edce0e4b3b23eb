"""A row is what its sample gives alone and unpadded, or a note says why not."""

import numpy as np
import pytest
import torch
import transformers as hf
from architectures import build, faults, state
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader
from toy_models import Net, assert_rows, randn

from bettilens import capture

SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 20}
BERT = SIZES | {"intermediate_size": 8}
GPT2 = hf.GPT2Config(**SIZES, bos_token_id=1, eos_token_id=2)


def sentences(*lengths):
    return [torch.randint(3, 20, (length,)) for length in lengths]


def pad(parts, side="right", name="input_ids", value=0):
    mask = pad_sequence([torch.ones(len(part), dtype=torch.long) for part in parts], True, 0, side)
    return {name: pad_sequence(parts, True, value, side), "attention_mask": mask}


def alone(function, parts):
    return pad_sequence([function(part[None])[0] for part in parts], batch_first=True)


def said(layers):
    return " ".join(layers.notes)


@pytest.mark.parametrize(
    ("name", "kind"),
    [("rwkv", "decoder"), ("whisper", "spectrogram")],
)
def test_every_layer_of_an_awkward_architecture(name, kind):
    assert faults(name, kind)[0] == []


def test_left_padded_classifier_that_reads_the_last_position():
    config = hf.XLNetConfig(d_model=8, n_layer=1, n_head=2, d_inner=8, vocab_size=20)
    model, parts = hf.XLNetForSequenceClassification(config).eval(), sentences(3, 7, 5, 2)
    layers = capture(model, pad(parts, "left"))
    assert_rows(layers["logits_proj"], model(**pad(parts, "left")).logits)
    assert "Padding takes no part, as checked on 2" in said(layers)


@pytest.mark.parametrize("side", ["left", "right"])
def test_causal_model_that_keeps_only_the_last_logits(side):
    model, parts = hf.LlamaForCausalLM(hf.LlamaConfig(**BERT)).eval(), sentences(3, 7, 5, 2)
    layers = capture(model, pad(parts, side) | {"logits_to_keep": 1})
    assert_rows(layers["lm_head"], alone(lambda ids: model(ids).logits[:, -1], parts))


@pytest.mark.parametrize(
    "forward",
    [
        lambda self, ids, mask: self.gpt(ids, attention_mask=mask).last_hidden_state,
        lambda self, a, b: self.gpt(a, attention_mask=b).last_hidden_state,
        lambda self, ids, mask: self.gpt(ids).last_hidden_state,
    ],
)
@pytest.mark.parametrize("spare", [0, 2])
def test_left_padding_inside_a_users_forward(forward, spare):
    model, parts = Net(forward, gpt=hf.GPT2Model(GPT2)).eval(), sentences(3, 7, 5, 3, 1)
    x = tuple(nn.functional.pad(each, (spare, 0)) for each in pad(parts, "left").values())
    layers = capture(model, x, batch_size=2)
    assert_rows(layers["gpt.ln_f"], alone(lambda ids: model.gpt(ids)[0], parts))
    assert "Padding takes no part" in said(layers)


def test_padding_that_acts_from_either_side_is_cut():
    gru = nn.GRU(4, 3, batch_first=True, bidirectional=True)
    model, parts = nn.Sequential(nn.Embedding(20, 4, 0), gru), sentences(3, 7, 5, 3, 1)
    layers = capture(model, pad(parts, "left")["input_ids"])
    assert_rows(layers["1"], alone(lambda ids: model(ids)[0], parts))
    assert "it would change '1', so samples ran without it" in said(layers)


def test_padding_that_first_comes_in_a_later_batch():
    model, parts = hf.GPT2Model(GPT2).eval(), sentences(4, 4, 2, 6, 5, 3)
    loader = DataLoader(parts, 2, collate_fn=lambda few: pad(few, "left"))
    assert_rows(capture(model, loader)["ln_f"], alone(lambda ids: model(ids)[0], parts))


def test_last_frame_of_each_clip():
    model = build("wav2vec2", "audio").eval()
    clips = [torch.randn(length) for length in range(300, 620, 29)]
    layers = capture(model, pad(clips, name="input_values"), layers="encoder", pool="last")
    assert_rows(layers["encoder"], alone(lambda clip: model(clip)[0][:, -1], clips))


@pytest.mark.parametrize("window", [8, 32, 64])
@pytest.mark.parametrize("lengths", [(40, 15, 9, 5), (15, 15)])
def test_padding_that_the_model_adds_is_left_out(window, lengths):
    model = hf.LongformerModel(hf.LongformerConfig(**BERT, attention_window=window)).eval()
    parts = sentences(*lengths)
    x = pad(parts, value=1) if len(set(lengths)) > 1 else torch.stack(parts)
    layers = capture(model, x, layers=["encoder.layer.0"])
    assert_rows(layers["encoder.layer.0"], alone(lambda ids: model(ids)[0], parts))
    assert (np.count_nonzero(layers["input"], axis=1) == 8 * np.array(lengths)).all()


def test_attention_of_sentences_within_a_window_as_wide_as_the_model():
    model = hf.LongformerModel(hf.LongformerConfig(**BERT, attention_window=8)).eval()
    layers = capture(model, pad(sentences(5, 3), value=1))
    assert layers["encoder.layer.0.attention.self.softmax"].sum(1) == pytest.approx([10, 6])


def test_model_of_one_length_is_averaged_over_real_frames_and_says_that_padding_acts():
    model, x = build("whisper", "spectrogram").eval(), randn(3, 10, 30)
    mask = torch.arange(30) < torch.tensor([[30], [7], [12]])
    layers = capture(model, {"input_features": x, "attention_mask": mask}, pool="mean")
    means = [frames[:n].mean(0) for frames, n in zip(model(x)[0], (15, 4, 6), strict=True)]
    assert_rows(layers["layer_norm"], torch.stack(means))
    assert "2 of the samples could not be run without their padding" in said(layers)
    assert "takes no part" not in said(layers)


@pytest.mark.parametrize("pool", ["mean", "last", None])
def test_multiple_choice(pool):
    model = hf.BertForMultipleChoice(hf.BertConfig(**BERT)).eval()
    parts = sentences(3, 6, 2, 4, 4, 5, 6, 1, 2)
    x = {key: value.view(3, 3, 6) for key, value in pad(parts).items()}
    layers = capture(model, x | {"labels": torch.arange(3)}, pool=pool)
    reduce = {"mean": lambda h: h.mean(1), "last": lambda h: h[:, -1], None: lambda h: h}[pool]
    each = alone(lambda ids: reduce(model.bert(ids)[0]), parts).unflatten(0, (3, 3))
    last = layers["bert.encoder.layer.0.output.LayerNorm"]
    assert_rows(last, each if pool else each.transpose(1, 2))
    assert_rows(layers["classifier"], model(**x).logits)
    assert layers.labels.tolist() == [0, 1, 2]


@pytest.mark.parametrize("fractions", [False, True])
@pytest.mark.parametrize("time_last", [False, True])
def test_lengths_of_a_convolutional_model(fractions, time_last):
    def forward(self, x, lengths=None):
        return self.conv(x if time_last else x.mT).relu()

    model, lengths = Net(forward, conv=nn.Conv1d(24, 2, 3, 2)), torch.tensor([20, 9, 14, 7])
    parts = [randn(int(n), 24, seed=int(n)) for n in lengths]
    x = pad_sequence(parts, True)
    layers = capture(
        model, (x.mT if time_last else x, lengths / 20 if fractions else lengths), pool="mean"
    )
    assert_rows(layers["conv"], alone(lambda part: model.conv(part.mT).mean(2), parts))


def test_two_sentences_of_one_width_keep_their_own_masks():
    def forward(self, a, b, c, d):
        return self.gpt(a, attention_mask=c)[0][:, -1] * self.gpt(b, attention_mask=d)[0][:, -1]

    model = Net(forward, gpt=hf.GPT2Model(GPT2)).eval()
    first, second = sentences(2, 6, 4), sentences(6, 3, 3)
    (a, c), (b, d) = pad(first, "left").values(), pad(second, "left").values()
    layers = capture(model, (a, b, c, d))
    for name, parts in ("gpt.ln_f#1", first), ("gpt.ln_f#2", second):
        assert_rows(layers[name], alone(lambda ids: model.gpt(ids)[0], parts))


def test_argument_that_points_into_a_left_padded_sequence_is_not_shifted():
    def forward(self, ids, attention_mask, where):
        states = self.gpt(ids, attention_mask=attention_mask)[0]
        return self.head(states[torch.arange(len(ids)), where])

    model = Net(forward, gpt=hf.GPT2Model(GPT2), head=nn.Linear(8, 2)).eval()
    x = (*pad(sentences(5, 6, 4), "left").values(), torch.tensor([2, 1, 3]))
    layers = capture(model, x)
    assert_rows(layers["head"], model(*x))
    assert "takes no part" not in said(layers)


def test_samples_too_short_for_the_model_keep_their_padding():
    def forward(self, ids):
        return self.head(self.conv(self.table(ids).mT).amax(2))

    parts = {"table": nn.Embedding(20, 4, 0), "conv": nn.Conv1d(4, 4, 3), "head": nn.Linear(4, 2)}
    model, parts = Net(forward, **parts), sentences(7, 2, 4, 5)
    ids = pad(parts)["input_ids"]
    layers = capture(model, ids)
    expected = [model(ids[[1]] if len(part) < 3 else part[None]) for part in parts]
    assert_rows(layers["head"], torch.cat(expected))
    assert "1 of the samples could not" in said(layers)


@pytest.mark.parametrize("filler", [-100, 0])
@pytest.mark.parametrize("collated", [False, True])
def test_encoder_decoder_with_targets_under_labels(filler, collated):
    sizes = {"vocab_size": 20, "d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    model = hf.T5ForConditionalGeneration(hf.T5Config(**sizes, decoder_start_token_id=0)).eval()
    sources, targets = sentences(3, 5, 4), sentences(5, 2, 3)
    x = pad(sources) | {"labels": pad_sequence(targets, True, filler)}
    if collated:
        x["decoder_input_ids"] = model.prepare_decoder_input_ids_from_labels(x["labels"])
    layers = capture(model, x)
    logits = [
        model(s[None], labels=t[None]).logits[0] for s, t in zip(sources, targets, strict=True)
    ]
    assert_rows(layers["lm_head"], pad_sequence(logits, True))
    assert layers.labels is None
    with pytest.raises(ValueError, match="needs targets too"):
        capture(model, pad(sources))


def test_big_bird_keeps_its_sparse_attention():
    model = build("big_bird", "encoder").eval()
    ids, before = torch.randint(3, 64, (3, 24)), state(model)
    layers = capture(model, {"input_ids": ids, "attention_mask": torch.ones_like(ids)})
    assert state(model) == before
    assert_rows(layers["encoder.layer.1.output.LayerNorm"], model(ids)[0])


def test_sample_that_the_whole_batch_scales_runs_alone():
    model, x = Net(lambda self, x: self.act(x / x.abs().max()), act=nn.Tanh()), randn(30, 3)
    layers = capture(model, x)
    assert_rows(layers["act"], alone(model, x))
    assert "so each sample ran alone" in said(layers)


def test_random_layer_beside_the_output_is_noted():
    def forward(self, x):
        mean = self.fc(x)
        return mean, self.act(mean + torch.randn_like(mean))

    layers = capture(Net(forward, fc=nn.Linear(2, 2), act=nn.Tanh()), randn(30, 2))
    assert layers.notes == ("The model draws random numbers even in eval mode; this is one draw.",)


def test_model_that_notices_its_hooks_is_refused():
    model = Net(lambda self, x: self.fc(x) + len(self.fc._forward_hooks), fc=nn.Linear(2, 2))
    with pytest.raises(ValueError, match="another output while its layers are watched"):
        capture(model, randn(5, 2))


def test_fused_transformer_that_differs_is_noted():
    layer = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    layer.activation = torch.tanh  # The fused path does not see this.
    assert "fused transformer gives another output" in said(capture(layer, randn(4, 3, 4)))


def test_pooling_under_autocast():
    conv, x = nn.Conv2d(1, 2, 1), randn(4, 1, 3, 3)
    with torch.autocast("cpu", torch.bfloat16):
        layers, expected = capture(conv, x, pool="mean"), conv(x).float().mean((2, 3))
    assert_rows(layers["output"], expected)
    assert layers.pooled == {"output"}
    assert layers.float_types == {"input": "float32", "output": "bfloat16"}


def test_multiple_choice_with_time_first_inside():
    config = hf.XLNetConfig(d_model=8, n_layer=1, n_head=2, d_inner=8, vocab_size=20)
    model, parts = hf.XLNetForMultipleChoice(config).eval(), sentences(3, 6, 2, 4, 4, 5)
    x = {key: value.view(3, 2, 6) for key, value in pad(parts, "left").items()}
    means = alone(lambda ids: model.transformer(ids)[0].mean(1), parts)
    assert_rows(
        capture(model, x, pool="mean")["transformer.layer.0.ff.layer_norm"], means.view(3, -1)
    )


def test_choices_that_padding_changes_say_so():
    model = hf.BertForMultipleChoice(hf.BertConfig(**BERT)).eval()
    x = pad(sentences(3, 6, 2, 4, 5, 5), "left")
    layers = capture(model, {key: value.view(3, 2, 6) for key, value in x.items()})
    assert "2 of the samples could not be run without their padding" in said(layers)
