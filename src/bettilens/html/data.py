"""What the page's script needs of a report, within a bounded size."""

from base64 import b64encode
from typing import Any

import numpy as np

from bettilens.plots import choice, style
from bettilens.plots.barcodes import axis_end, bar_boxes
from bettilens.plots.clouds import OTHERS, fitted, spread
from bettilens.plots.features import Colouring
from bettilens.plots.tiles import scale_ticks
from bettilens.results.report import Report

MOST_POINTS = 8_000  # in one layer
MOST_POINTS_IN_ALL = 500_000  # over all layers, at eight bytes of the page each
MOST_NOISE = 60_000  # bars that were not counted, over all layers and classes
MOST_TEARS = 100
FULL = 2**15 - 1  # the int16 that stands for a coordinate of 1


class _Arrays:
    """Arrays as base64 text. Most layers repeat the last one's, so each is kept once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def add(self, array: np.ndarray) -> int:
        """The number of an array of int16 values."""
        text = b64encode(array.astype("<i2").tobytes()).decode()
        return self.numbers.setdefault(text, len(self.numbers))


def page_data(report: Report) -> dict[str, Any]:
    """Plain data for JSON. The drawn rows are ordered by class, and are the same in all layers."""
    colourings = [Colouring(report, label) for label in report.classes]
    most = min(MOST_POINTS, MOST_POINTS_IN_ALL // len(report.layers)) // len(colourings)
    shown = [spread(colouring.members, max(most, 1)) for colouring in colourings]
    drawn, arrays = np.concatenate(shown), _Arrays()
    noise = min(40, MOST_NOISE // (len(report.layers) * len(shown) * (report.settings.maxdim + 1)))

    layers = []
    for layer in report.layers:
        cloud = report.clouds[layer]
        points = np.round(fitted(np.pad(cloud, [(0, 0), (0, 3 - cloud.shape[1])]))[0] * FULL)
        cells = [
            _cell(report, layer, label, colouring, own, points, arrays, noise)
            for label, colouring, own in zip(report.classes, colourings, shown, strict=True)
        ]
        width = report.widths[layer]
        layers.append(
            {"name": layer, "width": width, "cloud": arrays.add(points[drawn]), "cells": cells}
        )

    starts = np.cumsum([0, *map(len, shown)]).tolist()
    classes = [
        {"start": start, "colour": style.colour(i), "features": _features(colouring, own, arrays)}
        for i, (start, colouring, own) in enumerate(zip(starts, colourings, shown, strict=False))
    ]
    barcode = report.barcode(report.layers[0], report.classes[0])
    end = axis_end(barcode)
    return {
        "layers": layers,
        "classes": classes,
        "rows": report.rows[drawn].tolist(),
        "allRows": len(report.rows),
        "arrays": list(arrays.numbers),
        "full": FULL,
        "axis": {
            "name": choice.scale_name(report),
            "end": end,
            "read": (barcode.scale or 0) / end,
            "ticks": [[value / end, f"{value:g}"] for value in scale_ticks(end).tolist()],
            "bands": [f"H{dim}: {choice.NOUNS[dim]}" for dim in range(len(barcode))],
        },
        "colours": {
            "glue": style.GLUE,
            "cut": style.CUT,
            "others": OTHERS,
            "plain": style.MUTED,
            "noise": style.NOISE,
            "dimensions": style.DIMENSIONS,
        },
    }


def _features(colouring: Colouring, shown: np.ndarray, arrays: _Arrays) -> list[dict[str, Any]]:
    return [
        {
            "name": feature.name,
            "colour": colour,
            "story": repr(feature)[1:-1],
            # A component's rows change as it is cut and merged, so each cell lists them.
            "loop": arrays.add(_among(shown, colouring.places(feature.rows)))
            if feature.dim
            else None,
        }
        for feature, colour in zip(colouring.features, colouring.colours, strict=True)
    ]


def _among(shown: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The positions among a class's drawn rows of those that lie at `places`."""
    return np.flatnonzero(np.isin(shown, places))


def _cell(
    report: Report,
    layer: str,
    label: Any,
    colouring: Colouring,
    shown: np.ndarray,
    points: np.ndarray,
    arrays: _Arrays,
    noise: int,
) -> dict[str, Any]:
    barcode, step = report.barcode(layer, label), report.transition(layer, label)
    counted, rest = [], []
    for dim in range(len(barcode)):
        features = colouring.bars(layer, dim)
        corners, rows = bar_boxes(barcode, dim, noise, features)
        sides, mask = corners[:, [0, 2]].reshape(-1, 4), barcode.counted[dim][rows]
        rest.append(sides[~mask])
        counted += [
            {"dim": dim, "feature": features.get(row), "box": box}
            for row, box in zip(rows[mask].tolist(), sides[mask].round(4).tolist(), strict=True)
        ]
    return {
        "counted": counted,
        "noise": arrays.add(np.round(np.concatenate(rest) * FULL)),
        "owners": arrays.add(colouring.owners(layer)[shown]),
        "pieces": arrays.add(colouring.pieces(layer)[shown]),
        "glued": arrays.add(_among(shown, colouring.places(step.glued))),
        "torn": arrays.add(points[colouring.places(spread(step.torn, MOST_TEARS))]),
    }
