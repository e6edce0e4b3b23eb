"""Bring what an earlier version wrote up to the present schema, one version at a time.

A migration moves and renames. It never makes up a value: an `Added` field stays absent.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from bettilens.storage.codec import Encoded
from bettilens.storage.schema import VERSION


def _history_as_entries(history: Encoded) -> list[Encoded]:
    """Version 1 kept a whole run in one archive, with its arrays named `STEP/field`."""
    groups: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for key, array in history.arrays.items():
        group, _, name = key.partition("/")
        groups[group][name] = array
    empty: dict = {"step": None, "report": None, "metrics": {}, "parameters": {}}
    entries = [
        Encoded(empty | {"step": step, "report": report}, groups[str(step)])
        for step, report in history.content["reports"]
    ]
    for curves in ("metrics", "parameters"):
        for index, name in enumerate(history.content[curves]):
            points = groups[curves][str(index)]
            content = empty | {curves: {name: [0, *points.shape]}}
            entries.append(Encoded(content, {f"history.{curves}": points.ravel()}))
    return entries


# For a kind of file and a version, what turns one of its records into those of the next version.
_MIGRATIONS: dict[tuple[str, int], Callable[[Encoded], list[Encoded]]] = {
    ("history", 1): _history_as_entries,
}


def migrate(record: Encoded, kind: str, version: int) -> list[Encoded]:
    """A record of any version as records of the present one."""
    records = [record]
    for old in range(version, VERSION):
        if migration := _MIGRATIONS.get((kind, old)):
            try:
                records = [new for each in records for new in migration(each)]
            except (LookupError, TypeError, ValueError) as error:
                raise ValueError(f"it is no {kind} of format version {old}: {error!r}") from error
    return records
