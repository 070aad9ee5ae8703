"""Puts what Python has into a recording, through the writer of cpp/recording/writer.h."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.metrics.export import MetricReader
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult

from otel_gpu import _native
from otel_gpu.sdk.callback_reader import callback_reader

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

    def __init__(self, folder: str, stem: str = "") -> None:
        self.folder = folder
        self.restart(stem)

    def restart(self, stem: str = "") -> None:
        self.writer = _native.open_recording(os.fsencode(self.folder), os.fsencode(stem))

    @property
    def failed(self) -> bool:
        return self.writer.failed

    def write(self, signal: Literal["traces", "metrics"], body: bytes) -> bool:
        return _native.record(self.writer, signal == "metrics", body)


class SpanRecorder(SpanExporter):
    """Records the program's own spans."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        written = self._recording.write("traces", encode_spans(spans).SerializeToString())
        return SpanExportResult.SUCCESS if written else SpanExportResult.FAILURE


def metric_recorder(recording: Recording) -> MetricReader | None:
    """Records the program's own metrics at each `collect()`."""
    return callback_reader(
        lambda data: recording.write("metrics", encode_metrics(data).SerializeToString())
    )
