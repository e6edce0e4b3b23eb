"""A report as one page that works offline."""

import os
from importlib.resources import files

from bettilens._util.errors import import_extra
from bettilens._util.files import atomic_write
from bettilens.html.data import page_data
from bettilens.plots.choice import check_report, verdict_tags
from bettilens.results import text
from bettilens.results.report import Report


def write_html(
    report: Report, path: str | os.PathLike[str], *, title: str = "bettilens report"
) -> None:
    """Write a report as one page that needs no network. It needs the `html` extra.

    The page has the table of Betti numbers, the verdicts, and a slider that moves a cloud and its
    barcode through the layers. Choosing a bar lights up its samples.

    Args:
        report: The result of an analysis.
        path: The file to write. Missing folders are made.
        title: The page's heading.
    """
    check_report(report)
    jinja2, plotly = import_extra("jinja2", "html"), import_extra("plotly.offline", "html")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.from_string(_asset("page.html")).render(
        title=title,
        report=report,
        legend=text.legend(report),
        tags=verdict_tags,
        data=page_data(report),
        style=_asset("page.css"),
        script=_asset("page.js"),
        plotly=plotly.get_plotlyjs(),
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
