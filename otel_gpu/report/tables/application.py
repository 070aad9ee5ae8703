"""GPU time by the program's own spans."""

import numpy as np

from otel_gpu import units
from otel_gpu.recording.device_time import DEVICE_TIMED, ON_DEVICE, ROUNDING
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.span_tree import NO_SPAN
from otel_gpu.recording.totals import Process, group, largest_first
from otel_gpu.report.table import Column, Record, Table
from otel_gpu.schema import Attribute, Metric


def spans(recording: Recording) -> Table:
    columns = [
        Column("span", "Span"),
        Column("calls", "Calls", units.count),
        Column("gpu_calls", "With GPU work", units.count, brief=False),
        Column("wall", "Wall", units.seconds),
        Column("wall_p50", "Wall p50", units.seconds),
        Column("wall_p99", "Wall p99", units.seconds, brief=False),
        Column("gpu_time", "GPU time", units.seconds),
        Column("own_gpu_time", "Own", units.seconds, brief=False),
        Column("operations", "Operations", units.count),
        Column("waits", "Waits", units.seconds),
        Column("copied", "Copied", units.size, brief=False),
    ]
    rows: list[Record] = [
        {
            "span": node.name,
            "name": node.path[-1],
            "depth": len(node.path) - 1,
            "calls": node.calls,
            "gpu_calls": node.gpu_calls,
            "wall": node.wall,
            "wall_p50": node.median,
            "wall_p99": node.p99,
            "gpu_time": node.total["time"],
            "own_gpu_time": node.own["time"],
            "operations": round(node.total["operations"]),
            "waits": node.total["waits"],
            "copied": round(node.total["size"]),
        }
        for node in recording.tree
    ]
    if missing := _time_with_no_work_span(recording):
        name = "(not sampled, or lost)"
        rows.append({"span": name, "name": name, "gpu_time": missing, "own_gpu_time": missing})
    caption = "With what their descendants launched. Waits: the host in synchronising calls."
    table = Table("spans", "Time by span", columns, rows, caption, "gpu_time", nested=True)
    return table if recording.has_all_spans else table.of_kept_spans()


def span_names(recording: Recording) -> Table:
    columns = [
        Column("span", "Span"),
        Column("root", "Root"),
        Column("own_gpu_time", "Own GPU time", units.seconds),
    ]
    times = group(recording.processes, Metric.SPAN_TIME, Attribute.SPAN_NAME, Attribute.SPAN_ROOT)
    rows: list[Record] = [
        {"span": name or NO_SPAN, "root": root, "own_gpu_time": time.total}
        for (name, root), time in largest_first(times)
    ]
    title = "Time by span name, sampled or not"
    redundant = not _time_with_no_work_span(recording)
    return Table("span_names", title, columns, rows, rank_by="own_gpu_time", redundant=redundant)


def _time_with_no_work_span(recording: Recording) -> float:
    whole = device_time(recording.processes)
    missing = whole - float(np.nansum(recording.spans.work["time"]))
    return missing if missing > whole * ROUNDING else 0.0


def device_time(processes: list[Process]) -> float:
    """Of every operation that ran on a device, summed."""
    types = group(processes, Metric.OPERATION_DURATION, Attribute.OPERATION_TYPE)
    libraries = group(processes, Metric.COLLECTIVE_DURATION, Attribute.COLLECTIVE_LIBRARY)
    on_device = [types[name,] for name in ON_DEVICE] + [libraries[name,] for name in DEVICE_TIMED]
    return sum(time.total for time in on_device)
