"""Learn by experiment which axes of a model's tensors hold samples, and which hold tokens.

Sizes alone prove nothing, as a batch of 8 sequences of length 8 shows. So the model runs on the
rows (a, b), (a, a, b) and (b, a, b): the sample axis is the one that grows from 2 to 3, and a's
values must not depend on its company. Token axes are those that follow a change of length.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn

from bettilens.capturing.batches import Batch, is_auxiliary, leaves, may_be_time_first, storage
from bettilens.capturing.layout import Layout, TokenAxis
from bettilens.capturing.padding import MaskKey, at_other_lengths
from bettilens.capturing.tracing import AUXILIARY, Observation, Trace
from bettilens.capturing.watching import OUTPUT, ROOT, Slot

# What a model raises when it is given shapes that it was not built for.
_REFUSALS = (RuntimeError, ValueError, IndexError, AssertionError)
# A model that refuses a few rows is tried on all at once only if they are smaller than this.
_WHOLE_INPUT_BYTES = 2**28
_CANDIDATES = 8


Batching = Literal["any", "whole", "singly"]


@dataclass(frozen=True)
class Probe:
    """What the experiments showed.

    Attributes:
        trace: A forward pass, with the layout of every tensor that has rows.
        batching: How rows may be grouped. "whole" if they act on each other, and "singly" if the
            model reorders them on the way, as recurrent models do that sort by length.
        notes: What a reader of the results must know.
    """

    trace: Trace
    batching: Batching = "any"
    notes: tuple[str, ...] = ()

    @property
    def axis(self) -> int:
        """The axis of the input that holds the samples."""
        return self.trace.batch.axis

    @property
    def convincing(self) -> bool:
        """Whether the rows went through on their own, all the way to the output."""
        output = self.trace.seen.get(Slot(ROOT, OUTPUT))
        return self.batching != "whole" and (output is None or output.layout is not None)


def probe(
    modules: dict[str, nn.Module],
    batch: Batch,
    prepare: Callable[[Batch], Batch],
    batch_axis: int | None,
    streamed: bool,
) -> Probe:
    """Run the experiments on rows of `batch`, each made ready for the model by `prepare`."""
    main = batch.main
    axes = [batch_axis] if batch_axis is not None else [0, 1] if may_be_time_first(main) else [0]
    trials: list[Probe] = []
    refusals: list[Exception] = []
    for axis in axes:
        if _may_index_rows(replace(batch, axis=axis)):
            continue
        try:
            trials.append(_try_axis(modules, replace(batch, axis=axis), prepare))
        except _REFUSALS as refusal:
            refusals.append(refusal)
        if trials and trials[-1].convincing:
            break
    usual = [trial for trial in trials if trial.axis == axes[0]]
    found = next(iter([trial for trial in trials if trial.convincing] + usual), None)
    if found is None:
        if refusals and storage(main).nbytes > _WHOLE_INPUT_BYTES:
            raise refusals[0]
        whole = replace(batch, axis=axes[0])
        trace = Trace(modules, prepare(whole.take(range(len(whole)))), by_size=True)
        note = "The model does not run on a few rows, so each batch ran undivided."
        found = Probe(trace, "whole", (note,))
    if found.axis != axes[0]:
        note = "The model takes time first, so rows are axis 1 of the input."
        found = replace(found, notes=(*found.notes, note))
    if found.trace.masks or (streamed and storage(main).ndim <= 3):
        _find_token_axes(found.trace)
    return found


def _may_index_rows(batch: Batch) -> bool:
    """Whether an argument could be a graph's edges: on a GPU, an index out of range is fatal."""
    return any(
        isinstance(leaf, Tensor)
        and leaf.dtype in (torch.int32, torch.int64)
        and leaf.numel() > 1
        and not is_auxiliary(name)
        and batch.sample_axis(name, leaf) is None
        for name, leaf in leaves(batch.arguments)
    )


def _try_axis(
    modules: dict[str, nn.Module], batch: Batch, prepare: Callable[[Batch], Batch]
) -> Probe:
    def run(index: list[int], other: Trace | None = None) -> Trace:
        return Trace(modules, prepare(batch.take(index)), other)

    b = _unlike_the_first(batch)
    trace = run([0, 0, b], run([0, b]))
    try:
        again, expected = run([b, 0, b], trace), [2, 0, 2]
    except _REFUSALS:  # Packing can insist on the rows' order.
        again, expected = run([0, b, b], trace), [0, 2, 2]
    outcomes = {slot: _compare(trace, again, slot, expected) for slot in trace.seen}
    unequal = [slot for slot, outcome in outcomes.items() if outcome != "same"]
    outputs = [Slot(call, OUTPUT) for call in reversed(trace.finished)]
    last = next((s for s in outputs if s in trace.seen and _depends_on_data(trace.seen[s])), None)
    if last is not None and outcomes[last] == "changed":
        if _compare(trace, run([0, 0, b], trace), last, [0, 1, 2]) != "same":
            note = "The model draws random numbers even in eval mode; this is one draw."
            return Probe(trace, "any", (note,))
        note = "Rows depend on each other in this model, so each batch ran undivided."
        return Probe(trace, "whole", (note,))
    for slot in unequal:
        # Tokens of all samples in another order, as experts get them, only look like merged rows.
        if (layout := trace.seen[slot].layout) and layout.merged:
            trace.seen[slot].layout = None
    reorders = any(outcomes[slot] == "reordered" and trace.seen[slot].layout for slot in unequal)
    return Probe(trace, "singly" if reorders else "any")


def _unlike_the_first(batch: Batch) -> int:
    """A row that differs from row 0 in as many arguments as can be, and in its number of zeros."""
    rows = len(batch)

    def unlikeness(row: int) -> int:
        first, other = (leaves(batch.take([index]).arguments) for index in (0, row))
        score = 0
        for (_, x), (_, y) in zip(first, other, strict=True):
            if isinstance(x, list):
                score += x != y
            elif storage(x).layout == torch.strided:
                x, y = storage(x), storage(y)
                score += (not torch.equal(x, y)) + bool(x.count_nonzero() != y.count_nonzero())
        return score

    return max([rows // 2, *range(rows - 1, 0, -max(1, rows // _CANDIDATES))], key=unlikeness)


def _compare(
    trace: Trace, again: Trace, slot: Slot, expected: list[int]
) -> Literal["same", "reordered", "changed"]:
    """How a slot's rows in another pass compare with the `expected` ones of the trace."""
    first, second = trace.seen[slot], again.seen.get(slot)
    x, y = first.excerpt, second.excerpt if second else None
    if x is None or y is None or x.shape != y.shape:
        return "changed"
    # Batches of other make-up round differently, which must not count as influence.
    rounding = max(1e-4, 4 * torch.finfo(first.dtype).eps) if first.is_real else 0
    allowed = 0.05 * (x[0] - x[2]).norm() + rounding * x.norm(dim=1).max()
    close = (y[:, None] - x).norm(dim=2) <= allowed
    if close[[0, 1, 2], expected].all():
        return "same"
    return "reordered" if close.any(1).all() else "changed"


def _depends_on_data(observation: Observation) -> bool:
    return observation.layout is not None and bool(observation.value.origins - {AUXILIARY})


def _find_token_axes(trace: Trace) -> None:
    """Add the token axes to the layouts of a trace."""
    masks = {key: mask for key, mask in trace.masks.items() if _is_upright(trace, key)}
    resized, lengths = at_other_lengths(trace.batch, {mask.size(1) for mask in masks.values()})
    try:
        other = Trace(trace.modules, resized)
    except _REFUSALS:
        other = None
    widths = {key: m.size(1) for key, m in (other or trace).masks.items() if key in masks}
    for slot, observation in trace.seen.items():
        layout = observation.layout
        if layout is None:
            continue
        ranked = sorted(widths, key=lambda key: _remoteness(trace, slot, key))
        if other is None:
            tokens = _at_fixed_length(layout, ranked, widths, set(lengths.values()))
        else:
            shape = _sample_shape(layout, other, slot)
            tokens = []
            for axis, (old, new) in enumerate(zip(layout.shape, shape, strict=True)):
                if old == new:
                    continue
                if new in lengths or len(lengths) != 1:
                    mask = next((key for key in ranked if widths[key] == new), None)
                    tokens.append(TokenAxis(axis, mask))
                else:
                    ((after, before),) = lengths.items()
                    slope = (old - new) / (before - after)
                    mask = next(iter(ranked), None)
                    tokens.append(TokenAxis(axis, mask, slope, old - slope * before))
        observation.layout = replace(layout, tokens=tuple(tokens))


def _is_upright(trace: Trace, key: MaskKey) -> bool:
    """Whether a mask read from token ids has the samples on its first axis."""
    if not key.name.startswith("padding_idx"):
        return True
    layout = trace.seen[trace.inputs[key.call][0]].layout
    return layout is not None and key.name == f"padding_idx {layout.axis}"


def _remoteness(trace: Trace, slot: Slot, key: MaskKey) -> tuple[bool, bool, bool]:
    """Sorts first the mask that most surely belongs to the tensor in this slot."""
    origins = [trace.seen[given].value.origins - {AUXILIARY} for given in trace.inputs[key.call]]
    return (
        key.name.startswith("padding_idx"),
        trace.seen[slot].value.origins - {AUXILIARY} not in origins,
        key.call not in trace.around[slot.call],
    )


def _sample_shape(layout: Layout, other: Trace, slot: Slot) -> tuple[int, ...]:
    """The shape of one sample in another trace; unchanged if the slot was not filled alike."""
    if slot in other.seen:
        samples = layout.samples(torch.empty(other.seen[slot].shape, device="meta"), other.rows)
        if samples is not None and samples.ndim == len(layout.shape) + 1:
            return tuple(samples.shape[1:])
    return layout.shape


def _at_fixed_length(
    layout: Layout, ranked: list[MaskKey], widths: dict[MaskKey, int], lengths: set[int]
) -> list[TokenAxis]:
    """For a model that takes only one length: the axis of that size beside the channels."""
    for axis, size in enumerate(layout.shape):
        if axis != layout.channel and size in lengths | set(widths.values()):
            mask = next((key for key in ranked if widths[key] == size), next(iter(ranked), None))
            return [TokenAxis(axis, mask)] if mask else []
    return []
