"""`--from` and `--to`."""

import json
from datetime import UTC, datetime

import pytest
from pytest import approx  # noqa: PT013
from report.recordings import by, record, run_command

from otel_gpu.recording.loader import load
from otel_gpu.recording.window import Bound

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


@pytest.mark.parametrize(
    ("flags", "exit_code", "cause"),
    [
        (["--from", "10"], 1, "no step from step 10: the recording has 0 to 9"),
        (["--from", "7", "--to", "3"], 1, "no step from step 7 to step 3"),
        (["--from", "2h"], 1, "no span of GPU work begins from 2h"),
        (["--from", "9999-01-01"], 1, "no span of GPU work begins"),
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
