"""Name the units of a known activation that cut or glued, and the values at which they did."""

from collections.abc import Iterator

import numpy as np

from bettilens.steps.activation import Activation, Pieces
from bettilens.steps.records import Unit
from bettilens.steps.step import Curve
from bettilens.steps.witnesses import DISTINCT


def cutting_units(pieces: Pieces, x: np.ndarray, torn: np.ndarray) -> Iterator[Unit]:
    """The units whose jump lies between torn rows. `x` has the `(k, 2, d)` inputs of those."""
    for at in pieces.jumps:
        at = np.broadcast_to(at, x.shape[2])
        across = np.sign(x[:, 0] - at) != np.sign(x[:, 1] - at)
        for index in np.flatnonzero(across.any(axis=0)).tolist():
            own = torn[across[:, index]]
            yield Unit(index, "jump", _plain(at[index]), len(own), rows=np.unique(own))


def gluing_units(
    activation: Activation, meetings: np.ndarray, x: np.ndarray, glued: np.ndarray
) -> Iterator[Unit]:
    """The units in which the `(k, 2, d)` inputs of proven glues differ.

    `x` has the inputs of all the rows of the class.
    """
    gaps = np.abs(meetings[:, 0] - meetings[:, 1])
    for index in np.flatnonzero(gaps.max(axis=0, initial=0) > DISTINCT * np.abs(x).max()).tolist():
        low, high = np.sort(meetings[gaps[:, index].argmax(), :, index])
        column = index % activation.columns
        if activation.pieces is None:
            grid = np.linspace(low, high, 257)
            curve = Curve(grid, activation.of_number(grid[:, None])[:, column])
            kind, at, below = curve.loss_near((low + high) / 2, folds=True)
            yield Unit(index, kind, at, len(glued), below, glued)
            continue
        breaks, slopes, offsets = (part[:, column] for part in activation.pieces)
        piece, own = (
            np.searchsorted(breaks, [(low + high) / 2, *x[:, index]]),
            breaks[np.isfinite(breaks)],
        )
        inside = piece[1:] == piece[0]
        if slopes[piece[0]] != 0 and len(own):
            at = own[np.abs(own - (low + high) / 2).argmin()]
            yield Unit(index, "fold", _plain(at), len(glued), rows=glued)
        elif inside.all():
            yield Unit(index, "constant", _plain(offsets[piece[0]]), len(glued), rows=glued)
        else:
            at, rows = own[np.abs(own - high).argmin()], glued[inside[glued]]
            yield Unit(index, "flat", _plain(at), len(rows), bool((low + high) / 2 < at), rows)


def _plain(value: float) -> float:
    return float(f"{value:.4g}") + 0.0
