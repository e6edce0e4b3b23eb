"""Plumbing that every part shares: checks, error wording, compiling, the parallel loop."""
