import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bettilens.geometry import neighbours


@pytest.fixture(params=[(5, 1), (70, 2), (700, 6)])
def points(request):
    points = np.random.default_rng(0).standard_t(2, request.param)
    return points[np.argsort(points[:, 0])]


def test_neighbours(points):
    distances, near = neighbours.neighbours(points, 4)
    every = cdist(points, points)
    np.testing.assert_array_equal(near, np.argsort(every, axis=1)[:, 1:5])
    np.testing.assert_allclose(distances, np.sort(every, axis=1)[:, 1:5])


def test_nested_reach(points):
    found = neighbours.nested_reach(points.T.copy(), np.arange(5), 3)
    for width in range(1, points.shape[1] + 1):
        squares = cdist(points[:5, :width], points[:, :width], "sqeuclidean")
        np.testing.assert_allclose(found[:, width - 1], np.sort(squares, axis=1)[:, 3])


def test_scaled_graph(points):
    radii = np.random.default_rng(1).lognormal(size=len(points))
    graph = neighbours.scaled_graph(points, radii, 4.0)
    scaled = cdist(points, points) / np.sqrt(np.outer(radii, radii))
    assert sorted(zip(graph.u, graph.v, strict=True)) == list(
        zip(*np.nonzero(np.triu(scaled <= 4, 1)), strict=True)
    )
    np.testing.assert_allclose(graph.lengths, np.sort(scaled[graph.u, graph.v]), rtol=1e-6)


def test_thinning_leaves_a_net(points):
    owners = neighbours.thin(points, np.ones(len(points)), np.arange(len(points)))
    kept = np.unique(owners)
    assert np.linalg.norm(points - points[owners], axis=1).max() <= 1
    assert (cdist(points[kept], points[kept]) + 2 * np.eye(len(kept))).min() > 1


def test_distinct_rows_tell_signs_apart_but_not_the_two_zeros():
    points = np.array([[0.0, 1], [-0.0, 1], [1, 0], [1, 1], [-1, -1], [1, -1], [-1, 1]])
    first, place = neighbours.distinct_rows(points)
    assert len(first) == 6
    np.testing.assert_array_equal(points[first][place], points)
