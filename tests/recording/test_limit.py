"""OTEL_GPU_OUTPUT_LIMIT: the oldest detail goes, and the totals stay."""

import json
import shutil
import signal
from collections import Counter

import pytest
from cli.helpers import NATIVE
from devices.helpers import COMMAND, monitor, wait_for
from doubles import nvml
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from report.recordings import by, record, run_command, tables

from otel_gpu import settings
from otel_gpu.messages import SetupError
from otel_gpu.recording import loader, reader
from otel_gpu.recording.parts import find_parts
from otel_gpu.recording.writer import Recording
from otel_gpu.report import perfetto
from support import programs
from support.otlp import Data

REQUESTS = """
    with span("job"):
        for n in range(60):
            with span("request", attributes={"n": n}):
                for _ in range(10):
                    kernel(10, "gemm")
                kernel(n + 1, f"k{n % 7}"), copy(5, 1000)
            trace.get_tracer_provider().force_flush(), otel_gpu.flush()
"""
# More names than have a series at once, for longer than the tracer remembers one that is left out.
MANY_NAMES = """
    def period(*names, microseconds=1):
        for name in names:
            with span(name):
                kernel(microseconds, name)
        otel_gpu.flush()
    period("late")
    for phase in range(14):
        for _ in range(2):
            period(*(f"a{phase}_{i}" for i in range(90)), microseconds=2 + phase)
        if phase == 7:
            period("a0_0"), period("a0_0")
    for n in range(66):
        period("hot", microseconds=100 + n)
    period("late"), period("late")
"""
OF_TOTALS = "devices", "span_names", "kernels", "operations", "transfers"


def size_of(folder):
    return sum(part.size for part in find_parts(folder))


def losses(folder):
    return {row["reason"]: row["count"] for row in tables(folder)["dropped"]}


def rewritten(source, folder, limit):
    """What the process of `source` would have left under a limit."""
    recording = Recording(str(folder), "host-1-1", limit)
    for part in find_parts(source):
        for message in reader.messages(part.path):
            assert recording.write(part.stream.signal, message.body)
            assert size_of(folder) <= limit
    return folder


def totals(folder):
    def rounded(row):
        of_spans = "blocks", "occupancy", "occupancy_limit", "device", "model"
        of_spans += "loop", "idle_share"  # Spans say when start-up ended.
        cells = {key: cell for key, cell in row.items() if key not in of_spans}
        return str({key: f"{c:.9g}" if isinstance(c, float) else c for key, c in cells.items()})

    got = tables(folder)
    return {key: sorted(map(rounded, got[key])) for key in OF_TOTALS}


def record_requests(folder, limit):
    record(folder, REQUESTS, OTEL_GPU_OUTPUT_LIMIT=limit, OTEL_GPU_MAX_SPANS_PER_TRACE="0")
    return folder


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return record_requests(tmp_path_factory.mktemp("whole"), "0")


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    return record_requests(tmp_path_factory.mktemp("limited"), "200 kB")


@pytest.fixture(scope="module")
def many_names(tmp_path_factory):
    record(folder := tmp_path_factory.mktemp("names"), MANY_NAMES, OTEL_TRACES_SAMPLER="always_off")
    return folder


@pytest.mark.parametrize(
    ("typed", "size"),
    [
        *{"": 2**30, "500MB": 5e8, "2GiB": 2**31, " 1.5 gb ": 1.5e9, "2Gi": 2**31}.items(),
        *{"500m": 5e8, ".5T": 5e11, "64kB": 64e3, "1000000": 1e6, "100000B": 1e5}.items(),
        *{"0": 0, "Off": 0, "none": 0, "unlimited": 0}.items(),
    ],
)
def test_sizes_as_people_type_them(typed, size):
    assert settings.OUTPUT_LIMIT.parse(typed) == size


@pytest.mark.parametrize(
    "typed", ["500", "-1GB", "1,5GB", "GB", "1iB", "big", "nan", "10%", "1kB", "9999999TB", "1GB2"]
)
def test_nonsense_is_refused(typed):
    with pytest.raises(SetupError, match="such as 500MB or 2GiB, or 0 for no limit"):
        settings.OUTPUT_LIMIT.parse(typed)


def test_a_short_run_has_two_files_and_no_note(whole, many_names):
    for folder, signals in (whole, ["metrics", "traces"]), (many_names, ["metrics"]):
        (files,) = reader.find_processes(folder, print)
        assert sorted(folder.iterdir()) == [files.path(signal) for signal in signals]
    report = run_command("report", whole)
    assert ("Dropped: nothing" in report.stdout, report.stderr) == (True, "")


def test_the_newest_spans_stay_and_the_rest_are_counted(whole, limited):
    assert 150_000 < size_of(limited) <= 200_000 < size_of(whole) / 2
    kept = Data.from_recording(limited)
    numbers = sorted(span["n"] for span in kept.named("request"))
    assert numbers == list(range(60 - len(numbers), 60))
    assert 1 < len(numbers) < 30
    # How many gpu.work spans there are depends on when the tracer polls.
    assert len(kept.spans) + losses(limited)["spans_removed"] >= 60 * 14 + 1
    for key in "kernels", "operations", "transfers", "span_names":
        assert totals(limited)[key] == totals(whole)[key]


def test_exactly_what_was_removed_is_counted(whole, tmp_path):
    folder = rewritten(whole, tmp_path, 64_000)
    assert totals(folder) == totals(whole)
    before, after = (len(Data.from_recording(each).spans) for each in (whole, folder))
    assert before - after == losses(folder)["spans_removed"] > 0


def test_a_table_of_spans_does_not_pass_for_the_whole_run(limited, tmp_path):
    report = run_command("report", limited, "--html", tmp_path / "page.html")
    assert "OTEL_GPU_OUTPUT_LIMIT, and those kept cover the time from 20" in report.stderr
    for text in report.stdout, (tmp_path / "page.html").read_text():
        assert "Time by span (kept spans only)" in text
        assert "spans_removed" in text
    (process,) = json.loads(run_command("report", limited, "--json").stdout)["processes"]
    first = min(span.end for span in Data.from_recording(limited).named("gpu.work"))
    assert (process["has_all_spans"], process["spans_from"]) == (False, first)


def test_diff_compares_whole_totals_and_whole_calls(whole, limited):
    got = json.loads(run_command("diff", whole, limited, "--json").stdout)
    assert by("total", got["totals"])["GPU time"]["change"] == pytest.approx(0)
    assert {row["count_a"] - row["count_b"] for row in got["kernels"]} == {0}
    job = by("span", got["spans"])["job"]
    assert (job["mean_b"], job["time_change"], job["count_b"]) == (None, None, None)
    # Its one call has lost most of its work, which must not make the whole one look slower.
    run_command("diff", limited, whole, "--fail-over", "5")


def test_series_that_were_left_out_outlive_their_files(many_names, tmp_path):
    folder = rewritten(many_names, tmp_path, 2_500_000)
    assert find_parts(folder)[0].number > 30
    assert totals(folder) == totals(many_names)


def test_names_that_would_outgrow_the_limit_count_as_other(many_names, tmp_path):
    recording = Recording(str(tmp_path), "host-1-1", 400_000)
    for message in reader.messages(find_parts(many_names)[0].path):
        recording.write("metrics", message.body)
    before, after = (tables(folder) for folder in (many_names, tmp_path))
    assert len(after["kernels"]) < len(before["kernels"]) / 2
    assert by("kernel", after["kernels"])["hot"]["count"] == 66
    for table, key in ("kernels", "count"), ("kernels", "time"), ("span_names", "own_gpu_time"):
        old, new = (sum(row[key] for row in each[table]) for each in (before, after))
        assert new == pytest.approx(old, rel=1e-9)


def test_a_kill_while_a_part_is_begun_loses_only_that(limited, tmp_path):
    folder = shutil.copytree(limited, tmp_path / "copy")
    metrics = [part.path for part in find_parts(folder) if part.stream.signal == "metrics"]
    whole = metrics[-1].read_bytes()
    metrics[-1].unlink()
    before = totals(folder)
    carried = int.from_bytes(whole[:4], "big") + 4
    for size in 0, 3, carried - 1, carried, carried + 5:
        metrics[-1].write_bytes(whole[:size])
        assert totals(folder) == before


def test_a_killed_process_has_its_totals_and_its_losses(tmp_path):
    source = REQUESTS.replace("60", "20") + "    os.kill(os.getpid(), 9)"
    record(tmp_path, source, exit_code=-signal.SIGKILL, OTEL_GPU_OUTPUT_LIMIT="64kB")
    assert by("kernel", tables(tmp_path)["kernels"])["gemm"]["count"] == 200
    assert losses(tmp_path)["spans_removed"] > 0


def test_files_may_vanish_while_a_report_reads(limited, tmp_path, monkeypatch):
    folder = shutil.copytree(limited, tmp_path / "copy")
    parts, read, opened = find_parts(folder), reader.messages, Counter()

    def remove_every_other(path, *arguments, **options):
        opened[path.suffixes[-2]] += 1
        if opened[path.suffixes[-2]] in (2, 4):
            path.unlink()
        return read(path, *arguments, **options)

    expected = totals(limited)
    with monkeypatch.context() as patch:
        patch.setattr(reader, "messages", remove_every_other)
        recording = loader.load(folder)
    assert len(find_parts(folder)) == len(parts) - 4
    assert totals(folder) == expected
    assert recording.processes[0].spans_from > loader.load(limited).processes[0].spans_from

    recording.spans.parts[0].part.path.unlink()
    perfetto.write(recording, tmp_path / "trace.json")
    names = Counter(
        e["name"] for e in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    )
    assert names["gemm"] == len(Data.from_recording(folder).named("gemm"))
    assert "was removed meanwhile" in recording.notes[-1]


def test_a_reader_that_every_listed_file_has_left_finds_the_newer_ones(limited, tmp_path):
    folder = shutil.copytree(limited, tmp_path / "copy")
    *older, newest = (part for part in find_parts(folder) if part.stream.signal == "metrics")
    newest.path.rename(tmp_path / "later")
    (files,) = reader.find_processes(folder, print)
    (tmp_path / "later").rename(newest.path)
    for part in older:
        part.path.unlink()
    assert {part for part, _ in files.messages("metrics")} == {newest}


def test_a_program_with_no_python(tmp_path):
    steps = ["init", *["kernels=200", "flush"] * 10]
    command = [COMMAND, "run", "-o", tmp_path / "out", NATIVE, *steps]
    limits = {"OTEL_GPU_OUTPUT_LIMIT": "400kB", "OTEL_GPU_MAX_SPANS_PER_TRACE": "0"}
    said = programs.run(command, **limits, **nvml.environ(tmp_path)).stderr
    assert size_of(tmp_path / "out") <= 400_000
    got = tables(tmp_path / "out")
    assert (len(got["processes"]), got["kernels"][0]["count"]) == (1, 2000)
    assert f"{losses(tmp_path / 'out')['spans_removed']:,} spans_removed" in said


def test_the_monitor(tmp_path):
    out, environ = tmp_path / "out", nvml.environ(tmp_path)
    with monitor(
        "--interval", "0.1", OTEL_GPU_OUTPUT=str(out), OTEL_GPU_OUTPUT_LIMIT="64kB", **environ
    ):
        wait_for(lambda: out.exists() and any(part.number > 16 for part in find_parts(out)))
    assert size_of(out) <= 64_000
    assert losses(out).keys() == {"points_removed"}
    assert tables(out)["power"][0]["peak_power"] == 350.5


def test_a_peak_outlives_its_reading(tmp_path):
    recording = Recording(str(tmp_path), "host-1-1", 64_000)
    for time in range(1, 2000):
        request = ExportMetricsServiceRequest()
        ours = request.resource_metrics.add().scope_metrics.add(scope={"name": "otel_gpu"})
        points = ours.metrics.add(name="hw.power").gauge.data_points
        point = points.add(time_unix_nano=time, as_double=700 if time == 2 else 100)
        point.attributes.add(key="hw.id").value.string_value = "card"
        recording.write("metrics", request.SerializeToString())
    times = [point.time for point in loader.load(tmp_path).processes[0].history["hw.power"]]
    assert times == list(range(times[0], 2000))
    assert (times[0] > 2, tables(tmp_path)["power"][0]["peak_power"]) == (True, 700)
