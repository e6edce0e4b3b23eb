"""Whether the convex hulls of small sets of points meet, by Wolfe's nearest-point method."""

from typing import NamedTuple

import numpy as np

from bettilens._util.jit import kernel
from bettilens.steps.images.image import few_columns

# Hulls are shrunk or grown about their means by these factors. A pair's level is the position of
# the first at which they meet.
DILATIONS = np.array([0.8, 1.0, 1.25])
APART = len(DILATIONS)
_TOUCH = 1e-7  # for points of unit deviation
_ROUNDS = 64
_COLUMNS = 8


class Sets(NamedTuple):
    """Set i has the rows `members[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray
    members: np.ndarray

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(self.size), np.diff(self.starts))

    def rows(self, index: int) -> np.ndarray:
        return self.members[self.starts[index] : self.starts[index + 1]]

    def means(self, points: np.ndarray) -> np.ndarray:
        sums = np.add.reduceat(points[self.members], self.starts[:-1])
        return sums / np.diff(self.starts)[:, None]


class Contacts(NamedTuple):
    """Pairs of sets, their levels, and where they meet: at `(k, c)` weights on `(k, 2, c)` rows."""

    pairs: np.ndarray
    levels: np.ndarray
    corners: np.ndarray
    weights: np.ndarray

    def only(self, chosen: np.ndarray) -> "Contacts":
        return Contacts(*(part[chosen] for part in self))

    @property
    def rows(self) -> np.ndarray:
        """The rows between which they meet."""
        return np.unique(self.corners.transpose(0, 2, 1)[self.weights > 0])


class Hulls:
    """The hulls of sets of rows."""

    def __init__(self, sets: Sets, points: np.ndarray) -> None:
        # Meeting is the same in any linear view, and a round one treats all directions alike.
        points = few_columns(points, _COLUMNS)
        centred = points - points.mean(axis=0)
        _, gains, axes = np.linalg.svd(centred, full_matrices=False)
        floor = 1e-6 * np.abs(points).max() or 1
        points = centred @ (axes.T / np.maximum(gains / np.sqrt(len(points)), floor))
        self.sets, self._means = sets, sets.means(points)
        self._offsets = points[sets.members] - self._means[sets.owners]

    def candidates(self) -> np.ndarray:
        """The pairs of sets whose boxes meet at the largest dilation."""
        low, high = (
            self._means + DILATIONS[-1] * end.reduceat(self._offsets, self.sets.starts[:-1])
            for end in (np.minimum, np.maximum)
        )
        reach = np.ones((len(low), len(low)), bool)
        for lows, highs in zip(low.T, high.T, strict=True):
            reach &= lows[:, None] <= highs + _TOUCH
        return np.argwhere(np.triu(reach & reach.T, 1))

    def meet(self, pairs: np.ndarray) -> Contacts:
        size = self._means.shape[1] + 2
        levels, weights = np.full(len(pairs), APART), np.zeros((len(pairs), size))
        corners = np.zeros((len(pairs), 2, size), np.int64)
        pairs = np.ascontiguousarray(pairs, np.int64)
        _levels(self._means, self._offsets, self.sets.starts, pairs, levels, corners, weights)
        return Contacts(pairs, levels, self.sets.members[corners], weights)


@kernel
def _levels(
    means: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    pairs: np.ndarray,
    levels: np.ndarray,
    corners: np.ndarray,
    weights: np.ndarray,
) -> None:
    width = means.shape[1]
    size = width + 2
    corral, own, share = np.empty((size, width)), np.zeros((2, size), np.int64), np.empty(size)
    x, affine, basis, upper = (
        np.empty(width),
        np.empty(size),
        np.empty((size, width)),
        np.empty((size, size)),
    )
    for i in range(len(pairs)):
        a, b = pairs[i, 0], pairs[i, 1]
        for level in range(APART - 1, -1, -1):
            for k in range(width):
                x[k] = means[a, k] - means[b, k]
            count, met = 0, False
            for _ in range(_ROUNDS):
                own[0, count] = _furthest(offsets, starts[a], starts[a + 1], x, -1.0)
                own[1, count] = _furthest(offsets, starts[b], starts[b + 1], x, 1.0)
                along = square = 0.0
                for k in range(width):
                    spread = offsets[own[0, count], k] - offsets[own[1, count], k]
                    corral[count, k] = means[a, k] - means[b, k] + DILATIONS[level] * spread
                    along += corral[count, k] * x[k]
                    square += x[k] * x[k]
                if along > _TOUCH * square**0.5:  # a plane parts them
                    break
                share[count] = count == 0
                count = _settle(corral, own, share, count + 1, affine, basis, upper)
                square = 0.0
                for k in range(width):
                    x[k] = 0.0
                    for j in range(count):
                        x[k] += share[j] * corral[j, k]
                    square += x[k] * x[k]
                met = square <= 4 * _TOUCH**2
                if met or count == size:
                    break
            if not met:
                break
            levels[i] = level
            for j in range(size):
                corners[i, 0, j], corners[i, 1, j] = own[0, j], own[1, j]
                weights[i, j] = share[j] if j < count else 0.0


@kernel
def _furthest(offsets: np.ndarray, first: int, stop: int, x: np.ndarray, sign: float) -> int:
    best, found = -np.inf, first
    for i in range(first, stop):
        along = 0.0
        for k in range(len(x)):
            along += offsets[i, k] * x[k]
        if sign * along > best:
            best, found = sign * along, i
    return found


@kernel
def _settle(
    corral: np.ndarray,
    own: np.ndarray,
    share: np.ndarray,
    count: int,
    affine: np.ndarray,
    basis: np.ndarray,
    upper: np.ndarray,
) -> int:
    """Move `share` to the corral's point nearest to zero, dropping the corners that it leaves."""
    while True:
        _nearest_in_flat(corral, count, affine, basis, upper)
        step, leaving = 1.0, -1
        for j in range(count):
            if affine[j] <= 0 and share[j] <= step * (share[j] - affine[j]):
                step, leaving = share[j] / max(share[j] - affine[j], 1e-300), j
        for j in range(count):
            share[j] += step * (affine[j] - share[j])
        if leaving < 0:
            return count
        count -= 1
        share[leaving], own[0, leaving], own[1, leaving] = (
            share[count],
            own[0, count],
            own[1, count],
        )
        for k in range(corral.shape[1]):
            corral[leaving, k] = corral[count, k]


@kernel
def _nearest_in_flat(
    corral: np.ndarray, count: int, affine: np.ndarray, basis: np.ndarray, upper: np.ndarray
) -> None:
    """The weights of the point nearest to zero in the flat through the corral, by Gram-Schmidt."""
    width = corral.shape[1]
    for j in range(1, count + 1):  # the last column is the right-hand side
        column = j % count
        for k in range(width):
            basis[column, k] = (corral[j, k] if column else 0.0) - corral[0, k]
        for earlier in range(1, j):
            along = 0.0
            for k in range(width):
                along += basis[earlier, k] * basis[column, k]
            upper[earlier, column] = along
            for k in range(width):
                basis[column, k] -= along * basis[earlier, k]
        length = 0.0
        for k in range(width):
            length += basis[column, k] ** 2
        upper[column, column] = length**0.5 if length > 1e-24 else np.inf
        for k in range(width):
            basis[column, k] /= upper[column, column]
    affine[0] = 1.0
    for j in range(count - 1, 0, -1):
        rest = upper[j, 0]
        for later in range(j + 1, count):
            rest -= upper[j, later] * affine[later]
        affine[j] = rest / upper[j, j]
        affine[0] -= affine[j]
