"""The one parallel loop, and its two uses: separate jobs, and the rows of one matrix."""

import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from operator import call
from threading import Lock
from typing import Any, Literal, TypeVar

from joblib import Parallel, cpu_count, delayed
from joblib.parallel import MultiprocessingBackend, get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Result = TypeVar("Result")
Runner = Callable[..., list[Any]]

_CELLS_PER_PART = 1 << 21  # enough work to be worth handing to a thread
_cores = cache(cpu_count)


def core_count(n_jobs: int | None) -> int:
    """How many of this machine's cores `n_jobs` stands for.

    As in joblib, -1 is all and -2 all but one. None is all, unless a `joblib.parallel_config`
    says otherwise.
    """
    n_jobs = _resolved(n_jobs)
    return n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)


def _resolved(n_jobs: int | None) -> int:
    if n_jobs is None:
        return get_active_backend()[1] or -1
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(
            f"n_jobs must be a number of cores, -1 for all or -2 for all but one; got {n_jobs!r}"
        )
    return int(n_jobs)


@contextmanager
def _loop(
    n_jobs: int, on: Literal["threads", "processes", "shared memory"]
) -> Iterator[Callable[[Iterable[Callable[[], Any]]], Iterable[Any]]]:
    """Gives a function that makes calls, and yields their results in order.

    Threads and processes are preferences, which a `joblib.parallel_config` overrides.
    """
    if n_jobs == 1:
        yield lambda calls: (each() for each in calls)  # unlike `map`, this hears Ctrl-C
    elif on == "shared memory":  # these calls take a millisecond, and joblib polls every ten
        with ThreadPoolExecutor(n_jobs) as pool:
            yield partial(pool.map, call)
    else:
        backend, options = get_active_backend(prefer=on)[0], {"return_as": "generator"}
        if isinstance(backend, MultiprocessingBackend):
            # Its forks can hang in torch's threads, and it takes no lambda. loky's processes do.
            options["backend"] = "loky"
        elif not backend.supports_return_generator:
            options["return_as"] = "list"
        parallel = Parallel(n_jobs, prefer=on, **options)
        yield lambda calls: parallel(delayed(call)(each) for each in calls)


def run_all(
    function: Callable[..., Result],
    jobs: Iterable[tuple[Any, ...]],
    n_jobs: int | None = None,
    description: str | None = None,
    total: int | None = None,
    *,
    processes: bool = False,
) -> list[Result]:
    """`function(*job)` for each job, in order, on threads or else on `processes`.

    A terminal shows a progress bar with the `description` once the loop proves slow. Jobs from a
    generator are made only as they are needed; `total` says how many it has.
    """
    n_jobs, total = _resolved(n_jobs), len(jobs) if isinstance(jobs, Sized) else total
    on: Literal["processes", "threads"] = "processes" if processes else "threads"
    hidden = None if description else True
    with _one_blas_thread(), _loop(1 if total == 1 else n_jobs, on) as loop:
        # joblib scatters bare arrays to Dask's workers, and they are lost if one dies. Inside
        # a partial they stay with the task, which can then be run again.
        results = loop(partial(_run, partial(function, *job)) for job in jobs)
        return list(tqdm(results, description, total, False, disable=hidden, delay=2))


@contextmanager
def row_runner(n: int, threads: int) -> Iterator[Runner]:
    """Gives `run(kernel, *arguments)`, which lists `kernel(*arguments, first, stop)` for each part
    of the rows of an n by n matrix. Ctrl-C is heard between parts.

    Each `first` is a multiple of 64.
    """
    firsts = range(0, n, _CELLS_PER_PART // n + 63 & -64)
    parts = list(zip(firsts, [*firsts[1:], n], strict=True))
    with _loop(1 if n * n < 2 * _CELLS_PER_PART else threads, "shared memory") as loop:
        yield lambda kernel, *given: list(loop([partial(kernel, *given, *part) for part in parts]))


def _run(job: Callable[[], Result]) -> Result:
    with _one_blas_thread():
        return job()


_lock, _limit, _users = Lock(), ExitStack(), 0
if hasattr(os, "register_at_fork"):  # or a fork could inherit the lock while a thread holds it
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Keeps jobs from oversubscribing cores, and rounding the same however they are spread.

    The limit holds for the whole process, so the last thread to leave lifts it.
    """
    global _users
    with _lock:
        if _users == 0:
            _limit.enter_context(_blas().limit(limits=1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _limit.close()
