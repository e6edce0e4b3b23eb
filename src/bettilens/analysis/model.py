"""From a model and some samples to a report, in one call."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Unpack

import numpy as np
from torch import nn

from bettilens._util.checks import as_array
from bettilens._util.errors import unknown_name
from bettilens.analysis.labels import classes_of
from bettilens.analysis.options import Options
from bettilens.analysis.pipeline import analyze_arrays
from bettilens.capturing import capture
from bettilens.capturing.inputs import read
from bettilens.capturing.layout import Pool
from bettilens.capturing.selection import Layers
from bettilens.capturing.tokens import Tokens
from bettilens.representations import Representations
from bettilens.results.metadata import Metadata, named_values
from bettilens.results.report import Report, Settings


def analyze(
    model: nn.Module,
    x: Any,
    y: Any = None,
    *,
    layers: Layers = None,
    pool: Pool | None = None,
    tokens: Tokens = None,
    metadata: Metadata = None,
    maxdim: int = 1,
    metric: str = "auto",
    scale: float | None = None,
    max_points: int | None = None,
    batch_size: int | None = None,
    batch_axis: int | None = None,
    memory: float = 2**30,
    sketch_width: int = 1024,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Report:
    """Report the topology of each class at each layer of a model, and what changed it.

    This is `capture` followed by `analyze_arrays`. The model is left as it was.

    Args:
        model: Any module.
        x: A tensor or array, a tuple of positional arguments, a dict of keyword arguments, a list
            of samples, a batch of graphs, or a `Dataset` or `DataLoader`.
        y: A class label for each row. By default the labels that come with `x`, and without any
            there is one class. With `tokens`, one for each sample or one for each token.
        layers: A name, a glob, a module, a module type, a predicate, or a list of these. By
            default every layer.
        pool: Reduce feature maps and sequences by `"mean"`, `"grid"`, `"cls"` or `"last"`. By
            default they keep their geometry.
        tokens: Keep single tokens of sequences: the one at a position, at one position for each
            sample, or `"all"`, each as a row. Padding is not counted.
        metadata: What else is known of each row, as in `analyze_arrays`.
        maxdim: The highest dimension of homology: 0 for components, 1 for loops, 2 for voids.
        metric: As in `read`.
        scale: As in `read`.
        max_points: The most rows to read from each class, as in `analyze_arrays`.
        batch_size: The most rows in one forward pass. By default set from the size of the layers.
        batch_axis: The axis of `x` that holds the samples. By default it is found.
        memory: The bytes that the layers may take before the widest are sketched, as in `capture`.
        sketch_width: The number of columns of a sketched layer, a multiple of 4.
        seed: Fixes the sketch.
        n_jobs: How many cores to use: -1 is all, -2 all but one. By default all, unless a
            `joblib.parallel_config` says otherwise.

    Returns:
        The report, which prints as a table of layers by classes.
    """
    analysis = Analysis(
        model,
        x,
        y,
        layers=layers,
        pool=pool,
        tokens=tokens,
        metadata=metadata,
        maxdim=maxdim,
        metric=metric,
        scale=scale,
        max_points=max_points,
        batch_size=batch_size,
        batch_axis=batch_axis,
        memory=memory,
        sketch_width=sketch_width,
        seed=seed,
        n_jobs=n_jobs,
    )
    return analysis.report(analysis.capture())


class Analysis:
    """The two halves of `analyze`, with the arguments checked before the model first runs."""

    def __init__(self, model: nn.Module, x: Any, y: Any, **options: Unpack[Options]) -> None:
        for name in options.keys() - Options.__optional_keys__:
            raise TypeError(unknown_name("option", name, sorted(Options.__optional_keys__)))
        self._model, self._source, self._labels = model, read(model, x), y
        self._capturing = _options_of(capture, options)
        self._settings = _options_of(analyze_arrays, options)
        Settings(**{k: v for k, v in _options_of(Settings, options).items() if v is not None})
        by_token = options.get("tokens") is not None
        if y is not None and by_token:
            self._labels = copy.deepcopy(y)  # How many there must be shows only in the capture.
            self._source = self._source.aligned("y", None, "labels")
        elif y is not None:
            self._labels = np.array(as_array(y), ndmin=1)
            self._source = self._source.aligned("y", len(self._labels), "labels")
            classes_of(self._labels, len(self._labels))
        for name, values in named_values(options.get("metadata")).items():
            count = len(values) if hasattr(values, "__len__") and not by_token else None
            self._source = self._source.aligned("metadata", count, f"values of metadata {name!r}")

    def capture(self) -> Representations:
        """The layers of the model as it is now."""
        return capture(self._model, self._source, **self._capturing)

    def report(self, layers: Representations) -> Report:
        """The report on those layers."""
        return analyze_arrays(layers, self._labels, **self._settings)


def _options_of(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that a function takes. A parameter with no default is its data."""
    parameters = inspect.signature(function).parameters.values()
    return {
        p.name: options[p.name]
        for p in parameters
        if p.name in options and p.default is not p.empty
    }
