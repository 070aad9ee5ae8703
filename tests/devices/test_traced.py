"""Telemetry in a traced process, from the fake NVML under the real pynvml."""

import time

import pytest
from devices.helpers import latest, metrics_of, values
from doubles import nvml

from support.otlp import Data, attributes

GIB = 1 << 30
PRELUDE = "import otel_gpu\nfrom doubles import nvml\n"


@pytest.fixture
def on_nvml(on_fake_cuda, tmp_path):
    def run(source, state=None, **variables):
        return on_fake_cuda(PRELUDE, source, **nvml.environ(tmp_path, **state or {}), **variables)

    return run


def devices(got, metric="hw.power"):
    return {attributes(point.attributes)["hw.id"] for point in got.points(metric)}


def test_every_reading_arrives_in_its_unit(on_nvml):
    got = on_nvml("cuda.kernel()")
    found = latest(got, nvml.FIRST)
    assert 0 <= found.pop("hw.energy") < 350 * 60
    assert found == {
        "hw.gpu.utilization general": 0.87,
        "hw.gpu.utilization decoder": 0.05,
        "hw.gpu.memory.usage": 20 * GIB,
        "hw.gpu.memory.limit": 80 * GIB,
        "hw.gpu.memory.utilization": 0.25,
        "hw.gpu.process.memory.usage": GIB / 2,
        "hw.power": 350.5,
        "hw.power.limit": 700,
        "hw.temperature gpu": 61,
        "hw.temperature memory": 70,
        "hw.gpu.clock.frequency compute": 1.98e9,
        "hw.gpu.clock.frequency memory": 2.619e9,
        "hw.gpu.throttled power": 0,
        "hw.gpu.throttled thermal": 0,
        "hw.gpu.throttled hardware": 0,
        "hw.gpu.throttled configuration": 0,
        "hw.status ok": 1,
        "hw.status degraded": 0,
        "hw.status failed": 0,
        "hw.errors corrected": 0,
        "hw.errors uncorrected": 0,
        "hw.gpu.io nvlink transmit": 0,
        "hw.gpu.io nvlink receive": 0,
        "hw.gpu.io.rate pcie transmit": 1000 * 1024,
        "hw.gpu.io.rate pcie receive": 3000 * 1024,
    }
    assert (got.stdout, got.stderr) == ("", "")


def test_only_the_device_in_use_is_reported_and_what_it_lacks_is_absent(on_nvml):
    got = on_nvml("cuda.kernel(device=1)", RANK="3", WORLD_SIZE="4")
    (power,) = got.points("hw.power")
    assert attributes(power.attributes) == {
        "hw.id": nvml.SECOND,
        "hw.name": "Fake H100",
        "hw.vendor": "NVIDIA",
        "hw.type": "gpu",
        "gpu.rank": 3,
    }
    lacking = ("hw.errors", "hw.gpu.io ", "hw.gpu.process", "hw.temperature memory")
    assert not [name for name in latest(got, nvml.SECOND) if name.startswith(lacking)]
    assert latest(got, nvml.SECOND)["hw.status ok"] == 1  # It is idle, which is no throttling.


def test_no_binding_is_imported_before_a_device_is_used(on_nvml):
    got = on_nvml("""
        bindings = {"pynvml", "amdsmi", "pyzes", "typer"}
        otel_gpu.flush()
        print(sorted(bindings & set(sys.modules)))
        cuda.kernel()
        otel_gpu.flush()
        print(sorted(bindings & set(sys.modules)))
    """)
    assert got.stdout == "[]\n['pynvml']\n"


@pytest.mark.parametrize("temporality", ["cumulative", "delta"])
def test_counters_count_from_the_first_reading_and_across_a_reset(on_nvml, temporality):
    began = time.time_ns()
    got = on_nvml(
        """
        cuda.kernel()
        otel_gpu.flush()
        nvml.steer(corrected=43, nvlink=1005)
        time.sleep(0.6)
        otel_gpu.flush()
        nvml.steer(corrected=2, nvlink=1005)
        """,
        {"corrected": 40, "nvlink": 1000},
        OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=temporality,
    )

    def total(name, **labels):
        points = [point for _, point in got.history(name, **labels)]
        assert all(began < p.start_time_unix_nano <= p.time_unix_nano for p in points)
        counted = points if temporality == "delta" else points[-1:]
        seconds = sum(p.time_unix_nano - p.start_time_unix_nano for p in counted) / 1e9
        return sum(point.as_double for point in counted), seconds

    assert total("hw.errors", type="corrected")[0] == 3 + 2
    assert total("hw.gpu.io", direction="receive")[0] == 10 * 1024
    joules, seconds = total("hw.energy")
    assert seconds > 0.5
    assert joules / seconds == pytest.approx(350, rel=0.2)


def test_energy_counts_from_first_use_and_not_from_the_first_collection(on_nvml):
    got = on_nvml("""
        cuda.kernel()
        while "pynvml" not in sys.modules:
            time.sleep(0.02)
        time.sleep(1.5)
    """)
    assert len(got.history("hw.energy")) == 1
    assert got.total("hw.energy") > 100


@pytest.mark.parametrize(
    ("state", "active"),
    [
        ({"throttle": 4}, {"hw.gpu.throttled power", "hw.status ok"}),
        ({"throttle": 64}, {"hw.gpu.throttled thermal", "hw.status degraded"}),
        ({"throttle": 128}, {"hw.gpu.throttled hardware", "hw.status degraded"}),
        ({"lost": 1}, {"hw.status failed"}),
    ],
)
def test_status(on_nvml, state, active):
    found = latest(on_nvml("cuda.kernel()", state), nvml.FIRST)
    flags = ("hw.status", "hw.gpu.throttled")
    assert {name for name, value in found.items() if name.startswith(flags) and value} == active


def test_a_device_that_hangs_stops_nothing_else(on_nvml):
    got = on_nvml(
        """
        cuda.kernel()
        cuda.kernel(device=1)
        otel_gpu.flush()
        began = time.monotonic()
        for _ in range(5):
            otel_gpu.flush()
        print(time.monotonic() - began)
        """,
        {"hang": 1},
    )
    assert float(got.stdout) < 3
    assert got.total("gpu.kernel.launches") == 2
    assert devices(got) == {nvml.SECOND}
    assert got.stderr.count("\n") == got.stderr.count(f"{nvml.FIRST} does not answer") == 1


def test_a_driver_that_refuses_costs_only_the_telemetry(on_nvml):
    got = on_nvml("cuda.kernel()", {"init": 9})
    assert (got.total("gpu.kernel.launches"), devices(got), got.stderr) == (1, set(), "")


def test_no_thread_of_ours_starts_at_exit(on_nvml):
    got = on_nvml("""
        import threading
        from otel_gpu import threads
        start = threads.Thread.start
        def spy(thread):
            if not threading.main_thread().is_alive():
                print(thread.name)
            start(thread)
        threads.Thread.start = spy
        cuda.kernel()
        cuda.kernel(device=1)
    """)
    assert devices(got) == {nvml.FIRST, nvml.SECOND}
    assert "otel-gpu-devices" not in got.stdout


def test_a_forked_child_does_not_report_its_parents_device(on_nvml, tmp_path):
    got = on_nvml(
        """
        cuda.kernel()
        otel_gpu.flush()
        if os.fork() == 0:
            sys.exit()
        assert os.wait()[1] == 0
        print(os.getpid())
        """,
        OTEL_GPU_OUTPUT=str(tmp_path / "recording"),
        OTEL_TRACES_EXPORTER="none",
        OTEL_METRICS_EXPORTER="none",
    )
    recorded = Data.from_recording(tmp_path / "recording")
    assert {process for process, _ in recorded.history("hw.power")} == {int(got.stdout)}
    assert values(metrics_of(*recorded.metrics), nvml.FIRST)["hw.power"] == 350.5


def test_an_sdk_exporter_gets_it_too(on_nvml):
    got = on_nvml("cuda.kernel()", OTEL_METRICS_EXPORTER="console")
    assert '"name": "hw.power"' in got.stdout
    assert '"value": 350.5' in got.stdout


def test_a_mig_instance_has_its_memory_and_its_card_has_the_rest(on_nvml):
    got = on_nvml(
        """
        from otel_gpu.devices.telemetry import Telemetry
        from devices.helpers import values
        telemetry = Telemetry(max_age=0)
        telemetry.watch(nvml.INSTANCES[:1])
        metrics = list(telemetry.read())
        print([sorted(values(metrics, device)) for device in nvml.INSTANCES])
        print(values(metrics, nvml.SECOND)["hw.power"], values(metrics, nvml.FIRST))
        """,
        {"mig": 1},
    )
    memory = [f"hw.gpu.memory.{part}" for part in ("limit", "usage", "utilization")]
    assert got.stdout.splitlines() == [
        str([[*memory, "hw.gpu.process.memory.usage"], []]),
        "350.5 {}",
    ]
