"""See every module call and functional activation of one forward pass."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Literal, NamedTuple

from torch import nn
from torch.overrides import TorchFunctionMode

from bettilens.capturing.batches import Batch, Data, is_real, storage, tensors
from bettilens.capturing.inputs import signature

ACTIVATIONS = frozenset(
    """abs celu clamp clamp_min clip cos elu gelu glu hardshrink hardsigmoid hardswish hardtanh
    leaky_relu log_sigmoid log_softmax mish prelu relu relu6 rrelu selu sigmoid sign silu sin
    softmax softmin softplus softshrink softsign tanh tanhshrink threshold""".split()  # noqa: SIM905
)
_LOOKUPS = frozenset({"embedding", "embedding_bag", "one_hot"})
OUTPUT = -1


class Call(NamedTuple):
    """One call in a forward pass; `number` counts the earlier calls of the same name."""

    name: str
    kind: Literal["module", "function", "lookup"]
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
    return all(name == "parametrizations" for name, _ in module.named_children())


def _is_one_step(name: str, module: nn.Module) -> bool:
    """Whether the functions that a module calls are its own workings, as in `nn.ReLU`."""
    if not is_leaf(module):
        return False
    if type(module).__module__.startswith(("torch.nn.", "bettilens.nn")):
        return True
    return bool(name) and all(weight.ndim < 2 for weight in module.parameters())


class Watcher(TorchFunctionMode):
    """Runs a model once and tells a subclass what happens.

    While a function mode is active, torch's transformer layers leave their fused path, which would
    call no hooks and return nested tensors.
    """

    def __init__(self, modules: dict[str, nn.Module]) -> None:
        super().__init__()
        self.modules = modules
        self.open: list[Call] = []
        self._counts: Counter[tuple[str, str]] = Counter()
        self._paused = False

    def entered(self, call: Call, module: nn.Module, arguments: dict[str, Any]) -> None:
        """A call is about to run."""

    def left(self, call: Call, output: Data | None) -> None:
        """A call has returned; `output` is the first tensor of coordinates that it gave."""

    def operated(self, name: str, arguments: Any, result: Any) -> None:
        """A torch function has returned."""

    def watch(self, batch: Batch) -> None:
        """Run the model on one batch. No hook outlives the call."""
        self._counts.clear()
        with ExitStack() as stack:
            for name, module in self.modules.items():
                # Through the base class, as TorchScript modules refuse these methods.
                before = partial(self._before, name)
                stack.enter_context(
                    nn.Module.register_forward_pre_hook(module, before, with_kwargs=True)
                )
                stack.enter_context(nn.Module.register_forward_hook(module, self._after))
            stack.enter_context(self)
            batch.run(self.modules[""])

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._paused or not self.open:
            return func(*args, **kwargs)
        name = getattr(func, "__name__", "").partition(".")[0].strip("_")
        scope = self.open[-1].name
        call = None
        if name in _LOOKUPS:
            call = self._next(name, "lookup")
        elif name in ACTIVATIONS and not _is_one_step(scope, self.modules[scope]):
            call = self._next(f"{scope}.{name}" if scope else name, "function")
        if call:
            self.entered(call, Functional(name), {"": args, **kwargs})
        result = func(*args, **kwargs)
        self.operated(name, (args, kwargs), result)
        if call:
            self.left(call, result if call.kind == "lookup" else _principal(result))
        return result

    def _next(self, name: str, kind: Literal["module", "function", "lookup"]) -> Call:
        self._counts[name, kind] += 1
        return Call(name, kind, self._counts[name, kind] - 1)

    def _before(self, name: str, module: nn.Module, args: Any, kwargs: Any) -> None:
        with self._pause():
            self.open.append(self._next(name, "module"))
            self.entered(self.open[-1], module, signature(module).name(args) | kwargs)

    def _after(self, module: nn.Module, args: Any, output: Any) -> None:
        with self._pause():
            while self.modules[self.open[-1].name] is not module:  # The model caught an error.
                self.open.pop()
            self.left(self.open[-1], _principal(output))
            self.open.pop()

    @contextmanager
    def _pause(self) -> Iterator[None]:
        paused, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = paused


def _principal(output: Any) -> Data | None:
    return next((t for t in tensors(output) if is_real(t) and storage(t).ndim), None)
