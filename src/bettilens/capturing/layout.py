"""Turn one layer's tensor into rows: samples first, padding removed, pooled only on request."""

from dataclasses import dataclass, replace
from math import prod
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from bettilens.capturing.padding import MaskKey, Masks

Pool = Literal["mean", "grid", "cls", "last"]
GRID = 2


class TokenAxis(NamedTuple):
    """An axis of a sample that runs along a sequence.

    Attributes:
        axis: The axis.
        mask: The padding mask of the sequence.
        offset: How many more positions it has than the sequence has tokens, as with a class token.
            None if there is no such number, as after a strided convolution.
    """

    axis: int
    mask: MaskKey | None = None
    offset: int | None = 0

    def real(self, mask: Tensor, size: int) -> Tensor:
        """Which of `size` positions of this axis are real, given the mask of the sequence."""
        width = mask.size(-1)
        if self.offset is None:
            return mask[..., torch.arange(size, device=mask.device) * width // size]
        if self.offset < 0:
            mask = mask[..., -self.offset :] & mask[..., : self.offset]
        elif self.offset:
            mask = pad(mask, (self.offset, 0), value=True)
        return pad(mask, (0, size - mask.size(-1)))


@dataclass(frozen=True)
class Layout:
    """Where the samples, tokens and channels of a tensor are.

    Attributes:
        axis: The axis that holds the samples.
        merged: Whether that axis holds something else too, as in `(n * length, d)`: "outer" if the
            samples vary slowest, "inner" if fastest, "ragged" if each takes as much of it as the
            mask of its first token axis says, as with the nodes of graphs.
        shape: The shape of one sample, as first seen.
        tokens: The axes of `shape` that run along a sequence.
        channel: The axis of `shape` that pooling keeps.
        patches: The shape of the feature map that a sequence of patches was made from.
        choices: Whether the first axis of `shape` lists a sample's choices, each a sequence.
    """

    axis: int
    merged: Literal["outer", "inner", "ragged"] | None = None
    shape: tuple[int, ...] = ()
    tokens: tuple[TokenAxis, ...] = ()
    channel: int = 0
    patches: tuple[int, ...] = ()
    choices: bool = False

    def samples(self, tensor: Tensor, n: int, masks: Masks) -> Tensor | None:
        """The tensor with its `n` samples first, or None if it does not hold that many."""
        size = tensor.size(self.axis) if self.axis < tensor.ndim else 0
        if self.merged is None:
            return tensor.movedim(self.axis, 0) if size == n else None
        if self.merged == "ragged":
            mask = masks[self.tokens[0].mask].to(tensor.device)  # type: ignore[index]
            if tensor.ndim <= self.axis or size != mask.sum():
                return None
            tensor = tensor.movedim(self.axis, 0)
            return tensor.new_zeros(mask.shape + tensor.shape[1:]).index_put_((mask,), tensor)
        if not size or size % n:
            return None
        if self.merged == "outer" and self.choices:
            return tensor.movedim(self.axis, 0).unflatten(0, (n, -1))
        if self.merged == "outer":
            return tensor.unflatten(self.axis, (n, -1)).movedim(self.axis, 0)
        return tensor.unflatten(self.axis, (-1, n)).movedim(self.axis + 1, 0)

    def with_choices(self) -> "Layout":
        """This layout, if what shares the axis of the samples is their choices. Those go first."""
        order = [self.axis, *(axis for axis in range(len(self.shape)) if axis != self.axis)]
        shape = tuple(self.shape[axis] for axis in order)
        return replace(self, shape=shape, channel=order.index(self.channel), choices=True)

    def pools(self, pool: Pool | None) -> bool:
        """Whether this kind of pooling has anything to act on."""
        if pool in ("cls", "last"):
            return bool(self.tokens) or (len(self.shape) == 2 and not self.choices)
        return pool is not None and len(self.shape) > 1 + self.choices

    def rows(self, tensor: Tensor, n: int, masks: Masks, pool: Pool | None) -> Tensor | None:
        """An `(n, d)` float32 or float64 tensor, or None if the tensor has lost this layout."""
        found = self.unpadded(tensor, n, masks)
        if found is None:
            return None
        x, lengths = found
        if pool and self.pools(pool):
            return self._pooled(x, lengths, pool).reshape(n, -1)
        return self.flattened(x)

    def flattened(self, x: Tensor) -> Tensor:
        """A row for each sample of an `unpadded` tensor."""
        return _by_position(x, [token.axis + 1 for token in self.tokens])

    def at(self, x: Tensor, samples: Tensor, positions: Tensor) -> Tensor:
        """A row for each of some tokens of an `unpadded` tensor."""
        first, *others = (token.axis + 1 for token in self.tokens)
        x = x.movedim(first, 1)[samples.to(x.device), positions.to(x.device)]
        return _by_position(x, [axis - 1 for axis in others])

    def unpadded(self, tensor: Tensor, n: int, masks: Masks) -> tuple[Tensor, list[Tensor]] | None:
        """The samples with zeros behind their real tokens, and how many those are on each axis."""
        x = self.samples(tensor, n, masks)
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
            lead = length.ndim  # 2 where a sample has several sequences, as in multiple choice
            moved = x.movedim(axis, lead)
            weights = _pooling_weights(length, x.size(axis), pool).to(x.dtype)
            with torch.autocast(x.device.type, enabled=False):
                x = weights @ moved.reshape(*moved.shape[: lead + 1], -1)
            x = x.reshape(*x.shape[:-1], *moved.shape[lead + 1 :]).movedim(lead, axis)
        return x


def _pooling_weights(lengths: Tensor, size: int, pool: Pool) -> Tensor:
    """For each sample, the share of each of `size` positions in each pooled cell."""
    end = lengths.clamp(min=1)[..., None, None]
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
    if mask is not None and mask.ndim == 3:
        grouped = token.axis > 0 and x.size(1) % mask.size(1) == 0
        mask = mask.repeat_interleave(x.size(1) // mask.size(1), 1) if grouped else mask.any(1)
    if mask is None or (real := token.real(mask, size)).all():
        return x, torch.full((len(x),), size, device=x.device)
    real = real.to(x.device)
    lengths = real.sum(-1)
    longest = max(1, int(lengths.max()))
    shape = [*lengths.shape, *[1] * (x.ndim - lengths.ndim)]
    shape[axis] = longest
    if (real[..., :-1] < real[..., 1:]).any():
        order = torch.argsort((~real).int(), dim=-1, stable=True)
        x = x.take_along_dim(order[..., :longest].reshape(shape), axis)
    padding = torch.arange(longest, device=x.device) >= lengths[..., None]
    return x.narrow(axis, 0, longest).masked_fill(padding.reshape(shape), 0), lengths


def _by_position(x: Tensor, axes: list[int]) -> Tensor:
    """Flatten so that a longer sequence only adds columns at the end."""
    count = len(axes)
    x = x.movedim(axes, list(range(1, count + 1)))
    if count > 1:
        sizes = x.shape[1 : count + 1]
        side = max(sizes)
        x = pad(
            x,
            [0, 0] * (x.ndim - count - 1)
            + [n for size in reversed(sizes) for n in (0, side - size)],
        )
        grids = torch.meshgrid(*[torch.arange(side)] * count, indexing="ij")
        order = torch.stack(grids).amax(0).flatten().argsort(stable=True)
        x = x.flatten(1, count)[:, order]
    return x.reshape(len(x), -1)
