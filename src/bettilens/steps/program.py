"""A model's forward pass on one sample, as a graph of steps that can be run again in float64."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from bettilens.geometry.sampling import spread_out
from bettilens.steps.activation import Activation
from bettilens.steps.witnesses import SAME, apart

MAX_WORK = 4e9  # multiplications in one run of the model on new points
MAX_VALUES = 3e7  # numbers that such a run holds
_MAX_MATRIX = 1 << 22
_CHECKED_ROWS = 16

Kind = Literal["input", "affine", "elementwise", "continuous", "unknown"]


@dataclass(frozen=True, eq=False)
class Node:
    """One value in the forward pass, flattened into a row.

    Attributes:
        kind: What sort of function of its parents it is.
        width: How many numbers it holds.
        parents: The positions of the nodes that it is computed from.
        run: From the parents' rows to its own. None if the model is too large to keep.
        activation: For an elementwise node, its function.
        invertible: Whether its operation is known to be one-to-one.
        work: The multiplications that one row takes.
    """

    kind: Kind
    width: int
    parents: tuple[int, ...] = ()
    run: Callable[..., np.ndarray] | None = None
    activation: Activation | None = None
    invertible: bool = False
    work: int = 0

    @property
    def continuous(self) -> bool:
        return self.activation.continuous if self.activation else self.kind != "unknown"

    @property
    def straight(self) -> bool:
        """Whether it is piecewise linear."""
        return self.activation.pieces is not None if self.activation else self.kind == "affine"


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """What capture knows of a model's steps. It holds its own copy of the weights.

    Attributes:
        nodes: Each after its parents. The first is the input.
        layers: For each captured array that could be followed, its node.
        sample_shape: The shape of one input of the model, or None if it cannot be run again.
        takes_coordinates: Whether the input is the user's numbers, and no embedding of tokens.
    """

    nodes: tuple[Node, ...]
    layers: dict[str, int]
    sample_shape: tuple[int, ...] | None
    takes_coordinates: bool

    @cached_property
    def dominators(self) -> list[int]:
        """For each node, the last one that it depends on the input only through."""
        found = [0]
        for node in self.nodes[1:]:
            ends = set(node.parents)
            while len(ends) > 1:
                ends.remove(last := max(ends))
                ends.add(found[last])
            found.append(ends.pop())
        return found

    def between(self, source: int, target: int) -> list[int] | None:
        """The nodes after `source` that lead to `target`; None if it has other inputs too."""
        node = target
        while node > source:
            node = self.dominators[node]
        return self.ancestors([target], source) if node == source else None

    def ancestors(self, targets: Iterable[int], source: int = 0) -> list[int]:
        """The targets and all that they are computed from after `source`, in order."""
        found, waiting = {source}, list(targets)
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                waiting.extend(self.nodes[node].parents)
        return sorted(found - {source})

    def one_to_one(self, index: int) -> bool:
        """Whether a node is proven to lose nothing of its one parent."""
        if index not in self._one_to_one:
            self._one_to_one[index] = self._prove_one_to_one(self.nodes[index])
        return self._one_to_one[index]

    @cached_property
    def _one_to_one(self) -> dict[int, bool]:
        return {}

    def _prove_one_to_one(self, node: Node) -> bool:
        if node.activation is not None:
            return node.activation.one_to_one
        if node.invertible or node.kind != "affine" or len(node.parents) > 1 or node.run is None:
            return node.invertible
        width = self.nodes[node.parents[0]].width
        if width > node.width or width * node.width > _MAX_MATRIX or width * node.work > MAX_WORK:
            return False
        images = node.run(np.eye(width + 1, width))
        gains = np.linalg.svd(images[:-1] - images[-1], compute_uv=False)
        return bool(gains[-1] > 1e-12 * np.abs(images).max())

    def embeds(self, index: int) -> bool:
        """Whether a node is continuous and one-to-one, and so changes no topology."""
        return self.nodes[index].continuous and self.one_to_one(index)

    def core(self, index: int) -> int:
        """The earliest node that differs from this one by continuous one-to-one steps alone.

        Two inputs meet in one if they meet in the other, and there saturation cannot feign it.
        """
        while index and self.embeds(index):
            index = self.nodes[index].parents[0]
        return index

    def affords(self, rows: int, targets: Iterable[int]) -> bool:
        """Whether this many rows can be run as far as these nodes, within the budget."""
        nodes = [self.nodes[index] for index in (0, *self.ancestors(targets))]
        return (
            self.sample_shape is not None
            and all(node.run for node in nodes[1:])
            and rows * sum(node.work for node in nodes) <= MAX_WORK
            and rows * sum(node.width for node in nodes) <= MAX_VALUES
        )

    def run(self, points: np.ndarray, targets: Iterable[int]) -> dict[int, np.ndarray]:
        """The rows of these nodes and of their ancestors, for flattened inputs."""
        values = {0: np.ascontiguousarray(points, np.float64)}
        for index in self.ancestors(targets):
            node = self.nodes[index]
            assert node.run is not None
            values[index] = node.run(*(values[parent] for parent in node.parents))
        return values

    def function(self, target: int) -> Callable[[np.ndarray], np.ndarray]:
        """The map from flattened inputs to one node."""
        return lambda points: self.run(points, [target])[target]

    def glues(self, source: int, target: int, pairs: np.ndarray) -> np.ndarray:
        """Of `(k, 2, d)` inputs that meet in `target`, those that a node after `source` glued.

        They must be distinct in the source. Pairs that a one-to-one node has already squeezed
        beyond float64 prove nothing.
        """
        if not len(pairs):
            return np.zeros(0, bool)
        values = self.run(pairs.reshape(-1, pairs.shape[2]), [target])
        index, proven = target, np.zeros(len(pairs), bool)
        while index > source:
            earlier = self.dominators[index]
            met, was = (apart(values[each], 100 * SAME) for each in (index, earlier))
            proven = np.where(~met & was, not self.one_to_one(index), proven)
            index = earlier
        return proven & apart(values[self.core(source)])

    def checked(self, arrays: Mapping[str, np.ndarray], error: float) -> "Program":
        """The program without the layers in which it does not give the captured rows.

        `arrays` starts with the input, and `error` is the share of a layer's size that rounding
        can explain.
        """
        (_, x), *rest = arrays.items()
        known = {name: self.layers[name] for name, _ in rest if name in self.layers}
        known = {name: at for name, at in known.items() if self.affords(_CHECKED_ROWS, [at])}
        rows = spread_out(len(x), _CHECKED_ROWS)
        try:
            values = self.run(x[rows], known.values()) if known else {}
        except (RuntimeError, ValueError, IndexError):  # an operation that takes no other batch
            return replace(self, sample_shape=None)
        wrong = {at for name, at in known.items() if _differ(values[at], arrays[name][rows], error)}
        layers = (
            {k: at for k, at in self.layers.items() if wrong.isdisjoint(self.ancestors([at]))}
            if wrong
            else self.layers
        )
        return replace(self, layers=layers)


def _differ(exact: np.ndarray, captured: np.ndarray, error: float) -> bool:
    """Whether rounding cannot explain a difference. It can put a few rows across a jump."""
    if exact.shape != captured.shape:
        return True
    errors = np.sort(np.abs(exact - captured).max(axis=1))
    return not errors[len(errors) * 3 // 4] <= error * np.abs(exact).max()
