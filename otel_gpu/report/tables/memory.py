"""Copies, allocations, and the faults and migrations of unified memory."""

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.points import ratio
from otel_gpu.recording.totals import group, largest_first
from otel_gpu.report.table import Column, Record, Table
from otel_gpu.schema import Attribute, Metric

_COUNT = Column("count", "Count", units.count)
_AMOUNTS = [
    Column("size", "Size", units.size),
    Column("time", "Time", units.seconds),
    Column("bandwidth", "Bandwidth", units.bandwidth),
]


def transfers(recording: Recording) -> Table:
    columns = [
        Column("direction", "Direction"),
        Column("host_memory", "Host memory"),
        _COUNT,
        Column("size_p50", "Size p50", units.size, brief=False),
        *_AMOUNTS,
    ]
    processes = recording.processes
    # Only the counters are in every recording.
    detailed = all(p.points(Metric.COPY_SIZE) for p in processes if p.points(Metric.TRANSFER_SIZE))
    sizes, times = (
        group(processes, metric, Attribute.TRANSFER_DIRECTION, Attribute.HOST_MEMORY)
        for metric in (
            (Metric.COPY_SIZE, Metric.COPY_DURATION)
            if detailed
            else (Metric.TRANSFER_SIZE, Metric.TRANSFER_TIME)
        )
    )
    rows: list[Record] = [
        {
            "direction": key[0],
            "host_memory": key[1] or None,
            "count": sizes[key].count or None,
            "size_p50": sizes[key].quantile(0.5),
            **_amounts(sizes[key].total, time.total),
        }
        for key, time in largest_first(times)
    ]
    return Table("transfers", "Transfers", columns, rows)


def allocations(recording: Recording) -> Table:
    columns = [Column("operation", "Operation"), _COUNT, Column("size", "Size", units.size)]
    sizes = group(recording.processes, Metric.MEMORY_SIZE, Attribute.MEMORY_OPERATION)
    counts = group(recording.processes, Metric.MEMORY_OPERATIONS, Attribute.MEMORY_OPERATION)
    rows: list[Record] = [
        {"operation": key[0], "count": count.total, "size": sizes[key].total}
        for key, count in counts.items()
    ]
    return Table("allocations", "Device memory", columns, rows)


def paging(recording: Recording) -> Table:
    processes = recording.processes
    keys = Attribute.TRANSFER_DIRECTION, Attribute.MIGRATION_TRIGGER
    times = group(processes, Metric.MIGRATION_TIME, *keys)
    rows: list[Record] = [
        {"event": f"{side} page faults", "count": faults.total}
        for (side,), faults in group(processes, Metric.PAGE_FAULTS, Attribute.FAULT_SIDE).items()
    ]
    rows += [
        {"event": "thrashing", "count": events.total}
        for events in group(processes, Metric.THRASHING).values()
    ]
    rows += [
        {
            "event": f"migration {key[0]}",
            "trigger": key[1],
            "count": sizes.count,
            **_amounts(sizes.total, times[key].total),
        }
        for key, sizes in group(processes, Metric.MIGRATION_SIZE, *keys).items()
    ]
    columns = [Column("event", "Event"), Column("trigger", "Trigger"), _COUNT, *_AMOUNTS]
    return Table("paging", "Unified memory", columns, rows)


def _amounts(size: float, time: float) -> Record:
    return {"size": round(size), "time": time, "bandwidth": ratio(size, time)}
