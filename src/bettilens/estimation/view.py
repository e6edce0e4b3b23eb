"""The linear view of a cloud in which its shape is read.

An invertible linear layer changes no topology, so the reading must not depend on the coordinates
that a layer happens to use. The view keeps the principal directions that hold structure, whitens
them, and then stretches them until the average neighbourhood is round.
"""

from functools import cache

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtri, chndtrix

from bettilens.estimation.scales import local_dimension
from bettilens.geometry.axes import principal_axes
from bettilens.geometry.neighbours import neighbours, nested_reach
from bettilens.geometry.sampling import spread_out

USUAL_WIDTH, MOST_WIDTH = 16, 32  # how many directions a view may keep
FLOOR = 1.2  # deviations within this factor of the next belong to a floor of noise
PRICE = 0.25  # nats of structure that a direction must add; uniform noise would add 0.18
ROUNDS = 4  # of stretching; three times as many in a narrow view, where they are cheap
MOST_STRETCH = 100  # or the gap between two flat sheets would grow until rounding showed
_STEPS = 12  # neighbours whose steps give the shape of a neighbourhood
_QUERIES = 128  # neighbourhoods looked at
_SAMPLE = 2048  # points among which those are found
_COARSE_SAMPLE = 256
_COARSE_WIDTH = 4  # in more directions, even the neighbourhoods of a full sample are large


def centre(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre points in place. Returns their radii, and weights that pull far outliers in."""
    weights = np.ones(len(points))
    for _ in range(3):
        points -= weights @ points / weights.sum()
        radii = np.sqrt(np.einsum("ij,ij->i", points, points))
        limit = 2 * np.partition(radii, len(radii) * 3 // 4)[len(radii) * 3 // 4]
        if radii.max() <= limit or limit == 0:
            return radii, np.ones(len(points))
        weights = limit / np.maximum(radii, limit)
    return radii, weights


def view(principal: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The view of distinct points, given in principal coordinates with those deviations."""
    # A fading tail of directions holds kinks, not shape. A level one may hold many clusters.
    rank = np.count_nonzero(deviations >= 0.7 * deviations[:USUAL_WIDTH][-1])
    principal, deviations = principal[:, :rank], deviations[:rank]
    # A few outliers would make any direction of noise look structured, so they have no say.
    white = principal / deviations
    bulk = white[_bulk(white)]
    middle, spreads = bulk.mean(axis=0), bulk.std(axis=0)
    spreads[spreads < 0.03] = 1
    # Two directions are always kept, and a third unless it is just one more in a floor of noise.
    least = 2 if len(deviations) > 3 and deviations[2] < FLOOR * deviations[3] else 3
    width = _structured_width((bulk[spread_out(len(bulk), _SAMPLE // 2)] - middle) / spreads, least)
    kept = _normalise(principal[:, :width], deviations[:width])
    if len(bulk) == len(white):
        return kept
    # Points that stand out in the dropped directions must not fall into the shape's holes.
    heights = np.linalg.norm(((white - middle) / spreads)[:, width:], axis=1)
    heights -= np.linalg.norm(((bulk - middle) / spreads)[:, width:], axis=1).max()
    if heights.max() <= 0:
        return kept
    heights = (heights / np.median(heights[heights > 0])).clip(0, 2)
    return np.c_[kept, heights * np.median(np.linalg.norm(kept, axis=1))]


def _normalise(points: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """Principal coordinates, in the linear view that does not depend on how they were given."""
    width = len(deviations)
    # From here on, samples go by rank in whitened radius, which no linear layer changes.
    order = np.argsort(np.square(points / deviations).sum(axis=1), kind="stable")
    rare = _rare_directions(points, deviations)
    if rare.shape[1] in (0, width):
        return points @ _rounding(points[order], deviations)

    # Stretching such a direction as it does the others would turn those few points into a spike
    # that dwarfs the shape. It is stood upright on the rest, and gets the size of the shape.
    spikes = points @ rare
    spikes -= np.median(spikes, axis=0)
    heights = np.linalg.norm(spikes, axis=1)
    rows = np.argsort(-heights)[: min(int(np.count_nonzero(heights > 0.3)), _QUERIES) + 1]
    near = neighbours(points / deviations, 4, rows)[1].ravel()
    common = points @ null_space(rare.T)
    rises, runs = (part[near] - part[rows.repeat(4)] for part in (spikes, common))
    common -= spikes @ np.linalg.lstsq(rises, runs, rcond=1e-3)[0]
    deviations, axes = principal_axes(common * centre(common)[1][:, None], MOST_WIDTH)
    common = common @ axes @ _rounding(common[order] @ axes, deviations)
    return np.c_[common, spikes * (np.median(np.linalg.norm(common, axis=1)) / heights.max())]


def _bulk(white: np.ndarray) -> np.ndarray:
    """The points that are left after peeling off those that carry a direction almost alone."""
    rows = np.arange(len(white))
    for _ in range(6):
        centred = white[rows] - white[rows].mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(rows))
        usual = np.square(centred @ axes) @ (1 / (variances + 1e-4)) < 3 * len(axes) + 20
        if usual.all():
            break
        rows = rows[usual]
    return rows


def _rare_directions(points: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The directions in which only a few points vary, as with a ReLU unit that is seldom on."""
    white = points / deviations
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(white[_bulk(white)].T)))
    return axes[:, variances < 1e-3] / deviations[:, None]


def _rounding(points: np.ndarray, deviations: np.ndarray) -> np.ndarray:
    """The linear map of principal coordinates under which the average neighbourhood is round."""
    width = len(deviations)
    if width == 1 or _is_lattice(points):
        return np.eye(width)
    white = np.diag(1 / deviations)
    if width <= _COARSE_WIDTH:
        # Small neighbourhoods are round in almost any view of a solid. Those of a sparse sample
        # are large enough to feel its walls.
        white = _round(points[spread_out(len(points), _COARSE_SAMPLE)], white)
    sample = points[spread_out(len(points), _SAMPLE)]
    start = white / np.exp(np.linalg.slogdet(white)[1] / width)
    steps = _steps(sample @ start)
    # Whitening mends any squashing, but blows up noise and crowds things that lie in a row. So
    # unless it leaves clean threads, the given coordinates are tried too, and win if their
    # neighbourhoods are clearly smaller at equal volume.
    if width <= _COARSE_WIDTH or local_dimension(np.linalg.norm(steps, axis=2)) > 1.6:
        plain = _steps(sample)
        sizes = np.log([np.square(each).sum(axis=(1, 2)) + 1e-300 for each in (plain, steps)])
        if np.mean(sizes[0] - sizes[1]) < -0.1:
            start, steps = np.eye(width), plain
    stretch = _round(sample, start, steps)
    # The widest direction goes first, since neighbours are found by sweeping along it.
    return stretch @ np.linalg.eigh(np.cov((sample @ stretch).T))[1][:, ::-1]


def _round(sample: np.ndarray, start: np.ndarray, steps: np.ndarray | None = None) -> np.ndarray:
    """Refine a linear map until the average neighbourhood of the sample is round."""
    change = np.eye(len(start))
    for _ in range(ROUNDS if len(start) > _COARSE_WIDTH else 3 * ROUNDS):
        steps = _steps(sample @ (start @ change)) if steps is None else steps
        variances, axes = np.linalg.eigh(_covariance(steps))
        if variances[-1] <= 0:
            break
        wanted = change @ axes / np.sqrt(variances / variances.mean() + 0.01)
        axes, gains, _ = np.linalg.svd(wanted)
        earlier, change, steps = change, axes * (gains / gains[-1]).clip(max=MOST_STRETCH), None
        if np.linalg.cond(np.linalg.solve(earlier, change)) < 1.14:
            break
    return start @ change


def _structured_width(white: np.ndarray, least: int) -> int:
    """How many leading directions set the cloud furthest from a Gaussian, at `PRICE` each.

    The gap in entropy is estimated from how much nearer neighbours are than in a Gaussian. A
    direction of independent noise adds nothing to it.
    """
    n, rank = white.shape
    if rank <= least:
        return rank
    k = 4
    squares = nested_reach(np.ascontiguousarray(white.T), spread_out(n, _QUERIES), k)
    logs = np.sort(np.log(squares.clip(1e-12)), axis=0) / 2
    typical = logs[len(logs) // 10 : len(logs) - len(logs) // 10].mean(axis=0)
    gaussian = _gaussian_log_radii(round(np.log((k - 0.5) / (n - 1)), 2))[:rank]
    scores = np.arange(1, rank + 1) * (gaussian - typical - PRICE)
    return least + int(np.argmax(scores[least - 1 :]))


@cache
def _gaussian_log_radii(log_share: float) -> np.ndarray:
    """For each width, the typical log radius of a ball that holds this share of a Gaussian."""
    widths = np.arange(1, MOST_WIDTH + 1)[:, None]
    centres = chdtri(widths, [0.2, 0.4, 0.6, 0.8])
    return np.log(chndtrix(np.exp(log_share), widths, centres)).mean(axis=1) / 2


def _steps(points: np.ndarray, k: int = 0) -> np.ndarray:
    """For some of the points, the vectors to their nearest neighbours."""
    rows = spread_out(len(points), _QUERIES)
    near = neighbours(points, k or min(_STEPS, max(len(points) // 8, 2)), rows)[1]
    return points[near] - points[rows, None]


def _covariance(steps: np.ndarray) -> np.ndarray:
    """The summed covariance of neighbourhoods, each about its own mean.

    An outlier's neighbours lie close to each other, so it has little say.
    """
    steps = steps - steps.mean(axis=1, keepdims=True)
    sizes = np.sqrt(np.square(steps).sum(axis=(1, 2)))
    limit = 2 * np.sort(sizes)[len(sizes) * 9 // 10] + 1e-150
    steps = (steps * (limit / sizes.clip(limit))[:, None, None]).reshape(-1, steps.shape[2])
    return steps.T @ steps


def _is_lattice(points: np.ndarray) -> bool:
    """Whether the points are evenly spaced in every direction, which stretching would undo."""
    if points.shape[1] > 3:
        return False
    steps = _steps(points, 8)
    shortest = np.sort(np.linalg.norm(steps[:, 0], axis=1))
    if shortest[len(shortest) * 3 // 4] > 1.01 * shortest[0]:
        return False
    variances = np.linalg.eigvalsh(_covariance(steps))
    return bool(variances[-1] < 3 * variances[0])
