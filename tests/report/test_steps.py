"""Which spans are steps or requests, which of them are slow, and why."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from report.recordings import by, report_of, tables
from report.timelines import Timeline, train

from otel_gpu.report.steps import outliers

# Spans on the device's clock, so that their lengths do not depend on the machine.
TIMED = """
    import contextlib
    SERVER = trace.SpanKind.SERVER
    @contextlib.contextmanager
    def timed(name, **options):
        started = trace.get_tracer("test").start_span(name, start_time=clock, **options)
        try:
            with trace.use_span(started):
                yield
        finally:
            started.end(clock)
    def compute(milliseconds):
        for _ in range(milliseconds):
            kernel(1000, blocks=1024)
"""


def only_finding(folder):
    (finding,) = tables(folder)["findings"]
    return finding


def test_noise_is_neither_slow_nor_a_slowdown():
    random = np.random.default_rng(1)
    for count in 20, 60, 1000:
        for _ in range(50):
            seconds = 0.05 * random.lognormal(sigma=0.15, size=count)
            assert not outliers.are_slow(seconds).any()
            assert outliers.find_slowdown(seconds) is None


def test_requests_of_all_sizes_are_not_slow():
    assert not outliers.are_slow(np.random.default_rng(1).uniform(0.05, 5, 1000)).any()


@pytest.mark.parametrize(
    ("seconds", "first"),
    [
        ([1] * 80 + [1.4] * 20, 80),
        ([1] * 10 + [50] + [1] * 19 + [2] * 70, 30),
        ([1] * 40 + [2] * 40 + [1] * 20, None),
        ([2] * 50 + [1] * 50, None),
    ],
    ids=["late", "after a stall", "recovered", "faster"],
)
def test_where_a_slowdown_begins(seconds, first):
    assert outliers.find_slowdown(np.array(seconds, float)) == first


def test_healthy_training_with_a_long_warm_up(folder):
    train(folder, lambda step: {"after": 2} if step < 3 else {}).finish()
    report = report_of(folder)
    assert not report.findings
    assert report.verdict.text == (
        "After start-up, 57 steps took 1.20 s, which the GPU spent 95% in kernels and 5% idle. "
        "Nothing stands out."
    )
    assert dict(report.verdict.shares) == approx({"kernels": 57 * 0.02, "idle": 57 * 0.001})


@pytest.mark.parametrize(
    ("change", "cause", "advice"),
    [
        ({"data": 0.501}, "waiting for data", "DataLoader"),
        ({"after": 0.5}, "host code outside the phases", "garbage"),
        ({"after": 0.5, "copied": 10**9}, "what looks like a checkpoint (1.00 GB", "checkpoints"),
        ({"compute": 0.52}, "GPU operations that ran longer", "throttled"),
        ({"compute": 0.52, "launches": 900}, "more GPU work (900 operations, not 100)", "inputs"),
        ({"wait": 0.5}, "waiting for other ranks", "other ranks"),
    ],
)
def test_slow_steps_and_their_cause(folder, change, cause, advice):
    train(folder, lambda step: change if step in (17, 42) else {}).finish()
    finding = only_finding(folder)
    assert (finding["id"], finding["seconds"]) == ("slow_steps", approx(1))
    assert finding["evidence"].startswith("Steps 17 and 42 took about 500 ms longer each")
    assert f"The time went to {cause}" in finding["evidence"]
    assert advice in finding["advice"]
    first, second, third, *_ = tables(folder)["slowest"]
    assert {first["number"], second["number"]} == {17, 42}
    assert (first["cause"].startswith(cause), third["cause"]) == (True, None)


def test_a_slow_step_that_costs_little_is_listed_and_is_no_finding(folder):
    train(folder, lambda step: {"data": 0.06} if step == 9 else {}).finish()
    data = tables(folder)
    assert (data["findings"], data["slowest"][0]["cause"]) == ([], "waiting for data")


def test_steps_after_a_slowdown_are_not_each_slow(folder):
    train(folder, lambda step: {"compute": 0.06} if step >= 45 else {}).finish()
    finding = only_finding(folder)
    assert (finding["id"], finding["seconds"]) == ("slowdown", approx(15 * 0.04))
    assert "From step 45 on, the median step takes 61.0 ms, up from 21.0 ms" in finding["evidence"]


def test_the_first_step_of_a_later_part_is_not_start_up(folder):
    timeline = Timeline(folder)
    for number in range(17, 40):
        timeline.step(number, data=1.0 if number == 17 else 0.001)
    timeline.finish()
    assert only_finding(folder)["evidence"].startswith("Step 17 took 999 ms longer")


def test_idle_time_without_the_lengths_of_gaps(folder):
    timeline = Timeline(folder)
    for second in range(3):
        timeline.work(b"", second, 1, busy=0.1)
    timeline.finish(at=3.0)
    assert "3.00 s, which the GPU spent 90% idle" in report_of(folder).verdict.text


def test_one_idle_share(folder):
    train(folder, lambda step: {"data": 1.0} if step == 9 else {}).finish(at=100.0)
    data = tables(folder)
    parts = by("part", data["summary"])
    assert parts["idle"]["share"] == approx(data["steps"][0]["idle"])
    assert parts["idle"]["share"] == approx(data["devices"][0]["idle_share"])
    assert parts["idle"]["seconds"] + parts["kernels"]["seconds"] == approx(parts["all"]["seconds"])


def test_ranges_with_a_number_in_their_name_are_steps_inside_an_outer_span(record, folder):
    record(
        TIMED
        + """
    with timed("job"):
        for number in range(100, 130):
            with timed(f"iteration {number}"):
                with timed("layer 1"):
                    idle(400_000 if number == 111 else 0), compute(5)
    """
    )
    (steps,) = report_of(folder).steps
    assert (steps.name, steps.number.tolist()) == ("iteration", list(range(100, 130)))
    assert (steps.number[steps.slow].tolist(), steps.busy) == ([111], approx([0.005] * 30))
    assert 'host code in "layer 1"' in only_finding(folder)["evidence"]


SERVER = (
    TIMED
    + """
    for number in range(30):
        idle(50_000)
        with contextlib.suppress(ValueError), timed("POST /generate", kind=SERVER):
            with contextlib.suppress(KeyError), timed("cache"):
                raise KeyError("handled")
            with timed("tokenize"):
                idle({})
            compute(4 + number % 3)
            {}
"""
)


def test_a_server_that_waits_for_requests_is_healthy(record, folder):
    record(SERVER.format(0, ""))
    report = report_of(folder)
    assert not report.findings
    assert "1.45 s of the idle time is spent with no request to serve" in report.verdict.text
    assert "Try" not in report.verdict.text


def test_a_server_that_starves_its_gpu_is_not_told_of_loaders(record, folder):
    record(SERVER.format(100_000, ""))
    finding = only_finding(folder)
    assert (finding["id"], finding["seconds"]) == ("starved", approx(29 * 0.1, rel=0.02))
    assert '"POST /generate > tokenize" takes 100 ms' in finding["evidence"]
    assert finding["advice"].startswith("Serve other requests")


def test_a_failed_request_comes_before_a_slow_one(record, folder):
    record(SERVER.format("900_000 * (number == 20)", "if number in (7, 9): int('x')"))
    failure, slow = tables(folder)["findings"]
    assert (failure["id"], slow["id"]) == ("failure", "slow_steps")
    assert failure["evidence"].startswith(
        "Requests 7 and 9 failed. The first error was: ValueError"
    )
    assert slow["evidence"].startswith("Request 20 took 901 ms longer than the usual 5.00 ms")
    assert 'host code in "tokenize"' in slow["evidence"]
