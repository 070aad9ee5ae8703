"""What the SDK's providers hold. They have no public way to list it."""

from collections.abc import Iterator
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.metrics import MeterProvider
from opentelemetry.sdk import metrics as sdk_metrics
from opentelemetry.sdk.metrics.export import MetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from otel_gpu.sdk import backports, global_providers, internals, stand_ins

_SDK_PROVIDERS = (TracerProvider, sdk_metrics.MeterProvider)


def logger_provider() -> object:
    """The global one, or None if the API of logs is not loaded."""
    place = global_providers.logger()
    return place and stand_ins.behind(place.get())


def sdk_provider_in(provider: Any) -> Any:
    """The SDK's provider that this one wraps, as Logfire's do, or else this one.

    A wrapper of several may route by tenant, so none of them is ours to choose.
    """
    provider = stand_ins.behind(provider)
    kind = trace.TracerProvider if hasattr(provider, "get_tracer") else metrics.MeterProvider
    met, found = {id(provider)}, []
    unopened = [provider]
    while unopened:
        if isinstance(one := unopened.pop(), _SDK_PROVIDERS):
            found.append(one)
            continue
        for part in map(stand_ins.behind, list(getattr(one, "__dict__", {}).values())):
            if isinstance(part, kind) and id(part) not in met:
                met.add(id(part))
                unopened.append(part)
    return found[0] if len(found) == 1 else provider


def processors_of(tracer_provider: object) -> list[SpanProcessor]:
    return list(internals.SPAN_PROCESSORS.find(tracer_provider) or ())


def readers_of(meter_provider: object) -> list[MetricReader]:
    return list(internals.METRIC_READERS.find(meter_provider) or ())


def feeders_of(provider: object) -> list[Any]:
    """The processors or readers of any signal's provider. Each may feed an exporter."""
    if isinstance(provider, trace.TracerProvider):
        return processors_of(provider)
    if isinstance(provider, MeterProvider):
        return readers_of(provider)
    return list(internals.LOG_PROCESSORS.find(provider) or ())


def exporter_of(feeder: object) -> Any:
    """None if the processor or reader has none that we know of."""
    if isinstance(feeder, MetricReader):
        return internals.READER_EXPORTER.find(feeder)
    if hasattr(feeder, "on_end"):
        return getattr(feeder, "span_exporter", None)
    return internals.BATCH_LOG_EXPORTER.find(feeder) or internals.SIMPLE_LOG_EXPORTER.find(feeder)


def exporters_of(tracer_provider: object, meter_provider: object) -> Iterator[Any]:
    """With those of the global logger provider."""
    for provider in tracer_provider, logger_provider(), meter_provider:
        yield from filter(None, map(exporter_of, feeders_of(provider)))


def endpoint_of(exporter: object) -> str | None:
    endpoint = internals.GRPC_ENDPOINT.find(exporter) or internals.HTTP_ENDPOINT.find(exporter)
    return str(endpoint) if endpoint else None


def own_resource(provider: object) -> Resource | None:
    """None for a provider that is not the SDK's."""
    resource = getattr(provider, "resource", None)
    if not isinstance(resource, Resource):
        resource = internals.METER_RESOURCE.find(provider)
    return resource if isinstance(resource, Resource) else None


def update_resource(provider: object, resource: Resource) -> None:
    is_meter = isinstance(provider, MeterProvider)
    name = internals.UPDATE_METER_RESOURCE if is_meter else internals.UPDATE_TRACER_RESOURCE
    if update := name.find(provider):
        update(resource)
    elif not name.is_in_this_release and (own := own_resource(provider)):
        backports.merge_in_place(own, resource)
