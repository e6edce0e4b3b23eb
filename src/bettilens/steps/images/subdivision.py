"""The parts into which a model's pieces divide the edges of a polygon."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bettilens.steps.images.curves import Polygon


def between(ends: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The points at `(m, 2)` shares of the way along `(m, 2, d)` segments; exact at both ends."""
    starts, stops, shares = ends[:, :1], ends[:, 1:], shares[:, :, None]
    return np.where(shares == 1, stops, starts + shares * (stops - starts))


@dataclass(frozen=True, eq=False)
class Subdivision:
    """Segments in order along a polygon.

    Attributes:
        points: The rows of the class, as the model takes them.
        polygon: The polygon through them.
        edge: For each segment, the polygon's edge that it is part of.
        shares: How far along that edge its two ends lie.
        coarser: The subdivision that this one was made from, and each segment's parent in it.
    """

    points: np.ndarray
    polygon: Polygon
    edge: np.ndarray
    shares: np.ndarray
    coarser: "tuple[Subdivision, np.ndarray] | None" = None

    @classmethod
    def whole(cls, points: np.ndarray, polygon: Polygon) -> "Subdivision":
        count = len(polygon.edges)
        return cls(points, polygon, np.arange(count), np.tile([0.0, 1.0], (count, 1)))

    def divided(self, parent: np.ndarray, shares: np.ndarray) -> "Subdivision":
        """The finer subdivision whose segments span these shares of these parents."""
        shares = between(self.shares[parent, :, None], shares)[:, :, 0]
        return Subdivision(self.points, self.polygon, self.edge[parent], shares, (self, parent))

    def parents(self, earlier: "Subdivision") -> np.ndarray:
        """For each segment, the one that it is part of in an earlier subdivision."""
        found, current = np.arange(len(self.edge)), self
        while current is not earlier and current.coarser:
            current, parent = current.coarser
            found = parent[found]
        return found

    @cached_property
    def rows(self) -> np.ndarray:
        """The two rows between which each segment lies."""
        return self.polygon.edges[self.edge]

    @cached_property
    def nearest_rows(self) -> np.ndarray:
        """The row nearest to each end."""
        return np.take_along_axis(self.rows, (self.shares > 0.5).astype(np.int64), axis=1)

    @property
    def weights(self) -> np.ndarray:
        return self.shares[:, 1] - self.shares[:, 0]

    @property
    def following(self) -> np.ndarray:
        """The next segment along the curve, or -1 at its end."""
        onward = self.polygon.following[self.edge]
        first = np.where(onward < 0, -1, np.searchsorted(self.edge, onward))
        return np.where(np.diff(self.edge, append=-1) == 0, np.arange(1, len(first) + 1), first)

    def inputs(self, segments: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """The model's inputs at these shares of the way along these segments."""
        low, high = np.moveaxis(self.shares[segments], -1, 0)
        starts, stops = np.moveaxis(self.points[self.rows[segments]].astype(np.float64), -2, 0)
        return starts + (low + shares * (high - low))[..., None] * (stops - starts)
