"""Is there a valley of density between two groups of rows, or could it be chance?

A cloud with one peak is nowhere thinner between two places than at both of them. Each test here
gives the chance of a valley as deep as the one seen, if the density were level.
"""

import math

import numpy as np

from bettilens._util.jit import inner, kernel, summing_kernel

_HOPS = 4  # within so many steps of a saddle, a cloud is taken to be straight
_RIDGE = 0.03
_RADII = (0.04, 0.08, 0.16, 0.32)  # of the balls that are counted, by the distance between peaks


def valley_p_value(
    points: np.ndarray,
    graph: tuple[np.ndarray, np.ndarray],
    sides: np.ndarray,
    border: np.ndarray,
    peaks: tuple[int, int],
    least: int,
) -> float:
    """The smaller p-value of a valley near the saddle, and of one between the peaks.

    Args:
        points: Float64 rows.
        graph: The `indptr` and `indices` of the symmetric graph of neighbours.
        sides: -1 and 1 for the rows of the two groups, and 0 for all others.
        border: The edges between the groups, the saddle first.
        peaks: The densest row of each group.
        least: The fewest rows that make a side.
    """
    near = _near(*graph, sides, border[0])
    right, p_value = sides[near] > 0, 1.0
    if least <= right.sum() <= len(near) - least:
        line = np.sort(_discriminant(points[near], right))
        p_value = _gap_on_line(line, len(near) - right.sum())
    # In few dimensions a valley is many hops wide, and the cloud may bend on the way.
    if len(near) < 0.75 * np.count_nonzero(sides):
        centres = np.r_[peaks, np.unique(border)]
        p_value = min(p_value, _thin_border(points, sides, centres))
    return p_value


@kernel
def _near(
    indptr: np.ndarray, indices: np.ndarray, sides: np.ndarray, saddle: np.ndarray
) -> np.ndarray:
    """The rows of either side that are within a few hops of the saddle's two ends."""
    seen, queue = np.zeros(len(sides), np.bool_), np.empty(len(sides), np.int64)
    for i in range(2):
        queue[i], seen[saddle[i]] = saddle[i], True
    done, count = 0, 2
    for _ in range(_HOPS):
        for i in range(done, count):
            done = i + 1
            for row in indices[indptr[queue[i]] : indptr[queue[i] + 1]]:
                if sides[row] and not seen[row]:
                    queue[count], seen[row] = row, True
                    count += 1
    return queue[:count]


def _discriminant(points: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Each row's place on Fisher's line between the sides, as fitted without that row.

    A line fitted to all rows would find a gap in any cloud with enough dimensions.
    """
    n, width = points.shape
    centred, target = points - points.sum(axis=0) / n, right - right.sum() / n
    scatter = centred.T @ centred
    scatter.flat[:: width + 1] += _RIDGE * scatter.trace() * max(1 / width, 10 / n) + 1e-300
    solved = centred @ np.linalg.inv(scatter)
    leverage = np.einsum("ij,ij->i", solved, centred) + 1 / n
    return (solved @ (target @ centred) - leverage * target) / (1 - leverage)


@kernel
def _gap_on_line(line: np.ndarray, left: int) -> float:
    """Set the widest run of 1, 2, 4, ... spacings between the sides' medians against the densest
    half of what lies on each side of it. Their ratio has an F distribution."""
    low, high = left // 2, (left + len(line)) // 2
    best, run = 1.0, 1
    while 2 * run <= high - low:
        start = low
        for i in range(low, high - run + 1):
            if line[i + run] - line[i] > line[start + run] - line[start]:
                start = i
        width, p_value = line[start + run] - line[start], 0.0
        for side in (line[: start + 1], line[start + run :]):
            half, shortest = len(side) // 2, np.inf
            for i in range(len(side) - half):
                shortest = min(shortest, side[i + half] - side[i])
            if half < 2 or width == 0:
                p_value = 1.0
            else:
                share = width / (width + shortest)
                p_value = max(p_value, _at_most(run - 1, run + half - 1, share))
        best, run = min(best, p_value), 2 * run
    return best


@summing_kernel
def _thin_border(points: np.ndarray, sides: np.ndarray, centres: np.ndarray) -> float:
    """Count the rows in equal balls round the two peaks, and round the best row of the border."""
    counts = np.full((len(centres), len(_RADII)), -1)
    reach = _square(points[centres[0]], points[centres[1]])
    for row in range(len(points)):
        for i in range(len(centres) if sides[row] else 0):
            square = _square(points[row], points[centres[i]])
            for j in range(len(_RADII)):
                counts[i, j] += square <= _RADII[j] ** 2 * reach
    best = 1.0
    for j in range(len(_RADII)):
        peak, saddle = min(counts[0, j], counts[1, j]), 0
        for i in range(2, len(centres)):
            saddle = max(saddle, counts[i, j])
        if saddle < peak:
            best = min(best, _at_most(saddle, saddle + peak, 0.5))
    return best


@inner
def _square(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(a)):
        total += (a[k] - b[k]) * (a[k] - b[k])
    return total


@inner
def _at_most(successes: int, trials: int, chance: float) -> float:
    """The binomial distribution function, which compiled code cannot call in scipy."""
    if chance >= 1:
        return 0.0
    term, total = trials * math.log1p(-chance), 0.0
    for i in range(successes + 1):
        total += math.exp(term)
        term += math.log((trials - i) / (i + 1) * chance / (1 - chance))
    return min(total, 1.0)
