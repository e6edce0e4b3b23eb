"""Layers as degenerate as real ones get. None may raise, warn or break the report's invariants."""

import numpy as np
import pytest

import bettilens as bl

STEPS = [
    lambda x, g: x @ g.normal(size=(x.shape[1], g.choice([1, 2, 3, 20, 300]))),
    lambda x, g: np.maximum(x - np.quantile(x, g.choice([0.5, 0.9, 0.99])), 0),
    lambda x, g: np.tanh(x * 10 ** g.uniform(0, 3) / (np.abs(x).max() or 1)),
    lambda x, g: np.sign(x),
    lambda x, g: np.round(x / (np.abs(x).max() or 1) * g.choice([1, 3, 30])),
    lambda x, g: x + np.sign(x) * x.std(),
    lambda x, g: np.eye(x.shape[1])[x.argmax(axis=1)],
    lambda x, g: x / (np.abs(x).max() or 1) * 10.0 ** g.choice([-30, 30]),
    lambda x, g: x + 1e4 * x.std(),
    lambda x, g: x * (g.uniform(size=(len(x), 1)) < 0.1),
    lambda x, g: np.c_[x, 1e9 * x.std() * (np.arange(len(x)) == 0)],
]


def awkward(seed):
    g = np.random.default_rng(seed)
    n, width = g.choice([1, 3, 9, 10, 11, 16, 40, 150, 600]), g.choice([1, 2, 3, 5, 40, 700])
    x = [
        g.normal(size=(n, width)),
        g.standard_cauchy((n, width)),
        g.integers(2, size=(n, width)),
        np.eye(n),
        np.cos(np.outer(np.linspace(0, 6.3, n), np.arange(width) + 1) + np.arange(width)),
    ][seed % 5].astype(float)
    layers = {}
    for depth in range(4):
        layers[f"layer{depth}"] = x.astype(np.float32 if seed % 2 else np.float64)
        x = STEPS[g.integers(len(STEPS))](x / (np.abs(x).max() or 1), g)
    metric = g.choice(["auto"] * 8 + ["euclidean", "cosine", "geodesic", "diffusion", "resistance"])
    options = {"metric": str(metric), "maxdim": int(g.choice([0, 1, 1, 1, 2 if n < 100 else 1]))}
    return layers, g.integers(g.choice([1, 3]), size=n), options


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(120))
def test_a_report_is_made_and_holds_together(seed, tmp_path):
    layers, labels, options = awkward(seed)
    report = bl.analyze_arrays(layers, labels, n_jobs=1, **options)
    assert len(report.to_dataframe()) == len(layers) * len(report.classes)
    assert "layer3" in str(report)
    report.save(tmp_path / "report.npz")
    assert bl.load(tmp_path / "report.npz") == report
    for label in report.classes:
        assert report.surviving("layer0", label) == report.betti("layer0", label)
        for layer, source in report.sources.items():
            now, before = report.betti(layer, label), report.betti(source, label)
            assert now[0] >= 1
            assert now == before or report.verdicts(layer, label)
            assert np.less_equal(
                report.surviving(layer, label), report.surviving(source, label)
            ).all()
            assert report.surviving(layer, label)[0] >= 1
            assert np.isfinite(report.clouds[layer]).all()
