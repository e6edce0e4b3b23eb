import numpy as np
import pytest
import torch
from ripser import ripser
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from shapes import even, ring

import bettilens as bl
from bettilens.geometry.precomputed import as_distances

POLYGON = squareform(pdist(ring(even(60))))
NEAR = np.where(POLYGON < 1, POLYGON, 0)
CLOUD = np.random.default_rng(0).normal(size=(40, 3))

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")


@pytest.mark.parametrize(
    "store",
    [
        *(sparse.coo_matrix, sparse.csr_array, sparse.csc_matrix, sparse.lil_array),
        *(sparse.dok_array, sparse.dia_array),
        lambda dense: sparse.bsr_array(dense, blocksize=(4, 4)),
        lambda dense: sparse.triu(dense),
        lambda dense: sparse.tril(dense),
        lambda dense: torch.tensor(dense).to_sparse(),
        lambda dense: torch.tensor(dense).to_sparse_csr(),
        lambda dense: torch.tensor(dense).to_sparse_bsr((4, 4)),
    ],
)
def test_an_absent_entry_is_no_edge(store):
    bars = bl.barcode(store(NEAR), metric="precomputed")
    assert len(bars[0]) == 60
    np.testing.assert_allclose(bars[1], [[0.10467, np.inf]], rtol=1e-4)
    expected = np.where(POLYGON < 1, POLYGON, np.inf)
    np.testing.assert_array_equal(as_distances(store(NEAR)).square(), expected)


@pytest.mark.parametrize("seed", range(6))
def test_sparse_equals_ripser_stored_zeros_included(seed):
    g = np.random.default_rng(seed)
    u, v = np.nonzero(np.triu(g.random((30, 30)) < 0.4, 1))
    matrix = sparse.coo_matrix((g.integers(9, size=len(u)).astype(float), (u, v)), (30, 30))
    expected = ripser(matrix, maxdim=2, thresh=6, distance_matrix=True)["dgms"]
    found = bl.barcode(matrix, 2, metric="precomputed", cutoff=6)
    for bars, truth in zip(found, expected, strict=True):
        assert sorted(bars.tolist()) == sorted(truth.tolist())


@pytest.mark.parametrize("store", [np.array, list, torch.tensor])
def test_condensed_is_scipys(store):
    condensed = pdist(np.r_[CLOUD, CLOUD[:1]])
    expected = bl.barcode(squareform(condensed), 2, metric="precomputed")
    assert bl.barcode(store(condensed), 2, metric="precomputed") == expected
    rows = np.array([7, 2, 40, 7])
    part = squareform(condensed)[np.ix_(rows, rows)]
    np.testing.assert_array_equal(as_distances(store(condensed)).square(rows), part)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.ones(7), r"n\(n - 1\)/2"),
        (np.zeros((2, 3, 3)), "square"),
        ([1, 1, 1, 1, -1, 1], r"negative entry at \(1, 3\)"),
        ([1, 1, np.nan, 1, 1, 1], r"NaN at \(0, 3\)"),
        (sparse.csr_array([[0, 1], [2, 0]]), r"symmetric: see \(0, 1\)"),
        (sparse.csr_array([[1, 0.5], [0.5, 1]]), "similarities"),
        (sparse.csr_array([[0, -1], [0, 0]]), r"negative entry at \(0, 1\)"),
        (sparse.csr_array((3, 4)), "square"),
        (sparse.csr_array((200_000, 200_000)), "subsample"),
    ],
)
def test_bad_distances(given, cause):
    with pytest.raises(ValueError, match=cause):
        bl.barcode(given, metric="precomputed")


@pytest.mark.parametrize("function", [bl.betti, bl.barcode])
def test_what_is_plainly_no_cloud_is_refused(function):
    for metric in ("euclidean", "sqeuclidean", "cosine"):
        with pytest.raises(ValueError, match="condensed distances of 40 points"):
            function(pdist(CLOUD, metric))
    with pytest.raises(ValueError, match=r"\(1, 40, 3\), which is a single row"):
        function(CLOUD[None])
    with pytest.raises(ValueError, match="too large to make dense"):
        function(sparse.csr_array((200_000, 200_000)))


def test_a_line_is_read_though_its_length_is_that_of_condensed_distances():
    for line in (np.linspace(0, 1, 300), np.random.default_rng(0).random(120)):
        assert bl.barcode(line) == bl.barcode(line[:, None])
