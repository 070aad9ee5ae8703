"""What the SDK's providers can do from 1.43 and 1.44 on, for the releases before those too."""

from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader
from opentelemetry.sdk.resources import Resource

from otel_gpu.sdk import internals


def add_metric_reader(provider: Any, reader: MetricReader) -> bool:
    """Returns whether it could. The reader sees what is measured from now on."""
    if hasattr(provider, "add_metric_reader"):
        provider.add_metric_reader(reader)
        return True
    if isinstance(provider, MeterProvider):
        with internals.switching_off():
            storage = internals.READER_STORAGE.load()(
                internals.METER_SETTINGS.get(provider),
                internals.READER_TEMPORALITY.get(reader),
                internals.READER_AGGREGATION.get(reader),
            )
            internals.SET_READER_COLLECT.get(reader)(internals.COLLECT_FOR_READER.get(provider))
            # A new mapping, as other threads go through the old one with no lock.
            storages = {**internals.METRIC_READERS.get(provider), reader: storage}
            internals.METRIC_READERS.set(provider, storages)
            return True
    return False


def remove_metric_reader(provider: Any, reader: MetricReader) -> None:
    """Takes one that `add_metric_reader` has added."""
    if hasattr(provider, "remove_metric_reader"):
        provider.remove_metric_reader(reader)
        return
    internals.SET_READER_COLLECT.get(reader)(None)
    storages = dict(internals.METRIC_READERS.get(provider))
    del storages[reader]
    internals.METRIC_READERS.set(provider, storages)


def merge_in_place(resource: Resource, update: Resource) -> None:
    """Each tracer keeps its provider's resource, and an old provider has no list of its tracers."""
    shared_by_all = resource is Resource.get_empty()
    if not shared_by_all and internals.RESOURCE_ATTRIBUTES.find(resource) is not None:
        internals.RESOURCE_ATTRIBUTES.set(resource, resource.merge(update).attributes)
