import pytest

OWN_CLOCK, WALL_CLOCK = "130100", "130000"  # CUPTI's versions that do and do not take our clock.

TIMED_KERNEL = """
    import ctypes, otel_gpu
    def step(nanoseconds):
        cuda.cupti().fake_step_clock(ctypes.c_int64(nanoseconds))
    def timed_kernel(name):
        with span(name):
            time.sleep(0.002)
            cuda.kernel(name, duration=5000)
            time.sleep(0.002)
"""


def assert_true_to_life(got):
    for kernel in got.operations:
        owner = got.parent(got.parent(kernel))
        assert (owner.name, kernel.end - kernel.start) == (kernel.name, 5000)
        assert owner.start <= kernel.start <= owner.end


@pytest.mark.parametrize("version", [OWN_CLOCK, WALL_CLOCK])
@pytest.mark.parametrize("seconds", [3600, -5])
def test_a_step_changes_no_duration_or_parent(on_fake_cuda, version, seconds):
    got = on_fake_cuda(
        TIMED_KERNEL,
        f"""
        timed_kernel("before"), otel_gpu.flush()
        cuda.cupti().fake_stall_flushes(True)
        timed_kernel("across"), step({seconds} * 10**9), timed_kernel("across")
        cuda.cupti().fake_stall_flushes(False)
        otel_gpu.flush(), timed_kernel("after")
        """,
        FAKE_CUPTI_VERSION=version,
    )
    assert_true_to_life(got)
    across = ["across"] * 2 if version == OWN_CLOCK else []
    assert [kernel.name for kernel in got.operations] == ["before", *across, "after"]
    assert got.dropped == ({} if across else {"invalid_time": 2})


def test_drift_is_followed(on_fake_cuda):
    got = on_fake_cuda(
        TIMED_KERNEL,
        """
        for turn in range(40):
            timed_kernel(f"k{turn}"), step(200_000), otel_gpu.flush()
        """,
        FAKE_CUPTI_VERSION=WALL_CLOCK,
    )
    assert_true_to_life(got)
    assert (len(got.operations), got.dropped) == (40, {})
