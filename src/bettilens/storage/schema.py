"""What a file holds, field by field. docs/file-format.md says it in words.

To store a new field, add its line as `Added(VERSION, kind)`: a file that lacks it then reads None.
To rename a field or change its meaning, write a migration too. Either needs a new `VERSION`, if
the present one has been released.
"""

from dataclasses import dataclass

VERSION = 2


@dataclass(frozen=True)
class Array:
    """An array of `"float"`, `"int"` or `"bool"`, with so many axes, or with any number."""

    values: str
    axes: int | None


@dataclass(frozen=True)
class Many:
    """A sequence."""

    item: "Kind"
    read_as: type = tuple


@dataclass(frozen=True)
class Named:
    """A mapping from text, in order."""

    item: "Kind"


@dataclass(frozen=True)
class Maybe:
    """A value, or None."""

    item: "Kind"


@dataclass(frozen=True)
class Added:
    """A field that came with a version of the format. It is None where a file lacks it."""

    version: int
    item: "Kind"


class Label:
    """A class label: a boolean, a whole number or text."""


# A type stands for one JSON value, and text for the record of that name.
Kind = type | str | Array | Many | Named | Maybe | Added

ROWS = Array("int", 1)
CURVES = Named(Array("float", 2))  # for each name, rows of step and value

RECORDS: dict[str, dict[str, Kind]] = {
    "report": {
        "settings": "settings",
        "classes": Many(Label, list),
        "class_sizes": Many(int, list),
        "widths": Named(int),
        "sources": Named(str),
        "cells": Named(Many("cell")),
        "stories": Many(Many("feature")),
        "rows": ROWS,
        "row_classes": ROWS,
        "clouds": Named(Array("float", 2)),
        "notes": Many(str),
        "overlaps": Added(2, Named("overlap")),
        "metadata": Added(2, Named("column")),
        "class_rings": Added(2, Named(Many("ring"))),
    },
    "settings": {
        "maxdim": int,
        "metric": str,
        "scale": Maybe(float),
        "max_points": int,
    },
    "cell": {
        "barcode": "barcode",
        "transition": "transition",
        "dimension": float,
        "separation": float,
        "shape": Added(2, "shape"),
        "separation_error": Added(2, float),
        "peaks": Added(2, "peaks"),
    },
    "barcode": {
        "bars": Many(Array("float", 2)),
        "cutoff": float,
        "scale": Maybe(float),
        "counted": Many(Array("bool", 1)),
        "confidence": Many(float),
        "outliers": Added(2, ROWS),
        "views": Added(2, Many(Many(str))),
    },
    "shape": {
        "betti": Many(int),
        "confident": Many(bool),
        "evidence": str,
        "sizes": Many(Array("float", 1)),
    },
    "transition": {
        "source": Maybe(str),
        "one_to_one": bool,
        "glued": ROWS,
        "squeezed": ROWS,
        "torn": Array("int", 2),
        "stretched": ROWS,
        "mixed": ROWS,
        "units": Many("unit"),
        "before": Maybe("transition"),
        "rounded": Added(2, ROWS),
        "witnesses": Added(2, Named(Array("float", None))),
    },
    "unit": {
        "index": int,
        "kind": str,
        "at": float,
        "count": int,
        "below": bool,
        "rows": Added(2, ROWS),
    },
    "feature": {
        "number": int,
        "dim": int,
        "rows": ROWS,
        "cycle": ROWS,
        "born": str,
        "born_by": Maybe(str),
        "bars": Named(Maybe(int)),
        "ended": Maybe(str),
        "ended_by": Maybe(str),
        "fate": Maybe(str),
        "merged_into": Maybe(int),
        "angle_rows": Added(2, ROWS),
        "angles": Added(2, Array("float", 1)),
        "view": Added(2, Array("float", 2)),
        "view_layer": Added(2, str),
    },
    "peaks": {
        "bars": Array("float", 2),
        "p_values": Array("float", 1),
        "members": Array("int", 1),
    },
    "overlap": {
        "pairs": Array("float", 1),
        "pair_errors": Array("float", 1),
        "rows": Array("float", 1),
        "row_errors": Array("float", 1),
        "among": Array("int", 1),
    },
    "column": {
        "values": Array("float", 1),
        "names": Many(str),
    },
    "ring": {
        "order": Array("int", 1),
        "centres": Array("float", 2),
        "coordinates": Array("float", 2),
        "p_value": float,
        "share": float,
    },
    # One entry of a history's journal: a report, or the curves' new points, or both.
    "history": {
        "step": Maybe(int),
        "report": Maybe("report"),
        "metrics": CURVES,
        "parameters": CURVES,
        "drift": Added(2, CURVES),
        "baseline": Added(2, Named(Array("float", 1))),
    },
}
