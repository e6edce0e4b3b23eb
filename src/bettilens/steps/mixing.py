"""How the classes of one layer lie to each other, and which of them a step glued together."""

import numpy as np

from bettilens.geometry.distances import cross_distances, magnitude, pair_distances
from bettilens.geometry.neighbours import neighbours
from bettilens.geometry.sampling import distinct_rows, spread_out
from bettilens.steps.evidence import erased, patches_meet
from bettilens.steps.step import STEEP, Step

_SAMPLE = 1024  # rows of the class, and of the other classes, that they are measured against
_NEIGHBOURS = 10


def mixed_rows(step: Step, spans: list[slice]) -> np.ndarray:
    """The rows that the step sent to the same place as a row of another class."""
    classes = np.repeat(np.arange(len(spans)), [span.stop - span.start for span in spans])
    if len(spans) == 1:
        return classes[:0]
    rows = np.flatnonzero(_shared(distinct_rows(step.y)[1], classes))
    if len(rows) and not step.one_to_one:
        # A place that held both classes already counts only if more rows have joined it.
        old, new = (distinct_rows(side)[1] for side in step.exact(rows))
        rows = rows[_shared(new, classes[rows]) & (np.bincount(new)[new] > np.bincount(old)[old])]
    else:
        rows = rows[:0]
    if step.y.shape[1] <= _NEIGHBOURS and not step.one_to_one:
        pairs = _interleaved(step, classes)
        proof = step.prove_glue(pairs, spans) if len(pairs) else None
        rows = np.union1d(rows, pairs) if proof is None or len(proof) else rows
    return rows


def _shared(places: np.ndarray, classes: np.ndarray) -> np.ndarray:
    any_class = np.empty(places.max() + 1, np.int64)
    any_class[places] = classes
    return np.isin(places, places[any_class[places] != classes])


def _interleaved(step: Step, classes: np.ndarray) -> np.ndarray:
    """Rows with their nearest neighbours, of a class that was far, if the classes' patches meet.

    In a wide layer patches never meet, so only narrow ones are searched.
    """
    sample = spread_out(len(classes), 8 * _SAMPLE)
    x, y, classes = step.x[sample], step.y[sample], classes[sample]
    if len(sample) <= 2 * _NEIGHBOURS:
        return np.empty((0, 2), np.int64)
    near = neighbours(y / magnitude(y), 1)[1][:, 0]
    pairs = np.c_[np.arange(len(y)), near][classes[near] != classes]
    pairs = pairs[erased(step, x, y, pairs)] if len(pairs) and step.elementwise else pairs
    trials = pairs[spread_out(len(pairs), 8)]
    if len(trials) == 0:
        return np.empty((0, 2), np.int64)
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
    return sample[pairs[apart > STEEP * np.median(meeting or [np.inf])]]
