"""Train a small CNN on handwritten digits, and ask what it does to the held-out ones.

python examples/digits_cnn.py [images.npz]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from torch import nn

import bettilens as bl


def load(path: Path | None) -> tuple[torch.Tensor, torch.Tensor]:
    """Images with channels first and values up to 1, and classes numbered from 0."""
    if path is None:
        digits = load_digits()
        images, labels = digits.images, digits.target
    else:
        with np.load(path) as file:
            images, labels = file["x"], file["y"]
    x = torch.from_numpy(images / images.max()).float()
    x = x[:, None] if x.ndim == 3 else x.permute(0, 3, 1, 2)
    return x, torch.from_numpy(np.unique(labels, return_inverse=True)[1].ravel())


def small_cnn(channels: int, height: int, width: int, classes: int) -> nn.Module:
    model = nn.Sequential()
    for block, (before, after) in enumerate([(channels, 8), (8, 16)], start=1):
        model.add_module(f"conv{block}", nn.Conv2d(before, after, 3, padding=1))
        model.add_module(f"relu{block}", nn.ReLU())
        model.add_module(f"pool{block}", nn.MaxPool2d(2))
    model.add_module("flatten", nn.Flatten())
    model.add_module("hidden", nn.Linear(16 * (height // 4) * (width // 4), 32))
    model.add_module("relu3", nn.ReLU())
    model.add_module("logits", nn.Linear(32, classes))
    return model


def train(model: nn.Module, x: torch.Tensor, y: torch.Tensor, steps: int) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
    for batch in torch.randint(len(x), (steps, 64)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x[batch]), y[batch]).backward()
        optimizer.step()


def picture_rows(x: torch.Tensor, rows: pd.DataFrame) -> Figure:
    """The images of some rows of `Report.row_table`, each under its class and its neighbours'."""
    figure = Figure(figsize=(len(rows), 1.3), layout="constrained")
    axes = figure.subplots(1, len(rows))
    for ax, row, label, among in zip(axes, rows.index, rows["class"], rows.among, strict=True):
        ax.imshow(x[row].permute(1, 2, 0).squeeze(2).numpy(), cmap="gray_r")
        ax.set_title(f"{label} among {among}", fontsize=10)
        ax.set_axis_off()
    return figure


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        help="an .npz file with images x, grey or channels last, and labels y; "
        "by default scikit-learn's 8 x 8 digits",
    )
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--out", type=Path, default=Path("out/digits_cnn"))
    args = parser.parse_args(argv)

    torch.manual_seed(0)
    x, y = load(args.data)
    held_out = torch.rand(len(x)) < 0.4
    model = small_cnn(*x.shape[1:], classes=int(y.max()) + 1)
    train(model, x[~held_out], y[~held_out], args.steps)
    x, y = x[held_out], y[held_out]
    predicted = model(x).argmax(1)
    print(f"Held-out accuracy: {(predicted == y).float().mean():.1%} of {len(x):,} images\n")

    report = bl.analyze(model, x, y, metadata={"predicted": predicted})
    print(report)
    rows = report.row_table("logits").nlargest(12, "overlap")
    wrong = (rows["class"] != rows.predicted).sum()
    print(f"\nThe model gets {wrong} of the {len(rows)} rows with the most overlap wrong.")

    unlabelled = bl.analyze(model, x, metadata={"digit": y})
    print("\nWithout labels:\n", unlabelled, sep="\n")

    args.out.mkdir(parents=True, exist_ok=True)
    report.save(args.out / "report.npz")
    for name, figure in {
        "measures": bl.plot_measures(report, ["overlap", "dimension"]),
        "overlap": bl.plot_overlap(report, "logits"),
        "clusters": bl.plot_layers(
            unlabelled, layers=["input", "pool2", "relu3", "logits"], color="cluster"
        ),
        "rows": picture_rows(x, rows),
    }.items():
        figure.savefig(args.out / f"{name}.png")
    print(f"\nWrote report.npz and four figures to {args.out}")


if __name__ == "__main__":
    main()
