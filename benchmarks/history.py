"""Does the thousandth check of a `Monitor(path=)` cost more than the first?

python benchmarks/history.py [--checks 1000]
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
import torch
from torch import nn

import bettilens as bl

WINDOW = 25  # checks at each end, of which the median is taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--checks", type=int, default=1000)
    checks = parser.parse_args().checks
    torch.manual_seed(0)
    # A small report, so that any growth in the cost of saving shows.
    x, y = bl.datasets.make_circles(200, rng=0)
    model, process, costs = nn.Sequential(nn.Linear(2, 4)), psutil.Process(), []

    def spent() -> torch.Tensor:
        written = process.io_counters().write_chars  # Linux counts these
        return torch.tensor([time.perf_counter(), time.process_time(), written], dtype=float)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "history.npz")
        monitor = bl.Monitor(model, x, y, every_n_steps=10, path=path, n_jobs=1)
        for _ in range(checks):
            before = spent()
            for _ in range(10):
                monitor.step(loss=1.0)
            costs.append((spent() - before).tolist())
        assert len(bl.load(path)) == checks + 1
        print(f"{checks:,} checks wrote a file of {path.stat().st_size:,} bytes")
    for name, values in zip(
        ("seconds", "CPU seconds", "bytes"), zip(*costs, strict=True), strict=True
    ):
        first, last = median(values[:WINDOW]), median(values[-WINDOW:])
        print(f"{name}: first {first:.5g}, last {last:.5g}, ratio {last / first:.2f}")


if __name__ == "__main__":
    main()
