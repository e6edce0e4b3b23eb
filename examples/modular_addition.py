"""Circles form in the embedding of a network while it learns to add modulo a prime.

python examples/modular_addition.py [--modulus 53] [--steps 2000] [--seed 0]
"""

import argparse
from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import nn
from torch.nn.functional import cross_entropy

import bettilens as bl

SHOWN = 0.05  # an FFT shows a frequency if it holds this share of the embedding's variance


def adder(modulus: int, width: int = 32, hidden: int = 64) -> nn.Sequential:
    layers = OrderedDict(
        embedding=nn.Embedding(modulus, width),
        both=nn.Flatten(),
        linear=nn.Linear(2 * width, hidden),
        relu=nn.ReLU(),
        logits=nn.Linear(hidden, modulus),
    )
    return nn.Sequential(layers)


def train(model: nn.Sequential, modulus: int, steps: int, checks: int) -> bl.History:
    """Train on half of all sums, and watch the embedding of each number."""
    numbers = torch.arange(modulus)
    pairs = torch.cartesian_prod(numbers, numbers)
    seen, unseen = pairs[torch.randperm(len(pairs))].chunk(2)
    optimizer = torch.optim.AdamW(model.parameters(), 5e-3, betas=(0.9, 0.98), weight_decay=1.0)

    def loss_on(x: torch.Tensor) -> torch.Tensor:
        return cross_entropy(model(x), x.sum(dim=1) % modulus)

    # Each number is a class of one row, so each report lists the rings of the numbers.
    probe = torch.stack([numbers, torch.zeros_like(numbers)], dim=1)
    every = max(steps // checks, 1)
    with bl.Monitor(model, probe, numbers, layers="embedding", every_n_steps=every) as monitor:
        for _ in range(steps):
            loss = loss_on(seen)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            with torch.no_grad():
                monitor.step(train_loss=loss, test_loss=loss_on(unseen))
    return monitor.history


def frequency(ring: bl.Ring) -> tuple[int, float]:
    """How often the numbers go round a ring, and how well that gives their angles, from 0 to 1."""
    fits = np.abs(np.fft.fft(np.exp(1j * np.arctan2(*ring.centres.T[::-1])))) / len(ring.centres)
    return int(min(fits.argmax(), len(fits) - fits.argmax())), float(fits.max())


def draw(history: bl.History) -> Figure:
    """The losses, the share of the embedding that lies on rings, and the last report's rings."""
    figure = Figure((10.5, 6.6), dpi=110, layout="constrained")
    top, bottom = figure.subfigures(2, height_ratios=(4, 2.6))
    losses, shares = top.subplots(2, sharex=True)
    for name in ("train_loss", "test_loss"):
        curve = {step: values[name] for step, values in history.metrics.items() if name in values}
        losses.semilogy(list(curve), list(curve.values()), label=name.replace("_", " "))
    losses.set_ylabel("loss")
    losses.legend(frameon=False)

    found = [
        {frequency(r)[0]: r.share for r in each.rings("embedding")} for each in history.values()
    ]
    bottoms = np.zeros(len(found))
    for number, turns in enumerate(dict.fromkeys(f for each in found[::-1] for f in each)):
        heights = np.array([each.get(turns, 0) for each in found])
        width = 0.8 * max(history) / len(found)
        look = {"label": f"frequency {turns}", "color": f"C{(number + 2) % 10}"}
        shares.bar(list(history), heights, width, bottom=bottoms, **look)
        bottoms += heights
    shares.set(xlabel="training step", ylabel="variance on rings", ylim=(0, 1))
    if any(found):
        shares.legend(frameon=False, fontsize=8, loc="upper left")
    for ax in (losses, shares):
        ax.spines[["top", "right"]].set_visible(False)

    report = history[max(history)]
    for column, ring in enumerate(report.rings("embedding")[:4], 1):
        bl.plot_circle(ring, report, ax=(ax := bottom.add_subplot(1, 4, column)))
        ax.set_title(f"frequency {frequency(ring)[0]}, {ring.share:.0%} of the variance", size=9)
    return figure


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--modulus", type=int, default=53)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--checks", type=int, default=25, help="how many reports to make")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out/modular_addition"))
    args = parser.parse_args(argv)

    torch.manual_seed(args.seed)
    model = adder(args.modulus)
    history = train(model, args.modulus, args.steps, args.checks)

    # The FFT is told the order of the numbers. The search for rings is not.
    table = model.embedding.weight.detach().numpy()
    power = np.square(np.abs(np.fft.rfft(table - table.mean(axis=0), axis=0))).sum(axis=1)
    power /= power.sum()
    shown = [int(f) for f in np.argsort(-power) if power[f] >= SHOWN]
    found = dict(map(frequency, history[args.steps].rings("embedding")))
    print("frequency  share by FFT  agreement of its ring")
    for turns in dict.fromkeys([*shown, *found]):
        agreement = f"{found[turns]:.3f}" if turns in found else "not found"
        print(f"{turns:9}  {power[turns]:12.0%}  {agreement}")
    print(f"Found {len(found.keys() & shown)} of the {len(shown)} frequencies that the FFT shows.")

    args.out.mkdir(parents=True, exist_ok=True)
    draw(history).savefig(args.out / "circles.png")
    print(f"Wrote {args.out / 'circles.png'}")


if __name__ == "__main__":
    main()
