"""Serves one of a tracer provider's processors with GPU spans."""

from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor, SpanExportResult

from otel_gpu.export.outbox import Sender
from otel_gpu.export.transport import direct_sender
from otel_gpu.sdk import internals, objects
from otel_gpu.sdk.private_random import privately

_SPANS_PER_EXPORT = 512


def sender_for(processor: Any, resource: Resource) -> Sender:
    stock = type(processor) in (BatchSpanProcessor, SimpleSpanProcessor)
    return (stock and direct_sender(processor.span_exporter)) or SdkSender(processor, resource)


class SdkSender:
    """Serves any other exporter or processor with the SDK's own span objects."""

    def __init__(self, processor: Any, resource: Resource) -> None:
        self.name: str = type(getattr(processor, "span_exporter", processor)).__name__
        self._processor = processor
        self._resource = resource
        batching = type(processor) is BatchSpanProcessor
        self._batch_lock = internals.BATCH_EXPORT_LOCK.find(processor) if batching else None
        self._export_privately = privately(self._export)

    def send(self, body: bytes, time_limit: float) -> int:
        spans = objects.spans(body, self._resource)
        batches = (
            spans[at : at + _SPANS_PER_EXPORT] for at in range(0, len(spans), _SPANS_PER_EXPORT)
        )
        return sum(len(batch) for batch in batches if not self._export_privately(batch))

    def _export(self, spans: list[ReadableSpan]) -> bool:
        processor = self._processor
        if self._batch_lock is not None:
            # Past its queue, which is for the program's spans, but never at the same time as it.
            with self._batch_lock:
                return processor.span_exporter.export(spans) is not SpanExportResult.FAILURE
        for span in spans:
            processor.on_end(span)
        processor.force_flush()  # If it has a queue, we never fill it.
        return True
