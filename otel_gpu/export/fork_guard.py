"""Sends the calls of the program's own stock gRPC exporters through the fork gate too."""

from contextlib import suppress
from typing import Any

from otel_gpu.export.grpc_channel import Channel
from otel_gpu.lifecycle.providers import exporters_of

_STOCK = "opentelemetry.exporter.otlp.proto.grpc."


def guard_exporters(tracer_provider: object, meter_provider: object) -> None:
    """Those that it has not guarded yet."""
    for exporter in exporters_of(tracer_provider, meter_provider):
        if type(exporter).__module__.startswith(_STOCK):
            with suppress(AttributeError):  # A release that keeps its settings elsewhere.
                _guard(exporter)


def _guard(exporter: Any) -> None:
    # Not one that we have changed already, nor one that the program has given another client.
    if type(exporter._client) is exporter._stub:
        client = exporter._stub(Channel(exporter))
        exporter._client = client
        exporter._stub = lambda _: client  # It asks again whenever it reconnects.
