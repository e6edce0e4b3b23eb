"""Which points are outliers, and how far apart neighbours are around each of the others."""

from dataclasses import dataclass

import numpy as np

from bettilens._util.jit import kernel
from bettilens.geometry.graphs import components
from bettilens.geometry.neighbours import neighbours

CONTRAST = 6.0  # an outlier lies where the density is this many times lower than nearby
SLOPE = 0.3  # how fast "nearby" fades: the allowed radius grows by this much per unit of distance
FALL = 0.5  # the most that a radius may fall per unit of distance
OUTLIER_SHARE = 0.15  # a sparse region with more of the points than this is part of the shape
EVEN_NEIGHBOURS = 5
LEAST_PIECE = 5  # the fewest rows that make a component
CHANCE = 1e-5  # a small piece must be so tight that a outlier point heads one this rarely


@dataclass(frozen=True)
class Scales:
    """For the points that are no outliers: `kept` lists them, and `near` indexes into that list."""

    kept: np.ndarray
    radii: np.ndarray
    near: np.ndarray
    dimension: float


def neighbour_count(n: int) -> int:
    """The largest gap in a random sample grows as log n, and so must the neighbourhoods."""
    return min(max(round(np.log2(n)), 2), n // 4 + 1)


def local_dimension(distances: np.ndarray) -> float:
    """Levina and Bickel's estimate from neighbour distances, for the median point."""
    logs = np.log(distances[:, -1:].clip(1e-150) / distances[:, :-1].clip(1e-150)).mean(axis=1)
    return float(1 / max(np.median(logs), 1 / 64))


def local_scales(points: np.ndarray, mass: np.ndarray) -> Scales:
    """Scales of distinct points. `mass` is how many rows each stands for, the usual being 1."""
    n = len(points)
    k = neighbour_count(n)
    distances, near = neighbours(points, k)
    # If each point comes with near copies, as from augmentation, those count as one neighbour.
    typical = np.median(distances, axis=0)
    copies = int(np.flatnonzero(typical[1:] > 8 * typical[:-1]).max(initial=-1)) + 2
    copies = copies if n >= 10 * copies else 1
    if copies > 1:
        k = copies * neighbour_count(n // copies)
        distances, near = neighbours(points, k)
    dimension = max(local_dimension(distances[:, copies - 1 :: copies]), 1.0)

    reach = distances[:, -1].copy()
    usual = CONTRAST ** (1 / min(dimension, 4)) * np.exp(np.log(reach)[near].mean(axis=1))
    outlier = _outliers(distances, near, usual, np.argsort(reach))
    counts = np.full(n, k)
    if outlier.any():
        _small_pieces(distances, near, mass / copies, outlier, dimension, counts)
        outlier &= counts == k
        thread = outlier.copy()
        thread[outlier] = _on_a_thread(points[near[outlier, :3]] - points[outlier, None])
        outlier &= ~(thread & thread[near].any(axis=1))
        outlier &= ~_large_regions(near, outlier)

    kept = np.flatnonzero(~outlier)
    place = np.cumsum(~outlier) - 1
    lost = np.flatnonzero(outlier[near[kept]].any(axis=1) & (counts[kept] == k))
    distances, near, counts = distances[kept], place[near[kept]], counts[kept]
    if len(lost):
        distances[lost], near[lost] = neighbours(points[kept], k, lost)
    # An evenly sampled thread has no chance gaps, so a few neighbours are enough to hold it.
    spacing = distances[:, 0]
    even = (np.abs(np.log(spacing[near] / spacing[:, None])) < 0.25).all(axis=1)
    even &= (counts == k) & (distances[:, -1] > k / 2.5 * spacing) & (copies == 1)
    counts[even] = min(k, EVEN_NEIGHBOURS)
    # A small piece has no neighbours but its own points; one heavy point has none at all.
    beyond = np.arange(k) >= counts[:, None]
    alone = distances[:, 0] * (counts == 0) / 1024
    distances[beyond], near[beyond] = 0, np.nonzero(beyond)[0]
    radii = np.maximum(distances.max(axis=1), alone)
    np.maximum.at(radii, near.ravel(), distances.ravel())
    _spread(FALL * distances, near, radii, np.argsort(-radii))
    return Scales(kept, radii, near, dimension)


def _small_pieces(
    distances: np.ndarray,
    near: np.ndarray,
    mass: np.ndarray,
    outlier: np.ndarray,
    dimension: float,
    counts: np.ndarray,
) -> None:
    """Cut short the neighbour lists of outliers that form a tight group far from all else."""
    rows = np.flatnonzero(outlier)
    inner = np.c_[np.zeros(len(rows)), distances[rows, :-1]] / distances[rows]
    held = np.cumsum(np.c_[mass[rows], mass[near[rows, :-1]]], axis=1)
    tight = (
        (held >= LEAST_PIECE)
        & (inner < 1 / 3)
        & (inner ** (dimension * (held - 1).clip(1)) < CHANCE)
    )
    for i in np.flatnonzero(tight.any(axis=1)):
        size = np.flatnonzero(tight[i])[-1]
        counts[rows[i]] = counts[near[rows[i], :size]] = size


def _on_a_thread(steps: np.ndarray) -> np.ndarray:
    """Whether each point, given the steps to its nearest neighbours, lies in line with them."""
    first, along = steps[:, :1], steps[:, 1:] - steps[:, :1]
    lengths = np.square(first).sum(axis=2) * np.square(along).sum(axis=2)
    return (np.square((first * along).sum(axis=2)) > 0.97 * lengths).all(axis=1)


def _large_regions(near: np.ndarray, outlier: np.ndarray) -> np.ndarray:
    n = len(near)
    if outlier.sum() <= OUTLIER_SHARE * n:
        return np.zeros(n, bool)
    heads, slots = np.nonzero(outlier[:, None] & outlier[near])
    regions = components(n, heads, near[heads, slots])
    return np.bincount(regions)[regions] > OUTLIER_SHARE * n


@kernel
def _outliers(
    distances: np.ndarray, near: np.ndarray, usual: np.ndarray, order: np.ndarray
) -> np.ndarray:
    """Mark the points whose neighbours are much further off than a denser place nearby allows."""
    n, k = near.shape
    allowed, outlier = np.full(n, np.inf), np.zeros(n, np.bool_)
    for _ in range(2):
        for x in order:
            allowed[x] = min(allowed[x], usual[x])
            for j in range(k):
                allowed[x] = min(allowed[x], allowed[near[x, j]] + SLOPE * distances[x, j])
    for x in range(n):
        outlier[x] = distances[x, k - 1] > allowed[x]

    # A sparse part of the shape has a core that passes this test. From there, take back the points
    # between it and the dense part: those no sparser than the core.
    seen, stack = np.zeros(n, np.bool_), np.empty(n, np.int64)
    for i in range(n - 1, -1, -1):
        core = order[i]
        if outlier[core] or seen[core]:
            continue
        limit = 1.1 * distances[core, k - 1]
        seen[core], stack[0], top = True, core, 0
        while top >= 0:
            x = stack[top]
            top -= 1
            for y in near[x]:
                reach = distances[y, k - 1]
                # The dense part is not crossed, or its own outliers would come back too.
                if not seen[y] and reach <= limit and (outlier[y] or 3 * reach > limit):
                    seen[y], outlier[y] = True, False
                    top += 1
                    stack[top] = y
    return outlier


@kernel
def _spread(distances: np.ndarray, near: np.ndarray, radii: np.ndarray, order: np.ndarray) -> None:
    """Raise radii until they fall by no more than `distances` from a point to its neighbours, so
    that an abrupt change of density is not taken for a gap."""
    n = len(radii)
    queue, waiting = order, np.ones(n, np.bool_)
    head, size = 0, n
    while size:
        x = queue[head]
        head, size, waiting[x] = (head + 1) % n, size - 1, False
        for j in range(near.shape[1]):
            y = near[x, j]
            if radii[x] - distances[x, j] > radii[y]:
                radii[y] = radii[x] - distances[x, j]
                if not waiting[y]:
                    queue[(head + size) % n], waiting[y] = y, True
                    size += 1
