"""Search for proofs: two inputs with one output, and two inputs a hair apart with distant ones."""

from collections.abc import Callable

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]

SAME = 1e-12  # outputs this near, as a share of their size, are one point in float64
DISTINCT = 1e-7  # and these are two
TRIALS = 8  # pairs from which a proof of one verdict is sought
_SECTIONS, _ROUNDS = 16, 7  # a segment narrows to 4e-9 of its length
_NEWTON_STEPS = 12
_DIFFERENCE = 1e-6


def find_jumps(function: Function, segments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the `(k, 2, d)` segments that cross a jump, and a hair of each around it.

    Each round keeps the section whose rise is least like its neighbours'. A slope shrinks with
    the section, however steep it is, and a jump does not.
    """
    kept, heights = np.arange(len(segments)), np.zeros(len(segments))
    shares = np.linspace(0, 1, _SECTIONS + 1)[:, None]
    for _ in range(_ROUNDS):
        if not len(kept):
            break
        points = segments[:, :1] + shares * (segments[:, 1:] - segments[:, :1])
        values = function(points.reshape(-1, points.shape[2])).reshape(*points.shape[:2], -1)
        rises = np.diff(values, axis=1)
        beside = np.pad(rises, [(0, 0), (1, 1), (0, 0)], mode="reflect")
        oddness = np.minimum(*(_lengths(rises - side) for side in (beside[:, 2:], beside[:, :-2])))
        # Beside a jump in the second section, the first is as odd. The jump is the larger rise.
        each, best = np.arange(len(kept)), (oddness + 1e-3 * _lengths(rises)).argmax(axis=1)
        earlier, heights = heights, _lengths(rises[each, best])
        segments = np.stack([points[each, best], points[each, best + 1]], axis=1)
        settled = heights > earlier / 2
        alive = heights > DISTINCT * np.abs(values).max(axis=(1, 2))
        kept, segments, heights, settled = (a[alive] for a in (kept, segments, heights, settled))
    return (kept[settled], segments[settled]) if len(kept) else (kept, segments)


def find_meetings(
    function: Function, starts: np.ndarray, spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the `(k, 2, d)` pairs that can be moved to one output, and where to.

    Each point moves by Gauss-Newton steps along its `(k, 2, r, d)` spans, by at most their length.
    """
    count, _, rank, width = spans.shape
    moves, met = np.zeros((count, 2, rank)), np.zeros(count, bool)
    active, nudges = np.arange(count), np.r_[np.zeros((1, rank)), _DIFFERENCE * np.eye(rank)]
    best = np.full(count, np.inf)
    for number in range(_NEWTON_STEPS):
        if not len(active):
            break
        points = starts[active, :, None] + (moves[active, :, None] + nudges) @ spans[active]
        values = function(points.reshape(-1, width)).reshape(len(active), 2, rank + 1, -1)
        misses = values[:, 0, 0] - values[:, 1, 0]
        lengths = _lengths(misses)
        met[active] = lengths <= SAME * np.abs(values).max(axis=(1, 2, 3))
        # The first steps may cross into other pieces. After them, a root is neared quickly.
        going = ~met[active] & np.isfinite(lengths) & ((number < 4) | (lengths < best[active] / 2))
        best[active] = np.minimum(best[active], lengths)
        active, values, misses = active[going], values[going], misses[going]
        slopes = (values[:, :, 1:] - values[:, :, :1]) / _DIFFERENCE
        jacobians = np.concatenate([slopes[:, 0], -slopes[:, 1]], axis=1)
        steps = misses[:, None] @ np.linalg.pinv(jacobians, rcond=1e-8)
        moves[active] -= steps.reshape(-1, 2, rank)
        active = active[(_lengths(moves[active]) <= 1).all(axis=1)]
    return np.flatnonzero(met), (starts + (moves[:, :, None] @ spans)[:, :, 0])[met]


def apart(values: np.ndarray, share: float = DISTINCT) -> np.ndarray:
    """For each two consecutive rows, whether they differ by more than a share of their size."""
    pairs = values.reshape(-1, 2, values.shape[1])
    return _lengths(pairs[:, 0] - pairs[:, 1]) > share * np.abs(pairs).max(axis=(1, 2))


def spans_of(points: np.ndarray, rank: int = 4) -> np.ndarray:
    """The leading axes of a few points, each as long as the points' deviation along it."""
    _, gains, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    spans = np.zeros((min(rank, points.shape[1]), points.shape[1]))
    spans[: len(gains)] = (gains[:, None] * axes / np.sqrt(len(points)))[: len(spans)]
    return spans


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=-1)
