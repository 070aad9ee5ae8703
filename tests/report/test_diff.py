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
