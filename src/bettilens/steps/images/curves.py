"""Tell whether a class is a clean curve, and join its rows in order.

Each point is joined to its nearest neighbour and to the nearest on its other side, which is right
for any dense sample of a smooth curve (Dey and Kumar, SODA 1999).
"""

from typing import NamedTuple

import numpy as np

from bettilens.estimation.reading import Reading
from bettilens.geometry.distances import compact, magnitude, pair_distances
from bettilens.geometry.graphs import components
from bettilens.geometry.neighbours import neighbours
from bettilens.geometry.sampling import distinct_rows, spread_out
from bettilens.steps.skeleton import DETOUR, Skeleton

_CANDIDATES = 32  # in a random sample, the next point on one side may come after many on the other
_RESOLUTION = 2e-6  # nearer points, as a share of the values' size, lie in no order in float32
_LEAST_POINTS = 8
_CORNERS = 0.03  # the share of points at which the two neighbours may be in doubt
_STRAIGHT = 0.02  # radians of turning that count as none


class Polygon(NamedTuple):
    """Edges between rows, in order along each curve, and for each the next edge or -1."""

    edges: np.ndarray
    following: np.ndarray


def find_polygon(points: np.ndarray, reading: Reading) -> Polygon | None:
    """The polygons through the rows, or None if the class is thick, noisy or branched."""
    rows = distinct_rows(points)[0]
    if len(rows) < _LEAST_POINTS:
        return None
    x = points[rows]
    x = compact(x) if x.shape[1] > len(x) else np.divide(x, magnitude(x), dtype=np.float64)
    if _doubt(x, spread_out(len(x), 64)) > 8 * _CORNERS:
        return None
    distances, near = neighbours(x, 1)
    close = np.flatnonzero(distances[:, 0] < _RESOLUTION * np.abs(x).max())
    kept = np.unique(components(len(x), close, near[close, 0]), return_index=True)[1]
    rows, x = rows[kept], x[kept]
    if len(rows) < _LEAST_POINTS:
        return None

    sides, each = _sides(x, slice(None)), np.arange(len(x))[:, None]
    mutual = (sides[sides] == each[..., None]).any(axis=2) & (each < sides)
    edges = np.c_[np.nonzero(mutual)[0], sides[mutual]]
    joined = Skeleton(reading)
    # The reading knows a gap from what chance leaves.
    edges = edges[joined.carry(rows[edges].T, DETOUR)[0]]
    loose = np.repeat(each, 2 - np.bincount(edges.ravel(), minlength=len(x)))
    if len(loose) > _CORNERS * len(x) + 4:
        return None
    bridges = _bridges(x, edges, loose, rows, joined)
    edges = np.r_[edges, bridges]
    if len(np.unique(edges)) < len(x):
        return None
    polygon = _in_order(len(x), edges)
    curves = components(len(x), *edges.T).max() + 1
    agrees = (
        reading.barcode.betti()[:2]
        == (curves, len(edges) - len(x) + curves)[: len(reading.barcode)]
    )
    # Curves may pass closer than the reading resolves. But loose ends may be where they branch.
    if not _smooth(x, polygon) or (len(loose) and not agrees):
        return None
    return Polygon(rows[polygon.edges], polygon.following)


def _sides(x: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
    """For some points, the nearest neighbour and the nearest on the other side, or else itself."""
    near, own = neighbours(x, min(_CANDIDATES, len(x) - 1), rows)[1], np.arange(len(x))[rows]
    first = x[near[:, 0]] - x[own]
    behind = np.stack([((x[column] - x[own]) * first).sum(axis=1) < 0 for column in near.T], axis=1)
    other = np.where(behind.any(axis=1), near[np.arange(len(near)), behind.argmax(axis=1)], own)
    return np.c_[near[:, 0], other]


def _doubt(x: np.ndarray, rows: np.ndarray) -> float:
    """The share of some points' neighbours that do not choose them back."""
    return float((_sides(x, _sides(x, rows).ravel()) != rows.repeat(2)[:, None]).all(axis=1).mean())


def _bridges(
    x: np.ndarray, edges: np.ndarray, loose: np.ndarray, rows: np.ndarray, joined: Skeleton
) -> np.ndarray:
    """Edges between loose ends, as at a sharp corner, shortest first and closing no small loop."""
    ends = np.transpose(np.triu_indices(len(loose), 1))
    ends = ends[joined.carry(rows[loose[ends]].T, 2)[0]]
    ends = ends[np.argsort(pair_distances(x, loose[ends]), kind="stable")]
    curve, free, found = components(len(x), *edges.T), np.ones(len(loose), bool), []
    for pair in ends:
        a, b = curve[loose[pair]]
        if free[pair].all() and (a != b or np.count_nonzero(curve == a) >= _LEAST_POINTS):
            free[pair], curve[curve == b] = False, a
            found.append(loose[pair])
    return np.array(found, np.int64).reshape(-1, 2)


def _in_order(n: int, edges: np.ndarray) -> Polygon:
    beside: list[list[int]] = [[] for _ in range(n)]
    for a, b in edges.tolist():
        beside[a].append(b)
        beside[b].append(a)
    ordered: list[tuple[int, int]] = []
    following: list[int] = []
    for start in sorted(range(n), key=lambda point: len(beside[point])):  # arcs from an end
        point, first = start, len(ordered)
        while beside[point]:
            after = beside[point].pop()
            beside[after].remove(point)
            ordered.append((point, after))
            following.append(len(ordered) if beside[after] else first if after == start else -1)
            point = after
    return Polygon(np.array(ordered), np.array(following))


def _smooth(x: np.ndarray, polygon: Polygon) -> bool:
    """Whether the polygon keeps turning the same way, or hardly turns. Noise makes it zigzag."""
    runs = x[polygon.edges[:, 1]] - x[polygon.edges[:, 0]]
    runs /= np.linalg.norm(runs, axis=1, keepdims=True)
    turns = runs[polygon.following] - runs
    zigzags = (turns * turns[polygon.following]).sum(axis=1) < -(_STRAIGHT**2)
    return bool(zigzags[polygon.following >= 0].mean() < 0.2)
