import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from bettilens.geometry import neighbours
from bettilens.geometry.graphs import Graph, adjacency, components
from bettilens.geometry.sampling import distinct_rows
from bettilens.geometry.tangents import lengthen_sideways, tangent_frames


def scaled_graph(points, *options):
    return Graph.of(len(points), *neighbours.scaled_edges(points, *options))


@pytest.fixture(params=[(5, 1), (70, 2), (700, 6)])
def points(request):
    points = np.random.default_rng(0).standard_t(2, request.param)
    return points[np.argsort(points[:, 0])]


def test_neighbours(points):
    distances, near = neighbours.neighbours(points, 4)
    every = cdist(points, points)
    np.testing.assert_array_equal(near, np.argsort(every, axis=1)[:, 1:5])
    np.testing.assert_allclose(distances, np.sort(every, axis=1)[:, 1:5])


@pytest.mark.parametrize("k", [1, 7, 8, 40, 130])
def test_any_number_of_neighbours_among_ties(k):
    g = np.random.default_rng(k)
    points, queries = g.integers(0, 4, (130, 3)) * 1.0, g.integers(-2, 6, (50, 3)) * 1.0
    distances, near = neighbours.nearest(points, queries, k)
    every = cdist(queries, points)
    np.testing.assert_allclose(distances, np.sort(every, axis=1)[:, :k])
    np.testing.assert_allclose(distances, np.take_along_axis(every, near, 1))
    assert all(len(set(row)) == k for row in near)


def test_scaled_graph(points):
    radii = np.random.default_rng(1).lognormal(size=len(points))
    graph = scaled_graph(points, radii, 4.0)
    scaled = cdist(points, points) / np.sqrt(np.outer(radii, radii))
    assert sorted(zip(graph.u, graph.v, strict=True)) == list(
        zip(*np.nonzero(np.triu(scaled <= 4, 1)), strict=True)
    )
    np.testing.assert_allclose(graph.lengths, np.sort(scaled[graph.u, graph.v]), rtol=1e-6)


def test_edges_between_groups_only(points):
    radii, groups = np.ones(len(points)), np.arange(len(points)) % 3
    every, between = (scaled_graph(points, radii, 2.0, g) for g in (None, groups))
    apart = groups[every.u] != groups[every.v]
    assert set(zip(between.u, between.v, strict=True)) == set(
        zip(every.u[apart], every.v[apart], strict=True)
    )


def test_components_against_scipy(points):
    graph = scaled_graph(points, np.ones(len(points)), 0.7)
    expected = connected_components(adjacency(graph.n, graph.u, graph.v), directed=False)[1]
    np.testing.assert_array_equal(components(graph.n, graph.u, graph.v), expected)


def test_edges_across_the_cloud_are_lengthened(points):
    near = neighbours.neighbours(points, 4)[1]
    u, v = np.arange(len(points) - 1), np.arange(1, len(points))

    def best(a, b):
        steps, edges = points[near[a, 2:]] - points[a, None], (points[b] - points[a])[:, None]
        lengths = np.linalg.norm(steps, axis=2) * np.linalg.norm(edges, axis=2)
        return np.abs((steps * edges).sum(axis=2) / lengths).max(axis=1)

    lengths = np.where(u % 3, 2, 1).astype(np.float32)
    expected = np.where(u % 3, 2 * 0.9 / np.maximum(best(u, v), best(v, u)).clip(max=0.9), 1)
    lengthen_sideways(points, near, np.arange(len(points)), np.c_[u, v], lengths, 0.9)
    np.testing.assert_allclose(lengths, expected, rtol=1e-4)


def test_thinning_leaves_a_net(points):
    owners = neighbours.thin(points, np.ones(len(points)), np.arange(len(points)))
    kept = np.unique(owners)
    assert np.linalg.norm(points - points[owners], axis=1).max() <= 1
    assert (cdist(points[kept], points[kept]) + 2 * np.eye(len(kept))).min() > 1


def test_distinct_rows_tell_signs_apart_but_not_the_two_zeros():
    points = np.array([[0.0, 1], [-0.0, 1], [1, 0], [1, 1], [-1, -1], [1, -1], [-1, 1]])
    first, place = distinct_rows(points)
    assert len(first) == 6
    np.testing.assert_array_equal(points[first][place], points)


def test_wide_rows_that_differ_in_one_column_are_distinct():
    rows = np.eye(1000)[np.arange(1500) % 900]
    first, number = distinct_rows(rows)
    assert len(first) == 900
    np.testing.assert_array_equal(rows[first][number], rows)


def test_tangent_frames_count_each_direction_once():
    g = np.random.default_rng(0)
    steps = g.normal(size=(50, 5, 4)) * [100, 60, 0, 0]
    frames = tangent_frames(steps.copy())
    shares = np.einsum("nka,nka->a", frames, frames) / 50
    np.testing.assert_allclose(shares, [0.85, 0.7, 0, 0], atol=0.15)
    np.testing.assert_allclose(tangent_frames(steps * 1e-9), frames)
