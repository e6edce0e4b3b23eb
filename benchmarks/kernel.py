"""Exact H0 and H1 beside ripser, gudhi, giotto-ph and redzed-tda: time, memory and agreement.

    python benchmarks/kernel.py [--mnist mnist.npz] [--sizes 200 1000 3000 10000] [--out FILE]

Every run is a forked process, so this needs Linux. It needs the extras `peers` and `transformers`.
"""

import argparse
import ctypes
import multiprocessing
import re
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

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


def ours(data, square, n_jobs=None):
    return bl.barcode(data, metric="precomputed" if square else "euclidean", n_jobs=n_jobs).bars


def ours_on_one_core(data, square):
    return ours(data, square, 1)


def redzed(data, square):
    # It takes only distances. Of the two ways that it documents, this needs the least memory.
    return redzed_tda.rips(data if square else pdist(data), maxdim=1)


def giotto(data, square, collapse):
    metric = "precomputed" if square else "euclidean"
    return ripser_parallel(data, metric=metric, collapse_edges=collapse, n_threads=cpu_count())[
        "dgms"
    ]


def gudhi(data, square, collapses):
    kind = "full distance matrix" if square else "point cloud"
    engine = RipsPersistence(
        [0, 1], input_type=kind, num_collapses=collapses, homology_coeff_field=2
    )
    return engine.fit_transform([data])[0]


OURS = {"ours": ours, "ours, 1 core": ours_on_one_core}
PEERS = {
    "redzed-tda": redzed,
    "ripser": lambda data, square: ripser(data, distance_matrix=square)["dgms"],
    "giotto-ph": lambda data, square: giotto(data, square, False),
    "giotto-ph, collapse": lambda data, square: giotto(data, square, True),
    "gudhi": lambda data, square: gudhi(data, square, 0),
    "gudhi, collapse": lambda data, square: gudhi(data, square, 1),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def child(engine, data, square, pipe):
    engine(data[:30, :30] if square else data[:30], square)  # map the code in before measuring
    if engine is ours_on_one_core:
        threadpool_limits(1)
        time.sleep(0.3)  # that call starts BLAS's threads, which spin for a while
    ctypes.CDLL(None).malloc_trim(0)  # or freed memory from the parent would hide what is taken
    Path("/proc/self/clear_refs").write_text("5")
    before, spent = megabytes("VmRSS"), 0.0
    for run in range(5):
        start = time.perf_counter()
        bars = engine(data, square)
        seconds = time.perf_counter() - start
        pipe.send((seconds, megabytes("VmHWM") - before, [np.asarray(each) for each in bars]))
        # A first run can pay for memory that the system has never touched, so it is repeated.
        if (spent := spent + seconds) > (0.2 if run else 3):
            break
    pipe.send(None)


def measure(engine, data, square, limit):
    """The best time of up to five runs, the first run's peak memory, and the bars; or None."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(
        target=child, args=(engine, data, square, sender)
    )
    process.start()
    runs = []
    while receiver.poll(limit) and (run := receiver.recv()):
        runs.append(run)
    process.kill()
    process.join()
    return (min(run[0] for run in runs), *runs[0][1:]) if runs else None


def agree(a, b):
    """Whether two barcodes have the same Betti curves, up to the float32 of some peers."""
    slack = 1e-4 * np.median(a[0][1:, 1])
    for bars, others in zip(a, b, strict=True):
        scales = np.linspace(0, 1.1 * np.r_[a[0][1:, 1], a[1][:, 1]].max(), 2000)[1:, None]
        for first, second in ((bars, others), (others, bars)):
            inner = ((first[:, 0] + slack < scales) & (scales < first[:, 1] - slack)).sum(axis=1)
            if (inner > ((second[:, 0] <= scales) & (scales < second[:, 1])).sum(axis=1)).any():
                return False
    return True


def compare(name, points, sizes, limit):
    for square in (False, True):
        slow = set()
        for n in sizes:
            data = np.array(points[:n], np.float64)
            data = squareform(euclidean(data).values) if square else data
            found = {key: measure(engine, data, square, 120) for key, engine in OURS.items()}
            best = limit
            for key, engine in PEERS.items():
                # A peer is timed for as long as it could be the fastest, and ripser for longer.
                patience = max(best, 0.3, limit / 2 if key == "ripser" and n <= 1000 else 0)
                found[key] = None if key in slow else measure(engine, data, square, patience)
                best = min(best, found[key][0]) if found[key] else best
                if not found[key] or (n >= 1000 and found[key][0] > 4 * best):
                    slow.add(key)
            fastest = min(PEERS, key=lambda key: found[key][0] if found[key] else np.inf)
            row = {"cloud": name, "n": n, "from": "distances" if square else "points"}
            row |= {key: result[0] if result else np.nan for key, result in found.items()}
            # If no peer finished, `best` is the limit, and the speed-ups are lower bounds.
            row |= {
                "fastest": fastest if found[fastest] else "none",
                "speed-up": best / row["ours"],
            }
            row |= {
                "on 1 core": best / row["ours, 1 core"],
                "vs ripser": row["ripser"] / row["ours"],
            }
            row |= {
                "MB": found["ours"][1],
                "peer MB": found[fastest][1] if found[fastest] else np.nan,
            }
            row["agree"] = all(agree(found["ours"][2], r[2]) for r in found.values() if r)
            texts = (
                f"{value:.3g}" if isinstance(value, float) else value for value in row.values()
            )
            print(*texts, sep=" | ", flush=True)
            yield row


def all_clouds(mnist):
    import clouds

    every = [*clouds.demo_layers(), *clouds.synthetic(), *clouds.transformer_layer()]
    return every + (list(clouds.cnn_layers(mnist)) if mnist else [])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mnist", help="an .npz of images x and labels y, for the CNN's layers")
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 1000, 3000, 10_000])
    parser.add_argument("--limit", type=float, default=600, help="seconds for a peer")
    parser.add_argument("--out", help="a CSV file for every measurement")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", module="ripser")  # it takes wide clouds for transposed ones

    # torch's thread pools do not survive a fork, so it stays out of this process.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        every = pool.submit(all_clouds, args.mnist).result()
    for _, points in every:
        ours(points[:500].astype(np.float64), False)
    ours(squareform(pdist(every[0][1][:500])), True)

    table = pd.DataFrame(row for cloud in every for row in compare(*cloud, args.sizes, args.limit))
    if args.out:
        table.to_csv(args.out, index=False)
    large = table[table.n >= 1000]
    for source, part in table.groupby("from"):
        print(f"\nTimes faster than the fastest peer, from {source}:")
        print(part.pivot_table(["speed-up", "on 1 core"], "cloud", "n").round(1).to_string())
    print(
        f"\nMedian: {table['speed-up'].median():.1f}; on one core {table['on 1 core'].median():.1f}"
    )
    print(
        f"Least from 1,000 points: {large['speed-up'].min():.1f}; "
        f"on one core {large['on 1 core'].min():.1f}"
    )
    print("Against ripser on loops, where it finished:")
    print(
        large[large.cloud.str.startswith("loop")]
        .groupby("cloud")["vs ripser"]
        .min()
        .round()
        .to_string()
    )
    share = large.MB / large["peer MB"]
    print(
        "Memory over the fastest peer's, from 1,000 points: "
        f"median {share.median():.2f}, most {share.max():.2f}"
    )
    print(f"Barcodes agree: {table.agree.sum()} of {len(table)}")


if __name__ == "__main__":
    main()
