"""Exact barcodes beside ripser, gudhi, giotto-ph and redzed-tda: time, memory and agreement.

    python benchmarks/kernel.py [--mnist mnist.npz] [--maxdim 2] [--sizes 200 1000] [--out FILE]

Every run is a forked process, so this needs Linux. It needs the extras `peers` and `transformers`.
"""

import argparse
import ctypes
import multiprocessing
import re
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import redzed_tda
from gph import ripser_parallel
from gudhi.sklearn.rips_persistence import RipsPersistence
from joblib import cpu_count
from ripser import ripser
from scipy.spatial.distance import pdist, squareform
from threadpoolctl import threadpool_limits

import bettilens as bl
from bettilens.geometry.distances import euclidean


class Case(NamedTuple):
    data: np.ndarray
    square: bool
    maxdim: int

    @classmethod
    def of(cls, points, square, maxdim):
        points = np.array(points, np.float64)
        return cls(squareform(euclidean(points).values) if square else points, square, maxdim)

    @property
    def metric(self):
        return "precomputed" if self.square else "euclidean"


class Result(NamedTuple):
    """For a run that was stopped, there are no bars, and time and memory are lower bounds."""

    seconds: float
    megabytes: float
    bars: list[np.ndarray] | None


def ours(case, n_jobs=None):
    return bl.barcode(case.data, case.maxdim, metric=case.metric, n_jobs=n_jobs).bars


def ours_on_one_core(case):
    return ours(case, 1)


def redzed(case):
    # It takes only distances. Of the two ways that it documents, this needs the least memory.
    return redzed_tda.rips(case.data if case.square else pdist(case.data), maxdim=case.maxdim)


def giotto(case, collapse):
    options = {"metric": case.metric, "collapse_edges": collapse, "n_threads": cpu_count()}
    return ripser_parallel(case.data, case.maxdim, **options)["dgms"]


def gudhi(case, collapses):
    kind = "full distance matrix" if case.square else "point cloud"
    options = {"input_type": kind, "num_collapses": collapses, "homology_coeff_field": 2}
    return RipsPersistence(list(range(case.maxdim + 1)), **options).fit_transform([case.data])[0]


OURS = {"ours": ours, "ours, 1 core": ours_on_one_core}
PEERS = {
    "redzed-tda": redzed,
    "gudhi, collapse": partial(gudhi, collapses=1),
    "giotto-ph, collapse": partial(giotto, collapse=True),
    "giotto-ph": partial(giotto, collapse=False),
    "gudhi": partial(gudhi, collapses=0),
    "ripser": lambda case: ripser(case.data, case.maxdim, distance_matrix=case.square)["dgms"],
}
SIZES = {1: [200, 1000, 3000, 10_000], 2: [300, 700, 1500]}
LIMITS = {1: 600, 2: 60}  # seconds for a peer


def megabytes(field, process="self"):
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024


def child(engine, case, pipe):
    few = case.data[:30, :30] if case.square else case.data[:30]
    engine(case._replace(data=few))  # map the code in before measuring
    if engine is ours_on_one_core:
        threadpool_limits(1)
        time.sleep(0.3)  # that call starts BLAS's threads, which spin for a while
    ctypes.CDLL(None).malloc_trim(0)  # or freed memory from the parent would hide what is taken
    Path("/proc/self/clear_refs").write_text("5")
    before, spent = megabytes("VmRSS"), 0.0
    pipe.send(before)
    for run in range(5):
        start = time.perf_counter()
        bars = engine(case)
        seconds = time.perf_counter() - start
        pipe.send((seconds, megabytes("VmHWM") - before, [np.asarray(each) for each in bars]))
        # A first run can pay for memory that the system has never touched, so it is repeated.
        if (spent := spent + seconds) > (0.2 if run else 3):
            break
    pipe.send(None)


def measure(engine, case, limit):
    """The best time of up to five runs, the first run's peak memory, and the bars."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child, args=(engine, case, sender))
    process.start()
    sender.close()
    before, runs = receiver.recv(), []
    with suppress(EOFError):  # the system killed it for its memory
        while receiver.poll(limit) and (run := receiver.recv()):
            runs.append(run)
    peak = megabytes("VmHWM", process.pid) - before if not runs and process.is_alive() else np.nan
    process.kill()
    process.join()
    return Result(min(run[0] for run in runs), *runs[0][1:]) if runs else Result(limit, peak, None)


def agree(a, b):
    """Whether two barcodes have the same Betti curves, up to the float32 of some peers."""
    slack = 1e-4 * np.median(a[0][1:, 1])
    scales = np.linspace(0, 1.1 * np.concatenate(a)[1:, 1].max(), 2000)[1:, None]
    for bars, others in zip(a, b, strict=True):
        for first, second in ((bars, others), (others, bars)):
            inner = ((first[:, 0] + slack < scales) & (scales < first[:, 1] - slack)).sum(axis=1)
            if (inner > ((second[:, 0] <= scales) & (scales < second[:, 1])).sum(axis=1)).any():
                return False
    return True


def run_peers(case, limit, slow):
    """Each is timed for as long as it could be the fastest. Those in `slow` are left out, and
    those that cannot be the fastest on a larger cloud are added to it."""
    found, best, n = {}, limit, len(case.data)
    for key, engine in PEERS.items():
        if slow.get(key, 0) >= best:
            continue
        # ripser is the best known, so it gets longer where it can finish.
        extra = limit / 2 if key == "ripser" and case.maxdim == 1 and n <= 1000 else 0
        found[key] = result = measure(engine, case, max(best, 0.3, extra))
        best = min(best, result.seconds)
        # In H1 the peers keep their order as clouds grow. In H2 they do not.
        behind = not result.bars or (n >= 1000 and result.seconds > 4 * best)
        slow[key] = np.inf if behind and case.maxdim == 1 else result.seconds
    return found, best


def compare(name, points, square, args):
    slow = {}  # the least time that each peer needs from here on
    for n in args.sizes:
        case = Case.of(points[:n], square, args.maxdim)
        own = {key: measure(engine, case, 600) for key, engine in OURS.items()}
        result, one_core = own.values()
        peers, best = run_peers(case, min(args.limit, max(args.lead * result.seconds, 1)), slow)
        finished = {key: each for key, each in peers.items() if each.bars}
        fastest = min(finished, key=lambda key: finished[key].seconds, default="none")
        # If no peer finished, `best` is the limit, and the peers' figures are lower bounds.
        rivals = [finished[fastest]] if finished else peers.values()
        seconds = dict.fromkeys([*OURS, *PEERS], np.nan)
        seconds |= {key: each.seconds for key, each in (own | finished).items()}
        row = {"cloud": name, "n": n, "from": "distances" if square else "points", **seconds}
        row |= {
            "fastest": fastest,
            "speed-up": best / result.seconds,
            "on 1 core": best / one_core.seconds,
            "vs ripser": seconds["ripser"] / result.seconds,
            "MB": result.megabytes,
            "peer MB": min((each.megabytes for each in rivals), default=np.nan),
            "agree": all(agree(result.bars, each.bars) for each in [one_core, *finished.values()]),
        }
        texts = (f"{value:.3g}" if isinstance(value, float) else value for value in row.values())
        print(*texts, sep=" | ", flush=True)
        yield row


def all_clouds(mnist, maxdim):
    import clouds

    every = [*clouds.demo_layers(), *clouds.synthetic(), *clouds.transformer_layer()]
    every += clouds.cnn_layers(mnist) if mnist else []
    return every + (list(clouds.with_voids()) if maxdim == 2 else [])


def summarize(table, maxdim):
    for source, part in table.groupby("from"):
        print(f"\nTimes faster than the fastest peer, from {source}:")
        print(part.pivot_table(["speed-up", "on 1 core"], "cloud", "n").round(1).to_string())
    checked, ratios = table[table.fastest != "none"], ["speed-up", "on 1 core"]
    print(
        f"\nNo peer finished in {len(table) - len(checked)} cases; their ratios are lower bounds."
    )
    print("Median: {:.1f}; on one core {:.1f}".format(*table[ratios].median()))
    for n, part in table.groupby("n"):
        share = (part.MB / part["peer MB"])[part.fastest != "none"]
        print(
            "At {:,} points: least {:.1f}; on one core {:.1f}.".format(n, *part[ratios].min()),
            f"Memory over the fastest peer's: median {share.median():.2f}, most {share.max():.2f}",
        )
    if maxdim == 1:
        loops = table[(table.n >= 1000) & table.cloud.str.startswith("loop")]
        print("Against ripser on loops from 1,000 points, where it finished:")
        print(loops.groupby("cloud")["vs ripser"].min().round().to_string())
    print(f"Barcodes agree: {checked.agree.sum()} of {len(checked)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mnist", help="an .npz of images x and labels y, for the CNN's layers")
    parser.add_argument("--maxdim", type=int, choices=SIZES, default=1)
    parser.add_argument("--sizes", type=int, nargs="+")
    parser.add_argument("--from", dest="source", choices=["points", "distances"])
    parser.add_argument("--limit", type=float, help="seconds for a peer")
    parser.add_argument(
        "--lead", type=float, default=np.inf, help="stop a peer at this many times our time, or 1 s"
    )
    parser.add_argument("--out", help="a CSV file for every measurement")
    args = parser.parse_args()
    args.sizes, args.limit = args.sizes or SIZES[args.maxdim], args.limit or LIMITS[args.maxdim]
    warnings.filterwarnings("ignore", module="ripser")  # it takes wide clouds for transposed ones

    # torch's thread pools do not survive a fork, so it stays out of this process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        every = pool.submit(all_clouds, args.mnist, args.maxdim).result()
    forms = [args.source == "distances"] if args.source else [False, True]
    for (_, points), square, n in product(every, forms, (100, 1000)):
        ours(Case.of(points[:n], square, args.maxdim))  # compile before forking

    cases = product(every, forms)
    table = pd.DataFrame(row for cloud, square in cases for row in compare(*cloud, square, args))
    if args.out:
        table.to_csv(args.out, index=False)
    summarize(table, args.maxdim)


if __name__ == "__main__":
    main()
