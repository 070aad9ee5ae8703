"""Entry points, from OpenTelemetry's cache if it has one: a new search reads every distribution."""

from collections.abc import Collection
from importlib import metadata

from otel_gpu.sdk import internals


def entry_points(group: str) -> Collection[metadata.EntryPoint]:
    search = metadata.entry_points
    with internals.switching_off():
        search = internals.ENTRY_POINTS.load()
    return list(search(group=group))
