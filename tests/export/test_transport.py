"""Whole programs. test_senders.py and test_outbox.py have the rules for each answer."""

import pytest

from support.certificates import self_signed
from support.receiver import Answer, Receiver, refusing_endpoint

both_protocols = pytest.mark.parametrize("receiver", ["grpc", "http/protobuf"], indirect=True)


@both_protocols
def test_data_arrives_while_the_program_runs_with_each_signals_settings(
    on_fake_cuda, receiver, tmp_path
):
    http = receiver.protocol != "grpc"
    certificate, key = self_signed(tmp_path)
    with Receiver(receiver.protocol, certificate, key) as for_metrics:
        receiver.touch_on(b"gemm", tmp_path / "traces")
        for_metrics.touch_on(b"gemm", tmp_path / "metrics")
        got = on_fake_cuda(
            """
            with span("request"):
                cuda.kernel("gemm")
            while not (os.path.exists("traces") and os.path.exists("metrics")):
                time.sleep(0.01)
            """,
            OTEL_EXPORTER_OTLP_HEADERS="api-key=general",
            OTEL_EXPORTER_OTLP_TRACES_HEADERS="api-key=for%20traces",
            OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=for_metrics.endpoint + "/v1/metrics" * http,
            OTEL_EXPORTER_OTLP_CERTIFICATE="cert",
            REQUESTS_CA_BUNDLE="",  # These two would win over the certificate.
            CURL_CA_BUNDLE="",
            OTEL_EXPORTER_OTLP_COMPRESSION="gzip",
            OTEL_METRIC_EXPORT_INTERVAL="300",
            OTEL_SERVICE_NAME="trainer",
            timeout=9,  # Less than a gpu.work span's maximum age.
        )
    assert got.owner(got.one("gemm")) == "request"
    assert got.one("gemm").resource == got.one("request").resource
    assert got.one("gemm").resource["service.name"] == "trainer"
    assert {headers["api-key"] for headers in receiver.headers["traces"]} == {"for traces"}
    assert {headers["api-key"] for headers in for_metrics.headers["metrics"]} == {"general"}
    assert (got.metrics, for_metrics.data.total("gpu.kernel.launches")) == ([], 1)
    assert not http or {headers["content-encoding"] for headers in receiver.headers["traces"]} == {
        "gzip"
    }


def flushing_after(receiver, on_fake_cuda, *answers, flushes=1):
    """Flushes four spans at a time. The first trace requests get `answers`."""
    remaining = list(answers)
    receiver.answer = lambda signal, body: (
        remaining.pop(0) if signal == "traces" and remaining else Answer()
    )
    return on_fake_cuda(f"""
        import otel_gpu
        for _ in range({flushes}):
            cuda.launch(*(cuda.operation("node", graph=1) for _ in range(3)))
            print(otel_gpu.flush())
    """)


def test_a_retry_that_succeeds_loses_and_says_nothing(on_fake_cuda, receiver):
    got = flushing_after(receiver, on_fake_cuda, Answer(503))
    assert (got.stdout, got.stderr) == ("True\n", "")
    assert (len(got.spans), len(receiver.headers["traces"]), got.dropped) == (4, 2, {})


def test_refusals_are_counted_and_not_retried(on_fake_cuda, receiver):
    got = flushing_after(receiver, on_fake_cuda, Answer(400), Answer(rejected=3), flushes=2)
    assert got.stdout == "False\nFalse\n"
    assert len(receiver.headers["traces"]) == 2
    assert got.dropped == {"export_failed": 4, "rejected": 3}
    assert "not all of this run's data was delivered" in got.stderr


@both_protocols
@pytest.mark.parametrize("collector", ["absent", "stalled"])
def test_no_collector_gets_one_line_and_the_table(on_fake_cuda, receiver, collector):
    receiver.answer = lambda signal, body: receiver.closed.wait() and Answer(503)
    with refusing_endpoint() as refusing:
        got = on_fake_cuda(
            """
            with span("request"):
                cuda.kernel("gemm")
            print("result")
            sys.exit(7)
            """,
            exit_code=7,
            OTEL_EXPORTER_OTLP_ENDPOINT=refusing if collector == "absent" else receiver.endpoint,
            OTEL_EXPORTER_OTLP_HEADERS="authorization=secret",
        )
    advice, title, busy, kernel, dropped = got.stderr.splitlines()
    assert got.stdout == "result\n"
    assert "cannot deliver to 127.0.0.1" in advice
    assert "OTEL_GPU_OUTPUT" in advice
    assert "delivered" in title
    assert "busy" in busy
    assert kernel.split() == ["0.001", "ms", "1", "x", "gemm"]
    assert dropped.strip() == "dropped: 2 export_failed"
    assert "secret" not in got.stderr
