"""Named groups of reports that can be set side by side, and a depth axis that they share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TypeAlias

import numpy as np

from bettilens.results.report import Report

Runs: TypeAlias = Report | Iterable[Report] | Mapping[str, Report | Iterable[Report]]


def as_runs(runs: Runs) -> dict[str, list[Report]]:
    """A report, a list of them or `{name: report or reports}`, as lists by name.

    Reports given without a name get the name `""`.

    Raises:
        ValueError: If the reports differ in their settings or classes, or those under one name
            differ in their number of layers.
    """
    given = runs if isinstance(runs, Mapping) else {"": runs}
    named = {str(name): _as_list(str(name), reports) for name, reports in given.items()}
    if not named or len(named) < len(given):
        raise ValueError(f"runs need distinct names, and at least one; got {list(given)}")
    first_name, (first, *_) = next(iter(named.items()))
    for name, reports in named.items():
        for i, report in enumerate(reports):
            here, there = _called(name, i), _called(first_name, 0)
            mine, theirs = (asdict(r.settings) | {"classes": r.classes} for r in (report, first))
            for key in mine:
                if mine[key] != theirs[key]:
                    raise ValueError(
                        f"cannot compare {there}, which has {key}={theirs[key]!r}, with {here}, "
                        f"which has {key}={mine[key]!r}"
                    )
            if len(report.layers) != len(reports[0].layers):
                raise ValueError(
                    f"{here} has {len(report.layers)} layers but {_called(name, 0)} has "
                    f"{len(reports[0].layers)}; give each architecture its own name"
                )
    return named


def positions(runs: Mapping[str, Sequence[Report]]) -> dict[str, np.ndarray]:
    """For each name, where its layers lie on a shared axis: 0 is the first and 1 the last.

    The deepest network is evenly spaced. Another whose layers all occur in it, in the same order
    and from its first to its last, takes their places: so a network with dropout layers lines up
    with one without. Any other network is evenly spaced too.
    """
    deepest = max((reports[0].layers for reports in runs.values()), key=len)
    axis = dict(zip(deepest, np.linspace(0, 1, len(deepest)), strict=True))
    placed = {}
    for name, (report, *_) in runs.items():
        own = np.array([axis.get(layer, np.nan) for layer in report.layers])
        nested = own[0] == 0 and own[-1] == 1 and (np.diff(own) > 0).all()
        placed[name] = own if nested else np.linspace(0, 1, len(own))
    return placed


def align(runs: Mapping[str, Sequence[Report]]) -> dict[str, list[int]]:
    """For each name, the depths of the layers to set side by side, equally many for all.

    They are every layer of the shallowest network, and in the others the nearest by `positions`.
    """
    placed = positions(runs)
    shallowest = min(placed.values(), key=len)
    return {
        name: np.abs(own - shallowest[:, None]).round(9).argmin(axis=1).tolist()
        for name, own in placed.items()
    }


def _as_list(name: str, reports: Report | Iterable[Report]) -> list[Report]:
    single = isinstance(reports, str | Mapping) or not isinstance(reports, Iterable)
    items: list = [reports] if single else list(reports)  # type: ignore[arg-type]
    if not items:
        raise ValueError(f"there are no reports{f' under {name!r}' if name else ''}")
    for i, item in enumerate(items):
        if not isinstance(item, Report):
            raise TypeError(f"{_called(name, i)} must be a Report, not {type(item).__name__}")
    return items


def _called(name: str, run: int) -> str:
    return f"run {run} of {name!r}" if name else f"run {run}"
