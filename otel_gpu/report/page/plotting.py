"""What the page's plots share."""

import html
import math
from typing import Any

from otel_gpu import units

Figure = dict[str, Any]

BLUE, ORANGE, PURPLE, GREY, RED = "#3b76c4", "#e08a2e", "#8a5cc2", "#98a1ad", "#d63c3c"
_LABEL, _NARROW_LABEL = 42, 18
_DECADES = {10.0**power: units.seconds(10.0**power) for power in range(-9, 5)}
_TIME_AXIS = {
    "type": "log",
    "tickvals": list(_DECADES),
    "ticktext": [text.replace(".00", "").replace(".0", "") for text in _DECADES.values()],
}


def label(name: object, longest: int = 200) -> str:
    """Plotly reads tags in its labels."""
    text = units.printable(str(name))
    if len(text) > longest:  # Kernels of a family differ at the end.
        text = f"{text[: longest // 3]}…{text[longest // 3 - longest + 1 :]}"
    return html.escape(text, quote=False)


def make_figure(
    title: str, traces: list[dict[str, Any]], caption: str = "", **layout: Any
) -> Figure:
    return {"title": title, "caption": caption, "data": traces, "layout": {"height": 280, **layout}}


def by_row(
    title: str, rows: list[Any], key: str, traces: list[dict[str, Any]], **layout: Any
) -> Figure:
    """A line for each row of a table, the first at the top."""
    places = list(range(len(rows)))
    names = {
        "tickvals": places,
        "ticktext": [label(row[key], _LABEL) for row in rows],
        "narrow_ticktext": [label(row[key], _NARROW_LABEL) for row in rows],  # For plots.js.
        "range": [len(rows) - 0.5, -0.5],
        "showgrid": False,
    }
    traces = [{"y": places, "orientation": "h", **trace} for trace in traces]
    return make_figure(title, traces, yaxis=names, height=90 + 24 * max(len(rows), 2), **layout)


def make_bars(name: str, values: list[Any], colour: str, hover: list[str]) -> dict[str, Any]:
    return {
        "type": "bar",
        "name": name,
        "x": values,
        "marker": {"color": colour},
        "hovertext": hover,
        "hoverinfo": "text",
    }


def time_axis(times: list[float]) -> dict[str, Any]:
    powers = [math.log10(time) for time in times] or [0]
    return {**_TIME_AXIS, "range": [math.floor(min(powers)) - 0.1, math.ceil(max(powers)) + 0.1]}
