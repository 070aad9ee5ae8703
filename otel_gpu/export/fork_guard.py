"""Sends the calls of the program's own stock gRPC exporters through the fork gate too."""

from otel_gpu.export.grpc_channel import Channel
from otel_gpu.sdk import internals
from otel_gpu.sdk.exporters import replace_grpc_channel
from otel_gpu.sdk.providers import exporters_of

_STOCK = "opentelemetry.exporter.otlp.proto.grpc."


def guard_exporters(tracer_provider: object, meter_provider: object) -> None:
    """Those that it has not guarded yet."""
    for exporter in exporters_of(tracer_provider, meter_provider):
        if type(exporter).__module__.startswith(_STOCK):
            with internals.switching_off():
                replace_grpc_channel(exporter, Channel)
