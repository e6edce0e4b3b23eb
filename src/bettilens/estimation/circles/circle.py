"""A circle in a cloud, and a ring of classes in a report, as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bettilens._util.equality import SameData


@dataclass(frozen=True, eq=False, repr=False)
class Circle(SameData):
    """A circle that `find_circles` found.

    Attributes:
        coordinates: Each row's place in the plane, shape `(n, 2)`. The plane is moved and
            stretched so that the circle is the unit circle.
        plane: Two orthonormal rows, shape `(2, d)`. `points @ plane.T` shows the circle without
            that stretching, so perhaps as an ellipse.
        share: The share of the variance that the circle explains. With labels, of the variance
            between the class means.
        p_value: At most the chance that the search finds so good a circle in a Gaussian cloud
            with the same covariance.
        order: With labels, the classes once round the circle, by increasing angle.
        centres: With labels, the mean `coordinates` of the classes, in that order.
    """

    coordinates: np.ndarray
    plane: np.ndarray
    share: float
    p_value: float
    order: list[Any] | None = None
    centres: np.ndarray | None = None

    @property
    def angles(self) -> np.ndarray:
        """Each row's angle, in radians from 0 to 2 pi."""
        return _angles(self.coordinates)

    def __repr__(self) -> str:
        what = f"{len(self.order)} classes" if self.order else f"{len(self.coordinates):,} rows"
        order = f": {', '.join(map(str, self.order))}" if self.order else ""
        return (
            f"<circle of {what}, {self.share:.0%} of the variance, p = {self.p_value:.1g}{order}>"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Ring(SameData):
    """A circle on which the class means of a report lie, in one layer.

    Attributes:
        order: Positions in `report.classes`, once round the ring, by increasing angle.
        centres: For each of `report.classes`, its mean in the ring's plane. The ring is the unit
            circle.
        coordinates: For each of `report.rows`, its place in that plane.
        p_value: As for a `Circle`.
        share: The share of the variance between the class means that the ring explains.
    """

    order: np.ndarray
    centres: np.ndarray
    coordinates: np.ndarray
    p_value: float
    share: float

    @property
    def angles(self) -> np.ndarray:
        """For each of `report.rows`, its angle in radians from 0 to 2 pi."""
        return _angles(self.coordinates)

    def __repr__(self) -> str:
        return (
            f"<ring of {len(self.order)} classes, {self.share:.0%} of the variance between them, "
            f"p = {self.p_value:.1g}>"
        )


def _angles(coordinates: np.ndarray) -> np.ndarray:
    return np.arctan2(coordinates[:, 1], coordinates[:, 0], dtype=np.float64) % (2 * np.pi)
