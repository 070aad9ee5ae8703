"""The collector is away for a while. benchmarks/exit.py times the exit."""

import threading

import pytest

from support.otlp import Data
from support.receiver import Answer, Receiver

both_protocols = pytest.mark.parametrize("receiver", ["grpc", "http/protobuf"], indirect=True)

WAIT_FOR = """
    import otel_gpu
    def wait_for(path):
        while not os.path.exists(path):
            time.sleep(0.01)
"""


def test_delivery_resumes_after_a_restart(on_fake_cuda, receiver, tmp_path):
    restarted = []

    def restart():
        for step in "stop", "start":
            while not (tmp_path / step).exists():
                if finished.wait(0.01):
                    return
            if step == "stop":
                receiver.close()
                (tmp_path / "stopped").touch()
        restarted.append(Receiver(receiver.protocol, port=receiver.port))

    finished = threading.Event()
    threading.Thread(target=restart).start()
    try:
        got = on_fake_cuda(
            WAIT_FOR,
            """
            cuda.kernel("before")
            print(otel_gpu.flush(60))
            open("stop", "w"), wait_for("stopped")
            cuda.kernel("during")
            print(otel_gpu.flush(0.3))
            open("start", "w")
            cuda.kernel("after")
            print(otel_gpu.flush(60))
            """,
        )
    finally:
        finished.set()
        for again in restarted:
            again.close()
    assert got.stdout.split() == ["True", "False", "True"]
    assert [span.name for span in got.operations] == ["before"]
    assert [span.name for span in again.data.operations] == ["during", "after"]
    assert (again.data.total("gpu.kernel.launches"), again.data.dropped) == (3, {})


@pytest.mark.slow
def test_memory_is_capped_and_every_span_is_delivered_or_counted(on_fake_cuda, receiver, tmp_path):
    def stall_until_back(signal, body):
        while not (tmp_path / "back").exists() and not receiver.closed.wait(0.01):
            pass
        return Answer()

    receiver.answer = stall_until_back
    got = on_fake_cuda(
        WAIT_FOR,
        """
        from support.memory import resident
        from support.spans import under_made_up_span
        names = [letter * 200 for letter in "abcde"]  # Each gpu.work span names all five.
        def flood(rounds):
            for _ in range(rounds):
                for _ in range(5000):
                    with under_made_up_span():
                        cuda.kernels(5, names)
                otel_gpu.flush(0.1)
        flood(8)
        full = resident()
        flood(12)
        print(resident() - full)
        open("back", "w")
        while not otel_gpu.flush(60):
            pass
        """,
        OTEL_GPU_MAX_SPANS_PER_TRACE="1",  # Halved below, it leaves only gpu.work spans.
        RANK="0",
        WORLD_SIZE="2",
        OTEL_EXPORTER_OTLP_TIMEOUT="100",
    )
    works = sum(
        span.name == "gpu.work"
        for request in got.traces
        for span in request.resource_spans[0].scope_spans[0].spans
    )
    assert int(got.stdout) < 25e6  # The second flood is 60 MB.
    assert 20_000 < works < 40_000
    assert got.total("gpu.kernel.launches") == 5 * 100_000
    assert set(got.dropped) == {"queue_full"}
    assert works + got.dropped["queue_full"] == 100_000


@both_protocols
def test_header_values_reach_no_log_or_recording(on_fake_cuda, receiver, tmp_path):
    receiver.answer = lambda signal, body: Answer(400)
    package = "opentelemetry.exporter.otlp.proto." + receiver.protocol.partition("/")[0]
    got = on_fake_cuda(
        f"""
        import logging
        from {package}.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        logging.basicConfig(level=logging.DEBUG)
        # One is sent and refused, one is malformed, and two cannot be sent.
        for header in "key=s3cret", "key s3cret", "key=s3cret%0Ax", "key=s3cret%E2%82%AC":
            os.environ["OTEL_EXPORTER_OTLP_HEADERS"] = header
            trace.get_tracer_provider().add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        with span("request"):
            cuda.kernel()
        """,
        OTEL_EXPORTER_OTLP_HEADERS="key=s3cret,other s3cret",
        OTEL_EXPORTER_OTLP_METRICS_HEADERS="key=s3cret%0Ax,other=s3cret%E2%82%AC",
        OTEL_GPU_OUTPUT="out",
    )
    assert "cannot deliver" in got.stderr
    assert "s3cret" not in got.stderr
    assert Data.from_recording(tmp_path / "out").one("kernel")
    assert not any(b"s3cret" in path.read_bytes() for path in (tmp_path / "out").iterdir())


def test_the_exit_does_not_wait_out_a_slow_collector(on_fake_cuda, receiver, tmp_path):
    after_the_end = []

    def slowly(signal, _body):
        if signal == "traces":
            after_the_end.append((tmp_path / "ended").exists())
            receiver.closed.wait(0.5)
        return Answer()

    receiver.answer = slowly
    got = on_fake_cuda(
        """
        with span("request"):
            cuda.kernels(50_000)
        open("ended", "w")
        """,
        OTEL_GPU_MAX_SPANS_PER_TRACE="0",
        OTEL_GPU_OUTPUT="out",
    )
    recorded = Data.from_recording(tmp_path / "out")
    assert sum(after_the_end) <= 4 < len(recorded.traces) / 3  # One is the program's own.
    assert recorded.dropped["export_failed"] + len(got.operations) >= 50_000
    assert "cannot deliver" in got.stderr
