"""The page as a file, with no browser."""

import sys
from base64 import b64decode
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import torch
from drawn_reports import awkward, circle, large, one_circle
from PIL import Image

import bettilens as bl
from bettilens.html import data
from bettilens.html.previews import row_images, row_texts
from bettilens.plots.scene.scene import Scene

ROWS = np.array([60, 3])


def test_a_steep_cut_says_so(tmp_path):
    bl.write_html(one_circle("steep"), tmp_path / "page.html")
    assert "cut (steep slope, no jump)" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_big_report_is_sampled_over_its_classes_and_keeps_its_tears(monkeypatch):
    monkeypatch.setattr(data, "MOST_POINTS_IN_ALL", 97 * 40)
    page = data.PageData(Scene(large(97, 2)), []).as_dict()
    assert len(page["rows"]) <= 40 < page["allRows"] == 96
    assert np.bincount(page["rows"] // 48).min() >= 15
    assert len(page["layers"][31]["cells"][0]["torn"]) >= 4


def pictures(images):
    urls = row_images(images, awkward(), ROWS)
    opened = (Image.open(BytesIO(b64decode(url.partition(",")[2]))) for url in urls)
    return np.array([image.convert("RGB") for image in opened], float)


def test_pictures_are_the_same_however_they_come(tmp_path):
    plain = np.zeros((61, 32, 24, 3), np.uint8)
    plain[60, :16, :, 0], plain[3, :, :, 2] = 255, 128
    tensor = torch.from_numpy(plain).permute(0, 3, 1, 2) / 255
    Image.fromarray(plain[60]).save(tmp_path / "last.png")
    Image.fromarray(plain[3]).save(tmp_path / "other.png")
    for given in (
        plain,
        plain.astype(np.int64),
        tensor.bfloat16().requires_grad_(),
        (tensor - 0.45) / 0.22,
        torch.utils.data.TensorDataset(tensor, torch.arange(61)),
        [Image.fromarray(pixels).convert("P", palette=Image.Palette.ADAPTIVE) for pixels in plain],
        pd.Series([tmp_path / "other.png"] * 60 + [str(tmp_path / "last.png")], range(61, 0, -1)),
    ):
        assert abs(pictures(given) - plain[ROWS]).mean() < 4


def test_large_pictures_and_long_texts_are_cut_down():
    assert pictures([np.zeros((1, 400, 200))] * 61).shape == (2, 96, 48, 3)
    texts = pd.Series([None] * 60 + ["x" * 999], range(61, 0, -1), object)
    assert row_texts(texts, awkward(), ROWS) == ["x" * 400 + "…", ""]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"texts": ["a"] * 60}, ValueError, "texts has 60 entries, but the input had 61 rows"),
        ({"texts": "a" * 61}, TypeError, "one entry for each row; got str"),
        ({"images": np.zeros((61, 784))}, ValueError, r"has shape \(784,\)"),
        ({"images": ["nowhere.png"] * 61}, FileNotFoundError, "nowhere.png"),
        ({"color": "klass"}, ValueError, "no color 'klass'; the nearest are 'class'"),
    ],
)
def test_bad_options_are_named_and_write_nothing(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        bl.write_html(awkward(), tmp_path / "page.html", **options)
    assert list(tmp_path.iterdir()) == []


def test_errors(tmp_path, monkeypatch):
    with pytest.raises(TypeError, match="expected a Report"):
        bl.write_html(circle(), tmp_path / "page.html")
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ModuleNotFoundError, match=r"bettilens\[html\]"):
        bl.write_html(one_circle("same"), tmp_path / "page.html")
