"""Give each loop an angle for each row, from the first layer whose distances show it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from bettilens.estimation.loop_angles import loop_coordinates
from bettilens.estimation.reading import Reading
from bettilens.tracking.feature import Feature


def with_angles(features: list[Feature], readings: Mapping[str, Reading]) -> list[Feature]:
    """The features, with angles for the loops that one of these readings counts."""
    coordinates = cache(lambda name: loop_coordinates(readings[name]))

    def placed(feature: Feature) -> Feature:
        shown = [
            (name, bar)
            for name, bar in feature.bars.items()
            if name in readings and bar is not None
        ]
        if feature.dim != 1 or not shown:
            return feature
        name, bar = shown[0]
        angles, view = coordinates(name)[np.count_nonzero(readings[name].barcode.counted[1][:bar])]
        rows = np.flatnonzero(np.isfinite(angles))
        if not len(rows):
            return feature
        return replace(
            feature, angle_rows=rows, angles=angles[rows], view=view[rows], view_layer=name
        )

    return list(map(placed, features))
