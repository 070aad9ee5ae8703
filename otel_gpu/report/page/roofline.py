"""Each hot kernel against the device's peaks."""

import math
from typing import Any

from otel_gpu.report.contents import Report
from otel_gpu.report.page.plotting import BLUE, ORANGE, PURPLE, Figure, label, make_figure
from otel_gpu.report.tables.verdicts import SATURATED
from otel_gpu.schema import DefaultCounter

_VERDICTS = {"memory-bound": ORANGE, "compute-bound": BLUE, "latency-bound": PURPLE}


def roofline(report: Report) -> Figure:
    """Sampling counts no FLOPs, so both axes are shares of the device's peaks."""
    rows: list[Any] = [
        {**row, "y": (y := max(float(compute), 1e-3)), "x": y / max(float(memory), 1e-3)}
        for row in report.table("verdicts").rows
        if (compute := row["compute"]) is not None
        and (memory := row.get(DefaultCounter.DRAM_UTILIZATION)) is not None
    ]
    traces: list[dict[str, Any]] = [
        {
            "name": name,
            "mode": "lines",
            "x": [1e-4, 1, 1e4] if rows else [],
            "y": [1e-4 * height, height, height],
            "line": {"color": "#7d8794", "dash": dash, "width": 1.5},
            "hoverinfo": "skip",
        }
        for name, height, dash in (("peak", 1, "solid"), (f"{SATURATED:.0%}", SATURATED, "dot"))
    ]
    # Powers of ten, around the points and the ridge.
    xs, ys = ([0, *(math.log10(row[axis]) for row in rows)] for axis in "xy")
    across = [min(xs) - 0.5, max(xs) + 0.7]
    up = [min(*ys, -0.7) - 0.2, 0.1]
    _choose_labels(rows, (across[1] - across[0]) / 4, (up[1] - up[0]) / 20)
    for verdict, colour in _VERDICTS.items():
        same = [row for row in rows if row["verdict"] == verdict]
        traces.append(
            {
                "name": verdict,
                "mode": "markers+text",
                "x": [row["x"] for row in same],
                "y": [row["y"] for row in same],
                "text": [label(row["kernel"], 32) if row["named"] else "" for row in same],
                "textposition": "middle right",
                "marker": {"color": colour, "size": 11},
                "hovertext": [
                    f"{label(row['kernel'])}<br>{label(row['evidence'])}" for row in same
                ],
                "hoverinfo": "text",
            }
        )
    xaxis = {
        "type": "log",
        "range": across,
        "dtick": "D2",
        "title": {"text": "Compute for each byte from DRAM (1 is the ridge)"},
    }
    yaxis = {**xaxis, "range": up, "tickformat": "~%", "title": {"text": "Share of peak compute"}}
    caption = (
        "A kernel near the sloping line is limited by memory, and one near the flat line by "
        "compute. One far below both waits for something else."
    )
    return make_figure(
        "Roofline", traces, caption, height=400, xaxis={**xaxis, "tickformat": "~g"}, yaxis=yaxis
    )


def _choose_labels(rows: list[Any], width: float, height: float) -> None:
    """Names the hottest points that have free room to their right. Hovering names any."""
    for row in rows:
        row["named"] = not any(
            abs(math.log10(other["y"] / row["y"])) < height
            and (-width if other.get("named") else 0) < math.log10(other["x"] / row["x"]) < width
            for other in rows
            if other is not row
        )
