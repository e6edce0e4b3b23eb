"""The arguments of one forward pass, and how to take rows from them."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

Data = Tensor | PackedSequence

LENGTHS = re.compile(r"(^|_)(lens?|lengths?)$")
_AUXILIARY = re.compile(rf"mask|position|token_type|^hx$|{LENGTHS.pattern}")
# Square matrices over positions. Their size can equal the number of rows by chance.
_SHARED = {"src_mask", "tgt_mask", "memory_mask", "attn_mask", "causal_mask"}


class Samples:
    """A tensor for each sample, as in a list of images. They may differ in size."""

    def __init__(self, items: Sequence[Tensor]) -> None:
        self.items = list(items)


def is_graph(value: Any) -> bool:
    """Whether this is a graph, or a batch of graphs, from PyTorch Geometric."""
    return hasattr(type(value), "node_stores")


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Everything inside nested containers, each under the nearest key above it."""
    if isinstance(value, Data | Samples) or _is_flat_list(value):
        yield name, value
    elif is_graph(value):
        for store in value.stores:
            yield from leaves(store)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, str(key))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from leaves(item, name)
    elif is_dataclass(value) and not isinstance(value, type):
        for field in fields(value):
            yield from leaves(getattr(value, field.name, None), field.name)


def map_leaves(visit: Callable[[str, Any], Any], value: Any, name: str = "") -> Any:
    """The same nested containers, with `visit(name, leaf)` in place of each leaf."""
    if is_graph(value):
        value = copy.copy(value)
        for store in value.stores:
            store.update(map_leaves(visit, store))
        return value
    if is_dataclass(value) and not isinstance(value, type | Mapping) and tensors(value):
        value = copy.copy(value)
        for field in fields(value):
            item = map_leaves(visit, getattr(value, field.name, None), field.name)
            object.__setattr__(value, field.name, item)
        return value
    if isinstance(value, Mapping):
        return {key: map_leaves(visit, item, str(key)) for key, item in value.items()}
    if isinstance(value, tuple | list) and not (isinstance(value, Data) or _is_flat_list(value)):
        items = [map_leaves(visit, item, name) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return visit(name, value)


def _is_flat_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], int | float | str)


def tensors(value: Any) -> list[Data]:
    """The tensors and packed sequences inside nested containers."""
    return [leaf for _, leaf in leaves(value) if isinstance(leaf, Data)]


def storage(value: Data) -> Tensor:
    """The tensor that holds the numbers."""
    return value.data if isinstance(value, PackedSequence) else value


def unpack(value: Data) -> Tensor:
    """A plain tensor. Packed sequences come padded, with samples first, and quantized as floats."""
    if isinstance(value, PackedSequence):
        return pad_packed_sequence(value, batch_first=True)[0]
    return value.dequantize() if value.is_quantized else value


def is_real(value: Data) -> bool:
    """Whether this holds coordinates, as opposed to indices or flags."""
    tensor = storage(value)
    return tensor.is_floating_point() or tensor.is_complex() or tensor.is_quantized


def may_be_time_first(value: Data) -> bool:
    """Whether this has axes enough to be a batch of sequences."""
    return isinstance(value, Tensor) and value.ndim >= (3 if is_real(value) else 2)


@dataclass(frozen=True)
class Batch:
    """The arguments of one call of a model.

    Attributes:
        arguments: Every argument under its parameter's name, the positional ones first.
        positional: How many arguments go by position.
        labels: The labels that came with the rows.
        token_labels: Labels that came with each position of each row, padding included.
        axis: The axis of the main argument that holds the samples.
        size: The number of samples, where no axis shows it.
    """

    arguments: dict[str, Any]
    positional: int
    labels: np.ndarray | None = None
    token_labels: np.ndarray | None = None
    axis: int = 0
    size: int | None = None

    def is_auxiliary(self, name: str) -> bool:
        """Whether an argument of this name says how to read the data, and is no data itself."""
        return _AUXILIARY.search(name) is not None

    @property
    def segments(self) -> dict[str, Tensor]:
        """For parts that samples lay end to end, such as nodes, how many each sample has."""
        return {}

    @property
    def lists(self) -> list[Samples]:
        """The arguments that are lists of samples."""
        return [leaf for _, leaf in leaves(self.arguments) if isinstance(leaf, Samples)]

    @property
    def main(self) -> Data:
        """The first argument that is data."""
        found = [
            (name, leaf.items[0] if isinstance(leaf, Samples) else leaf)
            for name, leaf in leaves(self.arguments)
            if isinstance(leaf, Samples) or (isinstance(leaf, Data) and storage(leaf).ndim)
        ]
        if not found:
            raise TypeError("x holds no tensor or array with a row for each sample")
        name, main = min(found, key=lambda item: self.is_auxiliary(item[0]))
        if storage(main).layout != torch.strided or storage(main).is_nested:
            raise TypeError(f"{name!r} is a sparse or nested tensor; give it dense and padded")
        return main

    def __len__(self) -> int:
        if self.size is not None:
            return self.size
        main = self.main
        return (
            int(main.batch_sizes[0]) if isinstance(main, PackedSequence) else main.size(self.axis)
        )

    def sample_axis(self, name: str, tensor: Tensor) -> int | None:
        """The axis of an argument that holds the samples; None if all samples share it."""
        shared = name in _SHARED or (name == "mask" and "src" in self.arguments)
        if shared and tensor.ndim == 2 and tensor.size(0) == tensor.size(1):
            return None
        if name == "hx" and tensor.ndim == 3:
            return 1
        axes = [0] if "mask" in name else [self.axis, 0, *([1] if tensor.ndim == 3 else [])]
        rows = len(self)
        return next((a for a in axes if a < tensor.ndim and tensor.size(a) == rows), None)

    def map(self, visit: Callable[[str, Any], Any]) -> "Batch":
        """The batch with `visit(name, leaf)` in place of each argument."""
        return replace(self, arguments=map_leaves(visit, self.arguments))

    def take(self, rows: Sequence[int] | np.ndarray) -> "Batch":
        """A copy of these rows, which the model is free to overwrite."""
        index, count = torch.as_tensor(rows), len(self)

        def pick(name: str, leaf: Any) -> Any:
            if isinstance(leaf, Samples):
                return Samples([leaf.items[row].clone() for row in rows])
            if isinstance(leaf, PackedSequence):
                padded, lengths = pad_packed_sequence(leaf, batch_first=True)
                return pack_padded_sequence(padded[index], lengths[index], True, False)
            if isinstance(leaf, Tensor):
                axis = self.sample_axis(name, leaf)
                if axis is None:
                    return leaf.clone()
                return leaf.index_select(axis, index.to(leaf.device))
            if isinstance(leaf, list) and len(leaf) == count:
                return [leaf[row] for row in rows]
            return leaf

        size = None if self.size is None else len(index)
        return replace(self.map(pick), labels=None, token_labels=None, size=size)

    def stacked(self) -> "Batch":
        """The batch with each list of samples as one tensor."""
        if any(len({item.shape for item in samples.items}) > 1 for samples in self.lists):
            raise ValueError("the samples of x differ in shape; resize or pad them to one shape")
        batch = self.map(lambda _, x: torch.stack(x.items) if isinstance(x, Samples) else x)
        return replace(batch, size=None)

    def listed(self) -> "Batch":
        """The batch with each list of samples as a plain list, which cannot be divided again."""
        return self.map(lambda _, x: x.items if isinstance(x, Samples) else x)

    def to(self, device: torch.device | None, dtype: torch.dtype | None) -> "Batch":
        """The batch where the model's weights are, and in their float type."""

        def move(name: str, leaf: Any) -> Any:
            # Packing wants its lengths on the CPU, so they stay where the caller put them.
            if not isinstance(leaf, Data) or LENGTHS.search(name):
                return leaf
            floating = storage(leaf).is_floating_point()
            moved = storage(leaf).to(device=device, dtype=dtype if floating else None)
            if isinstance(leaf, PackedSequence):
                return leaf.to(moved)  # type: ignore[arg-type]
            return moved

        return self.map(move)

    def run(self, model: Callable[..., Any]) -> Any:
        """Call the model on these arguments."""
        items = list(self.arguments.items())
        return model(
            *(value for _, value in items[: self.positional]), **dict(items[self.positional :])
        )
