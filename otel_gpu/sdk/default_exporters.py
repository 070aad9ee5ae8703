"""The launcher's exporters that nobody asked for, which only guess that a collector is local.

A program that sets a tracer provider of its own shows where its collector is. Unless it is that
same local one, these exporters rest.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from opentelemetry import trace

from otel_gpu.sdk.providers import endpoint_of, exporter_of, processors_of, sdk_provider_in

_LOCAL = re.compile(r"(?:\w+://)?(?:localhost|127\.0\.0\.1|\[::1\]):(\d+)")
_OTLP_PORTS = ("4317", "4318")

_defaults: list[Any] = []
_launchers_tracer: object = None


def note(exporters: Iterable[Any], tracer_provider: object) -> None:
    global _launchers_tracer
    _launchers_tracer = tracer_provider
    for exporter in exporters:
        _defaults.append(exporter)
        exporter.export = partial(_export_unless_resting, exporter, exporter.export)


def is_resting(exporter: object) -> bool:
    if not any(exporter is default for default in _defaults):
        return False
    tracer = sdk_provider_in(trace.get_tracer_provider())
    if tracer is _launchers_tracer:
        return False
    theirs = map(exporter_of, processors_of(tracer))
    local = {*_OTLP_PORTS, _local_port(exporter)} - {None}
    return local.isdisjoint(map(_local_port, theirs))


def _local_port(exporter: object) -> str | None:
    found = _LOCAL.match(endpoint_of(exporter) or "")
    return found[1] if found else None


def _export_unless_resting(
    exporter: object, export: Callable[..., Any], *args: Any, **kwargs: Any
) -> Any:
    return None if is_resting(exporter) else export(*args, **kwargs)
