"""Awkward distances, and their barcodes from an independent library."""

import gudhi
import numpy as np
from scipy.spatial.distance import pdist, squareform
from shapes import angles, ring


def ordered(bars):
    bars = np.array(bars, float).reshape(-1, 2)
    bars = bars[bars[:, 1] > bars[:, 0]]
    return bars[np.lexsort(bars.T)]


def by_gudhi(distances, maxdim, cutoff=np.inf):
    rips = gudhi.RipsComplex(distance_matrix=distances, max_edge_length=min(cutoff, 1e300))
    tree = rips.create_simplex_tree(max_dimension=maxdim + 1)
    tree.compute_persistence(homology_coeff_field=2, persistence_dim_max=True)
    return [ordered(tree.persistence_intervals_in_dimension(dim)) for dim in range(maxdim + 1)]


def awkward_distances(seed, n):
    """Clouds, ties, duplicates, near ties, absent edges and distances that are no metric."""
    g = np.random.default_rng(seed)
    pairs = n * (n - 1) // 2
    condensed = [
        lambda: pdist(g.normal(size=(n, g.integers(1, 9)))),
        lambda: pdist(g.integers(4, size=(n, 3))),
        lambda: pdist(g.standard_cauchy((n, 2))),
        lambda: pdist(ring(angles(n, g))[g.integers(n, size=n)]),
        lambda: g.uniform(size=pairs),
        lambda: g.integers(6, size=pairs).astype(float),
        lambda: 1 + g.integers(1000, size=pairs) * 2.0**-52,
        lambda: np.where(g.uniform(size=pairs) < 0.7, np.inf, g.uniform(size=pairs)),
        lambda: pdist(g.normal(size=(n, 2)) + 20 * g.integers(3, size=(n, 2))),
    ][seed % 9]()
    return squareform(condensed, checks=False)
