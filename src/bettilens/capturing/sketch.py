"""The sketch of a layer that is too wide to keep, made on the layer's own device."""

import numpy as np
import torch
from torch import Tensor

from bettilens.geometry.sketch import COPIES, CountSketch


class Sketch(CountSketch):
    """The same map for tensors."""

    def __init__(self, width: int, seed: int) -> None:
        super().__init__(width, seed)
        self._on_device: dict[torch.device, tuple[Tensor, Tensor]] = {}

    def __call__(self, rows: Tensor) -> np.ndarray:
        """The image of float32 or float64 rows, computed on their device."""
        if rows.device.type != "cpu":
            return self.with_torch(rows).cpu().numpy()
        return self.of(rows.numpy())

    def with_torch(self, rows: Tensor) -> Tensor:
        """The same map for an accelerator, from which only the image need be copied."""
        blocks = -(-rows.size(1) // self._block)
        if rows.device not in self._on_device or len(self._on_device[rows.device][0]) < blocks:
            self._extend(blocks)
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
