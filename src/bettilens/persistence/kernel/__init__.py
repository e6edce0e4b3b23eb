"""Exact H0 and H1 of a flag filtration, compiled with numba."""
