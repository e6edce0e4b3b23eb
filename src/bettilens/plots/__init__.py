"""Figures of results. Each function returns a matplotlib `Figure` and shows nothing itself."""

from bettilens.plots.barcodes import plot_barcodes, plot_diagrams
from bettilens.plots.circles import plot_circle
from bettilens.plots.curves import plot_betti_curves
from bettilens.plots.depth import plot_depth
from bettilens.plots.diffs import plot_diff, plot_diff_map
from bettilens.plots.history import plot_history
from bettilens.plots.layers import plot_layers
from bettilens.plots.measures import plot_measures
from bettilens.plots.overlap import plot_overlap

__all__ = [
    "plot_barcodes",
    "plot_betti_curves",
    "plot_circle",
    "plot_depth",
    "plot_diagrams",
    "plot_diff",
    "plot_diff_map",
    "plot_history",
    "plot_layers",
    "plot_measures",
    "plot_overlap",
]
