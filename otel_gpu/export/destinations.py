"""The OTLP endpoints that the standard settings name, for commands that have no SDK set up."""

import os
from contextlib import suppress
from http import HTTPStatus
from importlib import import_module
from typing import Any, NamedTuple

from otel_gpu.export import exporter_logs
from otel_gpu.export.outbox import Sender, UndeliveredError
from otel_gpu.export.transport import GrpcSender, stock_sender
from otel_gpu.recording.reader import Signal
from otel_gpu.sdk.internals import UnknownReleaseError

_PACKAGES = {"grpc": "grpc", "http/protobuf": "http"}
_EXPORTER_PROTOCOLS = {"otlp": "", "otlp_proto_grpc": "grpc", "otlp_proto_http": "http/protobuf"}
_EXPORTERS: dict[Signal, tuple[str, str]] = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
}
_NOT_ALLOWED = (
    "UNAUTHENTICATED",
    "PERMISSION_DENIED",
    HTTPStatus.UNAUTHORIZED,
    HTTPStatus.FORBIDDEN,
)


class DestinationError(Exception):
    """Its text is for the user."""


class Destination(NamedTuple):
    signal: Signal
    protocol: str
    exporter: Any
    sender: Sender


def choose(endpoint: str | None, protocol: str | None) -> None:
    """A command's flags take the place of the settings, those for one signal too."""
    for name, value in ("ENDPOINT", endpoint), ("PROTOCOL", protocol):
        if value is not None:
            os.environ[f"OTEL_EXPORTER_OTLP_{name}"] = value.strip()
            for signal in _EXPORTERS:
                os.environ.pop(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}", None)


def signals() -> list[Signal]:
    """Those that are to go to an OTLP endpoint. The default one counts only if OTLP is named."""
    return [signal for signal in _EXPORTERS if _exporter_name(signal)]


def connect(signal: Signal) -> Destination:
    """It opens no connection yet."""
    implied = _EXPORTER_PROTOCOLS[_exporter_name(signal) or "otlp"]
    protocol = implied or _setting(signal, "PROTOCOL").lower() or "grpc"
    if protocol not in _PACKAGES:
        raise DestinationError(f"the OTLP protocol must be grpc or http/protobuf, not {protocol!r}")
    endpoint = _setting(signal, "ENDPOINT")
    if protocol != "grpc" and endpoint and not endpoint.lower().startswith(("http://", "https://")):
        raise DestinationError("an endpoint for http/protobuf must start with http:// or https://")
    exporter_logs.hide_malformed_headers()
    module, kind = _EXPORTERS[signal]
    try:
        package = import_module(f"opentelemetry.exporter.otlp.proto.{_PACKAGES[protocol]}.{module}")
        exporter = getattr(package, kind)()
    except Exception as error:
        raise DestinationError(f"check the OTEL_EXPORTER_OTLP_* settings: {error}") from None
    with suppress(UnknownReleaseError):
        if sender := stock_sender(exporter):
            return Destination(signal, protocol, exporter, sender)
    raise DestinationError("this release of the OTLP exporter is unknown; upgrade otel-gpu")


def advice(destination: Destination, error: UndeliveredError) -> str:
    """What to try when it has failed."""
    port = destination.sender.name.partition("/")[0].rpartition(":")[2]
    if usual := {("grpc", "4318"): "http/protobuf", ("http/protobuf", "4317"): "grpc"}.get(
        (destination.protocol, port)
    ):
        return f"port {port} is usually for OTEL_EXPORTER_OTLP_PROTOCOL={usual}"
    if error.status == HTTPStatus.NOT_FOUND and destination.sender.name.count("/v1/") > 1:
        return "leave /v1/... out of OTEL_EXPORTER_OTLP_ENDPOINT, as it is added for each signal"
    if error.status in ("UNIMPLEMENTED", HTTPStatus.NOT_FOUND):
        signal = destination.signal
        return f"if it takes no {signal}, set OTEL_{signal.upper()}_EXPORTER=none"
    if error.status in _NOT_ALLOWED:
        return "check OTEL_EXPORTER_OTLP_HEADERS"
    check = f"check that a collector runs there and speaks {destination.protocol}"
    endpoint = _setting(destination.signal, "ENDPOINT")
    uses_tls = isinstance(destination.sender, GrpcSender) and destination.sender.uses_tls
    if endpoint and "://" not in endpoint and uses_tls:
        return f"{check} with TLS; if it has none, start the endpoint with http://"
    return check


def _exporter_name(signal: Signal) -> str | None:
    names = os.environ.get(f"OTEL_{signal.upper()}_EXPORTER", "").strip().lower()
    if not names:
        return "otlp" if _setting(signal, "ENDPOINT") else None
    return next((n for n in map(str.strip, names.split(",")) if n in _EXPORTER_PROTOCOLS), None)


def _setting(signal: Signal, name: str) -> str:
    own = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}", "").strip()
    return own or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "").strip()
