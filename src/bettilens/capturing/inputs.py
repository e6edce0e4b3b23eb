"""Read whatever a user calls `x` as batches of arguments for a model."""

import copy
import inspect
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import (
    DataLoader,
    Dataset,
    IterableDataset,
    SequentialSampler,
    default_collate,
)

from bettilens._util.names import label_names
from bettilens.capturing.batches import (
    Batch,
    Data,
    map_leaves,
    may_be_time_first,
    storage,
    tensors,
    unpack,
)
from bettilens.capturing.state import random_state_kept, unwrap

_DATASET_BATCH = 64


@dataclass(frozen=True)
class Signature:
    """What a `forward` accepts."""

    positional: tuple[str, ...] = ()
    names: frozenset[str] = frozenset()
    required: int = 1
    any_positional: bool = True
    any_keyword: bool = True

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


@dataclass(frozen=True)
class Source:
    """The rows to send through a model.

    Attributes:
        batches: The batches, in order. A loader's can be read only once.
        rows: How many rows to expect, if that is known.
        streamed: Whether the batches were formed by the user, and so may differ in length.
        sizes: The numbers of rows that there can turn out to be; empty if any.
        shuffled: Whether the rows come in an order that the user cannot know.
        generators: Random generators that reading the batches draws from.
    """

    batches: Iterable[Batch]
    rows: int | None = None
    streamed: bool = False
    sizes: tuple[int, ...] = ()
    shuffled: bool = False
    generators: tuple[torch.Generator, ...] = ()

    def check_aligned(self, name: str, count: int | None, items: str) -> None:
        """Refuse a separate argument, of `count` items if known, that cannot match these rows."""
        if self.shuffled:
            raise ValueError(
                f"the loader shuffles, so {name} would not line up with its rows; "
                "let the loader yield the labels, or turn shuffling off"
            )
        if self.sizes and count is not None and count not in self.sizes:
            raise ValueError(f"x has {self.sizes[0]} rows, but there are {count} {items}")

    def frozen(self) -> "Source":
        """A private copy of the rows as they are now, which can be read again and again."""
        with random_state_kept(self.generators):
            batches = [batch.map(_copied) for batch in self.batches]
        return replace(self, batches=batches, generators=())


def _copied(name: str, leaf: Any) -> Any:
    return leaf.clone() if isinstance(leaf, Tensor) else leaf


def read(model: nn.Module, x: Any) -> Source:
    """Work out what kind of input `x` is. Nothing is drawn from a loader yet."""
    if isinstance(x, Source):
        return x
    accepts = signature(unwrap(model))
    if isinstance(x, Dataset):
        x = DataLoader(x, batch_size=_DATASET_BATCH)
    if isinstance(x, DataLoader):
        return _from_loader(accepts, x)
    if isinstance(x, str | bytes) or not isinstance(x, Iterable):
        raise TypeError(
            "x must be a tensor, an array, a tuple or dict of them, or a DataLoader, "
            f"not {type(x).__name__}"
        )
    if isinstance(x, list):
        if x and isinstance(x[0], Tensor | str):
            raise TypeError(
                f"x is a list of {type(x[0]).__name__}: stack samples into one tensor, give "
                "several arguments as a tuple, and put text through the model's tokenizer"
            )
        if not x or not tensors(x[0]):
            x = np.asarray(x)
    if isinstance(x, Mapping):
        batch = _from_mapping(accepts, x)
    elif isinstance(x, Data) or hasattr(x, "__array__"):
        batch = _from_arguments(accepts, [x])
    elif isinstance(x, tuple):
        batch = _from_arguments(accepts, x)
    else:
        return Source(_stream(accepts, x), streamed=True)
    shape = unpack(batch.main).shape
    return Source([batch], sizes=tuple(shape[: 2 if may_be_time_first(batch.main) else 1]))


def _from_loader(accepts: Signature, loader: DataLoader) -> Source:
    # With persistent workers a loader has a single iterator, which training may be using.
    loader = copy.copy(loader)
    loader._iterator = None
    sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
    owners = (loader, sampler, loader.batch_sampler)
    generators = (getattr(owner, "generator", None) for owner in owners)
    indexed = not isinstance(loader.dataset, IterableDataset)
    ordered = isinstance(sampler, SequentialSampler | range | list)
    rows = len(sampler) if indexed and isinstance(sampler, Sized) else None
    if rows and loader.drop_last and loader.batch_size:
        rows -= rows % loader.batch_size
    return Source(
        _stream(accepts, loader),
        rows=rows,
        sizes=(rows,) if rows and loader.collate_fn is default_collate else (),
        streamed=True,
        shuffled=indexed and not ordered and getattr(sampler, "shuffle", True),
        generators=tuple(g for g in generators if isinstance(g, torch.Generator)),
    )


def _stream(accepts: Signature, items: Iterable[Any]) -> Iterator[Batch]:
    for item in items:
        yield _from_item(accepts, item)


def _from_item(accepts: Signature, item: Any) -> Batch:
    """One batch of a loader: the model's arguments, and then perhaps the labels."""
    parts = [item] if isinstance(item, Data) or not isinstance(item, tuple | list) else list(item)
    if isinstance(parts[0], Mapping):
        count, batch = 1, _from_mapping(accepts, parts[0], drop_unknown=True)
    elif isinstance(parts[0], tuple | list) and len(parts[0]) == accepts.required > 1:
        count, batch = 1, _from_arguments(accepts, parts[0])
    else:
        most = len(accepts.positional) or len(parts)
        count = max(accepts.required, min(len(parts) - 1, most))
        batch = _from_arguments(accepts, parts[:count])
    return _with_labels(batch, parts[count]) if count < len(parts) else batch


def _from_arguments(accepts: Signature, args: Iterable[Any]) -> Batch:
    arguments = accepts.name(args)
    return Batch(map_leaves(_as_tensor, arguments), len(arguments))


def _from_mapping(accepts: Signature, item: Mapping, drop_unknown: bool = False) -> Batch:
    needed = accepts.positional[: accepts.required]
    key = next((key for key in label_names(item) if key not in needed), None)
    data = {name: _from_nested_list(value) for name, value in item.items() if name != key}
    data = map_leaves(_as_tensor, data)
    if accepts.any_keyword or accepts.names & data.keys():
        if drop_unknown and not accepts.any_keyword:
            data = {name: value for name, value in data.items() if name in accepts.names}
        batch = Batch(data, 0)
    else:
        # No key is a parameter: forward takes either the dict itself or the one tensor in it.
        found = tensors(data)
        whole = len(found) != 1 or needed == ("batch",)
        batch = _from_arguments(accepts, [data] if whole else found)
    if key is None:
        return batch
    labels = _from_nested_list(item[key])
    return _with_labels(batch, torch.tensor(labels) if labels is not item[key] else labels)


def _from_nested_list(value: Any) -> Any:
    """Tokenizers give lists of lists unless they are asked for tensors."""
    nested = isinstance(value, list) and value and isinstance(value[0], list)
    if not nested or not all(isinstance(item, int | float) for item in value[0]):
        return value
    if len({len(row) for row in value}) > 1:
        raise ValueError("the rows of x differ in length: pad them, and give the attention mask")
    return np.asarray(value)


def _as_tensor(name: str, value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.detach()
    if not hasattr(value, "__array__") or np.isscalar(value):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"x must hold numbers, but {name!r} has dtype {array.dtype}")
    # torch takes neither negative strides, nor read-only memory, nor foreign byte order.
    return torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W"]))


def _with_labels(batch: Batch, labels: Any) -> Batch:
    if isinstance(labels, Tensor):
        main = storage(batch.main)
        if labels.ndim == 2 and not labels.is_floating_point():
            batch = replace(batch, token_labels=labels.numpy(force=True))
        if labels.ndim > 2 or (labels.ndim == 2 and _is_per_position(labels, main)):
            return batch
        labels = (labels.float() if labels.dtype == torch.bfloat16 else labels).numpy(force=True)
    elif tensors(labels):
        return batch
    return replace(batch, labels=np.array(labels))


def _is_per_position(labels: Tensor, main: Tensor) -> bool:
    """Whether these are the targets of a language model or an autoencoder, and no classes."""
    one_hot = ((labels == 0) | (labels == 1)).all() and (labels.sum(1) == 1).all()
    tokens = not main.is_floating_point()
    return labels.size(1) > 1 and not one_hot and (tokens or labels.shape == main.shape[:2])
