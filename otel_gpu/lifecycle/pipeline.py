"""Moves the tracer's requests to every destination that the providers have."""

import math
import time
from collections import deque
from collections.abc import Iterable
from functools import partial

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric
from opentelemetry.sdk.metrics.export import MetricsData, ResourceMetrics
from opentelemetry.sdk.resources import Resource

from otel_gpu import _native, threads
from otel_gpu.devices.telemetry import Telemetry
from otel_gpu.export import outbox
from otel_gpu.export.exit_deadline import HEALTHY_PACE
from otel_gpu.export.fork_guard import guard_exporters
from otel_gpu.export.metric_routes import MetricRoute
from otel_gpu.export.outbox import Outbox, Request, Sender
from otel_gpu.export.span_routes import SpanRoutes
from otel_gpu.export.summary import summarise
from otel_gpu.lifecycle.providers import Providers
from otel_gpu.messages import say
from otel_gpu.recording.writer import Recording, run_id, tell_run_of_export
from otel_gpu.schema import ResourceAttribute
from otel_gpu.sdk import job, rules
from otel_gpu.sdk.objects import SCOPE

_SDK_PACE = HEALTHY_PACE / 10  # Its spans are Python objects.
_TELEMETRY_MAX_AGE = 0.5  # So that several readers, or frequent flushes, share one reading.
# The tracer keeps series for each reader of its totals. The recording is 0, and the SDK's readers
# go by their `id`.
_SUMMARY = 1
_TIME_TO_ADD_PROCESSORS = 10.0  # Programs often set a provider first, and fill it afterwards.
_LAST_TRY = 1.0


class Pipeline:
    """One process's exporting. It opens nothing until the process uses a GPU."""

    def __init__(self, run: _native.Run, providers: Providers, recording: Recording | None) -> None:
        self._run = run
        self._providers = providers
        self._recording = recording
        self._lock = threads.RLock()
        self._span_routes = self._new_span_routes()
        self._metric_routes: dict[int, MetricRoute] = {}
        # Those of earlier providers. Keeping them also keeps a new reader from getting an old `id`.
        self._former_span_routes: list[SpanRoutes] = []
        self._former_metric_routes: list[MetricRoute] = []
        self._unrouted: deque[Request] = deque()
        self._hold_unrouted_until = 0.0
        self._metrics_recorded = time.monotonic()
        self._telemetry = Telemetry(_TELEMETRY_MAX_AGE)
        self._rank = job.current().rank
        self._recorded_host: Resource | None = None
        self._described: tuple[object, ...] = ()
        self._gpu_was_used = False
        self._finished = False
        providers.on_change = self.follow_providers
        self.follow_providers()

    def follow_providers(self) -> None:
        """Programs set providers, and add processors and readers, whenever they like."""
        with self._lock:
            if self._finished:
                return
            self._providers.connect()
            guard_exporters(self._providers.tracer, self._providers.meter)
            self._leave_former_providers()
            if self._recording and self._providers.is_connected():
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
        """Returns whether everything was delivered, and to somebody."""
        failures = self._failures()
        # First, since what they give back goes out with the rest.
        emptied = [box.wait_until_empty(deadline) for box in self._former_span_outboxes()]
        with self._lock:
            if self._finished:
                return self._failures() == failures
            self._move_spans()
            self._record(metrics=metrics)
            if metrics:
                for route in self._metric_routes.values():
                    route.flush()
        emptied += [box.wait_until_empty(deadline) for box in self._outboxes()]
        return all(emptied) and self._failures() == failures and self._reaches_somebody()

    def finish(self) -> None:
        with self._lock:
            if former := self._former_span_outboxes():
                outbox.close_all(former)
            self._move_spans()
            self._finished = True
            for stage in self._span_routes.stages:
                outbox.close_all(stage)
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
        self.follow_providers()
        if not self._run.has_sources:
            return
        if not self._gpu_was_used and not self._recording:
            tell_run_of_export()
        self._gpu_was_used = True
        self._describe()
        self._find_routes()
        self._unrouted.extend(map(Request._make, self._run.take_spans(self._providers.samples)))
        if self._unrouted and self._providers.is_foreign():
            say(
                f"GPU spans cannot be given to a {type(self._providers.tracer).__name__}; pass one "
                "of the SDK's providers to GPUInstrumentor, or set OTEL_GPU_OUTPUT to a folder",
                once="foreign provider",
            )
        while self._unrouted and not self._awaits_processors():
            self._span_routes.put(self._unrouted.popleft())

    def _awaits_processors(self) -> bool:
        if self._span_routes.has_destination or time.monotonic() >= self._hold_unrouted_until:
            return False
        return sum(len(request.body) for request in self._unrouted.copy()) < self._run.queue_bytes

    def _new_span_routes(self) -> SpanRoutes:
        return SpanRoutes(self._open_tracer(), self._providers.parent_contexts, self._make_outbox)

    def _open_tracer(self) -> object:
        return self._providers.tracer if self._providers.is_connected() else None

    def _leave_former_providers(self) -> None:
        """The spans that they have not delivered go to the new one, which also gets all totals."""
        lost_a_processor = self._span_routes.serves_any_but(self._providers.span_processors())
        if lost_a_processor or self._span_routes.provider is not self._open_tracer():
            self._span_routes.divert(self._unrouted.append)
            self._former_span_routes.append(self._span_routes)
            self._span_routes = self._new_span_routes()
            self._hold_unrouted_until = time.monotonic() + _TIME_TO_ADD_PROCESSORS
        for reader in self._metric_routes.keys() - map(id, self._providers.metric_readers()):
            route = self._metric_routes.pop(reader)
            route.detach()
            self._former_metric_routes.append(route)
            if route.outbox:
                route.outbox.begin_closing(_LAST_TRY)

    def _describe(self) -> None:
        """Encodes anew only when a provider, or our place in a job, has changed."""
        tracer, meter = self._providers.tracer, self._providers.meter
        self._run.limit_exported_spans(rules.span_limits(tracer))
        own = job.resource_of(tracer), job.resource_of(meter, tracer)
        sample_below = self._providers.sampling_bound()
        exports = bool(self._providers.span_processors())
        described = (*own, sample_below, exports, _native.current_job())
        if self._described != described:
            self._described = described
            self._span_resource, self._metric_resource = map(job.describe, own)
            if self._recording:
                self._keep_recorded_host()
            self._run.describe(
                encode_resource(self._span_resource),
                encode_resource(self._metric_resource),
                sample_below,
                exports,
            )

    def _keep_recorded_host(self) -> None:
        """A recording whose totals name two hosts would be taken for that of two processes."""
        if self._recorded_host is None or not self._run.has_sources:
            name = ResourceAttribute.HOST_NAME
            self._recorded_host = Resource({name: self._metric_resource.attributes[name]})
        self._metric_resource = self._metric_resource.merge(self._recorded_host)

    def _find_routes(self) -> None:
        self._span_routes.update(self._providers.span_processors(), self._span_resource)
        for reader in self._providers.metric_readers():
            if id(reader) not in self._metric_routes:
                route = self._metric_routes[id(reader)] = MetricRoute(
                    reader,
                    partial(self._read_metrics, id(reader)),
                    self._metric_resource,
                    self._make_outbox,
                    rules.MetricRules(self._providers.meter, lambda: self._providers.tracer),
                )
                route.go_on_from(self._former_metric_routes)

    def _make_outbox(self, sender: Sender, takes_objects: bool = False) -> Outbox:
        # Who asks for every span would rather wait at exit than lose some, if they are moving.
        pace = _SDK_PACE if takes_objects else HEALTHY_PACE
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

    def _former_span_outboxes(self) -> list[Outbox]:
        stages = (stage for routes in self._former_span_routes for stage in routes.stages)
        return [box for stage in stages for box in stage]

    def _outboxes(self) -> list[Outbox]:
        first, others = self._span_routes.stages
        return [*first, *others, *self._metric_outboxes()]

    def _reaches_somebody(self) -> bool:
        if self._recording or not self._run.has_sources:
            return True
        if self._providers.is_foreign():
            return False
        return self._has_destination()

    def _has_destination(self) -> bool:
        return self._span_routes.has_destination or bool(self._metric_routes)

    def _failures(self) -> int:
        return sum(box.failures for box in (*self._former_span_outboxes(), *self._outboxes()))

    def _summarise(self) -> None:
        if not self._run.has_sources:
            return
        if self._recording and not self._recording.failed:
            if run_id():
                return
            title = f"recorded in {self._recording.folder}"
        elif self._recording or self._failures():
            title = "not all of this run's data was delivered"
        elif not self._has_destination():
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
        threads.sleep(0.001)
    return flush.caught_up
