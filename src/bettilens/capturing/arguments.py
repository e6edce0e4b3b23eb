"""Turn one batch, as a user or a loader gives it, into the model's arguments and the labels."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bettilens._util.names import label_names
from bettilens.capturing.batches import Batch, Data, Samples, is_graph, map_leaves, storage, tensors
from bettilens.capturing.graphs import as_graphs, with_graph_labels
from bettilens.capturing.signatures import Signature, encoder_decoder_config, signature

_IMAGES = re.compile("image|img|picture|pixel")
_MOST_VIEWS = 4


@dataclass(frozen=True)
class Parser:
    """Reads batches for one model.

    Attributes:
        accepts: What its `forward` accepts.
        decodes: Whether it is an encoder-decoder, which makes its decoder's input from `labels`.
        lists: The arguments that are lists of samples, once a first batch has shown that.
    """

    accepts: Signature
    decodes: bool
    lists: frozenset[str] | None = None

    @classmethod
    def of(cls, model: nn.Module) -> "Parser":
        """The parser for a model."""
        return cls(signature(model), encoder_decoder_config(model) is not None)

    def stream(self, items: Iterable[Any]) -> Iterator[Batch]:
        """The batches of a loader. The first settles which lists hold samples."""
        parser = self
        for item in items:
            yield (batch := parser.item(item))
            names = (name for name, value in batch.arguments.items() if isinstance(value, Samples))
            parser = replace(self, lists=frozenset(names))

    def item(self, item: Any) -> Batch:
        """One batch of a loader: the model's arguments, and then perhaps the labels."""
        accepts = self.accepts
        several = isinstance(item, tuple | list) and not isinstance(item, Data)
        parts = list(item) if several and not self._is_bare_list(item) else [item]
        if isinstance(parts[0], Mapping):
            count, batch = 1, self.mapping(parts[0], drop_unknown=True)
        elif is_graph(parts[0]) and "edge_index" in " ".join(accepts.positional):
            count, batch = 1, self.arguments(parts[:1])
        elif isinstance(parts[0], tuple | list) and len(parts[0]) == accepts.required > 1:
            count, batch = 1, self.arguments(parts[0])
        else:
            most = len(accepts.positional) or len(parts)
            count = max(accepts.required, min(len(parts) - 1, most))
            if self.lists is None and accepts.required == 1 and _are_labelled_samples(parts):
                count, parts[0] = 1, as_samples(parts[0])
            batch = self.arguments(parts[:count])
        return _with_labels(batch, parts[count]) if count < len(parts) else batch

    def _is_bare_list(self, item: Any) -> bool:
        """Whether a batch is a list of samples and no more, and not arguments and labels."""
        if self.accepts.required > 1 or not _are_alike(item):
            return False
        return _are_images(self.accepts.first, item) if self.lists is None else bool(self.lists)

    def _with_lists(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Mark the lists that hold a tensor for each sample, and not several for all samples."""
        marked, rows = dict(arguments), None
        for name, value in arguments.items():
            if _are_alike(value):
                if self.lists is not None:
                    each = name in self.lists
                elif rows is None:
                    each = _are_images(name, value) or len({len(item) for item in value}) > 1
                else:
                    listed = any(isinstance(other, Samples) for other in marked.values())
                    each = len(value) == rows and (listed or _are_images(name, value))
                marked[name] = as_samples(value) if each else value
            if rows is None and isinstance(marked[name], Samples):
                rows = len(marked[name].items)
            elif rows is None and isinstance(value, Tensor | np.ndarray) and value.ndim:
                rows = len(value)
        return marked

    def arguments(self, args: Iterable[Any]) -> Batch:
        """Positional arguments."""
        arguments = self.accepts.name(args)
        return self._batch(arguments, len(arguments))

    def mapping(self, item: Mapping, drop_unknown: bool = False) -> Batch:
        """Keyword arguments, and perhaps the labels among them."""
        accepts = self.accepts
        needed = accepts.positional[: accepts.required]
        data = {name: _from_nested_list(value) for name, value in item.items()}
        targets = self.decodes and _are_token_ids(data.get("labels"))
        if targets and "labels" not in accepts.names:
            if "decoder_input_ids" not in data and "decoder_input_ids" in accepts.names:
                raise ValueError(
                    "this encoder-decoder has no head, and cannot make its decoder's input from "
                    "labels; give decoder_input_ids, or pass model.get_encoder()"
                )
            targets = False
        passed = {*needed, *["labels"] * targets}
        key = next((key for key in label_names(data) if key not in passed), None)
        labels = data.pop(key, None)
        if accepts.any_keyword or accepts.names & data.keys():
            if drop_unknown and not accepts.any_keyword:
                data = {name: value for name, value in data.items() if name in accepts.names}
            batch = self._batch(data, 0)
        else:
            # No key is a parameter: forward takes either the dict itself or the one tensor in it.
            data = map_leaves(_as_tensor, data)
            found = tensors(data)
            batch = self.arguments([data] if len(found) != 1 or needed == ("batch",) else found)
        return batch if labels is None else _with_labels(batch, labels)

    def _batch(self, arguments: dict[str, Any], positional: int) -> Batch:
        batch = Batch(map_leaves(_as_tensor, self._with_lists(arguments)), positional)
        if batch.lists:
            return replace(batch, size=len(batch.lists[0].items))
        batch = as_graphs(self.accepts, batch)
        graph = next((value for value in arguments.values() if is_graph(value)), None)
        labels = graph["y"] if graph is not None and "y" in graph.keys() else None  # noqa: SIM118
        if not isinstance(labels, Tensor) or not labels.ndim:
            return batch
        labelled = _with_labels(batch, labels) if len(labels) == len(batch) else batch
        return with_graph_labels(batch, labels) or labelled


def as_samples(items: Iterable[Any]) -> Samples:
    """A list with a tensor or array for each sample."""
    samples = Samples([_as_tensor("x", item) for item in items])
    if not _are_alike(samples.items):
        raise TypeError(
            "x is a list of tensors that differ in type or in number of axes, and so are no "
            "samples; give several arguments as a tuple"
        )
    return samples


def _are_alike(value: Any) -> bool:
    """Whether this is a list of tensors of one type and one number of axes."""
    if not isinstance(value, list | tuple) or isinstance(value, Data):
        return False
    arrays = all(isinstance(item, Tensor | np.ndarray) and item.ndim for item in value)
    return arrays and len({(item.ndim, item.dtype) for item in value}) == 1


def _are_images(name: str, value: Any) -> bool:
    """Whether like tensors are single images, and not a few views of one small batch."""
    if value[0].ndim != 3 or {len(item) for item in value} not in ({1}, {2}, {3}, {4}):
        return False
    sizes = {item.shape for item in value}
    return bool(_IMAGES.search(name)) or len(value) > _MOST_VIEWS or len(sizes) > 2


def _are_labelled_samples(parts: list[Any]) -> bool:
    """Whether the number of labels shows that a list holds samples, and not views of them."""
    if len(parts) < 2 or not _are_alike(parts[0]) or not hasattr(parts[1], "__len__"):
        return False
    return len(parts[1]) == len(parts[0]) != len(parts[0][0])


def _are_token_ids(value: Any) -> bool:
    ids = (
        _as_tensor("labels", value)
        if isinstance(value, Tensor | np.ndarray) and value.ndim == 2
        else None
    )
    return (
        ids is not None and not ids.is_floating_point() and ids.size(1) > 1 and not _is_one_hot(ids)
    )


def _from_nested_list(value: Any) -> Any:
    """Tokenizers give lists of lists unless they are asked for tensors."""
    nested = isinstance(value, list) and value and isinstance(value[0], list)
    if not nested or not all(isinstance(item, int | float) for item in value[0]):
        return value
    if len({len(row) for row in value}) > 1:
        raise ValueError("the rows of x differ in length: pad them, and give the attention mask")
    return torch.from_numpy(np.asarray(value))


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
    if isinstance(labels, np.ndarray) and labels.ndim == 2 and labels.dtype.kind in "iu":
        labels = _as_tensor("labels", labels)
    if isinstance(labels, list | tuple) and all(getattr(one, "ndim", 1) == 0 for one in labels):
        labels = [one.item() for one in labels]
    if isinstance(labels, Tensor):
        if labels.ndim == 2 and not labels.is_floating_point():
            batch = replace(batch, token_labels=labels.numpy(force=True))
        if labels.ndim > 2 or (labels.ndim == 2 and _is_per_position(labels, storage(batch.main))):
            return batch
        labels = (labels.float() if labels.dtype == torch.bfloat16 else labels).numpy(force=True)
    elif tensors(labels):
        return batch
    return replace(batch, labels=np.array(labels))


def _is_per_position(labels: Tensor, main: Tensor) -> bool:
    """Whether these are the targets of a language model or an autoencoder, and no classes."""
    along = not main.is_floating_point() or labels.shape == main.shape[:2]
    return labels.size(1) > 1 and along and not _is_one_hot(labels)


def _is_one_hot(labels: Tensor) -> bool:
    return bool(((labels == 0) | (labels == 1)).all() and (labels.sum(1) == 1).all())
