"""Reads one device, and counts its totals from the first reading on."""

import time
from typing import NamedTuple

from otel_gpu.devices.metrics import Metric
from otel_gpu.devices.readings import Device, Reading
from otel_gpu.messages import say


class Point(NamedTuple):
    reading: Reading
    start: int
    time: int


class _Series(NamedTuple):
    start: int
    raw: float
    total: float


class Sampler:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.latest: list[Point] = []
        self._series: dict[tuple[Metric, tuple[str, ...]], _Series] = {}

    def sample(self) -> None:
        points: list[Point] = []
        for probe in self.device.probes:
            try:
                points.extend(map(self._point, probe()))
            except self.device.unsupported:
                pass
            except Exception as error:  # Such as a release of the binding that we do not know.
                say(
                    f"some {self.device.vendor} telemetry is missing: {error!r}",
                    once=f"probe {self.device.vendor}",
                )
        self.latest = points

    def _point(self, reading: Reading) -> Point:
        now, raw = time.time_ns(), reading.value
        key = (reading.metric, reading.labels)
        start, previous, total = self._series.get(key) or _Series(now, raw, 0)
        if reading.metric.value.kind == "counter":
            total += raw - previous if raw >= previous else raw  # The driver began anew.
            reading = reading._replace(value=total)
        self._series[key] = _Series(start, raw, total)
        return Point(reading, start, now)
