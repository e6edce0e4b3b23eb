"""What a model accepts."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import nn


@dataclass(frozen=True)
class Signature:
    """What a `forward` accepts."""

    positional: tuple[str, ...] = ()
    names: frozenset[str] = frozenset()
    required: int = 1
    any_positional: bool = True
    any_keyword: bool = True

    @property
    def first(self) -> str:
        """The name of the first parameter."""
        return self.positional[0] if self.positional else ""

    def name(self, args: Iterable[Any]) -> dict[str, Any]:
        """Positional arguments under the names of their parameters."""
        known = self.positional
        return {known[i] if i < len(known) else f"*{i}": arg for i, arg in enumerate(args)}


def signature(module: nn.Module) -> Signature:
    """What this module's `forward` accepts."""
    if isinstance(module, torch.jit.ScriptModule):
        return Signature()
    return _signature(type(module).forward)


@lru_cache(maxsize=256)
def _signature(forward: Any) -> Signature:
    parameters = list(inspect.signature(forward).parameters.values())
    kinds = {p.kind for p in parameters}
    positional = [p for p in parameters[1:] if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return Signature(
        positional=tuple(p.name for p in positional),
        names=frozenset(p.name for p in parameters),
        required=max(1, sum(p.default is p.empty for p in positional)),
        any_positional=inspect.Parameter.VAR_POSITIONAL in kinds,
        any_keyword=inspect.Parameter.VAR_KEYWORD in kinds,
    )


def encoder_decoder_config(model: nn.Module) -> Any:
    """The configuration of the `transformers` encoder-decoder in a model, if there is one."""
    for module in model.modules():
        if "decoder_input_ids" in signature(module).names and hasattr(module, "config"):
            return module.config
    return None
