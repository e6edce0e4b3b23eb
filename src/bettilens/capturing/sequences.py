"""Which arguments of a model run along which sequence, and how to cut them all alike."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, product
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from bettilens.capturing.batches import Batch, Data, is_real, leaves, tensors, unpack
from bettilens.capturing.padding import MaskKey, as_mask, is_padding, is_target, span
from bettilens.capturing.tracing import Trace
from bettilens.capturing.watching import ROOT, Slot

_COMMON_WORDS = frozenset(
    """attention attn embeds features hidden ids input inputs labels len length lengths lens mask
    pad padding position states token type values""".split()  # noqa: SIM905
)


class Member(NamedTuple):
    """The axis of an argument that holds the samples, if any, and those along the sequence."""

    samples: int | None
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Sequence:
    """The arguments that share a length and a padding.

    Attributes:
        key: Where its mask shows. If it has none, a key that no call has.
        members: By position among the model's tensor arguments, the main one first.
        lengths: The names of the arguments that give its lengths.
        inverted: Whether its mask is a plain one that is True on padding.
        ends: The ends from which padding can be cut without changing what the arguments mean.
    """

    key: MaskKey
    members: dict[int, Member]
    lengths: frozenset[str] = frozenset()
    inverted: bool = False
    ends: tuple[str, ...] = ("left", "right")

    def width(self, batch: Batch) -> int:
        """Its padded length in a batch."""
        position, member = next(iter(self.members.items()))
        return unpack(tensors(batch.arguments)[position]).size(member.axes[0])

    def mask(self, batch: Batch, found: Tensor | None) -> Tensor:
        """Its mask in a batch, from what `find_masks` gave under its key."""
        width = self.width(batch)
        if found is not None:
            real = as_mask(found.cpu(), width) != self.inverted
            if real.size(-1) == width and (not self.key.is_plain or is_padding(real)):
                return real
        return torch.ones(len(batch), width, dtype=torch.bool)

    def select(self, batch: Batch, index: Tensor, lengths: Tensor) -> Batch:
        """The batch at these `(n, width)` positions, of which `lengths` are real."""
        positions, width = count(), index.size(1)

        def visit(name: str, leaf: Any) -> Any:
            member = self.members.get(next(positions)) if isinstance(leaf, Data) else None
            if member is None:
                return _with_lengths(leaf, lengths, width) if name in self.lengths else leaf
            tensor = unpack(leaf)
            for axis in member.axes:
                tensor = _select(tensor, member.samples, axis, index.to(tensor.device))
            if isinstance(leaf, PackedSequence):
                return pack_padded_sequence(tensor, lengths, True, enforce_sorted=False)
            return tensor

        return batch.map(visit)


def _select(tensor: Tensor, samples: int | None, axis: int, index: Tensor) -> Tensor:
    if samples is None:
        first = torch.arange(index.size(1), device=index.device)
        return tensor.index_select(axis, first.clamp(max=tensor.size(axis) - 1))
    shape = [1] * tensor.ndim
    shape[samples], shape[axis] = index.shape
    return tensor.take_along_dim(
        (index if samples < axis else index.T).reshape(shape), axis
    ).contiguous()


def _with_lengths(old: Any, lengths: Tensor, width: int) -> Any:
    like = torch.as_tensor(old)
    new = (lengths / width if is_real(like) and like.max() <= 1 else lengths).to(like)
    return new.tolist() if isinstance(old, list) else new


def extent(mask: Tensor) -> tuple[Tensor, Tensor]:
    """Where each sample's real tokens start, and how many positions they span."""
    inside = span(mask if mask.ndim == 2 else mask.any(1))
    return inside.int().argmax(1), inside.sum(1)


def readings(trace: Trace, batch: Batch, unmasked: bool) -> Iterator[list[Sequence]]:
    """The ways in which the arguments may form sequences, the likeliest first.

    Args:
        trace: A pass of some rows of `batch`.
        batch: The first batch of the samples.
        unmasked: Whether sequences without padding matter too.
    """
    given: list[list[Sequence]] = []
    for other_axis, side_features in product((False, True), (True, False)):
        reading = _Reading(trace, batch, other_axis, side_features).sequences(unmasked)
        if reading not in given:
            given.append(reading)
            yield reading


class _Reading:
    """One way to sort the arguments into sequences.

    Args:
        other_axis: Where a tensor has several axes that fit a mask, take the second best.
        side_features: Whether further real tensors of the same length run along the sequence.
    """

    def __init__(self, trace: Trace, batch: Batch, other_axis: bool, side_features: bool) -> None:
        self._trace, self._batch = trace, batch
        self._other_axis, self._side_features = other_axis, side_features
        named = [(name, leaf) for name, leaf in leaves(batch.arguments) if isinstance(leaf, Data)]
        self._names = [name for name, _ in named]
        self._all = [unpack(leaf) for _, leaf in named]
        self._few = [unpack(leaf) for leaf in tensors(trace.batch.arguments)]
        self._samples = [
            0 if isinstance(leaf, PackedSequence) else batch.sample_axis(name, leaf)
            for name, leaf in named
        ]
        self._packed = {i for i, (_, leaf) in enumerate(named) if isinstance(leaf, PackedSequence)}
        self._free = set(range(len(named)))

    def sequences(self, unmasked: bool) -> list[Sequence]:
        """The sequences, those with a mask first."""
        found = []
        # A mask that says what it is comes before a guess, and an outer call before an inner one.
        for key in sorted(self._trace.masks, key=lambda key: (key.is_from_ids, key.is_plain)):
            if _is_upright(self._trace, key) and (sequence := self._masked(key)):
                found.append(sequence)
        for position in sorted(self._free) if unmasked else ():
            if position in self._free and self._may_be_sequence(position):
                axis = int(self._samples[position] == 0)
                size, side = self._all[position].size(axis), is_target(self._names[position])
                members = {position: Member(self._samples[position], (axis,))}
                self._free.remove(position)
                self._join(
                    members, size, {i for i in self._free if is_target(self._names[i]) == side}
                )
                found.append(Sequence(MaskKey(ROOT, f"unpadded {position}"), members))
        return [self._completed(sequence, found) for sequence in found]

    def _is_data(self, position: int) -> bool:
        auxiliary = self._batch.is_auxiliary(self._names[position])
        return (
            self._samples[position] is not None and self._all[position].ndim > 1 and not auxiliary
        )

    def _may_be_sequence(self, position: int) -> bool:
        tensor = self._all[position]
        first = not any(map(self._is_data, range(position)))
        shaped = tensor.ndim == (3 if is_real(tensor) else 2) or (first and tensor.ndim <= 3)
        return self._is_data(position) and shaped and (first or self._side_features)

    def _masked(self, key: MaskKey) -> Sequence | None:
        found = self._trace.masks[key]
        reached = _reached(self._trace, key) & self._free
        options = [
            (position, axis)
            for position in sorted(filter(self._is_data, reached))
            for axis in range(self._all[position].ndim)
            if axis != self._samples[position] and self._fits(position, axis, key)
        ]
        if not options:
            return None

        def unlikeliness(option: tuple[int, int]) -> tuple[bool, ...]:
            position, axis = option
            tensor = self._few[position]
            early = axis > found.ndim - 1 if found.ndim != 1 else axis > 1
            blank = self._is_blank(position, axis, as_mask(found, tensor.size(axis)))
            return not (blank or key.is_plain), early or axis < found.ndim - 1 > 1, is_real(tensor)

        position, axis = min(options, key=unlikeliness)
        if self._other_axis:
            axis = max((a for p, a in options if p == position and a != axis), default=axis)
        sequence = Sequence(key, {position: Member(self._samples[position], (axis,))})
        if key.is_plain and (sequence := self._oriented(sequence, position, axis)) is None:  # type: ignore[assignment]
            return None
        self._free.remove(position)
        self._join(sequence.members, self._all[position].size(axis), reached)
        return sequence

    def _fits(self, position: int, axis: int, key: MaskKey) -> bool:
        found = self._trace.masks[key]
        if position in self._packed:
            return axis == 1
        if found.ndim > 1:
            return self._all[position].size(axis) == found.size(-1)
        given = self._batch.arguments.get(key.name) if key.call == ROOT else None
        lengths = torch.as_tensor(found if given is None else given)
        return self._all[position].size(axis) >= float(lengths.max())

    def _oriented(self, sequence: Sequence, position: int, axis: int) -> Sequence | None:
        """Settle which value of a plain mask means padding, or None if neither does."""
        marked = self._all[self._names.index(sequence.key.name)] != 0
        few = self._trace.masks[sequence.key]
        options = [
            (self._is_blank(position, axis, few != flip), bool((marked != flip)[:, 0].all()), flip)
            for flip in (False, True)
            if is_padding(marked != flip)
        ]
        if not options:
            return None
        blank, _, inverted = max(options)
        # With data under it, the mask may mark anything, such as the tokens that have a loss.
        return replace(sequence, inverted=inverted, ends=sequence.ends if blank else ())

    def _is_blank(self, position: int, axis: int, real: Tensor) -> bool:
        """Whether a tensor of the traced rows holds the same in every padded position."""
        tensor, samples = self._few[position], self._samples[position]
        real = real if real.ndim == 2 else real.any(1)
        if samples is None or real.shape != (tensor.size(samples), tensor.size(axis)):
            return False
        padding = tensor.movedim((samples, axis), (0, 1))[~real.to(tensor.device)]
        return bool((padding == padding[:1]).all())

    def _join(self, members: dict[int, Member], width: int, positions: set[int]) -> None:
        """Add those of some arguments that have an axis of this width in the right place."""
        main, (_, (along,)) = next(iter(members.items()))
        for position in sorted(positions & self._free):
            tensor, samples = self._all[position], self._samples[position]
            axes = [a for a in range(tensor.ndim) if a != samples and tensor.size(a) == width]
            if tensor.shape == self._all[main].shape:
                axes = [along]
            elif self._is_data(position):
                usual = along if samples == self._samples[main] else int(samples == 0)
                axes = (
                    [usual]
                    if usual in axes and (self._side_features or not is_real(tensor))
                    else []
                )
            elif self._names[position] == "hx":
                axes = []
            if axes:
                members[position] = Member(samples, tuple(axes[-2:]))
                self._free.remove(position)

    def _completed(self, sequence: Sequence, everyone: list[Sequence]) -> Sequence:
        """Add the arguments that no mask reached, and those that hold lengths or positions."""
        trace = self._trace
        main, (_, (axis,)) = next(iter(sequence.members.items()))
        real, side = (
            sequence.mask(trace.batch, trace.masks.get(sequence.key)),
            is_target(self._names[main]),
        )
        alike = {
            position
            for position in self._free
            if is_target(self._names[position]) == side
            and (
                not self._is_data(position)
                or (side and not is_real(self._all[position]))
                or (self._all[position].ndim > axis and self._is_blank(position, axis, real))
            )
        }
        self._join(sequence.members, sequence.width(self._batch), alike)
        keys = {other.key for other in everyone if other is not sequence}
        lengths = frozenset(
            name
            for name, leaf in leaves(trace.batch.arguments)
            if MaskKey(ROOT, name) not in keys and _gives_lengths(name, leaf, real, sequence, trace)
        )
        # An argument that points to a position would point elsewhere once the start is cut off.
        pointers = {i for i in trace.indices & self._free if self._names[i] not in lengths}
        ends = tuple(end for end in sequence.ends if end == "right" or not pointers)
        return replace(sequence, lengths=lengths, ends=ends)


def _gives_lengths(name: str, leaf: Any, real: Tensor, sequence: Sequence, trace: Trace) -> bool:
    if not isinstance(leaf, Tensor | list) or (isinstance(leaf, Tensor) and leaf.ndim != 1):
        return False
    if sequence.key == MaskKey(ROOT, name):
        return True
    named = MaskKey(ROOT, name) in trace.masks or sequence.key.call != ROOT
    return named and (leaf if isinstance(leaf, list) else leaf.tolist()) == real.sum(-1).tolist()


def _is_upright(trace: Trace, key: MaskKey) -> bool:
    """Whether a mask read from token ids has the samples on its first axis."""
    layout = trace.seen[trace.inputs[key.call][0]].layout if key.is_from_ids else None
    return not key.is_from_ids or (layout is not None and key.name == f"padding_idx {layout.axis}")


def _reached(trace: Trace, key: MaskKey) -> set[int]:
    """The model's arguments from which come those tensors of a call that a mask is meant for."""
    slots = trace.inputs[key.call]
    if key.is_from_ids:
        return set(trace.seen[slots[0]].value.arguments)
    rivals = [k for k in trace.masks if k.call == key.call and k.is_plain <= key.is_plain]
    rivals = [k for k in rivals if not k.is_from_ids]
    data = [slot for slot in slots if not trace.batch.is_auxiliary(trace.seen[slot].name)]

    def affinity(slot: Slot, rival: MaskKey) -> tuple[bool, int, bool, int]:
        seen, mask, words = trace.seen[slot], trace.masks[rival], _words(rival.name)
        shared = len(words & _words(seen.name)) + 9 * (seen.name == rival.name)
        reserved = any(words & _words(trace.seen[other].name) for other in data)
        allowed = is_target(seen.name) == is_target(rival.name) and (shared > 0 or not reserved)
        place = data.index(slot) * len(rivals) // len(data) if slot in data else 0
        fits = mask.ndim == 1 or mask.size(-1) in seen.shape
        return allowed, shared, fits, -abs(place - rivals.index(rival))

    meant = [
        slot
        for slot in slots
        if affinity(slot, key)[0] and max(rivals, key=lambda rival: affinity(slot, rival)) == key
    ]
    return set().union(*(trace.seen[slot].value.arguments for slot in meant))


def _words(name: str) -> set[str]:
    """The parts of an argument's name that could tell whose it is: {"src"} for "src_lengths"."""
    return set() if name.startswith("*") else set(re.findall("[a-z]+|[0-9]+", name)) - _COMMON_WORDS
