"""How the classes of one layer lie to each other, and which of them a step glued together."""

import numpy as np

from bettilens.geometry.distances import cross_distances, magnitude, pair_distances
from bettilens.geometry.neighbours import neighbours
from bettilens.geometry.sampling import distinct_rows, spread_out
from bettilens.steps.evidence import erased, patches_meet
from bettilens.steps.step import STEEP, Step

_SAMPLE = 1024  # rows of the class, and of the other classes, that they are measured against
_NEIGHBOURS = 10


def mixed_rows(step: Step, classes: np.ndarray) -> np.ndarray:
    """The rows that the step sent to the same place as a row of another class."""
    if classes[0] == classes[-1]:
        return np.empty(0, np.int64)
    new = distinct_rows(step.y)[1]
    mixed = np.zeros(len(new), bool)
    if (shared := _shared(new, classes)).any() and not step.one_to_one:
        # A place that held both classes already counts only if more rows have joined it.
        old = distinct_rows(step.x)[1]
        mixed = shared & (np.bincount(new)[new] > np.bincount(old)[old])
    if step.y.shape[1] <= _NEIGHBOURS and not step.one_to_one:
        mixed[_interleaved(step, classes)] = True
    return np.flatnonzero(mixed)


def _shared(places: np.ndarray, classes: np.ndarray) -> np.ndarray:
    any_class = np.empty(places.max() + 1, np.int64)
    any_class[places] = classes
    return np.isin(places, places[any_class[places] != classes])


def _interleaved(step: Step, classes: np.ndarray) -> np.ndarray:
    """Rows whose nearest neighbour is now of a class that was far, if the classes' patches meet.

    In a wide layer patches never meet, so only narrow ones are searched.
    """
    sample = spread_out(len(classes), 8 * _SAMPLE)
    x, y, classes = step.x[sample], step.y[sample], classes[sample]
    if len(sample) <= 2 * _NEIGHBOURS:
        return sample[:0]
    near = neighbours(y / magnitude(y), 1)[1][:, 0]
    pairs = np.c_[np.arange(len(y)), near][classes[near] != classes]
    pairs = pairs[erased(step, x, y, pairs)] if len(pairs) and step.elementwise else pairs
    trials = pairs[spread_out(len(pairs), 8)]
    if len(trials) == 0:
        return sample[:0]
    before, apart, meeting = cross_distances(x[trials.ravel()], x), pair_distances(x, pairs), []
    patches = np.argpartition(before, _NEIGHBOURS, axis=1)[:, : _NEIGHBOURS + 1]
    for i, (a, b) in enumerate(trials):
        own = [
            p[classes[p] == classes[row]] for p, row in zip(patches[2 * i :], (a, b), strict=False)
        ]
        reach = max(
            before[2 * i, patches[2 * i]].max(), before[2 * i + 1, patches[2 * i + 1]].max()
        )
        if before[2 * i, b] > STEEP * reach and patches_meet(y[own[0]], y[own[1]]):
            meeting.append(reach)
    return sample[pairs[apart > STEEP * np.median(meeting)]].ravel() if meeting else sample[:0]
