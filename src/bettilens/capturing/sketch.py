"""A seeded linear map to fewer columns that keeps distances."""

import numpy as np
import torch
from torch import Tensor

from bettilens._util.jit import kernel

# With one copy, two rows that differ in two columns would coincide once in 2 * width pairs.
COPIES = 4


class Sketch:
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
        self._on_device: dict[torch.device, tuple[Tensor, Tensor]] = {}

    def __call__(self, rows: Tensor) -> np.ndarray:
        """The image of float32 or float64 rows, computed on their device."""
        self._extend(-(-rows.size(1) // self._block))
        if rows.device.type != "cpu":
            return self.with_torch(rows).cpu().numpy()
        return _fold(rows.contiguous().numpy(), self._signs, self._shifts)

    def with_torch(self, rows: Tensor) -> Tensor:
        """The same map for an accelerator, from which only the image need be copied."""
        blocks = -(-rows.size(1) // self._block)
        self._extend(blocks)
        if rows.device not in self._on_device:
            index = (np.arange(self._block) - self._shifts[..., None]) % self._block
            signs = np.take_along_axis(self._signs, index, axis=2)
            self._on_device[rows.device] = (
                torch.as_tensor(index, device=rows.device),
                torch.as_tensor(signs, device=rows.device),
            )
        turns, turned_signs = (table[:blocks] for table in self._on_device[rows.device])
        padded = torch.nn.functional.pad(rows, (0, blocks * self._block - rows.size(1)))
        padded = padded.unflatten(1, (blocks, self._block))
        parts = []
        for copy in range(COPIES):
            terms = padded.gather(2, turns[:, copy].expand_as(padded)).mul_(turned_signs[:, copy])
            # Not `sum`, whose order of addition depends on the number of rows.
            while (count := terms.size(1)) > 1:
                half = 1 << (count - 1).bit_length() - 1
                terms[:, : count - half] += terms[:, half:]
                terms = terms[:, :half]
            parts.append(terms[:, 0] * COPIES**-0.5)
        return torch.cat(parts, dim=1)

    def _extend(self, blocks: int) -> None:
        if blocks > len(self._signs):
            # One draw per entry in block order, so that a longer table begins with the shorter.
            shape = (blocks, COPIES, self._block + 1)
            draws = np.random.default_rng(self._seed).random(shape, np.float32)
            self._signs = np.where(draws[..., 1:] < 0.5, np.int8(-1), np.int8(1))
            self._shifts = (draws[..., 0].astype(np.float64) * self._block).astype(np.int64)
            self._on_device.clear()


@kernel
def _fold(rows: np.ndarray, signs: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    block = signs.shape[2]
    image = np.empty((len(rows), COPIES * block), rows.dtype)
    # Twice the width, so that a shifted block needs no wrapping until the end.
    sums = np.empty((COPIES, 2 * block), rows.dtype)
    for row in range(len(rows)):
        sums[:] = 0
        for start in range(0, rows.shape[1], block):
            values = rows[row, start : start + block]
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
