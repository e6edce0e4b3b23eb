"""A report as flat numbers: for data frames, comparisons and loggers."""

from typing import TYPE_CHECKING, Any

import numpy as np

from bettilens.steps.records import KINDS

if TYPE_CHECKING:
    from bettilens.results.report import Report


def cell_record(report: "Report", layer: str, label: Any) -> dict[str, Any]:
    """The row of `Report.to_dataframe` for a class in a layer."""
    shape, step = report.shape(layer, label), report.transition(layer, label)
    sizes = [*shape.sizes, *[np.empty(0)] * (len(shape.betti) - len(shape.sizes))]
    return {
        "layer": layer,
        "depth": report.layers.index(layer),
        "class": label,
        **_by_dimension(b=shape.betti, confident=shape.confident),
        "certainty": shape.certainty,
        "evidence": shape.evidence,
        **_by_dimension(
            shown=report.barcode(layer, label).betti(),
            confidence=report.barcode(layer, label).confidence,
            largest=[float(own.max()) if len(own) else np.nan for own in sizes],
            smallest=[float(own.min()) if len(own) else np.nan for own in sizes],
            surviving=report.surviving(layer, label),
        ),
        **{kind: kind in step.kinds for kind in KINDS},
        "mixed_rows": len(step.mixed),
        **report.measures(layer, label),
    }


def cell_numbers(report: "Report", layer: str, label: Any) -> dict[str, float]:
    """The counts and measures of that row, without errors and margins."""
    counts = _by_dimension(
        b=report.betti(layer, label),
        shown=report.barcode(layer, label).betti(),
        surviving=report.surviving(layer, label),
    )
    measures = report.measures(layer, label)
    return counts | {name: value for name, value in measures.items() if not name.endswith("_error")}


def layer_numbers(report: "Report", layer: str) -> dict[str, float]:
    """A layer's counts summed over the classes, and its measures averaged, where it has them."""
    cells = [cell_numbers(report, layer, label) for label in report.classes]
    found = {}
    for name in cells[0]:
        values = np.array([cell[name] for cell in cells], float)
        stem, dim = name[:-1], name[-1]
        if stem in ("b", "shown", "surviving"):
            found[f"{'betti' if stem == 'b' else stem}_{dim}"] = float(values.sum())
        elif name == "clusters":
            found[name] = float(values.sum())
        elif name in ("overlap", "separation", "dimension") and not np.isnan(values).all():
            found[name] = float(np.nanmean(values))
    if report.class_rings is not None:
        found["rings"] = float(len(report.rings(layer)))
    return found


def mean_overlap(report: "Report", layer: str) -> tuple[float, float]:
    """The overlap of the average pair of classes, and its standard error. NaN if there is none."""
    overlap = (report.overlaps or {}).get(layer)
    if overlap is None or np.isnan(overlap.pairs).all():
        return np.nan, np.nan
    # At most, the errors of two pairs go together wholly where the pairs share a class.
    count = len(report.classes)
    sharing = (2 * count - 3) / len(overlap.pairs)
    error = np.nanmean(overlap.pair_errors) * np.sqrt(sharing)
    return float(np.nanmean(overlap.pairs)), float(error)


def _by_dimension(**series: Any) -> dict[str, Any]:
    return {f"{name}{dim}": v for name, values in series.items() for dim, v in enumerate(values)}
