"""Counters through the fake CUPTI, whose catalogue and passes are those of the real one."""

import pytest

from support import programs
from support.fake_cuda import DOUBLES
from support.otlp import attributes

SAMPLING = """
    import ctypes, otel_gpu
    from support.fake_sampling import fake, load, run, until
"""
STARTED = """
    cuda.kernel("first")
    until(fake().fake_counter_turns)
    time.sleep(0.01)
"""
DEFAULTS = {
    "sm_activity": ("sm__cycles_active", 90, 0.9),
    "occupancy": ("sm__warps_active", 50, 0.5),
    "tensor_activity": ("pipe_tensor", 70, 0.7),
    "issue_activity": ("inst_executed", 20, 0.2),
    "dram_bandwidth": ("dram__bytes.sum", 2e12, 2e12),
    "dram_utilization": ("dram__bytes.avg", 60, 0.6),
    "l2_hit_rate": ("hit_rate", 0.25, 0.25),
}


@pytest.fixture
def counted(on_fake_cuda):
    def run(*source, counters="default", **options):
        return on_fake_cuda(SAMPLING, *source, OTEL_GPU_COUNTERS=counters, **options)

    return run


def counters_of(span):
    return {
        key.removeprefix("gpu.counter."): value
        for key, value in span.attributes.items()
        if key.startswith("gpu.counter.")
    }


def test_the_default_set_reaches_spans_and_metrics(counted):
    loads = {part: raw for part, raw, _ in DEFAULTS.values()} | {"lts__t_sectors": 1e9}
    got = counted(
        STARTED,
        f"""
        with span("request"):
            run(("gemm", 0, 50, {loads}))
        print(fake().fake_counter_turns(), fake().fake_sampled_devices())
    """,
    )
    expected = {name: value for name, (_, _, value) in DEFAULTS.items()}
    assert counters_of(got.one("gemm")) == pytest.approx(expected)
    assert counters_of(got.work("request")) == pytest.approx(expected)
    for name, value in expected.items():
        (kernel,) = (
            point
            for point in got.points("gpu.kernel.counter.value")
            if name in {pair.value.string_value for pair in point.attributes}
        )
        assert kernel.as_double == pytest.approx(value)
    assert 0.044 * 7 < got.total("gpu.kernel.counter.time") < 0.05 * 7
    # The device was idle for most of the time, which lowers a rate but not a share of lookups.
    assert 0 < got.total("gpu.counter.value", name="sm_activity") < 0.7
    assert got.total("gpu.counter.value", name="l2_hit_rate") == pytest.approx(0.25, rel=0.1)
    assert got.total("otel_gpu.feature.status", feature="counters", status="on") == 1
    assert got.stdout == "1 1\n", "one pass, on the one device that was used"
    assert (got.stderr, got.dropped) == ("", {})


def test_an_estimated_hit_rate_is_never_below_zero(counted):
    got = counted(STARTED, """run(("chase", 0, 50, {"hit_rate": -0.1, "lts__t_sectors": 1e9}))""")
    assert got.one("chase")["gpu.counter.l2_hit_rate"] == 0


def test_nothing_is_guessed_for_short_or_overlapping_work(counted):
    got = counted(
        STARTED,
        """
        busy = lambda percent: {"sm__cycles_active": percent}
        with span("back to back"):
            run(("before", 0, 30, busy(100)), ("middle", 30, 50, busy(10)),
                ("short", 50, 53, busy(100)), ("after", 53, 80, busy(40)))
        with span("two streams"):
            run(("long", 0, 100, busy(30)), ("beside", 40, 60, busy(50)))
        start = time.time_ns()
        with span("one"):
            cuda.kernel("mine", start=start, duration=100_000_000)
        with span("another"):
            cuda.copy(8, start=start + 40_000_000)
        time.sleep(0.11)
    """,
        counters="sm_activity",
    )
    activity = {span.name: counters_of(span).get("sm_activity") for span in got.operations}
    assert {name: value for name, value in activity.items() if value is not None} == pytest.approx(
        {"before": 1, "middle": 0.1, "after": 0.4}
    )
    assert len(got.points("gpu.kernel.counter.value")) == 3
    assert counters_of(got.work("two streams"))["sm_activity"] == pytest.approx(0.4, abs=0.02)
    assert counters_of(got.work("one")) == counters_of(got.work("another")) == {}


def test_a_kernel_that_is_reported_much_later_still_counts_as_overlapping(counted):
    got = counted(
        STARTED,
        """
        with span("one"):
            cuda.kernel("slow", duration=900_000_000)
        with span("another"):
            run(("quick", 0, 50, {}))
        time.sleep(1)
    """,
    )
    assert counters_of(got.one("quick")) == counters_of(got.one("slow")) == {}


def test_bursts_of_fine_samples_measure_shorter_kernels(counted):
    got = counted(
        """
        load({"sm__cycles_active": 80}, 0, 2**63)
        start = time.time_ns()
        while not fake().fake_counter_turns():
            while start < time.time_ns() + 50_000_000:
                cuda.kernel("brief", start=start, duration=300_000)
                cuda.kernel("tiny", start=start + 300_000, duration=90_000)
                start += 400_000
            time.sleep(0.01)
    """,
        counters="sm_activity",
    )
    (point,) = got.points("gpu.kernel.counter.value")
    assert attributes(point.attributes)["gpu.kernel.name"] == "brief"
    assert point.as_double == pytest.approx(0.8)


def test_sets_that_do_not_fit_one_pass_take_turns(counted):
    names = "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed"
    got = counted(
        """
        load({"pipe_fma": 35, "sm__cycles_active": 80}, 0, 2**63)
        cuda.kernel("first")
        until(lambda: fake().fake_counter_turns() == 2)
        time.sleep(0.02)
        run(("second turn", 0, 50, {}))
    """,
        counters=f"default, {names}",
    )
    assert got.total("gpu.counter.value", name="sm_activity") == pytest.approx(0.8)
    assert got.total("gpu.counter.value", name=names) == pytest.approx(35)
    assert counters_of(got.one("second turn")) == pytest.approx({names: 35})


def test_names_as_people_type_them_and_names_that_are_wrong(counted):
    got = counted(
        STARTED,
        """run(("gemm", 0, 50, {"dram__bytes_read": 7, "l1tex__t_sectors": 9}))""",
        counters=' "DRAM__Bytes_Read"; sm_b.triagecompute.l1tex__t_sectors.sum dram__byts_read,'
        "ocupancy,lts__t_sector_hit_rate,",
    )
    assert counters_of(got.one("gemm")) == pytest.approx(
        {
            "dram__bytes_read.sum.per_second": 7,
            "SM_B.TriageCompute.l1tex__t_sectors.sum.per_second": 9,
        }
    )
    typo, neutral, two_passes = got.stderr.splitlines()
    assert "no counter dram__byts_read; the nearest are dram__bytes_read, " in typo
    assert "the nearest are occupancy, " in neutral
    assert "lts__t_sector_hit_rate cannot be sampled in one pass" in two_passes


def test_without_privilege_there_is_one_line_and_tracing_goes_on(counted):
    got = counted("""
        fake().fake_refuse_sampling(35)
        cuda.kernel("first"), cuda.kernel("second", device=1)
        until(lambda: fake().fake_sampled_devices() == 3)
        time.sleep(0.1)
        from otel_gpu.vendors import problems
        until(problems)
        print(problems()["OTEL_GPU_COUNTERS"].fix)
    """)
    assert got.stdout.startswith("run with CAP_SYS_ADMIN"), "as `otel-gpu doctor` reads it"
    (line,) = got.stderr.splitlines()
    assert "OTEL_GPU_COUNTERS" in line
    assert "NVreg_RestrictProfilingToAdminUsers=0" in line
    assert got.total("gpu.kernel.launches") == 2
    assert got.total("otel_gpu.feature.status", feature="counters", status="denied") == 1


def test_devices_that_start_together_all_reach_their_counters(counted):
    got = counted("""
        cuda.launch(cuda.operation("first"), cuda.operation("second", device=1))
        until(lambda: fake().fake_sampled_devices() == 3)
    """)
    assert got.total("otel_gpu.feature.status", feature="counters", status="unavailable") == 0
    assert "CUPTI_ERROR" not in got.stderr


def test_a_busy_device_gets_one_line_and_is_sampled_once_it_is_free(counted):
    got = counted("""
        fake().fake_refuse_sampling(26)
        cuda.kernel("first")
        until(fake().fake_sampled_devices)
        fake().fake_refuse_sampling(0)
        until(fake().fake_counter_turns)
        time.sleep(0.01)
        run(("gemm", 0, 50, {"sm__cycles_active": 50}))
    """)
    (line,) = got.stderr.splitlines()
    assert "dcgmi profile --pause" in line
    assert got.one("gemm")["gpu.counter.sm_activity"] == pytest.approx(0.5)


def test_a_pause_leaves_the_hardware_to_others(counted):
    got = counted(
        STARTED,
        """
        otel_gpu.pause()
        until(lambda: not fake().fake_sampling_taken())
        otel_gpu.resume()
        until(lambda: fake().fake_counter_turns() == 2)
        time.sleep(0.01)
        run(("gemm", 0, 50, {"sm__cycles_active": 50}))
        if os.fork() == 0:
            sys.exit()
        assert os.wait()[1] == 0
    """,
    )
    assert got.one("gemm")["gpu.counter.sm_activity"] == pytest.approx(0.5)


def test_lost_samples_are_counted_and_not_made_up(counted):
    got = counted(
        STARTED,
        """
        time.sleep(0.2)
        fake().fake_skip_samples(ctypes.c_uint64(400_000_000))
        run(("in the gap", 0, 50, {"sm__cycles_active": 50}))
        time.sleep(0.6)
    """,
    )
    assert counters_of(got.one("in the gap")) == {}
    assert got.dropped.keys() == {"sample_lost"}


def test_off_by_default(on_fake_cuda):
    got = on_fake_cuda(
        SAMPLING,
        """
        cuda.kernel("first")
        otel_gpu.flush()
        time.sleep(0.1)
        print(len([t for t in os.listdir("/proc/self/task")
                   if open(f"/proc/self/task/{t}/comm").read() == "otel-gpu-sample\\n"]))
    """,
    )
    assert got.stdout == "0\n"
    assert not got.points("otel_gpu.feature.status", feature="counters")


def list_counters(*words, **options):
    program = (
        "from support import fake_cuda; fake_cuda.cupti()\nfrom otel_gpu.cli.main import app; app()"
    )
    command = ["python", "-c", program, "counters", *words]
    return programs.run(command, LD_LIBRARY_PATH=str(DOUBLES), **options)


@pytest.mark.parametrize("chip", ["GH100", "GA100", "AD102", "GB100"])
def test_the_command_lists_the_default_set_and_then_the_vendors(chip):
    model, *rows = list_counters(FAKE_CUPTI_CHIP=chip).stdout.splitlines()
    names = [row.split()[0] for row in rows]
    defaults = [name for name in DEFAULTS if (chip, name) != ("GA100", "l2_hit_rate")]
    assert model.startswith("Fake H100 (GPU-a0")
    assert "GPU-a1" in model
    assert names[: len(defaults)] == defaults
    assert "dram__bytes_read" in names


def test_the_command_filters_by_words():
    _, *rows = list_counters("DRAM__", "written").stdout.splitlines()
    assert rows
    assert all("dram__" in row and "written" in row for row in rows)
    assert "mentions nonsense" in list_counters("nonsense", exit_code=1).stderr
