"""How often our Betti numbers are exactly right, beside published rules for reading a barcode.

    python benchmarks/accuracy.py [--seeds 10] [--rule-seeds 2] [--suite FILE.py]

A suite file defines `cases(seed)`, which yields a name, a cloud and its true Betti numbers.
"""

import argparse
import runpy
from collections import Counter

import numpy as np
import shapes

import bettilens as bl
from bettilens._util.parallel import run_all

RULE_POINTS = 2000  # the rules need an exact barcode, so larger clouds are sampled for them


def widest_gap(lives):
    """The number of lifetimes above the widest gap between them, zero being the last."""
    lives = np.r_[np.sort(lives)[::-1], 0]
    return int(np.argmax(-np.diff(lives))) + 1 if len(lives) > 1 else 0


def by_rules(points):
    points = np.random.default_rng(0).permutation(points)[:RULE_POINTS]
    bars = bl.barcode(points, n_jobs=1)
    diameter = 2 * np.linalg.norm(points - points.mean(axis=0), axis=1).max()
    lives = [np.minimum(each[:, 1], diameter) - each[:, 0] for each in bars]
    return {
        "count every bar": tuple(map(len, bars)),
        "lifetime over 3% of the diameter": tuple(int((x >= 0.03 * diameter).sum()) for x in lives),
        "widest gap in lifetimes": tuple(map(widest_gap, lives)),
        "two hops among 14 neighbours": bl.betti(points, metric="geodesic"),
    }


def score(name, points, truth, with_rules):
    bars = bl.read(points, len(truth) - 1)
    rules = by_rules(points) if with_rules else {}
    right = {rule: found == truth[:2] for rule, found in rules.items()}
    return name, bars.betti() == truth, all(bars.confident), bars.label(), right


def score_suite(suite, seed, with_rules):
    return [score(*case, with_rules) for case in suite(seed)]


def summarise(title, results):
    right, sure = np.array([result[1:3] for result in results]).T
    print(f"\n{title}: {right.sum()} of {len(right)} right ({right.mean():.1%})")
    print(f"  confident: {sure.mean():.1%}; right when confident: {right[sure].mean():.2%}")
    ruled = [result[4] for result in results if result[4]]
    for rule in ruled[0] if ruled else []:
        print(f"  {rule}: {np.mean([each[rule] for each in ruled]):.0%} of {len(ruled)}")
    misses = Counter((name, label) for name, good, _, label, _ in results if not good)
    for (name, label), count in misses.items():
        print(f"  missed {count} x {name}: {label}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rule-seeds", type=int, default=2, help="seeds for the published rules")
    parser.add_argument("--hole-free", type=int, default=500)
    parser.add_argument("--suite", help="a Python file with another suite")
    args = parser.parse_args()

    suites = {"Held-out shapes": shapes.held_out, "Development shapes": shapes.development}
    if args.suite:
        suites[args.suite] = runpy.run_path(args.suite)["cases"]
    for title, suite in suites.items():
        jobs = [(suite, seed, seed < args.rule_seeds) for seed in range(args.seeds)]
        summarise(title, [result for part in run_all(score_suite, jobs) for result in part])
    jobs = [(index,) for index in range(args.hole_free)]
    summarise("Hole-free clouds", run_all(lambda i: score(*shapes.hole_free(i), i < 60), jobs))


if __name__ == "__main__":
    main()
