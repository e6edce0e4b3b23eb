"""A permutation test between two groups of runs, on many distance matrices at once.

If the groups come from one process, every permutation of the runs between them is as likely as the
observed one. All that is computed here treats that one like the others, so the level is exact
however the matrices depend on each other.
"""

import math
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

PERMUTATIONS = 5000  # all are tried if there are at most this many, and otherwise a random choice
_TIE = 1e-9


@dataclass(frozen=True)
class Outcome:
    """What the test found.

    Attributes:
        p_value: For the hypothesis that the groups differ in none of the matrices.
        scores: For each matrix, the standard deviations by which the observed groups beat the mean.
        each: For each matrix, its own p-value.
        adjusted: The same, corrected for the number of matrices by Westfall and Young's maximum.
    """

    p_value: float
    scores: np.ndarray
    each: np.ndarray
    adjusted: np.ndarray


def permutation_test(
    matrices: np.ndarray, n: int, paired: bool, rng: np.random.Generator
) -> Outcome:
    """Test the first `n` runs against the rest, by the energy distance in each of `matrices`."""
    first = _permutations(n, matrices.shape[1] - n, paired, rng)
    weights = np.where(first, 1 / n, -1 / (first.shape[1] - n))
    scores, each = np.zeros(len(matrices)), np.ones(len(matrices))
    largest, total = np.zeros(len(first)), np.zeros(len(first))
    for i, matrix in enumerate(matrices):
        energy = -np.einsum("ij,ij->i", weights @ (matrix / (matrix.max() or 1)), weights)
        if (spread := energy.std()) > _TIE:
            z = (energy - energy.mean()) / spread
            scores[i], each[i] = z[0], _share_above(z, z[0])
            largest = np.maximum(largest, z)
            # A high power lets one clear difference outweigh many cells of noise. Unlike the
            # maximum, it still tells apart the few permutations that a handful of runs allows.
            total += z.clip(0) ** 4
    p_value = _share_above(total, total[0])
    adjusted = np.array([_share_above(largest, score) for score in scores])
    return Outcome(p_value, scores, each, np.maximum(np.maximum(adjusted, each), p_value))


def least_p_value(n: int, m: int, paired: bool) -> float:
    """The smallest p-value for groups of these sizes. A permutation ties with its mirror."""
    return max((1 + (n == m)) / _count(n, m, paired), 1 / PERMUTATIONS)


def _count(n: int, m: int, paired: bool) -> int:
    return 2**n if paired else math.comb(n + m, n)


def _permutations(n: int, m: int, paired: bool, rng: np.random.Generator) -> np.ndarray:
    """For each permutation a mask of the first group. The observed one comes first."""
    few = _count(n, m, paired) <= PERMUTATIONS
    if paired:
        stay = (
            np.array(list(product([True, False], repeat=n)))
            if few
            else rng.random((PERMUTATIONS, n)) < 0.5
        )
        masks = np.c_[stay, ~stay]
    elif few:
        chosen = np.array(list(combinations(range(n + m), n)))
        masks = np.zeros((len(chosen), n + m), bool)
        np.put_along_axis(masks, chosen, True, axis=1)
    else:
        masks = rng.permuted(np.tile(np.arange(n + m) < n, (PERMUTATIONS, 1)), axis=1)
    masks[0] = np.arange(n + m) < n
    return masks


def _share_above(values: np.ndarray, observed: float) -> float:
    return np.count_nonzero(values >= observed - _TIE * max(abs(observed), 1)) / len(values)
