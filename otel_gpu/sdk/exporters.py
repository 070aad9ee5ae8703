"""The settings and connections of the stock OTLP exporters.

Whatever reads an exporter here raises UnknownReleaseError if a name is missing.
"""

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from otel_gpu.sdk import internals, old_grpc_exporters


class GrpcSettings(NamedTuple):
    endpoint: str
    credentials: Any  # None without TLS.
    options: tuple[tuple[str, object], ...]
    compression: Any
    headers: Any
    timeout: float
    # If there is one, the credentials, options and compression are unknown, so open no other.
    borrowed_channel: Any = None


def grpc_settings(exporter: object) -> GrpcSettings:
    endpoint = internals.GRPC_ENDPOINT.get(exporter)
    for_calls = internals.GRPC_HEADERS.get(exporter), internals.GRPC_TIMEOUT.get(exporter)
    if not old_grpc_exporters.FORGET_SETTINGS:
        insecure = internals.GRPC_INSECURE.get(exporter)
        credentials = None if insecure else internals.GRPC_CREDENTIALS.get(exporter)
        options = internals.GRPC_OPTIONS.get(exporter)
        compression = internals.GRPC_COMPRESSION.get(exporter)
    elif noted := old_grpc_exporters.noted_settings(exporter):
        credentials, options, compression = noted
    else:
        channel = old_grpc_exporters.borrow_channel(exporter)
        return GrpcSettings(endpoint, None, (), None, *for_calls, channel)
    return GrpcSettings(endpoint, credentials, tuple(options or ()), compression, *for_calls)


def replace_grpc_channel(exporter: object, make_channel: Callable[[GrpcSettings], object]) -> None:
    """Unless it has been replaced already, or the program has given the exporter another stub."""
    stub_class = internals.GRPC_STUB_CLASS.get(exporter)
    if type(internals.GRPC_STUB.get(exporter)) is stub_class:
        stub = stub_class(make_channel(grpc_settings(exporter)))
        internals.GRPC_STUB.set(exporter, stub)
        # The exporter makes a new stub whenever it reconnects.
        internals.GRPC_STUB_CLASS.set(exporter, lambda _: stub)


class HttpResponse(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


class HttpConnection(NamedTuple):
    endpoint: str
    timeout: float
    # Takes a body and a timeout, and tries once. The text of its OSError quotes no header.
    post: Callable[[bytes, float], HttpResponse]


def http_connection(exporter: object) -> HttpConnection:
    has_session = internals.HTTP_SESSION_POST.is_in_this_release
    return (_through_session if has_session else _through_client)(exporter)


def _through_client(exporter: object) -> HttpConnection:
    submit = internals.HTTP_CLIENT_SUBMIT.get(exporter)
    compress = internals.HTTP_CLIENT_COMPRESS.get(exporter)

    def post(body: bytes, timeout: float) -> HttpResponse:
        result = submit(compress(body), timeout)
        if result.status_code is None:
            raise OSError(type(result.error).__name__)
        return HttpResponse(result.status_code, result.headers(), result.content())

    return HttpConnection(
        internals.HTTP_ENDPOINT.get(exporter),
        internals.HTTP_CLIENT_TIMEOUT.get(exporter),
        post,
    )


def _through_session(exporter: object) -> HttpConnection:
    # Before SDK 1.35 its method takes no timeout, so we set that of a copy with the same session.
    ours = copy.copy(exporter) if internals.RELEASE < (1, 35) else exporter
    export = internals.HTTP_SESSION_POST.get(ours)

    def post(body: bytes, timeout: float) -> HttpResponse:
        try:
            if ours is exporter:
                response = export(body, timeout)
            else:
                internals.HTTP_SESSION_TIMEOUT.set(ours, timeout)
                response = export(body)
        except OSError as error:
            raise OSError(type(error).__name__) from None
        return HttpResponse(response.status_code, response.headers, response.content)

    return HttpConnection(
        internals.HTTP_ENDPOINT.get(exporter),
        internals.HTTP_SESSION_TIMEOUT.get(exporter),
        post,
    )
