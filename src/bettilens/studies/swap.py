"""Put another activation into a copy of a model."""

import copy
import inspect
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from torch import nn

from bettilens._util.activations import HIDDEN
from bettilens._util.errors import unknown_name
from bettilens._util.names import matches
from bettilens.capturing.state import placement, unwrap

Activation = nn.Module | Callable[[], nn.Module]
Which = str | type[nn.Module]

_LIBRARIES = ("torch.nn.modules.activation", "transformers.activations")
_NOT_ELEMENTWISE = (
    nn.GLU,
    nn.LogSoftmax,
    nn.MultiheadAttention,
    nn.Softmax,
    nn.Softmax2d,
    nn.Softmin,
)
_GATES = (nn.Sigmoid, nn.Hardsigmoid, nn.LogSigmoid)
_FUNCTIONS = HIDDEN | {f"{name}_" for name in HIDDEN}


def swap_activation(
    model: nn.Module, activation: Activation, replace: Which | list[Which] | None = None
) -> nn.Module:
    """A copy of a model with other activations, and the same weights. The model is not changed.

    Args:
        model: Any module whose activations are attributes. A call such as `F.relu(x)` written
            out in `forward` cannot be swapped.
        activation: A class such as `nn.Tanh`, a function that makes a module, or a module to
            copy. Each activation becomes its own, with its own parameters.
        replace: Types, names or globs of what to replace. By default every elementwise
            activation, but sigmoids only if there is no other kind, since they are usually gates,
            and never a sigmoid that ends the model.

    Raises:
        ValueError: If there is nothing to replace.
    """
    make = as_factory(activation)
    swapped = copy.deepcopy(unwrap(model))
    children = dict(_children(swapped))
    chosen = _usual(children) if replace is None else _asked(children, replace)
    inline = _inline_calls(swapped, [children[name] for name in chosen])
    if not chosen:
        raise ValueError(
            f"nothing was swapped: {type(swapped).__name__} has no activation module"
            f"{f', and {inline}' if inline else ''}. Make each activation an attribute, as in "
            "self.act = nn.ReLU(), or name your own type with replace="
        )
    if inline and replace is None:
        warnings.warn(f"not every activation was swapped: {inline}", stacklevel=2)

    owners = {name: swapped.get_submodule(name.rpartition(".")[0]) for name in chosen}
    for name, owner in owners.items():
        device, dtype = placement(owner if any(True for _ in owner.parameters()) else swapped)
        new = make().to(device=device, dtype=dtype).train(owner.training)
        setattr(owner, name.rpartition(".")[2], new)
        if isinstance(owner, nn.TransformerEncoderLayer):
            owner.activation_relu_or_gelu = 0  # or its fused path would keep the old activation
    for module in swapped.modules():
        if isinstance(module, nn.TransformerEncoder):
            module.use_nested_tensor &= all(
                getattr(layer, "activation_relu_or_gelu", 0) for layer in module.layers
            )
    return swapped


def as_factory(activation: Activation) -> Callable[[], nn.Module]:
    """A function that makes a fresh module each time."""

    def make() -> nn.Module:
        made = copy.deepcopy(activation) if isinstance(activation, nn.Module) else activation()
        if not isinstance(made, nn.Module):
            raise TypeError(f"{activation!r} must make a module, not a {type(made).__name__}")
        return made

    plain_function = inspect.isbuiltin(activation) or _is_function(activation)
    if plain_function or not callable(activation):
        raise TypeError(
            f"an activation is a module or makes one, as nn.Tanh does; got {activation!r}"
        )
    return make


def _children(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every child, also one that is registered twice, and every activation function kept as an
    attribute. What is inside an activation is part of it."""
    functions = {key: value for key, value in vars(module).items() if _is_function(value)}
    for key, value in (module._modules | functions).items():
        if value is not None:
            yield prefix + key, value
        if isinstance(value, nn.Module) and not _is_activation(value):
            yield from _children(value, f"{prefix}{key}.")


def _is_function(value: Any) -> bool:
    return inspect.isroutine(value) and getattr(value, "__name__", "") in _FUNCTIONS


def _is_activation(value: Any) -> bool:
    homes = [base.__module__ for base in type(value).__mro__]
    known = any(home in _LIBRARIES or home.startswith("bettilens.nn.") for home in homes)
    return _is_function(value) or (known and not isinstance(value, _NOT_ELEMENTWISE))


def _usual(children: dict[str, Any]) -> list[str]:
    names = [name for name, value in children.items() if _is_activation(value)]
    others = [name for name in names if not isinstance(children[name], _GATES)]
    last = next(reversed(children), None)
    return others or [name for name in names if name != last or len(children) == 1]


def _asked(children: dict[str, Any], replace: Which | list[Which]) -> list[str]:
    chosen = []
    for which in replace if isinstance(replace, list | tuple) else [replace]:
        if isinstance(which, str):
            # A glob picks activations only; anything else must be named outright.
            found = matches(which, children, [n for n in children if _is_activation(children[n])])
            cause = unknown_name("activation", which, children)
        else:
            found = [name for name, value in children.items() if isinstance(value, which)]
            cause = f"the model has no {which.__name__}"
        if not found:
            raise ValueError(f"nothing was swapped: {cause}")
        chosen += found
    return list(dict.fromkeys(chosen))


def _inline_calls(model: nn.Module, replaced: list[Any]) -> str:
    """Words for the first activation function that some `forward` calls directly, if any."""
    inside = {part for old in replaced if isinstance(old, nn.Module) for part in old.modules()}
    for module in model.modules():
        code = getattr(inspect.unwrap(module.forward), "__code__", None)
        if code is not None and module not in inside and not _is_activation(module):
            for name in code.co_names:
                if name in _FUNCTIONS - {"threshold"} and not hasattr(module, name):
                    return f"{type(module).__name__}.forward calls {name} as a function"
    return ""
