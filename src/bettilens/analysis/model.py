"""From a model and some samples to a report, in one call."""

import inspect
from dataclasses import fields
from typing import Any

import numpy as np
from torch import nn

from bettilens._util.checks import as_array
from bettilens._util.errors import unknown_name
from bettilens.analysis.labels import classes_of
from bettilens.analysis.pipeline import analyze_arrays
from bettilens.capturing import capture
from bettilens.capturing.inputs import read
from bettilens.capturing.layout import Pool
from bettilens.capturing.selection import Layers
from bettilens.representations import Representations
from bettilens.results.report import Report, Settings


def analyze(
    model: nn.Module,
    x: Any,
    y: Any = None,
    *,
    layers: Layers = None,
    maxdim: int = 1,
    pool: Pool | None = None,
    **options: Any,
) -> Report:
    """Report the topology of each class at each layer of a model, and what changed it.

    This is `capture` followed by `analyze_arrays`. The model is left as it was.

    Args:
        model: Any module.
        x: A tensor or array, a tuple of positional arguments, a dict of keyword arguments, or a
            `Dataset` or `DataLoader`.
        y: A class label for each row. By default the labels that come with `x`, and without any
            there is one class.
        layers: A name, a glob, a module, a module type, a predicate, or a list of these. By
            default every layer.
        maxdim: The highest dimension of homology: 0 for components, 1 for loops, 2 for voids.
        pool: Reduce feature maps and sequences by `"mean"`, `"grid"`, `"cls"` or `"last"`. By
            default they keep their geometry.
        **options: Any other option of `capture` or `analyze_arrays`.

    Returns:
        The report, which prints as a table of layers by classes.
    """
    analysis = Analysis(model, x, y, layers=layers, maxdim=maxdim, pool=pool, **options)
    return analysis.report(analysis.capture())


class Analysis:
    """The two halves of `analyze`, with the arguments checked before the model first runs."""

    def __init__(self, model: nn.Module, x: Any, y: Any, **options: Any) -> None:
        self._model, self._source, self._labels = model, read(model, x), y
        self._capturing = _options_of(capture, options)
        self._settings = _options_of(analyze_arrays, options)
        for name in options.keys() - self._capturing.keys() - self._settings.keys():
            known = _keywords(capture) | _keywords(analyze_arrays)
            raise TypeError(unknown_name("option", name, sorted(known)))
        Settings(**{f.name: v for f in fields(Settings) if (v := options.get(f.name)) is not None})
        if y is not None:
            self._labels = np.array(as_array(y), ndmin=1)
            self._source.check_labels(len(self._labels))
            classes_of(self._labels, len(self._labels))

    def capture(self) -> Representations:
        """The layers of the model as it is now."""
        return capture(self._model, self._source, **self._capturing)

    def report(self, layers: Representations) -> Report:
        """The report on those layers."""
        return analyze_arrays(layers, self._labels, **self._settings)


def _keywords(function: Any) -> set[str]:
    parameters = inspect.signature(function).parameters.values()
    return {p.name for p in parameters if p.kind == p.KEYWORD_ONLY}


def _options_of(function: Any, options: dict[str, Any]) -> dict[str, Any]:
    return {name: options[name] for name in _keywords(function) & options.keys()}
