"""The reports of one training run."""

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Self

import numpy as np

from bettilens.results.report import Report
from bettilens.storage.files import decode, encode, read_archive, write_archive

Curves = dict[int, dict[str, float]]
_CURVES = ("metrics", "parameters")


class History(dict[int, Report]):
    """A dict from training step to `Report`, with the run's other curves beside it.

    Attributes:
        metrics: For each step that had any, the numbers given to `Monitor.step`, such as the loss.
        parameters: For each step with a report, the learned parameters of the activations.
    """

    def __init__(
        self,
        reports: Mapping[int, Report] | None = None,
        metrics: Curves | None = None,
        parameters: Curves | None = None,
    ) -> None:
        super().__init__(reports or {})
        self.metrics = dict(metrics or {})
        self.parameters = dict(parameters or {})

    def __repr__(self) -> str:
        return f"History(steps={list(self)})"

    def until(self, step: int) -> Self:
        """The history up to and including a step."""
        parts: tuple[dict, ...] = (self, self.metrics, self.parameters)
        return type(self)(*({k: v for k, v in part.items() if k <= step} for part in parts))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to one file. An earlier file stays whole until this one is."""
        manifest: dict[str, list] = {"reports": []}
        arrays: dict[str, np.ndarray] = {}
        for step, report in self.items():
            described, own = encode(report)
            manifest["reports"].append([int(step), described])
            arrays |= {f"{step}/{name}": array for name, array in own.items()}
        # As arrays, since JSON has no NaN, and a diverged loss is worth keeping.
        for kind in _CURVES:
            points = defaultdict(list)
            for step, values in getattr(self, kind).items():
                for name, value in values.items():
                    points[name].append((step, value))
            manifest[kind] = list(points)
            arrays |= {f"{kind}/{i}": np.array(p, float) for i, p in enumerate(points.values())}
        write_archive(path, "history", manifest, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. Nothing is unpickled, and torch is not needed."""
        manifest, arrays = read_archive(path, "history")
        try:
            return cls._decode(manifest, arrays)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is a damaged history: {error!r}") from error

    @classmethod
    def _decode(cls, manifest: dict, arrays: Mapping[str, np.ndarray]) -> Self:
        groups: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for key, array in arrays.items():
            group, _, name = key.partition("/")
            groups[group][name] = array
        history = cls({step: decode(own, groups[str(step)]) for step, own in manifest["reports"]})
        history.parameters = {step: {} for step in history}
        for kind in _CURVES:
            curves = getattr(history, kind)
            for index, name in enumerate(manifest[kind]):
                for step, value in groups[kind][str(index)].tolist():
                    curves.setdefault(int(step), {})[name] = value
            setattr(history, kind, dict(sorted(curves.items())))
        return history
