"""The two linear maps through which a cloud is looked at: as it is given, and rescaled.

A linear map can hide a gap or a hole, but any that it leaves open is there in the cloud.
"""

import math

import numpy as np
from scipy.linalg import eigh

from bettilens.estimation.scales import LARGE, LEAST_ROWS, LOW_DIMENSION, quartile
from bettilens.geometry.axes import principal_axes, principal_components
from bettilens.geometry.neighbours import neighbours
from bettilens.geometry.sampling import spread_out
from bettilens.geometry.tangents import tangent_frames

RESOLUTION = 1e-6  # lengths under this share of the cloud's size are rounding
WIDTH = 32  # principal directions that are kept
NARROW = 8  # the most directions in a rescaled view, and the random ones kept beyond WIDTH
POINTS_PER_AXIS = 12  # with fewer, rescaling would find structure in any sample
ROUNDS = 6  # of each iteration
# A direction's roughness is the share of its variance by which it varies between neighbours.
ROUGH = 0.12  # one that stays rougher than this is dropped
FLOOR = 1e-4  # none counts as smoother, or the gap between two flat sheets would grow for ever
FAINT = 0.02  # one with less than this share of the widest deviation may be only a kink


def centre(points: np.ndarray) -> np.ndarray:
    """Centre points in place. Returns a column of weights that pull far outliers in."""
    weights = np.ones(len(points))
    for _ in range(ROUNDS // 2):
        points -= (weights / weights.sum()).astype(points.dtype) @ points
        weights = _pull_in(np.sqrt(np.einsum("ij,ij->i", points, points)))
        if weights.min() == 1:
            break
    return weights[:, None]


def as_given(points: np.ndarray, grain: float) -> np.ndarray:
    """Coordinates with about the same distances, widest first. Centres `points` in place.

    Directions in which the points vary by less than `grain` are left out. What lies beyond the
    leading directions is mixed at random into a few more, so that no part of the cloud is lost.
    """
    weights = centre(points).astype(points.dtype)
    pulled_in = points * weights if weights.min() < 1 else points
    deviations, axes, given = principal_components(pulled_in, WIDTH)
    rank = max(np.count_nonzero(deviations > grain + RESOLUTION * deviations[0]), 1)
    given = given[:, :rank] / weights
    if not rank == WIDTH < points.shape[1]:
        return given
    if 2 * deviations[-1] > deviations[0] and (hollow := hollow_columns(points)).size:
        axes = np.linalg.qr(np.c_[hollow, axes])[0][:, :WIDTH]
        given = points @ axes.astype(points.dtype)
    mix = np.random.default_rng(0).normal(size=(len(axes), NARROW)) / (2 * np.sqrt(NARROW))
    return np.c_[given, points @ mix.astype(points.dtype) - given @ (axes.T @ mix)]


def hollow_columns(points: np.ndarray) -> np.ndarray:
    """Unit vectors for the few centred columns with the least kurtosis.

    Where all directions vary alike, as after batch normalisation, variance cannot tell a shape
    from noise. A unit that follows a loop or two clusters is seldom near its mean.
    """
    squares = np.square(points[spread_out(len(points), LARGE)])
    with np.errstate(invalid="ignore", divide="ignore"):
        kurtosis = np.square(squares).mean(axis=0) / np.square(squares.mean(axis=0))
    chosen = np.argsort(kurtosis)[:NARROW]
    return np.equal.outer(np.arange(len(kurtosis)), chosen[kurtosis[chosen] < 2]).astype(float)


def rescaled(given: np.ndarray, inliers: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Coordinates in which the average neighbourhood is round, without the directions of noise.

    This undoes a linear layer that squashed the cloud. It is learnt from the rows `inliers`.
    """
    given = given[:, : min(max(len(inliers) // POINTS_PER_AXIS, LOW_DIMENSION), WIDTH)]
    bulk = given[inliers]
    bulk *= centre(bulk)
    deviations, axes = principal_axes(bulk, WIDTH)
    rank = max(np.count_nonzero(deviations > RESOLUTION * deviations[0]), 1)
    whiten = axes[:, :rank] / deviations[:rank]
    basis, spread = worth_stretching(bulk @ whiten, deviations[:rank], near)
    whiten, rank = whiten @ basis, basis.shape[1]
    white = bulk @ whiten
    white *= centre(white)
    # The first neighbours are near in every sense at once: as given, whitened, and in the
    # directions that look hollow or are plainly no noise.
    metric = spread / np.trace(spread) + np.eye(rank) / rank + hollow_directions(white)
    sample = white[spread_out(len(white), 2 * LARGE)]
    values, vectors = np.linalg.eigh(metric + 2 * shaped_directions(sample))
    change = round_off(white[spread_out(len(white), LARGE)], (vectors * np.sqrt(values))[:, ::-1])
    kept = without_noise(sample @ change, rank)
    if kept is None:  # what was learnt is chance, which the leading plane is free of
        return given @ (axes[:, :2] / deviations[:2])
    return given @ (whiten @ change @ kept)


def worth_stretching(
    white: np.ndarray, deviations: np.ndarray, near: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """An orthonormal basis without the faint directions that vary little between `near` points,
    and the form that gives the original lengths in it.

    Such a direction is a function of the others, as the kinks of a ReLU layer are. It separates
    nothing, and stretching it would only bend or tear the cloud.
    """
    rows = spread_out(len(white), LARGE)
    steps = (white[near[rows, :LEAST_ROWS]] - white[rows, None]).reshape(-1, len(deviations))
    roughness, vectors = np.linalg.eigh(steps.T @ steps / (2 * len(steps)))
    smooth, rough = vectors[:, roughness < 1 / 2], vectors[:, roughness >= 1 / 2]
    spread = np.diag(np.square(deviations))
    variances, axes = np.linalg.eigh(smooth.T @ spread @ smooth)
    strong = variances > np.square(FAINT * deviations[0])
    strong[-LOW_DIMENSION:] = True
    basis = np.c_[smooth @ axes[:, strong], rough]
    return basis, basis.T @ spread @ basis


def hollow_directions(white: np.ndarray) -> np.ndarray:
    """A quadratic form of trace 1 that varies less over whitened points than over a Gaussian.

    On a ring among noise, that is the ring's squared radius. It is found by power iteration on the
    fourth cumulant.
    """
    n, width = white.shape
    forms = [np.eye(width) / width]
    for _ in range(ROUNDS):
        squares = np.einsum("ij,ij->i", white @ forms[-1], white)
        values, vectors = np.linalg.eigh(
            (white.T * (squares - squares.mean())) @ white / n - 2 * forms[-1]
        )
        if values[0] >= 0:
            break
        weights = np.square(values.clip(max=0))
        forms.append(vectors * (weights / weights.sum()) @ vectors.T)
    return np.mean(forms[1:] or forms, axis=0)


def shaped_directions(white: np.ndarray) -> np.ndarray:
    """A quadratic form that is 1 where whitened points are far from Gaussian, and 0 in noise."""
    n, width = white.shape
    if width <= 2 or _chance_cumulants(n, width) > 2:  # too few points to tell
        return np.zeros((width, width))
    strengths, vectors = _cumulant_axes(white)
    return vectors * (1 - 2 / strengths.clip(2)) @ vectors.T


def round_off(white: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Refine a linear map: find neighbours, stretch each direction until they differ equally in
    all, drop the roughest directions, and repeat. The smoothest direction comes first."""
    for most in np.geomspace(len(change), 2, ROUNDS + 1)[1:]:
        points = white @ change
        points -= points.mean(axis=0)
        distances, near = neighbours(points, min(LEAST_ROWS, len(points) - 1))
        steps = (points[near] - points[:, None]) * _pull_in(distances[:, -1])[:, None, None]
        flat, slack = steps.reshape(near.size, -1), FLOOR * change.T @ change
        local, total = flat.T @ flat / (2 * len(flat)), points.T @ points / len(points)
        roughness, vectors = eigh(local + slack, total + slack, check_finite=False)
        smooth = min(int(np.count_nonzero(roughness < ROUGH)), NARROW)
        keep = min(max(smooth, math.ceil(most)), len(roughness))
        stretch = vectors[:, :keep] / np.sqrt(roughness[:keep])
        if keep > 2:
            # A bent curve runs through many directions in turn, which count as one between them.
            tangents = tangent_frames((flat @ stretch).reshape(*near.shape, keep)).reshape(-1, keep)
            shares, vectors = np.linalg.eigh(tangents.T @ tangents)
            stretch = stretch @ (vectors * np.sqrt(shares / shares.mean() + FLOOR)) @ vectors.T
        change = change @ stretch
    return change


def without_noise(points: np.ndarray, choices: int) -> np.ndarray | None:
    """Orthonormal directions, at least two, that leave out only independent Gaussian noise.

    The test allows for the points' directions having been picked from `choices` others.
    """
    width = points.shape[1]
    if choices <= 2:
        return np.eye(width)
    strengths, vectors = _cumulant_axes(points)
    keep = np.count_nonzero(strengths > np.sqrt(choices))
    if keep in (0, width):
        return np.eye(width) if keep else None
    return np.linalg.qr(vectors[:, ::-1][:, : max(keep, 2)])[0]


def _cumulant_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Directions of unit variance by their part in the third and fourth cumulants, least first, and
    that part as a multiple of what chance gives. Gaussian noise has no other."""
    n, width = points.shape
    eye, points = np.eye(width), points - points.mean(axis=0)
    deviations, axes = principal_axes(points, width)
    whiten = axes / (deviations + RESOLUTION * deviations[0])
    white = points @ whiten
    products = (white[:, :, None] * white[:, None]).reshape(n, -1)
    pairing = np.multiply.outer(eye, eye)
    gaussian = pairing + pairing.swapaxes(1, 2) + pairing.swapaxes(1, -1)
    fourth = (products.T @ products / n).reshape(width, -1) - gaussian.reshape(width, -1)
    cumulants = np.c_[white.T @ products / n, fourth]
    values, vectors = np.linalg.eigh(cumulants @ cumulants.T)
    return values / _chance_cumulants(n, width), whiten @ vectors


def _chance_cumulants(n: int, width: int) -> float:
    return (width + 1) * (width + 2) * (width + 4) / n


def _pull_in(lengths: np.ndarray) -> np.ndarray:
    """Factors that shorten the lengths which are over twice the upper quartile to just that."""
    limit = -2 * quartile(-lengths)
    return limit / np.maximum(lengths, limit) if limit > 0 else np.ones(len(lengths))
