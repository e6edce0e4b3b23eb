"""Find what a step glued, squeezed, cut and stretched, from the rows on its two sides.

Rows are numbered within their class.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from bettilens.estimation.neighbourhoods import Neighbourhoods
from bettilens.estimation.reading import Reading
from bettilens.estimation.scales import chance_gap
from bettilens.geometry.distances import pair_distances
from bettilens.geometry.graphs import adjacency
from bettilens.geometry.sampling import ChosenRows, spread_out
from bettilens.geometry.sketch import narrowed
from bettilens.steps.records import Transition, Unit
from bettilens.steps.skeleton import DETOUR, Skeleton
from bettilens.steps.step import STEEP, Step
from bettilens.steps.witnesses import TRIALS

FAR = 1.5  # rows this many chance gaps apart are in different parts of the cloud
TOUCH = 1e-3  # two patches meet if they come this near, as a share of their size
_PATCH_TRIALS = 12  # pairs of patches tried
_NAMED_PAIRS = 256  # pairs of rows from which the units are named
_NAMED_UNITS = 32


class Verdict(NamedTuple):
    """What a step did to a class, and the pairs of rows that it glued, if the rows showed it."""

    transition: Transition
    pairs: np.ndarray | None = None


class _Motion:
    """How a step moved the neighbours of one class, and which rows became neighbours."""

    def __init__(self, step: Step, rows: slice, before: Reading, after: Reading) -> None:
        self.x, self.y = ChosenRows(step.x, rows), ChosenRows(step.y, rows)
        x, y = narrowed(self.x), narrowed(self.y)
        self.old, self.new = old, new = before.neighbourhoods, after.neighbourhoods
        self.edges = _edges(old)
        self.lengths = pair_distances(x, self.edges)
        self.gains = gains = pair_distances(y, self.edges) / self.lengths
        self.usual = usual = float(np.median(gains[gains > 0])) if gains.any() else 1.0
        self.parted = _gaps(new, self.edges) > 1
        self.pulled = gains > STEEP * usual
        if self.pulled.any() and step.keeps_lengths:
            self.pulled &= gains > 1.5  # a gentle slope stretches nothing, however flat the rest

        self.same, joined = _coincident(old, new), _edges(new)
        gaps = _gaps(old, joined)
        self.joined = joined[gaps > 1]
        self.met = met = joined[(gaps > FAR) & ~old.outlier[joined].any(axis=1)]
        self.close = met[pair_distances(y, met) < usual / STEEP * pair_distances(x, met)]
        self.betti = before.barcode.betti(), after.barcode.betti()

    def transition(self, glued: np.ndarray, torn: np.ndarray) -> Transition:
        """The verdict with this glue and these cuts. What else moved is a squeeze or a stretch."""
        old, edges = self.old, self.edges
        stretched = np.unique(edges[self.pulled & ~np.isin(edges, _beside(old, torn)).any(axis=1)])
        squeezed = np.setdiff1d(np.r_[self.same, self.close], _beside(old, glued))
        was, now = self.betti
        if was != now and not (len(glued) or len(squeezed) or len(stretched) or len(torn)):
            # Nothing moved far, but rows may have crossed the line between joined and apart.
            if now[0] > was[0] or (now[0] == was[0] and not len(self.met)):
                stretched = np.unique(edges[self.parted])
            if not len(stretched) and now[0] <= was[0]:
                squeezed = np.unique(self.joined)
        torn = np.unique(np.sort(torn, axis=1), axis=0)
        return Transition(glued=np.unique(glued), squeezed=squeezed, torn=torn, stretched=stretched)


def moved(
    step: Step, rows: slice, before: Reading, after: Reading, glued: np.ndarray, torn: np.ndarray
) -> Transition:
    """The verdict on a step whose glued rows and torn pairs are known."""
    return _Motion(step, rows, before, after).transition(glued, torn)


def examine(step: Step, rows: slice, before: Reading, after: Reading) -> Verdict:
    """What `step` did to the class in `rows`, given that class's readings on both sides.

    The rows suggest a glue or a cut. It stands unless the step could prove it and does not.
    """
    motion = _Motion(step, rows, before, after)
    torn, cutters = _torn(step, rows, motion, after)
    jumps = step.prove_cut(torn + rows.start) if len(torn) else None
    if jumps is not None and not len(jumps):
        torn, cutters = torn[:0], []

    rounded = step.coincidences(rows)[1]
    glued, gluers = _glued(step, motion, rounded)
    meetings = step.prove_glue(glued + rows.start, [rows]) if len(glued) else None
    if meetings is not None and not len(meetings):
        glued, gluers = glued[:0], []

    found = motion.transition(glued, torn)
    # The proof can be costly in a wide layer, and matters only if there is something to lose.
    at_stake = sum(motion.betti[0]) > 1 or len(found.squeezed) > 0
    wanted = step.x.shape[1] <= 128 or at_stake or step.elementwise
    found = replace(
        found,
        one_to_one=wanted and step.one_to_one,
        units=by_count(cutters + gluers),
        rounded=rounded,
        witnesses=witnesses(step.sample_shape, meetings, jumps),
    )
    return Verdict(found, glued)


def by_count(units: Iterable[Unit]) -> tuple[Unit, ...]:
    return tuple(sorted(units, key=lambda unit: (-unit.count, unit.index)))


def witnesses(
    sample: tuple[int, ...], glue: np.ndarray | None = None, cut: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Some pairs of flattened inputs for each verdict, in the shape that the model takes."""
    shape = (2, *sample)
    return {
        kind: np.empty((0, *shape)) if pairs is None else pairs[:TRIALS].reshape(-1, *shape)
        for kind, pairs in (("glue", glue), ("cut", cut))
    }


def _beside(cloud: Neighbourhoods, rows: np.ndarray) -> np.ndarray:
    """Some rows and their neighbours."""
    return np.append(rows, cloud.rows[cloud.near[cloud.inlier[rows.ravel()]]])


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


def _torn(
    step: Step, rows: slice, motion: _Motion, after: Reading
) -> tuple[np.ndarray, list[Unit]]:
    """The pairs of neighbours that were cut, and the units that cut them."""
    x, y, edges, lengths = motion.x, motion.y, motion.edges, motion.lengths
    gains, usual, parted = motion.gains, motion.usual, motion.parted
    if step.continuous:
        return edges[:0], []
    if (leaps := step.leaps(edges + rows.start)) is not None:
        return edges[leaps], []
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
        if not torn.any() or step.linear:
            return edges[:0], []
        # With no unit to show a jump, a gap counts only if the layer has no short way round it.
        return edges[torn][~Skeleton(after).carry(edges[torn].T, DETOUR)[0]], []

    # A slope cuts only if the reading sees the gap. A jump cuts if it outruns the neighbourhood,
    # even where it leaves pieces too small to be seen.
    suspects = np.flatnonzero((torn | leaps) & (gains > 1))
    heads, tails = edges[suspects].T
    blame = (np.abs(y[heads] - y[tails]) - np.abs(x[heads] - x[tails])).argmax(axis=1)
    cut = np.zeros(len(edges), bool)
    taken_by: dict[tuple[int, str, float], list[int]] = defaultdict(list)
    for index in np.unique(blame).tolist():
        own = suspects[blame == index]
        low, high = np.sort(x[edges[own], index], axis=1).T
        while len(own) and (curve := step.curve(index)).steep:
            found = curve.break_between(low[0], high[0])
            across = (low <= high[0]) & (low[0] <= high)
            if found is not None:
                taken = own[across & (torn[own] | (found[0] == "jump"))]
                cut[taken] = True
                taken_by[index, *found] += taken.tolist()
            own, low, high = own[~across], low[~across], high[~across]
    if not cut.any() or step.linear:
        return edges[:0], []
    units = [
        Unit(*key, len(own), rows=np.unique(edges[own])) for key, own in taken_by.items() if own
    ]
    return edges[cut], units


def _coincident(old: Neighbourhoods, new: Neighbourhoods) -> np.ndarray:
    """Pairs of rows that were distinct and now are at one point."""
    first = np.empty(new.distinct.max() + 1, np.int64)
    first[new.distinct] = np.arange(len(new.distinct))
    partner = first[new.distinct]
    moved = old.distinct != old.distinct[partner]
    return np.c_[np.flatnonzero(moved), partner[moved]]


def _glued(step: Step, motion: _Motion, rounded: np.ndarray) -> tuple[np.ndarray, list[Unit]]:
    """The pairs of rows that were glued, and the units that glued them."""
    old, new, close = motion.old, motion.new, motion.close
    same = motion.same[~np.isin(motion.same, rounded).any(axis=1)]
    if len(same) + len(close) == 0 or step.one_to_one:
        return same[:0], []
    x, y = motion.x[:], motion.y[:]
    # Rounding alone joins neighbours where the slope is slight. That is glue only if it reaches
    # beyond a neighbourhood, or if a true flat or a fold accounts for it.
    sure = (_gaps(old, same) > FAR) & (pair_distances(y, same) == 0)
    if step.elementwise:
        same, close = same[sure | erased(step, x, y, same)], close[erased(step, x, y, close)]
    else:
        same = same[np.isin(same[:, 1], same[_gaps(old, same) > 1, 1])]
    # Two sampled curves that cross or overlap rarely share a point. But then the patches around
    # the two rows meet, which they do not if the curves only pass each other.
    gaps = _gaps(new, close)
    order = np.argsort(gaps, kind="stable")
    widest = -1.0
    for i in order[
        np.union1d(
            np.arange(len(order))[: _PATCH_TRIALS // 2], spread_out(len(order), _PATCH_TRIALS // 2)
        )
    ][::-1]:
        a, b = (_beside(old, row) for row in close[i, :, None])
        if patches_meet(new.points[a], new.points[b]) and patches_meet(y[a], y[b]):
            widest = gaps[i]
            break
    pairs = np.r_[same, close[gaps <= widest]]
    if not step.elementwise or len(pairs) == 0:
        return pairs, []

    named = pairs[spread_out(len(pairs), _NAMED_PAIRS)]
    losses = _losses(step, x, y, named, np.ones(x.shape[1], bool))
    blamed = losses > losses.max(axis=1, keepdims=True) / 4
    counts = np.count_nonzero(blamed, axis=0)
    units = []
    for index in np.argsort(-counts, kind="stable")[
        : min(np.count_nonzero(counts), _NAMED_UNITS)
    ].tolist():
        value = x[named[losses[:, index].argmax()], index].mean()
        count = max(round(counts[index] * len(pairs) / len(named)), 1)
        kind, at, below = step.curve(index).loss_near(value, step.folds[index])
        units.append(Unit(index, kind, at, count, below, np.unique(named[blamed[:, index]])))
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
