"""A metric reader with no thread and no lock of its own, which a fork could leave held."""

from collections.abc import Callable

from opentelemetry.sdk.metrics.export import MetricReader, MetricsData

from otel_gpu.sdk import internals


def callback_reader(receive: Callable[[MetricsData], object]) -> MetricReader | None:
    """It hands each collection to `receive`. None on a release that we do not know."""
    with internals.switching_off():
        methods = {
            internals.RECEIVE_METRICS.path: lambda _reader, data, *_, **__: receive(data),
            "shutdown": lambda *_, **__: None,
        }
        if MetricReader.__abstractmethods__ != methods.keys():
            raise internals.RECEIVE_METRICS.changed()
        reader: MetricReader = type("CallbackReader", (MetricReader,), methods)()
        return reader
    return None
