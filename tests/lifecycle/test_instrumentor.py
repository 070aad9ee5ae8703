"""GPUInstrumentor in a program that builds its own providers, with no launcher."""

import json

import pytest

import otel_gpu

PROVIDERS = """
    import json, otel_gpu
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    from support import fake_cuda as cuda

    memory, reader = InMemorySpanExporter(), InMemoryMetricReader()
    provider, meters = TracerProvider(), MeterProvider([reader])
    span = provider.get_tracer("app").start_as_current_span
    instrumentor = otel_gpu.GPUInstrumentor()
    def instrument():
        instrumentor.instrument(tracer_provider=provider, meter_provider=meters)
"""


@pytest.fixture
def in_code(traced):
    return lambda source: traced(PROVIDERS, source, flags=None)


def test_public_names():
    assert sorted(otel_gpu.__all__) == [
        "GPUInstrumentor",
        "RecordingError",
        "flush",
        "pause",
        "read",
        "resume",
    ]
    assert all(callable(getattr(otel_gpu, name)) for name in otel_gpu.__all__)


def test_sdk_exporters_get_the_same_data_as_otlp(in_code):
    got = in_code("""
        batched = InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(memory))
        provider.add_span_processor(BatchSpanProcessor(batched))
        instrument()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        cuda.init()
        with span("request"):
            cuda.kernel(), cuda.copy(10)
        assert otel_gpu.flush() and provider.force_flush()
        for exporter in memory, batched:
            print(json.dumps({
                f"{s.context.span_id:016x}": [s.name, s.start_time, s.end_time, dict(s.attributes)]
                for s in exporter.get_finished_spans()
            }))
        print(reader.get_metrics_data().to_json(indent=None))
    """)
    spans, batched, metrics = map(json.loads, got.stdout.splitlines())
    assert len(spans) == 4
    assert spans == batched == {s.id: [s.name, s.start, s.end, s.attributes] for s in got.spans}
    (scope,) = metrics["resource_metrics"][0]["scope_metrics"]
    points = {metric["name"]: metric["data"]["data_points"][0] for metric in scope["metrics"]}
    assert points["gpu.transfer.size"]["value"] == 10
    assert points["gpu.operation.duration"]["exemplars"][0]["value"] == 1e-6


def test_gpu_spans_do_not_crowd_the_programs_queue(in_code):
    got = in_code("""
        small = BatchSpanProcessor(memory, max_queue_size=8, max_export_batch_size=8)
        provider.add_span_processor(small)
        instrument(), cuda.init()
        with span("request"):
            cuda.kernels(400)
        assert otel_gpu.flush() and provider.force_flush()
        print(len(memory.get_finished_spans()))
    """)
    assert (got.stdout, got.stderr) == ("402\n", "")


def test_a_subclassed_exporter_still_filters(in_code):
    got = in_code("""
        class Redacting(OTLPSpanExporter):
            def export(self, spans):
                return super().export([s for s in spans if s.name != "secret"])
        provider.add_span_processor(BatchSpanProcessor(Redacting()))
        instrument(), cuda.init()
        cuda.kernel("secret"), cuda.kernel("public")
    """)
    assert [span.name for span in got.operations] == ["public"]


def test_attaching_late_pausing_and_starting_again(in_code):
    got = in_code("""
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        cuda.init()
        with span("request"):
            cuda.kernel("unseen")
            instrument()
            cuda.kernel("first")
            otel_gpu.pause(), cuda.kernel("unseen"), otel_gpu.resume()
            cuda.kernel("second")
            instrumentor.uninstrument()
            cuda.kernel("unseen")
        instrument()
        cuda.kernel("third")
        provider.shutdown()
        import posix; posix._exit(0)  # os._exit would deliver.
    """)
    assert [(span.name, got.owner(span)) for span in got.operations] == [
        ("first", "request"),
        ("second", "request"),
        ("third", None),
    ]
    assert got.stderr == ""


def test_global_providers_may_be_set_afterwards(in_code):
    got = in_code("""
        instrumentor.instrument()
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)
        cuda.init()
        with span("request"):
            cuda.kernel()
    """)
    assert got.owner(got.one("kernel")) == "request"


def test_with_no_provider_at_all_the_table_is_printed(in_code):
    got = in_code("instrumentor.instrument(), cuda.init(), cuda.kernel('gemm')")
    assert "no exporter is set up" in got.stderr
    assert "1 x  gemm" in got.stderr


def test_the_package_may_be_imported_a_second_time(in_code):
    got = in_code("""
        import contextvars
        from unittest import mock
        instrumentor.instrument(), cuda.init()
        with mock.patch.dict(sys.modules):
            for name in [name for name in sys.modules if name.startswith("otel_gpu")]:
                del sys.modules[name]
            from otel_gpu._native import Run
        contextvars.copy_context().run(cuda.kernel, "gemm")
    """)
    assert "1 x  gemm" in got.stderr
