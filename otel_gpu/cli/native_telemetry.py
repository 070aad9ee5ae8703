"""Records the telemetry of the devices that processes with no Python use, as they cannot."""

import time
from contextlib import suppress

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from otel_gpu import _native, settings
from otel_gpu.cli.native_files import NativeFile
from otel_gpu.devices.telemetry import Telemetry
from otel_gpu.recording import reader
from otel_gpu.recording.parts import TELEMETRY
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
            name, signal, is_telemetry = file.part.stream
            if signal == "metrics" and file.local_pid and not is_telemetry:
                if name not in self._processes:
                    self._processes[name] = _Process(file)
                self._processes[name].follow(file)
        for process in self._processes.values():
            process.record(last=last)


class _Process:
    def __init__(self, file: NativeFile) -> None:
        self._file = file
        self._read = 0  # Of that file.
        self._recording: Recording | None = None
        self._telemetry: Telemetry | None = None
        self._envelope = ExportMetricsServiceRequest()
        self._recorded = time.monotonic()
        self._over = False

    def follow(self, file: NativeFile) -> None:
        """Learns its resource and its devices."""
        if self._over or file.part < self._file.part:
            return
        if file.part > self._file.part:
            self._file, self._read = file, 0
        path = file.part.path
        with suppress(OSError, reader.RecordingError):  # Whoever sends or reports it will say so.
            for message in reader.messages(path, self._read):
                self._read = message.end
                self._watch(reader.parse(ExportMetricsServiceRequest, path, message))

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
            self._recording = self._recording or self._open_recording()
            self._recording.write("metrics", self._envelope.SerializeToString())
        if last:  # A sweep may run thousands of programs.
            self._telemetry, self._recording = None, None
            self._envelope = ExportMetricsServiceRequest()

    def _open_recording(self) -> Recording:
        part, limit = self._file.part, settings.OUTPUT_LIMIT.read() // _native.TELEMETRY_IS_ONE_IN
        return Recording(str(part.path.parent), part.stream.process + TELEMETRY, limit)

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
