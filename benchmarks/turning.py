"""The angle of a turning picture in each stage of ResNet-50: ours, and DREiMac's.

python benchmarks/turning.py [--picture flower.jpg] [--views 72]

DREiMac gets every view as a landmark, and `standard_range=False`: by default it refuses the loop of
stage 1 as too short.
"""

import argparse
import runpy
import time
from pathlib import Path

import numpy as np
import torch
from circle_clouds import agreement
from dreimac import CircularCoords
from PIL import Image
from scipy.stats import rankdata
from sklearn.datasets import load_sample_image
from sklearn.metrics import pairwise_distances
from transformers import AutoModel

import bettilens as bl


def by_loop(points):
    loops = [f for f in bl.analyze_arrays({"x": points}).features() if f.angles is not None]
    return loops[0].angles[np.argsort(loops[0].angle_rows)]


def by_circle(points):
    return bl.find_circles(points)[0].angles


def by_dreimac(points):
    distances = pairwise_distances(points)
    found = CircularCoords(distances, len(points), distance_matrix=True)
    return found.get_coordinates(standard_range=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--picture", choices=("china.jpg", "flower.jpg"), default="china.jpg")
    parser.add_argument("--views", type=int, default=72)
    args = parser.parse_args()

    turn = runpy.run_path(str(Path(__file__).parents[1] / "examples/turning_picture.py"))["turn"]
    degrees = np.linspace(0, 360, args.views, endpoint=False)
    views = turn(Image.fromarray(load_sample_image(args.picture)), degrees)
    model = AutoModel.from_pretrained("microsoft/resnet-50").eval()
    with torch.no_grad():
        batches = [model(part, output_hidden_states=True).hidden_states for part in views.split(8)]
    stages = [torch.cat(parts).flatten(1).numpy() for parts in zip(*batches, strict=True)]

    methods = {"loop of a report": by_loop, "find_circles": by_circle, "DREiMac": by_dreimac}
    print("Agreement with the true turn (and of the angles' ranks), and CPU seconds")
    print(f"{'stage':6}{'width':>9}", *(f"{name:>24}" for name in methods))
    for method in methods.values():
        method(stages[0][:, ::97].copy())  # compiles
    for number, points in enumerate(stages):
        cells = []
        for method in methods.values():
            start = time.process_time()
            angles = method(points)
            seconds = time.process_time() - start
            even = 2 * np.pi * rankdata(angles) / len(angles)
            raw, ranked = (agreement(each, np.radians(degrees)) for each in (angles, even))
            cells.append(f"{raw:.3f} ({ranked:.3f}) {seconds:6.2f} s".rjust(24))
        print(f"{number or 'stem':<6}{points.shape[1]:9,}", *cells, flush=True)


if __name__ == "__main__":
    main()
