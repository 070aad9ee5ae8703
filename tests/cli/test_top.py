"""`otel-gpu top`."""

import json
import os

import pytest
from devices.helpers import COMMAND, wait_for
from pytest import approx  # noqa: PT013

from otel_gpu.cli.live_totals import Job, Reading
from otel_gpu.cli.top import tables_between
from otel_gpu.recording.points import Amount, Labels, Point
from support import programs

JOB = """
    import otel_gpu
    from support import fake_cuda as cuda

    def meet(name):
        otel_gpu.flush()
        open(f"at_{name}", "w").close()
        while not os.path.exists(name):
            time.sleep(0.01)

    cuda.init()
    cuda.kernel("warm_up")
    meet("first")
    with span("request"):
        for _ in range(3):
            cuda.kernel("\\x1b[2Jgemm", duration=2000)
    meet("second")
"""


def answer_of(job):
    """A loaded machine may let a question go unanswered."""
    answers = {}
    wait_for(lambda: answers.update(job.read()) or answers, 60)
    return answers


def test_a_job_that_neither_records_nor_exports_is_watched_to_its_end(start, tmp_path):
    silent = {f"OTEL_{signal}_EXPORTER": "none" for signal in ("TRACES", "METRICS", "LOGS")}
    app = programs.write_program(tmp_path, JOB)
    process = start(programs.LAUNCHER, "--gpu", "python", app, OTEL_SERVICE_NAME="job", **silent)
    job = Job(process.pid)
    wait_for((tmp_path / "at_first").exists, 60)
    before = answer_of(job)
    (tmp_path / "first").touch()
    wait_for((tmp_path / "at_second").exists, 60)
    devices, spans, kernels = (table.records() for table in tables_between(before, answer_of(job)))
    assert [(row["pid"], row["service"]) for row in devices] == [(process.pid, "job")]
    assert [(row["span"], row["time"]) for row in spans] == [("request", approx(6e-6))]
    assert [(row["kernel"], row["count"]) for row in kernels] == [("\x1b[2Jgemm", 3)]

    top = start(COMMAND, "top", process.pid, "--json", "--interval", 0.5)
    while not (update := json.loads(top.stdout.readline()))["devices"]:
        pass
    assert (update["devices"][0]["busy_share"], update["kernels"]) == (0, [])
    (tmp_path / "second").touch()
    assert (top.communicate()[1], top.returncode) == ("otel-gpu: the job has ended\n", 0)
    assert process.wait() == 0


def reading(seconds, captured, busy, step, kernels=()):
    def point(total, start=0, **labels):
        return Point(Labels({"hw.id": "gpu", **labels}), Amount(total), start, seconds * 10**9)

    points = {
        "otel_gpu.capture.time": [point(captured)],
        "gpu.busy.time": [point(busy)],
        "gpu.memory.usage": [point(1000 * seconds)],
        "gpu.kernel.time": [point(t, start, **{"gpu.kernel.name": "k"}) for t, start in kernels],
    }
    return {7: Reading({}, points, step, 0.2)}


@pytest.mark.parametrize(
    ("captured", "busy", "expected"),
    [(12, 6.5, (0.75, 5, None)), (12, 9, (1, 5, None)), (10, 5, (None, None, "paused"))],
)
def test_rates_are_of_the_time_between_two_answers(captured, busy, expected):
    tables = tables_between(reading(10, 10, 5, 40), reading(12, captured, busy, 50))
    (row,) = tables[0].records()
    assert (row["busy_share"], row["steps_per_second"], row["state"]) == expected
    assert (row["step"], row["step_time"], row["memory"]) == (50, 0.2, 12_000)


def test_a_kernel_whose_series_started_anew_counts_from_zero():
    tables = tables_between(reading(1, 1, 1, 1, [(5, 0)]), reading(2, 2, 2, 2, [(0.25, 99)]))
    assert tables[2].records()[0]["time"] == 0.25


def test_a_process_that_is_not_traced():
    refused = programs.run([COMMAND, "top", os.getpid() + 2**30], exit_code=1)
    assert "there is no process" in refused.stderr
