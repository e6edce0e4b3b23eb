"""Borrow a model for evaluation, and give it back exactly as it was."""

import os
import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from threading import RLock

import numpy as np
import torch
from torch import nn
from torch.nn.parameter import is_lazy

from bettilens.capturing.snapshot import Snapshot

_turn = RLock()


def _renew_lock() -> None:
    global _turn
    _turn = RLock()


if hasattr(os, "register_at_fork"):  # A fork has none of the threads that could release the lock.
    os.register_at_fork(after_in_child=_renew_lock)


def _wrapped(module: nn.Module) -> nn.Module | None:
    """The module inside a parallel or compiled wrapper."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return module.module
    return getattr(module, "_orig_mod", None)


def unwrap(model: nn.Module) -> nn.Module:
    """The model without `torch.compile`, `DataParallel` or `DistributedDataParallel` around it."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    while (inner := _wrapped(model)) is not None:
        model = inner
    return model


def named_modules(model: nn.Module) -> dict[str, nn.Module]:
    """As `model.named_modules()` would be if there were no wrapper at any depth."""
    found: dict[int, tuple[str, nn.Module]] = {}

    def visit(name: str, module: nn.Module) -> None:
        module = unwrap(module)
        if id(module) not in found:
            found[id(module)] = name, module
            for key, child in module.named_children():
                visit(f"{name}.{key}" if name else key, child)

    visit("", model)
    return dict(found.values())


def is_quantized(module: nn.Module) -> bool:
    """Whether this is one of torch's modules with integer weights."""
    home = type(module).__module__
    return home.startswith("torch.ao.nn.") and ".quantized." in home


def placement(model: nn.Module) -> tuple[torch.device | None, torch.dtype | None]:
    """The device and float type that the model's input must have, where it has weights."""
    weights = list(chain(model.parameters(), model.buffers()))
    # A matrix decides: scales and norms often stay in float32 in a half-precision model.
    floats = sorted(
        (w for w in weights if w.is_floating_point()), key=lambda w: not is_lazy(w) and w.ndim < 2
    )
    device = next((w.device for w in weights if not w.is_meta), None)
    if floats:
        return device, floats[0].dtype
    return device, torch.float32 if any(map(is_quantized, model.modules())) else None


@contextmanager
def random_state_kept(
    generators: Iterable[torch.Generator] = (), devices: Iterable[torch.device] = ()
) -> Iterator[None]:
    """Put back the state of Python's, numpy's and torch's generators."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        for generator in (torch.default_generator, *generators):
            stack.callback(generator.set_state, generator.get_state())
        for device in devices:
            if device.type not in ("cpu", "meta"):
                backend = torch.get_device_module(device.type)
                stack.callback(backend.set_rng_state, backend.get_rng_state(device), device)
        yield


@contextmanager
def exclusively() -> Iterator[None]:
    """Take turns with other threads, which may share the model and do share the generators."""
    with _turn:
        yield


@contextmanager
def borrowed(model: nn.Module, generators: Iterable[torch.Generator] = ()) -> Iterator[Snapshot]:
    """Run eagerly in eval mode without gradients, and undo all that happens to the model.

    A `Watcher` guards the weights during its passes. Around any other pass, enter the snapshot.
    """
    with exclusively(), ExitStack() as stack:
        devices = {weight.device for weight in chain(model.parameters(), model.buffers())}
        held = (value for module in model.modules() for value in vars(module).values())
        own = [value for value in held if isinstance(value, torch.Generator)]
        stack.enter_context(random_state_kept([*generators, *own], devices))
        # Inference tensors have no version counter, by which writes in place are seen.
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.no_grad())
        # Weights cast without gradients must not reach the cache of a surrounding autocast.
        stack.callback(torch.set_autocast_cache_enabled, torch.is_autocast_cache_enabled())
        torch.set_autocast_cache_enabled(False)
        if "torch._dynamo" in sys.modules:  # Otherwise nothing is compiled, and it loads slowly.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        snapshot = Snapshot(model)
        stack.callback(snapshot.restore)
        # A frozen TorchScript module has no mode. Lazy and scripted ones are in no snapshot.
        modes = [module for module in model.modules() if hasattr(module, "training")]
        for module in modes:
            stack.callback(_set_mode, module, module.training)
        # An exported model has its mode built in, and refuses.
        with snapshot, suppress(NotImplementedError, AttributeError):
            model.eval()
        for module in modes:
            _set_mode(module, False)
            if (inner := _wrapped(module)) is not None:
                vars(module)["forward"] = inner.__call__
        yield snapshot


def _set_mode(module: nn.Module, training: bool) -> None:
    if module.training != training:
        module.training = training
