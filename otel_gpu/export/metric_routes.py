"""Adds GPU metrics to each collection of a meter provider's readers."""

from collections.abc import Callable, Iterable
from typing import Any

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.sdk.metrics.export import (
    MetricReader,
    MetricsData,
    PeriodicExportingMetricReader,
    ResourceMetrics,
)
from opentelemetry.sdk.resources import Resource

from otel_gpu import threads
from otel_gpu.export.outbox import Outbox, Request, Sender
from otel_gpu.export.transport import direct_sender
from otel_gpu.export.views import Views
from otel_gpu.messages import say
from otel_gpu.sdk import internals, objects
from otel_gpu.sdk.private_random import privately
from otel_gpu.sdk.rules import MetricRules

ReadTotals = Callable[[bool], ExportMetricsServiceRequest]


class MetricRoute:
    """Follows one reader's interval and preferences, and its provider's `rules`.

    With a stock OTLP exporter we send our own request, so that it is retried, counted if rejected,
    and never holds up the exit. Any other reader gets the SDK's objects beside the program's.

    `read_totals` is told whether the backend may count only the increase between two readings.
    """

    def __init__(
        self,
        reader: MetricReader,
        read_totals: ReadTotals,
        resource: Resource,
        make_outbox: Callable[[Sender], Outbox],
        rules: MetricRules,
    ) -> None:
        self._reader = reader
        self._read_totals = read_totals
        self._resource = resource
        self._views = Views(
            rules,
            internals.READER_AGGREGATION.find(reader),
            internals.READER_TEMPORALITY.find(reader),
        )
        self._lock = threads.RLock()
        exporter = internals.READER_EXPORTER.find(reader)
        self._pushes = exporter is not None or isinstance(reader, PeriodicExportingMetricReader)
        sender = direct_sender(exporter)
        self.outbox = make_outbox(sender) if sender else None
        self._endpoint = sender.name if sender else None
        self._last_totals = b""
        self._finished = False
        self._flush_reader = privately(lambda: reader.force_flush())
        self._collect_application = internals.READER_COLLECT.find(reader)
        self._set_collect(self._collect)

    def go_on_from(self, formers: Iterable["MetricRoute"]) -> None:
        """From the one that sent to the same endpoint, or deltas would repeat what it has sent."""
        for former in formers if self._endpoint else ():
            if handed := former.hand_over(self._endpoint):
                with self._lock:
                    # Its way to read too, since each reader has series for other names.
                    self._read_totals, self._last_totals = handed
                    sent = ExportMetricsServiceRequest.FromString(self._last_totals)
                    self._views.apply(sent.resource_metrics[0].scope_metrics[0].metrics)
                return

    def hand_over(self, endpoint: str | None) -> tuple[ReadTotals, bytes] | None:
        """Once: how it reads the totals, and the last that it sent to that endpoint, if any."""
        with self._lock:
            if endpoint != self._endpoint or not self._last_totals:
                return None
            totals, self._last_totals = self._last_totals, b""
            return self._read_totals, totals

    def flush(self) -> None:
        if self.outbox:
            self._send()
        elif self._pushes:  # A reader that is pulled from collects by itself.
            self._flush_reader()

    def finish(self) -> None:
        self._send()
        self._finished = True

    def detach(self) -> None:
        self._set_collect(self._collect_application)

    def _set_collect(self, collect: Callable[..., Any]) -> None:
        if self._collect_application is not None:
            internals.READER_COLLECT.set(self._reader, collect)

    def _read(self, *, periodic: bool) -> tuple[ExportMetricsServiceRequest, int]:
        with self._lock:
            request = self._read_totals(periodic and not self._views.sums_are_deltas)
            self._last_totals = request.SerializeToString()
            return request, self._views.apply(request.resource_metrics[0].scope_metrics[0].metrics)

    def _send(self, *, periodic: bool = False) -> None:
        if self.outbox and not self._finished:
            # A lost cumulative point is made good by the next one.
            request, deltas = self._read(periodic=periodic)
            if request.resource_metrics[0].scope_metrics[0].metrics:
                self.outbox.put(Request(request.SerializeToString(), deltas))

    def _collect(self, *args: Any, **kwargs: Any) -> Any:
        collected = self._collect_application(*args, **kwargs)
        try:
            if not self.outbox:
                return self._merge_into(collected)
            self._send(periodic=True)
        except Exception as error:  # It would end the reader's thread, and the program's metrics.
            say(f"GPU metrics were lost: {error!r}", once="metrics")
        return collected

    def _merge_into(self, collected: MetricsData | None) -> MetricsData | None:
        request, _ = self._read(periodic=not self._finished)
        ours = objects.metrics(request.resource_metrics[0].scope_metrics[0].metrics)
        if not ours.metrics:
            return collected
        empty = ResourceMetrics(self._resource, [], self._resource.schema_url)
        first, *others = (collected and collected.resource_metrics) or [empty]
        merged = ResourceMetrics(first.resource, [*first.scope_metrics, ours], first.schema_url)
        return MetricsData([merged, *others])
