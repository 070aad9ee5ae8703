"""Moves the tracer's requests to every destination that the providers have."""

import math
import threading
import time
from collections.abc import Iterable
from functools import partial

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric
from opentelemetry.sdk.metrics.export import MetricsData, ResourceMetrics
from opentelemetry.sdk.resources import Resource

from otel_gpu import _native
from otel_gpu.devices.telemetry import Telemetry
from otel_gpu.export import outbox
from otel_gpu.export.exit_deadline import HEALTHY_PACE
from otel_gpu.export.fork_guard import guard_exporters
from otel_gpu.export.metric_routes import MetricRoute
from otel_gpu.export.outbox import Outbox, Request, Sender
from otel_gpu.export.span_routes import SdkSender, sender_for
from otel_gpu.export.summary import summarise
from otel_gpu.lifecycle.providers import Providers
from otel_gpu.messages import say
from otel_gpu.recording.writer import Recording, run_id, tell_run_of_export
from otel_gpu.sdk import job
from otel_gpu.sdk.objects import SCOPE

_SDK_PACE = HEALTHY_PACE / 10  # Its spans are Python objects.
_TELEMETRY_MAX_AGE = 0.5  # So that several readers, or frequent flushes, share one reading.
# The tracer keeps series for each reader of its totals. The recording is 0, and the SDK's readers
# go by their `id`.
_SUMMARY = 1


class Pipeline:
    """One process's exporting. It opens nothing until the process uses a GPU."""

    def __init__(self, run: _native.Run, providers: Providers, recording: Recording | None) -> None:
        self._run = run
        self._providers = providers
        self._recording = recording
        self._lock = threading.RLock()
        self._span_outboxes: dict[int, Outbox] = {}
        self._metric_routes: dict[int, MetricRoute] = {}
        self._metrics_recorded = time.monotonic()
        self._telemetry = Telemetry(_TELEMETRY_MAX_AGE)
        self._rank = job.current().rank
        self._described: tuple[object, ...] = ()
        self._gpu_was_used = False
        self._finished = False
        guard_exporters(providers.tracer, providers.meter)
        if recording and providers.is_connected():
            self._describe()  # So that the run can record, even if we never get another turn.

    def pump(self) -> None:
        with self._lock:
            if self._finished:
                return
            self._move_spans()
            self._watch_devices()  # Or energy would count only from the first collection.
            if time.monotonic() - self._metrics_recorded >= _native.METRICS_PERIOD:
                self._record_own_metrics()

    def flush(self, deadline: float, *, metrics: bool) -> bool:
        """Returns whether everything was delivered."""
        failures = self._failures()
        with self._lock:
            if self._finished:
                return self._failures() == failures
            self._move_spans()
            self._record(metrics=metrics)
            if metrics:
                for route in self._metric_routes.values():
                    route.flush()
        emptied = [box.wait_until_empty(deadline) for box in self._outboxes()]
        return all(emptied) and self._failures() == failures

    def finish(self) -> None:
        with self._lock:
            self._move_spans()
            self._finished = True
            outbox.close_all(self._span_outboxes.values())
            self._watch_devices()
            self._telemetry.finish()
            # Last, so that they count the spans that were lost just now.
            self._record(metrics=True)
            for route in self._metric_routes.values():
                route.finish()
            outbox.close_all(self._metric_outboxes())
        self._summarise()

    def detach(self, *, flush: bool) -> None:
        for route in self._metric_routes.values():
            if flush:
                route.flush()
            route.detach()

    def _move_spans(self) -> None:
        self._providers.connect()
        guard_exporters(self._providers.tracer, self._providers.meter)
        if not self._run.has_sources:
            return
        if not self._gpu_was_used and not self._recording:
            tell_run_of_export()
        self._gpu_was_used = True
        self._describe()
        self._find_routes()
        for body, count in self._run.take_spans(self._providers.samples):
            for box in self._span_outboxes.values():
                box.put(Request(body, count))

    def _describe(self) -> None:
        """Encodes anew only when a provider, or our place in a job, has changed."""
        tracer, meter = self._providers.tracer, self._providers.meter
        own = job.resource_of(tracer), job.resource_of(meter, tracer)
        sample_below = self._providers.sampling_bound()
        exports = bool(self._providers.span_processors())
        described = (*own, sample_below, exports, _native.current_job())
        if self._described != described:
            self._described = described
            self._span_resource, self._metric_resource = map(job.describe, own)
            self._run.describe(
                encode_resource(self._span_resource),
                encode_resource(self._metric_resource),
                sample_below,
                exports,
            )

    def _find_routes(self) -> None:
        """In each cycle, since programs add processors and readers whenever they like."""
        for processor in self._providers.span_processors():
            if id(processor) not in self._span_outboxes:
                self._span_outboxes[id(processor)] = self._make_outbox(
                    sender_for(processor, self._span_resource)
                )
        for reader in self._providers.metric_readers():
            if id(reader) not in self._metric_routes:
                self._metric_routes[id(reader)] = MetricRoute(
                    reader,
                    partial(self._read_metrics, id(reader)),
                    self._metric_resource,
                    self._make_outbox,
                )

    def _make_outbox(self, sender: Sender) -> Outbox:
        # Who asks for every span would rather wait at exit than lose some, if they are moving.
        pace = _SDK_PACE if isinstance(sender, SdkSender) else HEALTHY_PACE
        return Outbox(
            sender,
            self._run.queue_bytes,
            self._run.count_lost,
            pace if _native.options().spans_per_trace == 0 else math.inf,
        )

    def _read_totals(
        self, reader: int, counts_increases: bool = False
    ) -> ExportMetricsServiceRequest:
        self._describe()
        return ExportMetricsServiceRequest.FromString(self._run.totals(reader, counts_increases))

    def _read_metrics(
        self, reader: int, counts_increases: bool = False
    ) -> ExportMetricsServiceRequest:
        """The totals, and the telemetry of the devices in them."""
        request = self._read_totals(reader, counts_increases)
        if self._watch_devices():
            request.resource_metrics[0].scope_metrics[0].metrics.extend(
                self._telemetry.read(self._rank)
            )
        return request

    def _watch_devices(self) -> bool:
        devices = self._run.device_ids if self._recording or self._metric_routes else []
        if devices:
            self._telemetry.watch(devices)
        return bool(devices)

    def _record(self, *, metrics: bool) -> None:
        """Has the run's thread write now, and waits for that."""
        if metrics:
            self._record_own_metrics()
        wait_for(self._run.record(with_metrics=metrics))

    def _record_own_metrics(self) -> None:
        """Those that only Python can read: the program's, and the devices' telemetry."""
        self._metrics_recorded = time.monotonic()
        self._providers.record_metrics()
        watching = self._recording and self._gpu_was_used and self._watch_devices()
        if self._recording and watching and (metrics := list(self._telemetry.read(self._rank))):
            request = metrics_request(self._metric_resource, metrics)
            self._recording.write("metrics", request.SerializeToString())

    def _metric_outboxes(self) -> list[Outbox]:
        return [route.outbox for route in list(self._metric_routes.values()) if route.outbox]

    def _outboxes(self) -> list[Outbox]:
        return [*self._span_outboxes.values(), *self._metric_outboxes()]

    def _failures(self) -> int:
        return sum(box.failures for box in self._outboxes())

    def _summarise(self) -> None:
        if not self._run.has_sources:
            return
        if self._recording and not self._recording.failed:
            if run_id():
                return
            title = f"recorded in {self._recording.folder}"
        elif self._recording or self._failures():
            title = "not all of this run's data was delivered"
        elif not self._span_outboxes and not self._metric_routes:
            title = "no exporter is set up, so this is all that is kept"
        else:
            return
        lost = self._recording.writer.losses if self._recording else {}
        say(f"{title}\n{summarise(self._read_totals(_SUMMARY), lost)}")


def encode_resource(resource: Resource) -> bytes:
    request = encode_metrics(MetricsData([ResourceMetrics(resource, [], resource.schema_url)]))
    return bytes(request.resource_metrics[0].resource.SerializeToString())


def metrics_request(resource: Resource, metrics: Iterable[Metric]) -> ExportMetricsServiceRequest:
    request = ExportMetricsServiceRequest()
    ours = request.resource_metrics.add()
    ours.resource.ParseFromString(encode_resource(resource))
    ours.scope_metrics.add(scope={"name": SCOPE.name, "version": SCOPE.version}, metrics=metrics)
    return request


def wait_for(flush: _native.Flush) -> bool:
    """Returns whether it caught up."""
    while flush.pending:
        time.sleep(0.001)
    return flush.caught_up
