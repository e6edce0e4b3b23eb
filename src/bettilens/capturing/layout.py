"""Turn one layer's tensor into rows: samples first, padding removed, pooled only on request."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from bettilens.capturing.padding import MaskKey

Pool = Literal["mean", "grid", "cls", "last"]
GRID = 2


class TokenAxis(NamedTuple):
    """An axis of a sample that runs along a sequence.

    A sequence of t tokens fills `slope * t + offset` positions: a model may add a class token,
    or shorten the sequence by a convolution.
    """

    axis: int
    mask: MaskKey | None
    slope: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Layout:
    """Where the samples, tokens and channels of a tensor are.

    Attributes:
        axis: The axis that holds the samples.
        merged: Whether that axis holds something else too, as in `(n * length, d)`: "outer" if the
            samples vary slowest, "inner" if fastest.
        shape: The shape of one sample, as first seen.
        tokens: The axes of `shape` that run along a sequence.
        channel: The axis of `shape` that pooling keeps.
        patches: The shape of the feature map that a sequence of patches was made from.
    """

    axis: int
    merged: Literal["outer", "inner"] | None = None
    shape: tuple[int, ...] = ()
    tokens: tuple[TokenAxis, ...] = ()
    channel: int = 0
    patches: tuple[int, ...] = ()

    def samples(self, tensor: Tensor, n: int) -> Tensor | None:
        """The tensor with its `n` samples first, or None if it does not hold that many."""
        size = tensor.size(self.axis) if self.axis < tensor.ndim else 0
        if self.merged is None:
            return tensor.movedim(self.axis, 0) if size == n else None
        if not size or size % n:
            return None
        if self.merged == "outer":
            return tensor.unflatten(self.axis, (n, -1)).movedim(self.axis, 0)
        return tensor.unflatten(self.axis, (-1, n)).movedim(self.axis + 1, 0)

    def pools(self, pool: Pool | None) -> bool:
        """Whether this kind of pooling has anything to act on."""
        if pool in ("cls", "last"):
            return bool(self.tokens) or len(self.shape) == 2
        return pool is not None and len(self.shape) > 1

    def rows(
        self, tensor: Tensor, n: int, masks: Mapping[MaskKey, Tensor], pool: Pool | None
    ) -> Tensor | None:
        """An `(n, d)` float32 or float64 tensor, or None if the tensor has lost this layout."""
        found = self.unpadded(tensor, n, masks)
        if found is None:
            return None
        x, lengths = found
        if pool and self.pools(pool):
            return self._pooled(x, lengths, pool).reshape(n, -1)
        return _by_position(x, [token.axis + 1 for token in self.tokens])

    def at(self, x: Tensor, samples: Tensor, positions: Tensor) -> Tensor:
        """A row for each of some tokens of an `unpadded` tensor."""
        first, *others = (token.axis + 1 for token in self.tokens)
        x = x.movedim(first, 1)[samples.to(x.device), positions.to(x.device)]
        return _by_position(x, [axis - 1 for axis in others])

    def unpadded(
        self, tensor: Tensor, n: int, masks: Mapping[MaskKey, Tensor]
    ) -> tuple[Tensor, list[Tensor]] | None:
        """The samples with zeros behind their real tokens, and how many those are on each axis."""
        x = self.samples(tensor, n)
        if x is None or not self._fits(x.shape[1:]):
            return None
        x = torch.view_as_real(x) if x.is_complex() else x
        x = x if x.dtype == torch.float64 else x.float()
        lengths = []
        for token in self.tokens:
            x, length = _without_padding(x, token, masks.get(token.mask) if token.mask else None)
            lengths.append(length)
        return x, lengths

    def _fits(self, shape: tuple[int, ...]) -> bool:
        free = {token.axis for token in self.tokens}
        return len(shape) == len(self.shape) and all(
            size == self.shape[axis] for axis, size in enumerate(shape) if axis not in free
        )

    def _pooled(self, x: Tensor, lengths: list[Tensor], pool: Pool) -> Tensor:
        axes = [token.axis + 1 for token in self.tokens]
        if not axes:
            x = x.movedim(self.channel + 1, -1)
            if pool == "grid" and self.patches:
                x = x[:, -prod(self.patches) :].unflatten(1, self.patches)
            axes = list(range(1, len(x.shape) - 1))
            lengths = [torch.full((len(x),), x.size(axis), device=x.device) for axis in axes]
        for axis, length in zip(axes, lengths, strict=True):
            moved = x.movedim(axis, 1)
            weights = _pooling_weights(length, x.size(axis), pool).to(x.dtype)
            x = (weights @ moved.reshape(*moved.shape[:2], -1)).unflatten(2, moved.shape[2:])
            x = x.movedim(1, axis)
        return x


def _pooling_weights(lengths: Tensor, size: int, pool: Pool) -> Tensor:
    """For each sample, the share of each of `size` positions in each pooled cell."""
    end = lengths.clamp(min=1)[:, None, None]
    if pool == "cls":
        start, end = 0 * end, 0 * end + 1
    elif pool == "last":
        start = end - 1
    else:
        count = GRID if pool == "grid" else 1
        cell = torch.arange(count, device=lengths.device)[:, None]
        start, end = cell * end // count, ((cell + 1) * end + count - 1) // count
    position = torch.arange(size, device=lengths.device)
    return ((start <= position) & (position < end)) / (end - start)


def _without_padding(x: Tensor, token: TokenAxis, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """Real tokens first and zeros behind them, cut to the longest sample; and their numbers."""
    axis = token.axis + 1
    size = x.size(axis)
    if mask is None:
        return x, torch.full((len(x),), size, device=x.device)
    x, mask = x.movedim(axis, 1), mask.to(x.device)
    lengths = (mask.sum(1) * token.slope + token.offset).round().long().clamp(0, size)
    if (token.slope, token.offset) == (1, 0) and mask.size(1) == size:
        order = torch.argsort((~mask).int(), dim=1, stable=True)
        x = x[torch.arange(len(x), device=x.device)[:, None], order]
    x = x[:, : max(1, int(lengths.max()))]
    padding = torch.arange(x.size(1), device=x.device) >= lengths[:, None]
    x = x.masked_fill(padding.reshape(padding.shape + (1,) * (x.ndim - 2)), 0)
    return x.movedim(1, axis), lengths


def _by_position(x: Tensor, axes: list[int]) -> Tensor:
    """Flatten so that a longer sequence only adds columns at the end."""
    x = x.movedim(axes, list(range(1, len(axes) + 1)))
    if len(axes) > 1:
        grids = torch.meshgrid(*map(torch.arange, x.shape[1 : len(axes) + 1]), indexing="ij")
        order = torch.stack(grids).amax(0).flatten().argsort(stable=True)
        x = x.flatten(1, len(axes))[:, order]
    return x.reshape(len(x), -1)
