"""What a report costs beside the model's own forward passes.

python benchmarks/models.py monitor
python benchmarks/models.py verifying
python benchmarks/models.py gpt
python benchmarks/models.py resnet [--images 1000] [--data cifar10.npz]
"""

import argparse
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import nn

import bettilens as bl
from bettilens.capturing.verifying import Schedule


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def mlp(width: int) -> nn.Module:
    model = nn.Sequential()
    for before in (2, width, width, width):
        model.extend([nn.Linear(before, width), nn.ReLU()])
    return model.append(nn.Linear(width, 2))


def monitor(args: argparse.Namespace) -> None:
    """One check of a 2,000-row probe on an MLP of five linear layers, as training goes on."""
    x, y = bl.datasets.make_circles(2000, rng=0)
    x, y = torch.as_tensor(x).float(), torch.as_tensor(y).long()
    for width in (16, 64):
        model = mlp(width)
        optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)
        watcher = bl.Monitor(model, x, y)
        checks = []
        for _ in range(7):
            for _ in range(50):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(x), y).backward()
                optimizer.step()
            checks.append(seconds(watcher.check))
        print(f"width {width}: a check takes {median(checks):.3f} s, at most {max(checks):.3f} s")


def verifying(args: argparse.Namespace) -> None:
    """The CPU time that verifying adds to a capture of 1,000 rows."""
    import transformers as hf

    sizes = {"hidden_size": 64, "intermediate_size": 256, "num_attention_heads": 2}
    real = torch.arange(32) < torch.randint(5, 33, (1000, 1))
    text = {"input_ids": torch.randint(1, 999, real.shape) * real, "attention_mask": real.long()}
    cases = {
        "MLP, 5 layers of 16": (mlp(16), torch.randn(1000, 2)),
        "MLP, 5 layers of 256": (mlp(256), torch.randn(1000, 2)),
        "CNN, 28 px": (
            nn.Sequential(
                *(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.MaxPool2d(2)),
                *(nn.Conv2d(16, 32, 3), nn.ReLU(), nn.Flatten(), nn.Linear(3872, 10)),
            ),
            torch.randn(1000, 1, 28, 28),
        ),
        "BERT, 2 blocks of 64, padded": (
            hf.BertModel(hf.BertConfig(**sizes, num_hidden_layers=2, vocab_size=999)),
            text,
        ),
    }
    verify, spent = Schedule._verify, []

    def timed(*arguments: Any) -> None:
        start = time.process_time()
        verify(*arguments)
        spent.append(time.process_time() - start)

    for name, (model, x) in cases.items():
        runs = []
        for _ in range(6):
            spent.clear()
            start = time.process_time()
            with mock.patch.object(Schedule, "_verify", timed):
                bl.capture(model, x)
            runs.append((time.process_time() - start - sum(spent), sum(spent)))
        rest, added = np.median(runs[1:], axis=0)
        print(f"{name}: {added * 1e3:.1f} ms on top of {rest * 1e3:.1f} ms, or {added / rest:.1%}")


def gpt(args: argparse.Namespace) -> None:
    """A report on every layer of DistilGPT-2, for 32 sentences of half to all of some length."""
    from transformers import AutoModel

    model = AutoModel.from_pretrained("distilbert/distilgpt2").eval()
    for length in (8, 24, 64):
        real = torch.arange(length) < torch.linspace(length // 2, length, 32)[:, None]
        x = {"input_ids": torch.randint(1, 50_000, real.shape), "attention_mask": real.long()}
        with torch.no_grad():
            plain = min(seconds(partial(model, **x)) for _ in range(3))
        whole = min(seconds(partial(bl.analyze, model, x, np.arange(32) % 2)) for _ in range(3))
        print(f"{length} tokens: forward {plain:.2f} s, report {whole:.2f} s, {whole / plain:.1f}x")


def pictures(count: int, data: Path | None) -> tuple[torch.Tensor, np.ndarray]:
    """Labelled images at 224 px: from a file, or random crops of two photographs."""
    if data:
        with np.load(data) as file:
            images, labels = file["x"][:count], file["y"][:count]
    else:
        from sklearn.datasets import load_sample_images

        photographs, rng = load_sample_images().images, np.random.default_rng(0)
        labels = np.arange(count) % 2
        corners = rng.integers((200, 400), size=(count, 2))
        images = [
            photographs[label][top : top + 224, left : left + 224]
            for label, (top, left) in zip(labels, corners, strict=True)
        ]
    x = torch.empty(len(images), 3, 224, 224)
    for row, image in enumerate(images):
        pixels = (torch.tensor(image).permute(2, 0, 1)[None] / 255 - 0.45) / 0.225
        x[row] = nn.functional.interpolate(pixels, 224, mode="bilinear")[0]
    return x, labels


def resnet(args: argparse.Namespace) -> None:
    """A report on every layer of ResNet-50."""
    from transformers import AutoModel

    model = AutoModel.from_pretrained("microsoft/resnet-50").eval()
    x, y = pictures(args.images, args.data)

    @torch.no_grad()
    def forward(images: torch.Tensor, batch_size: int) -> None:
        for batch in images.split(batch_size):
            model(batch)

    # The baseline gets its best batch size, and neither side pays for compiling or loading.
    bl.analyze(model, x[:40], layers="embedder", memory=2**20)
    best = min((1, 4, 16), key=lambda size: seconds(lambda: forward(x[:32], size)))
    plain = seconds(lambda: forward(x, best))
    start = time.perf_counter()
    layers = bl.capture(model, x)
    captured = time.perf_counter() - start
    analysed = seconds(lambda: bl.analyze_arrays(layers, y))
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(f"{len(x)} images, {len(set(y))} classes, {len(layers)} layers")
    print(f"forward passes {plain:.1f} s (batches of {best}, {torch.get_num_threads()} threads)")
    print(f"capture {captured:.1f} s + analysis {analysed:.1f} s")
    print(f"ratio {(captured + analysed) / plain:.2f}; peak memory {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    cases = {"monitor": monitor, "verifying": verifying, "gpt": gpt, "resnet": resnet}
    parser.add_argument("case", choices=cases)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--data", type=Path, help="an .npz file: uint8 x with channels last, and y")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    cases[arguments.case](arguments)
