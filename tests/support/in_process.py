"""For tests that run otel-gpu's export code in pytest's own process."""

from importlib import import_module

from otel_gpu.export.clock import Clock


class GivenClock(Clock):
    """A wait takes no time, and only moves this clock on."""

    seconds = 1000.0

    def now(self):
        return self.seconds

    def wait(self, changed, until, seconds):
        if not until():
            self.seconds += seconds


def stock_exporter(receiver, signal="traces", **options):
    package = "opentelemetry.exporter.otlp.proto." + receiver.protocol.partition("/")[0]
    endpoint = receiver.endpoint + f"/v1/{signal}" * (receiver.protocol != "grpc")
    if signal == "traces":
        return import_module(f"{package}.trace_exporter").OTLPSpanExporter(endpoint, **options)
    return import_module(f"{package}.metric_exporter").OTLPMetricExporter(endpoint, **options)
