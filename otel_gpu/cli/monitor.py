"""`otel-gpu monitor`: every device's telemetry, with no application."""

import os
import select
import signal
import threading
from collections.abc import Callable

from opentelemetry import metrics
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.sdk.resources import OTELResourceDetector

from otel_gpu import settings
from otel_gpu.cli import CommandError
from otel_gpu.devices.telemetry import Telemetry
from otel_gpu.export import outbox
from otel_gpu.export.metric_routes import MetricRoute
from otel_gpu.launch import sdk_setup
from otel_gpu.lifecycle.pipeline import metrics_request
from otel_gpu.messages import say
from otel_gpu.recording.writer import Recording
from otel_gpu.schema import ResourceAttribute
from otel_gpu.sdk import job
from otel_gpu.sdk.providers import readers_of
from otel_gpu.sdk.rules import MetricRules

_DISCOVERY_TIMEOUT = 60.0  # Without persistence mode, NVML takes seconds to wake each card.
_QUEUE_BYTES = 8 << 20


def _milliseconds(text: str) -> float:
    if not 0 < float(text) <= threading.TIMEOUT_MAX:
        raise ValueError(text)
    return float(text)


_INTERVAL = settings.Setting(
    "OTEL_METRIC_EXPORT_INTERVAL", 10_000.0, _milliseconds, "a positive number of milliseconds"
)


def run(interval: float | None) -> None:
    """Returns after SIGINT or SIGTERM."""
    interval = interval or _INTERVAL.read() / 1000
    telemetry = Telemetry(max_age=min(interval / 2, 0.5))
    devices = telemetry.watch_all(_DISCOVERY_TIMEOUT)
    if not devices:
        reasons = "; ".join(map(": ".join, sorted(telemetry.discovery.failures.items())))
        raise CommandError(
            f"found no GPU ({reasons or 'no driver lists one'}); check the driver, or in a "
            "container, its GPU access"
        )

    folder = settings.OUTPUT.read()
    recording = Recording(folder) if folder else None
    routes, read = _connect(telemetry, interval)
    stop = _readable_at_a_signal()

    def record() -> None:
        if recording:
            recording.write("metrics", read().SerializeToString())

    record()
    if not routes and (not recording or recording.failed):
        raise CommandError(
            "there is nowhere to export to; check OTEL_METRICS_EXPORTER, OTEL_SDK_DISABLED and "
            "OTEL_GPU_OUTPUT"
        )
    say(f"monitoring {', '.join(device.id for device in devices)} every {interval:g} s")
    for route in routes:  # From here on, each reader keeps its own time.
        route.flush()
    while not select.select([stop], [], [], interval)[0]:
        record()

    telemetry.finish()
    record()
    for route in routes:
        route.finish()
    outbox.close_all([route.outbox for route in routes if route.outbox])


def _readable_at_a_signal() -> int:
    """A wait on a lock would sleep through a signal that another thread took, or that just came."""
    readable, writable = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(writable)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda _number, _frame: None)
    return readable


def _connect(
    telemetry: Telemetry, interval: float
) -> tuple[list[MetricRoute], Callable[[], ExportMetricsServiceRequest]]:
    _set_defaults(interval)
    sdk_setup.ensure_sdk()
    resource = job.describe(job.resource_of(metrics.get_meter_provider()))

    def read() -> ExportMetricsServiceRequest:
        return metrics_request(resource, telemetry.read())

    def make_outbox(sender: outbox.Sender) -> outbox.Outbox:
        # The outbox says when it cannot deliver, and the next reading replaces a lost one.
        return outbox.Outbox(sender, _QUEUE_BYTES, count_lost=lambda _reason, _count: None)

    readers = readers_of(metrics.get_meter_provider())
    rules = MetricRules(metrics.get_meter_provider())
    routes = [MetricRoute(one, lambda _: read(), resource, make_outbox, rules) for one in readers]
    return routes, read


def _set_defaults(interval: float) -> None:
    os.environ[_INTERVAL.name] = str(interval * 1000)
    os.environ["OTEL_TRACES_EXPORTER"] = os.environ["OTEL_LOGS_EXPORTER"] = "none"
    if ResourceAttribute.SERVICE_NAME not in OTELResourceDetector().detect().attributes:
        os.environ["OTEL_SERVICE_NAME"] = "otel-gpu-monitor"
    if settings.sdk_disabled():
        os.environ["OTEL_METRICS_EXPORTER"] = "none"
