"""A recording: OTLP requests, each after its length, like the Collector's file exporter's."""

import os
import socket
import struct
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.metrics.export import MetricReader, MetricsData
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from otel_gpu.messages import say

EXPORTED_MARK = ".exported"


def run_id() -> str | None:
    """That of the `otel-gpu run` that this process is under, which then prints the summary."""
    return os.environ.get("OTEL_GPU_RUN_ID")


def tell_run_of_export() -> None:
    """With no recording, `otel-gpu run` could not otherwise know that a GPU was used."""
    with suppress(KeyError, OSError):
        Path(os.environ["OTEL_GPU_RUN_FOLDER"], EXPORTED_MARK).touch()


class Recording:
    """This process's files, each made when it gets its first message."""

    def __init__(self, folder: str, stem: str | None = None) -> None:
        self.folder = folder
        self.restart(stem)

    def restart(self, stem: str | None = None) -> None:
        # The time tells apart the runs of a container, whose process ids repeat.
        parts = (socket.gethostname(), os.getpid(), time.time_ns() // 1_000_000, run_id())
        self._stem = stem or "-".join(map(str, filter(None, parts)))
        self._lock = threading.RLock()
        self.failed = False

    def write(self, signal: Literal["traces", "metrics"], body: bytes) -> bool:
        try:
            os.makedirs(self.folder, exist_ok=True)
            with self._lock:
                _append(os.path.join(self.folder, f"{self._stem}.{signal}.otlp"), body)
        except OSError as error:
            self.failed = True
            say(
                f"cannot record in {self.folder} ({error.strerror}); "
                "set OTEL_GPU_OUTPUT to a writable folder with room",
                once="recording",
            )
            return False
        return True


def _append(path: str, body: bytes) -> None:
    size = os.path.getsize(path) if os.path.exists(path) else 0
    try:
        with open(path, "ab") as file:
            file.write(struct.pack(">I", len(body)) + body)
    except OSError:
        os.truncate(path, size)  # Half a message would hide every later one.
        raise


class SpanRecorder(SpanExporter):
    """Records the program's own spans."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        written = self._recording.write("traces", encode_spans(spans).SerializeToString())
        return SpanExportResult.SUCCESS if written else SpanExportResult.FAILURE


class MetricRecorder(MetricReader):
    """Records the program's own metrics at each `collect()`."""

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self._recording = recording

    def _receive_metrics(self, metrics_data: MetricsData, *_: Any, **__: Any) -> None:
        self._recording.write("metrics", encode_metrics(metrics_data).SerializeToString())

    def shutdown(self, *_: Any, **__: Any) -> None:
        pass
