"""What ten times the rows, layers or classes cost, in CPU time on one core. The goal is 12x.

python benchmarks/scaling.py [analyze] [diff] [find_circles]
"""

import sys
import time
from functools import partial

import numpy as np
import torch
from shapes import angles, embed, jitter, ring
from threadpoolctl import threadpool_limits
from torch import nn

import bettilens as bl

WIDTH = 32


def blobs(rows, classes):
    """Classes of high local dimension, as real ones are."""
    g = np.random.default_rng(0)
    y = np.arange(rows) % classes
    return (g.normal(size=(rows, WIDTH)) + g.normal(size=(classes, WIDTH))[y]).astype("f4"), y


def loops(rows, classes):
    """A loop for each class, which the model's own steps are followed on."""
    g = np.random.default_rng(0)
    y = np.arange(rows) % classes
    places = np.c_[y % 8, y // 8] * 3
    return (jitter(ring(angles(rows, g)), 0.02, g) + places - places.mean(0)).astype("f4"), y


def network(inputs, layers, seed=0):
    torch.manual_seed(seed)
    model = nn.Sequential()
    for index in range(layers // 2):
        linear = nn.Linear(WIDTH if index else inputs, WIDTH)
        nn.init.orthogonal_(linear.weight, 1.1)
        model.extend([linear, nn.LeakyReLU(0.7)])
    return model


def analyze(data, rows, layers, classes):
    x, y = data(rows, classes)
    model = network(x.shape[1], layers)
    return lambda: str(bl.analyze(model, x, y, n_jobs=1))


def diff(data, rows, layers, classes):
    x, y = data(rows, classes)
    before, after = (bl.capture(network(x.shape[1], layers, seed), x) for seed in (0, 1))
    return lambda: str(bl.diff(before, after, y, n_jobs=1))


def on_a_ring(rows, classes):
    g = np.random.default_rng(0)
    y = np.arange(rows) % classes
    return jitter(embed(ring(2 * np.pi * y / classes), WIDTH, g), 0.05, g), y


def find_circles(data, rows, layers, classes):
    """It takes one layer, so several are as many calls. With no classes, the rows are searched."""
    x, y = data(rows, classes or rows // 2)
    return lambda: [bl.find_circles(x, y if classes else None) for _ in range(layers)]


def seconds(work):
    """The best of several runs, if they are short."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


# What is called, on what, its rows, layers and classes, and which of them grow.
CASES = [
    (analyze, loops, (500, 2, 2), "rows"),
    (analyze, loops, (3000, 2, 2), "rows"),
    (analyze, loops, (1000, 4, 2), "layers"),
    (analyze, loops, (600, 2, 2), "classes"),
    (analyze, blobs, (500, 2, 2), "rows"),
    (analyze, blobs, (5000, 2, 2), "rows"),
    (analyze, blobs, (1000, 4, 2), "layers"),
    (analyze, blobs, (1000, 2, 10), "classes"),
    (diff, blobs, (200, 2, 2), "rows"),
    (diff, blobs, (500, 2, 2), "rows"),
    (diff, blobs, (5000, 2, 2), "rows"),
    (diff, blobs, (1000, 2, 2), "layers"),
    (diff, blobs, (1000, 2, 10), "classes"),
    *(
        (find_circles, data, sizes, grown)
        for data in (on_a_ring, blobs)
        for sizes, grown in [
            ((200, 1, 0), "rows"),
            ((20_000, 1, 0), "rows"),
            ((20_000, 1, 12), "rows"),
            ((500, 1, 0), "layers"),
            ((240, 1, 12), "classes"),
            ((2000, 1, 100), "classes"),
        ]
    ),
]
# More classes come with as many rows each.
FACTORS = {"rows": (10, 1, 1), "layers": (1, 10, 1), "classes": (10, 1, 10)}


def main(names):
    print(f"{'':24}{'rows, layers, classes':>24}  ten times the")
    for call, data, sizes, grown in CASES:
        if names and call.__name__ not in names:
            continue
        prepare = partial(call, data)
        prepare(*sizes)()  # compiles and imports
        small = seconds(prepare(*sizes))
        large = seconds(prepare(*np.multiply(sizes, FACTORS[grown]).tolist()))
        print(
            f"{call.__name__:13}{data.__name__:11}{sizes!s:>24}  {grown:8}"
            f"{small:7.3f} s to {large:6.2f} s {large / small:5.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
