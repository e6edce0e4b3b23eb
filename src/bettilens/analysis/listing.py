"""Put findings in the user's terms: their row numbers, and only the layers that they asked for."""

from dataclasses import replace

import numpy as np

from bettilens.estimation.reading import Reading
from bettilens.representations import Representations
from bettilens.steps.records import Transition
from bettilens.tracking.feature import Feature


def listed_sources(given: Representations) -> dict[str, str]:
    """For each layer of the report but the first, the nearest one upstream of it."""
    sources: dict[str, str] = {}
    for name, source in given.sources.items():
        sources[name] = sources[source] if source in given.unlisted else source
    return {name: source for name, source in sources.items() if name not in given.unlisted}


def listed_reading(reading: Reading, rows: np.ndarray) -> Reading:
    """A reading whose barcode names its outliers by the user's row numbers."""
    found = reading.barcode.outliers
    outliers = None if found is None else np.sort(rows[found])
    return replace(reading, barcode=replace(reading.barcode, outliers=outliers))


def listed_transition(
    steps: dict[str, Transition], name: str, given: Representations, rows: np.ndarray
) -> Transition:
    """A step in the user's row numbers, with any step into its unlisted input attached."""
    step = steps[name]
    hidden = step.source is not None and step.source in given.unlisted
    return replace(
        step,
        glued=np.sort(rows[step.glued]),
        squeezed=np.sort(rows[step.squeezed]),
        torn=rows[step.torn],
        stretched=np.sort(rows[step.stretched]),
        mixed=np.sort(rows[step.mixed]),
        rounded=None if step.rounded is None else np.sort(rows[step.rounded]),
        units=tuple(
            replace(unit, rows=None if unit.rows is None else np.sort(rows[unit.rows]))
            for unit in step.units
        ),
        before=listed_transition(steps, str(step.source), given, rows) if hidden else None,
    )


def listed_feature(feature: Feature, given: Representations, rows: np.ndarray) -> Feature:
    """A feature in the user's row numbers. What befell it in an unlisted array is dated to the
    layer that follows."""
    names = list(given.arrays)

    def dated(name: str) -> str:
        return next(later for later in names[names.index(name) :] if later not in given.unlisted)

    return replace(
        feature,
        rows=np.sort(rows[feature.rows]),
        cycle=rows[feature.cycle],
        angle_rows=None if feature.angle_rows is None else rows[feature.angle_rows],
        born=dated(feature.born),
        ended=feature.ended and dated(feature.ended),
        bars={name: bar for name, bar in feature.bars.items() if name not in given.unlisted},
    )
