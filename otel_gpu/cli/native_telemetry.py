"""Records the telemetry of the devices that processes with no Python use, as they cannot."""

import time
from contextlib import suppress
from pathlib import Path

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from otel_gpu.cli.native_files import NativeFile
from otel_gpu.devices.telemetry import Telemetry
from otel_gpu.recording import reader
from otel_gpu.recording.writer import Recording
from otel_gpu.schema import Attribute, Metric
from otel_gpu.sdk.objects import SCOPE, attributes

_PERIOD = 5.0
_MAX_AGE = 0.5


class NativeTelemetry:
    def __init__(self) -> None:
        self._processes: dict[str, _Process] = {}

    def update(self, files: list[NativeFile], *, last: bool = False) -> None:
        for file in files:
            if file.signal == "metrics" and file.local_pid and not file.is_telemetry:
                if file.process not in self._processes:
                    self._processes[file.process] = _Process(file)
                self._processes[file.process].follow(file)
        for process in self._processes.values():
            process.record(last=last)


class _Process:
    def __init__(self, file: NativeFile) -> None:
        self._file = file
        self._read: dict[Path, int] = {}
        self._telemetry: Telemetry | None = None
        self._envelope = ExportMetricsServiceRequest()
        self._recorded = time.monotonic()
        self._over = False

    def follow(self, file: NativeFile) -> None:
        """Learns its resource and its devices."""
        if self._over:
            return
        self._file = file
        with suppress(OSError, reader.RecordingError):  # Whoever sends or reports it will say so.
            for message in reader.messages(file.path, self._read.get(file.path, 0)):
                self._read[file.path] = message.end
                self._watch(reader.parse(ExportMetricsServiceRequest, file.path, message))

    def record(self, *, last: bool) -> None:
        last = last or not self._file.is_growing
        if self._over or not (last or time.monotonic() - self._recorded >= _PERIOD):
            return
        self._recorded, self._over = time.monotonic(), last
        if self._telemetry is None:
            return
        if last:
            self._telemetry.finish()
        ours = self._envelope.resource_metrics[0]
        rank = attributes(ours.resource.attributes).get(Attribute.RANK)
        if metrics := list(self._telemetry.read(rank if isinstance(rank, int) else None)):
            del ours.scope_metrics[:]
            ours.scope_metrics.add(
                scope={"name": SCOPE.name, "version": SCOPE.version}, metrics=metrics
            )
            recording = Recording(str(self._file.path.parent), f"{self._file.stem}.devices")
            recording.write("metrics", self._envelope.SerializeToString())
        if last:  # A sweep may run thousands of programs.
            self._telemetry, self._envelope = None, ExportMetricsServiceRequest()

    def _watch(self, request: ExportMetricsServiceRequest) -> None:
        devices = [
            attributes(point.attributes)[Attribute.DEVICE_ID]
            for metric in request.resource_metrics[0].scope_metrics[0].metrics
            if metric.name == Metric.BUSY_TIME
            for point in metric.sum.data_points
            if Attribute.DEVICE_ID in attributes(point.attributes)
        ]
        if devices:
            self._envelope = request
            self._telemetry = self._telemetry or Telemetry(_MAX_AGE)
            self._telemetry.watch(devices)
