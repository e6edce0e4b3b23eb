"""From recorded operations to a program's nodes. A run of elementwise ones becomes one node."""

from dataclasses import dataclass, field
from itertools import count

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from bettilens.capturing.program_operations import JUMPS, Formula, Operation, RowWise
from bettilens.steps.activation import Activation
from bettilens.steps.program import Kind, Node

_numbers = count()


@dataclass(eq=False)
class Value:
    """A tensor that depends on the input, and the operation that made it.

    Attributes:
        base: The nearest value upstream that is not elementwise, or else this one.
        number: Rises in the order in which values are made.
    """

    kind: Kind
    width: int
    parents: tuple["Value", ...] = field(default=(), repr=False)
    operation: Operation | None = None
    shapes: tuple[torch.Size, ...] = ()
    dtypes: tuple[torch.dtype, ...] = ()
    invertible: bool = False
    work: int = 0
    base: "Value" = field(init=False, repr=False)
    number: int = field(init=False, default_factory=_numbers.__next__)

    def __post_init__(self) -> None:
        self.base = self.parents[0].base if self.kind == "elementwise" else self


def as_nodes(
    root: Value, layers: dict[str, Value], runnable: bool
) -> tuple[tuple[Node, ...], dict[str, int]]:
    """The nodes that the layers need, and the position of each layer among them."""
    needed, waiting = {root}, list(layers.values())
    while waiting:
        if (value := waiting.pop()) not in needed:
            needed.add(value)
            waiting.extend(value.parents)
    others = [value for value in needed if value.kind != "elementwise"]
    kept = {*others, *layers.values(), *(parent for value in others for parent in value.parents)}
    position = {value: i for i, value in enumerate(sorted(kept, key=lambda value: value.number))}

    nodes = []
    for value in position:
        if value.kind == "elementwise":
            nodes.append(_elementwise(value, position))
            continue
        run = None
        if runnable and value.operation is not None:
            run = RowWise(value.operation, value.shapes, value.dtypes)
        parents = tuple(position[parent] for parent in value.parents)
        nodes.append(
            Node(value.kind, value.width, parents, run, None, value.invertible, value.work)
        )
    return tuple(nodes), {name: position[value] for name, value in layers.items()}


def _elementwise(last: Value, position: dict[Value, int]) -> Node:
    """The node that computes `last` from the latest node that is its only source."""
    inside, open_ends = [last], set(last.parents)
    while len(open_ends) > 1 or open_ends.isdisjoint(position):
        inside.append(latest := max(open_ends, key=lambda value: value.number))
        open_ends = (open_ends - {latest}).union(latest.parents)
    values = [open_ends.pop(), *reversed(inside)]
    lines = tuple(
        (value.operation, tuple(map(values.index, value.parents)))
        for value in values[1:]
        if value.operation is not None
    )
    formula = Formula(lines)
    constants = tree_leaves([operation.arguments for operation, _ in lines])
    columns = max((leaf.numel() for leaf in constants if isinstance(leaf, Tensor)), default=1)
    may_jump = any(operation.name in JUMPS for operation, _ in lines)
    activation = Activation(formula, formula.switches, columns, may_jump)
    work = len(lines) * last.width
    return Node("elementwise", last.width, (position[values[0]],), formula, activation, work=work)
