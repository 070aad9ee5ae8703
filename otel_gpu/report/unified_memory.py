"""Faults and migrations, summed over processes, in ROCm Systems Profiler's JSON layout."""

from collections import Counter
from typing import Any

from otel_gpu.recording.loader import Recording
from otel_gpu.recording.points import Amount
from otel_gpu.recording.totals import Process, group
from otel_gpu.schema import (
    Attribute,
    Direction,
    Fault,
    Feature,
    FeatureStatus,
    Loss,
    Metric,
    Trigger,
)

_DIRECTIONS = (Direction.HOST_TO_DEVICE, Direction.DEVICE_TO_HOST, Direction.DEVICE_TO_DEVICE)
# The other reasons concern launches or spans.
_RECORD_LOSSES = (Loss.BUFFER_FULL, Loss.INVALID_TIME)
# Keys in the report, with their labels in its text. The last two are beyond ROCm's.
TRIGGERS = {
    Trigger.GPU_PAGE_FAULT: "GPU page fault",
    Trigger.CPU_PAGE_FAULT: "CPU page fault",
    Trigger.PREFETCH: "Prefetch",
    "ttm_eviction": "Eviction",
    Trigger.UNKNOWN: "Unknown",
    Trigger.SPECULATION: "Speculation",
    Trigger.ACCESS_COUNTERS: "Access counters",
}


def build(recording: Recording) -> dict[str, Any]:
    processes, notes = recording.traced, recording.notes
    measured = [process for process in processes if _is_measured(process)]
    for process in processes:
        dropped = process.by(Metric.DROPPED, Attribute.REASON)
        if process.has_totals and process not in measured:
            notes.append(f"unified memory was unavailable to {process.title}")
        elif lost := sum(dropped[reason,].total for reason in _RECORD_LOSSES):
            notes.append(
                f"{process.title} lost {lost:,.0f} of the driver's records, so counts may be low"
            )
    status = "unavailable" if not measured else "on" if measured == processes else "partial"
    return {
        "devices": _devices(recording, measured),
        "summary": {"status": status, **_summary(measured), "xnack_enabled": _xnack(processes)},
        "process_ids": [process.pid for process in processes],
        "notes": notes,
    }


def _xnack(processes: list[Process]) -> bool | None:
    """AMD's setting: whether every process that used ROCm had it on."""
    statuses = (pair for process in processes for pair in process.statuses)
    found = {status for feature, status in statuses if feature == Feature.XNACK}
    return found == {FeatureStatus.ON} if found else None


def _is_measured(process: Process) -> bool:
    return (Feature.UNIFIED_MEMORY, FeatureStatus.ON) in process.statuses


def _devices(recording: Recording, processes: list[Process]) -> list[dict[str, Any]]:
    keys = Attribute.DEVICE_ID, Attribute.TRANSFER_DIRECTION
    sizes = group(processes, Metric.MIGRATION_SIZE, *keys)
    times = group(processes, Metric.MIGRATION_TIME, *keys)
    ids = sorted({id_ for id_, _ in sizes})
    views = [recording.device(at, id_) for at in range(len(recording.processes)) for id_ in ids]
    names = {view.id: view.model for view in reversed(views) if view.model}
    indexes = {view.id: view.number for view in reversed(views) if view.number is not None}
    # An index is one process's view: another may give it to another device.
    if len(set(indexes.values())) != len(ids):
        indexes = {id_: number for number, id_ in enumerate(ids)}
    return [
        {
            "device_id": indexes[id_],
            "device_name": names.get(id_, id_ or "unknown"),
            "device_uuid": id_ or "unknown",
            "migrations": {
                way: _migrations(sizes[id_, way], times[id_, way].total) for way in _DIRECTIONS
            },
        }
        for id_ in sorted(ids, key=indexes.__getitem__)
    ]


def _migrations(sizes: Amount, seconds: float) -> dict[str, float]:
    nanoseconds = round(seconds * 1e9)
    return {
        "count": sizes.count,
        "avg_size_bytes": sizes.mean or 0.0,
        "min_size_bytes": round(sizes.min),
        "max_size_bytes": round(sizes.max),
        "total_size_bytes": round(sizes.total),
        "total_time_ns": nanoseconds,
        "migration_throughput_gbps": sizes.total / nanoseconds if nanoseconds else 0.0,
    }


def _summary(processes: list[Process]) -> dict[str, Any]:
    faults = group(processes, Metric.PAGE_FAULTS, Attribute.FAULT_SIDE)
    triggers: Counter[str] = Counter()
    migrations = group(processes, Metric.MIGRATION_SIZE, Attribute.MIGRATION_TRIGGER)
    for (trigger,), sizes in migrations.items():
        key = "ttm_eviction" if trigger == Trigger.EVICTION else trigger
        triggers[key if key in TRIGGERS else Trigger.UNKNOWN] += sizes.count

    def known(count: float) -> int | None:
        return round(count) if processes else None

    return {
        "total_page_faults": known(sum(side.total for side in faults.values())),
        "gpu_page_faults": known(faults[Fault.GPU,].total),
        "cpu_page_faults": known(faults[Fault.CPU,].total),
        "thrashing_events": known(group(processes, Metric.THRASHING)[()].total),
        "migration_triggers": {key: known(triggers[key]) for key in TRIGGERS},
    }
