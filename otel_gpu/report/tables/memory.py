"""Copies, allocations, and the faults and migrations of unified memory."""

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.points import ratio
from otel_gpu.recording.totals import group, largest_first
from otel_gpu.report.table import Column, Record, Table

DIRECTION, HOST_MEMORY = "gpu.transfer.direction", "gpu.transfer.host_memory"
TRIGGER = "gpu.migration.trigger"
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
    detailed = all(p.points("gpu.copy.size") for p in processes if p.points("gpu.transfer.size"))
    sizes, times = (
        group(processes, metric, DIRECTION, HOST_MEMORY)
        for metric in (
            ("gpu.copy.size", "gpu.copy.duration")
            if detailed
            else ("gpu.transfer.size", "gpu.transfer.time")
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
    sizes = group(recording.processes, "gpu.memory.size", "gpu.memory.operation")
    counts = group(recording.processes, "gpu.memory.operations", "gpu.memory.operation")
    rows: list[Record] = [
        {"operation": key[0], "count": count.total, "size": sizes[key].total}
        for key, count in counts.items()
    ]
    return Table("allocations", "Device memory", columns, rows)


def paging(recording: Recording) -> Table:
    processes = recording.processes
    times = group(processes, "gpu.migration.time", DIRECTION, TRIGGER)
    rows: list[Record] = [
        {"event": f"{side} page faults", "count": faults.total}
        for (side,), faults in group(processes, "gpu.page_faults", "gpu.page_fault.side").items()
    ]
    rows += [
        {"event": "thrashing", "count": events.total}
        for events in group(processes, "gpu.page_thrashing").values()
    ]
    rows += [
        {
            "event": f"migration {key[0]}",
            "trigger": key[1],
            "count": sizes.count,
            **_amounts(sizes.total, times[key].total),
        }
        for key, sizes in group(processes, "gpu.migration.size", DIRECTION, TRIGGER).items()
    ]
    columns = [Column("event", "Event"), Column("trigger", "Trigger"), _COUNT, *_AMOUNTS]
    return Table("paging", "Unified memory", columns, rows)


def _amounts(size: float, time: float) -> Record:
    return {"size": round(size), "time": time, "bandwidth": ratio(size, time)}
