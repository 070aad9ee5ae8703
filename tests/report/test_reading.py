import json
import random
import shutil
import signal
import subprocess

import pytest
from devices.helpers import COMMAND
from doubles import nvml
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from report.recordings import append, record_under_launcher, run_command, tables

from otel_gpu.cli import report as command
from otel_gpu.recording.loader import load
from otel_gpu.recording.reader import RecordingError, messages
from otel_gpu.report import data_files, page, perfetto, unified_memory
from otel_gpu.report.contents import Report
from support import programs


@pytest.fixture
def copy(job, folder):
    """One rank of the job, to damage: its metrics and its traces."""
    folder.mkdir(parents=True)
    files = load(job).processes[0].files
    return [folder / shutil.copy(files.path(each), folder) for each in ("metrics", "traces")]


def rewrite(path, kind, change):
    requests = [kind.FromString(message.body) for message in messages(path)]
    path.unlink()
    for request in requests:
        change(request)
        append(path, request)


def metrics_of(request):
    return request.resource_metrics[0].scope_metrics[0].metrics


def test_the_summary_is_each_processs_table_at_exit(folder, tmp_path):
    source = """
        from opentelemetry import metrics
        metrics.get_meter("app").create_counter("requests").add(2)
        cuda.kernels(3 + int(os.environ["RANK"]), ["\x1b[2Jgemm"]), cuda.copy(2_000_000)
    """
    job = {"WORLD_SIZE": "16", "OTEL_SERVICE_NAME": "007", **nvml.environ(tmp_path)}
    exits = {
        rank: record_under_launcher(folder, source, RANK=str(rank), **job).stderr
        for rank in (10, 2)
    }
    (folder / "notes.txt").write_text("not ours")
    (folder / "._a.metrics.otlp").write_text("from macOS")
    *each, verdict = command.summary(folder).split("\n\n")
    assert "which the 2 GPUs spent" in verdict.replace("\n", " ")
    for rank, table in zip((2, 10), each, strict=True):
        title, *rows = table.splitlines()
        assert title.startswith("007, process ")
        assert title.endswith(f", rank {rank}")
        assert rows == exits[rank].splitlines()[1:]


def test_a_killed_process_is_read_up_to_the_cut(record, report, folder):
    source = """
        for _ in range(2):
            cuda.kernel("gemm"), otel_gpu.flush()
        os.kill(os.getpid(), 9)
    """
    record(source, exit_code=-signal.SIGKILL)
    (path,) = folder.glob("*.metrics.otlp")
    whole = path.read_bytes()
    for cut_at, launches in (b"gpu.kernel.duration", 2), (b"otel_gpu.capture.time", 1):
        path.write_bytes(whole[: whole.rindex(cut_at)])
        assert tables(folder)["kernels"][0]["count"] == launches
    process = report()
    assert "gemm" in process.stdout
    assert f"{path.name} is cut off" in process.stderr


def test_totals_that_are_older_than_the_spans_get_a_note(record, report, folder):
    record("kernel(100, 'early'), otel_gpu.flush(), kernel(700)")
    assert report().stderr == ""
    (path,) = folder.glob("*.metrics.otlp")
    first = next(message for message in messages(path) if b"early" in message.body)
    path.write_bytes(path.read_bytes()[: first.end])
    assert "its totals miss 700 µs of GPU time" in report().stderr
    assert "its totals miss" in run_command("diff", folder, folder).stderr


def test_a_process_that_was_killed_before_its_first_totals_keeps_its_spans(
    copy, report, folder, tmp_path
):
    before = tables(folder)
    copy[0].unlink()
    files = "--html", tmp_path / "page.html", "--perfetto", tmp_path / "trace.json"
    got = json.loads(report("--json", *files).stdout)
    assert (got["processes"], got["spans"]) == (before["processes"], before["spans"])
    assert "rank 0 was killed or is still running, and has no totals" in got["notes"][-1]
    assert (tmp_path / "trace.json").read_text("utf-8").count('"name":"gemm"') == 100
    assert "Dropped: nothing" not in report().stdout
    assert command.summary(folder).endswith(", rank 0")


def test_a_folder_that_was_recorded_into_twice_gets_a_note(record, report, folder, job_report):
    record("kernel(1)"), record("kernel(1)")
    assert "ran more than once in this recording" in report().stderr
    assert "ran more than once" in run_command("diff", folder, folder).stderr
    assert report("--pid", load(folder).processes[0].pid).stderr == ""
    assert job_report[0]["notes"] == []


def test_a_run_that_cupti_gave_up_on_gets_a_note(record, report):
    record("kernel(1), cuda.cupti().fake_fatal_error()")
    assert "was not traced to its end" in report().stderr


def test_a_cut_at_any_byte_keeps_every_whole_request(copy):
    path = copy[0]
    whole, notes = path.read_bytes(), []
    first = next(messages(path))
    for tail in (*(whole[:size] for size in (*range(1, 40), first.end - 1)), bytes(4096)):
        path.write_bytes(whole[: first.end] + tail)
        assert list(messages(path, note=notes.append)) == [first]
        assert notes.pop().endswith(f"up to byte {first.end:,}")


def test_a_process_with_no_totals_is_named(copy, folder):
    (folder / "early.traces.otlp").touch()
    recording = load(folder)
    assert len(recording.processes) == 1
    assert recording.notes[0].startswith("early has no GPU totals")


def test_a_recording_from_before_the_gaps_were_kept(copy, folder):
    def forget(request):
        newer = ("gpu.idle.", "gpu.queue.", "gpu.copy.", "gpu.communication.", "gpu.span.")
        for metric in list(metrics_of(request)):
            if metric.name.startswith(newer):
                metrics_of(request).remove(metric)

    rewrite(copy[0], ExportMetricsServiceRequest, forget)
    data = tables(folder)
    assert (data["kernels"][0]["count"], data["transfers"][0]["size"]) == (100, 80e6)
    assert (data["devices"][0]["gaps"], data["ranks"][0]["overlap"]) == (None, None)


@pytest.mark.parametrize("signal", ["metrics", "traces"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"resourceMetrics": []}\n', "no request is 2,065,855,077 bytes long"),
        (b"\xff\xff\xff\xff\x0a", "no request is 4,294,967,295 bytes long"),
        (bytes(64), "no request is 0 bytes long"),
        (b"\0\0\1\0icon", "not an OTLP request"),
        (b"\0\0\0\3\x0a\x7f\0", "damaged"),
        (b"\7\0\0\0\x0a", "no process in .* is cut off"),
        (b"", "no process in"),
    ],
)
def test_a_foreign_file_is_refused(tmp_path, signal, content, cause):
    (tmp_path / f"a.{signal}.otlp").write_bytes(content)
    with pytest.raises(RecordingError, match=cause):
        load(tmp_path)


def test_a_second_process_in_one_file_is_left_out(job, tmp_path):
    both = b"".join(path.read_bytes() for path in job.glob("*.metrics.otlp"))
    (tmp_path / "a.metrics.otlp").write_bytes(both)
    recording = load(tmp_path)
    assert len(recording.processes) == 1
    assert "several processes" in recording.notes[0]


def test_an_impossible_total_is_left_out(copy, folder):
    def spoil(request):
        for metric in metrics_of(request):
            if metric.name == "gpu.busy.time":
                metric.sum.data_points[0].as_double = float("nan")

    rewrite(copy[0], ExportMetricsServiceRequest, spoil)
    recording = load(folder)
    assert not recording.processes[0].has_totals
    assert "gpu.busy.time has an impossible value" in recording.notes[0]


def test_impossible_spans_are_left_out(copy, folder):
    request = ExportTraceServiceRequest()
    spans = request.resource_spans.add().scope_spans.add().spans
    spans.add(name="reversed", start_time_unix_nano=9, end_time_unix_nano=1)
    loop = {"span_id": b"12345678", "parent_span_id": b"12345678"}
    spans.add(name="its own parent", start_time_unix_nano=1, end_time_unix_nano=2, **loop)
    before = tables(folder)
    append(copy[1], request)
    assert tables(folder) == before
    assert load(folder).notes[0].startswith("1 impossible span")


def test_flipped_bytes_give_a_report_or_an_error(copy, folder, tmp_path):
    originals, damaged_reports = [path.read_bytes() for path in copy], 0
    for seed in range(60):
        chance = random.Random(seed)
        for at, (path, original) in enumerate(zip(copy, originals, strict=True)):
            damaged = bytearray(original)
            for _ in range(3 * (at == seed % 2)):
                damaged[chance.randrange(len(damaged))] = chance.randrange(256)
            path.write_bytes(damaged)
        try:
            report = Report.of(recording := load(folder))
            perfetto.write(recording, tmp_path / "trace.json")
        except RecordingError:
            continue
        json.loads((tmp_path / "trace.json").read_bytes())
        data_files.as_json(report.data()), unified_memory.build(recording)
        page.figures.build(report), page.timeline.build(recording)
        damaged_reports += recording.inputs.has_damage
    assert 0 < damaged_reports < 60


@pytest.mark.parametrize(
    ("make", "cause"),
    [("mkdir", "holds no recording"), ("touch", "holds no recording"), ("exists", "No such file")],
)
def test_a_wrong_folder_gets_one_line(report, folder, make, cause):
    folder.parent.mkdir()
    getattr(folder, make)()
    (line,) = report(exit_code=1).stderr.splitlines()
    assert cause in line
    assert str(folder) in line


def test_wrong_options_name_their_cause(copy, report, folder):
    assert "no rank 7; it has 0" in report("--rank", "7", exit_code=1).stderr
    assert "Is a directory" in report("--html", folder, exit_code=1).stderr
    assert "it needs a path" in report("--html", "--json", exit_code=2).stderr
    assert "a recording's file" in report("--perfetto", copy[1], exit_code=2).stderr


def test_an_ascii_terminal_and_a_closed_pipe(job):
    assert "gemm" in programs.run([COMMAND, "report", job], PYTHONIOENCODING="ascii").stdout
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([COMMAND, "report", job, "--json"], **pipes) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_traced_program_imports_nothing_of_the_commands(folder):
    heavy = {"typer", "rich", "numpy", "plotly", "jinja2", "msgspec", "pyarrow"}
    source = f"kernel(1), otel_gpu.flush(), print({heavy} & set(sys.modules))"
    assert record_under_launcher(folder, source).stdout == "set()\n"


def test_a_recording_of_the_first_release_opens_whole(tmp_path):
    """Version 0.1.0 made it on the doubles: two steps, each with one operation of five kinds."""
    released = programs.ROOT / "tests/report/released/0.1.0"
    flags = "--json", "--html", tmp_path / "page.html", "--perfetto", tmp_path / "trace.json"
    printed = run_command("report", released, *flags).stdout
    got = json.loads(printed)
    assert {row["type"]: row["count"] for row in got["operations"]} == dict.fromkeys(
        ["kernel", "memcpy", "collective", "sync", "migration"], 2
    )
    assert (got["spans"][0]["calls"], got["spans"][0]["operations"]) == (2, 8)
    assert (tmp_path / "trace.json").read_text().count('"gemm"') >= 2
