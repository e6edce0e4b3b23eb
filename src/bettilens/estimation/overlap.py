"""How entangled classes are: the chance that a row's nearest neighbour is of another class.

The neighbour is sought among `DRAWN` rows of the row's own class and as many of the other. The
chance is averaged over all such draws in closed form. That makes it a U-statistic, whose expected
value does not depend on how many rows either class has.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import squareform

from bettilens._util.equality import SameData
from bettilens._util.jit import kernel

DRAWN = 32
_POOL = 256  # rows of each class that the draws come from; half as many in a wide layer
_WIDE = 128
_NEGLIGIBLE = 1e-3  # a chance below this is not followed up
_BLOCK = 1 << 20  # distances held at once


@dataclass(frozen=True, eq=False, repr=False)
class Overlap(SameData):
    """The overlap of the classes in one layer. What a class of one row leaves open is NaN.

    Attributes:
        pairs: For each two classes, in the order of scipy's `squareform`, the mean of their mean
            chances: 0 if they are apart, and 0.5 if they have one distribution.
        pair_errors: The standard errors of those.
        rows: For each row, its chance against the class for which that is largest.
        row_errors: The standard errors of those.
        among: For each row, the number of that class, or its own if the chance is 0.
    """

    pairs: np.ndarray
    pair_errors: np.ndarray
    rows: np.ndarray
    row_errors: np.ndarray
    among: np.ndarray

    def of_class(self, own: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The overlaps of one of `count` classes with each, itself too, and their errors."""
        others = np.delete(np.arange(count), own)
        low, high = np.minimum(others, own), np.maximum(others, own)
        places = low * (2 * count - low - 3) // 2 + high - 1
        return np.insert(self.pairs[places], own, 0), np.insert(self.pair_errors[places], own, 0)


def find_overlap(classes: list[np.ndarray]) -> Overlap:
    """The overlap of classes, with their rows end to end.

    Args:
        classes: The rows of each class, in an order as good as random.
    """
    sizes = np.array([len(rows) for rows in classes])
    most = _POOL if classes[0].shape[1] <= _WIDE else _POOL // 2
    pools, pooled = sizes.clip(max=most), np.concatenate([rows[:most] for rows in classes])
    means, variances = np.zeros((2, len(classes), len(classes)))
    rows, row_errors, among = [], [], []
    for own, points in enumerate(classes):
        drawn = np.minimum(np.minimum(pools, pools[own]) - 1, DRAWN)
        chances = _against_pools(points, own, pooled, pools, drawn)
        # The sample enters twice: as the rows asked about, and as the pool they are set against.
        weight = 1 / sizes[own] + 1 / pools[own]
        means[own] = chances.mean(axis=0, dtype=np.float64)
        variances[own] = chances.var(axis=0, dtype=np.float64) * weight

        rival = np.nan_to_num(chances).argmax(axis=1)
        largest = chances[np.arange(len(points)), rival]
        rival[~(largest > 0)] = own
        largest[rival == own] = 0 if sizes[own] > 1 or len(classes) == 1 else np.nan
        # A chance is a weighted vote of neighbours, as sure as a plain one of this many.
        voters = (pools[own] + pools[rival]) / drawn[rival].clip(min=1) - 1
        rows.append(largest)
        variance = largest * (1 - largest) / np.maximum(voters - 1, 1)
        # Even a vote with no dissent leaves half a voter open.
        row_errors.append(
            np.sqrt(variance + (0.5 / voters) ** 2 * (len(classes) > 1)).clip(max=0.5)
        )
        among.append(rival)
    pairs, errors = (means + means.T) / 2, np.sqrt(variances + variances.T) / 2
    return Overlap(
        pairs=squareform(pairs, checks=False).astype(np.float32),
        pair_errors=squareform(errors, checks=False).astype(np.float32),
        rows=np.concatenate(rows, dtype=np.float32),
        row_errors=np.concatenate(row_errors, dtype=np.float32),
        among=np.concatenate(among, dtype=np.int32),
    )


def _against_pools(
    points: np.ndarray, own: int, pooled: np.ndarray, pools: np.ndarray, drawn: np.ndarray
) -> np.ndarray:
    """For each row of a class, its chance against each class."""
    chances = np.zeros((len(points), len(pools)), np.float32)
    if len(points) > 1 and len(pools) > 1:
        starts = np.r_[0, np.cumsum(pools)]
        missed = _none_drawn(np.full_like(pools, pools[own] - 1), drawn), _none_drawn(pools, drawn)
        origin = np.sort(points[:5], axis=0)[min(len(points), 5) // 2]
        pooled = pooled - origin
        norms, step = np.einsum("ij,ij->i", pooled, pooled), max(_BLOCK // len(pooled), 256)
        for top in range(0, len(points), step):
            block, part = points[top : top + step] - origin, slice(top, top + step)
            squares = (-2 * block) @ pooled.T
            squares += norms
            lengths = np.einsum("ij,ij->i", block, block)
            near = squares[:, starts[own] : starts[own + 1]].copy()
            # A row leaves itself out, or the last of the pool if it is not in it.
            numbers = np.arange(len(block))
            near[numbers, np.minimum(top + numbers, pools[own] - 1)] = np.inf
            near.sort(axis=1)
            rounding = 8 * np.finfo(block.dtype).eps
            _chances(squares, near, lengths, rounding, own, starts, *missed, chances[part])
    chances[:, drawn == 0] = np.nan
    chances[:, own] = 0
    return chances.clip(0, 1)


def _none_drawn(pools: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """`[i, j]` is the chance that `drawn[i]` rows from `pools[i]` miss `j` given ones."""
    left = pools[:, None] - np.arange(pools.max())
    steps = (left - drawn[:, None]).clip(min=0) / left.clip(min=1)
    return np.c_[np.ones(len(pools)), steps.cumprod(axis=1)]


@kernel
def _chances(
    squares: np.ndarray,
    near: np.ndarray,
    lengths: np.ndarray,
    rounding: float,
    own: int,
    starts: np.ndarray,
    own_missed: np.ndarray,
    other_missed: np.ndarray,
    out: np.ndarray,
) -> None:
    """Sum, over which of its own class is a row's nearest drawn, the chance of a nearer rival.

    `squares` and the sorted `near` lack the row's own squared length. A rival as near as that
    neighbour, up to rounding, counts half.
    """
    for other in range(len(starts) - 1):
        last = 0
        while last + 2 < near.shape[1] and own_missed[other, last + 1] > _NEGLIGIBLE:
            last += 1
        for row in range(len(squares) if other != own else 0):
            rivals, total = squares[row, starts[other] : starts[other + 1]], 0.0
            for rank in range(last, -1, -1):
                slack = rounding * (near[row, rank] + lengths[row] + lengths[row])
                low, high = near[row, rank] - slack, near[row, rank] + slack
                nearer = as_near = np.int32(0)
                for i in range(len(rivals)):
                    nearer = np.int32(nearer + (rivals[i] < low))
                    as_near = np.int32(as_near + (rivals[i] <= high))
                if as_near == 0:
                    break
                beaten = 1 - (other_missed[other, nearer] + other_missed[other, as_near]) / 2
                total += (own_missed[other, rank] - own_missed[other, rank + 1]) * beaten
            out[row, other] = total / (1 - own_missed[other, last + 1])
