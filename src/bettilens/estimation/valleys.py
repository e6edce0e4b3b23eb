"""Is there a valley of density between two groups of rows, or could it be chance?

A cloud with one peak is nowhere thinner between two places than at both of them. Each test here
gives the chance of a valley as deep as the one seen, if the density were level.
"""

import math

import numpy as np

from bettilens._util.jit import inlined_early, inner, kernel, summing_kernel
from bettilens.estimation.lines import centred_columns, discriminant, longest_axis, whiten

Adjacency = tuple[np.ndarray, np.ndarray]  # the `indptr` and `indices` of a symmetric graph
Count = int | np.int64  # numba would compile a function again for each literal that it is given

_HOPS = 4  # within so many steps of a saddle, a cloud is taken to be fairly straight
SETTLED = 1e-10  # past this p-value, no further test is made
# The most edges across a valley, as a share of those across its sides: near the saddle, and for
# whole groups, which can bend further. The second needs enough edges to be trusted.
_NECK, _WIDE_NECK, _WIDE_EDGES = 0.5, 0.35, 40
_RADII = (0.04, 0.08, 0.16, 0.32)  # of the balls that are counted, by the distance between peaks


@inlined_early
def valley_p_value(
    points: np.ndarray,
    graph: Adjacency,
    sides: np.ndarray,
    border: np.ndarray,
    peaks: tuple[int, int],
    least: Count,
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
    groups = np.nonzero(sides)[0]
    for i in range(min(len(border), 8)):  # an edge into a pocket of the other side will not do
        fewest: Count = np.int64(0)
        left = _near(graph, sides, border[i, 0], fewest)
        right = _near(graph, sides, border[i, 1], fewest)
        # A narrow inlet of one side reaches little of it.
        fewest = max(len(left), len(right)) // 2
        if min(len(left), len(right)) < fewest:
            left = _near(graph, sides, border[i, 0], fewest)
            right = _near(graph, sides, border[i, 1], fewest)
        if min(len(left), len(right)) >= least:
            break
    near = np.empty(len(left) + len(right), np.int64)
    for i in range(len(near)):
        near[i] = left[i] if i < len(left) else right[i - len(left)]
    p_value = _valley_on_line(points, graph, sides, near, least, _NECK)
    # With many rows or few dimensions, a valley is many hops wide.
    if p_value > SETTLED and len(near) < 0.75 * len(groups):
        p_value = min(p_value, _thin_border(points, groups, peaks, border))
        if p_value > SETTLED and len(border) >= _WIDE_EDGES:
            p_value = min(p_value, _valley_on_line(points, graph, sides, groups, least, _WIDE_NECK))
    return p_value


@kernel
def _valley_on_line(
    points: np.ndarray,
    graph: Adjacency,
    sides: np.ndarray,
    rows: np.ndarray,
    least: int,
    neck: float,
) -> float:
    """The p-value of a valley on the line that best parts some rows of the two sides."""
    whitened, scatter = centred_columns(points, rows)
    whiten(whitened, scatter)
    given, beyond = np.empty(len(rows), np.bool_), np.empty(len(rows), np.bool_)
    best, count = 1.0, 0
    for i in range(len(rows)):
        given[i] = beyond[i] = sides[rows[i]] > 0
        count += beyond[i]
    # Basins have ragged borders, so the line's own valley draws the border for a second try.
    for _ in range(2):
        if not least <= count <= len(rows) - least:
            break
        line = discriminant(whitened, beyond, count)
        p_value, place = _gap_on_line(np.sort(line), len(rows) - count)
        best, count = min(best, p_value), 0
        for i in range(len(rows)):
            beyond[i] = line[i] > place
            count += beyond[i]
        if not SETTLED < p_value < 0.05:
            break
    if best * len(points) > 0.1:
        return 1.0
    # A bent cloud can look thin on a line where it is not. The graph must be thin there too.
    thin = _neck(points, graph, rows, given) <= neck or _neck(points, graph, rows, beyond) <= neck
    return best if thin else 1.0


@kernel
def _near(graph: Adjacency, sides: np.ndarray, start: int, least: int) -> np.ndarray:
    """The rows of its side that are a few hops from `start`, or further until there are `least`."""
    indptr, indices = graph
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


@kernel
def _neck(points: np.ndarray, graph: Adjacency, rows: np.ndarray, beyond: np.ndarray) -> float:
    """The edges between two sides, as a share of those across the thickest part of each."""
    parts = np.zeros(len(points), np.int8)
    for i in range(len(rows)):
        parts[rows[i]] = 1 + beyond[i]
    across, product = _edges_between(graph, rows, parts), 1.0
    for which in range(2 if across > 2 else 0):
        side, count, thickest = np.empty(len(rows), np.int64), 0, 1
        for i in range(len(rows)):
            parts[rows[i]], side[count] = 0, rows[i]
            count += beyond[i] == which
        side = side[:count]
        line = longest_axis(*centred_columns(points, side))
        ordered = np.sort(line)
        for quarters in range(1, 4):
            for i in range(count):
                parts[side[i]] = 1 + (line[i] >= ordered[count * quarters // 4])
            thickest = max(thickest, _edges_between(graph, side, parts))
        product *= thickest
    return across / math.sqrt(product) if across > 2 else 0.0


@inner
def _edges_between(graph: Adjacency, rows: np.ndarray, parts: np.ndarray) -> int:
    """How many edges run from those of the rows whose part is 1 to any whose part is 2."""
    (indptr, indices), count = graph, 0
    for row in rows:
        for i in range(indptr[row], indptr[row + 1] if parts[row] == 1 else 0):
            count += parts[indices[i]] == 2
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
def _thin_border(
    points: np.ndarray, rows: np.ndarray, peaks: tuple[int, int], border: np.ndarray
) -> float:
    """Count the rows in equal balls round the two peaks, and round the best row of the border."""
    centres, seen = np.empty(2 + border.size, np.int64), np.zeros(len(points), np.bool_)
    centres[0], centres[1], count = peaks[0], peaks[1], 2
    for i in range(border.size):
        row = centres[count] = border[i // 2, i % 2]
        count, seen[row] = count + (not seen[row]), True
    centres, squares = centres[:count], np.empty(len(rows))
    counts, columns = (
        np.empty((count, len(_RADII)), np.int64),
        np.empty((points.shape[1], len(rows))),
    )
    reach = 0.0
    for k in range(len(columns)):
        reach += (points[peaks[0], k] - points[peaks[1], k]) ** 2
        for i in range(len(rows)):
            columns[k, i] = points[rows[i], k]
    for centre in range(count):
        for k in range(len(columns)):
            value = points[centres[centre], k]
            for i in range(len(rows)):
                squares[i] = (squares[i] if k else 0.0) + (columns[k, i] - value) ** 2
        for j in range(len(_RADII)):
            bound, within = _RADII[j] ** 2 * reach, -1
            for i in range(len(rows)):
                within += squares[i] <= bound
            counts[centre, j] = within
    best = 1.0
    for j in range(len(_RADII)):
        peak, saddle = min(counts[0, j], counts[1, j]), 0
        for i in range(2, len(centres)):
            saddle = max(saddle, counts[i, j])
        if saddle < peak:
            best = min(best, _at_most(saddle, saddle + peak, 0.5))
    return best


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
