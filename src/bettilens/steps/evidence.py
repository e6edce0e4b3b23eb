"""Find what a step glued, squeezed, cut and stretched. Rows are numbered within the step."""

from collections import Counter

import numpy as np
from scipy.optimize import nnls

from bettilens.estimation.neighbourhoods import Neighbourhoods
from bettilens.estimation.reading import Reading, chance_gap
from bettilens.geometry.distances import pair_distances
from bettilens.geometry.graphs import adjacency
from bettilens.geometry.sampling import spread_out
from bettilens.steps.complex import DETOUR, Layer
from bettilens.steps.records import Transition, Unit
from bettilens.steps.step import STEEP, Step

FAR = 1.5  # rows this many chance gaps apart are in different parts of the cloud
TOUCH = 1e-3  # two patches meet if they come this near, as a share of their size
_TRIALS = 12  # pairs of patches tried
_NAMED_PAIRS = 256  # pairs of rows from which the units are named


def examine(step: Step, rows: slice, before: Reading, after: Reading) -> Transition:
    """What `step` did to the class in `rows`, given that class's readings on both sides."""
    x, y, old, new = step.x[rows], step.y[rows], before.neighbourhoods, after.neighbourhoods
    edges = _edges(old)
    lengths = pair_distances(x, edges)
    gains = pair_distances(y, edges) / lengths
    usual = float(np.median(gains[gains > 0])) if gains.any() else 1.0

    parted = _gaps(new, edges) > 1
    torn, cutters = _torn(step, x, y, edges, lengths, gains, usual, parted)
    if torn.any() and not step.elementwise:
        # With no unit to show a jump, a gap counts only if the layer has no short way round it.
        torn[torn] = ~Layer(after).carry(edges[torn].T, DETOUR)[0]
    # An elementwise step keeps its units of length, so it stretches only with a slope above 1.
    pulled = gains > STEEP * usual
    if pulled.any() and step.elementwise:
        pulled &= gains > 1.5
    stretched = np.setdiff1d(edges[pulled & ~torn], edges[torn])

    same = _coincident(old, new)
    met = _edges(new)
    met = met[(_gaps(old, met) > FAR) & ~old.outlier[met].any(axis=1)]
    close = met[pair_distances(y, met) < usual / STEEP * pair_distances(x, met)]
    glued, gluers = _glued(step, x, y, old, new, same, close)
    beside = old.rows[old.near[old.inlier[glued.ravel()]]]
    squeezed = np.setdiff1d(np.r_[same, close], np.append(glued, beside))

    was, now = before.barcode.betti(), after.barcode.betti()
    if was != now and not (len(glued) or len(squeezed) or len(stretched) or torn.any()):
        # Nothing moved far, but something crossed the line between joined and apart.
        if len(edges) and (now[0] > was[0] or (now[0] == was[0] and parted.any() and not len(met))):
            stretched = np.unique(edges[_largest(_gaps(new, edges))])
        else:
            joined = _edges(new)
            squeezed = np.unique(joined[_largest(_gaps(old, joined))]) if len(joined) else old.rows
    # The proof can be costly in a wide layer, and matters only if there is something to lose.
    wanted = x.shape[1] <= 128 or step.elementwise or sum(was) > 1 or len(squeezed) > 0
    return Transition(
        one_to_one=wanted and step.one_to_one,
        glued=np.unique(glued),
        squeezed=squeezed,
        torn=np.unique(np.sort(edges[torn], axis=1), axis=0),
        stretched=stretched,
        units=tuple(sorted(cutters + gluers, key=lambda unit: (-unit.count, unit.index))),
    )


def _edges(cloud: Neighbourhoods) -> np.ndarray:
    """Each site with each of its neighbours, as pairs of rows."""
    heads, tails = np.repeat(cloud.rows, cloud.near.shape[1]), cloud.rows[cloud.near.ravel()]
    return np.c_[heads, tails][heads != tails]


def _gaps(cloud: Neighbourhoods, pairs: np.ndarray) -> np.ndarray:
    """How far apart pairs of rows are, where 1 is the widest gap that chance leaves."""
    radii = cloud.radii[cloud.inlier]
    widest = chance_gap(max(cloud.dimension, 1), len(cloud.rows))
    scales = widest * np.sqrt(radii[pairs[:, 0]] * radii[pairs[:, 1]])
    return pair_distances(cloud.points, pairs) / scales


def _largest(values: np.ndarray) -> np.ndarray:
    return (values > 1) | (values == values.max())


def _torn(
    step: Step,
    x: np.ndarray,
    y: np.ndarray,
    edges: np.ndarray,
    lengths: np.ndarray,
    gains: np.ndarray,
    usual: float,
    parted: np.ndarray,
) -> tuple[np.ndarray, list[Unit]]:
    """A mask of the edges that were cut, and the units that cut them."""
    reach = np.zeros(len(x))
    np.maximum.at(reach, edges[:, 0], lengths)
    leaps = gains * lengths > 2 * reach[edges[:, 0]]
    torn = parted & (gains > min(usual, 1 if step.elementwise else np.inf) * 2)
    if torn.any():
        # Samples in between may bridge the gap, in up to four steps along edges that held.
        held = adjacency(len(x), *edges[~parted].T)
        held = held + held.T + adjacency(len(x), *[np.arange(len(x))] * 2)
        heads, tails = (held[ends] @ held for ends in edges[torn].T)
        torn[torn] = (heads * tails).sum(axis=1) == 0
    if not step.elementwise:
        torn &= gains > STEEP * usual
        return torn & (torn.any() and not step.linear), []

    # A slope cuts only if the reading sees the gap. A jump cuts if it outruns the neighbourhood,
    # even where it leaves pieces too small to be seen.
    suspects = np.flatnonzero((torn | leaps) & (gains > 1))
    heads, tails = edges[suspects].T
    blame = (np.abs(y[heads] - y[tails]) - np.abs(x[heads] - x[tails])).argmax(axis=1)
    cut = np.zeros(len(edges), bool)
    counts: Counter[tuple[int, str, float]] = Counter()
    for index in np.unique(blame).tolist():
        own = suspects[blame == index]
        low, high = np.sort(x[edges[own], index], axis=1).T
        while len(own) and (curve := step.curve(index)).steep:
            found = curve.break_between(low[0], high[0])
            across = (low <= high[0]) & (low[0] <= high)
            if found is not None:
                taken = own[across & (torn[own] | (found[0] == "jump"))]
                cut[taken] = True
                counts[index, *found] += len(taken)
            own, low, high = own[~across], low[~across], high[~across]
    if not cut.any() or step.linear:
        return np.zeros(len(edges), bool), []
    return cut, [Unit(*key, count) for key, count in counts.items() if count]


def _coincident(old: Neighbourhoods, new: Neighbourhoods) -> np.ndarray:
    """Pairs of rows that were distinct and now are at one point."""
    first = np.empty(new.distinct.max() + 1, np.int64)
    first[new.distinct] = np.arange(len(new.distinct))
    partner = first[new.distinct]
    moved = old.distinct != old.distinct[partner]
    return np.c_[np.flatnonzero(moved), partner[moved]]


def _glued(
    step: Step,
    x: np.ndarray,
    y: np.ndarray,
    old: Neighbourhoods,
    new: Neighbourhoods,
    same: np.ndarray,
    close: np.ndarray,
) -> tuple[np.ndarray, list[Unit]]:
    """The pairs of rows that were glued, and the units that glued them."""
    if len(same) + len(close) == 0 or step.one_to_one:
        return same[:0], []
    # Rounding alone joins neighbours where the slope is slight. That is glue only if it reaches
    # beyond a neighbourhood, or if a true flat or a fold accounts for it.
    sure = (_gaps(old, same) > FAR) & (pair_distances(y, same) == 0)
    if step.elementwise:
        same, close = same[sure | erased(step, x, y, same)], close[erased(step, x, y, close)]
    else:
        same = same[np.isin(same[:, 1], same[_gaps(old, same) > 1, 1])]
    # Two sampled threads that cross or overlap rarely share a point. But then the patches around
    # the two rows meet, which they do not if the threads only pass each other.
    gaps = _gaps(new, close)
    order = np.argsort(gaps, kind="stable")
    widest = -1.0
    for i in order[
        np.union1d(np.arange(len(order))[: _TRIALS // 2], spread_out(len(order), _TRIALS // 2))
    ][::-1]:
        a, b = (np.append(row, old.rows[old.near[old.inlier[row]]]) for row in close[i])
        if patches_meet(new.points[a], new.points[b]) and patches_meet(y[a], y[b]):
            widest = gaps[i]
            break
    pairs = np.r_[same, close[gaps <= widest]]
    if not step.elementwise or len(pairs) == 0:
        return pairs, []

    named = pairs[spread_out(len(pairs), _NAMED_PAIRS)]
    losses = _losses(step, x, y, named, np.ones(x.shape[1], bool))
    counts = np.count_nonzero(losses > losses.max(axis=1, keepdims=True) / 4, axis=0)
    units = []
    for index in np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), 8)].tolist():
        value = x[named[losses[:, index].argmax()], index].mean()
        count = max(round(counts[index] * len(pairs) / len(named)), 1)
        kind, at, below = step.curve(index).loss_near(value, step.folds[index])
        units.append(Unit(index, kind, at, count, below))
    return pairs, units


def _losses(
    step: Step, x: np.ndarray, y: np.ndarray, pairs: np.ndarray, flat: np.ndarray
) -> np.ndarray:
    """For each pair and unit, the part of their difference that a fold removed, or being off, or
    else a flat in one of the units in the mask `flat`."""
    (a, b), (c, d) = x[pairs.T].astype(np.float64), y[pairs.T]
    return np.abs(a - b) * (((c == d) & flat) | (c == 0) | (d == 0) | step.folds)


def erased(step: Step, x: np.ndarray, y: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Whether true flats and folds of an elementwise step account for each pair's closeness."""
    parts = np.array_split(pairs, 1 + len(pairs) * x.shape[1] // (1 << 22))
    lost = [np.linalg.norm(_losses(step, x, y, part, ~step.fades), axis=1) for part in parts]
    return np.concatenate(lost) >= 0.9 * pair_distances(x, pairs)


def patches_meet(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether the convex hulls of two small sets of points touch."""
    points = np.r_[a, b].astype(np.float64)
    points -= points[0]
    size = np.abs(points).max()
    if size == 0:
        return True
    side = np.arange(len(points)) < len(a)
    signed = np.linalg.qr((points / size).T * np.where(side, 1, -1), mode="r")
    system = np.r_[signed, [10.0 * side, 10.0 * ~side]]  # the weights of each side add up to one
    target = np.r_[np.zeros(len(signed)), 10, 10]
    return bool(nnls(system, target, maxiter=1000)[1] < TOUCH)
