"""`--from` and `--to`."""

import json
from datetime import UTC, datetime

import pytest
from pytest import approx  # noqa: PT013
from report.recordings import by, record, run_command
from report.timelines import Timeline

import otel_gpu
from otel_gpu.recording.loader import load
from otel_gpu.recording.window import Bound, Window
from otel_gpu.report.captured_series import captured_series
from otel_gpu.report.diff import Run
from support.foreign import event, launch, write_kineto

# Steps of 1 s each, with times of their own. From step 6 on, gemm takes twice as long.
STEPS = """
    from opentelemetry import trace
    tracer, origin = trace.get_tracer("app"), time.time_ns() + 10**9
    def timed(name, start, end, **attributes):
        one = tracer.start_span(name, start_time=origin + start * 10**9, attributes=attributes)
        return trace.use_span(one), lambda: one.end(origin + end * 10**9)
    job, end_job = timed("job", 0, 10)
    with job:
        for number in range(10):
            step, end_step = timed("step", number, number + 1, **{"gpu.step.number": number})
            with step:
                for _ in range(30):
                    kernel(10 if number < 6 else 20, "gemm"), kernel(1, f"small_{_}")
                copy(5, 1000), cuda.synchronize()
            end_step()
    end_job()
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    record(folder := tmp_path_factory.mktemp("steps"), STEPS, OTEL_GPU_MAX_SPANS_PER_TRACE="0")
    return folder


def report(folder, *flags):
    return json.loads(run_command("report", folder, "--json", *flags).stdout)


def date_of(folder, step, seconds):
    spans = load(folder).spans.application
    (start,) = spans["start"][spans["number"] == step]
    return datetime.fromtimestamp(start / 1e9 + seconds, UTC).isoformat()


def test_steps_from_one_to_another_both_included(run):
    got = report(run, "--from", 5, "--to", 7)
    gemm = by("kernel", got["kernels"])["gemm"]
    assert (gemm["count"], gemm["time"]) == (90, approx(1500e-6))
    assert [(row["span"], row["calls"], row["wall"]) for row in got["spans"]] == [
        ("job", 1, 3),
        ("job > step", 3, 3),
    ]
    assert (got["devices"][0]["captured"], got["devices"][0]["busy"]) == (3, approx(1605e-6))
    assert (got["transfers"][0]["count"], got["transfers"][0]["size"]) == (3, 3000)
    assert [note.partition(",")[0] for note in got["notes"]] == ["from step 5 to step 7"]


def test_a_step_belongs_to_the_time_in_which_it_began(run):
    got = report(run, "--from", date_of(run, 5, 0.5), "--to", date_of(run, 8, 0.5))
    assert by("span", got["spans"])["job > step"]["calls"] == 3
    assert by("kernel", got["kernels"])["gemm"]["time"] == approx(1800e-6)


def test_the_whole_run_as_a_window_has_all_its_work(folder):
    """Also where the budget has left roll-ups, and operations with no name."""
    record(folder, STEPS, OTEL_GPU_MAX_SPANS_PER_TRACE="200")
    window = report(folder, "--from", "0s")
    assert sum(row["count"] for row in window["operations"]) == 620
    on_device = sum(row["time"] for row in window["operations"] if row["type"] != "sync")
    assert on_device == approx(4550e-6)
    assert by("kernel", window["kernels"])["other operations"]["count"] > 0


def test_two_parts_of_one_run_are_compared(run):
    halves = "--from", 2, "--to", 5, "--from", 6, "--to", 9
    failed = run_command("diff", run, run, *halves, "--fail-over", 50, exit_code=3)
    assert "kernel gemm went from 10.0 µs to 20.0 µs" in failed.stderr
    assert f"B: {run} from step 6 to step 9" in failed.stdout
    run_command("diff", run, run, "--from", 6, "--fail-over", 0)
    assert Run.of(load(run)).outermost == {"job", "job > step"}


@pytest.mark.parametrize(
    ("flags", "exit_code", "cause"),
    [
        (["--from", "10"], 1, "from step 10 is empty: the recording has steps 0 to 9"),
        (["--from", "7", "--to", "3"], 1, "from step 7 to step 3 is empty"),
        (["--from", "2h"], 1, "no GPU work with a span in the part from 2h"),
        (["--from", "9999-01-01"], 1, "no GPU work with a span"),
        (["--to", "1,5s"], 2, "is not a step such as 100"),
    ],
)
def test_a_window_with_nothing_in_it_names_its_cause(run, flags, exit_code, cause):
    assert cause in run_command("report", run, *flags, exit_code=exit_code).stderr


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        (" 100 ", "step", 100),
        ("1.5 s", "elapsed", 1_500_000_000),
        ("250ms", "elapsed", 250_000_000),
        ("2MIN", "elapsed", 120 * 10**9),
        ("1970-01-01 00:01:00 UTC", "date", 60 * 10**9),
        ("1970-01-01T01:00:00.5+01:00", "date", 500_000_000),
    ],
)
def test_ways_to_say_when(text, kind, value):
    assert (Bound.parse(text).kind, Bound.parse(text).value) == (kind, value)


def test_every_output_of_a_part_that_lies_between_two_readings(run, tmp_path):
    files = {name: tmp_path / name for name in ("html", "perfetto", "rocpd", "csv")}
    report(run, "--from", 5, "--to", 7, *(f"--{name}={path}" for name, path in files.items()))
    events = json.loads(files["perfetto"].read_text())["traceEvents"]
    (job,) = (event for event in events if event["name"] == "job")
    steps = sorted(event["ts"] for event in events if event["name"] == "step")
    assert [start - job["ts"] for start in steps] == approx([5e6, 6e6, 7e6])


def test_a_parts_plot_has_only_its_own_busy_time(folder):
    timeline = Timeline(folder)
    for number in range(20):
        timeline.step(number, **({"compute": 0.9, "data": 0.1} if number < 10 else {"data": 0.98}))
        timeline.reading()
    timeline.finish()
    (busy,) = captured_series(load(folder, window=Window(Bound.parse("12"), Bound.parse("17"))))
    assert [value for _, value in busy.values] == approx([2] * len(busy.values))


@pytest.mark.parametrize("budget", ["0", "50"])
def test_work_of_no_step_is_cut_to_the_part(tmp_path, monkeypatch, budget):
    """A kernel of 0.9 ms in each millisecond. Under a budget, most have no span of their own."""
    monkeypatch.setenv("OTEL_GPU_MAX_SPANS_PER_TRACE", budget)
    events = [each for n in range(1, 401) for each in launch("k", n * 1000, n * 1000 + 5, 900)]
    path = write_kineto(tmp_path / "trace.json", events)
    got = report(path, "--from", "200ms", "--to", "300ms")
    is_exact = budget == "0"
    (kernel,) = got["kernels"]
    assert kernel["count"] == approx(100, abs=0 if is_exact else 1)
    assert got["devices"][0]["busy"] == approx(kernel["time"])
    assert any("an estimate" in note for note in got["notes"]) != is_exact
    if is_exact:
        kinds = otel_gpu.read(path, start="200ms", end="300ms").table("spans")["kind"]
        assert kinds.to_pylist().count("operation") == 100


def test_a_part_of_a_sampled_run_does_not_take_unsampled_work_for_idle_time(folder):
    timeline = Timeline(folder)
    for start in range(0, 100, 10):
        timeline.work(timeline.span("GET /", start, 1), start, 1, busy=1.0)
    timeline.busy = 100.0
    timeline.finish(at=100.0)
    got = report(folder, "--from", "15s")
    assert got["summary"][0]["verdict"].startswith("The sampled work took 8.00 s.")
    assert got["devices"][0]["idle_share"] is None


def test_a_gpu_that_is_far_behind_its_host_is_not_idle_in_a_part(tmp_path):
    """It has 100 ms of work with no span to do, before that of a span which began at once."""
    events = [each for n in range(100) for each in launch("k", 1 + n, 1000 * (n + 1), 1000)]
    events += event("user_annotation", "late", 200, 10), *launch("k", 201, 101_000, 1000)
    got = report(write_kineto(tmp_path / "trace.json", events), "--to", "10ms")
    assert got["kernels"][0]["count"] == 101
    assert got["devices"][0]["idle_share"] == approx(0, abs=0.02)
