"""A picture that turns through 360 degrees is a loop. Does a pretrained model keep it?

python examples/turning_picture.py [--model facebook/dinov2-small] [--degrees 270]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.datasets import load_sample_image
from transformers import AutoModel

import bettilens as bl

# The stages of a ResNet, and the blocks of a vision transformer.
STAGES = ("ResNetEmbeddings", "ResNetStage", "Dinov2Embeddings", "Dinov2Layer")
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def turn(picture: Image.Image, angles: np.ndarray, size: int = 224) -> torch.Tensor:
    """The middle of the picture at each angle, cropped so that no corner is ever empty."""
    side = min(picture.size) / 2**0.5
    x, y = (picture.width - side) / 2, (picture.height - side) / 2
    views = [
        picture.rotate(angle, Image.Resampling.BICUBIC).resize(
            (size, size), box=(x, y, x + side, y + side)
        )
        for angle in angles
    ]
    pixels = torch.from_numpy(np.stack(views)) / 255
    pixels = (pixels - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_STD)
    return pixels.permute(0, 3, 1, 2).contiguous()


def is_stage(name: str, module: torch.nn.Module) -> bool:
    return type(module).__name__ in STAGES


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="microsoft/resnet-50", help="a hub name or a folder")
    parser.add_argument("--picture", type=Path, help="by default, scikit-learn's temple")
    parser.add_argument("--degrees", type=float, default=360, help="how far to turn")
    parser.add_argument("--views", type=int, default=72)
    parser.add_argument("--size", type=int, default=224, help="pixels along each side")
    parser.add_argument("--out", type=Path, default=Path("out/turning_picture"))
    args = parser.parse_args(argv)

    if args.picture:
        picture = Image.open(args.picture).convert("RGB")
    else:
        picture = Image.fromarray(load_sample_image("china.jpg"))
    angles = np.linspace(0, args.degrees, args.views, endpoint=False)
    views = turn(picture, angles, args.size)
    report = bl.analyze(AutoModel.from_pretrained(args.model), views, layers=is_stage)
    print(report)
    for loop in (each for each in report.features() if each.angles is not None):
        error = np.exp(1j * (loop.angles + np.outer((1, -1), np.radians(angles[loop.angle_rows]))))
        agreement = np.abs(error.mean(axis=1)).max()
        print(f"The angle of {loop.name} agrees with the true turn at {agreement:.3f}.")
    args.out.mkdir(parents=True, exist_ok=True)
    bl.plot_layers(report, color=pd.Series(np.radians(angles), name="angle")).savefig(
        args.out / "layers.png"
    )
    print(f"Wrote {args.out / 'layers.png'}")


if __name__ == "__main__":
    main()
