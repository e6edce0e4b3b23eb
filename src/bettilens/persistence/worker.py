"""The jobs that gudhi and ripser do for us. Run as a script, it serves them over its pipes."""

import io
import os
import sys
import time
from threading import Thread
from typing import IO

import numpy as np


def solve(job: dict[str, np.ndarray]) -> list[np.ndarray]:
    """The bars of a weighted graph in dimensions `first` to `last`, over the field of `coeff`."""
    from scipy.sparse import coo_matrix

    n, first, last, coeff = job["sizes"].tolist()
    # Both libraries round to float32, so they get the rank of each length instead.
    lengths, ranks = np.unique(job["lengths"], return_inverse=True)
    codes = (ranks + 0x3F000000).astype(np.int32).view(np.float32)
    graph = coo_matrix((codes, (job["u"], job["v"])), shape=(n, n))
    if coeff == 2:
        from gudhi.sklearn.rips_persistence import RipsPersistence

        engine = RipsPersistence(
            list(range(first, last + 1)),
            input_type="distance coo_matrix",
            homology_coeff_field=2,
            n_jobs=1,
        )
        diagrams = engine.fit_transform([graph])[0]
    else:
        from ripser import ripser

        diagrams = ripser(graph, maxdim=last, coeff=coeff, distance_matrix=True)["dgms"][first:]

    results = []
    for diagram in diagrams:
        bars = np.array(diagram, np.float64).reshape(-1, 2)
        coded = (bars > 0) & np.isfinite(bars)
        bars[coded] = lengths[bars[coded].astype(np.float32).view(np.int32) - 0x3F000000]
        results.append(bars)
    return results


def send(pipe: IO[bytes], arrays: dict[str, np.ndarray]) -> None:
    message = io.BytesIO()
    np.savez(message, **arrays)  # type: ignore[arg-type]
    pipe.write(message.tell().to_bytes(8, "little"))
    pipe.write(message.getbuffer())
    pipe.flush()


def receive(pipe: IO[bytes]) -> dict[str, np.ndarray] | None:
    """The next message, or None once the other side has gone."""
    size = int.from_bytes(pipe.read(8), "little")
    return dict(np.load(io.BytesIO(pipe.read(size)))) if size else None


def _follow_parent(parent: int) -> None:
    """End this process, even in the middle of a job, if the one that started it is killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    Thread(target=_follow_parent, args=(os.getppid(),), daemon=True).start()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    while (request := receive(sys.stdin.buffer)) is not None:
        send(replies, {str(i): bars for i, bars in enumerate(solve(request))})
