"""Split a cloud at every gap that some view shows, and read each part in the view that suits it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from bettilens.estimation import evidence
from bettilens.estimation.coordinates import NARROW, as_given, rescaled
from bettilens.estimation.copies import Cloud
from bettilens.estimation.counting import CUTOFF, SCALE
from bettilens.estimation.scales import HIGH_DIMENSION, LARGE, LEAST_ROWS, PROBES, neighbour_count
from bettilens.estimation.view import View
from bettilens.geometry.graphs import components
from bettilens.geometry.neighbours import nearest, neighbours
from bettilens.geometry.sampling import spread_out
from bettilens.persistence.barcode import CONFIDENT

LEAST_POINTS = 2 * LEAST_ROWS  # fewer points have no neighbourhoods, and are one vertex
TIE = 2**-16  # distances that differ by less than this share are equal, even in float32
SURE_POINTS = 40  # fewer are not rescaled, and a whole cloud of half as many is unsure


@dataclass(frozen=True)
class Part:
    """Points that no view shows a clear gap in.

    Attributes:
        members: Their numbers in the cloud.
        death: The gap at which they join a part that outlives them, on the barcode's axis.
        found_in: The name of the view that showed that gap.
        confidence: In the part's components, and in its loops.
        view: The view in which it is read, or None if it is one vertex.
        cracked: Whether the view that parted it from the rest showed a doubtful gap within it.
    """

    members: np.ndarray
    death: float = np.inf
    found_in: str = "given"
    confidence: tuple[float, float] = (1.0, 1.0)
    view: View | None = None
    cracked: bool = False

    def doubted(self, components: float, loops: float) -> "Part":
        own = self.confidence
        return replace(self, confidence=(min(own[0], components), min(own[1], loops)))


class Split(NamedTuple):
    """The group of each point, and the gap at which each group joins a larger one.

    A group is disputed if another view speaks against it, and cracked if it has a narrower gap.
    """

    view: View
    labels: np.ndarray
    deaths: np.ndarray
    disputed: np.ndarray
    cracked: np.ndarray


def find_parts(cloud: Cloud, adapt: bool) -> tuple[list[Part], np.ndarray]:
    """The parts, largest first, and for each point itself or, if it is in no part, one that is.

    Unless `adapt`, the points are read in the given view alone.
    """
    n, usual = len(cloud.mass), np.median(cloud.mass)
    heavy = cloud.mass[cloud.mass >= LEAST_ROWS]
    repeats = len(heavy) > 1 and 2 * heavy.sum() > cloud.mass.sum() and _is_scattered(cloud)
    # Rows that fill a neighbourhood are a component. Fewer may be copies of a sample.
    if n < LEAST_POINTS or (repeats and np.median(heavy) > neighbour_count(n)):
        return _heavy_points(cloud)
    mass, stand_in = cloud.mass / usual, np.arange(n)
    trust = 0.0 if repeats else min(n / SURE_POINTS, 1)
    todo, parts = [Part(np.arange(n), confidence=(trust, trust))], []
    while todo:
        part = todo.pop()
        members = part.members
        if len(members) < LEAST_POINTS:
            parts.append(part)
            continue
        whole = len(members) == n or not adapt
        given = cloud.given[members] if whole else as_given(cloud.points[members], cloud.grain)
        found = _examine(View.of("given", given, mass[members], n), adapt)
        if not isinstance(found, Split):
            parts.append(_settle(part, found, adapt))
            continue
        view = found.view
        stand_in[members[view.outlier]] = members[view.kept[view.inlier[view.outlier]]]
        largest = np.bincount(found.labels).argmax()
        for label, death in enumerate(found.deaths):
            own = members[(found.labels == label) & ~view.outlier]
            group = replace(part, members=own, cracked=found.cracked[label])
            if label != largest:
                sure = 0 if found.disputed[label] else float(evidence.margin(death, evidence.CLEAR))
                group = replace(group, death=death, found_in=view.name).doubted(sure, sure)
            todo.append(group)
    while not np.array_equal(further := stand_in[stand_in], stand_in):
        stand_in = further
    parts = [part.doubted(0, 0) if part.cracked else part for part in parts]
    return sorted(parts, key=lambda part: -len(part.members)), stand_in


def _examine(given: View, adapt: bool) -> Split | list[View]:
    """The first split at clear gaps that a view shows, or at doubtful ones, or else the views."""
    if split := _split(given, evidence.CLEAR):
        return split
    views = [given]
    if adapt and needs_rescaling(given):
        points = rescaled(given.points, given.kept, given.scales.lists.near)
        # Learning a view is a search, which finds wider gaps than one small sample has.
        views.append(View.of("rescaled", points, given.mass, max(given.total, LARGE)))
    widest = max(views, key=lambda view: view.widest_gap)
    if split := _split(widest, evidence.CLEAR) or _split(widest, SCALE):
        if widest is given or given.widest_gap > SCALE:
            return split
        return split._replace(disputed=evidence.disputes(given, split.labels))
    if (found := views[-1].core()) and found[0].hollowness > evidence.HOLLOW:
        core, may_split = found
        if may_split and (split := _split(core, SCALE)):
            return split
        if may_split or core.count.betti[0] == 1:
            views.append(core)
    return views


def _split(view: View, least: float) -> Split | None:
    """The split at the gaps of a view that are wider than `least`, if it has any."""
    island, gaps = view.islands
    if len(gaps) == 1:
        return None
    island = island[view.inlier]
    group = components(len(gaps), *np.nonzero(gaps <= least))
    if (size := group.max() + 1) == 1:
        return None
    between = np.full((size, size), 2 * CUTOFF)
    np.minimum.at(between, (group[:, None], group), gaps)
    labels, groups = group[island], np.arange(size)
    root = np.bincount(labels).argmax()
    parents = breadth_first_order(minimum_spanning_tree(between), root, directed=False)[1]
    deaths = between[groups, np.where(groups == root, root, parents)]
    deaths[(deaths > CUTOFF) | (groups == root)] = np.inf
    firsts = np.unique(components(len(gaps), *np.nonzero(gaps <= SCALE)), return_index=True)[1]
    return Split(view, labels, deaths, np.zeros(size, bool), np.bincount(group[firsts]) > 1)


def _settle(part: Part, views: list[View], adapt: bool) -> Part:
    given, *others = views
    if adapt and given.is_blind and len(given.kept) >= SURE_POINTS:
        if not others:
            return part
        best = evidence.choose(others)
    else:
        best = evidence.choose(views)
    part = replace(part, view=best).doubted(*evidence.confidence(best, views))
    if part.confidence[1] >= CONFIDENT and not is_repeatable(best, given):
        return part.doubted(1, 0)
    return part


def is_repeatable(best: View, given: View) -> bool:
    """Whether what only a learnt view shows is also found by one learnt from half the points."""
    if best.name != "rescaled" or best.count.betti[1] == (
        0 if given.is_blind else given.count.betti[1]
    ):
        return True
    half = given.kept[::2]
    points = rescaled(given.points, half, neighbours(given.points[half], LEAST_ROWS)[1])
    return View.of(best.name, points, best.mass, best.total).count.betti == best.count.betti


def needs_rescaling(given: View) -> bool:
    """Whether a second view could show more than the given one, and can be learnt."""
    n, width = given.inliers.shape
    if n < SURE_POINTS or width == 1:
        return False
    if is_grid(given) and (given.is_blind or given.count.betti[1] <= 1):
        return False
    if given.dimension > HIGH_DIMENSION or given.widest_gap > evidence.JOINED:
        return True
    # Rescaling parts neighbours that differ much in a faint direction. If there are none, it can
    # only settle a doubt.
    leading = given.inliers[:, :NARROW]
    steps = leading[given.scales.lists.near[:, -LEAST_ROWS:]] - leading[:, None]
    if (np.abs(steps) > leading.std(axis=0)).any():
        return True
    return min(evidence.margins(given)) < CONFIDENT


def is_grid(view: View) -> bool:
    """Whether the same few distances recur between neighbours.

    Such points were laid out, not drawn at random. Rescaling would part their rows.
    """
    spacings = np.sort(view.lists.distances[:, 0])
    steps = np.count_nonzero(np.diff(spacings) > TIE * spacings[1:])
    return bool(steps * LEAST_POINTS < len(spacings))


def _is_scattered(cloud: Cloud) -> bool:
    """Whether the distinct points are too far apart to trace a shape, as codes or tokens are."""
    points, n = cloud.given, len(cloud.given)
    if n < LEAST_POINTS:
        return True
    reach = neighbours(points, neighbour_count(n), spread_out(n, PROBES))[0][:, -1]
    return bool(np.median(reach) > evidence.COARSE * np.sqrt(points.var(axis=0).sum()))


def _heavy_points(cloud: Cloud) -> tuple[list[Part], np.ndarray]:
    """Each point with many rows on it is a component. If there is none, the cloud is one."""
    points, mass, n = cloud.given, cloud.mass, len(cloud.mass)
    heavy, light = np.flatnonzero(mass >= LEAST_ROWS), mass[mass < LEAST_ROWS]
    if len(heavy) == 0:
        return [Part(np.arange(n), confidence=(n / SURE_POINTS,) * 2)], np.arange(n)
    # A lighter point may be one more component, unless there are just a few single rows.
    few = n >= LEAST_POINTS and len(light) < np.median(mass[heavy])
    sure = float(len(light) == 0 or (few and light.max() == 1))
    heavy = heavy[np.argsort(-mass[heavy], kind="stable")]
    parts = [Part(np.array([point]), confidence=(sure, sure)) for point in heavy]
    return parts, heavy[nearest(points[heavy], points, 1)[1][:, 0]]
