"""The lengths of all edges: exact, as ranks that nearly sort them, and as coarse levels.

A length is handled as the integer with the same bits, since positive floats sort as those do.
"""

from typing import NamedTuple

import numpy as np

from bettilens._util.jit import bare_kernel, inlined
from bettilens._util.parallel import Runner
from bettilens._util.simd import STRETCH, TILE, fetch_stretch, highest, mirror_tile
from bettilens.geometry.triangle import Triangle
from bettilens.persistence.kernel.bitrows import ends

NEVER = 0xFFFF  # the level of an edge beyond the cutoff
_FINER = 15  # the bits that a rank has beyond those of a level
_HALF = (NEVER >> 1 << _FINER) - 1  # of the ranks
_MIRRORED_ROWS = 128  # at a time, which are four cache lines of each row below
_LONGEST = 0x7FEFFFFFFFFFFFFF  # finite length


class Lengths(NamedTuple):
    """Of two edges, the one with the lower rank or level is the shorter.

    Attributes:
        exact: With `starts`, a `Triangle` of the lengths.
        levels: A symmetric matrix, padded with `NEVER` to a multiple of 64.
        quantizer: Ranks rise in even steps across the lengths of a sample, but skip its widest gap,
            so that tight clusters are still resolved. For each side of the gap, this holds the
            length at which it starts, and the binary logarithm of its step.
    """

    exact: np.ndarray
    starts: np.ndarray
    levels: np.ndarray
    quantizer: tuple[int, int, int, int]


def measure(distances: Triangle, cutoff: float, by_rows: Runner) -> tuple[Lengths, np.ndarray]:
    """The lengths, and the sorted levels of a sample of the edges."""
    n, exact = distances.n, distances.values.view(np.int64)
    end = min(int(np.float64(abs(cutoff)).view(np.int64)), _LONGEST)
    sample, levels = np.empty(4 * n + 64, np.int64), np.empty((n + 63 & -64,) * 2, np.uint16)
    _sample(exact, distances.starts, sample)
    sample.sort()
    lengths = Lengths(exact, distances.starts, levels, _fit_quantizer(sample, end))
    levels[n:] = NEVER
    by_rows(_round_rows, lengths, end)
    return lengths, sample


@bare_kernel
def _sample(exact: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    n, state = len(starts), 0
    for i in range(len(out)):
        state = state * 6364136223846793005 + 1442695040888963407  # Knuth's generator
        u = (state >> 48 & 0xFFFF) * n >> 16
        v = (state >> 32 & 0xFFFF) * (n - 1) >> 16
        out[i] = exact[starts[u] + v + 1] if v >= u else exact[starts[v] + u]


@bare_kernel
def _fit_quantizer(sample: np.ndarray, end: int) -> tuple[int, int, int, int]:
    """Fit it to the sorted lengths above 0 and up to `end`, and turn them all into levels."""
    least = most = below = above = 0
    for length in sample:
        if 0 < length <= end:
            if least == 0:
                least = most = below = above = length
            if length - most > above - below:
                below, above = most, length
            most = length
    quantizer = least, _shift(below - least), above, _shift(most - above)
    for i in range(len(sample)):
        sample[i] = _rank(sample[i], quantizer) >> _FINER
    return quantizer


@inlined
def _shift(span: int) -> int:
    return highest(2 * (span // _HALF) + 1)


@bare_kernel
def _round_rows(lengths: Lengths, end: int, first: int, stop: int) -> None:
    """Fill in these rows right of the diagonal, and these columns below it."""
    n, levels, size = len(lengths.starts), lengths.levels, len(lengths.levels)
    for top in range(first, stop, _MIRRORED_ROWS):
        bottom = min(top + _MIRRORED_ROWS, stop)
        for u in range(top, bottom):
            for left in range(u + 1, n, STRETCH):
                row, out = lengths.exact[lengths.starts[u] + left :], levels[u, left:]
                count = min(STRETCH, n - left)
                fetch_stretch(lengths.exact, lengths.starts[u + 1] + left, count)
                for i in range(count):
                    out[i] = rank(lengths, row[i]) >> _FINER if row[i] <= end else NEVER
            for v in range(n, size):
                levels[u, v] = NEVER
            for v in range(u & -TILE, u):
                levels[u, v] = levels[v, u]
            levels[u, u] = 0
        for v in range(top, n, TILE):
            for u in range(top, min(bottom, v), TILE):
                mirror_tile(levels, size, u, v)


@inlined
def index_of(lengths: Lengths, edge: int) -> int:
    u, v = ends(edge)
    return lengths.starts[u] + v


@inlined
def length_of(lengths: Lengths, edge: int) -> int:
    return lengths.exact[index_of(lengths, edge)]


@inlined
def precedes(length: int, edge: int, other_length: int, other: int) -> bool:
    """The order of the filtration. Of two edges of equal length, the larger integer comes first."""
    return (length < other_length) | ((length == other_length) & (edge > other))


@inlined
def _rank(length: int, quantizer: tuple[int, int, int, int]) -> int:
    return _steps(length, quantizer[0], quantizer[1]) + _steps(length, quantizer[2], quantizer[3])


@inlined
def _steps(length: int, start: int, shift: int) -> int:
    """From 0 to `_HALF`. Clamping floats, and unsigned shifts, are single vector instructions."""
    value, low = np.int64(length).view(np.float64), np.int64(start).view(np.float64)
    high = np.int64(start + min(_HALF << shift, _LONGEST - start)).view(np.float64)
    value = value if value > low else low
    value = value if value < high else high
    return int(np.int64(np.uint64(np.float64(value).view(np.int64) - start) >> np.uint64(shift)))


@inlined
def rank(lengths: Lengths, length: int) -> int:
    return _rank(length, lengths.quantizer)
