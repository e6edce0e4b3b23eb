import numpy as np
import pytest

from bettilens.geometry.axes import principal_axes, principal_components


@pytest.mark.parametrize("shape", [(500, 8), (20, 700), (400, 600), (2, 5)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_against_the_singular_value_decomposition(shape, dtype):
    g = np.random.default_rng(0)
    points = (g.normal(size=shape) * 0.7 ** np.arange(shape[1]).clip(max=20)).astype(dtype)
    deviations, axes = principal_axes(points, 4)
    _, values, rows = np.linalg.svd(points.astype(float), full_matrices=False)
    np.testing.assert_allclose(deviations, values[:4] / np.sqrt(shape[0]), rtol=1e-4)
    np.testing.assert_allclose(np.abs(rows[:4] @ axes), np.eye(len(deviations)), atol=1e-3)


@pytest.mark.parametrize("shape", [(100, 900), (400, 900)])
def test_faint_directions_of_float32_rows_are_kept(shape):
    g = np.random.default_rng(0)
    scores = np.linalg.qr(g.normal(size=(shape[0], 3)))[0] * [1, 1e-2, 1e-4]
    points = (scores @ np.linalg.qr(g.normal(size=(shape[1], 3)))[0].T).astype(np.float32)
    found = principal_components(points, 32)[2]
    np.testing.assert_allclose(np.abs(found[:, :3]), np.abs(scores), atol=1e-6)
    assert np.abs(found[:, 3:]).max() < 1e-6
