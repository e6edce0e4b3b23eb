"""The training that a study uses unless it is given another."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from bettilens._util import checks
from bettilens.analysis.labels import classes_of
from bettilens.capturing.state import borrowed, placement

_WARM_UP = 0.05  # share of the steps
_EVALUATION_BATCH = 256


def train_classifier(
    model: nn.Module,
    x: Any,
    y: Any,
    *,
    steps: int = 2000,
    batch_size: int = 128,
    learning_rate: float = 0.01,
) -> float:
    """Train a model in place by Adam and cross-entropy, and return its accuracy on `x`.

    The rate warms up, then falls to zero along a cosine. Batches come from torch's generator.

    Args:
        model: Gives a score for each class in sorted order, or one score for two classes. It may
            end in a softmax or a sigmoid.
        x: A tensor or array with a row for each sample.
        y: Labels, in any form that `analyze` takes.
        steps: How many batches to train on.
        batch_size: Rows in a batch.
        learning_rate: The highest rate. The default suits small networks.
    """
    steps = checks.whole_number("steps", steps, 0)
    batch_size = checks.whole_number("batch_size", batch_size, 1)
    if y is None or not (isinstance(x, Tensor) or hasattr(x, "__array__")):
        raise ValueError("the default training needs an array x and labels y; or give train=")
    device, dtype = placement(model)
    inputs = x.detach() if isinstance(x, Tensor) else torch.from_numpy(checks.as_array(x).copy())
    inputs = inputs.to(device, dtype if inputs.is_floating_point() else None)
    classes, numbers = classes_of(y, len(inputs))
    targets = torch.as_tensor(numbers, device=device)
    with borrowed(model) as snapshot, snapshot, torch.enable_grad():
        probabilities = _are_probabilities(model(inputs[:batch_size]), len(classes))

    optimizer = torch.optim.Adam(model.parameters(), learning_rate, betas=(0.9, 0.99), foreach=True)
    model.train()
    with torch.enable_grad():
        for step in range(steps):
            rise, fall = (step + 1) / (_WARM_UP * steps), (1 + math.cos(math.pi * step / steps)) / 2
            optimizer.param_groups[0]["lr"] = learning_rate * min(rise, fall)
            batch = torch.randint(len(inputs), (batch_size,))
            logits = _logits(model(inputs[batch]), probabilities)
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits, targets[batch]).backward()
            optimizer.step()
    model.eval()
    with torch.no_grad():
        logits = torch.cat(
            [_logits(model(b), probabilities) for b in inputs.split(_EVALUATION_BATCH)]
        )
    return int((logits.argmax(dim=1) == targets).sum()) / len(targets)


def _scores(output: Any) -> Tensor:
    scores = getattr(output, "logits", output)
    if not isinstance(scores, Tensor) or scores.ndim not in (1, 2):
        raise ValueError("the default training needs a row of class scores for each sample")
    return scores.reshape(len(scores), -1)


def _are_probabilities(output: Any, classes: int) -> bool:
    """Whether a softmax or a sigmoid, as a module or as a function, made the output."""
    width = _scores(output).shape[1]
    if max(width, 2) < classes:
        raise ValueError(f"the model gives {width} scores a row, but there are {classes} classes")
    step = getattr(output, "logits", output).grad_fn
    while step is not None and step.name().startswith(("Squeeze", "View", "Select", "Reshape")):
        step = step.next_functions[0][0]
    return step is not None and step.name().startswith(("Softmax", "Sigmoid"))


def _logits(output: Any, probabilities: bool) -> Tensor:
    scores = _scores(output)
    if scores.shape[1] == 1:
        scores = torch.cat([1 - scores if probabilities else torch.zeros_like(scores), scores], 1)
    return scores.clamp_min(torch.finfo(scores.dtype).tiny).log() if probabilities else scores
