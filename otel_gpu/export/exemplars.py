"""Asks the program's exemplar filter about the exemplars that the tracer offers."""

from collections.abc import Iterable
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.metrics import ExemplarFilter

from otel_gpu.messages import say
from otel_gpu.sdk import objects

_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)


def filter_exemplars(points: Iterable[Any], chosen: ExemplarFilter, *, with_spans: bool) -> None:
    """Where our spans are not exported, an exemplar must not lead to one."""
    for point in points:
        attributes = objects.attributes(point.attributes)
        for index, exemplar in reversed(list(enumerate(point.exemplars))):
            if not with_spans:
                exemplar.trace_id = exemplar.span_id = b""
            if not _passes(exemplar, attributes, chosen):
                del point.exemplars[index]


def _passes(exemplar: Any, attributes: dict[str, Any], chosen: ExemplarFilter) -> bool:
    context = Context()
    if exemplar.span_id:
        trace_id, span_id = map(int.from_bytes, (exemplar.trace_id, exemplar.span_id))
        span = trace.NonRecordingSpan(trace.SpanContext(trace_id, span_id, False, _SAMPLED))
        context = trace.set_span_in_context(span, context)
    try:
        return chosen.should_sample(
            exemplar.as_double, exemplar.time_unix_nano, attributes, context
        )
    except Exception as error:  # It would take every GPU metric with it.
        say(f"the exemplar filter failed on a GPU metric: {error!r}", once="exemplar filter")
        return False
