"""The report as one page that needs no network, no address of its own and no storage."""

from importlib.resources import files

import jinja2
from plotly.offline import get_plotlyjs

from otel_gpu import __version__, units
from otel_gpu.report.contents import Report
from otel_gpu.report.page import figures, glossary, slowest, timeline
from otel_gpu.report.page.headlines import headlines, shares
from otel_gpu.schema import Attribute

_ROWS = 500
# They share one scope. The last starts the others.
_SCRIPTS = (
    *("text", "theme", "plots", "tables", "packing", "spans", "lanes", "drawing"),
    *("attributes", "details", "pointer", "keys", "timeline", "main"),
)


def render(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"printable": units.printable, "meanings": glossary.of_columns}
    plots = figures.build(report)
    tables = {table.key: table for table in report.tables}
    if lanes := timeline.build(report.recording, report.steps):
        plots[slowest.TABLE] = slowest.plots(report, lanes.place_of)
        tables[slowest.TABLE] = slowest.linked_table(report, lanes.place_of)
    shown = [table.shown(_ROWS) for table in tables.values() if table.worth_showing]
    return environment.get_template("page.html").render(
        report=report,
        shares=shares(report),
        headlines=headlines(report),
        above_timeline=[table for table in shown if table.key == slowest.TABLE],
        below_timeline=[table for table in shown if table.key != slowest.TABLE],
        figures=plots,
        timeline=lanes,
        full_name_key=Attribute.KERNEL_NAME,
        version=__version__,
        style=_read("page.css"),
        plotly=get_plotlyjs(),
        scripts=[_read(f"scripts/{name}.js") for name in _SCRIPTS],
    )


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text("utf-8")
