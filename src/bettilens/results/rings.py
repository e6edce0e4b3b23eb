"""The sentences that say where a report's classes lie on a ring, and in what order."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from bettilens.estimation.circles.circle import Ring

MOST_ORDERS = 3
MOST_NAMES = 24


def ring_sentences(
    rings: Mapping[str, Sequence[Ring]], layers: Sequence[str], classes: Sequence[Any]
) -> list[str]:
    """One for each order that some layer has, the strongest and most widespread first."""
    by_order: dict[tuple[int, ...], dict[str, Ring]] = defaultdict(dict)
    spelt: dict[tuple[int, ...], list[int]] = {}
    for layer in layers:
        for ring in rings.get(layer, ()):
            order = ring.order.tolist()
            key = min(tuple(order[1:]), tuple(order[:0:-1]))  # either way round
            by_order[key].setdefault(layer, ring)
            spelt.setdefault(key, order)
    ranked = sorted(by_order, key=lambda key: -sum(r.share for r in by_order[key].values()))
    sentences = [
        _sentence(by_order[key], layers, [str(classes[i]) for i in spelt[key]])
        for key in ranked[:MOST_ORDERS]
    ]
    if rest := {layer for key in ranked[MOST_ORDERS:] for layer in by_order[key]}:
        where = _runs(rest, layers)
        sentences.append(f"There are rings in other orders in {where}: see report.rings(layer).")
    return sentences


def _sentence(rings: Mapping[str, Ring], layers: Sequence[str], names: list[str]) -> str:
    shares = sorted({round(100 * ring.share) for ring in rings.values()})
    share = f"{shares[0]}% to {shares[-1]}%" if len(shares) > 1 else f"{shares[0]}%"
    p_value = max(ring.p_value for ring in rings.values())
    chance = (
        "p < 0.001" if p_value < 0.001 else f"p <= {math.ceil(round(1000 * p_value, 6)) / 1000}"
    )
    listed = names if len(names) <= MOST_NAMES else [*names[: MOST_NAMES // 2], "...", names[-1]]
    return (
        f"In {_runs(set(rings), layers)} the classes lie on a ring, in the order "
        f"{', '.join(listed)} ({share} of the variance between them, {chance})."
    )


def _runs(chosen: set[str], layers: Sequence[str]) -> str:
    """Such as "h.0 to h.7, h.9 and h.10"."""
    parts = []
    for taken, group in groupby(layers, chosen.__contains__):
        run = list(group) if taken else []
        parts += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else run
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]
