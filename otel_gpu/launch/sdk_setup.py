"""Sets the SDK up under the launcher, unless another distro has."""

import atexit
import os
from collections.abc import Callable
from functools import wraps
from typing import Any

from opentelemetry import metrics, trace

from otel_gpu.export import exporter_logs
from otel_gpu.lifecycle import exits
from otel_gpu.messages import say
from otel_gpu.sdk import internals, job, private_random
from otel_gpu.sdk.providers import (
    exporters_of,
    logger_provider,
    own_resource,
    readers_of,
    update_resource,
)


def ensure_sdk() -> None:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        with internals.switching_off():
            _configure(internals.CONFIGURATOR.load())
    _use_private_random()
    _describe_process()
    os.register_at_fork(after_in_child=_describe_process)


def _configure(configurator: Any) -> None:
    os.environ.setdefault("OTEL_TRACES_EXPORTER", "otlp")
    os.environ.setdefault("OTEL_METRICS_EXPORTER", "otlp")
    exporter_logs.hide_malformed_headers()
    try:
        configurator().configure()
    except Exception as error:
        say(f"nothing is exported; check the OTEL_* settings: {error}")
        return
    exporter_logs.say_failures_once()
    shut_down_in_time(trace.get_tracer_provider(), metrics.get_meter_provider(), logger_provider())


def _use_private_random() -> None:
    """Whichever distro made these providers, the untraced program has none of them."""
    tracer, meter = trace.get_tracer_provider(), metrics.get_meter_provider()
    private_random.use_for_ids(tracer)
    private_random.use_for_retries(exporters_of(tracer, meter))
    private_random.use_for_exemplars(meter, readers_of(meter))


def _describe_process() -> None:
    """Gives the program's own data the resource that GPU data has, where the SDK allows it."""
    for provider in (trace.get_tracer_provider(), metrics.get_meter_provider()):
        if resource := own_resource(provider):
            update_resource(provider, job.describe(resource))


def shut_down_in_time(*providers: Any) -> None:
    """Replaces the providers' own atexit handlers, which could hold the exit up."""
    still_open: list[Callable[..., object]] = []

    def noting(shutdown: Callable[..., object]) -> Callable[..., object]:
        @wraps(shutdown)
        def by_the_program(*args: Any, **kwargs: Any) -> object:
            if shutdown in still_open:  # The SDK would warn of a second call.
                still_open.remove(shutdown)
            return shutdown(*args, **kwargs)

        return by_the_program

    def at_exit() -> None:
        if not exits.deliver_in_time(*still_open):
            for shutdown in still_open:
                shutdown()

    for provider in providers:
        if shutdown := getattr(provider, "shutdown", None):
            # Now, since from Python 3.14 on a handler still runs if it is unregistered at exit.
            atexit.unregister(shutdown)
            still_open.append(shutdown)
            provider.shutdown = noting(shutdown)
    atexit.register(at_exit)
