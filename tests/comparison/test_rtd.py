import numpy as np
import pytest
import torch
from ripser import ripser
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr
from shapes import embed, even, ring

from bettilens.comparison.drift import drift, snapshot
from bettilens.comparison.rtd import rtd, scaled_distances
from bettilens.comparison.similarity import cka, nts


def by_ripser(a, b):
    w, v = (d / np.quantile(d, 0.9) for d in map(squareform, (pdist(a), pdist(b))))
    doubled = (np.block([[0 * own, own], [own, np.minimum(w, v)]]) for own in (w, v))
    return np.mean([np.diff(ripser(d, distance_matrix=True)["dgms"][1]).sum() for d in doubled])


def pair(seed):
    """Clouds, near copies, lattices, repeated rows, bits, even rings and heavy tails."""
    g = np.random.default_rng(seed)
    n = int(g.integers(8, 45))
    x = g.normal(size=(n, 5))
    return [
        lambda: (x, g.normal(size=(n, 2))),
        lambda: (x, x + 0.1 * g.normal(size=x.shape)),
        lambda: g.integers(4, size=(2, n, 2)),
        lambda: (x[g.integers(5, size=n)], x[g.integers(3, size=n)]),
        lambda: (x > 0, x > 0.5),
        lambda: (ring(even(n)), ring(2 * even(n))),
        lambda: (g.standard_cauchy((n, 3)), x),
    ][seed % 7]()


@pytest.mark.parametrize("seed", range(70))
def test_equals_ripser_on_the_doubled_matrix(seed):
    a, b = pair(seed)
    assert rtd(a, b) == pytest.approx(by_ripser(a, b), rel=1e-5, abs=1e-5)
    assert rtd(a, b) == rtd(b, a)


def test_the_example_of_its_authors():
    state, values = np.random.RandomState(7), []
    a, b = state.rand(1000, 2), state.rand(1000, 2)
    for _ in range(10):
        rows = state.permutation(1000)[:500]
        values.append(rtd(a[rows], b[rows]))
    assert np.mean(values) == pytest.approx(35.552344, abs=1e-6)
    assert rtd(a, b) == pytest.approx(35.55, rel=0.03)


@pytest.mark.parametrize("seed", range(7))
def test_a_turned_and_scaled_copy_is_unchanged_and_a_shuffled_one_is_not(seed):
    g, a = np.random.default_rng(seed), np.array(pair(seed)[0], float)
    b = 1e-20 * embed(a, 40, g)
    assert rtd(a, b) == 0
    w, v = scaled_distances(a, ""), scaled_distances(b, "")
    assert (nts(w, v), cka(w, v)) == pytest.approx((1, 1))
    assert rtd(a, g.permutation(a)) > 0.1


def test_draws_are_seeded_and_tensors_are_read():
    a, b = np.random.default_rng(0).normal(size=(2, 90, 2, 2))
    value = rtd(a, b, rows=30, n_jobs=1)
    assert rtd(torch.tensor(a, requires_grad=True), b.tolist(), rows=30, n_jobs=2) == value
    assert rtd(a, b, rows=30, rng=1) != value
    assert rtd(a, b, rng=1) == rtd(a, b, rng=2)


def test_the_bounded_scores_equal_their_definitions():
    a, b = pair(1)
    x, y = a - a.mean(axis=0), b - b.mean(axis=0)
    norm = np.linalg.norm
    w, v = scaled_distances(a, ""), scaled_distances(b, "")
    assert cka(w, v) == pytest.approx(norm(x.T @ y) ** 2 / norm(x.T @ x) / norm(y.T @ y))
    trees = sum(minimum_spanning_tree(np.triu(squareform(d))).toarray() for d in (w, v))
    pairs = squareform(trees, checks=False) > 0
    assert nts(w, v) == pytest.approx(spearmanr(w[pairs], v[pairs]).statistic)


def test_rtd_grows_with_the_rows_and_nts_does_not():
    g = np.random.default_rng(0)
    a = g.normal(size=(800, 30))
    b = a + 0.3 * g.normal(size=a.shape)
    assert rtd(a, b, rows=800) > 3 * rtd(a[:200], b[:200])
    few, many = (nts(scaled_distances(a[:n], ""), scaled_distances(b[:n], "")) for n in (200, 800))
    assert many == pytest.approx(few, abs=0.15)


@pytest.mark.parametrize(
    ("b", "cause"),
    [
        (np.eye(39), "a has 40 rows but b has 39"),
        (np.ones((40, 3)), "b is constant"),
        (np.nextafter(np.ones((40, 40), "f4"), 9 * np.eye(40, dtype="f4")), "b is constant"),
        (np.eye(40)[:, :1], "b is nearly constant"),
        (np.eye(2), "b has too few rows"),
        (np.diag(np.r_[np.ones(39), np.nan]), "b holds NaN or infinity in row 39"),
    ],
)
def test_what_cannot_be_compared(b, cause):
    with pytest.raises(ValueError, match=cause):
        rtd(np.eye(40), b)


def test_drift_gives_the_three_scores_and_never_raises():
    a, b = pair(1)
    first = snapshot({"moves": a, "stays": a, "dies": a, "diverges": a})
    found = drift(first, snapshot({"moves": b, "stays": a, "dies": 0 * a, "diverges": np.inf * a}))
    w, v = scaled_distances(a, ""), scaled_distances(b, "")
    expected = {"rtd": rtd(a, b), "nts": nts(w, v), "cka": cka(w, v)}
    assert found["moves"] == pytest.approx(expected, rel=1e-5)
    assert found["stays"] == pytest.approx({"rtd": 0, "nts": 1, "cka": 1})
    assert np.isnan([*found["dies"].values(), *found["diverges"].values()]).all()


@pytest.mark.parametrize("width", [3, 700])
def test_float32_rows_are_measured_in_float64(width):
    a = (1000 + np.random.default_rng(0).normal(size=(120, width))).astype(np.float32)
    a[:40] = a[0] + 1e-3 * (a[:40] - 1000)
    exact = pdist(a.astype(np.float64))
    expected = exact / np.quantile(squareform(exact), 0.9)
    np.testing.assert_allclose(scaled_distances(a, ""), expected, rtol=1e-11)
