"""How often `find_circles` finds a circle where there is none, and every circle where there are.

python benchmarks/circles.py [--misses] [--clouds 100] [--seed 0] [--only arc helix] [--verbose]
"""

import argparse

import numpy as np
from circle_clouds import WITH_CIRCLES, WITHOUT_CIRCLES, agreement, log_uniform

from bettilens import find_circles


def false_circles(make, rng):
    points = make(rng, round(log_uniform(rng, 7, 2000)))
    circles = find_circles(points)
    return bool(circles), f"{points.shape} {circles}"


def missed_circles(make, rng):
    points, truths = make(rng, round(log_uniform(rng, *WITH_CIRCLES[make])))
    circles = find_circles(points)
    best = [max((agreement(c.angles, t) for c in circles), default=0.0) for t in truths]
    least = 0.85 if make.__name__ in ("with_outliers", "warped") else 0.95
    return min(best) < least, f"{points.shape} {np.round(best, 2)} of {len(circles)} found"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clouds", type=int, default=100, help="of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="*", help="kinds of cloud")
    parser.add_argument("--misses", action="store_true", help="use the clouds that have circles")
    parser.add_argument("--verbose", action="store_true", help="list each wrong answer")
    args = parser.parse_args()

    judge = missed_circles if args.misses else false_circles
    makers = WITH_CIRCLES if args.misses else WITHOUT_CIRCLES
    makers = [make for make in makers if not args.only or make.__name__ in args.only]
    print("Clouds in which a circle was", "missed" if args.misses else "wrongly found")
    total = 0
    for make in makers:
        seeds = [[args.seed, i, *make.__name__.encode()] for i in range(args.clouds)]
        results = [judge(make, np.random.default_rng(seed)) for seed in seeds]
        wrong = [f"      {i}: {text}" for i, (failed, text) in enumerate(results) if failed]
        print(f"  {make.__name__:18}{len(wrong):4} of {args.clouds}", flush=True)
        print(*(f"{line}\n" for line in wrong if args.verbose), sep="", end="")
        total += len(wrong)
    print(f"  {'all':18}{total:4} of {args.clouds * len(makers)}")


if __name__ == "__main__":
    main()
