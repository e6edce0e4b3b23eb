"""An elementwise step as a function of one number: its pieces, its jumps, and whether it folds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bettilens.steps.witnesses import find_jumps

_EXACT = 1e-10  # float64 results that differ by less than this share of their size are equal
# Where in a piece a line is fitted, and where it is then checked. No period divides these.
_SHARES = np.array([0.2113, 0.7887, 0.0314, 0.4771, 0.9817])
_DISTANCES = np.array([0.4142, 27.183, 0.0314, 2.2361, 1013.3])
_GRID = 1e-3 * np.sinh(np.linspace(-17, 17, 2048))  # fine near zero, and out to 12,000


class Pieces(NamedTuple):
    """A piecewise-linear function, with a column for each unit, or one that all units share.

    Piece i lies between `breaks[i - 1]` and `breaks[i]`. A column with fewer breaks than another
    ends in infinities, and repeats its last piece.
    """

    breaks: np.ndarray
    slopes: np.ndarray
    offsets: np.ndarray

    @property
    def rises(self) -> np.ndarray:
        """How far the function jumps at each break."""
        at = np.where(np.isfinite(self.breaks), self.breaks, 0)
        rises = np.diff(self.slopes, axis=0) * at + np.diff(self.offsets, axis=0)
        size = np.abs(self.slopes[1:] * at) + np.abs(self.offsets[1:]) + np.abs(self.offsets[:-1])
        return np.where(np.abs(rises) > _EXACT * (size + 1), rises, 0)

    @property
    def jumps(self) -> np.ndarray:
        """The breaks at which some unit jumps, with infinity for the units that do not."""
        jumping = self.rises != 0
        return np.where(jumping, self.breaks, np.inf)[jumping.any(axis=1)]


@dataclass(frozen=True, eq=False)
class Activation:
    """A function that acts on each column by itself, however the model spells it.

    Attributes:
        function: From rows to rows, in float64.
        switches: From rows to a stack of arrays like them. The function can change its formula
            only where one of these is zero. The stack is empty for an analytic function.
        columns: How many different functions there are: the width, or 1 if all units share one.
        may_jump: Whether any operation in it is discontinuous.
    """

    function: Callable[[np.ndarray], np.ndarray]
    switches: Callable[[np.ndarray], np.ndarray]
    columns: int
    may_jump: bool

    @cached_property
    def pieces(self) -> Pieces | None:
        """Its straight pieces, or None if it is curved."""
        breaks = np.empty((0, self.columns))
        for _ in range(3):  # one switch may act on the result of another
            x = _inside(breaks)[:2]
            values = self.switches(x.reshape(-1, self.columns)).reshape(-1, *x.shape)
            with np.errstate(all="ignore"):
                roots = x[0] - values[:, 0] * (x[1] - x[0]) / (values[:, 1] - values[:, 0])
            low, high = _bounds(breaks)
            roots = np.where((low < roots) & (roots < high), roots, np.inf)
            earlier, breaks = breaks, _distinct(np.r_[breaks, roots.reshape(-1, self.columns)])
            if breaks.shape == earlier.shape:
                break
        x = _inside(breaks)
        y = self.function(x.reshape(-1, self.columns)).reshape(x.shape)
        with np.errstate(all="ignore"):
            slopes = (y[1] - y[0]) / (x[1] - x[0])
            offsets = y[0] - slopes * x[0]
            straight = np.abs(slopes * x + offsets - y) <= _EXACT * (np.abs(x) + np.abs(y))
        return _merged(Pieces(breaks, slopes, offsets)) if straight.all() else None

    @cached_property
    def continuous(self) -> bool:
        if not self.may_jump:
            return True
        if self.pieces is not None:
            return not self.pieces.rises.any()
        grid = _GRID[::8, None]
        return not len(find_jumps(self.of_number, np.stack([grid[:-1], grid[1:]], axis=1))[0])

    @cached_property
    def one_to_one(self) -> bool:
        """Whether every unit is strictly monotone on the whole line."""
        if self.pieces is not None:
            signs, rises = np.sign(self.pieces.slopes), self.pieces.rises
            return bool((signs * signs[0] > 0).all() and (rises * signs[0] >= 0).all())
        y = self.of_number(_GRID[:, None])
        with np.errstate(invalid="ignore"):
            steps = np.nan_to_num(np.diff(y, axis=0), posinf=0, neginf=0)
            steps *= np.sign(steps.sum(axis=0))
            # An analytic function has no flat part, though float64 may show one.
            if len(self.switches(np.zeros((1, self.columns)))):
                return bool((steps > 0).all())
            return bool(steps.any(axis=0).all() and not (steps < -_EXACT * np.abs(y[1:])).any())

    def of_number(self, x: np.ndarray) -> np.ndarray:
        """Every unit's value at each number of a column."""
        return self.function(x.repeat(self.columns, axis=1))


def _bounds(breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two ends of each piece."""
    far = np.full((1, breaks.shape[1]), np.inf)
    last = np.where(np.isfinite(breaks), breaks, -np.inf).max(axis=0, initial=-np.inf)
    return np.minimum(np.r_[-far, breaks], last), np.r_[breaks, far]


def _inside(breaks: np.ndarray) -> np.ndarray:
    """Five numbers in each piece."""
    low, high = _bounds(breaks)
    shares, distances = _SHARES[:, None, None], _DISTANCES[:, None, None]
    with np.errstate(invalid="ignore"):
        return np.select(
            [np.isinf(low) & np.isinf(high), np.isinf(low), np.isinf(high)],
            [distances * (-1.0) ** np.arange(5)[:, None, None], high - distances, low + distances],
            low + shares * (high - low),
        )


def _distinct(breaks: np.ndarray) -> np.ndarray:
    breaks = np.sort(np.where(np.abs(breaks) < 1e-14, 0, breaks), axis=0)
    with np.errstate(invalid="ignore"):
        breaks[1:][np.diff(breaks, axis=0) <= _EXACT * np.abs(breaks[1:])] = np.inf
    breaks = np.sort(breaks, axis=0)
    return breaks[np.isfinite(breaks).any(axis=1)]


def _merged(pieces: Pieces) -> Pieces:
    """The same function without the breaks at which no unit changes its line."""
    breaks, slopes, offsets = pieces
    turns = np.abs(np.diff(slopes, axis=0)) > _EXACT * (np.abs(slopes[1:]) + np.abs(slopes[:-1]))
    kept = (turns | (pieces.rises != 0)).any(axis=1)
    return Pieces(breaks[kept], slopes[np.r_[True, kept]], offsets[np.r_[True, kept]])
