"""Prove that a loader gives its rows in the order of its data, as a separate `y` needs.

Each check returns the reason why it could not, or nothing.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, pairwise
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, RandomSampler

from bettilens.capturing.arguments import Parser
from bettilens.capturing.batches import Batch, may_be_time_first, unpack

_COLLATED = 8
_SHUFFLES = "the loader shuffles"


def loader_disorder(parser: Parser, loader: DataLoader, usual: bool) -> str:
    """Check what picks a loader's samples, and what collates them unless that is the `usual`."""
    if isinstance(loader.dataset, IterableDataset):
        return "the loader's workers take turns to read its data" if loader.num_workers > 1 else ""
    batched = loader.batch_sampler is not None
    sampler = loader.batch_sampler if batched else loader.sampler
    inner = getattr(sampler, "sampler", sampler)
    if isinstance(inner, RandomSampler) or iter(sampler) is sampler:  # type: ignore[arg-type]
        return _SHUFFLES
    # Twice, as some samplers keep the order for one epoch only.
    first, second = ([i for part in sampler for i in np.ravel(part).tolist()] for _ in range(2))  # type: ignore[union-attr]
    rising = all(isinstance(b, Integral) and a < b for a, b in pairwise(first))
    # Labels for a list of some of the samples can only be in the order of that list.
    chosen = isinstance(inner, list | range) and len(first) < len(loader.dataset)  # type: ignore[arg-type]
    if first != second or not (rising or chosen):
        return _SHUFFLES
    if not batched or usual or loader.batch_size == 1:
        return ""
    spread = first[:: max(1, len(first) // _COLLATED)][:_COLLATED]
    return "" if _keeps_order(parser, loader, spread) else "the loader's collate_fn reorders rows"


def _keeps_order(parser: Parser, loader: DataLoader, indices: list[Any]) -> bool:
    """Whether samples that are collated backwards come out backwards."""
    forwards, backwards = (
        parser.item(loader.collate_fn([loader.dataset[i] for i in order]))
        for order in (indices, indices[::-1])
    )
    for axis in (0, 1) if may_be_time_first(forwards.main) and not forwards.size else (0,):
        these, those = (_rows(replace(batch, axis=axis)) for batch in (forwards, backwards))
        if len(these) == len(those) == len(indices):
            gaps = np.array([[_gap(a, b) for b in reversed(those)] for a in these])
            if (gaps.diagonal() <= gaps.min(1)).all() and np.isfinite(gaps.diagonal()).all():
                return True
    return False


def stream_disorder(parser: Parser, items: Iterable[Any]) -> str:
    """Check that a stream starts alike each time. One that can be read only once passes."""
    starts = [[parser.item(item) for item in islice(items, 1)] for _ in range(2)]
    for first, second in zip(*starts, strict=False):
        if _gap(unpack(first.main), unpack(second.main)):
            return "x gives other rows each time it is read"
    return ""


def _rows(batch: Batch) -> list[Tensor]:
    return [unpack(batch.take([row]).main) for row in range(min(len(batch), _COLLATED + 1))]


def _gap(a: Tensor, b: Tensor) -> float:
    """How unlike two tensors are: a collator may add noise, or mask some tokens."""
    if a.shape != b.shape:
        return np.inf
    return float((a - b).abs().nansum() if torch.is_floating_point(a) else (a != b).sum())
