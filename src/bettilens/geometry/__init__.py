"""Distances, neighbours, graphs, principal axes and sampling."""
