"""Turns a recording's messages into the requests that a live export would have sent."""

from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_DELTA

from otel_gpu.export.deltas import Deltas
from otel_gpu.export.destinations import Destination, DestinationError
from otel_gpu.export.outbox import Request
from otel_gpu.export.views import Views
from otel_gpu.recording import reader
from otel_gpu.recording.carried_over import carried_over
from otel_gpu.recording.parts import Part, Stream
from otel_gpu.sdk import internals, rules, settings_providers
from otel_gpu.sdk.objects import SCOPE

_LARGEST_REQUEST = 3 << 20  # gRPC refuses 4 MiB.


class Replay:
    """Metrics must be given in order from each process's first, sent or not."""

    def __init__(self, destination: Destination) -> None:
        """Raises DestinationError if the settings' rules cannot be read."""
        try:
            tracer, meter = settings_providers.from_settings()
        except ValueError as error:
            raise DestinationError(str(error)) from None
        self._destination = destination
        self._span_limits = rules.span_limits(tracer)
        self._metric_rules = rules.MetricRules(meter, lambda: tracer)
        self._converters: dict[tuple[Stream, bytes, bytes], Views | Deltas] = {}

    def requests(
        self, part: Part, message: reader.Message, *, after_unread: bool = False
    ) -> list[Request]:
        """Each counts its spans, or its metrics.

        `after_unread` says that metrics were sent earlier, from a file that is now gone.
        """
        if self._destination.signal == "traces":
            return self._span_requests(
                reader.parse(ExportTraceServiceRequest, part.path, message), message.body
            )
        request = reader.parse(ExportMetricsServiceRequest, part.path, message)
        if carried_over(request) is None:
            self._convert(request, part.stream)
            return list(_pieces(request, "metrics"))
        # It only repeats earlier points. But deltas must count from it, or they would hold
        # what was sent once more.
        if after_unread:
            del request.resource_metrics[0]
            self._convert(request, part.stream)
        return []

    def _convert(self, request: ExportMetricsServiceRequest, stream: Stream) -> None:
        for of_resource in request.resource_metrics:
            for of_scope in of_resource.scope_metrics:
                if of_scope.scope.name == SCOPE.name:
                    _drop_deltas(of_scope.metrics)
                converter = self._converter(stream, of_resource.resource, of_scope.scope)
                converter.apply(of_scope.metrics)

    def _span_requests(self, spans: ExportTraceServiceRequest, body: bytes) -> list[Request]:
        if self._span_limits is None:
            for of_resource in spans.resource_spans:
                for of_scope in of_resource.scope_spans:
                    if of_scope.scope.name == SCOPE.name:
                        del of_scope.spans[:]
            return list(_pieces(spans, "spans"))
        if (limited := self._span_limits.apply(body)) != body:
            spans = ExportTraceServiceRequest.FromString(limited)
        return list(_pieces(spans, "spans", limited))

    def _converter(self, stream: Stream, resource: Any, scope: Any) -> Views | Deltas:
        """The program's own metrics have been through its views."""
        is_ours = scope.name == SCOPE.name
        # Our totals go on when the program sets a provider with another resource. Its own restart.
        key = stream, b"" if is_ours else resource.SerializeToString(), scope.SerializeToString()
        if key not in self._converters:
            exporter = self._destination.exporter
            temporalities = internals.EXPORTER_TEMPORALITY.find(exporter)
            aggregations = internals.EXPORTER_AGGREGATION.find(exporter)
            self._converters[key] = (
                Views(self._metric_rules, aggregations, temporalities)
                if is_ours
                else Deltas(temporalities)
            )
        return self._converters[key]


def _drop_deltas(metrics: Any) -> None:
    """Only the report needs those in a recording, and Prometheus refuses a request with one."""
    for index in reversed(range(len(metrics))):
        data = getattr(metrics[index], metrics[index].WhichOneof("data") or "gauge")
        if getattr(data, "aggregation_temporality", None) == AGGREGATION_TEMPORALITY_DELTA:
            del metrics[index]


def _pieces(request: Any, field: str, encoded: bytes = b"") -> Iterator[Request]:
    groups = [
        getattr(of_scope, field)
        for of_resource in getattr(request, f"resource_{field}")
        for of_scope in getattr(of_resource, f"scope_{field}")
    ]
    count = sum(map(len, groups))
    body = encoded or request.SerializeToString()
    if len(body) <= _LARGEST_REQUEST or count <= 1:
        if count:
            yield Request(body, count)
        return
    for keep in slice(count // 2), slice(count // 2, None):
        yield from _pieces(_with_only(request, field, range(count)[keep]), field)


def _with_only(request: Any, field: str, kept: range) -> Any:
    part = type(request).FromString(request.SerializeToString())
    first = 0
    for of_resource in getattr(part, f"resource_{field}"):
        for of_scope in getattr(of_resource, f"scope_{field}"):
            items = getattr(of_scope, field)
            count = len(items)
            del items[max(kept.stop - first, 0) :], items[: max(kept.start - first, 0)]
            first += count
    return part
