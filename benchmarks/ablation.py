"""What each rule and constant of the reading adds: the score with one taken out, or changed.

    python benchmarks/ablation.py [rules] [constants] [--random 200] [--only WORD]

Each line gives the change in the clouds that are right, confident, and confidently wrong.
"""

import argparse
import sys
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import shapes
from accuracy import score
from random_clouds import random_cloud

from bettilens.estimation import outliers

MOST_ROWS = 3000
FACTOR = 1.5
READING = "copies scales outliers coordinates view near_misses evidence parts reading"

# For each rule, what stands in for the code that applies it.
RULES = {
    "near copies": {"near_copies": lambda points: np.arange(len(points))},
    "discrete data": {"_is_scattered": lambda cloud: False},
    "small groups": {"small_groups": lambda lists, *_: np.full(*lists.near.shape)},
    "even curves": {"on_even_curve": lambda lists: False},
    "radii fall slowly": {"_spread": lambda *_: None},
    "edges across a curve": {"ALONG": 1e-9},
    "outliers": {"find_outliers": lambda lists, _: np.zeros(len(lists.near), bool)},
    "sparse parts are no outliers": {"find_outliers": outliers._sparser_than_nearby},
    "core view": {"background": lambda *_: None},
    "rescaled view": {"needs_rescaling": lambda given: False},
    "grids are not rescaled": {"is_grid": lambda view: False},
    "hollow directions": {"hollow_directions": lambda white: 0},
    "shaped directions": {"shaped_directions": lambda white: 0},
    "each neighbourhood is round": {"tangent_frames": lambda steps: steps},
    "hollow columns": {"hollow_columns": lambda points: np.empty((points.shape[1], 0))},
    "kinks are not stretched": {"FAINT": 0},
    "noise is dropped": {"without_noise": lambda points, _: np.eye(points.shape[1])},
    "crossings": {"crossing": lambda *_: 0},
    "doubt: another view disagrees": {"is_contested": lambda *_: False},
    "doubt: a disputed split": {"disputes": lambda _, labels: np.zeros(labels.max() + 1, bool)},
    "doubt: a resample disagrees": {"is_repeatable": lambda *_: True},
    "doubt: a crossing": {"has_crossing": lambda view: False},
    "doubt: a narrow hole": {"has_narrow_hole": lambda view: False},
    "doubt: a thin sample": {"is_too_thin": lambda *_: False},
}
CONSTANTS = [
    *("LEAP", "EVEN", "CHANCE", "CONTRAST", "SLOPE", "BACKGROUND", "THINNING", "ALONG"),
    *("WIDTH", "NARROW", "POINTS_PER_AXIS", "ROUNDS", "ROUGH", "FLOOR", "FAINT"),
    *("JOINED", "FILLED", "CLEAR", "HOLLOW", "COARSE", "SHELL", "EMPTIEST", "SURE_POINTS"),
    *("ACROSS", "BRIEF", "ASKEW"),
]
# These say how far a bar is from the scale of 2, or a spacing from 1, so that is what changes.
ORIGINS = {"JOINED": 2, "FILLED": 2, "CLEAR": 2, "EVEN": 1, "BRIEF": 1}


def holders(name):
    """The reading's modules that know this name."""
    modules = [module for key, module in sys.modules.items() if "bettilens.estimation." in key]
    own = [each for each in modules if each.__name__.split(".")[-1] in READING.split()]
    return [each for each in own if hasattr(each, name)]


def changed_constants():
    for name in CONSTANTS:
        value, origin = getattr(holders(name)[0], name), ORIGINS.get(name, 0)
        for factor in (1 / FACTOR, FACTOR):
            new = type(value)(origin + (value - origin) * factor)
            yield f"{name} {value:.3g} -> {new:.3g}", {name: new}


def even_rings():
    """Cut by Split, and with one quarter shrunk by a leaky ReLU."""
    for n in (120, 160, 200, 400, 1000):
        x = shapes.ring(shapes.even(n))
        yield f"split ring of {n}", x + 0.2 * np.sign(x), (4, 0)
        yield f"leaky ring of {n}", np.maximum(x, 0.01 * x), (1, 1)


def totals(clouds, changes):
    with ExitStack() as stack:
        for name, value in changes.items():
            for module in holders(name):
                stack.enter_context(patch.object(module, name, value))
        scores = [score(name, points, truth[:2]) for name, points, truth in clouds]
    return np.sum([(each.right, each.confident, each.fooled) for each in scores], axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", nargs="*", default=["rules", "constants"])
    parser.add_argument("--random", type=int, default=200, help="clouds behind random layers")
    parser.add_argument("--only", default="", help="just the lines with this word")
    args = parser.parse_args()

    clouds = [*shapes.development(0), *shapes.layer_like(0), *shapes.too_thin(0), *even_rings()]
    clouds += map(random_cloud, range(args.random))
    clouds = [cloud for cloud in clouds if len(cloud[1]) <= MOST_ROWS]
    base = totals(clouds, {})
    print("{} clouds: {} right, {} confident, {} confidently wrong".format(len(clouds), *base))
    variants = {f"without {rule}": new for rule, new in RULES.items() if "rules" in args.what}
    variants |= dict(changed_constants()) if "constants" in args.what else {}
    for title, changes in variants.items():
        if args.only in title:
            print("{:44}{:+4}{:+4}{:+4}".format(title, *totals(clouds, changes) - base), flush=True)


if __name__ == "__main__":
    main()
