"""Voids of surfaces behind random layers, against the hollows of a fine picture of their image.

python benchmarks/voids.py [--networks 60] [--first 0]
"""

import argparse
from collections import Counter

import numpy as np
import torch
from scipy import ndimage
from torch import nn

import bettilens as bl

SIDE, MESH = 150, 1400  # the most voxels along the picture, and points along the surface
LEAST_SHARE = 0.002  # of the picture's volume; a count that hangs on smaller hollows is left out


def surface(kind, a, b):
    """A sphere or a torus, from two numbers between 0 and 1 for each point."""
    a, b = 2 * np.pi * a, 2 * np.pi * b
    radius, height = (np.sin(b / 2), np.cos(b / 2)) if kind else (1 + np.cos(b) / 2, np.sin(b) / 2)
    return np.c_[radius * np.cos(a), radius * np.sin(a), height]


def network(seed):
    """From three dimensions to three, through a ReLU that may dent or flatten the surface."""
    torch.manual_seed(seed)
    width = (3, 4, 6)[seed % 3]
    first, last = nn.Linear(3, width), nn.Linear(width, 3)
    nn.init.orthogonal_(first.weight, (width / 3) ** 0.5)
    nn.init.normal_(first.bias, 0.1, 0.5)
    nn.init.orthogonal_(last.weight)
    return nn.Sequential(first, nn.ReLU(), last)


def hollows(points):
    """The volume of each enclosed region. By Alexander duality each is one void."""
    points = points - points.mean(axis=0)
    _, spreads, axes = np.linalg.svd(points[::97], full_matrices=False)
    if spreads[-1] < 1e-5 * spreads[0]:
        return np.empty(0)
    points = points @ axes.T
    mesh = points.reshape(MESH, MESH, 3)
    steps = sum(np.abs(np.diff(mesh, axis=axis)).max(axis=(0, 1)) for axis in (0, 1))
    voxel = np.maximum(np.ptp(points, axis=0) / SIDE, steps)  # or the picture would leak
    cells = 1 + ((points - points.min(axis=0)) / voxel).astype(int)
    empty = np.ones(cells.max(axis=0) + 2, bool)
    empty[*cells.T] = False
    return np.bincount(ndimage.label(empty)[0].ravel())[2:] / empty.size  # 1 is the outside


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--networks", type=int, default=60)
    parser.add_argument("--first", type=int, default=0)
    args, tally = parser.parse_args(), Counter()
    for seed in range(args.first, args.first + args.networks):
        model, kind, g = network(seed), seed % 2, np.random.default_rng(seed)
        a, b = g.random((2, 3000))
        x = surface(kind, a, np.arccos(1 - 2 * b) / np.pi if kind else b)
        report = bl.analyze(model, x, maxdim=2)
        grid = surface(kind, *np.reshape(np.meshgrid(*[np.linspace(0, 1, MESH)] * 2), (2, -1)))
        with torch.no_grad():
            volumes = hollows(model(torch.from_numpy(grid).float()).numpy())
        true = int((volumes > LEAST_SHARE).sum())
        if true != (volumes > LEAST_SHARE / 10).sum():
            tally["left out"] += 1
            continue
        shape, shown = report.shape("2"), report.barcode("2")
        for name, count, sure in (
            ("report.betti", shape.betti[2], shape.confident[2]),
            ("shown", shown.betti()[2], shown.confident[2]),
        ):
            verdict = "right" if count == true else "wrong"
            tally[f"{name}, {'confident' if sure else 'unsure'}, {verdict}"] += 1
            if sure and count != true:
                large = volumes[volumes > LEAST_SHARE].round(3)
                print(f"seed {seed}: {name} is {count}, for hollows of {large}")
        tally[f"true count {true}"] += 1
    for name, count in sorted(tally.items()):
        print(f"{count:4}  {name}")


if __name__ == "__main__":
    main()
