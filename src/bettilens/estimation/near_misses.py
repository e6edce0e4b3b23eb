"""The traces that a feature leaves when it is finer than the sample's neighbourhoods.

Chance leaves its gaps and holes within a curve or a sheet. One that lies across it is the shape's.
"""

import numpy as np

from bettilens.estimation.counting import LIFE, SCALE
from bettilens.estimation.scales import LEAST_ROWS, LOW_DIMENSION, PROBES
from bettilens.estimation.view import View
from bettilens.geometry.neighbours import nearest
from bettilens.geometry.sampling import spread_out

ACROSS = 0.3  # an edge runs across if its squared cosines are this share of those of one along
BRIEF = 1.25  # a hole that closes sooner is too small to have a rim
ASKEW = 0.07  # the further share of a rim's variance that lies off the cloud's own dimensions


def has_crossing(view: View) -> bool:
    """Whether a counted loop is closed by an edge between the sides of two strands."""
    if len(view.count.births) == 0:
        return False
    ends = _ends(view, view.count.births)
    steps = view.inliers[view.scales.lists.near[ends, :LEAST_ROWS]] - view.inliers[ends][:, :, None]
    edges = view.inliers[ends[:, 1]] - view.inliers[ends[:, 0]]
    lengths = np.square(steps).sum(axis=-1) * np.square(edges).sum(axis=1)[:, None, None]
    cosines = np.einsum("esnw,ew->esn", steps, edges) ** 2 / lengths.clip(np.finfo(float).tiny)
    return bool((cosines.mean(axis=(1, 2)) * min(view.dimension, LOW_DIMENSION) < ACROSS).any())


def has_narrow_hole(view: View) -> bool:
    """Whether a hole that closes too soon to count has a rim of more dimensions than the cloud.

    The tube of a torus has, and so has a flattened ring.
    """
    bars = view.count.bars[1]
    bars = bars[(bars[:, 1] > np.maximum(BRIEF, LIFE * bars[:, 0])) & (bars[:, 1] < SCALE)]
    deaths: np.ndarray = bars[:PROBES, 1]
    if len(deaths) == 0:
        return False
    points, ends = view.inliers, _ends(view, view.complex.graph.lengths.searchsorted(deaths))
    places = np.r_[points[ends].mean(axis=1), points[spread_out(len(points), PROBES // 2)]]
    size = min(3 * view.scales.near.shape[1], len(points))
    patches = points[nearest(points, places, size)[1]]
    patches -= patches.mean(axis=1, keepdims=True)
    variances = np.square(np.linalg.svd(patches, compute_uv=False))
    shares = variances[:, : round(min(view.dimension, LOW_DIMENSION))].sum(axis=1) / variances.sum(
        axis=1
    )
    return bool(shares[: len(deaths)].min() < np.median(shares[len(deaths) :]) - ASKEW)


def _ends(view: View, edges: np.ndarray) -> np.ndarray:
    """The inliers at the ends of some edges of the complex."""
    graph, heads = view.complex.graph, view.complex.heads
    return view.inlier[heads[np.c_[graph.u[edges], graph.v[edges]]]]
