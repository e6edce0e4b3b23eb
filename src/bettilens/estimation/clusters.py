"""Clusters as peaks of density, which a few rows between them do not join.

Each row climbs the graph of neighbours to a peak, as in ToMATo (Chazal, Guibas, Oudot and Skraba).
Neighbouring basins are then merged until a significant valley parts every two that are left.
"""

from dataclasses import dataclass

import numpy as np

from bettilens._util.equality import SameData
from bettilens._util.jit import inlined_early, kernel
from bettilens.estimation.basins import NEIGHBOURS, Basins, commonest, vote
from bettilens.estimation.valleys import SETTLED, valley_p_value
from bettilens.geometry.axes import principal_axes
from bettilens.geometry.distances import magnitude
from bettilens.geometry.neighbours import nearest, neighbours
from bettilens.geometry.sampling import distinct_rows
from bettilens.geometry.sketch import narrowed

LEVEL = 0.01
_AXES = 32
_SAMPLE = 4000  # rows that the peaks are found from
_FEWEST = 2 * (NEIGHBOURS + 1)
_NOISE_BARS = 20
_FEW_POINTS = 100
_THICK = 3  # the dimension from which a cloud is more than curves and sheets


@dataclass(frozen=True, eq=False, repr=False)
class Peaks(SameData):
    """The peaks of a cloud's density: its clusters, largest first, then the highest of the rest.

    Attributes:
        bars: A `(k, 2)` array with the birth and death of each peak, as the log density falls
            below that of the highest. A peak dies where it joins a higher one.
        p_values: For each peak, the chance of so deep a valley to a neighbour if the two were one,
            corrected for the search. It is at most 0.01 for a cluster, and 0 for a lone one.
        members: For each row, the number of its cluster.
    """

    bars: np.ndarray
    p_values: np.ndarray
    members: np.ndarray

    @property
    def count(self) -> int:
        """The number of clusters."""
        return int(self.members.max(initial=0)) + 1

    def __repr__(self) -> str:
        sizes = ", ".join(map(str, np.bincount(self.members)))
        return f"Peaks({self.count} cluster{'s' * (self.count > 1)}, of {sizes} rows)"


def find_clusters(points: np.ndarray) -> Peaks:
    """The clusters of finite float rows. The order of the rows plays no part."""
    points = narrowed(points)
    first, place = distinct_rows(points)
    distinct = points[first]
    sample = np.repeat(np.arange(len(first)), _copies(distinct, np.bincount(place)))[:_SAMPLE]
    if len(sample) < _FEWEST or len(first) == 1:
        return Peaks(np.array([[0, np.inf]]), np.zeros(1), np.zeros(len(points), np.int32))
    view = _view(distinct, sample[-1] + 1)
    sample = sample[_without_near_copies(view[sample])]
    basins, roots, p_values = _search(np.ascontiguousarray(view[sample]))

    found = np.full(len(first), -1)
    found[sample] = labels = vote(roots[basins.labels], basins.near)
    if labels.any() and found.min() < 0:
        found[found < 0] = commonest(labels[nearest(view[sample], view[found < 0], 5)[1]])
    found = found.clip(min=0)
    sizes, bars = np.bincount(found[place], minlength=len(roots)), basins.bars
    order = np.lexsort((bars[:, 0] - bars[:, 1], -sizes))[: np.count_nonzero(sizes) + _NOISE_BARS]
    numbers = np.zeros(len(roots), np.int32)
    numbers[order] = np.arange(len(order))
    return Peaks(bars[order], p_values[order], numbers[found[place]])


def _copies(distinct: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How often each distinct row counts.

    A repeated row is no new evidence, and counts once. A point that holds far more rows than the
    usual one is a peak by itself, and so is each of a few points that all hold many, unless
    rounding made them.
    """
    usual = np.median(counts)
    discrete = usual > NEIGHBOURS and len(counts) <= _FEW_POINTS
    heavy = counts > NEIGHBOURS * (1 if discrete else usual)
    if heavy.sum() > 4 and _is_rounded(distinct):
        heavy[:] = False
    return np.where(heavy, counts.clip(max=2 * NEIGHBOURS), 1)


def _is_rounded(points: np.ndarray) -> bool:
    """Whether the widest coordinate takes a run of evenly spaced values."""
    steps = np.diff(np.unique(points[:, np.ptp(points, axis=0).argmax()]))
    return len(steps) >= 4 and np.isclose(steps[1:], steps[:-1], 1e-3, 0).mean() > 0.5


def _without_near_copies(points: np.ndarray) -> np.ndarray:
    """A mask of one row from each tight group, if rows come in such, as from augmentation."""
    typical = np.median(neighbours(points, NEIGHBOURS, slice(64))[0], axis=0)
    (jumps,) = ((typical[1:] > 3 * typical[:-1]) & (typical[:-1] > 0)).nonzero()
    kept = np.ones(len(points), bool)
    if len(jumps):
        distances, near = neighbours(points, jumps[-1] + 1)
        tight = (distances > 0) & (distances < np.sqrt(typical[jumps[-1] :][:2].prod()))
        kept = ~(tight & (near < np.arange(len(points))[:, None])).any(axis=1)
    return kept | (kept.sum() < _FEWEST)


def _view(points: np.ndarray, fitted: int) -> np.ndarray:
    """Float64 coordinates on the leading axes of the first rows, less the variance of the next."""
    centred = points - points[0]
    centred /= magnitude(centred)
    if centred.shape[1] > _AXES:
        centred -= centred[:fitted].mean(axis=0)
        deviations, axes = principal_axes(
            centred[:fitted].astype(np.float32, copy=False), _AXES + 1
        )
        noise = deviations[_AXES] if len(deviations) > _AXES else 0
        kept = (deviations > 1e-6 * deviations[0])[:_AXES].nonzero()[0]
        # Where all axes are alike, none is noise.
        shrink = np.sqrt((1 - (noise / deviations[kept]) ** 2).clip(min=0.01))
        centred = centred @ (axes[:, kept] * shrink).astype(centred.dtype)
    return centred.astype(np.float64)


def _search(points: np.ndarray) -> tuple[Basins, np.ndarray, np.ndarray]:
    """The basins, with what `_merge` makes of them.

    A network's clusters are often rays that crowd together at the centre, where rows that it is
    unsure of bridge them. So where there are several, the basins are drawn again with the centre
    blown up. The valleys between them are still tested on the true points.
    """
    basins = Basins(points)
    roots, p_values = _merge(basins, points)
    count = len(np.unique(roots[basins.labels]))
    if count > 2 and basins.dimension > _THICK:
        centred = points - points.mean(axis=0)
        again = Basins(centred / np.sqrt(np.linalg.norm(centred, axis=1).clip(1e-300))[:, None])
        merged = _merge(again, points)
        if len(np.unique(merged[0][again.labels])) >= count:
            return again, *merged
    return basins, roots, p_values


def _merge(basins: Basins, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each basin, the highest in its cluster, and the p-value of its shallowest valley."""
    count, ends = len(basins.peaks), basins.labels[basins.borders]
    edges = np.bincount(ends[:, 0] * count + ends[:, 1], minlength=count**2).reshape(count, count)
    sizes = np.bincount(basins.labels, minlength=count)
    gaps = basins.gaps / np.maximum(*basins.radii[basins.borders.T])
    land = points, basins.graph, basins.labels, basins.peaks, basins.borders, gaps
    roots, p_values, valleys = np.arange(count), np.where(sizes, 0.0, 1.0), np.zeros(edges.shape)
    _merge_all(land, edges + edges.T, sizes, roots, p_values, valleys)
    return roots, np.maximum(p_values, valleys.max(axis=1))


@kernel
def _merge_all(
    land: tuple,
    edges: np.ndarray,
    sizes: np.ndarray,
    roots: np.ndarray,
    p_values: np.ndarray,
    valleys: np.ndarray,
) -> None:
    """Try first the two groups with the most edges between them, for the size of the smaller."""
    count, parted = len(roots), np.zeros(edges.shape, np.bool_)
    while True:
        knit, a, b = 0.0, 0, 0
        for i in range(count):
            for j in range(i + 1, count if sizes[i] else 0):
                if (
                    edges[i, j]
                    and not parted[i, j]
                    and edges[i, j] > knit * min(sizes[i], sizes[j])
                ):
                    knit, a, b = edges[i, j] / min(sizes[i], sizes[j]), i, j
        if knit == 0:
            return
        # No valley could pass between groups that are so closely knit.
        hopeless = knit > NEIGHBOURS / 5 or min(sizes[a], sizes[b]) < NEIGHBOURS
        p_value = 1.0 if hopeless else _p_value(land, roots, a, b)
        if p_value <= LEVEL:
            parted[a, b], valleys[a, b], valleys[b, a] = True, p_value, p_value
            continue
        p_values[b], sizes[a], sizes[b] = p_value, sizes[a] + sizes[b], 0
        for i in range(count):
            roots[i] = a if roots[i] == b else roots[i]
            edges[a, i] = edges[i, a] = edges[a, i] + edges[b, i]
            parted[a, i] = parted[i, a] = False
            valleys[a, i] = valleys[i, a] = valleys[b, i] = valleys[i, b] = 0
        for i in range(count):
            edges[b, i] = edges[i, b] = 0


@inlined_early
def _p_value(land: tuple, roots: np.ndarray, a: int, b: int) -> float:
    points, graph, labels, peaks, borders, gaps = land
    sides, border = np.empty(len(points), np.int8), np.empty(borders.shape, np.int64)
    for row in range(len(points)):
        sides[row] = int(roots[labels[row]] == b) - int(roots[labels[row]] == a)
    count, gap = 0, np.inf
    for i in range(len(borders)):
        if sides[borders[i, 0]] * sides[borders[i, 1]] < 0:
            border[count, 0], border[count, 1] = borders[i, 0], borders[i, 1]
            count, gap = count + 1, min(gap, gaps[i])
    # An empty gap needs no line through it: all the neighbours of its ends lie the other way.
    p_value = (1 + gap / 4) ** (-2.0 * NEIGHBOURS)
    if p_value > SETTLED:
        ends, least = (peaks[a], peaks[b]), np.int64(NEIGHBOURS)
        p_value = min(p_value, valley_p_value(points, graph, sides, border[:count], ends, least))
    # A valley could have been found at any row.
    return min(p_value * len(points), 1.0)
