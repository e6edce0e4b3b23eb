"""Check distances that a user has computed: square, condensed or sparse."""

import math
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from bettilens._util import checks
from bettilens.geometry.graphs import Graph, check_edges
from bettilens.geometry.symmetry import is_clean
from bettilens.geometry.triangle import Triangle

MAX_POINTS = 30_000
_WHAT = "precomputed distances"


def as_distances(data: Any, threads: int = 1) -> Triangle:
    """A square matrix, a vector in the order of `pdist`, or a sparse matrix, checked.

    A matrix must be symmetric up to rounding. Infinity, in the result too, stands for no edge.
    """
    if checks.is_sparse(data):
        graph = as_graph(data)
        distances = Triangle.empty(graph.n)
        distances.values[:] = np.inf
        distances.values[distances.starts[graph.u] + graph.v] = graph.lengths
        return distances
    point_count(np.shape(data))  # before anything is copied
    array = checks.as_floats(data, _WHAT)
    n = point_count(array.shape)
    return _from_vector(array, n) if array.ndim == 1 else _from_matrix(array, threads)


def as_graph(matrix: Any) -> Graph:
    """The edges of a sparse matrix of scipy or torch: its stored entries, zeros included.

    An edge may be stored in one direction only, as in a triangle or a graph of neighbours.
    """
    if len(matrix.shape) != 2:
        raise ValueError(f"sparse {_WHAT} must be square; their shape is {tuple(matrix.shape)}")
    n, entries = point_count(matrix.shape), _stored_entries(matrix)
    rows, columns = (index.astype(np.int64) for index in entries.coords)
    slack, lengths = _slack(entries.data), entries.data.astype(np.float64)
    if (off := ~(lengths >= -slack * _precision(entries.data))).any():
        raise _bad_entry(lengths[off][0], (rows[off][0], columns[off][0]))
    if (off := (rows == columns) & (lengths > slack)).any():
        raise _bad_diagonal(rows[off][0], lengths[off][0])

    kept = (rows != columns) & np.isfinite(lengths)
    keys = (np.minimum(rows, columns) * n + np.maximum(rows, columns))[kept]
    order = np.argsort(keys, kind="stable")
    keys, lengths = keys[order], np.abs(lengths[kept][order])
    (twice,) = np.nonzero(keys[1:] == keys[:-1])
    if (off := np.abs(lengths[twice] - lengths[twice + 1]) > slack).any():
        raise ValueError(f"{_WHAT} must be symmetric: see {divmod(int(keys[twice][off][0]), n)}")
    lengths[twice] = np.maximum(lengths[twice], lengths[twice + 1])
    keys, lengths = np.delete(keys, twice + 1), np.delete(lengths, twice + 1)
    order = np.argsort(lengths, kind="stable")
    return Graph(n, keys[order] // n, keys[order] % n, lengths[order])


def _stored_entries(matrix: Any) -> coo_array:
    """Each entry once. The zeros that fill up a block or a diagonal are no entries."""
    is_tensor = hasattr(matrix, "detach")
    layout = str(matrix.layout) if is_tensor else matrix.format
    if is_tensor:
        tensor = matrix.detach().cpu().to_sparse_coo().coalesce()
        if tensor.dense_dim():
            raise ValueError(f"sparse {_WHAT} must be sparse in both of their axes")
        values, indices = tensor.values(), tensor.indices().numpy()
    else:
        check_edges(matrix.nnz // 2)
        stored = matrix.tocoo()
        values, indices = stored.data, stored.coords
    values = checks.as_floats(values, _WHAT)
    entries = coo_array((values, tuple(indices)), tuple(matrix.shape), copy=True)
    entries.sum_duplicates()
    if layout.endswith(("bsr", "bsc", "dia")):
        entries.eliminate_zeros()
    return entries


def point_count(shape: tuple[int, ...]) -> int:
    """How many points have distances of this shape."""
    n = checks.condensed_size(shape[0]) if len(shape) == 1 else None
    n = shape[0] if len(shape) == 2 and shape[0] == shape[1] else n
    if not n:
        raise ValueError(
            f"{_WHAT} must be a square matrix, or a vector of length n(n - 1)/2 as from pdist; "
            f"their shape is {tuple(shape)}"
        )
    if n > MAX_POINTS:
        raise ValueError(
            f"{_WHAT} between {n:,} points are too many; the limit is {MAX_POINTS:,}. "
            "Take a subsample"
        )
    return n


def _from_vector(vector: np.ndarray, n: int) -> Triangle:
    distances = Triangle.condensed(np.require(vector, np.float64, ["C", "W"]), n)
    if len(vector) == 0 or vector.min() > 0:
        return distances
    if (off := ~(vector >= -_slack(vector) * _precision(vector))).any():
        at = int(off.argmax())
        u = int(np.searchsorted(distances.starts + np.arange(n), at)) - 1
        raise _bad_entry(vector[at], (u, at - distances.starts[u]))
    return Triangle.condensed(np.abs(distances.values), n)  # -0.0 too would sort wrongly


def _from_matrix(matrix: np.ndarray, threads: int) -> Triangle:
    distances = np.require(matrix, np.float64, ["C", "W"])  # or numba would compile a second time
    if is_clean(distances, threads):
        return Triangle.of(distances)

    if (off := np.isnan(distances)).any():
        raise _bad_entry(np.nan, _first(off))
    slack = _slack(matrix)
    if (off := np.abs(distances.diagonal()) > slack).any():
        raise _bad_diagonal(off.argmax(), distances.diagonal()[off][0])
    if (off := distances < -slack * _precision(matrix)).any():
        raise _bad_entry(distances[off][0], _first(off))
    if (off := ~np.isclose(distances, distances.T, rtol=0, atol=slack)).any():
        triangular = not (np.triu(distances, 1).any() and np.tril(distances, -1).any())
        cause = "they are triangular; add the transpose" if triangular else f"see {_first(off)}"
        raise ValueError(f"{_WHAT} must be symmetric: {cause}")
    return Triangle.of(np.abs(np.maximum(distances, distances.T, order="C").clip(0)))


def _precision(values: np.ndarray) -> float:
    """Distances from a matrix product keep half of their digits."""
    return math.sqrt(np.finfo(values.dtype).eps)


def _slack(values: np.ndarray) -> float:
    """By how much such distances can miss symmetry and the zero diagonal."""
    return 8 * _precision(values) * float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _bad_entry(value: float, where: tuple[Any, ...]) -> ValueError:
    what = "NaN" if np.isnan(value) else "a negative entry"
    return ValueError(f"{_WHAT} hold {what} at {tuple(map(int, where))}")


def _bad_diagonal(row: Any, value: float) -> ValueError:
    return ValueError(
        f"{_WHAT} must be zero on the diagonal, but entry {row} is {value:g}. If these are "
        "similarities, convert them first"
    )


def _first(mask: np.ndarray) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(mask.argmax(), mask.shape))
