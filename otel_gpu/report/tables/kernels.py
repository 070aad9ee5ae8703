"""Every kernel's launches, and the operations that no other table has."""

from typing import NamedTuple

import numpy as np

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.points import Amount, ratio
from otel_gpu.recording.spans import Spans
from otel_gpu.recording.totals import group, largest_first
from otel_gpu.report.table import Column, Record, Table
from otel_gpu.schema import Attribute, Metric, OperationType


class Launch(NamedTuple):
    """What only a kernel's spans tell."""

    blocks: float | None = None
    occupancy: float | None = None
    occupancy_limit: str | None = None


def durations(recording: Recording) -> dict[str, Amount]:
    """By kernel, the one with most time first."""
    kernels = group(recording.processes, Metric.KERNEL_DURATION, Attribute.KERNEL_NAME)
    return {name: time for (name,), time in largest_first(kernels)}


def categories(recording: Recording) -> dict[str, str]:
    named = group(
        recording.processes, Metric.KERNEL_TIME, Attribute.KERNEL_NAME, Attribute.KERNEL_CATEGORY
    )
    return {name: category for name, category in named if category}


def typical_launches(spans: Spans) -> dict[str, Launch]:
    """For each kernel, the launch at the middle of its time, with launches in order of length."""
    operations = spans.operations
    at = np.flatnonzero(operations["type"] == spans.text_index(OperationType.KERNEL))
    lengths = (operations["end"][at] - operations["start"][at]) + 1.0
    order = np.lexsort((lengths, operations["name"][at]))
    at, elapsed = at[order], np.append(0, np.cumsum(lengths[order]))
    _, firsts, counts = np.unique(operations["name"][at], return_index=True, return_counts=True)
    middles = np.searchsorted(elapsed, (elapsed[firsts] + elapsed[firsts + counts]) / 2) - 1
    return {
        spans.texts[row["name"]]: Launch(
            None if np.isnan(row["blocks"]) else float(row["blocks"]),
            None if np.isnan(row["occupancy"]) else round(float(row["occupancy"]), 6),
            spans.texts[row["limit"]] or None,
        )
        for row in operations[at[middles.clip(firsts, firsts + counts - 1)]]
    }


def kernels(recording: Recording) -> Table:
    columns = [
        Column("kernel", "Kernel"),
        Column("category", "Category", brief=False),
        Column("count", "Count", units.count),
        Column("time", "Total", units.seconds),
        Column("share", "Share", units.share),
        Column("mean", "Mean", units.seconds, brief=False),
        *(Column(name, name, units.seconds) for name in ("p50", "p90", "p99")),
        Column("max", "Max", units.seconds, brief=False),
        Column("blocks", "Blocks", units.count, brief=False),
        Column("occupancy", "Occupancy", units.share, brief=False),
        Column("occupancy_limit", "Limited by", brief=False),
    ]
    launches, category_of = typical_launches(recording.spans), categories(recording)
    times = durations(recording)
    whole = sum(time.total for time in times.values())
    rows: list[Record] = [
        {
            "kernel": name,
            "category": category_of.get(name),
            "count": time.count,
            "time": time.total,
            "share": ratio(time.total, whole),
            "mean": time.mean,
            **{f"p{percent}": time.quantile(percent / 100) for percent in (50, 90, 99)},
            "max": time.max if time.buckets else None,
            **launches.get(name, Launch())._asdict(),
        }
        for name, time in times.items()
    ]
    return Table("kernels", "Kernels", columns, rows, rank_by="time")


def others(recording: Recording) -> Table:
    columns = [
        Column("type", "Type"),
        Column("count", "Count", units.count),
        Column("time", "Total", units.seconds),
        Column("mean", "Mean", units.seconds),
        Column("max", "Max", units.seconds),
    ]
    types = group(recording.processes, Metric.OPERATION_DURATION, Attribute.OPERATION_TYPE)
    rows: list[Record] = [
        {
            "type": name,
            "count": time.count,
            "time": time.total,
            "mean": time.mean,
            "max": time.max or None,
        }
        for (name,), time in largest_first(types)
    ]
    return Table("operations", "Operations by type", columns, rows)


def calls(recording: Recording) -> Table:
    columns = [
        Column("call", "Call"),
        Column("count", "Count", units.count),
        Column("time", "Total", units.seconds),
        Column("mean", "Mean", units.seconds),
    ]
    counts = group(recording.processes, Metric.CALLS, Attribute.CALL_NAME)
    times = group(recording.processes, Metric.CALL_TIME, Attribute.CALL_NAME)
    rows: list[Record] = [
        {
            "call": key[0],
            "count": counts[key].total,
            "time": time.total,
            "mean": ratio(time.total, counts[key].total),
        }
        for key, time in largest_first(times)
    ]
    return Table("calls", "Calls to the runtime", columns, rows, rank_by="time")
