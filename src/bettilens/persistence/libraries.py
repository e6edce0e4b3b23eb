"""Voids and other coefficient fields, through gudhi and ripser.

Neither returns to Python until it is done, so Ctrl-C could not stop it. Long jobs therefore go to
a process that can be killed, and that is kept for the next job.
"""

import atexit
import os
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress

import numpy as np

from bettilens._util.parallel import interrupt_handlers
from bettilens.geometry.graphs import Graph, check_edges, components
from bettilens.persistence import worker

MAX_EDGES = 2_000_000
_SHORT_JOB = 3e7  # an estimate of the simplices in a job that takes well under a second
_LONG_JOB = 1e10  # and in one that takes over a second, even when most of them collapse

# By the id of the process that started them: a fork inherits their pipes, and must not use them.
_idle: defaultdict[int, list[subprocess.Popen[bytes]]] = defaultdict(list)
_busy: defaultdict[int, set[subprocess.Popen[bytes]]] = defaultdict(set)


def library_bars(graph: Graph, first: int, last: int, coeff: int = 2) -> list[np.ndarray]:
    """The bars of a graph's flag filtration in dimensions `first` to `last`, from 1 up."""
    check_edges(len(graph.u), MAX_EDGES)
    if len(graph.u) == 0:
        return [np.empty((0, 2)) for _ in range(first, last + 1)]

    def job(edges: np.ndarray | slice) -> dict[str, np.ndarray]:
        sizes = np.array([graph.n, first, last, coeff])
        return {
            "u": graph.u[edges],
            "v": graph.v[edges],
            "lengths": graph.lengths[edges],
            "sizes": sizes,
        }

    work = graph.degrees.astype(float) ** (last + 1)
    if work.sum() <= _SHORT_JOB:
        return worker.solve(job(slice(None)))
    # Components do not affect each other, so a very long job is halved if they allow it.
    component = components(graph.n, graph.u, graph.v)
    shares = np.bincount(component, work) / work.sum()
    early = (np.cumsum(shares) - shares / 2 < 0.5)[component[graph.u]]
    halved = work.sum() > _LONG_JOB and 0.25 < early.mean() < 0.75
    replies = _ask([job(early), job(~early)] if halved else [job(slice(None))])
    return [np.concatenate(bars) for bars in zip(*replies, strict=True)]


def _ask(jobs: list[dict[str, np.ndarray]]) -> list[list[np.ndarray]]:
    """Solve each job in a process of its own."""
    processes = [_take_worker() for _ in jobs]
    replies = []
    try:
        for process, job in zip(processes, jobs, strict=True):
            assert process.stdin
            worker.send(process.stdin, job)
        for process in processes:
            assert process.stdout
            if (reply := worker.receive(process.stdout)) is None:
                raise MemoryError(
                    "the process for H2 died, most likely out of memory; use fewer points"
                )
            replies.append(list(reply.values()))
    except BaseException:
        for process in processes:
            _end(process)
        raise
    finally:
        _busy[os.getpid()].difference_update(processes)
    _idle[os.getpid()].extend(processes)
    return replies


def _take_worker() -> subprocess.Popen[bytes]:
    try:
        while (process := _idle[os.getpid()].pop()).poll() is not None:
            _end(process)  # it was killed while it waited
    except IndexError:
        process = subprocess.Popen(
            [sys.executable, "-P", worker.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # the terminal's Ctrl-C is ours to pass on
        )
    _busy[os.getpid()].add(process)
    return process


def _interrupt() -> None:
    """Stop the jobs that any thread is waiting for."""
    for process in list(_busy[os.getpid()]):
        process.kill()


interrupt_handlers.append(_interrupt)


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


@atexit.register
def _end_all() -> None:
    _interrupt()
    while _idle[os.getpid()]:
        _end(_idle[os.getpid()].pop())
