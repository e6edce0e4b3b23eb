"""The examples on real architectures, with tiny random models in place of pretrained ones."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from sklearn.datasets import load_digits

import bettilens as bl


def run(example, *arguments):
    script = Path(__file__).parents[1] / "examples" / f"{example}.py"
    runpy.run_path(str(script))["main"]([str(argument) for argument in arguments])


def save_model(config, folder):
    torch.manual_seed(0)
    hf.AutoModel.from_config(config).save_pretrained(folder)


def table_row(output, layer):
    return next(line for line in output.splitlines() if line.startswith(f"{layer} "))


RESNET = hf.ResNetConfig(embedding_size=8, hidden_sizes=[16, 16], depths=[1, 1])
DINO = hf.Dinov2Config(
    hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=32, patch_size=4
)


@pytest.mark.parametrize(
    ("config", "last", "degrees", "betti"),
    [
        (RESNET, "encoder.stages.1", 360, "(1, 1)"),
        (RESNET, "encoder.stages.1", 270, "(1, 0?)"),
        (DINO, "encoder.layer.1", 360, "(1, 1)"),
    ],
)
def test_turning_picture(config, last, degrees, betti, tmp_path, capsys):
    save_model(config, tmp_path)
    options = ["--size", 32, "--views", 96, "--degrees", degrees]
    run("turning_picture", "--model", tmp_path, "--out", tmp_path, *options)
    assert betti in table_row(capsys.readouterr().out, last)
    assert (tmp_path / "layers.png").exists()


def test_sentences(tmp_path, capsys):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "red", "green", "tea"]
    hf.DistilBertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(
        tmp_path
    )
    save_model(
        hf.DistilBertConfig(vocab_size=8, dim=8, hidden_dim=8, n_layers=1, n_heads=2), tmp_path
    )
    rows = 20 * ["red,two", "green tea,two", "tea tea tea,one"]
    (tmp_path / "text.csv").write_text("\n".join(["text,label", *rows]))
    run("sentences", tmp_path / "text.csv", "--model", tmp_path, "--out", tmp_path)
    row = table_row(capsys.readouterr().out, "transformer.layer.0")
    assert row.split()[1:6] == ["40", "(1,", "0)", "(2,", "0)"]


def test_digits_cnn_on_a_file(tmp_path, capsys):
    digits = load_digits(n_class=2)
    np.savez(tmp_path / "data.npz", x=digits.images.astype(np.uint8), y=digits.target)
    run("digits_cnn", tmp_path / "data.npz", "--steps", 50, "--out", tmp_path)
    assert float(capsys.readouterr().out.split()[2].rstrip("%")) > 95
    report = bl.load(tmp_path / "report.npz")
    assert (len(report.layers), report.classes) == (11, [0, 1])
    assert report.betti("input", 0) == (1, 0)
