"""The class that each record of a file is read into."""

from types import SimpleNamespace
from typing import Any

from bettilens.estimation.circles.circle import Ring
from bettilens.estimation.clusters import Peaks
from bettilens.estimation.overlap import Overlap
from bettilens.persistence.barcode import Barcode
from bettilens.results.consistency import check_report
from bettilens.results.metadata import Column
from bettilens.results.report import Cell, Report, Settings
from bettilens.steps.records import Shape, Transition, Unit
from bettilens.storage.codec import Builders
from bettilens.tracking.feature import Feature

CLASSES: dict[str, type] = {
    "report": Report,
    "settings": Settings,
    "cell": Cell,
    "barcode": Barcode,
    "shape": Shape,
    "transition": Transition,
    "unit": Unit,
    "feature": Feature,
    "peaks": Peaks,
    "overlap": Overlap,
    "column": Column,
    "ring": Ring,
}


def _checked_report(**fields: Any) -> Report:
    report = Report(**fields)
    check_report(report)
    return report


BUILDERS: Builders = {**CLASSES, "report": _checked_report, "history": SimpleNamespace}
