"""The plots of time by step or request, and the list of the slowest. Both lead to the timeline."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from otel_gpu import units
from otel_gpu.recording.spans import Rows, find
from otel_gpu.report.contents import Report
from otel_gpu.report.page.plotting import GREY, ORANGE, RED, Figure, label, make_figure
from otel_gpu.report.steps import Steps
from otel_gpu.report.table import Table

TABLE = "slowest"
_NAMES, _PROCESSES, _IN_LEGEND = 4, 16, 4
_POINTS = 2_000  # In one plot.
_WIDEST_LINEAR = 50  # Times the median. Beyond it the usual steps would lie on the axis.


def linked_table(report: Report, place_of: Rows) -> Table:
    """With `link`, the span's place in the timeline, in each row whose span is there."""
    table = report.table(TABLE)
    ids = np.array([int(str(row["span_id"]), 16) for row in table.rows], np.uint64).view(np.int64)
    places = np.append(place_of, -1)[find(report.recording.spans.application["id"], ids)].tolist()
    rows = [
        {**row, "link": place} if place >= 0 else row
        for row, place in zip(table.rows, places, strict=True)
    ]
    columns = sorted(table.columns, key=lambda column: column.key == "span_id")  # For a phone.
    return replace(table, columns=columns, rows=rows)


def plots(report: Report, place_of: Rows) -> list[Figure]:
    """One for each of the names with most GPU time, with a line for each process."""
    by_name: dict[str, list[Steps]] = defaultdict(list)
    for steps in report.steps:
        by_name[steps.name].append(steps)
    ranked = sorted(by_name.values(), key=lambda same: -sum(each.busy.sum() for each in same))
    return [_plot(same, place_of) for same in ranked if max(map(len, same)) > 1][:_NAMES]


def _plot(same: list[Steps], place_of: Rows) -> Figure:
    name, noun = units.printable(same[0].name), same[0].noun
    notes = [f"Click a {noun} to see it in the timeline."]
    if not same[0].is_numbered:
        notes.append("They are numbered from 0, in the order in which they began.")
    if len(same) > _PROCESSES:
        notes.append(f"Of {len(same):,} processes, the {_PROCESSES} slowest are here.")
        same = sorted(same, key=_longest_own_time, reverse=True)[:_PROCESSES]
    run = math.ceil(max(map(len, same)) * len(same) / _POINTS)
    if run > 1:
        notes.append(f"A point is the longest of {run:,} in a row, or the one that failed.")
    shown = [(steps, _one_of_each_run(steps, run)) for steps in same]

    traces = [
        _points(label(steps.process.label) if len(same) > 1 else "took", [(steps, at)], place_of)
        | {"mode": "lines+markers", "line": {"width": 1}, "marker": {"size": 5}}
        | {"showlegend": len(same) <= _IN_LEGEND}
        for steps, at in shown
    ]
    if len(same) == 1:
        ((steps, at),) = shown
        # The longest of each run do not show what is usual.
        lines = {"GPU busy": steps.busy} | ({"usual": steps.usual} if run > 1 else {})
        along = {"x": traces[0]["x"], "mode": "lines", "line": {"width": 1.5}, "hoverinfo": "skip"}
        traces += ({"name": name, "y": each[at].tolist(), **along} for name, each in lines.items())
    for kind, colour, symbol in (
        ("start-up", GREY, "square"),
        ("slow", ORANGE, "circle"),
        ("failed", RED, "x"),
    ):
        marked = [(steps, at[_marks(steps)[kind][at]]) for steps, at in shown]
        marker = {"color": colour, "size": 9, "symbol": symbol}
        traces.append(_points(kind, marked, place_of) | {"mode": "markers", "marker": marker})

    seconds = np.concatenate([steps.seconds for steps in same])
    yaxis: dict[str, Any] = {"ticksuffix": "s", "exponentformat": "SI", "minexponent": 1}
    if seconds.max() > _WIDEST_LINEAR * (median := np.median(seconds)) > 0:
        powers = [math.log10(median) - 1.1, math.log10(seconds.max()) + 0.3]
        yaxis |= {"type": "log", "dtick": 1, "range": powers}
        notes.append("The scale is logarithmic.")
    return make_figure(
        f"Time by {noun}: {name}",
        traces,
        " ".join(notes),
        height=230,
        hovermode="closest",
        hoverdistance=40,
        xaxis={"tickformat": ",~f", "title": {"text": noun, "standoff": 4}},
        yaxis={**yaxis, "rangemode": "tozero"},
    )


def _longest_own_time(steps: Steps) -> float:
    """Without communication, in which every other rank waits as long as the late one took."""
    return float((steps.seconds - steps.communication)[steps.warm_up :].max())


def _one_of_each_run(steps: Steps, run: int) -> Rows:
    runs = np.arange(len(steps)) // run
    return np.lexsort((-steps.seconds, ~steps.failed, runs))[::run]


def _marks(steps: Steps) -> dict[str, Rows]:
    warming_up = np.arange(len(steps)) < steps.warm_up
    return {"start-up": warming_up, "slow": steps.slow, "failed": steps.failed}


def _points(name: str, chosen: list[tuple[Steps, Rows]], place_of: Rows) -> dict[str, Any]:
    points = [(steps, at) for steps, places in chosen for at in places.tolist()]
    return {
        "name": name,
        "x": [int(steps.number[at]) for steps, at in points],
        "y": [float(steps.seconds[at]) for steps, at in points],
        "customdata": [int(place_of[steps.span[at]]) for steps, at in points],
        "hovertext": [
            f"{steps.noun} {steps.number[at]:,}, {label(steps.process.label)}<br>"
            f"{units.seconds(steps.seconds[at])}, GPU busy for {units.seconds(steps.busy[at])}"
            for steps, at in points
        ],
        "hoverinfo": "text",
    }
