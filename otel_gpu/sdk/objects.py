"""Turns our OTLP requests into the SDK's objects, for exporters that do not speak OTLP."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from opentelemetry import trace
from opentelemetry.attributes import BoundedAttributes
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.sdk.metrics import Exemplar
from opentelemetry.sdk.metrics import export as sdk
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util import BoundedList
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from otel_gpu import __version__
from otel_gpu.schema import SCOPE_NAME
from otel_gpu.sdk import internals, unlisted

unlisted.keep_unlisted()  # First, since in old releases a scope has a lock.
SCOPE = InstrumentationScope(SCOPE_NAME, __version__)
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)


def attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def spans(body: bytes, resource: Resource) -> list[ReadableSpan]:
    return [_span(span, resource) for span in _spans_in(ExportTraceServiceRequest.FromString(body))]


def count_spans(body: bytes) -> int:
    return len(_spans_in(ExportTraceServiceRequest.FromString(body)))


def with_changes(
    body: bytes, before: Iterable[ReadableSpan], after: Iterable[ReadableSpan]
) -> bytes:
    """The request that `before` came from, with what processors have made of those spans.

    Most only add the same few attributes to each, and encoding a whole span again is slow.
    """
    request = ExportTraceServiceRequest.FromString(body)
    changed = {span.context.span_id: span for span in after}
    encoded: dict[str, Sequence[KeyValue]] = {}
    for message, old in zip(_spans_in(request), before, strict=True):
        new = changed.get(old.context.span_id, old)
        added = _added_attributes(old, new)
        if added is None:
            message.CopyFrom(_encoded(new))
        elif added:
            if (key := repr(added)) not in encoded:
                only_those = ReadableSpan("", new.context, resource=new.resource, attributes=added)
                encoded[key] = _encoded(only_those).attributes
            message.attributes.extend(encoded[key])
    return request.SerializeToString()


def note_dropped(span: ReadableSpan, attributes: int, links: int) -> None:
    """Adds to what its limits have cut. The SDK counts only what it cuts itself."""
    for name, count in (internals.DROPPED_ATTRIBUTES, attributes), (internals.DROPPED_LINKS, links):
        if count:
            with internals.switching_off():
                name.set(span, name.get(span) + count)


def metrics(messages: Iterable[metrics_pb2.Metric]) -> sdk.ScopeMetrics:
    converted = [sdk.Metric(m.name, m.description, m.unit, _data(m)) for m in messages]
    return sdk.ScopeMetrics(SCOPE, converted, schema_url="")


def number(point: metrics_pb2.NumberDataPoint) -> float:
    return point.as_int if point.HasField("as_int") else point.as_double


def _value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value") or "string_value"
    if kind == "array_value":
        return tuple(map(_value, value.array_value.values))
    return attributes(value.kvlist_value.values) if kind == "kvlist_value" else getattr(value, kind)


def _spans_in(request: ExportTraceServiceRequest) -> Sequence[trace_pb2.Span]:
    return request.resource_spans[0].scope_spans[0].spans


def _encoded(span: ReadableSpan) -> trace_pb2.Span:
    return _spans_in(encode_spans([span]))[0]


def _added_attributes(old: ReadableSpan, new: ReadableSpan) -> dict[str, Any] | None:
    """None if anything else has changed."""
    if new.events or _outline(old) != _outline(new):
        return None
    added = dict(new.attributes or {})
    kept = all(added.pop(key, None) == value for key, value in (old.attributes or {}).items())
    return added if kept else None


def _outline(span: ReadableSpan) -> tuple[object, ...]:
    dropped = span.dropped_attributes, span.dropped_links
    return span.name, span.end_time, span.status.is_unset, len(span.links), *dropped


def _span(message: trace_pb2.Span, resource: Resource) -> ReadableSpan:
    """With the events and the status that a processor may have given it."""
    trace_id, state = message.trace_id, message.trace_state
    own: Any = attributes(message.attributes)
    links: Any = [
        trace.Link(
            _span_context(link.trace_id, link.span_id, link.trace_state),
            attributes(link.attributes),
        )
        for link in message.links
    ]
    if message.dropped_attributes_count:
        own = BoundedAttributes(None, own)
        own.dropped = message.dropped_attributes_count
    if message.dropped_links_count:
        links = BoundedList.from_seq(None, links)
        links.dropped = message.dropped_links_count
    parent_id = message.parent_span_id
    return ReadableSpan(
        name=message.name,
        context=_span_context(trace_id, message.span_id, state),
        parent=_span_context(trace_id, parent_id, state) if parent_id else None,
        resource=resource,
        attributes=own,
        events=[Event(e.name, attributes(e.attributes), e.time_unix_nano) for e in message.events],
        links=links,
        status=_status(message.status.code, message.status.message),
        start_time=message.start_time_unix_nano,
        end_time=message.end_time_unix_nano,
        instrumentation_scope=SCOPE,
    )


def _span_context(trace_id: bytes, span_id: bytes, state: str) -> trace.SpanContext:
    ids = int.from_bytes(trace_id), int.from_bytes(span_id)
    return trace.SpanContext(*ids, False, _SAMPLED, _trace_state(state))


@lru_cache(256)
def _trace_state(header: str) -> trace.TraceState:
    return trace.TraceState.from_header([header])


@lru_cache(16)
def _status(code: int, description: str) -> trace.Status:
    return trace.Status(trace.StatusCode(code), description or None)


def _data(
    metric: metrics_pb2.Metric,
) -> sdk.Sum | sdk.Gauge | sdk.Histogram | sdk.ExponentialHistogram:
    if metric.HasField("gauge"):
        return sdk.Gauge(list(map(_number_point, metric.gauge.data_points)))
    if metric.HasField("sum"):
        return sdk.Sum(
            list(map(_number_point, metric.sum.data_points)),
            sdk.AggregationTemporality(metric.sum.aggregation_temporality),
            metric.sum.is_monotonic,
        )
    if metric.HasField("exponential_histogram"):
        return sdk.ExponentialHistogram(
            list(map(_exponential_point, metric.exponential_histogram.data_points)),
            sdk.AggregationTemporality(metric.exponential_histogram.aggregation_temporality),
        )
    return sdk.Histogram(
        list(map(_histogram_point, metric.histogram.data_points)),
        sdk.AggregationTemporality(metric.histogram.aggregation_temporality),
    )


def _number_point(point: metrics_pb2.NumberDataPoint) -> sdk.NumberDataPoint:
    return sdk.NumberDataPoint(
        attributes(point.attributes),
        point.start_time_unix_nano,
        point.time_unix_nano,
        number(point),
    )


def _histogram_point(point: metrics_pb2.HistogramDataPoint) -> sdk.HistogramDataPoint:
    return sdk.HistogramDataPoint(
        attributes(point.attributes),
        point.start_time_unix_nano,
        point.time_unix_nano,
        point.count,
        point.sum,
        tuple(point.bucket_counts),
        tuple(point.explicit_bounds),
        point.min if point.HasField("min") else None,
        point.max if point.HasField("max") else None,
        list(map(_exemplar, point.exemplars)),
    )


def _exponential_point(
    point: metrics_pb2.ExponentialHistogramDataPoint,
) -> sdk.ExponentialHistogramDataPoint:
    return sdk.ExponentialHistogramDataPoint(
        attributes(point.attributes),
        point.start_time_unix_nano,
        point.time_unix_nano,
        point.count,
        point.sum,
        point.scale,
        point.zero_count,
        sdk.Buckets(point.positive.offset, tuple(point.positive.bucket_counts)),
        sdk.Buckets(0, ()),
        point.flags,
        point.min if point.HasField("min") else None,
        point.max if point.HasField("max") else None,
        list(map(_exemplar, point.exemplars)),
    )


def _exemplar(exemplar: metrics_pb2.Exemplar) -> Exemplar:
    return Exemplar(
        attributes(exemplar.filtered_attributes),
        exemplar.as_double,
        exemplar.time_unix_nano,
        int.from_bytes(exemplar.span_id) or None,
        int.from_bytes(exemplar.trace_id) or None,
    )
