"""What every report keeps to, checked on one from a file, since plots and tables rely on it."""

from collections.abc import Iterator

import numpy as np

from bettilens.estimation.clusters import Peaks
from bettilens.persistence.barcode import Barcode
from bettilens.results.report import Report, Settings
from bettilens.steps.records import KINDS, Shape, Transition
from bettilens.tracking.feature import Feature


def check_report(report: Report) -> None:
    """Raise a `ValueError` that names the first part which does not fit the rest."""
    _check_layers(report)
    _check_classes(report)
    _check_row_values(report)
    order = np.argsort(report.row_classes, kind="stable")
    members = np.split(report.rows[order], np.cumsum(np.bincount(report.row_classes))[:-1])
    for i, (label, rows) in enumerate(zip(report.classes, members, strict=True)):
        named: list[np.ndarray] = []
        for layer, cells in report.cells.items():
            cell, where = cells[i], f"class {label!r} in layer {layer!r}"
            _check_barcode(cell.barcode, report.settings, where)
            _need(not np.isinf([cell.dimension, cell.separation]).any(), f"a measure of {where}")
            _need(_shape_fits(cell.shape, report.settings), f"the shape of {where}")
            _need(_peaks_fit(cell.peaks, len(rows)), f"a cluster of {where}")
            first = layer not in report.sources
            _need((cell.transition.source is None) == first, f"the source of {where}")
            named += _evidence(cell.transition, where)
            named += [] if cell.barcode.outliers is None else [cell.barcode.outliers]
        for number, feature in enumerate(report.stories[i]):
            _need(
                feature.number == number and _fits(feature, report, i),
                f"feature {number} of class {label!r}",
            )
            named += [feature.rows, feature.cycle]
            named += [] if feature.angle_rows is None else [feature.angle_rows]
        _need(np.isin(np.concatenate(named), rows).all(), f"a row named for class {label!r}")


def _need(holds: bool | np.bool_, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} does not fit the rest")


def _check_layers(report: Report) -> None:
    layers = report.layers
    _need(bool(layers) and "" not in layers, "the list of layers")
    _need(list(report.widths) == layers and min(report.widths.values()) > 0, "the list of widths")
    _need(list(report.clouds) == layers, "the list of clouds")
    _need(list(report.sources) == layers[1:], "the list of sources")
    depth = {layer: i for i, layer in enumerate(layers)}
    for layer, source in report.sources.items():
        _need(depth.get(source, len(layers)) < depth[layer], f"the source of layer {layer!r}")
    for layer, cloud in report.clouds.items():
        shaped = len(cloud) == len(report.rows) and 1 <= cloud.shape[1] <= 3
        _need(shaped and np.isfinite(cloud).all(), f"the cloud of layer {layer!r}")


def _check_classes(report: Report) -> None:
    classes, rows, numbers = report.classes, report.rows, report.row_classes
    _need(len(set(map(type, classes))) == 1 and classes == sorted(set(classes)), "the class list")
    lists = [report.class_sizes, report.stories, *report.cells.values()]
    _need(all(len(each) == len(classes) for each in lists), "the number of classes")
    within = np.array_equal(np.unique(numbers), np.arange(len(classes)))
    _need(len(numbers) == len(rows) and within, "the array of each row's class")
    read = [min(size, report.settings.max_points) for size in report.class_sizes]
    _need(np.bincount(numbers).tolist() == read, "the size of a class")
    within = rows.min() >= 0 and int(rows.max()) < sum(report.class_sizes)
    _need(within and len(np.unique(rows)) == len(rows), "the array of row numbers")


def _check_row_values(report: Report) -> None:
    """The overlaps, metadata and rings, each of which has a value for each row that was read."""
    n, count = len(report.rows), len(report.classes)
    _need(not report.overlaps or list(report.overlaps) == report.layers, "the list of overlaps")
    for layer, overlap in (report.overlaps or {}).items():
        what = f"the overlap in layer {layer!r}"
        _need(len(overlap.pairs) == len(overlap.pair_errors) == count * (count - 1) // 2, what)
        _need(len(overlap.rows) == len(overlap.row_errors) == len(overlap.among) == n, what)
        _need(overlap.among.min() >= 0 and overlap.among.max() < count, what)
        _need(not np.isinf(np.r_[overlap.pairs, overlap.rows]).any(), what)
    for name, column in (report.metadata or {}).items():
        what, known = f"the metadata {name!r}", column.values[~np.isnan(column.values)]
        _need(len(column.values) == n and len(set(column.names)) == len(column.names), what)
        _need(not column.names or np.isin(known, np.arange(len(column.names))).all(), what)
    for layer, rings in (report.class_rings or {}).items():
        what = f"a ring in layer {layer!r}"
        _need(layer in report.cells, what)
        for ring in rings:
            _need(np.array_equal(np.sort(ring.order), np.arange(count)), what)
            _need((ring.centres.shape, ring.coordinates.shape) == ((count, 2), (n, 2)), what)


def _peaks_fit(peaks: Peaks | None, rows: int) -> bool:
    if peaks is None:
        return True
    clusters = np.unique(peaks.members)
    return (
        peaks.bars.shape == (len(peaks.p_values), 2)
        and len(peaks.members) == rows
        and len(clusters) <= len(peaks.bars)
        and np.array_equal(clusters, np.arange(len(clusters)))
    )


def _check_barcode(barcode: Barcode, settings: Settings, where: str) -> None:
    what = f"the barcode of {where}"
    parts = (barcode.bars, barcode.counted, barcode.confidence)
    _need(all(len(part) == settings.maxdim + 1 for part in parts), what)
    # A scale that the user did not choose has no unit, and so is of ordinary size.
    low, high = (0.01, 100) if settings.scale is None else (settings.scale, settings.scale)
    scale = np.nan if barcode.scale is None else barcode.scale
    _need(low <= scale <= high and scale <= barcode.cutoff <= 100 * scale, what)
    for bars, counted, confidence in zip(*parts, strict=True):
        _need(bars.shape == (len(counted), 2) and 0 <= confidence <= 1, what)
        births, deaths = bars.T
        _need(((births >= 0) & (births < deaths)).all(), what)
        # Not exactly the cutoff: in a file of format 1 the voids' bars are rounded.
        _need(((bars <= barcode.cutoff * 1.001) | np.isinf(bars)).all(), what)
    _need(len(barcode[0]) > 0, what)


def _shape_fits(shape: Shape | None, settings: Settings) -> bool:
    return shape is None or (
        len(shape.betti) == len(shape.confident) == settings.maxdim + 1
        and min(shape.betti) >= 0
        and all(np.isfinite(sizes).all() for sizes in shape.sizes)
    )


def _evidence(step: Transition | None, where: str) -> Iterator[np.ndarray]:
    """The rows that a step names, with those of the steps before it."""
    while step is not None:
        _need(step.torn.shape[1] == 2, f"the step into {where}")
        for pairs in (step.witnesses or {}).values():
            _need(pairs.shape[1:2] == (2,), f"a witness of the step into {where}")
        added = (step.rounded, *(unit.rows for unit in step.units))
        yield from (rows for rows in added if rows is not None)
        yield from (step.glued, step.squeezed, step.torn.ravel(), step.stretched, step.mixed)
        step = step.before


def _angles_fit(feature: Feature) -> bool:
    rows = -1 if feature.angle_rows is None else len(feature.angle_rows)
    return all(
        values is None or (values.shape == shape and bool(np.isfinite(values).all()))
        for values, shape in ((feature.angles, (rows,)), (feature.view, (rows, 2)))
    )


def _fits(feature: Feature, report: Report, index: int) -> bool:
    cells = report.cells
    return (
        0 <= feature.dim <= report.settings.maxdim
        and _angles_fit(feature)
        and (feature.view_layer is None or feature.view_layer in cells)
        and feature.born in cells
        and (feature.ended is None or feature.ended in cells)
        and {feature.born_by, feature.ended_by} <= {None, *KINDS}
        and feature.fate in (None, "cut", "closed", "merged")
        and 0 <= (feature.merged_into or 0) < len(report.stories[index])
        and all(
            layer in cells
            and (bar is None or 0 <= bar < len(cells[layer][index].barcode[feature.dim]))
            for layer, bar in feature.bars.items()
        )
    )
