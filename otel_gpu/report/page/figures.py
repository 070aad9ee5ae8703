"""The page's plots, as Plotly's JSON, by the table that each goes with."""

import math
from collections import Counter, defaultdict
from typing import Any

from otel_gpu import units
from otel_gpu.recording.totals import group
from otel_gpu.report import lanes
from otel_gpu.report.captured_series import captured_series
from otel_gpu.report.contents import Report
from otel_gpu.report.page.plotting import (
    BLUE,
    GREY,
    ORANGE,
    PURPLE,
    Figure,
    by_row,
    label,
    make_bars,
    make_figure,
    time_axis,
)
from otel_gpu.report.page.roofline import roofline
from otel_gpu.report.series import BUSY
from otel_gpu.schema import Metric

_PARTS = {"compute": BLUE, "communication": PURPLE, "copy": ORANGE, "idle": GREY}
_OVER_TIME = {BUSY: "devices", "Power (W)": "power", "Card's memory (GB)": "power"}
_KERNELS, _PROCESSES = 12, 32


def build(report: Report) -> dict[str, list[Figure]]:
    figures = defaultdict(list)
    for table, figure in (
        ("devices", _gaps(report)),
        *_over_time(report),
        ("steps", _steps(report)),
        ("kernels", _kernel_shares(report)),
        ("kernels", _kernel_percentiles(report)),
        ("verdicts", roofline(report)),
        ("ranks", _ranks(report)),
    ):
        if any(trace["x"] for trace in figure["data"]):
            figures[table].append(figure)
    return dict(figures)


def _kernel_shares(report: Report) -> Figure:
    rows: list[Any] = report.table("kernels").rows[:_KERNELS]
    hover = [f"{label(row['kernel'])}<br>{units.seconds(row['time'])}" for row in rows]
    bars = make_bars("", [row["share"] for row in rows], BLUE, hover)
    return by_row("Share of kernel time", rows, "kernel", [bars], xaxis={"tickformat": ".0%"})


def _kernel_percentiles(report: Report) -> Figure:
    rows: list[Any] = [row for row in report.table("kernels").rows[:_KERNELS] if row["p50"]]
    traces = [
        {
            "mode": "markers",
            "name": key,
            "x": [row[key] for row in rows],
            "marker": {"color": colour, "size": size},
            "hovertext": [
                f"{label(row['kernel'])}<br>{key} {units.seconds(row[key])}" for row in rows
            ],
            "hoverinfo": "text",
        }
        for key, colour, size in (("p99", GREY, 13), ("p90", ORANGE, 10), ("p50", BLUE, 7))
    ]
    axis = time_axis([row[key] for row in rows for key in ("p50", "p99")])
    return by_row("Duration of a launch", rows, "kernel", traces, xaxis=axis)


def _gaps(report: Report) -> Figure:
    gaps = group(report.recording.processes, Metric.IDLE_DURATION)[()]
    time: dict[int, float] = defaultdict(float)
    counts: Counter[int] = Counter()
    for length, count in gaps.between(1e-9).buckets.items():
        time[step := math.floor(math.log10(length) * 4)] += length * count
        counts[step] += count
    middles = [10 ** ((step + 0.5) / 4) for step in time]
    hover = [
        f"{counts[step]:,} gaps of about {units.seconds(middle)}: {units.seconds(time[step])}"
        for step, middle in zip(time, middles, strict=True)
    ]
    bars = make_bars("", middles, BLUE, hover)
    bars |= {"y": list(time.values()), "width": [middle / 2 for middle in middles]}
    return make_figure(
        "Idle time by length of gap",
        [bars],
        "A gap lies between two operations on a device. Short gaps point to the cost of launching, "
        "and long ones to the host's own work.",
        xaxis=time_axis(middles),
        yaxis={"ticksuffix": "s", "exponentformat": "SI", "minexponent": 1},
    )


def _over_time(report: Report) -> list[tuple[str, Figure]]:
    origin = lanes.origin(report.recording)
    traces = defaultdict(list)
    for series in captured_series(report.recording):
        if series.name in _OVER_TIME and len(series.values) > 2:
            traces[series.name].append(
                {
                    "name": label(series.device.place),
                    "x": [(time - origin) / 1e9 for time, _ in series.values],
                    "y": [value for _, value in series.values],
                    "mode": "lines",
                    "line": {"shape": "hv"},
                }
            )
    axes: dict[str, Any] = {"xaxis": {"ticksuffix": " s"}, "yaxis": {"rangemode": "tozero"}}
    return [
        (_OVER_TIME[name], make_figure(name, lines, **axes, showlegend=1 < len(lines) <= 8))
        for name, lines in traces.items()
    ]


def _steps(report: Report) -> Figure:
    rows: list[Any] = report.table("steps").rows[:_PROCESSES]
    traces = [
        make_bars(
            part,
            [row[part] for row in rows],
            colour,
            [f"{part} {units.share(row[part] or 0)}" for row in rows],
        )
        for part, colour in _PARTS.items()
    ]
    return by_row(
        "A step's time", rows, "process", traces, barmode="stack", xaxis={"tickformat": ".0%"}
    )


def _ranks(report: Report) -> Figure:
    rows: list[Any] = sorted(report.table("ranks").rows, key=lambda row: float(row["time"] or 0))
    rows = rows[:_PROCESSES] if len(rows) > 1 else []
    bars = make_bars(
        "", [row["time"] for row in rows], PURPLE, [units.seconds(row["time"]) for row in rows]
    )
    title = "Time in collectives: the others wait for the rank with least"
    return by_row(title, rows, "process", [bars], xaxis={"ticksuffix": " s"})
