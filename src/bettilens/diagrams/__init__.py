"""Distances between persistence diagrams, and diagrams as vectors."""
