"""Learn by experiment which axes of a model's tensors run along a sequence.

The model runs at two more lengths, one token apart. An axis that grows by that token has a position
for each token. Of any other axis that changes, we know only that it depends on the length.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor

from bettilens.capturing.batches import Batch, Data, is_real
from bettilens.capturing.layout import Layout, TokenAxis
from bettilens.capturing.padding import Masks
from bettilens.capturing.sequences import Sequence, extent, readings
from bettilens.capturing.tracing import REFUSALS, Observation, Trace
from bettilens.capturing.watching import ROOT, Slot


class _Trial(NamedTuple):
    """A pass, and the length that each resized sequence had in it."""

    trace: Trace
    lengths: dict[int, int]


def find_token_axes(trace: Trace, batch: Batch, unmasked: bool, fixed: bool) -> list[Sequence]:
    """Add the token axes to the layouts of a trace, and return the sequences of the arguments.

    Args:
        trace: A pass of some rows of `batch`.
        batch: The first batch of the samples.
        unmasked: Whether sequences without padding matter too.
        fixed: Whether they do even if the model takes only one length.
    """
    options = list(readings(trace, batch, unmasked))
    tried = ((option, _trials(trace, option)) for option in options)
    sequences, trials = next((pair for pair in tried if pair[1]), (options[0], []))
    resized = trials[0].lengths if trials else {}
    base = _Trial(trace, {i: sequences[i].width(trace.batch) for i in resized})
    rigid = [
        sequence
        for i, sequence in enumerate(sequences)
        if i not in resized and (fixed or sequence.key in trace.masks)
    ]
    masks = [trace.masks[each.key] for each in sequences if each.key in trace.masks]
    choices = {mask.size(1) for mask in masks if mask.ndim == 3}
    for slot, seen in trace.seen.items():
        if seen.layout is not None:
            if seen.layout.merged == "outer" and seen.layout.shape[seen.layout.axis] in choices:
                seen.layout = seen.layout.with_choices()
            tokens = _changing_axes(slot, seen.layout, [base, *trials], sequences)
            for sequence in rigid:
                taken = {token.axis for token in tokens}
                tokens += _rigid_axis(seen, sequence, sequence.width(trace.batch), taken)
            tokens.sort(key=lambda token: token.axis)
            seen.layout = replace(seen.layout, tokens=tuple(tokens))
    return sequences


def free_changing_axes(trace: Trace, others: list[Trace]) -> None:
    """Make token axes of those that differ between passes of single samples."""
    for slot, seen in trace.seen.items():
        if (layout := seen.layout) is None:
            continue
        shapes = [shape for other in others if (shape := _sample_shape(layout, other, slot))]
        axes = [a for a, size in enumerate(layout.shape) if any(s[a] != size for s in shapes)]
        if axes and len(layout.shape) > 2 and layout.channel not in axes:  # a whole feature map
            axes = [axis for axis in range(len(layout.shape)) if axis != layout.channel]
        seen.layout = replace(layout, tokens=tuple(TokenAxis(axis) for axis in axes))


def _trials(trace: Trace, sequences: list[Sequence]) -> list[_Trial]:
    """Passes at other lengths of all sequences, or else of one; none if the model allows none."""
    masks = {s.key: s.mask(trace.batch, trace.masks.get(s.key)) for s in sequences}
    widths = [mask.size(-1) for mask in masks.values()]
    everyone = list(range(len(sequences)))
    for chosen in [everyone, *([i] for i in everyone if len(everyone) > 1)]:
        for first in _other_lengths(widths, chosen):
            trials = []
            # Each sequence takes a step of its own, by which its axes are known.
            for lengths in (
                first,
                {i: size + 2**step for step, (i, size) in enumerate(first.items())},
            ):
                try:
                    batch = _resized(trace.batch, sequences, masks, lengths)
                    trials.append(_Trial(Trace(trace.modules, batch), lengths))
                except REFUSALS:
                    break
            if trials:
                return trials
    return []


def _other_lengths(widths: list[int], chosen: list[int]) -> Iterator[dict[int, int]]:
    """Distinct new lengths, shorter where possible: longer can overrun a table of positions."""
    reach = 2 ** len(chosen) // 2
    for share in (0.5, 1) if any(widths[i] >= 12 for i in chosen) else (1, 2) * bool(chosen):
        lengths: dict[int, int] = {}
        for i in chosen:
            shorter = min(int(widths[i] * share), widths[i] - reach - 1)
            size, step = (shorter, -1) if shorter >= 2 and share <= 1 else (widths[i] + 1, 1)
            while size > 1 and (size in widths or size in lengths.values()):
                size += step
            lengths[i] = size
        yield lengths


def _resized(
    batch: Batch, sequences: list[Sequence], masks: Masks, lengths: dict[int, int]
) -> Batch:
    members = {position for sequence in sequences for position in sequence.members}
    spared = frozenset().union(*(sequence.lengths for sequence in sequences))
    positions = count()

    def tame(name: str, leaf: Any) -> Any:
        """0 and 1 are safe wherever a value is used as an index."""
        free = isinstance(leaf, Data) and next(positions) not in members and name not in spared
        if free and isinstance(leaf, Tensor) and leaf.layout == torch.strided and not is_real(leaf):
            return leaf.clamp(0, 1).to(leaf.dtype)
        return leaf

    batch = batch.map(tame)
    for i, length in lengths.items():
        # The first real tokens, and then the last one, which often marks the end.
        start, size = (part[:, None] for part in extent(masks[sequences[i].key]))
        index = torch.arange(length).minimum(size - 2)
        index[:, -1:] = size - 1
        batch = sequences[i].select(
            batch, start + index.clamp(min=0), torch.full_like(size[:, 0], length)
        )
    return batch


def _changing_axes(
    slot: Slot, layout: Layout, trials: list[_Trial], sequences: list[Sequence]
) -> list[TokenAxis]:
    """The axes that follow the length. The first trial is the pass that the layout comes from."""
    shapes = [_sample_shape(layout, trial.trace, slot) for trial in trials]
    known = [(trial, shape) for trial, shape in zip(trials, shapes, strict=True) if shape]
    if len(known) < 2:
        return []
    tokens, hidden = [], []
    arguments = trials[0].trace.seen[slot].value.arguments
    reached = [i for i in trials[0].lengths if not arguments.isdisjoint(sequences[i].members)]
    for axis in range(len(layout.shape)):
        sizes = [(trial, shape[axis]) for trial, shape in known]
        offsets = {i: _offset(slot, i, sizes) for i in trials[0].lengths}
        exact = [TokenAxis(axis, sequences[i].key, n) for i, n in offsets.items() if n is not None]
        if len({size for _, size in sizes}) > 1:
            other = TokenAxis(axis, sequences[(reached or list(offsets))[-1]].key, None)
            tokens.append(min(exact, key=lambda token: token.offset != 0, default=other))
        elif axis != layout.channel or len(layout.shape) > 2:
            hidden += exact  # The model pads all these lengths to one.
    return tokens or sorted(hidden, key=lambda token: token.axis == layout.channel)[:1]


def _offset(slot: Slot, sequence: int, sizes: list[tuple[_Trial, int]]) -> int | None:
    """How many more real positions an axis has than a sequence has tokens, if that is fixed."""
    extra = [size - trial.lengths[sequence] for trial, size in sizes]
    if len(set(extra)) == 1 and (len(extra) > 2 or not extra[0]):
        return extra[0]
    if len(extra) > 2 and not any(extra[1:]):  # Packing cuts to the longest of the traced rows.
        return 0
    padded = (
        not more or (size - more, size) in trial.trace.seen[slot].value.paddings
        for more, (trial, size) in zip(extra, sizes, strict=True)
    )
    return 0 if all(padded) else None


def _sample_shape(layout: Layout, trace: Trace, slot: Slot) -> tuple[int, ...]:
    """The shape of one sample in a trace; empty if the slot was not filled alike."""
    if slot in trace.seen:
        samples = layout.samples(torch.empty(trace.seen[slot].shape, device="meta"), trace.rows, {})
        if samples is not None and samples.ndim == len(layout.shape) + 1:
            return tuple(samples.shape[1:])
    return ()


def _rigid_axis(
    seen: Observation, sequence: Sequence, width: int, taken: set[int]
) -> list[TokenAxis]:
    """For a model that takes only one length: the axis of that size, or of its convolution's."""
    layout, value = seen.layout, seen.value
    if layout is None or value.arguments.isdisjoint(sequence.members):
        return []
    if value.slot and value.slot.call == ROOT and value.slot.position in sequence.members:
        axis = sequence.members[value.slot.position].axes[0]
        return [TokenAxis(axis - (axis > layout.axis), sequence.key)]
    axes = [
        axis for axis in range(len(layout.shape)) if axis != layout.channel and axis not in taken
    ]
    for sizes, offset in ((width,), 0), (value.patches if len(value.patches) == 1 else (), None):
        for axis in axes:
            if layout.shape[axis] in sizes:
                return [TokenAxis(axis, sequence.key, offset)]
    return []
