import json
import shutil
import signal
import struct
import threading
from collections import Counter
from pathlib import Path

import pytest
from cli.helpers import NATIVE, kernels, record
from devices.helpers import COMMAND, wait_for
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_gpu.recording.parts import find_parts
from otel_gpu.recording.reader import messages
from otel_gpu.recording.writer import Recording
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


def test_an_archive_is_sent_once_too(folder, receiver, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "gztar", folder)
    upload(archive, receiver)
    assert "nothing was left" in upload(archive, receiver).stdout
    assert receiver.data.spans == Data.from_recording(folder).spans


def test_sigterm_leaves_nothing_unpacked(folder, start, tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "gztar", folder)
    (scratch := tmp_path / "scratch").mkdir()
    with refusing_endpoint() as endpoint:
        flags = "--endpoint", endpoint, "--retry-for", 600
        process = start(COMMAND, "upload", archive, *flags, TMPDIR=str(scratch))
        assert "cannot deliver" in process.stderr.readline()
        assert any(scratch.iterdir())
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert not any(scratch.iterdir())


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


def test_deltas_go_by_process_and_not_by_resource(tmp_path, receiver):
    """A process may change its resource, and its workers may all have the same."""
    app = programs.write_program(
        tmp_path,
        """
        import otel_gpu
        from opentelemetry import metrics
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.resources import Resource
        from support import fake_cuda as cuda
        cuda.init(), cuda.kernel(), otel_gpu.flush(60)
        metrics.set_meter_provider(MeterProvider(resource=Resource({"service.name": "own"})))
        metrics.get_meter("app").create_counter("calls").add(5), cuda.kernel()
        """,
    )
    for _ in range(2):
        programs.run([programs.LAUNCHER, "--gpu_output", tmp_path / "out", "python", app])
    upload(tmp_path / "out", receiver, OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="delta")
    for name, total in ("gpu.kernel.launches", 4), ("calls", 10):
        assert sum(point.as_int for _, point in receiver.data.history(name)) == total


def test_clear_errors(folder, tmp_path):
    def error(*arguments):
        return programs.run([COMMAND, "upload", *arguments], exit_code=1).stderr

    assert "--endpoint" in error(folder)
    with refusing_endpoint() as endpoint:
        (empty := tmp_path / "empty").mkdir()
        assert "holds no recording" in error(empty, "--endpoint", endpoint)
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


@pytest.fixture(scope="module")
def in_parts(original, tmp_path_factory):
    """The same recording, with its metrics in parts, of which none has been removed."""
    folder = tmp_path_factory.mktemp("parts")
    recording = Recording(str(folder), "host-1-1", 160_000)
    for part in find_parts(original):
        for message in messages(part.path):
            recording.write(part.stream.signal, message.body)
    assert not recording.writer.losses
    return folder


@pytest.mark.parametrize("first_upload_has", [0, 1, 2])
def test_deltas_count_nothing_twice_when_parts_are_removed(
    in_parts, tmp_path, receiver, first_upload_has
):
    delta = {"OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "delta"}
    metrics = [part.path for part in find_parts(in_parts) if part.stream.signal == "metrics"]
    for paths in metrics[:first_upload_has], metrics[first_upload_has or 2 :]:
        copies = [Path(shutil.copy(path, tmp_path)) for path in paths]
        if copies:
            upload(tmp_path, receiver, **delta)
        for path in copies:
            path.unlink()
    assert len(metrics) > 2
    assert sum(p.as_int for _, p in receiver.data.history("gpu.kernel.launches")) == len(NAMES)
    bookmarks = list(tmp_path.glob(".uploaded/*/*"))
    assert len(bookmarks) == len(metrics) - (first_upload_has or 2) + bool(first_upload_has)


def test_parts_may_vanish_during_an_upload(in_parts, tmp_path, receiver):
    folder = shutil.copytree(in_parts, tmp_path / "copy")
    (traces,) = folder.glob("*.traces.otlp")
    bodies = [message.body for message in messages(traces)]
    parts = [folder / f"host-1-1.{number:06}.traces.otlp" for number in range(1, len(bodies))]
    for path, body in zip([traces, *parts], bodies, strict=True):
        path.write_bytes(struct.pack(">I", len(body)) + body)

    def remove_two(_kind, _body):
        traces.unlink(missing_ok=True), parts[0].unlink(missing_ok=True)
        return Answer()

    receiver.answer = remove_two
    assert "older spans of host-1-1 were removed" in upload(folder, receiver).stderr
    assert upload(folder, receiver).stderr == ""
    assert kernels(receiver.data) == [name for name in NAMES if name != "k1"]
    assert receiver.data.total("gpu.kernel.launches") == len(NAMES)


def test_the_spool_of_a_run_is_bounded_while_the_endpoint_stalls(start, tmp_path, receiver):
    back = threading.Event()
    receiver.answer = lambda *_: back.wait(120) and Answer()
    steps = ["kernels=20", "flush"] * 20 + ["touch=ready", "await=back", "kernel=last", "flush"]
    process = start(
        *(COMMAND, "run", "--json", NATIVE, "init", *steps, "await=done"),
        **receiver.environ,
        TMPDIR=str(tmp_path),
        OTEL_GPU_OUTPUT_LIMIT="64kB",
        OTEL_GPU_MAX_SPANS_PER_TRACE="0",
        OTEL_EXPORTER_OTLP_TIMEOUT="120",
        OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="delta",
    )
    try:
        wait_for((tmp_path / "ready").exists, 120)
        assert sum(part.size for part in find_parts(*tmp_path.glob("otel-gpu-*"))) <= 64_000
    finally:
        back.set()

    def launches():
        return sum(point.as_int for _, point in receiver.data.history("gpu.kernel.launches"))

    (tmp_path / "back").touch()
    wait_for(lambda: "last" in kernels(receiver.data) and launches() >= 401)
    (tmp_path / "done").touch()
    out, err = process.communicate(timeout=60)
    assert "spans were removed before the endpoint took them" in err
    assert (json.loads(out.splitlines()[-1])["delivered"], launches()) == (False, 401)
    assert len({span.id for span in receiver.data.spans}) == len(receiver.data.spans)
    assert receiver.data.history("otel_gpu.recording.dropped", reason="spans_removed")
