"""The barcode: the scales at which each component, loop and void is born and dies."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from bettilens._util.equality import SameData

CONFIDENT = 0.5  # the confidence from which a number is shown without a question mark
# Distances that we compute are this accurate, so a shorter bar cannot be told from none.
TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Barcode(SameData):
    """`barcode[dim]` is a float64 `(k, 2)` array of births and deaths, longest bar first.

    Attributes:
        bars: One such array for each dimension.
        cutoff: The scale at which the filtration stopped. A bar still alive there has an infinite
            death; see `cut_off`.
        scale: The scale at which Betti numbers were read. This and the next four are set only on
            a barcode from `read` or from a report.
        counted: For each dimension, a mask of the bars that were counted.
        confidence: For each dimension, from 0 to 1, how well the evidence supports the count. It
            is not a probability.
        outliers: The numbers of the rows that the reading set aside, ascending.
        views: For each dimension, the name of the view in which each counted bar was found.
        edges: Set only by `barcode`. For each dimension, a `(k, 2, 2)` array of row numbers:
            `edges[dim][i, 0]` is the pair of points whose edge begins bar i, and `edges[dim][i, 1]`
            the pair that ends it. Both are -1 where there is none, as at a component's birth. Of
            several equally long edges, H3 and above, and other `coeff`s, name any one.
    """

    bars: tuple[np.ndarray, ...]
    cutoff: float = np.inf
    scale: float | None = None
    counted: tuple[np.ndarray, ...] = ()
    confidence: tuple[float, ...] = ()
    outliers: np.ndarray | None = None
    views: tuple[tuple[str, ...], ...] | None = None
    edges: tuple[np.ndarray, ...] | None = field(default=None, compare=False)

    def __getitem__(self, dim: int) -> np.ndarray:
        if not -len(self) <= dim < len(self):
            raise IndexError(f"no H{dim}: this barcode was computed with maxdim={self.maxdim}")
        return self.bars[dim]

    def __len__(self) -> int:
        return len(self.bars)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.bars)

    @property
    def maxdim(self) -> int:
        return len(self.bars) - 1

    @property
    def confident(self) -> tuple[bool, ...]:
        """For each dimension, whether the sample resolves the count."""
        return tuple(value >= CONFIDENT for value in self.confidence)

    def betti(self, scale: float | None = None) -> tuple[int, ...]:
        """Count the bars with `birth <= scale < death`, or with no scale the counted ones."""
        if scale is None:
            if not self.counted:
                raise ValueError("give a scale, or let bettilens.betti(points) find the numbers")
            return tuple(int(mask.sum()) for mask in self.counted)
        if not 0 <= scale <= self.cutoff:
            raise ValueError(f"scale must lie between 0 and the cutoff, {self.cutoff}; got {scale}")
        return tuple(int(alive(bars, scale).sum()) for bars in self.bars)

    def cut_off(self, dim: int) -> np.ndarray:
        """A mask of the bars that would have died after the cutoff."""
        mask = np.isinf(self[dim][:, 1]) & np.isfinite(self.cutoff)
        if dim == 0:
            mask[:1] = False  # one component lives for ever at any cutoff
        return mask

    def clipped(self, dim: int) -> np.ndarray:
        """The bars of one dimension, ending at the cutoff at the latest."""
        return np.minimum(self[dim], self.cutoff)

    def label(self) -> str:
        """The counted numbers as text, such as `(4, 1?)`: a question mark means unresolved."""
        return betti_label(self.betti(), self.confident)

    def __repr__(self) -> str:
        parts = [f"H{dim}: {len(bars)} bars" for dim, bars in enumerate(self.bars)]
        parts += [f"betti {self.label()}"] if self.counted else []
        parts += [f"cut off at {self.cutoff:g}"] if np.isfinite(self.cutoff) else []
        return f"Barcode({', '.join(parts)})"


def betti_label(betti: tuple[int, ...], confident: tuple[bool, ...]) -> str:
    """Betti numbers as text, with a question mark on each that is unsure."""
    pairs = zip(betti, confident, strict=True)
    return f"({', '.join(f'{count}' if sure else f'{count}?' for count, sure in pairs)})"


def alive(bars: np.ndarray, scale: float) -> np.ndarray:
    """A mask of the bars that span `scale`."""
    return (bars[:, 0] <= scale) & ((scale < bars[:, 1]) | np.isinf(bars[:, 1]))


def betti_curve(bars: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """How many bars have `birth <= scale < death`, at each scale."""
    born, dead = (np.searchsorted(np.sort(ends), scales, "right") for ends in bars.T)
    return born - dead


def longest_first(bars: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """The rows of `bars` that are longer than `tolerance` times their birth, longest first."""
    rows = np.flatnonzero(bars[:, 1] > bars[:, 0] * (1 + tolerance))
    return rows[np.lexsort((bars[rows, 0], bars[rows, 0] - bars[rows, 1]))]


def extent(barcode: Barcode) -> float:
    """The scale up to which a barcode says anything: its cutoff, or else its last finite end."""
    ends = np.concatenate([[barcode.cutoff], *(bars.ravel() for bars in barcode)])
    return float(ends[np.isfinite(ends)].max(initial=0)) or 1.0
