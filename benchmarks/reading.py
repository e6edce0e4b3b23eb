"""What reading one cloud costs, and a report of such clouds.

    python benchmarks/reading.py [OTHER/src]

With the source folder of another version, each time is also given as a multiple of that one's.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np
from reports import loops

import bettilens as bl


def through_a_network(x, y):
    g = np.random.default_rng(0)
    hidden = x @ g.uniform(-0.7, 0.7, (x.shape[1], 8)) + g.uniform(-0.7, 0.7, 8)
    active = np.maximum(hidden, 0)
    output = active @ g.uniform(-0.4, 0.4, (8, 2))
    return {"input": x, "linear": hidden, "relu": active, "output": output}, y


def wide_classes():
    g = np.random.default_rng(0)
    y = np.arange(2000) % 10
    x = g.normal(size=(2000, 24)) + 2 * np.eye(24)[y]
    return {f"relu{i}": np.maximum(x @ g.normal(size=(24, 256)), 0) for i in range(3)}, y


def best_of_three(work, *args, **options):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work(*args, **options)
        times.append(time.perf_counter() - start)
    return min(times)


def read_each(layers, y):
    return [bl.read(layer[y == label]) for layer in layers.values() for label in np.unique(y)]


def measure():
    cases = {
        "Circles": through_a_network(*bl.datasets.make_circles(rng=0)),
        "curves on a torus": through_a_network(*bl.datasets.make_curves_on_torus(rng=0)),
        "noisy loops": loops(1600, 6),
        "ten wide classes": wide_classes(),
    }
    times = {}
    for name, case in cases.items():
        times[f"{name}, readings"] = best_of_three(read_each, *case)
        times[f"{name}, report"] = best_of_three(bl.analyze_arrays, *case, n_jobs=1)
    return times


def main():
    if sys.argv[1:] == ["--json"]:
        print(json.dumps(measure()))
        return
    theirs = {}
    if sys.argv[1:]:
        command, path = [sys.executable, __file__, "--json"], {"PYTHONPATH": sys.argv[1]}
        theirs = json.loads(subprocess.check_output(command, env=os.environ | path))
    for name, seconds in measure().items():
        ratio = f", {seconds / theirs[name]:.2f} times the other's" if theirs else ""
        print(f"{name}: {seconds:.3f} s{ratio}")


if __name__ == "__main__":
    main()
