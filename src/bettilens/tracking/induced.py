"""Say what the components, loops and voids of one layer have become in a later one.

Row i is the same sample in both, so each edge of the earlier layer is a pair of rows in the later.
A cycle of edges that still hold has a class on each side. Those pairs of classes are all that
there is to know: which loops still go round, which have closed, and which now agree.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bettilens._util.bits import echelon, remainder
from bettilens._util.jit import kernel
from bettilens.estimation.voids import closed_surfaces
from bettilens.geometry.graphs import components
from bettilens.steps.images.image import CommonGraph
from bettilens.steps.records import Transition
from bettilens.steps.skeleton import Skeleton

_LEAST_OVERLAP = 3  # rows that a component must have in a later one to be part of it


class Outcome(NamedTuple):
    """How a feature shows in a later layer: as a class there, or not, for a reason."""

    image: int = 0
    fate: str | None = None
    into: int | None = None


def carry_components(old: Skeleton, new: Skeleton) -> tuple[np.ndarray, np.ndarray]:
    """A number for each old component that it shares with those it now touches, and how many of
    its rows lie in each new component."""
    seen = ~(old.reading.neighbourhoods.outlier | new.reading.neighbourhoods.outlier)
    shape = (old.sizes[0], new.sizes[0])
    cells = old.reading.component[seen] * shape[1] + new.reading.component[seen]
    overlap = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    overlap[overlap < np.minimum(_LEAST_OVERLAP, overlap.max(axis=1, keepdims=True))] = 0
    a, b = np.nonzero(overlap)
    return components(sum(shape), a, shape[0] + b)[: shape[0]], overlap


def carry_loops(
    old: Skeleton, cocycles: np.ndarray, carried: np.ndarray, usable: np.ndarray
) -> set[tuple[int, int]]:
    """Pairs of classes, old and new, that span those of all cycles in the `usable` old edges.

    `cocycles` has each old edge's value in the old layer, and `carried` in the new.
    """
    graph = old.reading.edges
    packed = (
        np.packbits(np.pad(bits[usable], [(0, 0), (0, 1)]), 1, "little")
        for bits in (cocycles, carried)
    )
    return related_classes(CommonGraph(graph.n, graph.u[usable], graph.v[usable], *packed))


def carry_voids(
    old: Skeleton, columns: list[int], usable: np.ndarray, new: Skeleton
) -> set[tuple[int, int]]:
    """Pairs of classes, old and new, that span those of all surfaces in the `usable` old edges.

    The old have a bit for each of `columns`. Past the bits of the new layer's voids, a surface that
    is neither one of those nor filled in has a bit of its own.
    """
    voids, _, rows = old.coarse
    surfaces, before = voids.surfaces, [1 << bit for bit in range(len(voids.surfaces))]
    if not usable.all():
        before = voids.classes_of(surfaces := closed_surfaces(voids.edges, usable))
    kept = [i for i, bits in enumerate(before) if bits]
    after = new.coarse.voids.enclosed_by([new.coarse.vertex[rows[surfaces[i]]] for i in kept])
    shown = len(new.coarse.voids.surfaces)
    return {
        (
            sum((before[i] >> column & 1) << bit for bit, column in enumerate(columns)),
            bits or (not filled) << shown + place,
        )
        for place, (i, (bits, filled)) in enumerate(zip(kept, after, strict=True))
    }


def related_classes(graph: CommonGraph) -> set[tuple[int, int]]:
    """Pairs of classes, old and new, that span those of all the graph's cycles.

    A class is an integer with a bit for each loop.
    """
    labels = np.ascontiguousarray(np.concatenate([graph.old, graph.new], axis=1))
    cycles = _cycle_labels(graph.n, graph.u.astype(np.int64), graph.v.astype(np.int64), labels)
    distinct = np.unique(cycles.view(f"V{cycles.shape[1]}"))
    both = (int.from_bytes(label.tobytes(), "little") for label in distinct)
    return {divmod(label, 1 << 8 * graph.old.shape[1])[::-1] for label in both}


def cycle_outcomes(
    classes: set[tuple[int, int]], members: list[int], uncut: set[int], shift: int
) -> dict[int, Outcome]:
    """What became of each loop or void, given related classes. The old have a bit for each of
    `members`, eldest first, and the new have `shift` bits."""
    # With the old class in the high bits, a basis gives each one's image. With the new class
    # there, its smallest vectors are the sums that have become zero.
    images = echelon(a << shift | b for a, b in sorted(classes))
    zeros = echelon(b << len(members) | a for a, b in sorted(classes))
    outcomes = {}
    for bit, number in enumerate(members):
        if bit not in uncut:
            outcomes[number] = Outcome(fate="cut")
        elif bit not in zeros:
            outcomes[number] = Outcome(images.get(bit + shift, 0) & ~(-1 << shift))
        elif rest := remainder(zeros[bit] ^ 1 << bit, zeros):
            outcomes[number] = Outcome(fate="merged", into=members[rest.bit_length() - 1])
        else:
            outcomes[number] = Outcome(fate="closed")
    return outcomes


def trunk_of(steps: Mapping[str, Transition]) -> set[str]:
    """The last layer and those that it comes from. The others are side branches."""
    trunk, name = set(), list(steps)[-1]
    while name not in trunk:
        trunk.add(name)
        name = steps[name].source or name
    return trunk


@kernel
def _cycle_labels(n: int, u: np.ndarray, v: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The sum of the labels round the cycle that each edge closes, where it is not zero.

    This is union-find, in which each vertex also keeps the sum along a path to its parent.
    """
    width = labels.shape[1]
    parent, sizes = np.arange(n), np.ones(n, np.int64)
    sums, out = np.zeros((n, width), np.uint8), np.empty((len(u) + 1, width), np.uint8)
    count = 0
    for i in range(len(u)):
        for k in range(width):
            out[count, k] = labels[i, k]
        a = b = 0
        for vertex in (u[i], v[i]):
            while parent[vertex] != vertex:
                for k in range(width):
                    out[count, k] ^= sums[vertex, k]
                vertex = parent[vertex]
            a, b = b, vertex
        if a != b:
            a, b = (a, b) if sizes[a] < sizes[b] else (b, a)
            parent[a] = b
            sizes[b] += sizes[a]
            for k in range(width):
                sums[a, k] = out[count, k]
        else:
            nonzero = False
            for k in range(width):
                nonzero |= out[count, k] != 0
            count += nonzero
    return out[:count]
