"""Sets the SDK up under the launcher, unless another distro has."""

import atexit
import logging
import os
from enum import Enum

from opentelemetry import metrics, trace
from opentelemetry.sdk._configuration import _OTelSDKConfigurator

from otel_gpu.export import outbox
from otel_gpu.lifecycle import exits
from otel_gpu.lifecycle.providers import exporters_of, readers_of
from otel_gpu.messages import say
from otel_gpu.sdk import job, private_random
from otel_gpu.sdk.logger_provider import logger_provider

_EXPORTER_LOGGERS = (
    "grpc.exporter",
    "http.trace_exporter",
    "http.metric_exporter",
    "http._log_exporter",
    "http.log_exporter",
)


def ensure_sdk() -> None:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        _configure()
    _spare_the_programs_random()
    _describe_process()
    os.register_at_fork(after_in_child=_describe_process)


def _configure() -> None:
    os.environ.setdefault("OTEL_TRACES_EXPORTER", "otlp")
    os.environ.setdefault("OTEL_METRICS_EXPORTER", "otlp")
    logging.getLogger("opentelemetry.util.re").addFilter(hide_malformed_header)
    try:
        _OTelSDKConfigurator().configure()
    except Exception as error:
        say(f"nothing is exported; check the OTEL_* settings: {error}")
        return
    for name in _EXPORTER_LOGGERS:
        logging.getLogger(f"opentelemetry.exporter.otlp.proto.{name}").addFilter(
            _one_line_for_retries
        )
    atexit.register(_shut_down_in_time)


def _spare_the_programs_random() -> None:
    """Whichever distro made these providers, the untraced program has none of them."""
    tracer, meter = trace.get_tracer_provider(), metrics.get_meter_provider()
    private_random.use_for_ids(tracer)
    private_random.use_for_retries(exporters_of(tracer, meter))
    private_random.use_for_exemplars(meter, readers_of(meter))


def _describe_process() -> None:
    """Gives the program's own data the resource that GPU data has, where the SDK allows it."""
    for provider in (trace.get_tracer_provider(), metrics.get_meter_provider()):
        if update := getattr(provider, "_update_resource", None):
            update(job.describe(job.resource_of(provider)))


def hide_malformed_header(record: logging.LogRecord) -> bool:
    """The SDK would log it whole, and it is usually a key."""
    if not str(record.msg).startswith("Header format invalid"):
        return True
    say("an OTLP header is ignored: it must be name=value, URL-encoded", once="header")
    return False


def _one_line_for_retries(record: logging.LogRecord) -> bool:
    message = str(record.msg)
    if message.startswith("Failed to export"):
        # Only the status code: an error's text may quote a header.
        codes = (code for code in record.args or () if isinstance(code, int | Enum))
        outbox.say_undelivered("the OTLP endpoint", str(next(codes, "no answer")))
    return not message.startswith(("Failed to export", "Transient error", "Shutdown in progress"))


def _shut_down_in_time() -> None:
    providers = (
        trace.get_tracer_provider(),
        metrics.get_meter_provider(),
        logger_provider(),
    )
    shutdowns = [
        shutdown for provider in providers if (shutdown := getattr(provider, "shutdown", None))
    ]
    if exits.deliver_in_time(*shutdowns):
        for shutdown in shutdowns:
            atexit.unregister(shutdown)
