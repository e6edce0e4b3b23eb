"""The picture and the text of each drawn row."""

import os
from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np
from pandas import isna
from PIL import Image, ImageOps

from bettilens.plots.scene.scene import check_length
from bettilens.results.report import Report

SIDE = 96  # pixels; larger pictures are shrunk
MOST_LETTERS = 400


def row_texts(texts: Any, report: Report, rows: np.ndarray) -> list[str]:
    given = _items("texts", texts, report, rows)
    whole = ["" if isna(text) is True else str(text) for text in given]
    return [text if len(text) <= MOST_LETTERS else f"{text[:MOST_LETTERS]}…" for text in whole]


def row_images(images: Any, report: Report, rows: np.ndarray) -> list[str]:
    """A small picture of each row, as a data URL."""
    items = _items("images", images, report, rows)
    small = [_shrunk(item, row) for item, row in zip(items, rows, strict=True)]
    # One scale for all, so that a faint picture stays faint.
    known = [pixels[np.isfinite(pixels)] for pixels in small if pixels.dtype != np.uint8]
    low = min((float(values.min(initial=0)) for values in known), default=0)
    high = max((float(values.max(initial=low)) for values in known), default=1)
    return [_data_url(pixels, low, high - low or 1) for pixels in small]


def _items(name: str, given: Any, report: Report, rows: np.ndarray) -> Any:
    if isinstance(given, str | os.PathLike) or not hasattr(given, "__len__"):
        raise TypeError(f"{name} must hold one entry for each row; got {type(given).__name__}")
    check_length(name, given, sum(report.class_sizes))
    given = getattr(given, "iloc", given)
    return (given[row] for row in rows.tolist())


def _shrunk(item: Any, row: int) -> np.ndarray:
    """A picture as height by width by channels, of uint8 or else float32."""
    if isinstance(item, tuple):  # a data set gives the label too
        item = item[0]
    if isinstance(item, str | os.PathLike):
        with Image.open(item) as opened:
            return _shrunk(ImageOps.exif_transpose(opened), row)
    if isinstance(item, Image.Image) and item.mode not in ("F", "I", "I;16"):
        item = item.convert("RGBA" if item.has_transparency_data else "RGB")
    if hasattr(item, "detach"):
        item = item.detach().cpu()
        item = item.float() if item.is_floating_point() else item

    pixels = np.asarray(item)
    shape = pixels.shape
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4) and pixels.shape[2] not in (1, 3, 4):
        pixels = np.moveaxis(pixels, 0, 2)
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.dtype.kind not in "buif":
        raise ValueError(
            f"the image of row {row} has shape {shape} and type {pixels.dtype}; expected numbers "
            "by height and width, with 1, 3 or 4 channels first or last, a PIL image or a path"
        )
    pixels = pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32)
    planes = [Image.fromarray(plane) for plane in np.moveaxis(pixels, 2, 0)]
    for plane in planes:
        plane.thumbnail((SIDE, SIDE), Image.Resampling.BOX)
    return np.stack([np.asarray(plane) for plane in planes], axis=2)


def _data_url(pixels: np.ndarray, low: float, span: float) -> str:
    if pixels.dtype != np.uint8:
        pixels = np.round(255 * np.nan_to_num((pixels - low) / span).clip(0, 1)).astype(np.uint8)
    grey = pixels.shape[2] == 1
    file = BytesIO()
    Image.fromarray(pixels[..., 0] if grey else pixels).save(file, "webp", quality=85, method=2)
    return f"data:image/webp;base64,{b64encode(file.getvalue()).decode()}"
