"""One try at a request, with a stock exporter's settings, against a real server."""

import math

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_gpu.export.outbox import UndeliveredError
from otel_gpu.export.transport import direct_sender
from otel_gpu.sdk.internals import RELEASE
from support.certificates import self_signed
from support.in_process import stock_exporter
from support.receiver import Answer, Receiver

pytestmark = [
    pytest.mark.parametrize("receiver", ["grpc", "http/protobuf"], indirect=True),
    pytest.mark.usefixtures("said"),
]

ONE_SPAN = ExportTraceServiceRequest(
    resource_spans=[{"scope_spans": [{"spans": [{"name": "kernel"}]}]}]
).SerializeToString()


def sender_to(receiver):
    return direct_sender(stock_exporter(receiver))


def failure(sender, time_limit=math.inf):
    with pytest.raises(UndeliveredError) as raised:
        sender.send(ONE_SPAN, time_limit)
    return raised.value


@pytest.mark.parametrize(
    ("answer", "retry", "retry_after"),
    [
        (Answer(400), False, 0),
        (Answer(503), True, 0),
        (Answer(503, retry_after=1), True, 1),
        (Answer(429, retry_after=7), True, 7),
    ],
)
def test_the_answer_says_whether_and_when_to_retry(receiver, answer, retry, retry_after):
    receiver.answer = lambda signal, body: answer
    error = failure(sender_to(receiver))
    assert (error.retry, error.retry_after) == (retry, retry_after)
    assert len(receiver.headers["traces"]) == 1


def test_a_partial_success_says_how_many_were_rejected(receiver):
    receiver.answer = lambda signal, body: Answer(rejected=3)
    assert sender_to(receiver).send(ONE_SPAN, math.inf) == 3


@pytest.mark.parametrize(("setting", "time_limit"), [("0.05", math.inf), ("1000", 0.05)])
def test_the_timeout_applies(receiver, monkeypatch, setting, time_limit):
    receiver.answer = lambda signal, body: Answer(400 if receiver.closed.wait(8) else 200)
    if setting == "0.05" and RELEASE < (1, 35):
        setting = "1"  # These take only whole seconds.
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", setting)
    assert failure(sender_to(receiver), time_limit).retry


def test_a_sender_outlives_a_restart(receiver):
    sender = sender_to(receiver)
    sender.send(ONE_SPAN, math.inf)
    receiver.close()
    assert failure(sender).retry
    with Receiver(receiver.protocol, port=receiver.port) as again:
        sender.send(ONE_SPAN, math.inf)
    assert len(receiver.data.spans) == len(again.data.spans) == 1


def test_tls_needs_a_trusted_certificate(receiver, monkeypatch, tmp_path):
    certificate, key = self_signed(tmp_path)
    with Receiver(receiver.protocol, certificate, key) as secure:
        failure(sender_to(secure))
        assert secure.data.spans == []
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(certificate))
        sender_to(secure).send(ONE_SPAN, math.inf)
    assert secure.data.one("kernel")
