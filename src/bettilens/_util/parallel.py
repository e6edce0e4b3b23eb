"""The one parallel loop. joblib picks the backend, so `parallel_config("dask")` moves it."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from threading import Lock
from typing import Any, TypeVar

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Result = TypeVar("Result")

# Called on Ctrl-C, to stop what jobs on other threads are waiting for.
interrupt_handlers: list[Callable[[], None]] = []


def run_all(
    function: Callable[..., Result],
    jobs: Iterable[tuple[Any, ...]],
    n_jobs: int | None = None,
    description: str | None = None,
    total: int | None = None,
) -> list[Result]:
    """`function(*job)` for each job, in order.

    Jobs run on threads, on every core, unless `n_jobs` or a `joblib.parallel_config` says
    otherwise. A terminal shows a progress bar with the `description` once the loop proves slow.
    Jobs from a generator are made only as they are needed; `total` says how many it has.
    """
    if n_jobs is None:
        n_jobs = get_active_backend()[1] or -1
    total = len(jobs) if isinstance(jobs, Sized) else total
    loop = Parallel(1 if total == 1 else n_jobs, prefer="threads", return_as="generator")
    hidden = None if description else True
    try:
        with _one_blas_thread():
            # joblib scatters bare arrays to Dask's workers, and they are lost if one dies. Inside
            # a partial they stay with the task, which can then be run again.
            results = loop(delayed(_run)(partial(function, *job)) for job in jobs)
            return list(tqdm(results, description, total, False, disable=hidden, delay=2))
    except KeyboardInterrupt:
        for interrupt in interrupt_handlers:
            interrupt()
        raise


def _run(job: Callable[[], Result]) -> Result:
    with _one_blas_thread():
        return job()


_lock, _limit, _users = Lock(), ExitStack(), 0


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
