"""Each device's time and power, and what each process lost."""

from collections import defaultdict

from otel_gpu import units
from otel_gpu.recording.loader import Device, Recording
from otel_gpu.recording.points import ratio
from otel_gpu.report.analysis import Analysis
from otel_gpu.report.loop import Loop
from otel_gpu.report.table import Column, Record, Table
from otel_gpu.schema import Attribute, Loss, Metric, RecordingLoss, TelemetryMetric

PROCESS = Column("process", "Process")
_DEVICE = [
    Column("device", "Device"),
    Column("model", "Model", brief=False),
    Column("device_id", "Id", brief=False),
]


_SHORTEST_READING = 10**9  # A card's energy counter moves in steps, some 100 ms apart.


def busy(analysis: Analysis) -> Table:
    columns = [
        PROCESS,
        *_DEVICE,
        Column("captured", "Captured", units.seconds),
        Column("busy", "Busy", units.seconds),
        # These count start-up as idle time. People get one idle share, which is the verdict's.
        Column("idle", "Idle", units.seconds, for_people=False),
        Column("busy_share", "Busy %", units.share, for_people=False),
        Column("gaps", "Idle between operations", units.seconds, for_people=False),
        Column("loop", "After start-up", units.seconds),
        Column("idle_share", "Idle in that", units.share),
    ]
    return Table("devices", "Devices", columns, list(map(_busy, analysis.loops)))


def _busy(loop: Loop) -> Record:
    device, process = loop.device, loop.device.process
    captured = process.amount(Metric.CAPTURE_TIME).total
    busy = process.amount(Metric.BUSY_TIME, device.id).total
    gaps = process.amount(Metric.IDLE_DURATION, device.id)
    return {
        **_names(device),
        "captured": captured,
        "busy": busy,
        "idle": max(captured - busy, 0),
        # Work that was queued before a pause runs on after it.
        "busy_share": ratio(busy, max(captured, busy)),
        "gaps": gaps.total if gaps.count else None,
        "loop": loop.seconds if loop.is_idle_known else None,
        "idle_share": ratio(loop.idle, loop.seconds) if loop.is_idle_known else None,
    }


def _names(device: Device) -> Record:
    return {
        "process": device.process.label,
        "device": device.label,
        "model": device.model,
        "device_id": device.id,
    }


def power(recording: Recording) -> Table:
    columns = [
        PROCESS,
        *_DEVICE,
        Column("energy", "Energy", units.joules),
        Column("measured", "Over", units.seconds),
        Column("mean_power", "Mean", units.watts),
        Column("peak_power", "Peak", units.watts),
        Column("power_limit", "Limit", units.watts, brief=False),
        Column("peak_temperature", "Hottest", units.celsius),
        Column("peak_memory", "Memory", units.size),
    ]
    # Processes that share a card each measure the whole of it.
    readers: dict[tuple[str, str], list[Device]] = defaultdict(list)
    for at, process in enumerate(recording.processes):
        drawn = process.by(TelemetryMetric.POWER, Attribute.DEVICE_ID)
        used = process.by(TelemetryMetric.ENERGY, Attribute.DEVICE_ID)
        for (id_,) in {**drawn, **used}:
            readers[process.host, id_].append(recording.device(at, id_))
    rows = [_power(devices) for devices in readers.values()]
    caption = "Of the whole card, whoever used it. Readings are 5 s apart, and may miss a high."
    return Table("power", "Power and energy", columns, rows, caption)


def _power(readers: list[Device]) -> Record:
    def peak(metric: str) -> float | None:
        processes = [device.process for device in readers]
        points = (
            p for one in processes for p in (*one.history[metric], *one.peaks.get(metric, ()))
        )
        own = (point for point in points if point.labels[Attribute.DEVICE_ID] == id_)
        return max((point.amount.total for point in own), default=None)

    id_ = readers[0].id
    energy, seconds = _energy(readers)
    mean_power, peak_power = ratio(energy, seconds), peak(TelemetryMetric.POWER)
    if mean_power and peak_power:
        # The energy counter misses nothing, but readings can miss every busy moment.
        peak_power = max(peak_power, mean_power)
    return {
        **_names(readers[0]),
        "process": ", ".join(device.process.label for device in readers),
        "energy": energy,
        "measured": seconds if energy is not None else None,
        "mean_power": mean_power,
        "peak_power": peak_power,
        "power_limit": readers[0].process.amount(TelemetryMetric.POWER_LIMIT, id_).total or None,
        "peak_temperature": peak(TelemetryMetric.TEMPERATURE),
        "peak_memory": peak(TelemetryMetric.MEMORY_USAGE),
    }


def _energy(readers: list[Device]) -> tuple[float | None, float]:
    """Joules and the seconds that they cover. Time that two readings share counts once."""
    points = [
        p for device in readers for p in device.process.points(TelemetryMetric.ENERGY, device.id)
    ]
    joules, covered, until = 0.0, 0, 0
    for point in sorted(points, key=lambda point: point.start):
        if (new := point.time - max(point.start, until)) > 0:
            joules += point.amount.total * new / (point.time - point.start)
            covered, until = covered + new, point.time
    return joules if covered >= _SHORTEST_READING else None, covered / 1e9


_LOST = {
    Loss.BUFFER_FULL: "operations, missing from every total",
    Loss.INVALID_TIME: "operations, missing from every total",
    Loss.UNFINISHED: "operations, missing from every total",
    Loss.OTHER_PROFILER: "launches, missing from every total",
    Loss.UNRECORDED: "launches, missing from every total",
    Loss.PARENT_LOST: "launches, counted under no span",
    Loss.QUEUE_FULL: "spans; metrics are whole",
    Loss.EXPORT_FAILED: "spans or points that a destination did not get",
    Loss.REJECTED: "spans or points that a server refused",
    Loss.SAMPLE_LOST: "samples of counters or stalls",
    RecordingLoss.SPANS_REMOVED: "spans, the oldest, removed for room; totals are whole",
    RecordingLoss.POINTS_REMOVED: "readings of metrics, removed for room; totals are whole",
    RecordingLoss.SPANS_UNWRITTEN: "spans of the program's own that could not be written",
    RecordingLoss.POINTS_UNWRITTEN: "readings of metrics that could not be written",
    RecordingLoss.SDK_QUEUE_FULL: "spans of the program's own that the SDK's queue had no room for",
}


def dropped(recording: Recording) -> Table:
    columns = [
        PROCESS,
        Column("reason", "Reason"),
        Column("count", "Count", units.count),
        Column("effect", "What was lost"),
    ]
    rows: list[Record] = [
        {"process": process.label, "reason": why, "count": count, "effect": _LOST.get(why)}
        for process in recording.processes
        for why, count in process.losses.items()
    ]
    return Table("dropped", "Dropped", columns, rows)
