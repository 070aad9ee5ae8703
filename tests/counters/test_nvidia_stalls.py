import pytest

SAMPLING = """
    import otel_gpu
    from support.fake_sampling import fake, stall, until
"""
CONTEXT = "fake().fake_set_context_exists(True)"


@pytest.fixture
def sampled(on_fake_cuda):
    return lambda *source, **options: on_fake_cuda(
        SAMPLING, *source, OTEL_GPU_STALLS="true", **options
    )


def test_each_kernel_gets_its_reasons_categories_and_lines(sampled):
    got = sampled(
        CONTEXT,
        """
        cuda.kernel("first")
        stall("_Z5chasePj", "long_scoreboard", 600, line=12)
        stall("_Z5chasePj", "long_scoreboard", 100, line=14)
        stall("_Z5chasePj", "math_pipe_throttle", 50, line=14)
        stall("_Z5chasePj", "barrier", 100, line=15)
        stall("_Z5chasePj", "no_instructions", 30, line=15)
        stall("_Z5chasePj", "selected", 120, line=12)
        stall("rare", "barrier", 4)
        otel_gpu.flush()
        cuda.kernel("_Z5chasePj"), cuda.kernel("rare")
    """,
    )
    reasons, lines = "gpu.kernel.stall.samples", "gpu.kernel.stall.line.samples"
    assert got.total(reasons, name="chase") == 1000
    assert got.total(reasons, name="chase", category="memory", reason="long_scoreboard") == 700
    assert got.total(reasons, name="chase", category="none", reason="selected") == 120
    assert got.total(reasons, name="rare", category="synchronization") == 4
    assert got.total(lines, name="chase", path="/src/kernels.cu", number=12) == 600
    assert got.total(lines, number=14, category="compute") == 50
    assert got.total(lines, name="rare") == 0
    shares = {"memory": 0.7, "compute": 0.05, "synchronization": 0.1, "other": 0.03}
    assert {name: got.one("chase")[f"gpu.stall.{name}"] for name in shares} == pytest.approx(shares)
    assert "gpu.stall.memory" not in got.one("rare").attributes, "too few samples to tell"
    assert (got.stderr, got.dropped) == ("", {})


def test_samples_follow_the_context_and_are_left_out_during_a_pause(sampled):
    got = sampled(
        CONTEXT,
        """
        def await_a_whole_read():  # The next one may have begun already.
            before = fake().fake_stall_reads()
            until(lambda: fake().fake_stall_reads() >= before + 2)
        cuda.kernel("first")
        otel_gpu.pause(), await_a_whole_read()
        stall("paused", "barrier", 10), await_a_whole_read()
        otel_gpu.flush()
        otel_gpu.resume()
        fake().fake_set_context_exists(False)  # From now on, a read aborts.
        time.sleep(0.3)
        fake().fake_set_context_exists(True)
        stall("later", "barrier", 10)
        otel_gpu.flush()
    """,
    )
    assert got.total("gpu.kernel.stall.samples") == 10
    assert got.total("gpu.kernel.stall.samples", name="later") == 10


def test_a_short_run_keeps_its_last_samples(sampled):
    got = sampled(CONTEXT, 'cuda.kernel("first"), stall("first", "barrier", 1000)')
    assert got.total("gpu.kernel.stall.samples") == 1000


def test_a_full_buffer_is_counted_and_sampling_goes_on(sampled):
    got = sampled(
        CONTEXT,
        'cuda.kernel("first"), fake().fake_overflow_stalls(), otel_gpu.flush()',
        'stall("first", "barrier", 10)',
    )
    assert got.total("gpu.kernel.stall.samples") == 10
    assert (got.stderr, got.dropped) == ("", {"sample_lost": 1})


@pytest.mark.parametrize(
    ("start", "status", "fix"),
    [
        (f"fake().fake_refuse_sampling(35); {CONTEXT}", "denied", "CAP_SYS_ADMIN"),
        (f"fake().fake_refuse_sampling(26); {CONTEXT}", "busy", "dcgmi profile --pause"),
        ("", "unavailable", "call instrument() before"),
    ],
    ids=["no privilege", "busy", "context unseen"],
)
def test_a_refusal_gets_one_line_and_tracing_goes_on(sampled, start, status, fix):
    got = sampled(start, 'cuda.kernel("first"), otel_gpu.flush(), cuda.kernel("second")')
    (line,) = got.stderr.splitlines()
    assert line.startswith("otel-gpu: OTEL_GPU_STALLS: ")
    assert fix in line
    assert got.total("gpu.kernel.launches") == 2
    assert got.total("otel_gpu.feature.status", feature="stalls", status=status) == 1


def test_with_counters_too_the_counters_get_the_hardware(sampled):
    got = sampled(
        CONTEXT, 'cuda.kernel("first"), until(fake().fake_counter_turns)', OTEL_GPU_COUNTERS="true"
    )
    (line,) = got.stderr.splitlines()
    assert "either counters or stalls" in line
    assert got.total("otel_gpu.feature.status", feature="counters", status="on") == 1
