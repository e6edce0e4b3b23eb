"""A seeded linear map to fewer columns that keeps distances."""

import numpy as np

from bettilens._util.jit import kernel
from bettilens.geometry.sampling import ChosenRows, Rows

# With one copy, two rows that differ in two columns would coincide once in 2 * width pairs.
COPIES = 4
WIDTH = 512


def narrowed(points: Rows) -> np.ndarray:
    """Rows of at most `WIDTH` columns, at the same distances to about 3%.

    The map does not depend on the data, so a row's image is the same in any company.
    """
    return points[:] if points.shape[1] <= WIDTH else CountSketch(WIDTH, 0).of(points)


class CountSketch:
    """A sparse Johnson-Lindenstrauss map: `COPIES` count sketches side by side.

    Each copy cuts a row into blocks of its own width, gives every column a random sign, turns each
    block by a random shift and adds the blocks up. Two columns of different blocks then meet with
    the same chance as under full hashing, while memory is read in order. A distance changes by
    about `1 / sqrt(2 * width)` of itself. Zeros appended to a row do not change its image, and
    equal rows get equal bits, whichever batch they come in.
    """

    def __init__(self, width: int, seed: int) -> None:
        self.width, self._seed = width, seed
        self._block = width // COPIES
        self._signs = np.empty((0, COPIES, self._block), np.int8)
        self._shifts = np.empty((0, COPIES), np.int64)

    def of(self, rows: Rows) -> np.ndarray:
        """The image of float32 or float64 rows."""
        self._extend(-(-rows.shape[1] // self._block))
        chosen = ChosenRows(rows, slice(None))
        if not chosen.array.flags.c_contiguous:
            chosen = ChosenRows(np.ascontiguousarray(chosen[:]), slice(None))
        array = chosen.array.view()
        array.flags.writeable = False  # so that arrays of both kinds need one compiled form
        return _fold(array, chosen.rows, self._signs, self._shifts)

    def _extend(self, blocks: int) -> None:
        if blocks > len(self._signs):
            # One draw per entry in block order, so that a longer table begins with the shorter.
            shape = (blocks, COPIES, self._block + 1)
            draws = np.random.default_rng(self._seed).random(shape, np.float32)
            self._signs = np.where(draws[..., 1:] < 0.5, np.int8(-1), np.int8(1))
            self._shifts = (draws[..., 0].astype(np.float64) * self._block).astype(np.int64)


@kernel
def _fold(array: np.ndarray, rows: np.ndarray, signs: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    block = signs.shape[2]
    image = np.empty((len(rows), COPIES * block), array.dtype)
    # Twice the width, so that a shifted block needs no wrapping until the end.
    sums = np.empty((COPIES, 2 * block), array.dtype)
    for row in range(len(rows)):
        sums[:] = 0
        for start in range(0, array.shape[1], block):
            values = array[rows[row], start : start + block]
            for copy in range(COPIES):
                sign = signs[start // block, copy]
                target = sums[copy, shifts[start // block, copy] :]
                for column in range(len(values)):
                    target[column] += values[column] * sign[column]
        for copy in range(COPIES):
            for column in range(block):
                total = sums[copy, column] + sums[copy, block + column]
                image[row, copy * block + column] = total * COPIES**-0.5
    return image
