"""What otel-gpu makes up for on older releases. It must hold on the newest too."""

import threading

import pytest

from otel_gpu.sdk import old_grpc_exporters
from support.certificates import self_signed
from support.otlp import Data
from support.receiver import Answer, Receiver

OWN_EXPORTERS = """
    import grpc
    from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    settings = {
        "endpoint": os.environ["SECURE"],
        "credentials": grpc.ssl_channel_credentials(open("cert", "rb").read()),
    }
    tracer = TracerProvider()
    tracer.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(**settings)))
    meter = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter(**settings))])
"""
IMPORT = "from otel_gpu import GPUInstrumentor"
WORK = """
    import otel_gpu
    from support import fake_cuda as cuda
    GPUInstrumentor().instrument(tracer_provider=tracer, meter_provider=meter)
    cuda.init()
    with tracer.get_tracer("app").start_as_current_span("request"):
        cuda.kernel()
    assert otel_gpu.flush()
    meter.shutdown()
    cuda.kernel("after the exporter's shutdown")
"""


@pytest.mark.parametrize(
    "start", [(IMPORT, OWN_EXPORTERS), (OWN_EXPORTERS, IMPORT)], ids=["we are first", "they are"]
)
def test_grpc_credentials_given_in_code_are_used(traced, tmp_path, start):
    with Receiver("grpc", *self_signed(tmp_path)) as secure:
        got = traced(*start, WORK, flags=None, SECURE=secure.endpoint)
    assert (got.stderr, got.traces, got.metrics) == ("", [], [])
    assert secure.data.owner(secure.data.one("kernel")) == "request"
    assert secure.data.total("gpu.kernel.launches") == 2


def test_closing_a_borrowed_channel_ends_its_call_and_no_more():
    import grpc

    method = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
    with (
        Receiver("grpc") as receiver,
        grpc.insecure_channel(receiver.endpoint.removeprefix("http://")) as channel,
    ):
        borrowed = old_grpc_exporters.BorrowedChannel(channel)
        answered = threading.Event()

        def stall(signal, body):
            while not answered.wait(0.01):
                borrowed.close()
            return Answer()

        receiver.answer = stall
        with pytest.raises(grpc.FutureCancelledError):
            borrowed.unary_unary(method)(b"", timeout=60)
        receiver.answer = lambda signal, body: Answer()
        answered.set()
        channel.unary_unary(method)(b"", timeout=60)


def test_the_programs_own_data_is_recorded_with_its_process(on_fake_cuda, tmp_path):
    got = on_fake_cuda(
        """
        from opentelemetry import metrics
        metrics.get_meter("app").create_counter("jobs").add(3)
        with span("request"):
            cuda.kernel()
        print(os.getpid())
        """,
        OTEL_GPU_OUTPUT="out",
    )
    for data in got, Data.from_recording(tmp_path / "out"):
        assert data.total("jobs") == 3
        assert data.one("request").resource == data.one("kernel").resource
        assert data.one("request").resource["process.pid"] == int(got.stdout)
