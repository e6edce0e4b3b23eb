"""The life of an angle's cohomology class in the Rips filtration of a cloud."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform

_CHAIN_LEAVES = 0.1  # in the spanning tree of a sheet or a solid, over a fifth of points are leaves


class WindingClass(NamedTuple):
    """When cycles of a cloud begin to go round a centre, and when that ceases to mean anything.

    Attributes:
        connected: The scale from which the cloud is in one piece.
        birth: The shortest edge that closes a cycle round the centre.
        death: The shortest edge that spans a third of a turn. The class lives at least so long.
        windings: How often that first cycle goes round.
        is_chain: Whether the points follow each other in single file.
    """

    connected: float
    birth: float
    death: float
    windings: int
    is_chain: bool

    @property
    def persistence(self) -> float:
        return self.death / self.birth


def winding_class(points: np.ndarray) -> WindingClass:
    """That of the angle in the first two coordinates, for a cloud of about unit size."""
    lengths = squareform(pdist(points) + 1e-6)  # to scipy, a length of 0 is no edge
    turns = np.arctan2(points[:, 1], points[:, 0]) / (2 * np.pi)
    steps = (turns - turns[:, None] + 0.5) % 1 - 0.5
    tree = minimum_spanning_tree(lengths)
    order, parents = breadth_first_order(tree, 0, directed=False)
    unwound = np.zeros(len(points))
    for vertex in order[1:]:
        unwound[vertex] = unwound[parents[vertex]] + steps[parents[vertex], vertex]
    windings = np.abs(np.round(unwound - unwound[:, None] - steps))
    closing = np.where(windings > 0, lengths, np.inf)
    leaves = np.count_nonzero(np.bincount(np.concatenate(tree.nonzero())) == 1)
    return WindingClass(
        float(tree.max()),
        float(closing.min()),
        float(lengths[np.abs(steps) >= 1 / 3].min(initial=lengths.max())),
        int(windings.flat[closing.argmin()]),
        bool(leaves - 2 <= _CHAIN_LEAVES * len(points)),
    )
