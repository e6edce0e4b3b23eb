"""A report's scene: the pieces of this folder, each worked out once."""

from collections.abc import Callable, Sequence, Sized
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bettilens._util.errors import unknown_name
from bettilens.estimation.circles.circle import Circle, Ring
from bettilens.plots.scene import paints
from bettilens.plots.scene.marks import Marks, find_marks
from bettilens.plots.scene.paints import Paint
from bettilens.plots.scene.tracks import TWINS, Tracks
from bettilens.plots.scene.views import View, layer_views
from bettilens.results.report import Report
from bettilens.tracking.feature import Feature

Color: TypeAlias = str | ArrayLike | Feature | Circle | Ring | None

FEW_CLASSES = 3  # more than these are drawn together, unless one is asked for


class Scene:
    def __init__(self, report: Report) -> None:
        self.report = report
        self._views: dict[str, list[View]] = {}
        self._marks: dict[tuple[str, int], Marks] = {}

    @cached_property
    def _tracks(self) -> list[Tracks]:
        return [Tracks(self.report, label) for label in self.report.classes]

    def tracks(self, label: Any) -> Tracks:
        return self._tracks[self.report.class_index(label)]

    def views(self, layer: str) -> list[View]:
        if layer not in self._views:
            self._views[layer] = layer_views(self.report, layer)
        return self._views[layer]

    def marks(self, layer: str, label: Any) -> Marks:
        cell = layer, self.report.class_index(label)
        if cell not in self._marks:
            self._marks[cell] = find_marks(self.tracks(label), layer, self.views(layer)[0])
        return self._marks[cell]

    def view(self, layer: str, labels: Sequence[Any]) -> View:
        """The view that suits some classes: that of their ring, or of a loop that is all of one."""
        whole, *planes = self.views(layer)
        if len(labels) > 1:
            return next((view for view in planes if len(view.ring)), whole)
        members = self.tracks(labels[0]).members
        loops = [view for view in planes if view.loop and view.label == labels[0]]
        if len(loops) == 1 and np.isfinite(loops[0].points[members, 0]).mean() >= TWINS:
            return loops[0]
        return whole

    def paint_makers(self) -> dict[str, Callable[[], Paint]]:
        """What this report can be coloured by, by name."""
        report = self.report
        makers = {
            "feature": lambda: paints.feature_paint(report, self._tracks),
            "class": lambda: paints.class_paint(report),
        }
        if has_clusters(report):
            makers["cluster"] = lambda: paints.cluster_paint(report)
        if has_overlap(report):
            makers["overlap"] = lambda: paints.overlap_paint(report)
        if report.class_rings or any(f.angles is not None for own in report.stories for f in own):
            makers["angle"] = self._angle_paint
        for name in report.metadata or {}:
            makers.setdefault(name, partial(self._metadata_paint, name))
        return makers

    def paint(self, color: Any) -> Paint:
        """The paint for a `color=` argument."""
        if isinstance(color, str):
            makers = self.paint_makers()
            if color not in makers:
                raise ValueError(f"this report has {unknown_name('color', color, makers)}")
            return makers[color]()
        return value_paint(color, self.report.rows, sum(self.report.class_sizes))

    def _angle_paint(self) -> Paint:
        """Each row's angle round the ring whose classes are tightest, or else its eldest loop."""
        report, angles = self.report, np.full(len(self.report.rows), np.nan)
        for tracks in self._tracks:
            for loop in reversed(tracks.features):
                if loop.angle_rows is not None:
                    angles[tracks.positions(loop.angle_rows)] = loop.angles
        if rings := [ring for rings in (report.class_rings or {}).values() for ring in rings]:
            spreads = [np.var(r.coordinates - r.centres[report.row_classes]) for r in rings]
            angles = rings[np.argmin(spreads)].angles
        return paints.angle_paint("angle", angles)

    def _metadata_paint(self, name: str) -> Paint:
        return paints.variable_paint(name, self.report.row_table()[name].reindex(self.report.rows))


def value_paint(color: Any, rows: np.ndarray, total: int | None) -> Paint:
    """The paint for some row numbers, from a loop, a circle or values for `total` rows."""
    import pandas as pd

    if isinstance(color, Feature):
        own, angles = loop_angles(color)
        color = pd.Series(angles, pd.Index(own, name="row"), name="angle")
    elif isinstance(color, Ring):
        check_length("the ring", color.angles, len(rows))
        color = pd.Series(color.angles, pd.Index(rows, name="row"), name="angle")
    elif isinstance(color, Circle):
        color = pd.Series(color.angles, name="angle")
    elif not isinstance(color, pd.Series | pd.Categorical):
        values = np.array(color.tolist() if hasattr(color, "tolist") else color, object)
        if values.ndim == 0 or values.size != len(values):
            raise ValueError(f"color must hold one value for each row; got shape {values.shape}")
        color = values.ravel()

    series = pd.Series(color)
    if series.index.name == "row":
        series = series.reindex(rows)
    else:
        check_length("color", series, total or max(len(series), rows.max() + 1))
        series = series.iloc[rows]
    if series.name == "angle" and series.abs().max() <= 2 * np.pi + 1e-6:
        return paints.angle_paint("angle", series.to_numpy(float, na_value=np.nan))
    name = "value" if series.name is None else str(series.name)
    # These names stand for colours that bars and keys rely on.
    taken = name in ("feature", "class", "cluster")
    return paints.variable_paint(f"given {name}" if taken else name, series)


def loop_angles(loop: Feature) -> tuple[np.ndarray, np.ndarray]:
    """A loop's row numbers and their angles."""
    if loop.angle_rows is None or loop.angles is None:
        raise ValueError(
            f"{loop.name} has no angles: only a loop that some layer's distances show has them, "
            "and a file from an earlier version lacks them"
        )
    return loop.angle_rows, loop.angles


def has_overlap(report: Report) -> bool:
    return len(report.classes) > 1 and bool(report.overlaps)


def has_clusters(report: Report) -> bool:
    return "clusters" in report.measures(report.layers[0], report.classes[0])


def check_length(name: str, values: Sized, rows: int) -> None:
    if len(values) != rows:
        raise ValueError(f"{name} has {len(values):,} entries, but the input had {rows:,} rows")
