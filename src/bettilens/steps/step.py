"""What kind of map a step is, worked out from its input and output alone."""

from functools import cached_property

import numpy as np
from scipy.linalg import lstsq

from bettilens.geometry.distances import compact, magnitude
from bettilens.geometry.sampling import Rows, spread_out

STEEP = 3.2  # a slope that can open a gap; no continuous activation in common use exceeds 3
_ROUNDING = 2e-5  # of float32 arithmetic, as a share of the values' size, with room for long sums
_ROWS = 2048
_UNITS = 512  # a wider layer applies one function to all its units, so these speak for the rest


class Step:
    """The map from the rows of `x` to those of `y`. Each question is answered on first use.

    `KnownStep` answers the same questions from the model.
    """

    sample_shape: tuple[int, ...] = ()

    def __init__(self, x: Rows, y: Rows) -> None:
        self.x, self.y = x, y
        self._curves: dict[int, Curve] = {}

    @cached_property
    def _sample(self) -> np.ndarray:
        return spread_out(len(self.x), _ROWS)

    @cached_property
    def _units(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Masks of the units that fold and of those that go flat, if the step is elementwise."""
        if self.x.shape != self.y.shape:
            return None
        widest = np.argsort(-np.ptp(self.y[self._sample[:64]], axis=0))[:2]
        for columns in (
            widest,
            spread_out(self.x.shape[1], _UNITS),
        ):  # two units are enough to turn most steps away
            x, y = (side[np.ix_(self._sample, columns)].T.copy() for side in (self.x, self.y))
            order = np.argsort(x, axis=1)
            x, y = np.take_along_axis(x, order, 1), np.take_along_axis(y, order, 1)
            rises, noise = np.diff(y, axis=1), _ROUNDING * np.abs(y).max(axis=1, keepdims=True)
            # A function of one input turns now and then. Anything else zigzags when sorted by it.
            signs = (rises > noise).astype(np.int8) - (rises < -noise)
            last = np.maximum.accumulate((signs != 0) * np.arange(signs.shape[1]), axis=1)
            signs = np.take_along_axis(signs, last, 1)
            turns = np.count_nonzero(signs[:, 1:] * signs[:, :-1] < 0, axis=1)
            if turns.max(initial=0) > 2 + len(self._sample) // 32:
                return None
        # Rounding makes short flats wherever the slope is slight, but none at zero.
        level = (rises == 0) * np.diff(x, axis=1)
        at_zero = (level * (y[:, 1:] == 0)).any(axis=1)
        return turns > 0, at_zero | (level.sum(axis=1) > 0.02 * (x[:, -1] - x[:, 0]))

    @property
    def elementwise(self) -> bool:
        return self._units is not None

    @property
    def keeps_lengths(self) -> bool:
        """Whether lengths before and after it are in one unit, as they are for an activation."""
        return self.elementwise

    @property
    def folds(self) -> np.ndarray:
        """A mask of the units of an elementwise step that are not monotone."""
        assert self._units is not None
        folds, width = self._units[0], self.x.shape[1]
        return folds if len(folds) == width else np.full(width, folds.any())

    @cached_property
    def fades(self) -> np.ndarray:
        """A mask of the units that creep up to a limit, and so go flat only by rounding."""
        y = self.y[self._sample]
        room = np.minimum(y.max(axis=0) - y, y - y.min(axis=0))
        return np.count_nonzero((room > 0) & (room < 1e-5 * np.ptp(y, axis=0)), axis=0) >= 3

    @cached_property
    def _gains(self) -> np.ndarray | None:
        """The singular values of the step on the span of the data, if it is linear there."""
        width = self.x.shape[1]
        rows = spread_out(len(self.x), min(4 * width + 256, 768) if width <= 640 else 256)
        x, y = (
            compact(side) / np.sqrt(side.shape[1])
            if side.shape[1] > 2 * len(rows)
            else np.divide(side, magnitude(side), dtype=np.float64)
            for side in (self.x[rows], self.y[rows])
        )
        x, y = x - x.mean(axis=0), y - y.mean(axis=0)
        weights, _, rank, _ = lstsq(x, y, cond=1e-6, lapack_driver="gelsy")
        # With as many directions as rows, any step fits.
        if rank > 0.9 * len(x) or np.abs(x @ weights - y).max() > _ROUNDING:
            return None
        return np.append(np.linalg.svd(weights, compute_uv=False), np.zeros(rank))[: max(rank, 1)]

    @cached_property
    def continuous(self) -> bool:
        """Whether the step is known to be continuous, which no array can show."""
        return False

    @property
    def linear(self) -> bool:
        return self._gains is not None

    @cached_property
    def one_to_one(self) -> bool:
        return self._keeps_rows_apart()

    def _keeps_rows_apart(self) -> bool:
        if self._units is not None and not (self._units[0].any() or self._units[1].any()):
            return True
        return self._gains is not None and bool(self._gains[-1] > _ROUNDING * self._gains[0])

    def exact(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some rows before and after the step, with as little rounding as can be had."""
        return self.x[rows], self.y[rows]

    def coincidences(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Of the distinct rows in a slice that the step made equal: pairs that are known to be
        equal without rounding too, and the rows that are known not to be."""
        return np.empty((0, 2), np.int64), np.empty(0, np.int64)

    def leaps(self, pairs: np.ndarray) -> np.ndarray | None:
        """A mask of the pairs that a jump parted, where the step knows better than its arrays."""
        return None

    def prove_glue(self, pairs: np.ndarray, classes: list[slice]) -> np.ndarray | None:
        """Inputs near these pairs of rows that the step glues; None if it cannot be run."""
        return None

    def prove_cut(self, pairs: np.ndarray) -> np.ndarray | None:
        """Inputs between these pairs of rows that the step tears; None if it cannot be run."""
        return None

    def curve(self, index: int) -> "Curve":
        if index not in self._curves:
            self._curves[index] = Curve(self.x[:, index], self.y[:, index])
        return self._curves[index]


class Curve:
    """One unit's output against its input."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        # Inputs too close for a slope are one sample. Exactly zero is left out, since a sign
        # function puts it halfway up the jump.
        x, y = x[x != 0].astype(np.float64), y[x != 0].astype(np.float64)
        order = np.argsort(x)
        x, y = x[order], y[order]
        apart = np.diff(x, prepend=-np.inf) > _ROUNDING * np.abs(x).max(initial=0)
        self.x, self.y = x[apart], y[apart]
        self.slopes = np.diff(self.y) / np.diff(self.x)
        self.steep = bool(np.abs(self.slopes).max(initial=0) >= STEEP)

    def break_between(self, low: float, high: float) -> tuple[str, float] | None:
        """The jump or steep slope between two inputs, and where it is."""
        first = max(int(np.searchsorted(self.x, low, "right")) - 1, 0)
        slopes = np.abs(self.slopes[first : np.searchsorted(self.x, high)])
        if slopes.max(initial=0) < STEEP:
            return None
        i = first + int(slopes.argmax())
        # Right beside a jump the slope is already what it is further out. Beside a ramp it is not.
        sides = [self.slopes[max(i - 2, 0) : i][::-1], self.slopes[i + 1 : i + 3]]
        settled = all(
            len(side) == 0
            or (
                abs(side[0]) < slopes.max() / STEEP
                and abs(side[0] - side[-1]) <= 0.1 * max(abs(side[-1]), 1)
            )
            for side in sides
        )
        if settled:
            return "jump", _plainest(self.x[i], self.x[i + 1])
        ramp = np.flatnonzero(np.abs(self.slopes) >= max(STEEP, slopes.max() / 2))
        return "steep", _plainest(self.x[ramp[0]], self.x[ramp[-1] + 1])

    def loss_near(self, value: float, folds: bool) -> tuple[str, float, bool]:
        """The fold, or else the end of a flat part, that is nearest to an input, and whether that
        flat part lies below it. A unit that is flat throughout gives its one value instead."""
        steps = np.flatnonzero(self.slopes) if folds else np.arange(len(self.slopes))
        signs = np.sign(self.slopes[steps])
        marks = np.flatnonzero(signs[1:] != signs[:-1])
        if len(marks) == 0:
            return "constant", float(f"{self.y[0]:.3g}") if len(self.y) else 0.0, False
        i = marks[np.abs(self.x[steps[marks] + 1] - value).argmin()]
        at = _plainest(self.x[steps[i]], self.x[steps[i + 1] + 1])
        return "fold" if folds else "flat", at, bool(signs[i] == 0)


def _plainest(low: float, high: float) -> float:
    """The number with the fewest digits between two others."""
    if low <= 0 <= high:
        return 0.0
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next(value for value in rounded if low <= value <= high)
