"""How well clusters, overlap and dimension do, and what a report on real images costs.

python benchmarks/classes.py [CASE ...] [--mnist FILE] [--cifar FILE] [--against SRC]

The files hold images `x` and labels `y`. `digits` and `cost` need the first, and `probe` needs the
second and downloads DINOv2-small. `--against` is the `src` folder of another version.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from reading import best_of_three
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, confusion_matrix
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bettilens as bl

sys.path.append(str(Path(__file__).parents[1] / "examples"))

ONE_PEAK = {
    "Gaussian": lambda n, d, g: g.normal(size=(n, d)),
    "stretched Gaussian": lambda n, d, g: g.normal(size=(n, d)) / np.arange(1, d + 1),
    "cube": lambda n, d, g: g.random((n, d)),
    "Student's t": lambda n, d, g: g.normal(size=(n, d)) / np.sqrt(g.chisquare(3, (n, 1))),
    "exponential": lambda n, d, g: g.exponential(size=(n, d)),
}


def one_peaked(count, seed=0):
    """Clouds of 50 to 2,000 rows in 2 to 512 dimensions, each with the name of its kind."""
    g = np.random.default_rng(seed)
    for i in range(count):
        name = list(ONE_PEAK)[i % len(ONE_PEAK)]
        yield name, ONE_PEAK[name](int(50 * 40 ** g.random()), round(2 * 256 ** g.random()), g)


def sphere_and_cube(dim, n, g, width=256):
    frame = np.linalg.qr(g.normal(size=(width, dim + 1)))[0].T
    normal = g.normal(size=(n, dim + 1))
    sphere = normal / np.linalg.norm(normal, axis=1, keepdims=True)
    return sphere @ frame, g.random((n, dim)) @ frame[:dim]


def report_on(layer, labels=None):
    return bl.analyze_arrays({"layer": layer}, labels, maxdim=0)


def false_clusters(args):
    from bettilens.estimation.clusters import find_clusters

    wrong = [name for name, cloud in one_peaked(500) if find_clusters(cloud).count > 1]
    print(f"One-peaked clouds with a second cluster: {len(wrong)} of 500 {wrong}")
    g = np.random.default_rng(0)
    for width in (2, 32, 512):
        found = {}
        for gap in (4, 5, 6, 8):
            shift = gap * np.outer(np.arange(400) % 2, np.eye(width)[0])
            clouds = (g.normal(size=(400, width)) + shift for _ in range(20))
            found[gap] = sum(find_clusters(cloud).count == 2 for cloud in clouds)
        print(f"Two Gaussians of 200 rows in {width}-d, by deviations apart, found of 20: {found}")


def dimension(args):
    g = np.random.default_rng(0)
    for dim in (2, 3, 5, 8, 12, 16, 20, 30):
        found = [report_on(x).measures("layer")["dimension"] for x in sphere_and_cube(dim, 2000, g)]
        print(f"Dimension {dim}: sphere {found[0]:.1f}, cube {found[1]:.1f}")


def errors(args):
    """The spread of overlap over redrawn samples, beside the error that each of them states."""
    from bettilens.analysis.measuring import measure

    g = np.random.default_rng(0)
    for width, gap in ((2, 0), (2, 2), (16, 2), (16, 4)):
        for a, b in ((100, 100), (1000, 1000), (1950, 50)):
            found = []
            for _ in range(40):
                x = g.normal(size=(a + b, width))
                x[a:, 0] += gap
                x[0] = np.r_[gap / 2, np.ones(width - 1)]  # one row on the border, in every draw
                own = measure(x, [slice(0, a), slice(a, a + b)])
                pair, row = own.overlap, (own.overlap.rows[0], own.overlap.row_errors[0])
                found.append((pair.pairs[0], pair.pair_errors[0], *row, *own.separations[0]))
            mean, spread = np.mean(found, axis=0), np.std(found, axis=0)
            print(
                f"{width}-d, {gap} apart, {a} and {b} rows: overlap {mean[0]:.3f}; stated error "
                "over spread: overlap {:.1f}, a row {:.1f}, separation {:.1f}".format(
                    *mean[1::2] / spread[::2]
                )
            )


def trained_cnn(path, seed, held_out):
    from digits_cnn import load, small_cnn, train

    torch.manual_seed(seed)
    x, y = load(path)
    order, model = torch.randperm(len(x)), small_cnn(1, 28, 28, 10)
    train(model, x[order[held_out:]], y[order[held_out:]], 1000)
    return model, x[order[:held_out]], y[order[:held_out]].numpy()


def digits(args):
    for seed in range(100, 106):
        model, x, y = trained_cnn(args.mnist, seed, 1000 * (1 + seed % 2))
        layers = bl.capture(model, x, layers=["relu3", "logits"])
        hidden, predicted = layers["relu3"], layers["logits"].argmax(axis=1)
        cluster = report_on(hidden).row_table("layer").cluster
        paired = report_on(hidden, y // 2)
        confusion, pairs = confusion_matrix(y, predicted), np.triu_indices(10, 1)
        overlap = report_on(hidden, y).overlap("layer").to_numpy()[pairs]
        g, noisy = np.random.default_rng(seed), y.copy()
        planted = g.choice(len(y), 50, replace=False)
        noisy[planted] = (y[planted] + g.integers(1, 10, 50)) % 10
        top = report_on(hidden, noisy).row_overlap("layer").nlargest(100).index
        print(
            f"{(predicted == y).mean():.1%} on {len(y):,} images: {cluster.nunique()} clusters, "
            f"adjusted Rand {adjusted_rand_score(y, cluster):.2f}; digits in pairs "
            f"{[len(paired.clusters('layer', label)) for label in range(5)]}; Spearman with "
            f"confusion {spearmanr(overlap, (confusion + confusion.T)[pairs])[0]:.2f}; "
            f"{top.isin(planted).sum()} of 50 wrong labels in the top 100"
        )


def probe(args):
    from transformers import AutoModel

    with np.load(args.cifar) as file:
        x, y = torch.from_numpy(file["x"][:1000]).permute(0, 3, 1, 2) / 255, file["y"][:1000]
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    x = torch.nn.functional.interpolate((x - mean) / deviation, size=112, mode="bicubic")
    model = AutoModel.from_pretrained("facebook/dinov2-small")
    tokens = bl.capture(model, x, layers=type(model.encoder.layer[0]), memory=2**31)
    tokens = {name: tokens[name].reshape(1000, -1, 384) for name in list(tokens)[1:]}
    for pool, take in (("class token", lambda t: t[:, 0]), ("mean", lambda t: t.mean(axis=1))):
        layers = {name: take(own) for name, own in tokens.items()}
        report = bl.analyze_arrays(layers, y, maxdim=0)
        overlap = [report.overlap(name).to_numpy().sum() for name in layers]
        linear = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=300))
        error = [1 - cross_val_score(linear, own, y, cv=3).mean() for own in layers.values()]
        print(f"DINOv2, {pool}: Spearman with a probe's error {spearmanr(overlap, error)[0]:.2f}")


def cost(args):
    from digits_cnn import load, small_cnn, train

    torch.manual_seed(0)
    (x, y), model = load(args.mnist), small_cnn(1, 28, 28, 10)
    train(model, x, y, 300)
    seconds = best_of_three(lambda: bl.analyze(model, x, y))
    with torch.no_grad():
        whole = best_of_three(lambda: model(x))
        batched = best_of_three(lambda: [model(batch) for batch in x.split(256)])
    print(f"{seconds / whole:.1f} times one forward pass, {seconds / batched:.1f} times in batches")
    print(f"Seconds for a report on {len(x):,} images: {seconds:.2f}")
    if args.against:
        command = [sys.executable, __file__, "cost", "--mnist", args.mnist]
        printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": args.against})
        print(f"That is {seconds / float(printed.split()[-1]):.2f} times {args.against}'s")


if __name__ == "__main__":
    cases = {f.__name__: f for f in (false_clusters, dimension, errors, digits, probe, cost)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=", ".join(cases))
    for option in ("--mnist", "--cifar", "--against"):
        parser.add_argument(option)
    arguments = parser.parse_args()
    for case in arguments.cases or list(cases)[:3]:
        cases[case](arguments)
