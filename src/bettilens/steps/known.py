"""A step that capture has seen the inside of, so that its verdicts can be proven."""

from functools import cached_property

import numpy as np

from bettilens.geometry.distances import cross_distances, pair_distances
from bettilens.geometry.sampling import ChosenRows, Rows, distinct_rows, spread_out
from bettilens.steps.activation import Activation
from bettilens.steps.program import Program
from bettilens.steps.step import Step
from bettilens.steps.witnesses import TRIALS, apart, find_jumps, find_meetings, spans_of

_PATCH = 11  # rows whose span a row may move in


class KnownStep(Step):
    """The step from one node of a program to another, which it depends on the input only through.

    Args:
        x: The rows before it.
        y: The rows after it.
        program: The model's program.
        ends: The two nodes.
        inputs: The same rows as the model takes them.
        sketched: Whether `x` or `y` is a sketch of its node.
    """

    def __init__(
        self,
        x: Rows,
        y: Rows,
        program: Program,
        ends: tuple[int, int],
        inputs: Rows,
        sketched: bool,
    ) -> None:
        super().__init__(x, y)
        self.program, (self.source, self.target) = program, ends
        self.inputs, self.sketched = inputs, sketched
        self._nodes = program.between(*ends) or []
        self._cores = program.core(self.source), program.core(self.target)
        self.sample_shape = program.sample_shape or ()

    @property
    def activation(self) -> Activation | None:
        """The step's function, if it is a single elementwise one."""
        return self.program.nodes[self.target].activation if len(self._nodes) == 1 else None

    @cached_property
    def continuous(self) -> bool:
        return all(self.program.nodes[index].continuous for index in self._nodes)

    @property
    def keeps_lengths(self) -> bool:
        return self.activation is not None

    @cached_property
    def loses_nothing(self) -> bool:
        """Whether it is one-to-one on any rows."""
        return all(map(self.program.one_to_one, self._nodes))

    @cached_property
    def one_to_one(self) -> bool:
        if self.loses_nothing:
            return True
        # It may still lose nothing of these rows, which only a straight step's arrays can show.
        straight = all(self.program.nodes[index].straight for index in self._nodes)
        return straight and self._keeps_rows_apart()

    def exact(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.program.affords(len(rows), [self.target]):
            return super().exact(rows)
        values = self.program.run(self.inputs[rows], self._cores)
        return values[self._cores[0]], values[self._cores[1]]

    def coincidences(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        pairs = _newly_equal(ChosenRows(self.x, rows), ChosenRows(self.y, rows))
        involved = np.unique(pairs)
        if not len(pairs) or self.loses_nothing:
            return pairs[:0], involved
        if not self.program.affords(len(involved), [self.target]):
            return super().coincidences(rows)
        x, y = self.exact(involved + rows.start)
        pairs = involved[_newly_equal(x, y)]
        if self.program.affords(pairs.size, [self.target]):
            pairs = pairs[self.program.glues(*self._cores, self.inputs[pairs + rows.start])]
        return pairs, np.setdiff1d(
            involved[np.bincount(equal := distinct_rows(y)[1])[equal] == 1], pairs
        )

    def own_input(self, points: np.ndarray) -> np.ndarray:
        """What the step is given for model inputs of any leading shape."""
        values = self.program.function(self.source)(points.reshape(-1, points.shape[-1]))
        return values.reshape(*points.shape[:-1], -1)

    def leaps(self, pairs: np.ndarray) -> np.ndarray | None:
        pieces = self.activation and self.activation.pieces
        if not (self.sketched and pieces):
            return None
        # A sketch hides the units but keeps distances, and no slope accounts for such a gain.
        most = 1.5 * np.abs(pieces.slopes).max()
        return pair_distances(self.y[:], pairs) > most * pair_distances(self.x[:], pairs)

    def prove_glue(self, pairs: np.ndarray, classes: list[slice]) -> np.ndarray | None:
        trials = pairs[spread_out(len(pairs), 2 * TRIALS)]
        if not self.program.affords(8 * _PATCH * trials.size, [self.target]):
            return None
        spans = []
        for row in trials.ravel().tolist():
            own = self.inputs[next(span for span in classes if span.start <= row < span.stop)]
            near = np.argsort(cross_distances(self.inputs[[row]], own)[0])[:_PATCH]
            spans.append(2 * spans_of(own[near].astype(np.float64), _PATCH - 1))
        reach = np.reshape(spans, (len(trials), 2, -1, self.inputs.shape[1]))
        return self.meetings(self.inputs[trials].astype(np.float64), reach)

    def prove_cut(self, pairs: np.ndarray) -> np.ndarray | None:
        if not self.program.affords(128 * TRIALS, [self.target]):
            return None
        return self.jumps(self.inputs[pairs[spread_out(len(pairs), 2 * TRIALS)]].astype(np.float64))

    def meetings(self, starts: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """Pairs of inputs near these that this step, and no earlier one, sends to one point."""
        source, target = self._cores
        pairs = find_meetings(self.program.function(target), starts, spans)[1]
        return pairs[self.program.glues(source, target, pairs)]

    def jumps(self, segments: np.ndarray) -> np.ndarray:
        """Pairs of inputs within these segments that this step, and no earlier one, tears apart."""
        pairs = find_jumps(self.program.function(self.target), segments)[1]
        if not len(pairs):
            return pairs
        return pairs[~apart(self.own_input(pairs.reshape(-1, pairs.shape[2])))]


def _newly_equal(x: Rows, y: Rows) -> np.ndarray:
    """Each row with the first that it equals in `y`, where the two differ in `x`."""
    first, place = distinct_rows(y)
    pairs = np.c_[np.arange(len(y)), first[place]]
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return pairs[pair_distances(x[:], pairs) > 0] if len(pairs) else pairs
