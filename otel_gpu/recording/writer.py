"""Puts what Python has into a recording, through the writer of cpp/recording/writer.h."""

import os
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.environment_variables import (
    OTEL_BSP_MAX_EXPORT_BATCH_SIZE,
    OTEL_BSP_MAX_QUEUE_SIZE,
)
from opentelemetry.sdk.metrics.export import MetricReader
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

from otel_gpu import _native, settings
from otel_gpu.schema import RecordingLoss
from otel_gpu.sdk.callback_reader import callback_reader

EXPORTED_MARK = ".exported"
_QUEUE_SIZE, _BATCH = 2048, 512  # The SDK's defaults.
_QUEUE_MARGIN = 1024  # For threads that pass the check of the queue's length together.


def run_id() -> str | None:
    """That of the `otel-gpu run` that this process is under, which then prints the summary."""
    return os.environ.get("OTEL_GPU_RUN_ID")


def tell_run_of_export() -> None:
    """With no recording, `otel-gpu run` could not otherwise know that a GPU was used."""
    with suppress(KeyError, OSError):
        Path(os.environ["OTEL_GPU_RUN_FOLDER"], EXPORTED_MARK).touch()


class Recording:
    """This process's files, each made when it gets its first message."""

    def __init__(self, folder: str, stem: str = "", limit: int | None = None) -> None:
        self.folder = folder
        self._limit = settings.OUTPUT_LIMIT.read() if limit is None else limit
        self.restart(stem)

    def restart(self, stem: str = "") -> None:
        self.writer = _native.open_recording(
            os.fsencode(self.folder), os.fsencode(stem), self._limit
        )
        # An entry for each span in the SDK's queue, which a fork empties too. Unlike a number, a
        # deque needs no lock.
        self.queued_spans: deque[None] = deque()

    @property
    def failed(self) -> bool:
        return self.writer.failed

    def write(self, signal: Literal["traces", "metrics"], body: bytes) -> bool:
        return _native.record(self.writer, signal == "metrics", body)


class RecordingSpanProcessor(BatchSpanProcessor):
    """Records the program's own spans.

    The SDK's full queue would drop spans uncounted, and warn in the program's log. So this turns
    them away before it is full.
    """

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._capacity = _size(OTEL_BSP_MAX_QUEUE_SIZE) or _QUEUE_SIZE
        self._is_open = True
        super().__init__(
            _SpanWriter(recording),
            self._capacity + _QUEUE_MARGIN,
            # The SDK refuses a batch that is longer than the queue.
            max_export_batch_size=min(_size(OTEL_BSP_MAX_EXPORT_BATCH_SIZE) or _BATCH, _BATCH),
        )

    def on_end(self, span: ReadableSpan) -> None:
        if not (self._is_open and (context := span.context) and context.trace_flags.sampled):
            return
        if len(queued := self._recording.queued_spans) < self._capacity:
            queued.append(None)
            super().on_end(span)
        else:
            self._recording.writer.count_lost(RecordingLoss.SDK_QUEUE_FULL, 1)

    def shutdown(self, *args: Any, **kwargs: Any) -> None:
        self._is_open = False  # The SDK queues no more, so nothing would take their entries out.
        super().shutdown(*args, **kwargs)  # type: ignore[no-untyped-call]


def _size(variable: str) -> int:
    text = os.environ.get(variable, "").strip()
    return int(text) if text.isdecimal() else 0


class _SpanWriter(SpanExporter):
    def __init__(self, recording: Recording) -> None:
        self._recording = recording

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        with suppress(IndexError):
            for _ in spans:
                self._recording.queued_spans.pop()
        written = self._recording.write("traces", self._encode(spans))
        return SpanExportResult.SUCCESS if written else SpanExportResult.FAILURE

    def _encode(self, spans: Sequence[ReadableSpan]) -> bytes:
        """Requests that are joined make one, so a span that cannot be encoded costs no other."""
        try:
            return bytes(encode_spans(spans).SerializeToString())
        except Exception:  # Such as a name that is not Unicode.
            if len(spans) > 1:
                return b"".join(self._encode([span]) for span in spans)
            self._recording.writer.count_lost(RecordingLoss.SPANS_UNWRITTEN, 1)
            return b""


def metric_recorder(recording: Recording) -> MetricReader | None:
    """Records the program's own metrics at each `collect()`."""
    return callback_reader(
        lambda data: recording.write("metrics", encode_metrics(data).SerializeToString())
    )
