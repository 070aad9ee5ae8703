"""The report as one page that needs no network."""

from importlib.resources import files

import jinja2
from plotly.offline import get_plotlyjs

from otel_gpu import __version__, units
from otel_gpu.recording.points import ratio
from otel_gpu.report.contents import Report
from otel_gpu.report.page import figures, timeline
from otel_gpu.report.table import Table

_ROWS = 500


def render(report: Report) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["printable"] = units.printable
    own = {
        name: (files(__name__) / f"page.{name}").read_text("utf-8")
        for name in ("html", "css", "js")
    }
    return environment.from_string(own["html"]).render(
        report=report,
        headlines=_headlines(report),
        tables=[table.shown(_ROWS) for table in report.tables if table.worth_showing],
        figures=figures.build(report),
        timeline=timeline.build(report.recording),
        version=__version__,
        style=own["css"],
        scripts=[get_plotlyjs(), own["js"]],
    )


def _headlines(report: Report) -> dict[str, str]:
    def total(table: Table, key: str) -> float:
        return sum(float(row[key] or 0) for row in table.rows)

    if not any(process.has_totals for process in report.recording.processes):
        return {}
    devices, energy = report.table("devices"), total(report.table("power"), "energy")
    busy, gaps = total(devices, "busy"), total(devices, "gaps")
    headlines = {
        "GPU busy": units.seconds(busy),
        "busy, from first operation to last": gaps and units.share(ratio(busy, busy + gaps) or 0),
        "kernel launches": units.count(total(report.table("kernels"), "count")),
        "copied": units.size(total(report.table("transfers"), "size")),
        "energy": energy and units.joules(energy),
        "dropped": units.count(total(report.table("dropped"), "count")),
    }
    return {name: str(value) for name, value in headlines.items() if value}
