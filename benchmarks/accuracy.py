"""How often our Betti numbers are exactly right, beside published rules for reading a barcode.

    python benchmarks/accuracy.py [--seeds 10] [--rule-seeds 2] [--random 2000] [--suite FILE.py]

A suite file defines `cases(seed)`, which yields a name, a cloud and its true Betti numbers.
"""

import argparse
import runpy
from collections import Counter
from typing import NamedTuple

import numpy as np
import shapes
from random_clouds import random_cloud

import bettilens as bl
from bettilens._util.parallel import run_all

RULE_CLOUDS = 60  # of the hole-free ones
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


class Score(NamedTuple):
    name: str
    label: str
    right: bool  # in every number
    confident: bool  # in every number
    fooled: bool  # some number is wrong and confident
    rules: dict[str, bool]


def score(name, points, truth, with_rules=False):
    bars = bl.read(points, len(truth) - 1)
    wrong = np.not_equal(bars.betti(), truth)
    rules = by_rules(points) if with_rules else {}
    right = {rule: found == truth[:2] for rule, found in rules.items()}
    fooled = (wrong & bars.confident).any()
    return Score(name, bars.label(), not wrong.any(), all(bars.confident), fooled, right)


def score_suite(suite, seed, with_rules):
    return [score(*case, with_rules) for case in suite(seed)]


def summarise(title, scores):
    right, sure, fooled = np.array([(s.right, s.confident, s.fooled) for s in scores]).T
    print(f"\n{title}: {right.sum()} of {len(right)} right ({right.mean():.1%})")
    print(
        f"  confident: {sure.mean():.1%}; right when confident: {right[sure].sum()} of "
        f"{sure.sum()}; with a confident wrong number: {fooled.sum()}"
    )
    ruled = [each.rules for each in scores if each.rules]
    for rule in ruled[0] if ruled else []:
        print(f"  {rule}: {np.mean([each[rule] for each in ruled]):.0%} of {len(ruled)}")
    for (name, label), count in Counter(each[:2] for each in scores if each.fooled).items():
        print(f"  confidently wrong {count} x {name}: {label}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rule-seeds", type=int, default=2, help="seeds for the published rules")
    parser.add_argument("--hole-free", type=int, default=500)
    parser.add_argument("--random", type=int, default=2000, help="clouds behind random layers")
    parser.add_argument("--first", type=int, default=300_000, help="the seed of the first of those")
    parser.add_argument("--suite", help="a Python file with another suite")
    args = parser.parse_args()

    suites = {
        "Held-out shapes": shapes.held_out,
        "Development shapes": shapes.development,
        "Layer-like clouds": shapes.layer_like,
        "Samples that are too thin": shapes.too_thin,
    }
    if args.suite:
        suites[args.suite] = runpy.run_path(args.suite)["cases"]
    for title, suite in suites.items() if args.seeds else ():
        jobs = [(suite, seed, seed < args.rule_seeds) for seed in range(args.seeds)]
        summarise(title, [result for part in run_all(score_suite, jobs) for result in part])
    if args.hole_free:
        ruled = RULE_CLOUDS if args.rule_seeds else 0
        jobs = [(index,) for index in range(args.hole_free)]
        scores = run_all(lambda i: score(*shapes.hole_free(i), i < ruled), jobs)
        summarise("Hole-free clouds", scores)
    if args.random:
        jobs = [(args.first + index,) for index in range(args.random)]
        summarise("Behind random layers", run_all(lambda i: score(*random_cloud(i)), jobs))


if __name__ == "__main__":
    main()
