"""`rtd` beside ripser on the doubled matrix, and how well `diff` finds rows that were moved.

python benchmarks/diffs.py speed [--rows 500] [--distilbert]
python benchmarks/diffs.py planted [--seeds 20]
"""

import argparse
import multiprocessing
import runpy
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
from ripser import ripser
from scipy.spatial.distance import pdist, squareform
from shapes import embed, even, ring
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

import bettilens as bl


def digit_layers(seed):
    """The two hidden layers of a network trained on scikit-learn's digits, and the labels."""
    x, y = load_digits(return_X_y=True)
    network = MLPClassifier((128, 64), learning_rate_init=0.01, tol=0.01, random_state=seed)
    network.fit(x := x / 16, y)
    pairs = zip(network.coefs_[:2], network.intercepts_, strict=False)
    return [x := np.maximum(x @ weights + bias, 0) for weights, bias in pairs], y


def distilbert(count):
    """Its six blocks before and after SST-2, as in examples/fine_tuning.py."""
    from transformers import AutoModel

    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "fine_tuning.py"))
    base, texts = example["BASE"], example["movie_reviews"](count)[0]
    tokens = example["batches"](texts, base)
    models = map(AutoModel.from_pretrained, (base, f"{base}-finetuned-sst-2-english"))
    return [bl.capture(m, tokens, layers="transformer.layer.?", pool="mean") for m in models]


def pairs(n, blocks):
    g = np.random.default_rng(0)
    first, second = (digit_layers(seed)[0] for seed in (0, 1))
    yield "real: digits, layer 1 of two seeds", first[0][:n], second[0][:n]
    yield "real: digits, layer 2 of two seeds", first[1][:n], second[1][:n]
    yield "real: digits, layer 2 and float16", first[1][:n], first[1][:n].astype(np.float16)
    for name in list(blocks[0])[1:] if blocks else []:
        yield f"real: DistilBERT {name}", *(side[name][:: 2000 // n][:n] for side in blocks)
    circle = ring(even(n // 5))
    rings = np.concatenate([radius * circle for radius in (1, 1.25, 0.75, 1.5, 0.5)])
    yield "ties: five even rings and one", rings, np.tile(circle, (5, 1))
    yield "ties: lattices", *g.integers(7, size=(2, n, 3))
    yield "ties: bits", (bits := g.random((n, 32)) < 0.5), bits ^ (g.random((n, 32)) < 0.1)
    yield "ties: twelve codes", *g.normal(size=(2, 12, 8))[:, g.integers(12, size=n)]


def run_ripser(a, b, limit, pipe):
    w, v = (d / np.quantile(d, 0.9) for d in map(squareform, (pdist(a), pdist(b))))
    doubled = [np.block([[0 * own, own], [own, np.minimum(w, v)]]) for own in (w, v)]
    signal.setitimer(signal.ITIMER_PROF, limit)  # ends this process after so much CPU time
    start = time.process_time()
    value = np.mean([np.diff(ripser(d, distance_matrix=True)["dgms"][1]).sum() for d in doubled])
    pipe.send((time.process_time() - start, value))


def by_ripser(a, b, limit):
    """Its seconds and its value, or the limit and NaN."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(
        target=run_ripser, args=(a, b, limit, sender)
    )
    process.start()
    process.join()
    return receiver.recv() if receiver.poll() else (limit, np.nan)


def speed(args):
    """In CPU time. Ours is timed from the points, and ripser from the finished matrices."""
    blocks = distilbert(2000) if args.distilbert else None
    for name, a, b in pairs(args.rows, blocks):
        times = []
        for _ in range(4):
            start = time.process_time()
            value = bl.rtd(a, b, rows=args.rows, n_jobs=1)
            times.append(time.process_time() - start)
        seconds, theirs = by_ripser(a, b, args.limit)
        ratio = f"{'over ' * bool(np.isnan(theirs))}{seconds / min(times):.0f}x"
        print(f"{name:40} {1000 * min(times):4.0f} ms {ratio:>10}   {value:.5f} {theirs:.5f}")
    if blocks:
        start = time.perf_counter()
        text = repr(bl.diff(*blocks)).splitlines()[0]
        print(f"diff of six blocks on 2,000 sentences: {time.perf_counter() - start:.1f} s. {text}")


def plant(seed, layers, y, noise, together):
    """Two noisy models, and in one layer 4% of the rows moved by the step between two classes."""
    g = np.random.default_rng(seed)
    rows = g.choice(np.flatnonzero(y == 0) if together else len(y), len(y) // 25, replace=False)
    goal = (y[rows] + (1 if together else g.integers(1, y.max() + 1, len(rows)))) % (y.max() + 1)
    chosen, after = g.integers(len(layers)), []
    for depth, x in enumerate(layers):
        centres = np.array([x[y == label].mean(axis=0) for label in range(y.max() + 1)])
        x = x + noise(depth) * (x - centres[y]).std(axis=0) * g.normal(size=x.shape)
        if depth == chosen:
            x[rows] += centres[goal] - centres[y[rows]]
        after.append(2 * embed(x, x.shape[1], g))
    return dict(enumerate(layers)), dict(enumerate(after)), str(chosen), rows


def planted(args):
    noises = {"none": lambda _: 0, "even": lambda _: 0.3, "rising": lambda depth: 0.04 * depth}
    digits = [digit_layers(seed) for seed in range(6)]
    records = []
    for seed in range(args.seeds):
        g = np.random.default_rng(1000 + seed)
        y, sample = g.integers(5, size=500), g.choice(1797, 500, replace=False)
        blobs = [g.normal(size=(500, 64)) + g.normal(size=(5, 64))[y] for _ in range(12)]
        real = [x[sample] for layers, _ in digits for x in layers], digits[0][1][sample]
        for data, given in (("blobs", (blobs, y)), ("digits", real)):
            for kind, noise in noises.items():
                before, after, layer, rows = plant(seed, *given, noise, together=seed % 2)
                found = bl.diff(before, after)
                top, table = found.moved(layer).nlargest(len(rows)).index, found.table
                records.append(
                    {"data": data, "noise": kind, "named": layer in found.changed}
                    | {"named alone": found.changed == [layer]}
                    | {"top RTD": table.rtd.idxmax() == layer}
                    | {"least NTS": table.nts.idxmin() == layer}
                    | {"least CKA": table.cka.idxmin() == layer}
                    | {"top rows, %": 100 * top.isin(rows).mean() / args.seeds}
                )
    print(pd.DataFrame(records).groupby(["data", "noise"], sort=False).sum().round().to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["speed", "planted"])
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--limit", type=float, default=4, help="seconds for ripser")
    parser.add_argument("--distilbert", action="store_true", help="needs movie-reviews; minutes")
    parser.add_argument("--seeds", type=int, default=20)
    args = parser.parse_args()
    {"speed": speed, "planted": planted}[args.what](args)


if __name__ == "__main__":
    main()
