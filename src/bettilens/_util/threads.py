"""Compiled loops over the rows of a distance matrix, in parts: for threads, and for Ctrl-C."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

Runner = Callable[..., list[Any]]

_CELLS_PER_PART = 1 << 21  # enough work to be worth handing to a thread


@contextmanager
def row_runner(n: int, threads: int) -> Iterator[Runner]:
    """Gives `run(loop, *arguments)`, which lists `loop(*arguments, first, stop)` for each part.

    Each `first` is a multiple of 64.
    """
    firsts = range(0, n, _CELLS_PER_PART // n + 63 & -64)
    stops = [*firsts[1:], n]
    if threads == 1 or n * n < 2 * _CELLS_PER_PART:
        yield lambda loop, *given: list(map(partial(loop, *given), firsts, stops))
    else:
        with ThreadPoolExecutor(threads) as pool:
            yield lambda loop, *given: list(pool.map(partial(loop, *given), firsts, stops))
