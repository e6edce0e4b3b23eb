"""Batches of graphs, whose nodes and edges lie end to end. Each graph is one sample."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bettilens.capturing.batches import Batch, is_graph, is_real, leaves, tensors
from bettilens.capturing.signatures import Signature

# The vector that gives each node's graph, by PyTorch Geometric's convention.
_MEMBERSHIP = re.compile(r"^batch(_(index|idx|vec|vector))?$")
_STRUCTURE = re.compile(rf"{_MEMBERSHIP.pattern}|^(ptr|y|face)$|_(batch|ptr)$|index|^batch_dict$")


@dataclass(frozen=True)
class GraphBatch(Batch):
    """The arguments of one call of a graph network.

    Attributes:
        fields: If the model takes a graph's tensors and not the graph, the attribute that goes to
            each of its parameters.
    """

    fields: tuple[tuple[str, str], ...] = ()

    def is_auxiliary(self, name: str) -> bool:
        return super().is_auxiliary(name) or _STRUCTURE.search(name) is not None

    @property
    def _graph(self) -> Any:
        return next((value for value in self.arguments.values() if is_graph(value)), None)

    @property
    def segments(self) -> dict[str, Tensor]:
        found = _memberships(self.arguments)
        owners = {f"nodes {i}": vector for i, vector in enumerate(found)}
        if len(found) == 1 and (edges := _edges(self.arguments)) is not None:
            owners["edges"] = found[0][edges[0]]
        return {name: owner.bincount(minlength=len(self)) for name, owner in owners.items()}

    def take(self, rows: Sequence[int] | np.ndarray) -> "Batch":
        index, graph = torch.as_tensor(rows), self._graph
        if graph is not None and _has_own_rules(graph):
            followed = [name[:-6] for name, _ in leaves(graph) if name.endswith("_batch")]
            taken = collate(graph.index_select(index), followed)
            others = {k: v for k, v in self.arguments.items() if v is not graph}
            others = Batch(others, 0, size=len(self)).take(rows).arguments
            arguments = {name: others.get(name, taken) for name in self.arguments}
        else:
            arguments = self.map(_Subgraphs(self.arguments, len(self), index).pick).arguments
            for taken in filter(is_graph, arguments.values()):
                taken._num_graphs = len(index)
        return replace(self, arguments=arguments, labels=None, token_labels=None, size=len(index))

    def run(self, model: Any) -> Any:
        if not self.fields:
            return super().run(model)
        return model(**{name: getattr(self._graph, field) for name, field in self.fields})


def collate(graphs: Sequence[Any], followed: Sequence[str] = ()) -> Any:
    """Graphs as one batch. Whoever has graphs has the library."""
    return import_module("torch_geometric.data").Batch.from_data_list(graphs, list(followed))


def as_graphs(accepts: Signature, batch: Batch) -> Batch:
    """The batch with a sample for each graph, if it holds several; otherwise rows are nodes."""
    graph = next((value for value in batch.arguments.values() if is_graph(value)), None)
    fields = _fields(accepts, graph) if graph is not None and len(batch.arguments) == 1 else ()
    found = _memberships(batch.arguments)
    if not found:
        arguments = {name: getattr(graph, field) for name, field in fields}
        return replace(batch, arguments=arguments, positional=0) if fields else batch
    size = getattr(graph, "num_graphs", None) or max(int(owner.max()) + 1 for owner in found)
    return GraphBatch(batch.arguments, batch.positional, size=size, fields=fields)


def with_graph_labels(batch: Batch, labels: Tensor) -> Batch | None:
    """The batch with a label for each node of each graph, or None if these are not that."""
    counts = batch.segments.get("nodes 0")
    if counts is None or labels.shape != (counts.sum(),) or len(labels) == len(batch):
        return None
    parts = labels.split(counts.tolist())
    padded = torch.nn.utils.rnn.pad_sequence(list(parts), batch_first=True)
    return replace(batch, token_labels=padded.numpy(force=True))


def _fields(accepts: Signature, graph: Any) -> tuple[tuple[str, str], ...]:
    """Which attribute of a graph goes to each parameter; none if the model takes the graph."""
    needed = accepts.positional[: accepts.required]
    named = {name: "batch" if _MEMBERSHIP.match(name) else name for name in accepts.positional}
    keys = set(graph.keys()) - ({"y"} - set(needed))
    fields = {name: field for name, field in named.items() if field.removesuffix("_dict") in keys}
    if len(fields) < 2 and len(needed) < 2:
        return ()
    if missing := [name for name in needed if name not in fields]:
        raise TypeError(
            f"forward takes {missing[0]!r}, but the graphs hold only {', '.join(sorted(keys))}; "
            "give the arguments as a tuple"
        )
    return tuple(fields.items())


def _memberships(arguments: dict[str, Any]) -> list[Tensor]:
    """For each type of node, the graph of each node."""
    sizes = [len(t) for t in tensors(arguments) if isinstance(t, Tensor) and t.ndim]
    return [
        leaf
        for name, leaf in leaves(arguments)
        if _MEMBERSHIP.match(name) and isinstance(leaf, Tensor) and leaf.ndim == 1
        if leaf.dtype in (torch.int32, torch.int64) and leaf.numel()
        if any(map(is_graph, arguments.values()))
        or (name in arguments and sizes.count(len(leaf)) > 1)
    ]


def _edges(arguments: dict[str, Any]) -> Tensor | None:
    return next((leaf for name, leaf in leaves(arguments) if _lists_nodes(name, leaf)), None)


def _lists_nodes(name: str, leaf: Any) -> bool:
    """Whether this has a column of node numbers for each edge or face."""
    if not isinstance(leaf, Tensor) or leaf.ndim != 2 or is_real(leaf):
        return False
    return "index" in name or name == "face" or (len(leaf) == 2 and name in ("edges", "adj"))


def _has_own_rules(graph: Any) -> bool:
    """Whether only its library knows how this batch was put together."""
    homes = {type(graph).__inc__.__module__, type(graph).__cat_dim__.__module__}
    return homes != {"torch_geometric.data.data"}


class _Subgraphs:
    """Takes some graphs out of the tensors of a batch, and numbers their nodes anew."""

    def __init__(self, arguments: dict[str, Any], size: int, rows: Tensor) -> None:
        self._owner, self._size = _memberships(arguments)[0].long(), size
        self._rows = rows.to(self._owner.device)
        self._nodes, self._new_owner = self._members(self._owner)
        counts = self._new_owner.bincount(minlength=len(rows))
        self._ptr = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        self._rank = torch.zeros_like(self._owner)
        places = torch.arange(len(self._nodes), device=counts.device)
        self._rank[self._nodes] = places - self._ptr[self._new_owner]
        edges = _edges(arguments)
        self._edge_count = -1 if edges is None else edges.size(1)
        self._edges = None if edges is None else self._members(self._owner[edges[0]])[0]

    def _members(self, owner: Tensor) -> tuple[Tensor, Tensor]:
        """The items of the chosen graphs in order, and the new number of each one's graph."""
        counts = owner.bincount(minlength=self._size)
        taken = counts[self._rows]
        new_owner = torch.repeat_interleave(taken)
        shift = (counts.cumsum(0) - counts)[self._rows] - (taken.cumsum(0) - taken)
        places = torch.arange(len(new_owner), device=owner.device) + shift[new_owner]
        return owner.argsort(stable=True)[places], new_owner

    def pick(self, name: str, leaf: Any) -> Any:
        """The part of one argument that belongs to the chosen graphs."""
        if isinstance(leaf, list) and len(leaf) == self._size:
            return [leaf[row] for row in self._rows]
        if name in ("num_nodes", "num_graphs", "batch_size") and isinstance(leaf, int):
            return len(self._nodes if name == "num_nodes" else self._rows)
        if not isinstance(leaf, Tensor) or not leaf.ndim:
            return leaf
        if leaf.layout != torch.strided:
            raise TypeError(f"{name!r} is a sparse matrix; give the graphs an edge_index instead")
        if name.endswith("ptr"):
            return self._ptr.to(leaf)
        if (_MEMBERSHIP.match(name) or name.endswith("_batch")) and len(leaf) == len(self._owner):
            return self._new_owner.to(leaf)
        if _lists_nodes(name, leaf):
            owners = self._owner[leaf]
            if (owners != owners[0]).any():
                raise ValueError(f"{name!r} joins nodes of different graphs")
            columns, graphs = self._members(owners[0])
            return (self._rank[leaf[:, columns]] + self._ptr[graphs]).to(leaf)
        if "index" in name and len(leaf) == self._size and not is_real(leaf):  # a node of each
            return self._rank[leaf[self._rows]] + self._ptr[:-1]
        if len(leaf) == self._edge_count and ("edge" in name or len(leaf) != len(self._owner)):
            return leaf[self._edges]
        if len(leaf) == len(self._owner):
            return leaf[self._nodes]
        return leaf[self._rows] if len(leaf) == self._size else leaf.clone()
