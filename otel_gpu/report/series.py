"""Metrics over time, from the totals that a process writes every few seconds."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from otel_gpu.recording.loader import Device, Recording
from otel_gpu.recording.points import Point
from otel_gpu.schema import Attribute, Metric, RecordingLoss, TelemetryAttribute, TelemetryMetric

# Each with its factor, and the attribute that tells its series apart.
_READINGS = {
    TelemetryMetric.POWER: ("Power (W)", 1, ""),
    TelemetryMetric.MEMORY_USAGE: ("Card's memory (GB)", 1e-9, ""),
    Metric.MEMORY_USAGE: ("Allocated (GB)", 1e-9, ""),
    TelemetryMetric.UTILIZATION: ("Utilisation (%)", 100, TelemetryAttribute.TASK),
    TelemetryMetric.TEMPERATURE: ("Temperature (°C)", 1, TelemetryAttribute.SENSOR_LOCATION),
    Metric.COUNTER_VALUE: ("Counter", 1, Attribute.COUNTER_NAME),
}
_PLAIN = ("", "general", "gpu")
BUSY = "Busy (%)"
_SHORTEST_PERIOD = 10**9  # Work is counted a little late, which would swamp a shorter one.


class Series(NamedTuple):
    device: Device
    name: str
    values: list[tuple[int, float]]  # Each holds from its wall time, in nanoseconds.


def read_series(recording: Recording) -> Iterator[Series]:
    for at, process in enumerate(recording.processes):
        for id_ in process.devices:
            points = [
                p for p in process.history[Metric.BUSY_TIME] if p.labels[Attribute.DEVICE_ID] == id_
            ]
            yield Series(recording.device(at, id_), BUSY, _busy(points))
        values = defaultdict(list)
        for metric, (name, factor, key) in _READINGS.items():
            for point in process.history[metric]:
                part = point.labels[key]
                full = name if part in _PLAIN else f"{name} {part}"
                values[point.labels[Attribute.DEVICE_ID], full].append(
                    (point.time, point.amount.total * factor)
                )
        has_first_readings = not process.recording_losses[RecordingLoss.POINTS_REMOVED]
        start = process.start
        for (id_, name), each in values.items():
            yield Series(
                recording.device(at, id_),
                name,
                _steps(start if has_first_readings else each[0][0], each),
            )


def _busy(points: list[Point]) -> list[tuple[int, float]]:
    marks = [(points[0].start, 0.0)]
    for point in points[:-1]:
        if min(point.time - marks[-1][0], points[-1].time - point.time) >= _SHORTEST_PERIOD:
            marks.append((point.time, point.amount.total))
    marks.append((points[-1].time, points[-1].amount.total))
    shares = [
        (end, min(100 * (after - before) * 1e9 / max(end - start, 1), 100))
        for (start, before), (end, after) in pairwise(marks)
    ]
    return _steps(points[0].start, shares)


def _steps(start: int, readings: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """Each stands for the time since the one before: a short run has only one, at its end."""
    times, values = zip(*readings, strict=True)
    return list(zip((start, *times), (*values, values[-1]), strict=True))
