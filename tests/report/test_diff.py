import json

import pytest
from pytest import approx  # noqa: PT013
from report.recordings import by, record, run_command, tables

from otel_gpu.recording.loader import load
from otel_gpu.report.diff import Run, regressions

PROGRAM = """
    for _ in range(10):
        with span("step"):
            kernel({}, "gemm"), kernel({}, "softmax"), kernel({}, "tiny"), kernel(20, {!r})
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """In B, softmax is 20% slower, which gemm makes up for."""
    a, b = (tmp_path_factory.mktemp(name) for name in ("avant é", "après"))
    record(a, PROGRAM.format(900, 100, 1, "relu"))
    record(b, PROGRAM.format(878, 120, 3, "gelu"))
    return a, b


def diff(*arguments, **options):
    return run_command("diff", *arguments, **options)


def test_changes_by_kernel_and_by_span(runs, tmp_path):
    data = json.loads(diff(*runs, "--json", "--csv", tmp_path).stdout)
    kernels = by("kernel", data["kernels"])
    assert data["kernels"][0]["kernel"] == "gemm"
    assert (kernels["softmax"]["mean_change"], kernels["softmax"]["time_change"]) == approx(
        (0.2, 200e-6)
    )
    assert [kernels[name]["status"] for name in ("relu", "gelu", "gemm")] == ["gone", "new", None]
    (step,) = data["spans"]
    assert (step["span"], step["count_b"], step["mean_b"]) == ("step", 10, approx(1021e-6))
    assert by("total", data["totals"])["GPU time"]["change"] == approx(0, abs=1e-9)
    assert (tmp_path / "kernels.csv").read_text().splitlines()[1].startswith("gemm,,10,10,")


def test_fail_over_names_what_got_slower(runs):
    failed = diff(*runs, "--fail-over", " 10 %", exit_code=3)
    assert failed.stderr == (
        "otel-gpu: over 10%: the mean GPU time of kernel softmax "
        "went from 100 µs to 120 µs (+20.0%)\n"
    )
    assert "softmax" in failed.stdout
    assert diff(*runs, "--fail-over", "20").stderr == ""


def test_more_launches_of_the_same_kernels_fail_too(runs, folder):
    record(
        folder,
        PROGRAM.format(900, 100, 1, "relu").replace("kernel(20", "kernel(900, 'gemm'), kernel(20"),
    )
    old, new = Run.of(load(runs[0])), Run.of(load(folder))
    assert [text.partition(" went")[0] for text in regressions(old, new, 0.1)] == [
        "GPU time",
        "the mean GPU time of span step",
    ]
    assert not list(regressions(old, old, 0))


def test_calls_outside_the_window_of_capture_leave_a_spans_mean_alone(record, folder):
    record("""
        for step in range(10):
            if step == 2:
                otel_gpu.pause()
            with span("step"), span("forward"):
                kernel(100)
    """)
    spans = Run.of(load(folder)).parts["span"]
    assert [spans[name].each for name in ("step", "step > forward")] == approx([100e-6] * 2)
    assert [(row["calls"], row["gpu_calls"]) for row in tables(folder)["spans"]] == [(10, 2)] * 2


def test_a_run_that_did_nothing_does_not_pass(runs, folder):
    record(folder, "")
    assert "has no GPU time" in diff(runs[0], folder, "--fail-over", "5", exit_code=1).stderr


def test_a_run_that_lost_operations_is_named(runs, folder):
    record(folder, "kernel(1), cuda.kernel(start=5, end=1)")
    assert "lost 1 operations, missing from every total" in diff(runs[0], folder).stderr


@pytest.mark.parametrize("percent", ["2,5", "nan", "-1"])
def test_a_wrong_percentage(runs, percent):
    assert "not a percentage" in diff(*runs, f"--fail-over={percent}", exit_code=2).stderr


def record_requests(folder, lengths):
    """Requests with the same GPU work, that take these many milliseconds."""
    source = f"""
        from opentelemetry import trace
        for length in {lengths}:
            start = time.time_ns()
            request = trace.get_tracer("app").start_span("GET /", start_time=start)
            with trace.use_span(request):
                kernel(10)
            request.end(start + length * 10**6)
    """
    record(folder, source)
    return folder


def test_latency_is_shown_and_judged_when_asked_for(tmp_path):
    usual = record_requests(tmp_path / "usual", [100] * 100)
    tail = record_requests(tmp_path / "tail", [104] * 97 + [269] * 3)
    (row,) = json.loads(diff(usual, tail, "--fail-over", 5, "--json").stdout)["latency"]
    assert (row["p50_b"], row["p99_b"], row["p99_change"]) == approx((0.104, 0.269, 1.69))
    assert diff(usual, tail, "--fail-over", 5, "--latency", exit_code=3).stderr == (
        "otel-gpu: over 5%: the p99 wall time of span GET / went from 100 ms to 269 ms (+169.0%)\n"
    )
    assert "p50 wall time" in diff(usual, tail, "--fail-over", 3, "--latency", exit_code=3).stderr

    one_slow = record_requests(tmp_path / "few", [900] + [100] * 9)
    assert diff(usual, one_slow, "--fail-over", 5, "--latency").stderr == ""


def test_latency_with_nothing_to_judge_does_not_pass(runs, folder):
    assert "it needs a limit" in diff(*runs, "--latency", exit_code=2).stderr
    record(folder, "kernel(1)")
    refused = diff(runs[0], folder, "--latency", "--fail-over", 5, exit_code=1)
    assert "needs a request or step" in refused.stderr


def test_latency_does_not_pass_on_start_up_alone(tmp_path):
    record_requests(before := tmp_path / "before", [100] * 10)
    for each in before, (after := tmp_path / "after"):
        record(each, "with span('load'): kernel(10)")
    refused = diff(before, after, "--latency", "--fail-over", 5, exit_code=1)
    assert "none of A's requests or steps in B, such as GET /" in refused.stderr
