"""Failures, hangs and memory that grows."""

import pytest
from report.recordings import by, report_of, tables
from report.timelines import Timeline, train


def found(folder):
    return by("id", tables(folder)["findings"])


def test_a_crash_is_told_once(record, folder):
    source = """
        with span("job"):
            for number in range(9):
                with span("step"):
                    kernel(50, blocks=1024)
                    assert number < 8, "loss is NaN\\nin layer 3"
    """
    record(source, exit_code=1)
    assert found(folder)["failure"]["where"].endswith(', "step"')
    assert ";" not in found(folder)["failure"]["where"]
    assert "Step 8 failed (AssertionError: loss is NaN). Try" in report_of(folder).verdict.text


def test_an_operation_that_never_finished(record, folder):
    record("cuda.kernel(), cuda.kernel(start=0, end=0)")
    assert found(folder)["failure"]["evidence"].startswith("1 GPU operation never finished")


@pytest.mark.parametrize(("launches", "failed"), [(20, True), (95, False)])
def test_training_that_ends_in_the_middle_of_a_step(folder, launches, failed):
    """A whole forward pass with no backward pass after it is only evaluation."""
    train(folder, lambda step: {"launches": launches} if step == 59 else {}).finish()
    assert list(found(folder)) == ["failure"] * failed
    assert ('middle of step 59, in "forward"' in report_of(folder).verdict.text) == failed


@pytest.mark.parametrize(("age", "hangs"), [(300.0, True), (2.0, False)])
def test_a_collective_that_one_rank_never_joins(folder, age, hangs):
    for rank in range(3):
        train(folder, rank=rank).finish(gpu_collective_pending_age=0.0 if rank == 1 else age)
    assert list(found(folder)) == ["hang"] * hangs
    assert ("5.0 min at the end, which rank 1 had not" in report_of(folder).verdict.text) == hangs


@pytest.mark.parametrize(("silence", "hangs"), [(600, True), (40, False)])
def test_steps_that_stop_while_the_process_lives(folder, silence, hangs):
    timeline = train(folder)
    timeline.reading()
    timeline.finish(at=timeline.now + silence)
    assert list(found(folder)) == ["hang"] * hangs
    assert ("last 10.0 min, after step 59" in report_of(folder).verdict.text) == hangs


@pytest.mark.parametrize(
    ("gigabytes", "grows"),
    [([1, 2, 3, 4, 5, 6, 0], True), ([1, 4, 5, 6, 6, 6, 6], False), ([1, 1, 1, 6, 6, 6, 6], False)],
    ids=["a leak", "a cache", "one more model"],
)
def test_memory_readings(folder, gigabytes, grows):
    timeline = train(folder)
    for at, size in enumerate(gigabytes, 1):
        timeline.reading(5.0 * at, gpu_memory_usage=size * 1e9, hw_gpu_memory_limit=80e9)
    timeline.finish(at=35.0)
    assert list(found(folder)) == ["memory_growth"] * grows
    if grows:
        assert found(folder)["memory_growth"]["evidence"] == (
            "Device memory grew steadily from 1.00 GB to 6.00 GB in 25.0 s. "
            "At that rate the card's 80.0 GB are full after another 6.2 min."
        )


@pytest.mark.parametrize("frees", [False, True])
def test_allocations_show_a_leak_in_a_short_run(record, folder, frees):
    record(f"""
        calls = cuda.cupti()
        for number in range(1, 21):
            with span("step"):
                calls.fake_allocate(number << 24, 10**7, False), cuda.kernel()
                if {frees}:
                    calls.fake_free(number << 24)
    """)
    assert ("memory_growth" in found(folder)) != frees


def test_mean_power_is_never_above_the_peak(folder):
    timeline = Timeline(folder)
    timeline.finish(at=10.0, hw_power=100.0, hw_energy=3000.0)
    (card,) = tables(folder)["power"]
    assert card["mean_power"] == card["peak_power"] == 300
