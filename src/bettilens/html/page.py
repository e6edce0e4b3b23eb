"""A report as one page that works offline."""

import os
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

from numpy.typing import ArrayLike

from bettilens._util.errors import import_extra
from bettilens._util.files import atomic_write
from bettilens.html.data import COLOURS, PageData
from bettilens.html.packing import pack
from bettilens.html.previews import row_images, row_texts
from bettilens.plots.choice import check_report
from bettilens.plots.scene import pairs
from bettilens.plots.scene.paints import Paint, TooManyCategories
from bettilens.plots.scene.scene import Color, Scene, has_overlap
from bettilens.results import text
from bettilens.results.findings import class_findings
from bettilens.results.report import Report

_STYLES = ("page", "cloud", "panels")


def write_html(
    report: Report,
    path: str | os.PathLike[str],
    *,
    title: str = "bettilens report",
    images: ArrayLike | Sequence[Any] | None = None,
    texts: ArrayLike | Sequence[str] | None = None,
    color: Color = None,
) -> None:
    """Write a report as one page that needs no network. It needs the `html` extra.

    The page moves a cloud through the layers, beside its barcode or the classes that mix, over
    the measures against depth, the table of Betti numbers and the verdicts.

    Args:
        report: The result of an analysis.
        path: The file to write. Missing folders are made.
        title: The page's heading.
        images: A picture for each row of the input, shown when the reader points at the row:
            an array or tensor with channels first or last, PIL images, paths, or a data set.
            Small copies go into the file.
        texts: A text for each row, likewise. Its first 400 characters go into the file.
        color: What the colours first show, as in `plot_layers`.
    """
    scene = Scene(check_report(report))
    jinja2 = import_extra("jinja2", "html")
    first = None if color is None else scene.paint(color)
    page = PageData(scene, _paints(scene, first))
    rows = report.rows[page.drawn]
    data = {
        "images": None if images is None else row_images(images, report, rows),
        "texts": None if texts is None else row_texts(texts, report, rows),
        "firstPaint": first and first.name,
        **page.as_dict(),
    }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    assets = files(__package__)
    whole = environment.from_string((assets / "page.html").read_text("utf-8")).render(
        data,
        title=title,
        findings=class_findings(report),
        legend=text.legend(report),
        notes=report.notes,
        has_overlap=has_overlap(report),
        overlap_note=pairs.NOTE,
        colours=COLOURS,
        style="".join((assets / "style" / f"{name}.css").read_text("utf-8") for name in _STYLES),
        modules={"imports": _modules()},
        packed=pack(data),
    )
    with atomic_write(path) as file:
        file.write(whole.encode(errors="backslashreplace"))


def _paints(scene: Scene, first: Paint | None) -> list[Paint]:
    """All that the report can be coloured by. The caller's own takes the place of a namesake."""
    paints = {}
    for name, make in scene.paint_makers().items():
        with suppress(TooManyCategories):  # such as a column of ids
            paints[name] = make()
    return list((paints | ({first.name: first} if first else {})).values())


def _modules() -> dict[str, str]:
    """The script's modules as data URLs, by the names under which they import each other."""
    modules = {}
    for file in (files(__package__) / "script").iterdir():
        if file.name.endswith(".js"):
            content = b64encode(file.read_bytes()).decode()
            modules[f"bettilens/{file.name}"] = f"data:text/javascript;base64,{content}"
    return modules
