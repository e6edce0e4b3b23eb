"""Train a network with each activation from several seeds, analyse them all, and compare."""

import copy
import inspect
import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Unpack

import numpy as np
import pandas as pd
import torch
from joblib.parallel import get_active_backend
from torch import nn

from bettilens._util import checks
from bettilens._util.parallel import run_all
from bettilens.analysis.model import Analysis
from bettilens.analysis.options import Options, StudyOptions
from bettilens.capturing.state import exclusively, random_state_kept
from bettilens.comparison.compare import Comparison, compare
from bettilens.results.report import Report
from bettilens.studies.swap import Activation, as_factory, swap_activation
from bettilens.studies.training import train_classifier

Data = tuple[Any, Any] | Callable[[int], tuple[Any, Any]]
Train = Callable[[nn.Module, Any, Any], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The result of `study`.

    Attributes:
        reports: For each activation, a report for each seed. The plots take this as it is.
        scores: Seeds by activations: what training returned, which by default is the accuracy.
        comparison: What `compare` makes of the reports.
    """

    reports: dict[str, list[Report]]
    scores: pd.DataFrame
    comparison: Comparison

    def __repr__(self) -> str:
        lines = [
            f"{name}: score {values.mean():.3g}, from {values.min():.3g} to {values.max():.3g}"
            for name, values in self.scores.items()
            if values.notna().any()
        ]
        return "\n".join([*lines, *[""] * bool(lines), repr(self.comparison.test)])


def study(
    make_model: Callable[..., nn.Module],
    activations: Mapping[str, Activation] | Iterable[Activation],
    data: Data,
    seeds: int | Iterable[int] = 10,
    *,
    train: Train = train_classifier,
    probe: Data | None = None,
    n_jobs: int | None = None,
    **options: Unpack[StudyOptions],
) -> Study:
    """Train a network for each activation and seed, analyse each, and compare the activations.

    A run depends on its activation and seed alone, however the runs are spread over workers, and
    the random state of torch, numpy and Python is left as it was. On Dask, draw from torch or
    numpy: its workers take numbers from Python's `random` at any time.

    Args:
        make_model: Makes an untrained model. If it takes an argument, that is a function which
            makes one activation module. If not, `swap_activation` puts the activation in.
        activations: By name, or in a list: classes, functions that make a module, or modules.
        data: `(x, y)`, or a function from the seed to that.
        seeds: The seeds, or how many, counted from 0.
        train: Called as `train(model, x, y)` with the generators seeded. It trains in place, and
            may return a score.
        probe: The data to analyse, in the same form as `data`. By default the training data.
        n_jobs: How many cores to use, each for one run at a time; -1 is all, -2 all but one. By
            default the runs take turns, and all cores go to their analyses, unless a
            `joblib.parallel_config` says otherwise.
        **options: Go to `analyze`, such as `layers` and `maxdim`.
    """
    if isinstance(make_model, nn.Module) or not callable(make_model):
        raise TypeError("make_model must be a function or class that makes a new, untrained model")
    factories = _by_name(activations)
    seeds = _as_seeds(seeds)
    processes = n_jobs or get_active_backend()[1] or 1
    each: Options = {**options, "n_jobs": n_jobs if processes == 1 else 1}
    run = partial(_run, make_model, data, probe, train, each)
    jobs = [(name, factory, seed) for name, factory in factories.items() for seed in seeds]
    results = iter(run_all(run, jobs, processes, "training", processes=True))
    found = {name: [next(results) for _ in seeds] for name in factories}
    reports = {name: [report for report, _ in own] for name, own in found.items()}
    scores = {name: [score for _, score in own] for name, own in found.items()}
    return Study(reports, pd.DataFrame(scores, pd.Index(seeds, name="seed")), compare(reports))


def _by_name(
    activations: Mapping[str, Activation] | Iterable[Activation],
) -> dict[str, Callable[[], nn.Module]]:
    if isinstance(activations, Mapping):
        named = [(str(name), each) for name, each in activations.items()]
    else:
        named = [(getattr(each, "__name__", type(each).__name__), each) for each in activations]
    if not named or len(dict(named)) < len(named):
        raise ValueError(
            "activations need distinct names, as in {'relu': nn.ReLU, 'tanh': nn.Tanh}; got "
            f"{[name for name, _ in named]}"
        )
    return {name: as_factory(each) for name, each in named}


def _as_seeds(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(checks.whole_number("seeds", seeds, 1)))
    listed = [checks.whole_number("a seed", seed, 0, 2**32 - 1) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must be distinct, and at least one; got {listed}")
    return listed


def _run(
    make_model: Callable[..., nn.Module],
    data: Data,
    probe: Data | None,
    train: Train,
    options: Options,
    name: str,
    activation: Callable[[], nn.Module],
    seed: int,
) -> tuple[Report, float]:
    try:
        with _seeded(seed):
            x, y = _draw(data, seed)
            samples = copy.deepcopy((x, y)) if probe is None else _draw(probe, seed)
            model = _build(make_model, activation)
            analysis = Analysis(model, *samples, **options)  # refuses bad options before training
            score = train(model, x, y)
            if isinstance(score, nn.Module) and score is not model:
                raise TypeError("train returned another model; it must train its model in place")
            layers = analysis.capture()
        report = analysis.report(layers)
    except Exception as error:
        error.add_note(f"This was the run of {name!r} with seed {seed}.")
        raise
    score = score.item() if isinstance(score, torch.Tensor) and score.numel() == 1 else score
    return report, float(score) if isinstance(score, Real) else math.nan


def _draw(data: Data, seed: int) -> tuple[Any, Any]:
    """A run's own copy, so that neither training in place nor a loader's generator carries over."""
    pair = data(seed) if callable(data) else copy.deepcopy(data)
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError("data must be a pair (x, y), or a function from the seed to such a pair")
    return pair[0], pair[1]


def _build(make_model: Callable[..., nn.Module], activation: Callable[[], nn.Module]) -> nn.Module:
    parameters = inspect.signature(make_model).parameters
    if "activation" in parameters:
        return make_model(activation=activation)
    if any(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters.values()):
        return make_model(activation)
    return swap_activation(make_model(), activation)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed every global generator, and use one thread: rounding depends on how sums are split."""
    devices = [
        torch.device(kind, index)
        for kind in ("cuda", "mps", "xpu")
        for index in range(torch.get_device_module(kind).device_count())
    ]
    with exclusively(), random_state_kept(devices=devices):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
