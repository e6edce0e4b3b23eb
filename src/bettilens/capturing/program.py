"""Record one sample's way through a model as a `Program`.

The pass runs in float64 on copies of the weights, so what the model works out from them, such as
the cosine of a learned angle, is as exact as in `model.double()`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import update_wrapper
from math import prod
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.weak import WeakIdKeyDictionary

from bettilens.capturing.batches import Data, storage, tensors
from bettilens.capturing.program_nodes import Value, as_nodes
from bettilens.capturing.program_operations import (
    ALIASES,
    ELEMENTWISE,
    ESCAPES,
    PERMUTATIONS,
    Argument,
    Operation,
    kind_of,
    portable,
)
from bettilens.capturing.tracing import Trace
from bettilens.capturing.watching import OUTPUT, ROOT, Call, Slot, Watcher
from bettilens.representations import INPUT
from bettilens.steps.program import Program

# Past these sizes only the kind of each step is kept, and it cannot be run again.
MAX_WEIGHTS = 5_000_000
MAX_BYTES = 1 << 19  # of one sample in its largest tensor
_MAX_COLUMNS = 4096  # different functions in one activation


def record_program(trace: Trace, slots: dict[str, list[Slot]]) -> Program | None:
    """The program of a borrowed model, or None if the model does not run on one sample."""
    modules, batch = trace.modules, trace.batch
    weights = sum(weight.numel() for weight in modules[""].parameters())
    alone = len(tensors(batch.arguments)) == 1 and slots[INPUT] == [Slot(ROOT, 0)]
    small = weights <= MAX_WEIGHTS and trace.largest <= MAX_BYTES * trace.rows
    real = isinstance(batch.main, Tensor) and batch.main.is_floating_point()
    for in_float64 in (True, False) if alone and small and real else (False,):
        recorder = _Recorder(modules, slots, in_float64)
        try:
            recorder.watch(batch.take([0]))
        except (RuntimeError, ValueError, IndexError, AssertionError, TypeError):
            continue
        shape = list(storage(batch.main).shape)
        del shape[batch.axis]
        layers = {name: recorder.seen.get(own[0]) for name, own in slots.items()}
        known = {name: value for name, value in layers.items() if value is not None}
        return Program(
            *as_nodes(recorder.root, known | {INPUT: recorder.root}, in_float64),
            tuple(shape) if in_float64 else None,
            all(slot.call == ROOT for slot in slots[INPUT]),
        )
    return None


@dataclass(frozen=True)
class _Binding:
    version: int
    value: Value


class _Recorder(Watcher):
    """Follows every tensor that depends on the input. All else is a constant."""

    def __init__(
        self, modules: dict[str, nn.Module], slots: dict[str, list[Slot]], in_float64: bool
    ) -> None:
        super().__init__(modules)
        self.root = Value("input", 0)
        self.seen: dict[Slot, Value | None] = {}
        self._inputs, self._in_float64 = slots[INPUT], in_float64
        self._bindings, self._copies = WeakIdKeyDictionary(), WeakIdKeyDictionary()
        self._given: dict[Call, tuple[Value, ...]] = {}
        self._escaped = False

    def entered(self, call: Call, module: nn.Module, arguments: dict[str, Any]) -> None:
        given = [self._see(Slot(call, i), data) for i, data in enumerate(tensors(arguments))]
        self._given[call] = tuple(value for value in given if value is not None)

    def left(self, call: Call, output: Data | None) -> None:
        if output is None:
            return
        hidden = isinstance(self.modules.get(call.name), torch.jit.ScriptModule)
        if hidden and self._given[call]:
            self._bind(
                storage(output), Value("unknown", storage(output).numel(), self._given[call])
            )
        self._see(Slot(call, OUTPUT), output)

    def _see(self, slot: Slot, data: Data) -> Value | None:
        tensor = storage(data)
        if slot in self._inputs:
            self.root.width += tensor.numel()
            part = Value("affine", tensor.numel(), (self.root,))
            self._bind(tensor, self.root if len(self._inputs) == 1 else part)
        self.seen[slot] = self._value(self._copies.get(tensor, tensor))
        return self.seen[slot]

    def _bind(self, tensor: Tensor, value: Value) -> None:
        self._bindings[tensor] = _Binding(tensor._version, value)

    def _value(self, tensor: Tensor) -> Value | None:
        binding = self._bindings.get(tensor)
        if binding is not None and binding.version != tensor._version:  # written through a view
            self._bind(tensor, Value("unknown", tensor.numel(), (binding.value,)))
        return self._bindings[tensor].value if binding else None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        def recorded(*args: Any, **kwargs: Any) -> Any:
            return self._run(func, args, kwargs)

        watched = func if self._paused or not self.open else update_wrapper(recorded, func)
        return super().__torch_function__(watched, types, args, kwargs)

    def _widened(self, leaf: Any) -> Any:
        """A tensor's float64 copy on the CPU, which from here on stands for it."""
        if not isinstance(leaf, Tensor):
            return leaf
        dtype = torch.float64 if leaf.is_floating_point() else leaf.dtype
        if leaf.dtype == dtype and leaf.is_cpu:
            return leaf
        if leaf not in self._copies:
            self._copies[leaf] = leaf.detach().to("cpu", dtype)
            if (value := self._value(leaf)) is not None:
                self._bind(self._copies[leaf], value)
        return self._copies[leaf]

    def _run(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if self._in_float64:
            args, kwargs = tree_map(self._widened, (args, kwargs))
        name = getattr(function, "__name__", "").partition(".")[0].strip("_")
        read = args[:1] if name in ALIASES else (args, kwargs)
        given = [t for t in tree_leaves(read) if isinstance(t, Tensor) and t in self._bindings]
        if not given or name.startswith("new_") or name.endswith("_like"):
            return function(*args, **kwargs)

        parents = tuple(value for tensor in given if (value := self._value(tensor)))
        arguments = tree_map(lambda leaf: self._recorded(leaf, given), (args, kwargs))
        first = args[0] if args and isinstance(args[0], Tensor) else given[0]
        version = first._version
        result = function(*args, **kwargs)
        writes = first._version != version
        made = [first] if writes else [t for t in tree_leaves(result) if isinstance(t, Tensor)]
        self._escaped |= not made and name in ESCAPES
        for position, tensor in enumerate(made):
            operation = Operation(name, portable(function), arguments, None if writes else position)
            value = self._derive(operation, parents, given, tensor)
            self._bind(tensor, value)
            if writes and (base := tensor._base) is not None:
                earlier = [self._bindings[base].value] if base in self._bindings else []
                whole = tensor.numel() == base.numel() and tensor.is_contiguous()
                partly = Value("unknown", base.numel(), (*earlier, value))
                self._bind(base, value if whole and base.is_contiguous() else partly)
        return result

    def _recorded(self, leaf: Any, given: list[Tensor]) -> Any:
        """An argument as an operation keeps it. A large constant is kept only to be run again."""
        if not isinstance(leaf, Tensor):
            return leaf
        for position, tensor in enumerate(given):
            if leaf is tensor:
                return Argument(position)
        if self._in_float64:
            return leaf.detach().clone()
        if leaf.layout != torch.strided or leaf.is_quantized or leaf.numel() > _MAX_COLUMNS:
            return torch.empty(leaf.shape, device="meta")
        return leaf.detach().to(
            "cpu", torch.float64 if leaf.is_floating_point() else None, copy=True
        )

    def _derive(
        self, operation: Operation, parents: tuple[Value, ...], given: list[Tensor], made: Tensor
    ) -> Value:
        name, width = operation.name, made.numel()
        if self._escaped:
            return Value("unknown", width, parents)
        same_size = all(tensor.numel() == width for tensor in given)
        if name in ALIASES and same_size and made.is_floating_point():
            if given[0].is_floating_point():
                return parents[0]
            operation = Operation(name, Tensor.double, ((Argument(0),), {}))
            name = "mul"  # a mask becomes zeros and ones
        if name in ELEMENTWISE and same_size and len({parent.base for parent in parents}) == 1:
            flat = _flattened(operation, made.shape)
            if flat is not None:
                return Value("elementwise", width, parents, flat)

        constants = [leaf for leaf in tree_leaves(operation.arguments) if isinstance(leaf, Tensor)]
        scales = operation.arguments[1].get("weight") if name == "batch_norm" else None
        kind = kind_of(operation, [tensor.dtype for tensor in given], made.dtype)
        value = Value(
            kind,
            width,
            parents,
            operation,
            shapes=tuple(tensor.shape for tensor in given),
            dtypes=tuple(torch.float64 if t.is_floating_point() else t.dtype for t in given),
            invertible=name in PERMUTATIONS
            or (
                (name, kind) == ("batch_norm", "affine")
                and (scales is None or (not scales.is_meta and bool(scales.all())))
            ),
            work=width * max((prod(each.shape[1:]) for each in constants), default=1),
        )
        return _through_centring(value) if name in ("softmax", "log_softmax", "softmin") else value


def _flattened(operation: Operation, shape: torch.Size) -> Operation | None:
    """An elementwise operation whose constants are numbers, or rows with one for each column."""
    if operation.name == "prelu":
        x, slopes = tree_leaves(operation.arguments)
        slopes = slopes.reshape(-1, *[1] * (len(shape) - 2))
        operation = Operation("prelu", _leaky, ((x, slopes), {}))

    def flatten(leaf: Any) -> Any:
        if not isinstance(leaf, Tensor) or leaf.is_meta:
            return leaf
        first = leaf.flatten()[0]
        if (leaf == first).all():
            return first.clone()
        return leaf.expand(shape).flatten() if prod(shape) <= _MAX_COLUMNS else leaf.to("meta")

    arguments = tree_map(flatten, operation.arguments)
    kept = not any(isinstance(leaf, Tensor) and leaf.is_meta for leaf in tree_leaves(arguments))
    return replace(operation, arguments=arguments) if kept else None


def _leaky(x: Tensor, slopes: Tensor) -> Tensor:
    return torch.where(x >= 0, x, slopes * x)


def _through_centring(softmax: Value) -> Value:
    """Softmax forgets the mean of its input, which is a linear step, and nothing else."""
    assert softmax.operation is not None
    args, kwargs = softmax.operation.arguments
    dim = kwargs.get("dim", args[1] if len(args) > 1 else None)
    if not isinstance(dim, int):
        return softmax
    centre = Operation("centre", _centred, ((Argument(0), dim), {}))
    centred = replace(softmax, kind="affine", operation=centre)
    return replace(softmax, parents=(centred,), invertible=True)


def _centred(x: Tensor, dim: int) -> Tensor:
    return x - x.mean(dim, keepdim=True)
