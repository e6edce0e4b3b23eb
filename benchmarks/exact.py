"""Score the Betti numbers of curves in trained networks against a slow, independent oracle.

python benchmarks/exact.py ORACLE.py [--networks 105] [--first 0]

The file must define `truth(model, polygons, tolerance)`, which gives (b0, b1) for each layer. A
layer counts where tolerances of 1e-9 and 1e-11 agree.
"""

import argparse
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
from joblib import Memory
from networks import CURVES, PIECEWISE_LINEAR, WIDTHS, shuffled, trained

import bettilens as bl


def case(oracle, seed):
    rng = np.random.default_rng(seed)
    data = list(CURVES)[seed % len(CURVES)]
    activation = list(PIECEWISE_LINEAR)[seed % len(PIECEWISE_LINEAR)]
    width, even = WIDTHS[seed % len(WIDTHS)], seed % 4 != 3
    classes = [[each.astype(np.float32) for each in own] for own in CURVES[data](rng, even)]
    x, y = shuffled(classes, rng)
    model, truth = trained(x, y, activation, width, seed), runpy.run_path(oracle)["truth"]
    answers = [[truth(model, own, tolerance) for tolerance in (1e-9, 1e-11)] for own in classes]
    return f"{seed}: {data}, {activation}, width {width}", model, x, y, answers


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("oracle")
    parser.add_argument("--networks", type=int, default=105)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the oracle's answers")
    args, counts = parser.parse_args(), Counter()
    for seed in range(args.first, args.first + args.networks):
        name, model, x, y, answers = Memory(args.cache, verbose=0).cache(case)(args.oracle, seed)
        report = bl.analyze(model, x, y)
        for label, (coarse, fine) in enumerate(answers):
            for layer in (layer for layer in report.layers[1:] if coarse[layer] == fine[layer]):
                shape, shown = report.shape(layer, label), report.barcode(layer, label).betti()
                counts.update(cells=1, right=shape.betti == fine[layer], shown=shown == fine[layer])
                counts[shape.certainty] += 1
                if shape.betti != fine[layer]:
                    print(f"{name}, layer {layer}, class {label}: {shape}, is {fine[layer]}")
    print(dict(counts))
