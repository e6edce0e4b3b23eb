"""Check the numbers and verdicts of thick classes against what each module is able to do.

python benchmarks/thick.py [--networks 210] [--first 0]

Networks take turns in float32, float16 and bfloat16. Each is analysed on two samples of its data.
"""

import argparse
import copy
from collections import Counter

import torch
from networks import ACTIVATIONS, THICK, trained
from torch import nn

import bettilens as bl

FLOAT_TYPES = (torch.float32, torch.float16, torch.bfloat16)


def abilities(module):
    """Whether a module is continuous, and whether it is one-to-one."""
    if isinstance(module, nn.Linear):
        return True, torch.linalg.matrix_rank(module.weight.double()) == module.in_features
    if isinstance(module, bl.nn.Split):
        return False, bool(module.c > 0)
    if isinstance(module, bl.nn.ParametricSplit):
        a, b = module.a.double(), module.b.double()
        return bool(a.cos() > 0), bool(b > 0 and a.sin() > 0)
    return True, isinstance(module, nn.LeakyReLU | nn.Tanh)


@torch.no_grad()
def false_witnesses(model, depth, witnesses):
    """How many pairs do not do at this depth what they are said to, in float64."""
    upstream, false = copy.deepcopy(model[: depth + 1]).double(), 0
    for kind, pairs in witnesses.items():
        inputs = torch.from_numpy(pairs)
        before, after = (part(inputs).diff(dim=1).norm(dim=2) for part in (nn.Identity(), upstream))
        holds = (after < 1e-9) & (before > 1e-7) if kind == "glue" else after > 1e3 * before
        false += int((~holds).sum())
    return false


def check(seed):
    data, activation = list(THICK)[seed % len(THICK)], list(ACTIVATIONS)[seed % len(ACTIVATIONS)]
    width, dtype = (2, 3, 4, 8, 16)[seed % 5], FLOAT_TYPES[seed % len(FLOAT_TYPES)]
    model = trained(*THICK[data](seed), activation, width, seed).to(dtype)
    report, redrawn = (bl.analyze(model, *THICK[data](draw)) for draw in (seed, seed + 10_000))
    counts = Counter()
    for depth, (layer, module) in enumerate(model.named_children()):
        continuous, one_to_one = abilities(module)
        for label in report.classes:
            step, shape = report.transition(layer, label), report.shape(layer, label)
            was, again = report.betti(report.sources[layer], label), redrawn.shape(layer, label)
            proofs = {kind for kind, pairs in step.witnesses.items() if len(pairs)}
            faults = {
                "an embedding changed the numbers": continuous
                and one_to_one
                and was != shape.betti,
                "a continuous step added a component": continuous and shape.betti[0] > was[0],
                "a one-to-one step was called glue": one_to_one and "glue" in step.kinds,
                "a continuous step was called a cut": continuous and "cut" in step.kinds,
                "a verdict had no witness": bool(step.kinds & {"glue", "cut"} - proofs),
                "a witness was false": false_witnesses(model, depth, step.witnesses) > 0,
                "a confident number changed with the sample": any(
                    sure and a != b
                    for sure, a, b in zip(shape.confident, shape.betti, again.betti, strict=True)
                ),
            }
            kept = sum(
                sure and a == b
                for sure, a, b in zip(shape.confident, shape.betti, again.betti, strict=True)
            )
            counts.update(numbers=2, confident=sum(shape.confident), kept=kept)
            counts.update(witnesses=sum(map(len, step.witnesses.values())))
            counts[shape.evidence] += 2
            for fault in (fault for fault, found in faults.items() if found):
                counts[fault] += 1
                where = (
                    f"{data}, {activation}, width {width}, {dtype}, layer {layer}, class {label}"
                )
                print(f"{seed}: {where}: {fault}: {was} to {shape}, redrawn {again}")
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--networks", type=int, default=210)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    args = parser.parse_args()
    print(dict(sum(map(check, range(args.first, args.first + args.networks)), Counter())))
