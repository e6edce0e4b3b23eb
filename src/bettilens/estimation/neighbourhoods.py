"""The points, neighbours and local radii that a reading stands on, for all parts of a cloud."""

from dataclasses import dataclass

import numpy as np

from bettilens.estimation.copies import Cloud
from bettilens.estimation.counting import CUTOFF
from bettilens.estimation.parts import Part
from bettilens.estimation.view import HIGH_DIMENSION_POINTS

__all__ = ["HIGH_DIMENSION_POINTS", "Neighbourhoods", "gather"]


@dataclass(frozen=True)
class Neighbourhoods:
    """A cloud as the reading sees it. An inlier is a distinct point that is read and no outlier.

    Attributes:
        points: Every row, in the view of its own part of the cloud. The parts lie side by side,
            and an outlier between them lies at its nearest inlier.
        distinct: For each row, a number that it shares with the rows at the same point.
        inlier: For each row, its own inlier or else the nearest.
        outlier: A mask of the rows that were set aside as outliers.
        rows: For each inlier, one row at it.
        radii: For each inlier, the local distance between neighbours.
        near: For each inlier, the inliers that are its neighbours, and itself where it has fewer
            than others. It has no columns if the cloud has too few distinct points.
        dimension: The local dimension of the largest part.
        sampled: Whether any number is read from a sample of the distinct points.
    """

    points: np.ndarray
    distinct: np.ndarray
    inlier: np.ndarray
    outlier: np.ndarray
    rows: np.ndarray
    radii: np.ndarray
    near: np.ndarray
    dimension: float = 0.0
    sampled: bool = False


def gather(cloud: Cloud, parts: list[Part], stand_in: np.ndarray) -> Neighbourhoods:
    """The neighbourhoods of the parts as one, with the inliers numbered part by part."""
    n, views = len(stand_in), [part.view for part in parts if part.view]
    width = max((part.view.points if part.view else cloud.given).shape[1] for part in parts)
    k = max((view.scales.near.shape[1] for view in views), default=0)
    points, inlier, outlier = np.zeros((n, width)), np.empty(n, np.int64), stand_in != np.arange(n)
    kept, radii, near = [], [], []
    start, edge = 0, 0.0
    for part in parts:
        members, view = part.members, part.view
        if view is None:  # one vertex, so each point's radius reaches all the others
            own = cloud.given[members] - cloud.given[members[0]]
            numbers = chosen = np.arange(len(members))
            sizes = np.full(len(members), np.linalg.norm(np.ptp(own, axis=0)) or 1)
            lists = np.empty((len(members), 0), np.int64)
        else:
            own, numbers, chosen = view.points, view.inlier, view.kept
            sizes, lists, outlier[members] = view.scales.radii, view.scales.near, view.outlier
        unit, margin = sizes.max(), CUTOFF
        points[members, : own.shape[1]] = own / unit
        points[members, 0] += edge - own[chosen, 0].min() / unit
        edge += np.ptp(own[chosen, 0]) / unit + 2 * margin
        inlier[members] = start + numbers
        padded = np.arange(len(chosen))[:, None].repeat(k, axis=1)
        padded[:, : lists.shape[1]] = lists
        kept.append(members[chosen])
        radii.append(sizes / unit)
        near.append(start + padded)
        start += len(chosen)

    point = stand_in[cloud.point]
    return Neighbourhoods(
        points=points[point],
        distinct=cloud.distinct,
        inlier=inlier[point],
        outlier=outlier[cloud.point],
        rows=first_rows(cloud)[np.concatenate(kept)],
        radii=np.concatenate(radii),
        near=np.concatenate(near),
        dimension=views[0].dimension if views else 0.0,
        sampled=any(len(view.used) < len(view.points) for view in views),
    )


def first_rows(cloud: Cloud) -> np.ndarray:
    """For each point, the first row at it."""
    rows = np.empty(len(cloud.mass), np.int64)
    rows[cloud.point[::-1]] = np.arange(len(cloud.point))[::-1]
    return rows
