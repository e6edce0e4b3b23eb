"""Say what the components and loops of one layer have become in a later one.

Row i is the same sample in both, so each link of the earlier layer is a pair of rows in the later.
A cycle of links that still hold has a class on each side. Those pairs of classes are all that
there is to know: which loops still go round, which have closed, and which now agree.
"""

from collections.abc import Iterable

import numpy as np

from bettilens._util.jit import kernel
from bettilens.geometry.graphs import components
from bettilens.steps.complex import Layer

_LEAST_OVERLAP = 3  # rows that a component must have in a later one to be part of it


def carry_components(old: Layer, new: Layer) -> tuple[np.ndarray, np.ndarray]:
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
    old: Layer, worth: np.ndarray, carried: np.ndarray, usable: np.ndarray
) -> set[tuple[int, int]]:
    """Pairs of classes, old and new, that span those of all cycles in the `usable` old links.

    `worth` is what each old link is worth in the old layer, and `carried` in the new. A class is
    an integer with a bit for each loop.
    """
    bits = np.concatenate([worth, carried], axis=1).compress(usable, axis=0)
    labels = np.packbits(bits, axis=1, bitorder="little")
    graph = old.reading.edges
    u, v = graph.u[usable].astype(np.int64), graph.v[usable].astype(np.int64)
    cycles = _cycle_labels(graph.n, u, v, np.ascontiguousarray(labels))
    distinct = np.unique(cycles.view(f"V{cycles.shape[1]}"))
    both = (int.from_bytes(label.tobytes(), "little") for label in distinct)
    return {divmod(label, 1 << worth.shape[1])[::-1] for label in both}


def echelon(vectors: Iterable[int], basis: dict[int, int] | None = None) -> dict[int, int]:
    """A basis over Z/2, keyed by each vector's highest bit. Extends `basis` in place if given."""
    basis = {} if basis is None else basis
    for vector in vectors:
        while vector and (top := vector.bit_length() - 1) in basis:
            vector ^= basis[top]
        if vector:
            basis[top] = vector
    return basis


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
