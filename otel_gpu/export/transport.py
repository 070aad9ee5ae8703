"""Sends finished requests with a stock OTLP exporter's endpoint, headers, TLS and so on.

The stock exporters' own retry loops take SDK objects, ignore partial success and cannot be cut
short, so only their settings and connections are used.
"""

import email.utils
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from otel_gpu.export.grpc_channel import Channel
from otel_gpu.export.outbox import Sender, UndeliveredError
from otel_gpu.sdk import exporters, internals

_PACKAGE = "opentelemetry.exporter.otlp.proto"
_SERVICES = "/opentelemetry.proto.collector"
_GRPC_METHODS = {
    f"{_PACKAGE}.grpc.trace_exporter": f"{_SERVICES}.trace.v1.TraceService/Export",
    f"{_PACKAGE}.grpc.metric_exporter": f"{_SERVICES}.metrics.v1.MetricsService/Export",
}
_HTTP_EXPORTERS = (f"{_PACKAGE}.http.trace_exporter", f"{_PACKAGE}.http.metric_exporter")
_RETRY_CODES = (
    "CANCELLED",
    "DEADLINE_EXCEEDED",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNAVAILABLE",
    "DATA_LOSS",
)
_RETRY_STATUSES = (429, 502, 503, 504)


def stock_sender(exporter: object) -> Sender | None:
    """None for any other exporter, a subclass too: it may filter or change what it is given.

    Raises UnknownReleaseError.
    """
    module = type(exporter).__module__
    if module in _GRPC_METHODS:
        return GrpcSender(exporters.grpc_settings(exporter), _GRPC_METHODS[module])
    if module in _HTTP_EXPORTERS:
        return HttpSender(exporters.http_connection(exporter))
    return None


def direct_sender(exporter: object) -> Sender | None:
    """As `stock_sender`, for a caller that can fall back on the SDK's objects."""
    with internals.switching_off():
        return stock_sender(exporter)
    return None


class GrpcSender:
    def __init__(self, settings: exporters.GrpcSettings, method: str) -> None:
        self.name = settings.endpoint.rpartition("@")[2]
        self.uses_tls = settings.credentials is not None
        self._headers = settings.headers
        self._timeout = settings.timeout
        self._export = Channel(settings).unary_unary(method)

    def send(self, body: bytes, time_limit: float) -> int:
        import grpc

        try:
            return _rejected(
                self._export(body, timeout=min(self._timeout, time_limit), metadata=self._headers)
            )
        except grpc.RpcError as error:
            raise self._failure(error) from None

    def _failure(self, error: Any) -> UndeliveredError:
        from google.rpc import error_details_pb2, status_pb2

        code = error.code().name
        trailers = dict(error.trailing_metadata() or ())
        retry_info = error_details_pb2.RetryInfo()
        details = status_pb2.Status.FromString(trailers.get("grpc-status-details-bin", b"")).details
        throttled = any(detail.Unpack(retry_info) for detail in details)
        return UndeliveredError(
            code,
            retry=code in _RETRY_CODES or (code == "RESOURCE_EXHAUSTED" and throttled),
            retry_after=retry_info.retry_delay.ToTimedelta().total_seconds(),
            status=code,
        )


class HttpSender:
    def __init__(self, connection: exporters.HttpConnection) -> None:
        url = urlsplit(connection.endpoint)
        self.name = url.netloc.rpartition("@")[2] + url.path  # Without any secret in it.
        self._connection = connection

    def send(self, body: bytes, time_limit: float) -> int:
        timeout = min(self._connection.timeout, time_limit)
        try:
            status, headers, content = self._connection.post(body, timeout)
        except OSError as error:
            raise UndeliveredError(str(error), retry=True) from None
        if not 200 <= status < 300:
            raise UndeliveredError(
                f"HTTP {status}",
                retry=status in _RETRY_STATUSES,
                retry_after=_retry_after(headers),
                status=status,
            )
        return _rejected(content)


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("Retry-After", "").strip()
    with suppress(ValueError):
        if value.isdecimal():
            return float(value)
        return email.utils.parsedate_to_datetime(value).timestamp() - time.time()
    return 0.0


def _rejected(response: bytes) -> int:
    # The metrics response has the same shape, with data points for spans.
    with suppress(DecodeError):
        return max(
            ExportTraceServiceResponse.FromString(response).partial_success.rejected_spans, 0
        )
    return 0
