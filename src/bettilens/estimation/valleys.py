"""Is there a valley of density between two groups of rows, or could it be chance?

A cloud with one peak is nowhere thinner between two places than at both of them. Each test here
gives the chance of a valley as deep as the one seen, if the density were level.
"""

import math

import numpy as np

from bettilens._util.jit import inner, kernel, summing_kernel

Adjacency = tuple[np.ndarray, np.ndarray]  # the `indptr` and `indices` of a symmetric graph

_HOPS = 4  # within so many steps of a saddle, a cloud is taken to be fairly straight
_RIDGE = 0.1
SETTLED = 1e-10  # past this p-value, no further test is made
# The most edges across a valley, as a share of those across its sides: near the saddle, and for
# whole groups, which can bend further. The second needs enough edges to be trusted.
_NECK, _WIDE_NECK, _WIDE_EDGES = 0.5, 0.35, 40
_RADII = (0.04, 0.08, 0.16, 0.32)  # of the balls that are counted, by the distance between peaks


def valley_p_value(
    points: np.ndarray,
    graph: Adjacency,
    sides: np.ndarray,
    border: np.ndarray,
    peaks: tuple[int, int],
    least: int,
) -> float:
    """The least p-value of a valley near the saddle, and of one between the whole groups.

    Args:
        points: Float64 rows.
        graph: Their neighbours.
        sides: -1 and 1 for the rows of the two groups, and 0 for all others.
        border: The edges between the groups, the saddle first.
        peaks: The densest row of each group.
        least: The fewest rows that make a side.
    """
    for saddle in border[:8]:  # one that leads into a pocket of the other side will not do
        left, right = (_near(*graph, sides, row, 0) for row in saddle)
        # A narrow inlet of one side reaches little of it.
        if 2 * min(len(left), len(right)) < (most := max(len(left), len(right))):
            left, right = (_near(*graph, sides, row, most // 2) for row in saddle)
        if min(len(left), len(right)) >= least:
            break
    p_value = _valley_on_line(points, graph, left, right, least, _NECK)
    # With many rows or few dimensions, a valley is many hops wide.
    if p_value > SETTLED and len(left) + len(right) < 0.75 * np.count_nonzero(sides):
        p_value = min(p_value, _thin_border(points, sides, np.r_[peaks, np.unique(border)]))
        if p_value > SETTLED and len(border) >= _WIDE_EDGES:
            left, right = np.flatnonzero(sides < 0), np.flatnonzero(sides > 0)
            p_value = min(p_value, _valley_on_line(points, graph, left, right, least, _WIDE_NECK))
    return p_value


def _valley_on_line(
    points: np.ndarray,
    graph: Adjacency,
    left: np.ndarray,
    right: np.ndarray,
    least: int,
    neck: float,
) -> float:
    """The p-value of a valley on the line that best parts two sides."""
    rows, best = np.r_[left, right], 1.0
    beyond, own = np.arange(len(rows)) >= len(left), points[rows]
    # Basins have ragged borders, so the line's own valley draws the border for a second try.
    for _ in range(2):
        if not least <= beyond.sum() <= len(rows) - least:
            break
        line = _discriminant(own, beyond)
        p_value, place = _gap_on_line(np.sort(line), len(rows) - beyond.sum())
        best, beyond = min(best, p_value), line > place
        if not SETTLED < p_value < 0.05:
            break
    if best > 1e-3:
        return 1.0
    # A bent cloud can look thin on a line where it is not. The graph must be thin there too.
    splits = (left, right), (rows[~beyond], rows[beyond])
    return best if any(_neck(points, graph, *two) <= neck for two in splits) else 1.0


@kernel
def _near(
    indptr: np.ndarray, indices: np.ndarray, sides: np.ndarray, start: int, least: int
) -> np.ndarray:
    """The rows of its side that are a few hops from `start`, or further until there are `least`."""
    seen, queue = np.zeros(len(sides), np.bool_), np.empty(len(sides), np.int64)
    queue[0], seen[start] = start, True
    done, count, hops = 0, 1, 0
    while done < count and (hops < _HOPS or count < least):
        for i in range(done, count):
            done = i + 1
            for row in indices[indptr[queue[i]] : indptr[queue[i] + 1]]:
                if sides[row] == sides[start] and not seen[row]:
                    queue[count], seen[row] = row, True
                    count += 1
        hops += 1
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


def _neck(points: np.ndarray, graph: Adjacency, left: np.ndarray, right: np.ndarray) -> float:
    """The edges between two sides, as a share of those across the thickest part of each."""
    across, middles = _edges_between(*graph, left, right), []
    if across <= 2:
        return 0.0
    for side in (left, right):
        centred = points[side] - points[side].mean(axis=0)
        axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        ordered = side[np.argsort(centred @ axis)]
        cuts = (len(side) * quarters // 4 for quarters in (1, 2, 3))
        middles.append(max(_edges_between(*graph, ordered[:i], ordered[i:]) for i in cuts))
    return across / math.sqrt(max(math.prod(middles), 1))


@kernel
def _edges_between(
    indptr: np.ndarray, indices: np.ndarray, rows: np.ndarray, others: np.ndarray
) -> int:
    wanted, count = np.zeros(len(indptr), np.bool_), 0
    for row in others:
        wanted[row] = True
    for row in rows:
        for other in indices[indptr[row] : indptr[row + 1]]:
            count += wanted[other]
    return count


@kernel
def _gap_on_line(line: np.ndarray, left: int) -> tuple[float, float]:
    """Set the widest run of 1, 2, 4, ... spacings between the sides' medians against the densest
    half of what lies on each side of it. Their ratio has an F distribution.

    Returns the least p-value, and the middle of its run.
    """
    low, high = left // 2, (left + len(line)) // 2
    best, place, run = 1.0, 0.0, 1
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
        if p_value < best:
            best, place = p_value, line[start] + width / 2
        run *= 2
    return best, place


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
