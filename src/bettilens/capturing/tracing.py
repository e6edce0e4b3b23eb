"""Follow a few rows through a model, noting what each tensor was computed from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence
from torch.utils.weak import WeakIdKeyDictionary

from bettilens.capturing.batches import (
    Batch,
    Data,
    is_real,
    leaves,
    storage,
    tensors,
    unpack,
)
from bettilens.capturing.layout import Layout, TokenAxis
from bettilens.capturing.padding import MaskKey, find_masks, segment_masks
from bettilens.capturing.watching import OUTPUT, ROOT, Call, Slot, Watcher

# These may hand their first argument on with every value intact. Whether they did is then checked.
_REARRANGING = frozenset(
    """alpha_dropout clone contiguous cpu cuda detach double dropout dropout1d dropout2d dropout3d
    expand expand_as flatten float movedim permute reshape reshape_as squeeze swapaxes t to
    transpose type type_as unflatten unsqueeze view view_as""".split()  # noqa: SIM905
)
_CHANNELS_LAST = frozenset(
    {"linear", "addmm", "embedding", "layer_norm", "lstm", "gru", "multi_head_attention_forward"}
)
_INDEXING = frozenset({"getitem", "gather", "index_select", "take_along_dim"})
_SAMPLED_COLUMNS = 2048
AUXILIARY = -1
# What a model raises when it is given shapes that it was not built for.
REFUSALS = (RuntimeError, ValueError, IndexError, AssertionError)


@dataclass(eq=False)
class Value:
    """A tensor at one moment; writing to it in place makes a new value.

    Attributes:
        parents: The values that it was computed from.
        origins: The positions of the model's arguments that it depends on, or `AUXILIARY`.
        arguments: The same, with the auxiliary ones by position too.
        paddings: The sizes before and after, wherever an axis upstream was padded at its end.
        rearranged: Whether it may be its first parent in another shape.
        ids: Whether it is integer input on its way to a lookup.
        channel: The axis and size of the channels, as the last weighted layer left them.
        patches: The spatial shape of the last convolution upstream.
        slot: Where it was first seen.
    """

    parents: tuple["Value", ...] = field(default=(), repr=False)
    origins: frozenset[int] = frozenset()
    arguments: frozenset[int] = frozenset()
    paddings: frozenset[tuple[int, int]] = frozenset()
    rearranged: bool = False
    ids: bool = False
    channel: tuple[int, int] | None = None
    patches: tuple[int, ...] = ()
    slot: Slot | None = None

    def forms(self) -> Iterator["Value"]:
        """This value, and then those that it may be a mere rearrangement of."""
        yield (value := self)
        while value.rearranged:
            yield (value := value.parents[0])


@dataclass
class Observation:
    """What stood in one slot. `excerpt` is some columns of its rows, where it has rows."""

    value: Value
    shape: torch.Size
    dtype: torch.dtype
    name: str = ""
    layout: Layout | None = None
    excerpt: Tensor | None = None

    @property
    def is_real(self) -> bool:
        """Whether it held coordinates, as opposed to indices or flags."""
        return self.dtype.is_floating_point or self.dtype.is_complex


class Trace(Watcher):
    """One forward pass as a graph of values.

    Args:
        modules: The model's modules by name.
        batch: The rows to run.
        other: A trace of another number of rows, against which the sample axes are found. Where
            it has as many rows, its layouts are taken over.
        by_size: For a model that cannot run on fewer rows: take the first axis that is as long as
            the batch to hold the samples. Of a single sample, every tensor is the row.

    Attributes:
        indices: The positions of the model's arguments that are used to index a tensor.
        pairs: For each call that returned two like tensors, their values.
        precision: The relative rounding error of the coarsest number type that the data met.
    """

    def __init__(
        self,
        modules: dict[str, nn.Module],
        batch: Batch,
        other: "Trace | None" = None,
        by_size: bool = False,
    ) -> None:
        super().__init__(modules)
        self.batch, self.rows = batch, len(batch)
        self.seen: dict[Slot, Observation] = {}
        self.finished: list[Call] = []
        self.callees: dict[Call, nn.Module] = {}
        self.inputs: dict[Call, list[Slot]] = {}
        self.around: dict[Call, tuple[Call, ...]] = {}
        self.masks: dict[MaskKey, Tensor] = {}
        self.indices: set[int] = set()
        self.pairs: dict[Call, list[Value]] = {}
        self.largest, self.precision = 0, 0.0
        self._sums: dict[frozenset[Value], Slot] = {}
        self._segments = segment_masks(batch)
        self._other, self.by_size = other, by_size
        self._values = WeakIdKeyDictionary()
        # The model may write to its arguments, and they are needed again.
        self.watch(batch.map(lambda _, leaf: leaf.clone() if isinstance(leaf, Tensor) else leaf))
        self.returned = self._other = None

    def sum_of(self, values: list[Value]) -> Slot | None:
        """Where the model adds up two of these values that a module returned together."""
        slots = (self._sums.get(_as_pair(pair)) for pair in combinations(values, 2))
        return next((slot for slot in slots if slot and self.seen[slot].layout), None)

    def entered(self, call: Call, module: nn.Module, arguments: dict[str, Any]) -> None:
        if call.kind == "sum":
            pair = _as_pair([self._value(storage(data)) for data in tensors(arguments)])
            if len(pair) == 2 and pair in map(_as_pair, self.pairs.values()):
                self._sums.setdefault(pair, Slot(call, OUTPUT))
            return
        self.callees[call], self.around[call] = module, (*self.open, call)
        self.masks.update(find_masks(call, module, arguments, self.batch, self.modules[""]))
        found = [(name, leaf) for name, leaf in leaves(arguments) if isinstance(leaf, Data)]
        self.inputs[call] = [Slot(call, position) for position in range(len(found))]
        auxiliary = [self.batch.is_auxiliary(name) for name, _ in found] if call == ROOT else []
        for slot, (name, leaf) in zip(self.inputs[call], found, strict=True):
            if call == ROOT and storage(leaf) not in self._values:
                data = not auxiliary[slot.position] or (all(auxiliary) and not slot.position)
                own = frozenset({slot.position})
                origins = own if data else frozenset({AUXILIARY})
                self._bind(storage(leaf), Value((), origins, own, ids=data and not is_real(leaf)))
            self._see(slot, leaf, name)

    def left(self, call: Call, output: Data | None) -> None:
        if call.kind == "sum":
            if output is not None and Slot(call, OUTPUT) in self._sums.values():
                self._see(Slot(call, OUTPUT), output)
            return
        self.finished.append(call)
        if output is not None:
            if storage(output) not in self._values:  # Made out of sight, as by TorchScript.
                parents = [self.seen[slot].value for slot in self.inputs[call]]
                self._bind(storage(output), _derive("", parents, storage(output)))
            self._see(Slot(call, OUTPUT), output)
        if call.kind == "module" and isinstance(output, Tensor) and not output.is_nested:
            returned = [storage(t) for t in tensors(self.returned) if is_real(t)]
            if len(like := [t for t in returned if t.shape == output.shape]) == 2:
                self.pairs[call] = [self._value(tensor) for tensor in like]

    def operated(self, name: str, arguments: Any, result: Any) -> None:
        given = [storage(t) for t in tensors(arguments)]
        if any(map(nn.parameter.is_lazy, given)):
            return
        made = given[:1] if name == "setitem" else [storage(t) for t in tensors(result)]
        if not made:
            return
        if name.startswith("new_") or name.endswith("_like"):
            given = []
        elif name in _REARRANGING:
            given = given[:1]
        # `_value` would take this very function's write in place for one made out of sight.
        parents = [
            self._values[t][1] if any(t is m for m in made) else self._value(t)
            for t in given
            if t in self._values
        ]
        # Python's `sum` starts by adding its first term to 0.
        adds_zero = name in ("add", "radd") and len(given) == 1 and arguments[0][1:] == (0,)
        same = name in _REARRANGING or adds_zero
        if name in _INDEXING:
            pointing = [t for t in given[1:] if t in self._values and t.dtype != torch.bool]
            self.indices.update(*(self._value(t).arguments for t in pointing))
        for tensor in made:
            value = _derive(name, parents, tensor)
            if value.origins and self._pads_the_end(name, arguments[0], given):
                sizes = zip(given[0].shape, tensor.shape, strict=False)
                value.paddings |= {(old, new) for old, new in sizes if old < new}
            value.rearranged = same and bool(parents) and _holds(tensor, given[0])
            self._bind(tensor, value)
            if value.origins:
                self.largest = max(self.largest, tensor.numel() * tensor.element_size())
                self.precision = max(self.precision, _precision(tensor))
            base = tensor._base
            if base is not None and base in self._values and self._is_stale(base):
                self._bind(base, _derive("", [self._values[base][1], value], base))

    def _pads_the_end(self, name: str, args: Any, given: list[Tensor]) -> bool:
        if name == "pad":
            return len(args) > 1 and not any(args[1][::2])
        joins = name in ("cat", "concat", "concatenate") and len(given) == 2
        return joins and not self._value(given[1]).arguments

    def _bind(self, tensor: Tensor, value: Value) -> None:
        self._values[tensor] = _version(tensor), value

    def _is_stale(self, tensor: Tensor) -> bool:
        return self._values[tensor][0] != _version(tensor)

    def _value(self, tensor: Tensor) -> Value:
        if tensor not in self._values:
            self._bind(tensor, Value())
        elif self._is_stale(tensor):  # Written through another view of the same memory.
            known = [t for t in (tensor, tensor._base) if t is not None and t in self._values]
            self._bind(tensor, _derive("", [self._values[t][1] for t in known], tensor))
        return self._values[tensor][1]

    def _see(self, slot: Slot, data: Data, name: str = "") -> None:
        tensor, value = unpack(data), self._value(storage(data))
        packed = isinstance(data, PackedSequence)
        observation = self.seen[slot] = Observation(value, tensor.shape, tensor.dtype, name)
        if value.slot is not None and self.seen[value.slot].shape == tensor.shape:
            first = self.seen[value.slot]
            observation.layout, observation.excerpt = first.layout, first.excerpt
            return
        value.slot = value.slot or slot
        if tensor.layout != torch.strided or not tensor.numel():
            return
        options = [
            (layout, samples)
            for layout in self._layouts(slot, tensor, packed)
            if (samples := layout.samples(tensor, self.rows, self._segments)) is not None
        ]
        excerpts = [_excerpt(samples) for _, samples in options]
        if len(options) > 1:
            # The first two rows are one sample, and only the right reading shows it twice.
            best = min(range(len(options)), key=lambda i: float(excerpts[i][:2].diff(dim=0).norm()))
            options, excerpts = [options[best]], [excerpts[best]]
        if options:
            observation.layout = _with_shape(*options[0], value)
            observation.excerpt = excerpts[0]

    def _layouts(self, slot: Slot, tensor: Tensor, packed: bool) -> list[Layout]:
        """The ways in which this tensor might hold the samples."""
        if packed:
            return [Layout(0)]
        if self.by_size and self.rows == 1 and tensor.ndim:
            return [Layout(0, None if tensor.ndim > 1 and len(tensor) == 1 else "outer")]
        if self.by_size:
            axes = sorted(range(tensor.ndim), key=lambda axis: axis != self.batch.axis)
            return [Layout(axis) for axis in axes if tensor.size(axis) == self.rows][:1]
        before = self._other.seen.get(slot) if self._other else None
        if not self._other or before is None or len(before.shape) != tensor.ndim:
            return []
        if self._other.rows == self.rows:
            return [before.layout] if before.layout else []
        changed = [axis for axis, size in enumerate(before.shape) if size != tensor.size(axis)]
        if len(changed) != 1:
            return []
        axis = changed[0]
        for key, mask in self._segments.items():
            totals = int(self._other._segments[key].sum()), int(mask.sum())
            if totals == (before.shape[axis], tensor.size(axis)) != (self._other.rows, self.rows):
                return [Layout(axis, "ragged", tokens=(TokenAxis(0, key),))]
        if before.shape[axis] * self.rows != tensor.size(axis) * self._other.rows:
            return []
        if tensor.size(axis) == self.rows:
            return [Layout(axis)]
        return [Layout(axis, "outer"), Layout(axis, "inner")]


def _derive(name: str, parents: list[Value], tensor: Tensor) -> Value:
    value = Value(tuple(parents), frozenset().union(*(parent.origins for parent in parents)))
    value.arguments = frozenset().union(*(parent.arguments for parent in parents))
    value.paddings = frozenset().union(*(parent.paddings for parent in parents))
    integer = not is_real(tensor) and tensor.dtype != torch.bool
    value.ids = integer and any(parent.ids for parent in parents)
    value.channel = next((parent.channel for parent in parents if parent.channel), None)
    value.patches = next((parent.patches for parent in parents if parent.patches), ())
    if name in _CHANNELS_LAST and tensor.ndim:
        value.channel = -1, tensor.size(-1)
    elif name.startswith("conv") and tensor.ndim > 2:
        axis = 0 if name.endswith(f"{tensor.ndim - 1}d") else 1  # 0 for an unbatched image
        value.channel, value.patches = (1, tensor.size(axis)), tuple(tensor.shape[axis + 1 :])
    elif name.endswith("pool1d"):
        value.patches = tuple(tensor.shape[-1:])
    return value


def _as_pair(values: Iterable[Value]) -> frozenset[Value]:
    return frozenset(list(value.forms())[-1] for value in values)


def _precision(tensor: Tensor) -> float:
    if tensor.is_quantized:
        return 2**-7
    if tensor.dtype == torch.float32 and not tensor.is_cpu:
        return 2**-10  # Accelerators may multiply in TF32.
    return torch.finfo(tensor.dtype).eps if tensor.is_floating_point() else 0


def _with_shape(layout: Layout, samples: Tensor, value: Value) -> Layout:
    """Complete a layout with the shape of a sample and the axis of its channels."""
    shape = tuple(samples.shape[1:])
    # With no weighted layer upstream, images have channels first and sequences last.
    side, size = value.channel or (1 if len(shape) > 2 else -1, 0)
    axes = list(range(len(shape)))[::side]
    channel = next((axis for axis in axes if shape[axis] == size), axes[0] if axes else 0)
    patched = len(shape) == 2 and len(value.patches) > 1
    patched = patched and shape[1 - channel] >= prod(value.patches)
    return replace(layout, shape=shape, channel=channel, patches=value.patches if patched else ())


def _excerpt(samples: Tensor) -> Tensor:
    rows = samples.reshape(len(samples), -1)
    # An odd stride does not keep landing on the same column of a feature map.
    rows = rows[:, :: rows.size(1) // _SAMPLED_COLUMNS | 1].cpu()
    rows = torch.view_as_real(rows).flatten(1) if rows.is_complex() else rows
    return rows.to(torch.float64, copy=True).nan_to_num_(0, 0, 0)


def _holds(new: Tensor, old: Tensor) -> bool:
    """Whether `new` has room for exactly the values of `old`."""
    wider = is_real(new) and is_real(old) and new.element_size() > old.element_size()
    return new.numel() == old.numel() and (wider or new.dtype == old.dtype)


def _version(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version
