"""See every module call and functional activation of one forward pass."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, update_wrapper
from threading import get_ident
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from bettilens._util.activations import ACTIVATIONS
from bettilens.capturing.batches import Batch, Data, is_real, storage, tensors
from bettilens.capturing.signatures import signature
from bettilens.capturing.snapshot import Snapshot
from bettilens.capturing.state import is_quantized

_PARTS = frozenset({"parametrizations", "_packed_params"})  # children that hold weights
_LOOKUPS = frozenset({"embedding", "embedding_bag", "one_hot"})
OUTPUT = -1

# A module, a functional activation, a lookup of ids, or the sum of two tensors of one shape.
Kind = Literal["module", "function", "lookup", "sum"]


class Call(NamedTuple):
    """One call in a forward pass; `number` counts the earlier calls of the same name."""

    name: str
    kind: Kind
    number: int


class Slot(NamedTuple):
    """Where a tensor is in a forward pass: a call's `OUTPUT`, or its n-th tensor argument."""

    call: Call
    position: int


ROOT = Call("", "module", 0)


class Functional(nn.Module):
    """Stands for a functional activation where a selector expects a module."""

    def __init__(self, function: str) -> None:
        super().__init__()
        self.function = function


def is_leaf(module: nn.Module) -> bool:
    """Whether a module has no layers inside it."""
    return all(name in _PARTS for name, _ in module.named_children())


def _is_one_step(name: str, module: nn.Module) -> bool:
    """Whether the functions that a module calls are its own workings, as in `nn.ReLU`."""
    if not is_leaf(module):
        return False
    if type(module).__module__.startswith(("torch.nn.", "bettilens.nn")) or is_quantized(module):
        return True
    return bool(name) and all(weight.ndim < 2 for weight in module.parameters())


class Watcher(TorchFunctionMode):
    """Runs a model once and tells a subclass what happens.

    While a function mode is active, torch's transformer layers leave their fused path, which would
    call no hooks and return nested tensors.

    Attributes:
        open: The module calls that are running, the outermost first.
        returned: During `left`, all that a module returned; after the pass, all that the model did.
        snapshot: The model before the latest pass, and so after it.
    """

    def __init__(self, modules: dict[str, nn.Module]) -> None:
        super().__init__()
        self.modules = modules
        self.open: list[Call] = []
        self._counts: Counter[tuple[str, str]] = Counter()
        self.returned: Any = None
        self._paused = False
        self._hooked: nn.Module | None = None

    def entered(self, call: Call, module: nn.Module, arguments: dict[str, Any]) -> None:
        """A call is about to run."""

    def left(self, call: Call, output: Data | None) -> None:
        """A call has returned; `output` is the first tensor of coordinates that it gave."""

    def operated(self, name: str, arguments: Any, result: Any) -> None:
        """A torch function has returned."""

    def watch(self, batch: Batch) -> None:
        """Run the model on one batch. No hook, and no change to the model, outlives the call."""
        self._counts.clear()
        self.open.clear()
        self._thread, self.snapshot = get_ident(), Snapshot(self.modules[""])
        with ExitStack() as stack:
            stack.callback(self.snapshot.restore)
            for name, module in self.modules.items():
                # Through the base class, as TorchScript modules refuse these methods.
                before = partial(self._before, name)
                stack.enter_context(
                    nn.Module.register_forward_pre_hook(module, before, with_kwargs=True)
                )
                stack.enter_context(nn.Module.register_forward_hook(module, self._after))
                if name and not isinstance(module, torch.jit.ScriptModule):
                    forward = partial(self._forward, name, module, module.forward)
                    if "forward" not in vars(module):  # The snapshot leaves out lazy modules.
                        stack.callback(vars(module).pop, "forward", None)
                    vars(module)["forward"] = update_wrapper(forward, module.forward, (), ())
            stack.enter_context(self)
            batch.run(self.modules[""])

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        self.snapshot.before(func, args, kwargs)
        if self._paused or not self.open:
            return func(*args, **kwargs)
        name = getattr(func, "__name__", "").partition(".")[0].strip("_")
        scope = self.open[-1].name
        call = None
        if name in _LOOKUPS:
            call = self._next(name, "lookup")
        elif name in ACTIVATIONS and not _is_one_step(scope, self.modules[scope]):
            call = self._next(f"{scope}.{name}" if scope else name, "function")
        elif name in ("add", "iadd") and not kwargs and _are_alike(*args):
            call = self._next(scope, "sum")
        if call:
            self.entered(call, Functional(name), {"": args, **kwargs})
        result = func(*args, **kwargs)
        self.operated(name, (args, kwargs), result)
        if call:
            self.left(call, result if call.kind == "lookup" else _principal(result))
        return result

    def _next(self, name: str, kind: Kind) -> Call:
        self._counts[name, kind] += 1
        return Call(name, kind, self._counts[name, kind] - 1)

    def _before(self, name: str, module: nn.Module, args: Any, kwargs: Any = None) -> None:
        if get_ident() != self._thread:
            return
        with self._pause():
            self._hooked = module
            self.open.append(self._next(name, "module"))
            self.entered(self.open[-1], module, signature(module).name(args) | kwargs)

    def _after(self, module: nn.Module, args: Any, output: Any) -> None:
        if get_ident() != self._thread:
            return
        with self._pause():
            while self.modules[self.open[-1].name] is not module:  # The model caught an error.
                self.open.pop()
            self.returned = output
            self.left(self.open[-1], _principal(output))
            self.returned = output if len(self.open) == 1 else None
            self.open.pop()

    def _forward(
        self,
        name: str,
        module: nn.Module,
        forward: Callable[..., Any],
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Stands in for `forward`, since calling that directly passes the hooks by."""
        if get_ident() != self._thread:
            return forward(*args, **kwargs)
        direct = self._hooked is not module
        if direct:
            self._before(name, module, args, kwargs)
        self._hooked = None
        output = forward(*args, **kwargs)
        if direct:
            self._after(module, args, output)
        return output

    @contextmanager
    def _pause(self) -> Iterator[None]:
        paused, self._paused = self._paused, True
        try:
            # Or each of the subclass's own operations would take the way through this mode.
            with torch._C.DisableTorchFunction():
                yield
        finally:
            self._paused = paused


def _principal(output: Any) -> Data | None:
    return next((t for t in tensors(output) if is_real(t) and storage(t).ndim), None)


def _are_alike(a: Any, b: Any = None, *more: Any) -> bool:
    both = isinstance(a, Tensor) and isinstance(b, Tensor) and not more
    return both and a.is_floating_point() and not a.is_nested and a.shape == b.shape
