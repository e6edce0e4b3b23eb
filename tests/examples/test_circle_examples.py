"""The examples on circles, at a small size."""

import runpy
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))


def test_months_in_a_model_that_has_them_on_a_circle(tmp_path, capsys):
    months = example("months")
    words = ["?", *months["MONTHS"].split(), *months["WORDS"]["weekdays"][0]]
    core = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, "?"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    hf.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="?").save_pretrained(tmp_path)
    torch.manual_seed(0)
    model = hf.GPT2Model(hf.GPT2Config(vocab_size=20, n_embd=16, n_layer=2, n_head=2))
    turns = np.arange(12) * np.pi / 6
    model.wte.weight.data[1:13, :2] += torch.tensor(np.c_[np.cos(turns), np.sin(turns)])
    model.save_pretrained(tmp_path)
    months["main"](
        ["--model", str(tmp_path), "--out", str(tmp_path), "--words", "months", "weekdays"]
    )
    printed = capsys.readouterr().out
    assert "months: a ring in 2 of 2 blocks, in the true order in 2" in printed
    assert "weekdays: a ring in 0 of 2 blocks" in printed
    assert (tmp_path / "rings.png").exists()


def test_modular_addition_starts_with_no_ring(tmp_path, capsys):
    options = ["--modulus", "13", "--steps", "4", "--checks", "2", "--out", str(tmp_path)]
    example("modular_addition")["main"](options)
    assert "Found 0 of the 6 frequencies" in capsys.readouterr().out
    assert (tmp_path / "circles.png").exists()
