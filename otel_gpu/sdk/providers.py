"""What the SDK's providers hold. They have no public way to list it."""

import sys
from collections.abc import Iterator
from typing import Any

from opentelemetry.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor

from otel_gpu.sdk import internals


def logger_provider() -> object:
    """The global one, or None if the API of logs is not loaded. Importing it could warn."""
    for name in internals.LOGS_MODULES:
        if get := getattr(sys.modules.get(name), "get_logger_provider", None):
            return get()
    return None


def processors_of(tracer_provider: object) -> list[SpanProcessor]:
    return list(internals.SPAN_PROCESSORS.find(tracer_provider) or ())


def readers_of(meter_provider: object) -> list[MetricReader]:
    return list(internals.METRIC_READERS.find(meter_provider) or ())


def exporters_of(tracer_provider: object, meter_provider: object) -> Iterator[Any]:
    """With those of the global logger provider."""
    for processor in processors_of(tracer_provider):
        if exporter := getattr(processor, "span_exporter", None):
            yield exporter
    for processor in internals.LOG_PROCESSORS.find(logger_provider()) or ():
        batching = internals.BATCH_LOG_EXPORTER.find(processor)
        if exporter := batching or internals.SIMPLE_LOG_EXPORTER.find(processor):
            yield exporter
    yield from filter(None, map(internals.READER_EXPORTER.find, readers_of(meter_provider)))


def own_resource(provider: object) -> Resource | None:
    """None for a provider that is not the SDK's."""
    resource = getattr(provider, "resource", None)
    if not isinstance(resource, Resource):
        resource = internals.METER_RESOURCE.find(provider)
    return resource if isinstance(resource, Resource) else None


def update_resource(provider: object, resource: Resource) -> None:
    """Does nothing before SDK 1.44, where a provider's resource is fixed."""
    is_meter = isinstance(provider, MeterProvider)
    name = internals.UPDATE_METER_RESOURCE if is_meter else internals.UPDATE_TRACER_RESOURCE
    if update := name.find(provider):
        update(resource)
