"""Run an experiment's jobs in parallel, and keep each result so that a rerun resumes."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import safetensors.numpy
import torch

from bettilens import __version__
from bettilens._util.errors import unknown_name
from bettilens._util.files import atomic_write
from bettilens._util.parallel import run_all

Arrays = dict[str, np.ndarray]
Job = dict[str, Any]


@dataclass(frozen=True)
class Workspace:
    """The folder that takes an experiment's tables, figures and finished jobs.

    Attributes:
        folder: Where everything goes. Finished jobs are kept under `cache/`.
        n_jobs: How many cores to use, as in `analyze`.
    """

    folder: Path
    n_jobs: int | None = None

    def run(
        self,
        stage: str,
        function: Callable[..., Arrays],
        jobs: Sequence[Job],
        inputs: Sequence[Arrays] | None = None,
    ) -> list[Arrays]:
        """`function(**job)` for each job, in order, computing only those not already on disk.

        Args:
            stage: Name of the progress bar, and of the folder under `cache/`.
            function: Computes one job.
            jobs: Keyword arguments, of plain values.
            inputs: For each job, arrays that `function` gets as its first argument. A result is
                reused only for the same arrays.
        """
        cache = self.folder / "cache" / stage
        cache.mkdir(parents=True, exist_ok=True)
        arguments = [()] * len(jobs) if inputs is None else [(arrays,) for arrays in inputs]
        # Not `joblib.Memory`: it would unpickle whatever a shared results folder holds.
        calls = [
            (cache / f"{joblib.hash((__version__, job, args))}.safetensors", args, job)
            for job, args in zip(jobs, arguments, strict=True)
        ]
        pending = [call for call in calls if not call[0].exists()]
        # Processes, since each job seeds torch's one generator.
        run_all(partial(_compute, function), pending, self.n_jobs, stage, processes=True)
        return [_load(path) for path, _, _ in calls]


def select(kind: str, wanted: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    """The names asked for, in their usual order; all of them by default."""
    for name in wanted or ():
        if name not in known:
            raise ValueError(unknown_name(kind, name, known))
    return [name for name in known if not wanted or name in wanted]


def derive_seed(*parts: str | int) -> int:
    """A seed that depends on `parts` alone, so that a run is the same whatever runs beside it."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:4])


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's CPU generator, and afterwards put it back as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def _compute(
    function: Callable[..., Arrays], path: Path, args: tuple[Arrays, ...], job: Job
) -> None:
    # Training amplifies rounding, and rounding depends on how sums are split between threads.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        result = function(*args, **job)
    finally:
        torch.set_num_threads(threads)
    with atomic_write(path) as file:
        file.write(safetensors.numpy.save({k: np.array(v, order="C") for k, v in result.items()}))


def _load(path: Path) -> Arrays:
    try:
        return safetensors.numpy.load(path.read_bytes())
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged ({error}); delete it and run again") from error
