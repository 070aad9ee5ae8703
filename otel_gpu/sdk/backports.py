"""What later releases of the SDK have, for the earlier ones too."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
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


def export_lock(batch_processor: Any) -> AbstractContextManager[object] | None:
    """Whoever holds it may call that processor's exporter, which need not be thread-safe."""
    lock: AbstractContextManager[object] | None = None
    if internals.BATCH_EXPORT_LOCK.is_in_this_release:
        lock = internals.BATCH_EXPORT_LOCK.find(batch_processor)
    elif isinstance(export := internals.EXPORT_BATCH.find(batch_processor), _LockedExport):
        lock = export
    elif export is not None:
        lock = _LockedExport(export, batch_processor.force_flush)
        internals.EXPORT_BATCH.set(batch_processor, lock)
    return lock


class _LockedExport:
    """Takes the place of the method with which a processor exports a batch, and is its lock."""

    def __init__(self, export: Callable[[], int], flush: Callable[[], object]) -> None:
        self._export = export
        self._flush: Callable[[], object] | None = flush
        self._locks: dict[int, threading.Lock] = {}  # By process, as a fork may leave one held.

    def __call__(self) -> int:
        with self._lock():
            return self._export()

    def __enter__(self) -> None:
        if self._flush:
            self._flush()  # A batch may have been under way before there was a lock.
            self._flush = None
        self._lock().acquire()

    def __exit__(self, *_: object) -> None:
        self._lock().release()

    def _lock(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())


def merge_in_place(resource: Resource, update: Resource) -> None:
    """Each tracer keeps its provider's resource, and an old provider has no list of its tracers."""
    shared_by_all = resource is Resource.get_empty()
    if not shared_by_all and internals.RESOURCE_ATTRIBUTES.find(resource) is not None:
        internals.RESOURCE_ATTRIBUTES.set(resource, resource.merge(update).attributes)
