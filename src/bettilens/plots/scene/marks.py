"""What is drawn over a class's rows: where a step glued or tore them, and its loops."""

from dataclasses import dataclass

import numpy as np

from bettilens.plots.scene.tracks import Tracks
from bettilens.plots.scene.views import View

MOST_TEARS = 60


@dataclass(frozen=True)
class Marks:
    """The marks of one class in one layer, as positions.

    Attributes:
        glued: The rows that the step glued.
        torn: A `(k, 2)` array with one torn pair for each place, since a cut tears many.
        cycles: For each living loop that has a colour to itself, rows that go once round it.
        pile: The rows of the largest heap of glued rows on one point, if it is large.
    """

    glued: np.ndarray
    torn: np.ndarray
    cycles: dict[int, np.ndarray]
    pile: np.ndarray

    @property
    def pile_text(self) -> str:
        return f"{len(self.pile):,} rows on one point"


def find_marks(tracks: Tracks, layer: str, view: View) -> Marks:
    step = tracks.report.transition(layer, tracks.label)
    glued, torn = tracks.positions(step.glued), tracks.positions(step.torn)
    places = np.round(view.points[torn].mean(axis=1) * 12)
    cycles = {
        loop.number: tracks.positions(loop.cycle)
        for loop in tracks.living(layer)
        if len(loop.cycle) and loop.number not in tracks.twins
    }
    return Marks(
        glued,
        spread(torn[np.unique(places, axis=0, return_index=True)[1]], MOST_TEARS),
        cycles,
        _pile(glued, view, max(0.05 * len(tracks.members), 3)),
    )


def spread(items: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the items, evenly spaced."""
    return items[np.linspace(0, len(items) - 1, min(len(items), most)).astype(int)]


def interleaved(positions: np.ndarray) -> np.ndarray:
    """A fixed order to draw rows in, in which no class covers another."""
    return np.random.default_rng(0).permutation(positions)


def _pile(glued: np.ndarray, view: View, least: float) -> np.ndarray:
    _, spots, counts = np.unique(
        view.points[glued], axis=0, return_inverse=True, return_counts=True
    )
    return glued[spots == counts.argmax()] if counts.max(initial=0) >= least else glued[:0]
