"""Over seeds, do the demo's networks learn their task and show their mechanism?

python benchmarks/demo.py [--seeds 10] [--first 0]

The mechanism is a proven glue (ReLU) or cut (the Splits) that changes a class's Betti numbers at a
narrow layer. For tanh it is that neither narrow layer glues, cuts or changes any number.
"""

import argparse
import time
from itertools import product

import numpy as np

import bettilens as bl
from bettilens.experiments.demo_networks import ACTIVATIONS, DATASETS, NARROW, train_demo_network

KINDS = {"relu": "glue", "split": "cut", "parametric_split": "cut"}


def shows_mechanism(report: bl.Report, activation: str) -> bool:
    steps = [
        (
            report.betti(layer, label) != report.betti(report.sources[layer], label),
            report.transition(layer, label).kinds & {"glue", "cut"},
        )
        for layer, label in product(NARROW, report.classes)
    ]
    if activation not in KINDS:
        return not any(changed or kinds for changed, kinds in steps)
    return any(changed and KINDS[activation] in kinds for changed, kinds in steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    args = parser.parse_args()
    for dataset, activation in product(DATASETS, ACTIVATIONS):
        runs = []
        for seed in range(args.first, args.first + args.seeds):
            model, x, y, accuracy = train_demo_network(dataset, activation, seed)
            start = time.perf_counter()
            report = bl.analyze(model, x, y)
            runs.append(
                (accuracy, time.perf_counter() - start, shows_mechanism(report, activation))
            )
        accuracies, seconds, shown = np.array(runs).T
        learned = accuracies >= 0.95
        print(
            f"{dataset}, {activation}: of {args.seeds}, {learned.sum()} reach 95% (the least is "
            f"{accuracies.min():.1%}), {shown.sum():.0f} show the mechanism and "
            f"{shown[learned].sum():.0f} do both; a report takes {np.median(seconds):.2f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
