"""Turns our OTLP requests into the SDK's objects, for exporters that do not speak OTLP."""

from collections.abc import Iterable
from typing import Any

from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.sdk.metrics import Exemplar
from opentelemetry.sdk.metrics import export as sdk
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from otel_gpu import __version__
from otel_gpu.schema import SCOPE_NAME

SCOPE = InstrumentationScope(SCOPE_NAME, __version__)
_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)


def attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def spans(body: bytes, resource: Resource) -> list[ReadableSpan]:
    return [
        ReadableSpan(
            name=span.name,
            context=_span_context(span.trace_id, span.span_id),
            parent=_span_context(span.trace_id, span.parent_span_id)
            if span.parent_span_id
            else None,
            resource=resource,
            attributes=attributes(span.attributes),
            links=[
                trace.Link(_span_context(link.trace_id, link.span_id), {}) for link in span.links
            ],
            start_time=span.start_time_unix_nano,
            end_time=span.end_time_unix_nano,
            instrumentation_scope=SCOPE,
        )
        for span in ExportTraceServiceRequest.FromString(body)
        .resource_spans[0]
        .scope_spans[0]
        .spans
    ]


def metrics(messages: Iterable[metrics_pb2.Metric]) -> sdk.ScopeMetrics:
    converted = [sdk.Metric(m.name, m.description, m.unit, _data(m)) for m in messages]
    return sdk.ScopeMetrics(SCOPE, converted, schema_url="")


def number(point: metrics_pb2.NumberDataPoint) -> float:
    return point.as_int if point.HasField("as_int") else point.as_double


def _value(value: AnyValue) -> Any:
    if value.HasField("array_value"):
        return tuple(map(_value, value.array_value.values))
    return getattr(value, value.WhichOneof("value") or "string_value")


def _span_context(trace_id: bytes, span_id: bytes) -> trace.SpanContext:
    return trace.SpanContext(int.from_bytes(trace_id), int.from_bytes(span_id), False, _SAMPLED)


def _data(metric: metrics_pb2.Metric) -> sdk.Sum | sdk.Gauge | sdk.Histogram:
    if metric.HasField("gauge"):
        return sdk.Gauge(list(map(_number_point, metric.gauge.data_points)))
    if metric.HasField("sum"):
        return sdk.Sum(
            list(map(_number_point, metric.sum.data_points)),
            sdk.AggregationTemporality(metric.sum.aggregation_temporality),
            metric.sum.is_monotonic,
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
        [
            Exemplar(
                {},
                e.as_double,
                e.time_unix_nano,
                int.from_bytes(e.span_id),
                int.from_bytes(e.trace_id),
            )
            for e in point.exemplars
        ],
    )
