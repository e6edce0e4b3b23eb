"""Learn by experiment which axes of a model's tensors hold the samples.

Sizes alone prove nothing, as a batch of 8 sequences of length 8 shows. So the model runs on the
rows (a, b), (a, a, b) and (b, a, b): the sample axis is the one that grows from 2 to 3, and a's
values must not depend on its company.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn

from bettilens.capturing.batches import Batch, is_real, leaves, may_be_time_first, storage
from bettilens.capturing.sequences import Sequence
from bettilens.capturing.state import is_quantized
from bettilens.capturing.token_axes import find_token_axes, free_changing_axes
from bettilens.capturing.tracing import AUXILIARY, REFUSALS, Observation, Trace
from bettilens.capturing.watching import OUTPUT, ROOT, Slot

# A model that refuses a few rows is tried on all at once only if they are smaller than this.
_WHOLE_INPUT_BYTES = 2**28
_CANDIDATES = 8
RANDOM = "The model draws random numbers even in eval mode; this is one draw."

Batching = Literal["any", "whole", "singly"]


@dataclass(frozen=True)
class Probe:
    """What the experiments showed.

    Attributes:
        trace: A forward pass, with the layout of every tensor that has rows.
        batching: How rows may be grouped. "whole" if they act on each other, and "singly" if they
            differ in shape or the model reorders them, as recurrent models do that sort by length.
        notes: What a reader of the results must know.
        random: Whether the model draws random numbers.
        sequences: The sequences among the arguments.
        lists: What becomes of a list of samples: the model takes it as it is, or one sample at a
            time as a tensor, or all of them stacked.
    """

    trace: Trace
    batching: Batching = "any"
    notes: tuple[str, ...] = ()
    random: bool = False
    sequences: tuple[Sequence, ...] = ()
    lists: Literal["listed", "alone", "stacked"] = "stacked"

    @property
    def axis(self) -> int:
        """The axis of the input that holds the samples."""
        return self.trace.batch.axis

    @property
    def convincing(self) -> bool:
        """Whether the rows went through on their own, all the way to the output."""
        output = self.trace.seen.get(Slot(ROOT, OUTPUT))
        return self.batching != "whole" and (output is None or output.layout is not None)

    def arranged(self, batch: Batch) -> Batch:
        """One of the user's batches in the form from which rows are taken."""
        batch = batch.stacked() if batch.lists and self.lists == "stacked" else batch
        return replace(batch, axis=self.axis)

    def ready(self, batch: Batch) -> Batch:
        """Rows that were taken from an arranged batch, as the model takes them."""
        if not batch.lists:
            return batch
        return batch.listed() if self.lists == "listed" else batch.stacked()


def probe(
    modules: dict[str, nn.Module],
    batch: Batch,
    prepare: Callable[[Batch], Batch],
    batch_axis: int | None,
    streamed: bool,
    by_token: bool,
) -> Probe:
    """Run the experiments.

    Args:
        modules: The model's modules by name.
        batch: The first batch of the samples.
        prepare: Makes some rows ready for the model.
        batch_axis: The axis that holds the samples, if the user gave it.
        streamed: Whether later batches may have other lengths.
        by_token: Whether single tokens will be picked.
    """
    if batch.lists:
        if (found := _try_lists(modules, batch, prepare)) is not None:
            return found
        batch, batch_axis = batch.stacked(), 0
    found = _find_sample_axis(modules, batch, prepare, 0 if batch.segments else batch_axis)
    trace = found.trace
    if any(is_quantized(m) and ".dynamic." in type(m).__module__ for m in modules.values()):
        note = "Dynamic quantization scales a batch as a whole, so each sample ran alone."
        found = found if trace.by_size else Probe(trace, "singly", (note,))
    if batch.segments:
        return found
    # A model may pad token ids by itself, to whole windows of its attention.
    pads = not is_real(batch.main) and any(seen.value.paddings for seen in trace.seen.values())
    unmasked = streamed or by_token or pads
    if not trace.masks and not unmasked:
        return found
    sequences = find_token_axes(trace, replace(batch, axis=found.axis), unmasked, by_token)
    return replace(found, sequences=tuple(sequences))


def _find_sample_axis(
    modules: dict[str, nn.Module],
    batch: Batch,
    prepare: Callable[[Batch], Batch],
    batch_axis: int | None,
) -> Probe:
    main = batch.main
    axes = [batch_axis] if batch_axis is not None else [0, 1] if may_be_time_first(main) else [0]
    trials: list[Probe] = []
    refusals: list[Exception] = []
    for axis in axes:
        if not batch.segments and _may_index_rows(replace(batch, axis=axis)):
            continue
        try:
            trials.append(_try_axis(modules, replace(batch, axis=axis), prepare))
        except REFUSALS as refusal:
            refusals.append(refusal)
        if trials and trials[-1].convincing:
            break
    usual = [trial for trial in trials if trial.axis == axes[0]]
    found = next(iter([trial for trial in trials if trial.convincing] + usual), None)
    if found is None:
        if refusals and (batch.segments or storage(main).nbytes > _WHOLE_INPUT_BYTES):
            raise refusals[0]
        whole = replace(batch, axis=axes[0])
        trace = Trace(modules, prepare(whole.take(range(len(whole)))), by_size=True)
        note = "The model does not run on a few rows, so each batch ran undivided."
        found = Probe(trace, "whole", (note,))
    if found.axis != axes[0]:
        note = "The model takes time first, so rows are axis 1 of the input."
        found = replace(found, notes=(*found.notes, note))
    return found


def _try_lists(
    modules: dict[str, nn.Module], batch: Batch, prepare: Callable[[Batch], Batch]
) -> Probe | None:
    """Run the samples of a list one by one, unless the model wants them stacked and they can be."""
    shapes = [item.shape for item in batch.lists[0].items]
    ragged = len(set(shapes)) > 1

    def run(form: Callable[[Batch], Batch], row: int) -> Trace:
        return Trace(modules, prepare(form(batch.take([row]))), by_size=True)

    form = Batch.listed
    try:
        trace = run(form, 0)
    except (*REFUSALS, TypeError, AttributeError):
        if not ragged:
            return None
        trace = run(form := Batch.stacked, 0)
    sizes = torch.tensor(shapes)
    extremes = {*sizes.argmin(0).tolist(), *sizes.argmax(0).tolist()} - {0}
    free_changing_axes(trace, [run(form, row) for row in sorted(extremes)])
    note = "The samples differ in size, so each ran alone, and zeros fill the smaller rows."
    return Probe(
        trace, "singly", (note,) * ragged, lists="listed" if form is Batch.listed else "alone"
    )


def _may_index_rows(batch: Batch) -> bool:
    """Whether an argument could be a graph's edges: on a GPU, an index out of range is fatal."""
    return any(
        isinstance(leaf, Tensor)
        and leaf.dtype in (torch.int32, torch.int64)
        and leaf.numel() > 1
        and not batch.is_auxiliary(name)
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
    except REFUSALS:  # Packing can insist on the rows' order.
        again, expected = run([0, b, b], trace), [0, 2, 2]
    outcomes = {slot: _compare(trace, again, slot, expected) for slot in trace.seen}
    unequal = [slot for slot, outcome in outcomes.items() if outcome != "same"]
    outputs = [Slot(call, OUTPUT) for call in reversed(trace.finished)]
    last = next((s for s in outputs if s in trace.seen and _depends_on_data(trace.seen[s])), None)
    if last is not None and outcomes[last] == "changed":
        if _compare(trace, run([0, 0, b], trace), last, [0, 1, 2]) != "same":
            return Probe(trace, "any", (RANDOM,), random=True)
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
    rows, first = len(batch), list(leaves(batch.take([0]).arguments))

    def unlikeness(row: int) -> int:
        other = leaves(batch.take([row]).arguments)
        score = 0
        for (_, x), (_, y) in zip(first, other, strict=True):
            if isinstance(x, list):
                score += x != y
            elif storage(x).layout == torch.strided:
                x, y = storage(x), storage(y)
                score += (not torch.equal(x, y)) + bool((x != 0).sum() != (y != 0).sum())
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
    rounding = max(1e-4, 4 * trace.precision) if first.is_real else 0
    allowed = 0.05 * (x[0] - x[2]).norm() + rounding * x.norm(dim=1).max()
    close = (y[:, None] - x).norm(dim=2) <= allowed
    if close[[0, 1, 2], expected].all():
        return "same"
    return "reordered" if close.any(1).all() else "changed"


def _depends_on_data(observation: Observation) -> bool:
    return observation.layout is not None and bool(observation.value.origins - {AUXILIARY})
