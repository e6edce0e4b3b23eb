"""Run some rows of a batch through the model, with or without their padding."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from bettilens.capturing.batches import Batch, Data, storage, tensors, unpack
from bettilens.capturing.layout import Layout
from bettilens.capturing.padding import MaskKey, Masks, find_masks, segment_masks
from bettilens.capturing.probing import Probe
from bettilens.capturing.sequences import extent
from bettilens.capturing.tracing import REFUSALS
from bettilens.capturing.watching import OUTPUT, ROOT, Call, Slot, Watcher

# The size of a batch's largest tensor. A CPU is fastest on what stays near its cache.
_CPU_BATCH_BYTES = 2**24
_ACCELERATOR_BATCH_BYTES = 2**28

# What becomes of padding in a pass: it stays, it goes behind the tokens, or it is cut off.
Padding = Literal["kept", "moved", "cut"]


class Pass(NamedTuple):
    """The arguments of one forward pass, and the masks of their sequences."""

    batch: Batch
    masks: Masks
    rows: int


# Takes what stands in a slot during a pass, and says whether it had the slot's layout.
Sink = Callable[[Slot, Tensor, Pass], bool]


@dataclass(frozen=True)
class Padded:
    """One of the user's batches, and its padding.

    Attributes:
        masks: The mask of each sequence.
        starts: For each sample and sequence, the first real position.
        spans: For each sample and sequence, the positions from the first real one to the last.
        widths: The padded length of each sequence.
    """

    batch: Batch
    masks: Masks
    starts: np.ndarray
    spans: np.ndarray
    widths: np.ndarray

    @property
    def ends(self) -> set[tuple[int, str]]:
        """The sequences that have padding, by number, each with the ends that have it."""
        found = {"left": self.starts > 0, "right": self.starts + self.spans < self.widths}
        return {(int(i), end) for end, at in found.items() for i in np.flatnonzero(at.any(0))}


class Reader(Watcher):
    """Hands the tensors of some slots to a sink.

    Attributes:
        layouts: The slots to read.
        lost: Slots that some pass did not fill.
        unforeseen: Modules that ran, but had not in the probe.
    """

    def __init__(
        self, found: Probe, layouts: dict[Slot, Layout], prepare: Callable[[Batch], Batch]
    ) -> None:
        super().__init__(found.trace.modules)
        self.layouts = layouts
        self.lost: set[Slot] = set()
        self.unforeseen: dict[str, None] = {}
        self._probe, self._prepare = found, prepare
        self._calls = {slot.call for slot in layouts if slot.position != OUTPUT}
        self._doubles = False

    def usual_size(self) -> int:
        """How many rows a pass should have."""
        trace = self._probe.trace
        on_cpu = storage(trace.batch.main).is_cpu
        room = _CPU_BATCH_BYTES if on_cpu else _ACCELERATOR_BATCH_BYTES
        return max(2, room * trace.rows // max(1, trace.largest))

    def padding_of(self, batch: Batch, parts: list[np.ndarray]) -> Padded:
        """Find a batch's masks. For those that the model makes itself it runs on the `parts`."""
        sequences, model = self._probe.sequences, self.modules[""]
        found = dict(find_masks(ROOT, model, batch.arguments, batch, model)) if sequences else {}
        masks = {each.key: each.mask(batch, found.get(each.key)) for each in sequences}
        if inner := [each for each in sequences if each.key.call != ROOT]:
            finder = _MaskFinder(self.modules, [each.key for each in inner])
            for rows in parts:
                # A lone row goes in twice, as `squeeze()` in a model would take its axis away.
                few = batch.take(rows.repeat(1 + (len(rows) == 1 < len(parts))))
                found = finder.find(self._prepare(few))
                for each in inner:
                    mask = each.mask(few, found.get(each.key))
                    masks[each.key][rows, : mask.size(-1)] = mask[: len(rows)]
        extents = np.array([torch.stack(extent(mask)).numpy() for mask in masks.values()], int)
        starts, spans = extents.reshape(len(masks), 2, len(batch)).transpose(1, 2, 0)
        widths = np.array([mask.size(-1) for mask in masks.values()], int)
        return Padded(batch, masks, starts, spans, widths)

    def arguments(self, padded: Padded, rows: np.ndarray, padding: Padding) -> Pass:
        """A pass of some rows. For their padding to be cut, they must be equally long."""
        batch = self._probe.ready(padded.batch.take(rows))
        masks = {key: mask[rows] for key, mask in padded.masks.items()}
        for i, sequence in enumerate(self._probe.sequences) if padding != "kept" else ():
            starts, width = padded.starts[rows, i, None], padded.widths[i]
            length = padded.spans[rows[0], i] if padding == "cut" else width
            if length == 0:
                raise ValueError("the sample is all padding")
            if length < width or starts.any():
                index, mask = (
                    torch.from_numpy((starts + np.arange(length)) % width),
                    masks[sequence.key],
                )
                mask = mask.take_along_dim(index if mask.ndim == 2 else index[:, None], -1)
                batch = sequence.select(batch, index, mask.sum(-1))
                masks[sequence.key] = mask
        return Pass(self._prepare(batch), masks | segment_masks(batch), len(rows))

    def run(
        self,
        padded: Padded,
        rows: np.ndarray,
        padding: Padding,
        sink: Sink,
        undo: Callable[[], None],
    ) -> set[Slot]:
        """Run some rows, and return the slots that they did not fill.

        A lone row goes in twice if it must, as `squeeze()` in a model takes its axis away. `undo`
        is called before such a second try.
        """
        may_double = len(rows) == 1 and not self._probe.trace.by_size
        if not may_double or self._doubles:
            return self._read(self.arguments(padded, rows.repeat(1 + may_double), padding), sink)
        missing = None
        with suppress(*REFUSALS):
            missing = self._read(self.arguments(padded, rows, padding), sink)
            if missing <= self.lost:
                return missing
        undo()
        fewer = self._read(self.arguments(padded, rows.repeat(2), padding), sink)
        self._doubles = missing is None or fewer < missing
        return fewer

    def _read(self, arguments: Pass, sink: Sink) -> set[Slot]:
        self.latest, self._sink, self._missing = arguments, sink, set(self.layouts)
        self.watch(arguments.batch)
        return self._missing

    def entered(self, call: Call, module: nn.Module, arguments: dict[str, Any]) -> None:
        if call.kind == "module" and call not in self._probe.trace.callees:
            self.unforeseen[call.name] = None
        for position, data in enumerate(tensors(arguments)) if call in self._calls else ():
            self._see(Slot(call, position), data)

    def left(self, call: Call, output: Data | None) -> None:
        if output is not None:
            self._see(Slot(call, OUTPUT), output)

    def _see(self, slot: Slot, data: Data) -> None:
        if slot in self.layouts and self._sink(slot, unpack(data).detach(), self.latest):
            self._missing.discard(slot)


class _Found(BaseException):
    """Ends a pass early. It is no `Exception`, which the model might catch."""


class _MaskFinder(Watcher):
    """Runs a model only until it has worked out its masks."""

    def __init__(self, modules: dict[str, nn.Module], keys: Collection[MaskKey]) -> None:
        super().__init__(modules)
        self._keys = keys

    def find(self, batch: Batch) -> dict[MaskKey, Tensor]:
        self._batch, self._calls = batch, {key.call for key in self._keys}
        self._masks: dict[MaskKey, Tensor] = {}
        with suppress(_Found):
            self.watch(batch)
        return self._masks

    def entered(self, call: Call, module: nn.Module, arguments: dict[str, Any]) -> None:
        if call in self._calls:
            self._masks.update(find_masks(call, module, arguments, self._batch, self.modules[""]))
            self._calls.remove(call)
            if not self._calls:
                raise _Found
