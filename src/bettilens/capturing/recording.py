"""Run all rows through a model and keep the planned arrays."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from math import prod
from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor, nn

from bettilens._util.errors import unknown_name
from bettilens.capturing.batches import Batch, Data, storage, tensors, unpack
from bettilens.capturing.inputs import read
from bettilens.capturing.layout import GRID, Layout, Pool
from bettilens.capturing.padding import MaskKey, find_masks, pad_on_the_right
from bettilens.capturing.planning import Plan, listing, make_plan
from bettilens.capturing.probing import Probe, probe
from bettilens.capturing.program import record_program
from bettilens.capturing.selection import INPUT, Layers
from bettilens.capturing.sketch import COPIES, Sketch
from bettilens.capturing.state import borrowed, named_modules, placement, unwrap
from bettilens.capturing.store import Store
from bettilens.capturing.tokens import TokenChoice, Tokens, columns
from bettilens.capturing.watching import OUTPUT, Call, Slot, Watcher
from bettilens.representations import Representations

# The size of a batch's largest tensor. A CPU is fastest on what stays near its cache.
_CPU_BATCH_BYTES = 2**24
_ACCELERATOR_BATCH_BYTES = 2**28
# The size of all tensors of a batch that wait for their padding mask.
_WAITING_BYTES = 2**28
_POOLED = {
    "mean": "averaged over positions",
    "grid": f"averaged over {GRID} cells along each side",
    "cls": "reduced to the first token",
    "last": "reduced to the last token",
}


def capture(
    model: nn.Module,
    x: Any,
    *,
    layers: Layers = None,
    pool: Pool | None = None,
    tokens: Tokens = None,
    batch_size: int | None = None,
    batch_axis: int | None = None,
    memory: float = 2**30,
    sketch_width: int = 1024,
    seed: int = 0,
) -> Representations:
    """Record what each layer of a model makes of some samples.

    The model runs in eval mode on its own device, and is left as it was, as are `x` and the random
    state. Feature maps and token sequences are flattened, with zeros in place of padding.

    Args:
        model: Any module, also one that is compiled or wrapped for parallel training.
        x: A tensor or array, a tuple of positional arguments, a dict of keyword arguments, or a
            `Dataset`, `DataLoader` or other iterable of batches, whose labels are kept.
        layers: A name, a glob, a module, a module type, a predicate on `name` or on
            `(name, module)`, or a list of these. By default every module call and functional
            activation, except containers that only hand on a child's output.
        pool: Reduce maps and sequences to their `"mean"`, a 2 x 2 `"grid"` of means, the first
            token (`"cls"`) or the `"last"` real token. Pooling can hide real loops.
        tokens: Keep single tokens of sequences: the one at a position, at one position for each
            sample, or `"all"`, each as a row. Positions count real tokens, whichever side is
            padded, and negative ones count from the end.
        batch_size: The most rows in one forward pass. By default set from the size of the layers.
        batch_axis: The axis of `x` that holds the samples. By default 0, or 1 if the model proves
            to take time first.
        memory: The bytes that the arrays may take. Beyond it, the widest layers go through a
            sketch that keeps distances, and what still does not fit is mapped from disk.
        sketch_width: The number of columns of a sketched layer, a multiple of 4.
        seed: Fixes the sketch.

    Returns:
        A mapping from layer name to an `(n, d)` array, in execution order with `"input"` first.
        Arrays are float64 where the model's are, and otherwise float32.

    Raises:
        ValueError: If a chosen layer does not exist, never runs or has no row for each sample.
    """
    _check(pool, batch_size, memory, sketch_width)
    model = unwrap(model)
    source = read(model, x)
    if tokens is not None and pool is not None:
        raise ValueError("give either pool or tokens, not both")
    choice = None if tokens is None else TokenChoice(tokens)
    if choice and choice.count is not None:
        source.check_aligned("tokens", choice.count, "positions in tokens")
    modules = named_modules(model)
    device, dtype = placement(model)
    # Models from transformers number positions from the start of the batch, padding included.
    realign = hasattr(model, "main_input_name")

    def prepare(batch: Batch) -> Batch:
        return (pad_on_the_right(batch) if realign else batch).to(device, dtype)

    with borrowed(model, source.generators):
        batches = (batch for batch in source.batches if storage(batch.main).numel())
        first = next(batches, None)
        if first is None:
            raise ValueError("x has 0 rows; at least 1 is needed")
        shape = tuple(unpack(first.main).shape)
        if batch_axis is not None and not 0 <= batch_axis < len(shape):
            raise ValueError(f"batch_axis is {batch_axis}, but x has shape {shape}")
        found = probe(modules, first, prepare, batch_axis, source.streamed or bool(choice))
        plan = make_plan(found.trace, layers)
        rows = source.rows or len(replace(first, axis=found.axis))
        recorder = Recorder(
            found, plan, pool, choice, Store(rows, memory, Sketch(sketch_width, seed))
        )
        labels, start = [], 0
        for batch in chain([first], batches):
            batch = replace(batch, axis=found.axis)
            before = len(recorder.tokens)
            for index in recorder.divide(len(batch), batch_size):
                # A lone row goes in twice, as `squeeze()` in a model would take its axis away.
                doubled = len(index) == 1 and found.batching != "whole"
                recorder.record(prepare(batch.take(index.repeat(1 + doubled))), start + index)
            mask = batch.arguments.get("attention_mask")
            for chosen in recorder.tokens[before:] if realign and mask is not None else ():
                shift = (mask > 0).int().argmax(1).numpy(force=True)
                chosen[2] += shift[chosen[0] - start]
            labels.append(_labels(batch, start, recorder.tokens[before:]))
            start += len(batch)
        program = None if found.batching == "whole" else record_program(found.trace, plan.slots)
    if choice and choice.count not in (None, start):
        raise ValueError(f"x has {start} rows, but there are {choice.count} positions in tokens")
    known = [part for part in labels if part is not None]
    layers = recorder.result(np.concatenate(known) if len(known) == len(labels) else None)
    return replace(layers, program=program)


def _labels(batch: Batch, start: int, tokens: list[np.ndarray]) -> np.ndarray | None:
    """The labels of a batch's rows, which may be tokens."""
    if not tokens:
        return batch.labels
    samples, _, places = np.hstack(tokens)
    each = batch.token_labels
    if batch.labels is None and each is not None and places.max() < each.shape[1]:
        return each[samples - start, places]
    return None if batch.labels is None else batch.labels[samples - start]


def _check(pool: Pool | None, batch_size: int | None, memory: float, sketch_width: int) -> None:
    if pool is not None and pool not in get_args(Pool):
        raise ValueError(unknown_name("pooling", pool, get_args(Pool)))
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"batch_size must be at least 1, not {batch_size}")
    if not memory > 0:
        raise ValueError(f"memory must be a positive number of bytes, not {memory}")
    if sketch_width < COPIES or sketch_width % COPIES:
        raise ValueError(f"sketch_width must be a positive multiple of {COPIES}: {sketch_width}")


class Recorder(Watcher):
    """Fills a store with the arrays of a plan, a batch at a time."""

    def __init__(
        self, found: Probe, plan: Plan, pool: Pool | None, choice: TokenChoice | None, store: Store
    ) -> None:
        super().__init__(found.trace.modules)
        self._probe, self._plan, self._pool, self._store = found, plan, pool, store
        self._layouts = {
            slot: layout
            for slots in plan.slots.values()
            for slot in slots
            if (layout := found.trace.seen[slot].layout)
        }
        self._choice = choice
        if choice:
            choice.fit(plan, self._layouts)
            planned = {slot for slots in plan.slots.values() for slot in slots}
            self._layouts = {k: v for k, v in self._layouts.items() if k in planned}
        self.tokens: list[np.ndarray] = []
        self._mask_keys = {
            token.mask for layout in self._layouts.values() for token in layout.tokens if token.mask
        }
        self._mask_calls = {key.call for key in self._mask_keys}
        self._masks: dict[MaskKey, Tensor] = {}
        self._waiting: dict[Slot, Tensor] = {}
        self._unforeseen: dict[str, None] = {}
        self._padded = False
        self._rows = 0

    def divide(self, rows: int, batch_size: int | None) -> Iterator[np.ndarray]:
        """The rows of each forward pass."""
        trace = self._probe.trace
        if self._probe.batching != "any":
            batch_size = rows if self._probe.batching == "whole" else 1
        elif batch_size is None:
            on_cpu = storage(trace.batch.main).device.type == "cpu"
            room = _CPU_BATCH_BYTES if on_cpu else _ACCELERATOR_BATCH_BYTES
            batch_size = room * trace.rows // max(1, trace.largest)
            if self._mask_keys:
                row = 4 * sum(prod(layout.shape) for layout in self._layouts.values())
                batch_size = min(batch_size, _WAITING_BYTES // row)
            batch_size = max(2, batch_size)
        return iter(np.array_split(np.arange(rows), -(-rows // batch_size)))

    def record(self, batch: Batch, samples: np.ndarray) -> None:
        """Run one batch, and store its first rows as those of `samples`."""
        self._batch, self._samples, self._chosen = batch, samples, None
        self._masks.clear()
        self.watch(batch)
        while self._waiting:
            self._put(*self._waiting.popitem())
        self._padded |= any(not mask.all() for mask in self._masks.values())
        if self._chosen is not None:
            self.tokens.append(self._chosen)
        self._rows += len(samples) if self._chosen is None else self._chosen.shape[1]

    def entered(self, call: Call, module: nn.Module, arguments: dict[str, Any]) -> None:
        if call.kind == "module" and call not in self._probe.trace.callees:
            self._unforeseen[call.name] = None
        if call in self._mask_calls:
            masks = find_masks(call, module, arguments, self._batch, self.modules[""])
            self._masks.update((key, mask) for key, mask in masks if key in self._mask_keys)
        for position, data in enumerate(tensors(arguments)):
            self._see(Slot(call, position), data)

    def left(self, call: Call, output: Data | None) -> None:
        if output is not None:
            self._see(Slot(call, OUTPUT), output)

    def _see(self, slot: Slot, data: Data) -> None:
        if slot not in self._layouts:
            return
        # A model may work out its mask only after the first layers have run.
        if any(t.mask and t.mask not in self._masks for t in self._layouts[slot].tokens):
            self._waiting[slot] = unpack(data).clone()
        else:
            self._put(slot, unpack(data))

    def _put(self, slot: Slot, tensor: Tensor) -> None:
        layout, parts = self._layouts[slot], self._plan.slots[INPUT]
        pool = None if slot in parts else self._pool
        if self._choice and slot in self._choice.slots:
            rows = self._token_rows(self._choice, layout, tensor.detach())
        else:
            rows = layout.rows(tensor.detach(), len(self._batch), self._masks, pool)
            rows = None if rows is None else rows[: len(self._samples)]
        if rows is not None:
            self._store.add(slot, rows)
        elif slot in parts:
            raise ValueError(
                f"the samples of x differ in shape: first {layout.shape}, and then a batch of "
                f"{tuple(tensor.shape)}; resize or pad them to one shape"
            )

    def _token_rows(self, choice: TokenChoice, layout: Layout, tensor: Tensor) -> Tensor | None:
        found = layout.unpadded(tensor, len(self._batch), self._masks)
        if found is None:
            return None
        rows, positions = choice.choose(self._samples, found[1][0])
        places = columns(layout.tokens[0], self._masks, rows, positions)
        self._chosen = torch.stack(
            [torch.as_tensor(self._samples)[rows], positions, places]
        ).numpy()
        return layout.at(found[0], rows, positions)

    def result(self, labels: np.ndarray | None) -> Representations:
        """The arrays that were filled for every row."""
        plan, tables = self._plan, self._store.tables
        partial = [
            name
            for name, slots in plan.slots.items()
            if any(slot not in tables or tables[slot].filled != self._rows for slot in slots)
        ]
        if lost := [name for name in partial if name in plan.required or name == INPUT]:
            raise ValueError(f"layer {lost[0]!r} does not run on every sample, or not in one shape")
        left_out = [name for name in partial if name not in plan.unlisted]
        for name in partial:
            plan.drop(name)
        arrays, sketched = {}, {}
        for name, slots in plan.slots.items():
            parts = [tables[slot].array[: self._rows] for slot in slots]
            arrays[name] = parts[0] if len(parts) == 1 else np.hstack(parts)
            if any(tables[slot].sketched for slot in slots):
                sketched[name] = sum(tables[slot].width for slot in slots)
        notes = [*self._probe.notes, *plan.notes, *self._notes(arrays, sketched, left_out)]
        where = (
            dict(zip(("samples", "positions", "columns"), np.hstack(self.tokens), strict=True))
            if self.tokens
            else {}
        )
        first = {name: slots[0] for name, slots in plan.slots.items()}
        pooled = frozenset(
            name
            for name, slot in first.items()
            if (self._choice and slot in self._choice.slots)
            or (slot not in plan.slots[INPUT] and self._layouts[slot].pools(self._pool))
        )
        seen = self._probe.trace.seen
        types = {name: str(seen[slot].dtype).removeprefix("torch.") for name, slot in first.items()}
        return Representations(
            arrays,
            plan.sources,
            frozenset(plan.unlisted),
            sketched,
            labels,
            tuple(notes),
            pooled=pooled,
            float_types=types,
            **where,
        )

    def _notes(
        self, arrays: dict[str, np.ndarray], sketched: dict[str, int], left_out: list[str]
    ) -> Iterator[str]:
        plan = self._plan
        if left_out := list(dict.fromkeys([*left_out, *self._unforeseen])):
            yield f"Left out, as they do not run alike on every sample: {listing(left_out)}."
        if self._choice:
            yield self._choice.note
        elif self._padded:
            yield "Padding takes no part: each row is a sample's own tokens, followed by zeros."
        if self._pool:
            pooled = sum(
                self._layouts[slots[0]].pools(self._pool)
                for name, slots in plan.slots.items()
                if slots[0] not in plan.slots[INPUT] and name not in plan.unlisted
            )
            yield f"{_count(pooled)} {_POOLED[self._pool]}, which can hide loops; 'input' was not."
        if listed := [name for name in sketched if name not in plan.unlisted]:
            width = min(arrays[name].shape[1] for name in listed)
            yield (
                f"{_count(len(listed))} sketched from up to {max(sketched.values()):,} columns to "
                f"{width:,} to fit the memory budget; distances change by about "
                f"{(2 * width) ** -0.5:.0%}."
            )


def _count(layers: int) -> str:
    return "1 layer was" if layers == 1 else f"{layers} layers were"
