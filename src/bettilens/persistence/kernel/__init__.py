"""Exact H0, H1 and H2 of a flag filtration, compiled with numba."""
