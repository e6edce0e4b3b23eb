"""Dimensions above 2 and other coefficient fields, through gudhi and ripser.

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

from bettilens.geometry.graphs import Graph, check_edges
from bettilens.persistence import worker

MAX_EDGES = 2_000_000
_SHORT_JOB = 3e7  # an estimate of the simplices in a job that takes well under a second

# By the id of the process that started them: a fork inherits their pipes, and must not use them.
_idle: defaultdict[int, list[subprocess.Popen[bytes]]] = defaultdict(list)


def library_bars(graph: Graph, first: int, last: int, coeff: int = 2) -> list[np.ndarray]:
    """The bars of a graph's flag filtration in dimensions `first` to `last`, from 1 up."""
    check_edges(len(graph.u), MAX_EDGES)
    if len(graph.u) == 0:
        return [np.empty((0, 2)) for _ in range(first, last + 1)]
    sizes = np.array([graph.n, first, last, coeff])
    job = {"u": graph.u, "v": graph.v, "lengths": graph.lengths, "sizes": sizes}
    work = np.sum(graph.degrees.astype(float) ** (last + 1))
    return worker.solve(job) if work <= _SHORT_JOB else _ask(job)


def _ask(job: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Solve a job in another process."""
    process = _take_worker()
    assert process.stdin
    assert process.stdout
    try:
        worker.send(process.stdin, job)
        if (reply := worker.receive(process.stdout)) is None:
            raise MemoryError(
                "the process for this barcode died, most likely out of memory; use fewer points"
            )
    except BaseException:
        _end(process)
        raise
    _idle[os.getpid()].append(process)
    return list(reply.values())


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
    return process


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


@atexit.register
def _end_all() -> None:
    while _idle[os.getpid()]:
        _end(_idle[os.getpid()].pop())
