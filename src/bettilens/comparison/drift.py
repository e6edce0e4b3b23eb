"""How far each layer has moved since an earlier step of training."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from bettilens._util import checks
from bettilens._util.parallel import run_all
from bettilens.comparison import rtd
from bettilens.comparison.similarity import cka, nts


def snapshot(layers: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """For each layer, the float32 distances between at most 500 rows, the same ones every time.

    The array is empty for a layer that is constant, not finite or too short.
    """
    found = {}
    for name, layer in layers.items():
        points = checks.as_matrix(layer, f"layer {name!r}")
        points = points[rtd.draw_rows(len(points), 1, rtd.ROWS, 0)[0]]
        found[name] = np.empty(0, np.float32)
        if len(points) >= rtd.LEAST_ROWS and checks.first_bad_row(points) is None:
            with suppress(rtd.ConstantLayerError):
                distances = rtd.scaled_distances(points, f"layer {name!r}")
                found[name] = distances.clip(max=np.finfo(np.float32).max).astype(np.float32)
    return found


def drift(
    first: Mapping[str, np.ndarray], now: Mapping[str, np.ndarray], n_jobs: int | None = None
) -> dict[str, dict[str, float]]:
    """`rtd`, `nts` and `cka` for each layer of the later of two snapshots.

    They are NaN where either has no distances, or not equally many.
    """
    jobs = [(first.get(name, np.empty(0)), distances) for name, distances in now.items()]
    return dict(zip(now, run_all(_scores, jobs, n_jobs), strict=True))


def _scores(first: np.ndarray, now: np.ndarray) -> dict[str, float]:
    scores = {"rtd": rtd.divergence, "nts": nts, "cka": cka}
    if not len(first) == len(now) > 0:
        return dict.fromkeys(scores, np.nan)
    w, v = first.astype(np.float64), now.astype(np.float64)
    return {name: score(w, v) for name, score in scores.items()}
