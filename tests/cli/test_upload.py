import json
import shutil
import signal
import struct
import threading
from collections import Counter

import pytest
from cli.helpers import NATIVE, kernels, record
from devices.helpers import COMMAND
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support import programs
from support.otlp import Data
from support.receiver import Answer, refusing_endpoint

NAMES = [f"k{n}" for n in range(8)]  # A request for each.


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upload")
    record(folder, NATIVE, "init", *(step for n in NAMES for step in (f"kernel={n}", "flush")))
    return next(folder.iterdir())


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "déjà vu")


def upload(folder, receiver, *options, **variables):
    return programs.run([COMMAND, "upload", folder, *options], **receiver.environ, **variables)


@pytest.mark.parametrize("receiver", ["grpc", "http/protobuf"], indirect=True)
def test_everything_arrives_once(folder, receiver):
    flags = ["--endpoint", receiver.endpoint, "--protocol", receiver.protocol, "--json"]
    process = programs.run([COMMAND, "upload", folder, *flags], OTEL_EXPORTER_OTLP_HEADERS="key=7")
    recorded, outcome = Data.from_recording(folder), json.loads(process.stdout)
    assert receiver.data.spans == recorded.spans
    assert (outcome["complete"], outcome["traces"]["sent"]) == (True, len(recorded.spans))
    assert receiver.data.total("gpu.kernel.launches") == len(NAMES)
    assert receiver.headers["traces"][0]["key"] == "7"

    assert "nothing was left" in upload(folder, receiver).stdout
    assert kernels(receiver.data) == NAMES
    upload(folder, receiver, "--again")
    assert kernels(receiver.data) == sorted(NAMES * 2)


def test_it_goes_on_after_a_kill_and_deltas_still_add_up(start, folder, receiver):
    stuck = threading.Event()

    def stall_once(kind, _body):
        if kind == "metrics" and len(receiver.data.metrics) == 4 and not stuck.is_set():
            stuck.set()
            return receiver.closed.wait() and Answer(503)
        return Answer()

    receiver.answer = stall_once
    delta = {"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "delta"}
    process = start(COMMAND, "upload", folder, **receiver.environ, **delta)
    assert stuck.wait(60)
    process.send_signal(signal.SIGKILL)
    process.wait()
    upload(folder, receiver, **delta)
    assert kernels(receiver.data) == NAMES
    assert sum(p.as_int for _, p in receiver.data.history("gpu.kernel.launches")) == len(NAMES)


def test_sending_again_goes_on_after_an_interruption(folder, receiver):
    upload(folder, receiver)
    metrics = len(receiver.data.metrics)
    receiver.answer = lambda _kind, body: Answer(503 if b"\x2a\x02k3" in body else 200)
    stopped = upload(folder, receiver, "--again", "--retry-for", "0", exit_code=1)
    assert "without --again goes on" in stopped.stdout
    receiver.answer = lambda *_: Answer()
    upload(folder, receiver)
    assert kernels(receiver.data) == sorted(NAMES * 2)
    assert len(receiver.data.metrics) == 2 * metrics


def test_a_signal_that_a_setting_leaves_out_is_named(folder, receiver):
    said = upload(folder, receiver, OTEL_TRACES_EXPORTER="console").stderr
    assert said == "otel-gpu: no traces are sent, as OTEL_TRACES_EXPORTER=console\n"
    assert (receiver.data.spans, receiver.data.total("gpu.kernel.launches")) == ([], len(NAMES))


def test_a_busy_endpoint_is_retried_and_a_refused_request_is_kept(folder, receiver):
    tries = Counter()

    def answer(kind, body):
        tries[body] += 1
        if kind == "traces" and tries[body] == 1:
            return Answer(503 if b"k1" in body else 400 if b"\x2a\x02k3" in body else 200)
        return Answer()

    receiver.answer = answer
    assert "2 refused" in upload(folder, receiver, exit_code=1).stdout
    assert kernels(receiver.data) == [name for name in NAMES if name != "k3"]
    upload(folder, receiver)
    assert kernels(receiver.data) == NAMES


def test_an_endpoint_that_refuses_one_signal_gets_the_other(folder, receiver):
    receiver.answer = lambda kind, _body: Answer(400 if kind == "traces" else 200)
    assert "cannot deliver traces" in upload(folder, receiver, exit_code=1).stderr
    assert len(receiver.headers["traces"]) < len(NAMES)
    assert receiver.data.total("gpu.kernel.launches") == len(NAMES)
    receiver.answer = lambda *_: Answer(rejected=1)
    assert "8 rejected" in upload(folder, receiver, exit_code=1).stdout
    assert kernels(receiver.data) == NAMES


def test_a_cut_file_is_sent_up_to_the_cut_and_a_foreign_one_is_named(folder, receiver):
    (traces,) = folder.glob("*.traces.otlp")
    whole = traces.read_bytes()
    traces.write_bytes(whole[:-10])
    (folder / "a.traces.otlp").write_text("not a recording")
    said = upload(folder, receiver, exit_code=1).stderr
    assert "is cut off" in said
    assert "a.traces.otlp is damaged" in said
    assert kernels(receiver.data) == NAMES[:-1]
    traces.write_bytes(whole)
    (folder / "a.traces.otlp").unlink()
    upload(folder, receiver)
    assert kernels(receiver.data) == NAMES


def test_a_request_that_grpc_would_refuse_is_split(tmp_path, receiver):
    request = ExportTraceServiceRequest()
    for scope in range(3):
        spans = [{"name": f"{scope}.{n}" + "x" * 100_000} for n in range(30)]
        request.resource_spans.add().scope_spans.add(spans=spans)
    body = request.SerializeToString()
    (tmp_path / "big.traces.otlp").write_bytes(struct.pack(">I", len(body)) + body)
    upload(tmp_path, receiver)
    assert receiver.data.spans == Data([request]).spans


def test_clear_errors(folder, tmp_path):
    def error(*arguments):
        return programs.run([COMMAND, "upload", *arguments], exit_code=1).stderr

    assert "--endpoint" in error(folder)
    with refusing_endpoint() as endpoint:
        assert "holds no recording" in error(tmp_path, "--endpoint", endpoint)
        assert "grpc or http/protobuf" in error(folder, "--endpoint", endpoint, "--protocol", "udp")
        assert "cannot deliver" in error(folder, "--endpoint", endpoint, "--retry-for", "0")


def test_an_endpoint_with_no_scheme_gets_a_hint(folder, receiver):
    bare = "--endpoint", receiver.endpoint.removeprefix("http://"), "--retry-for", "0"
    assert "start the endpoint with http://" in upload(folder, receiver, *bare, exit_code=1).stderr


@pytest.mark.parametrize("receiver", ["http/protobuf"], indirect=True)
def test_an_endpoint_with_a_signals_path_gets_a_hint(folder, receiver):
    receiver.answer = lambda *_: Answer(404)
    whole_url = "--endpoint", f"{receiver.endpoint}/v1/traces"
    assert "leave /v1/... out" in upload(folder, receiver, *whole_url, exit_code=1).stderr
