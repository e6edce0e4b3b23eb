"""Read whatever a user calls `x` as batches of arguments for a model."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate

from bettilens.capturing import graphs
from bettilens.capturing.arguments import Parser, as_samples
from bettilens.capturing.batches import (
    Batch,
    Data,
    Samples,
    is_graph,
    may_be_time_first,
    tensors,
    unpack,
)
from bettilens.capturing.order import loader_disorder, stream_disorder
from bettilens.capturing.state import exclusively, random_state_kept, unwrap

_DATASET_BATCH = 64


@dataclass(frozen=True)
class Source:
    """The rows to send through a model.

    Attributes:
        batches: The batches, in order. A loader's can be read only once.
        rows: How many rows to expect, if that is known.
        streamed: Whether the batches were formed by the user, and so may differ in length.
        sizes: The numbers of rows that there can turn out to be; empty if any.
        generators: Random generators that reading the batches draws from.
        check_before: Gives the reason, if any, why the order of the rows cannot be known.
        check_after: The same, but reads from `x`, and so must wait until the batches are read.
    """

    batches: Iterable[Batch]
    rows: int | None = None
    streamed: bool = False
    sizes: tuple[int, ...] = ()
    generators: tuple[torch.Generator, ...] = ()
    check_before: Callable[[], str] | None = None
    check_after: Callable[[], str] | None = None

    def aligned(self, name: str, count: int | None, items: str) -> "Source":
        """These rows, once they are shown to match a separate argument of `count` items."""
        self._check_order(name, self.check_before)
        if self.sizes and count is not None and count not in self.sizes:
            raise ValueError(f"x has {self.sizes[0]} rows, but there are {count} {items}")

        def batches() -> Iterator[Batch]:
            yield from self.batches
            self._check_order(name, self.check_after)

        checked = list(batches()) if isinstance(self.batches, list) else batches()
        return replace(self, batches=checked, check_before=None, check_after=None)

    def _check_order(self, name: str, check: Callable[[], str] | None) -> None:
        if check is None:
            return
        with exclusively(), random_state_kept(self.generators):
            reason = check()
        if reason:
            way = "let the loader yield the labels, or" if name == "y" else "make it"
            raise ValueError(
                f"{reason}, so {name} would not line up with its rows; {way} keep the order fixed"
            )

    def frozen(self) -> "Source":
        """A private copy of the rows as they are now, which can be read again and again."""
        with exclusively(), random_state_kept(self.generators):
            return replace(self, batches=[batch.map(_copied) for batch in self.batches])


def _copied(name: str, leaf: Any) -> Any:
    if isinstance(leaf, Samples):
        return Samples([item.clone() for item in leaf.items])
    return leaf.clone() if isinstance(leaf, Tensor) else leaf


def read(model: nn.Module, x: Any) -> Source:
    """Work out what kind of input `x` is. Nothing is drawn from a loader yet."""
    if isinstance(x, Source):
        return x
    parser = Parser.of(unwrap(model))
    if isinstance(x, Dataset) or (isinstance(x, list) and x and _is_one_graph(x[0])):
        x = DataLoader(x, batch_size=_DATASET_BATCH, collate_fn=_collate)  # type: ignore[arg-type]
    if isinstance(x, DataLoader):
        return _from_loader(parser, x)
    if isinstance(x, str | bytes) or not isinstance(x, Iterable):
        raise TypeError(
            "x must be a tensor, an array, a tuple or dict of them, or a DataLoader, "
            f"not {type(x).__name__}"
        )
    x = _from_list(x) if isinstance(x, list) else x
    if isinstance(x, Data | Samples) or is_graph(x) or hasattr(x, "__array__"):
        batch = parser.arguments([x])
    elif isinstance(x, Mapping):
        batch = parser.mapping(x)
    elif isinstance(x, tuple):
        batch = parser.arguments(x)
    else:
        again = None if isinstance(x, list | Iterator) else partial(stream_disorder, parser, x)
        return Source(parser.stream(x), streamed=True, check_after=again)
    if batch.size is not None:
        return Source([batch], sizes=(batch.size,))
    shape = unpack(batch.main).shape
    return Source([batch], sizes=tuple(shape[: 2 if may_be_time_first(batch.main) else 1]))


def _is_one_graph(value: Any) -> bool:
    return is_graph(value) and not hasattr(value, "num_graphs")


def _collate(samples: list[Any]) -> Any:
    return graphs.collate(samples) if is_graph(samples[0]) else default_collate(samples)


def _from_list(x: list[Any]) -> Any:
    """A list of samples as that, and a list of batches as it is."""
    first = x[0] if x else None
    if isinstance(first, str):
        raise TypeError("x is a list of str: put text through the model's tokenizer")
    if type(first).__module__.startswith("PIL."):
        raise TypeError(
            "x is a list of PIL images: put them through the model's image processor or transform"
        )
    if isinstance(first, Tensor | np.ndarray) and first.ndim:
        return as_samples(x)
    return x if tensors(first) and not isinstance(first, Tensor) else np.asarray(x)


def _from_loader(parser: Parser, loader: DataLoader) -> Source:
    # With persistent workers a loader has a single iterator, which training may be using.
    loader = copy.copy(loader)
    loader._iterator, loader.in_order = None, True
    sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
    owners = (loader, sampler, loader.batch_sampler)
    generators = (getattr(owner, "generator", None) for owner in owners)
    indexed = not isinstance(loader.dataset, IterableDataset)
    rows = len(sampler) if indexed and isinstance(sampler, Sized) else None
    if rows and loader.drop_last and loader.batch_size:
        rows -= rows % loader.batch_size
    usual = loader.collate_fn in (default_collate, _collate)
    return Source(
        parser.stream(loader),
        rows=rows,
        sizes=(rows,) if rows and usual and loader.batch_size else (),
        streamed=True,
        generators=tuple(g for g in generators if isinstance(g, torch.Generator)),
        check_before=partial(loader_disorder, parser, loader, usual),
        check_after=None if indexed else partial(stream_disorder, parser, loader),
    )
