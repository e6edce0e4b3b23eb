"""A barcode as an array of fixed size, for statistics and learning. persim computes them."""

from typing import Any

import numpy as np

from bettilens._util import checks
from bettilens.diagrams.distances import as_bars
from bettilens.persistence.barcode import Barcode, extent

_MOST = 4096


def persistence_image(
    barcode: Any, dim: int = 1, *, size: int = 32, blur: float = 0.03, limit: float | None = None
) -> np.ndarray:
    """A `(size, size)` picture of the bars: birth grows with the row, lifetime with the column.

    Each bar is a Gaussian spot whose mass is its lifetime divided by `limit`.

    Args:
        barcode: A `Barcode`, or a `(k, 2)` array of births and deaths.
        dim: The dimension to take from a `Barcode`.
        size: Pixels along each side.
        blur: The standard deviation of a spot, as a share of `limit`.
        limit: Both axes run from 0 to this scale, and bars end there. By default the barcode's
            cutoff, which reports with the same settings share, or else the last finite bar end.
    """
    from persim import PersistenceImager  # loads pyplot

    size = checks.whole_number("size", size, 1, _MOST)
    bars, _ = _in_unit_frame(barcode, dim, limit)
    # In pixels, so that no rounding of the pixel's size adds a row.
    variance = (checks.length("blur", blur) * size) ** 2
    imager = PersistenceImager((0, size), (0, size), 1, kernel_params={"sigma": variance})
    return imager.transform(bars * size) / size


def persistence_landscape(
    barcode: Any, dim: int = 1, *, levels: int = 5, size: int = 256, limit: float | None = None
) -> np.ndarray:
    """A `(levels, size)` array: row k is the height of the k-th highest tent over the bars.

    The columns are the scales `np.linspace(0, limit, size)`, and bar ends are rounded to those.

    Args:
        barcode: A `Barcode`, or a `(k, 2)` array of births and deaths.
        dim: The dimension to take from a `Barcode`.
        levels: How many landscape functions to keep. Those that do not exist are zero.
        size: How many scales to sample.
        limit: The last scale, as in `persistence_image`.
    """
    from persim import PersLandscapeApprox  # loads pyplot

    levels = checks.whole_number("levels", levels, 1, _MOST)
    size = checks.whole_number("size", size, 3, _MOST)
    bars, limit = _in_unit_frame(barcode, dim, limit)
    steps = np.round(bars * (size - 1))
    steps = steps[steps[:, 1] - steps[:, 0] > 1]  # persim returns text if no tent is this wide
    landscape = np.zeros((levels, size))
    if len(steps):
        values = PersLandscapeApprox(start=0, stop=size - 1, num_steps=size, dgms=[steps]).values
        landscape[: len(values)] = values[:levels] * limit / (size - 1)
    return landscape


def _in_unit_frame(source: Any, dim: int, limit: float | None) -> tuple[np.ndarray, float]:
    bars = as_bars(source, dim)
    if bars.min(initial=0) < 0:
        raise ValueError(f"bars must be born at 0 or later; one is born at {bars.min():g}")
    whole = source if isinstance(source, Barcode) else Barcode((bars,))
    limit = extent(whole) if limit is None else checks.length("limit", limit)
    return np.minimum(bars / limit, 1), limit
