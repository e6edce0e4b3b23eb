"""The closed forms for false alarms, against Gaussian clouds."""

import numpy as np
import pytest

from bettilens.estimation.circles import few_points
from bettilens.estimation.circles.fitting import fit_ellipse, fit_polygon, pursue
from bettilens.estimation.circles.shape import has_gap


def whitened(rng, n, width):
    noise = rng.normal(size=(n, width))
    return np.linalg.qr(noise - noise.mean(axis=0))[0] * np.sqrt(n)


@pytest.mark.parametrize("fit", [fit_ellipse, fit_polygon])
@pytest.mark.parametrize(("n", "width"), [(8, 2), (12, 3), (30, 6)])
def test_no_more_false_alarms_than_promised(fit, n, width):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        white = whitened(rng, n, width)
        best = fit(white, pursue(white, rng.normal(size=(width, 20, 2)) @ [1, 1j])[:, 0])
        alarms += best.log_false_alarms() < np.log(0.1) and not has_gap(best)
    assert alarms <= 10


def test_the_polygon_formula_is_tight_where_orders_do_not_compete():
    rng = np.random.default_rng(0)
    fits = [fit_polygon(whitened(rng, 6, 2), np.array([1, 1j]) / 2**0.5) for _ in range(2000)]
    share = np.mean([each.log_false_alarms() < np.log(2 * 0.05) for each in fits])
    assert share == pytest.approx(0.05, abs=0.02)


def test_similarities_ignore_what_each_point_has_alone():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(9, 4))
    with_own = np.c_[points + 7, np.diag(rng.uniform(0, 5, 9))]
    assert np.allclose(few_points.similarities(with_own), few_points.similarities(points))
