"""Undo whatever a model does to itself: to its attributes, its submodules and its tensors."""

import sys
from argparse import Namespace
from collections import OrderedDict, deque
from collections.abc import Callable
from functools import cache, partial
from itertools import chain
from operator import is_
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode

# Buffers up to this size are copied at once, as compiled operations write to them unannounced.
_SMALL_BYTES = 2**20
# Longer containers hold data or a vocabulary. They are put back, but not searched.
_SEARCHED_ITEMS = 10_000
# How many plain objects deep a module's state reaches: a cache, and the cache's layers.
_DEPTH = 2
# Loggers, queues and trainers belong to the program, and other threads may be changing them.
_SHARED = sys.stdlib_module_names | {"lightning", "lightning_fabric", "pytorch_lightning"}
_PLAIN_CONTAINERS = frozenset({dict, OrderedDict, set, list})
_WRITING = frozenset(
    f"__{name}__"
    for name in """array iadd iand idiv ifloordiv imod imul ior ipow isub itruediv ixor
    setitem""".split()  # noqa: SIM905
) | {"numpy"}


class Snapshot(TorchFunctionMode):
    """A model as it is now, to which `restore` takes it back.

    Weights are copied only when something is about to write to them. That is seen while the
    snapshot is entered as a context, or is told of each torch function by `before`. A lazy module
    keeps the weights that its first call draws.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self._undo: list[Callable[[], None]] = []
        self._empty: list[Any] = []
        self._uncopied: dict[int, list[Tensor]] = {}
        self._gradients: list[Tensor] = []
        self._visited: set[int] = set()
        self._visit(model, _DEPTH)

    def restore(self) -> None:
        """Put back all that has changed. This can be done again and again."""
        for container in filter(None, self._empty):
            container.clear()
        for undo in self._undo:
            undo()

    def before(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> None:
        """Copy the model's tensors that this call of a torch function will write to."""
        name = getattr(function, "__name__", "").partition(".")[0]
        if name in _WRITING or (name.endswith("_") and name[-2:] != "__") or kwargs.get("inplace"):
            written = next(chain(args, kwargs.values()), None)
        elif kwargs.get("max_norm") is not None:  # An embedding shrinks the rows that it reads.
            written = args
        else:
            written = self._gradients if name == "backward" else kwargs.get("out")
        for tensor in written if isinstance(written, list | tuple) else [written]:
            if isinstance(tensor, Tensor):
                for data in self._uncopied.pop(_address(tensor), ()):
                    self._copy(data)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.before(func, args, kwargs or {})
        return func(*args, **(kwargs or {}))

    def _visit(self, value: Any, depth: int) -> None:
        cls: type = type(value)
        kind = _kind(cls)
        if kind is None or id(value) in self._visited:
            return
        self._visited.add(id(value))
        if kind == "container":
            self._keep_container(value, depth)
        elif kind == "tensor":
            self._keep_tensor(value, not isinstance(value, nn.Parameter))
        elif kind == "module":
            self._keep_module(value)
        elif kind == "array" and value.nbytes <= _SMALL_BYTES and value.flags.writeable:
            self._undo.append(partial(np.copyto, value, value.copy()))
        elif kind == "object" and depth and hasattr(value, "__dict__"):
            self._visit(vars(value), depth - 1)

    def _keep_container(self, container: Any, depth: int) -> None:
        if not container:
            self._empty.append(container)
            return
        is_dict = isinstance(container, dict)
        items = list(container.values() if is_dict else container)
        if is_dict:
            self._undo.append(partial(_refill_dict, container, list(container), items))
        elif not isinstance(container, tuple):
            self._undo.append(partial(_refill, container, items))
        for item in items if len(items) <= _SEARCHED_ITEMS else ():
            cls: type = type(item)
            if cls in _PLAIN_CONTAINERS and not item:  # Each module has a dozen of these.
                self._empty.append(item)
            elif _kind(cls):
                self._visit(item, depth)

    def _keep_module(self, module: nn.Module) -> None:
        if isinstance(module, torch.jit.ScriptModule):  # Its operations are out of sight.
            for tensor in chain(module.parameters(), module.buffers()):
                self._copy(tensor.data)
        elif _is_lazy(module):
            self._visit(module._modules, _DEPTH)
        else:
            self._undo.append(partial(_reset_class, module, type(module)))
            self._visit(vars(module), _DEPTH)

    def _keep_tensor(self, tensor: Tensor, copy_if_small: bool) -> None:
        if not (address := _address(tensor)):
            return
        # Through `data`, so that a backward pass still waiting for this tensor stays valid.
        data = tensor.data
        self._undo.append(partial(_reset_data, tensor, data))
        if isinstance(tensor, nn.Parameter):
            self._undo.append(partial(_reset_gradient, tensor, tensor.requires_grad, tensor.grad))
            if tensor.grad is not None:
                self._gradients.append(tensor.grad)
                self._keep_tensor(tensor.grad, False)
        if copy_if_small and data.nbytes <= _SMALL_BYTES:
            self._copy(data)
        else:
            self._uncopied.setdefault(address, []).append(data)

    def _copy(self, data: Tensor) -> None:
        if _address(data):
            # First, so that of two copies of overlapping memory the earlier has the last word.
            self._undo.insert(0, partial(_reset_values, data, data.clone()))


@cache
def _kind(cls: type) -> str | None:
    """How state hides in objects of this class; None if it does not, or is not the model's."""
    kinds = {
        "module": nn.Module,
        "tensor": Tensor,
        "array": np.ndarray,
        "container": (dict, list, set, deque, tuple),
        "object": (SimpleNamespace, Namespace),
    }
    for kind, bases in kinds.items():
        if issubclass(cls, bases):  # type: ignore[arg-type]
            return kind
    homes = {base.__module__.partition(".")[0] for base in cls.__mro__[:-1]}
    homes -= {"abc", "typing", "collections"} if len(homes) > 1 else set()
    return "object" if homes and homes.isdisjoint(_SHARED) else None


def _is_lazy(module: nn.Module) -> bool:
    own = chain(module._parameters.values(), module._buffers.values())
    return any(tensor is not None and is_lazy(tensor) for tensor in own)


def _address(tensor: Tensor) -> int:
    """Where a tensor's memory begins, which its views share; 0 if it has none of its own."""
    try:
        return tensor.untyped_storage().data_ptr()
    except (RuntimeError, ValueError):  # sparse, lazy, or a wrapper of other tensors
        return 0


def _refill(container: Any, items: list[Any]) -> None:
    if len(container) != len(items) or not all(map(is_, container, items)):
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(items)


def _refill_dict(mapping: dict, keys: list[Any], values: list[Any]) -> None:
    if list(mapping) != keys:
        for key in mapping.keys() - keys:
            del mapping[key]
        if list(mapping) != keys:
            mapping.clear()
    elif all(map(is_, mapping.values(), values)):
        return
    for key, value in zip(keys, values, strict=True):
        mapping[key] = value


def _reset_class(module: nn.Module, cls: type) -> None:
    if type(module) is not cls:
        module.__class__ = cls


def _reset_data(tensor: Tensor, data: Tensor) -> None:
    if (tensor.data_ptr(), tensor.shape) != (data.data_ptr(), data.shape):
        tensor.data = data


def _reset_gradient(weight: Tensor, required: bool, gradient: Tensor | None) -> None:
    if weight.requires_grad != required or weight.grad is not gradient:
        weight.requires_grad, weight.grad = required, gradient


def _reset_values(data: Tensor, saved: Tensor) -> None:
    if not torch.equal(data, saved):
        data.copy_(saved)
