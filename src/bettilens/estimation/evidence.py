"""Weigh the views of a cloud against each other: which one to believe, and how far."""

import numpy as np

from bettilens.estimation.coordinates import POINTS_PER_AXIS
from bettilens.estimation.counting import LIFE, SCALE
from bettilens.estimation.near_misses import has_crossing, has_narrow_hole
from bettilens.estimation.scales import HIGH_DIMENSION, PROBES
from bettilens.estimation.view import View
from bettilens.geometry.neighbours import nearest
from bettilens.persistence.barcode import CONFIDENT

# Three marks on the barcode's axis. A bar that begins or ends between them is in doubt.
JOINED = 1.35  # what joins by here touches; later, two strands may only pass close
FILLED = 1.83  # a hole that closes by here is one that sampling leaves
CLEAR = 2.45  # a gap or hole that is still open here is beyond chance

HOLLOW = 0.15  # from this hollowness on, a cloud is no blob
COARSE = 0.45  # from this coarseness on, a sample can hide a hole of the cloud's own size
SHELL = 0.2  # a shell's squared radius varies by less than this share of a Gaussian's


def choose(views: list[View]) -> View:
    """The view with the most clear loops, unless it joins strands that another one holds apart."""
    if len(views) == 1:
        return views[0]

    def merit(view: View) -> tuple[float, ...]:
        sure = 0 if is_too_thin(view, views[0]) else min(*margins(view), CONFIDENT)
        return _loops(view, CLEAR), sure, view.hollowness

    best, *others = sorted(views, key=merit, reverse=True)
    for other in _rivals(best, others):
        differs = other.count.betti[1] != best.count.betti[1]
        if differs and crossing(best, other) > max(SCALE, crossing(other, best)):
            return other
    return best


def confidence(best: View, views: list[View]) -> tuple[float, float]:
    """The confidence in the components and the loops of the best of `views`, given one first.

    A view that shows less is no evidence against it. One that shows more, or nearly does, is.
    """
    components, loops = margins(best)
    components = min(components, *(float(margin(view.widest_gap, JOINED)) for view in views))
    if has_crossing(best):  # two strands that are apart may be two components
        return 0, 0
    doubts = is_too_thin(best, views[0]) or is_contested(best, views)
    if doubts or (loops >= CONFIDENT and has_narrow_hole(best)):
        loops = 0
    return components, min(components, loops)


def is_contested(best: View, views: list[View]) -> bool:
    """Whether another view has more holes than chance leaves, and not from crossing strands."""
    return any(
        _loops(view, FILLED) > best.count.betti[1] and crossing(view, best) < SCALE
        for view in _rivals(best, views)
    )


def is_too_thin(best: View, given: View) -> bool:
    """Whether the cloud is no blob, and yet its sample is too sparse to show all of its holes."""
    deaths = best.count.bars[1][best.count.counted[1], 1]
    if len(deaths) == 0 and given.coarseness > COARSE and _is_shell(given):
        return True
    # A view that was learnt from a blind one may show only a shadow of the shape.
    if len(deaths) == 0 and given.is_blind:
        return best.hollowness > HOLLOW
    settled = len(deaths) > 0 and np.isinf(deaths).all()
    sparse = best.dimension > HIGH_DIMENSION or (not settled and best.coarseness > COARSE)
    return sparse and best.hollowness > HOLLOW


def disputes(given: View, labels: np.ndarray) -> np.ndarray:
    """For each group that another view found, whether most of its points have neighbours in other
    groups in a given view of high local dimension.

    The pairs of two tokens are such a cloud: they fall into groups by either token.
    """
    size, labels = labels.max() + 1, labels[given.kept]
    linked = (labels[given.scales.near] != labels[:, None]).any(axis=1)
    return (np.bincount(labels, 2 * linked - 1, size) > 0) & (given.dimension > HIGH_DIMENSION)


def crossing(view: View, other: View) -> float:
    """How far from the cloud, in the `other` view's radii, an edge of this view can pass.

    Where two strands cross in one view only, an edge between them runs through empty space.
    """
    heads, tails = view.kept, view.kept[view.scales.near]
    lengths = np.square(other.points[tails] - other.points[heads, None]).sum(axis=2)
    lengths *= ~other.outlier[tails] & ~other.outlier[heads, None]
    stretch = lengths.max(axis=1) / np.square(other.scales.radii[other.inlier[heads]])
    worst = np.argsort(-stretch)[:PROBES]
    pairs = np.c_[heads[worst], tails[worst, lengths[worst].argmax(axis=1)]]
    distances, near = nearest(other.inliers, other.points[pairs].mean(axis=1), 1)
    return float((distances / other.scales.radii[near]).max())


def margin(values: np.ndarray | float, sure: float) -> np.ndarray:
    """How far values lie from `SCALE` towards `sure`, where this reaches `CONFIDENT`."""
    with np.errstate(divide="ignore"):
        return CONFIDENT * np.log(np.divide(values, SCALE)) / np.log(sure / SCALE)


def bars_margin(bars: np.ndarray, dim: int) -> float:
    """The confidence in the count of these bars: that of the bar which is nearest to changing."""
    births, deaths = bars.T
    if dim == 0:
        room = np.maximum(margin(deaths, CLEAR), margin(deaths, JOINED))
    else:
        # A bar that was born late must live longer, so it is moved back to where that starts.
        deaths = deaths * np.minimum(SCALE / (LIFE * births), 1)
        # The coarse complex for voids closes them late.
        present = np.minimum(margin(births, JOINED if dim == 1 else FILLED), margin(deaths, CLEAR))
        room = np.maximum(present, np.maximum(margin(births, CLEAR), margin(deaths, FILLED)))
    return float(room.min(initial=1))


def exact_margin(bars: np.ndarray) -> float:
    """The same for a count at a fixed scale, with the bars moved so that it is `SCALE`."""
    births, deaths = margin(bars.T, SCALE**2 / FILLED)
    return float(np.abs(np.minimum(-births, deaths)).min(initial=1))


def margins(view: View) -> list[float]:
    return [bars_margin(bars, dim) for dim, bars in enumerate(view.count.bars)]


def _loops(view: View, until: float) -> int:
    """How many loops are closed beyond doubt, and stay open this long."""
    births, deaths = view.count.bars[1].T
    return int(np.count_nonzero((births < JOINED) & (deaths > until)))


def _rivals(best: View, views: list[View]) -> list[View]:
    """The other views that hold the same points and can show a loop."""
    others = [view for view in views if view is not best and not best.is_core]
    return [view for view in others if not (view.is_core or view.is_blind)]


def _is_shell(view: View) -> bool:
    """Whether the points lie far more nearly on an ellipsoid than those of a blob do."""
    points = view.inliers[:, : len(view.kept) // POINTS_PER_AXIS]
    if points.shape[1] < HIGH_DIMENSION:
        return False
    radii = np.square(np.linalg.qr(points - points.mean(axis=0))[0]).sum(axis=1) * len(points)
    return bool(radii.var() < SHELL * 2 * points.shape[1])
