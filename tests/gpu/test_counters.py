"""Counters and stalls on kernels whose answer is known, and against Nsight Compute."""

import csv
import json
import shutil
import statistics
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import programs
from support.otlp import Data, attributes

pytestmark = pytest.mark.alone

PROGRAM = Path(__file__).with_name("known_kernels.py")
COPIED_BYTES = 2**31
CHASE_LINES = (8, 9)
OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
NSIGHT = {
    "sm_activity": "sm__cycles_active" + OF_PEAK,
    "occupancy": "sm__warps_active" + OF_PEAK,
    "tensor_activity": "sm__pipe_tensor_cycles_active" + OF_PEAK,
    "issue_activity": "sm__inst_executed" + OF_PEAK,
    "dram_utilization": "dram__bytes" + OF_PEAK,
    "l2_hit_rate": "lts__t_sector_hit_rate.pct",
}


def role(kernel):
    known = {"large_copy": "copy", "pointer_chase": "chase"}
    return known.get(kernel, "product" if "nvjet" in kernel or "gemm" in kernel else None)


def record(tmp_path_factory, seconds, *flags):
    pytest.importorskip("cupy")
    folder = tmp_path_factory.mktemp("recording")
    launcher = [programs.LAUNCHER, "--gpu", "--gpu_output", folder, *flags]
    process = programs.run([*launcher, "python", PROGRAM, seconds], timeout=40)
    print(process.stderr[-1500:])
    if "CAP_SYS_ADMIN" in process.stderr:
        pytest.skip("needs the privilege to read counters")
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return record(tmp_path_factory, 5.5, "--gpu_counters", "default")


@pytest.fixture(scope="module")
def got(folder):
    return Data.from_recording(folder)


def by_kernel(got, metric, key):
    values = defaultdict(dict)  # So that a missing counter does not read as zero.
    for point in got.points(metric):
        labels = attributes(point.attributes)
        row = values[role(labels["gpu.kernel.name"])]
        row[labels[key]] = row.get(labels[key], 0) + (point.as_int or point.as_double)
    print(metric, *(f"\n  {kernel}: {row}" for kernel, row in values.items() if kernel))
    return values


@pytest.fixture(scope="module")
def means(got):
    print("dropped", got.dropped)
    return by_kernel(got, "gpu.kernel.counter.value", "gpu.counter.name")


@pytest.mark.parametrize("what", ["kernels, in bursts", "gpu.work, at the steady pace"])
def test_a_large_copy_has_a_bandwidth_of_its_bytes_over_its_time(got, means, what):
    works = [got.children(span)[0] for span in got.named("copies")]
    spans = works if what.startswith("gpu.work") else got.named("large_copy")
    ratios = [
        bandwidth
        * (span.end - span.start)
        / 1e9
        / (2 * COPIED_BYTES * span.attributes.get("gpu.kernel.count", 1))
        for span in spans
        if (bandwidth := span.attributes.get("gpu.counter.dram_bandwidth"))
    ]
    print(f"{len(ratios)} of {len(spans)} were measured")
    print("over bytes/time:", min(ratios), statistics.median(ratios), max(ratios))
    assert ratios == pytest.approx([1] * len(ratios), abs=0.1)


def test_the_report_gives_each_its_verdict(folder):
    rows = json.loads(programs.run(["otel-gpu", "report", folder, "--json"]).stdout)["verdicts"]
    print(*rows, sep="\n")
    assert {role(row["kernel"]): row["verdict"] for row in rows if role(row["kernel"])} == {
        "copy": "memory-bound",
        "product": "compute-bound",
        "chase": "latency-bound",
    }


def test_a_large_product_keeps_the_tensor_cores_busy(means):
    assert means["product"]["tensor_activity"] > 0.7
    assert means["product"]["dram_utilization"] < 0.5


def test_a_pointer_chase_stalls_on_memory_at_its_load(tmp_path_factory):
    got = Data.from_recording(record(tmp_path_factory, 2, "--gpu_stalls", "true"))
    print("dropped", got.dropped)
    by_kernel(got, "gpu.kernel.stall.samples", "gpu.stall.reason")
    stalls = by_kernel(got, "gpu.kernel.stall.samples", "gpu.stall.category")["chase"]
    lines = by_kernel(got, "gpu.kernel.stall.line.samples", "code.line.number")["chase"]
    assert stalls["memory"] > 0.9 * sum(stalls.values()) > 0
    assert max(lines, key=lines.get) in CHASE_LINES


@pytest.fixture(scope="module")
def nsight(means):
    """Ours and Nsight Compute's, for each kernel and counter."""
    if not shutil.which("ncu"):
        pytest.skip("needs Nsight Compute")
    options = [
        "--clock-control",
        "none",
        "--cache-control",
        "none",
        "--profile-from-start",
        "off",
        "--csv",
    ]
    metrics = ",".join(NSIGHT.values())
    output = programs.run(["ncu", *options, "--metrics", metrics, "python", PROGRAM, 0]).stdout
    theirs = {
        (role(row["Kernel Name"]), row["Metric Name"]): float(row["Metric Value"]) / 100
        for row in csv.DictReader(line for line in output.splitlines() if line.startswith('"'))
    }
    pairs = {
        (kernel, name): (means[kernel][name], theirs[kernel, metric])
        for kernel in ("copy", "product", "chase")
        for name, metric in NSIGHT.items()
    }
    print(*(f"{key}: {ours:.3f}, Nsight {its:.3f}\n" for key, (ours, its) in pairs.items()))
    return pairs


@pytest.mark.parametrize("name", NSIGHT)
@pytest.mark.parametrize("kernel", ["copy", "product", "chase"])
def test_nsight_compute_agrees(request, nsight, kernel, name):
    ours, its = nsight[kernel, name]
    if (kernel, name) == ("chase", "l2_hit_rate"):
        assert ours == pytest.approx(its, abs=0.15)  # Even the known miss must not grow.
        request.applymarker(pytest.mark.xfail(reason="NVIDIA's one-pass estimate reads low here"))
    assert ours == pytest.approx(its, abs=0.05)


@pytest.mark.parametrize(
    ("setting", "metric", "series", "seconds"),
    [
        ({"OTEL_GPU_COUNTERS": "default,sm__pipe_fma_cycles_active"}, "gpu.counter.value", 8, 6),
        ({"OTEL_GPU_STALLS": "true"}, "gpu.kernel.stall.samples", 1, 1),
    ],
    ids=["two passes of counters", "stalls"],
)
def test_sampling_neither_serialises_kernels_nor_breaks_graph_capture(
    traced, setting, metric, series, seconds
):
    got = traced(
        """
        import torch
        streams = torch.cuda.Stream(), torch.cuda.Stream()
        x = torch.zeros(8, device="cuda")
        deadline, replays = time.monotonic() + float(sys.argv[1]), 0
        while time.monotonic() < deadline:
            with span("pair"):
                for stream in streams:
                    with torch.cuda.stream(stream):
                        torch.cuda._sleep(10_000_000)
                torch.cuda.synchronize()
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.stream(streams[0]):
                graph.capture_begin()
                x.add_(1)
                time.sleep(0.02)
                graph.capture_end()
            graph.replay()
            torch.cuda.synchronize()
            replays += 1
        assert x[0] == replays
    """,
        arguments=[seconds],
        timeout=30,
        **setting,
    )
    works = [got.children(pair)[0] for pair in got.named("pair")][1:]
    overlaps = sorted(work["gpu.operation.time"] / work["gpu.busy.time"] for work in works)
    print(len(works), overlaps[:8], got.dropped, got.stderr)
    assert len(got.points(metric)) >= series
    assert overlaps[len(overlaps) // 25] > 1.5
    assert not got.points("gpu.kernel.counter.value"), "no kernel was long enough and alone"


BUSY = """
    import cupy, select
    x = cupy.zeros(2**26)
    def work(seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            before = float(x[0])
            assert float(cupy.add(x, 1, out=x)[0]) == before + 1
    work(1.5)
    print(flush=True)
    while sys.argv[1:] and not select.select([sys.stdin], [], [], 0)[0]:
        work(0.1)
"""


@pytest.mark.parametrize("feature", ["OTEL_GPU_COUNTERS", "OTEL_GPU_STALLS"])
def test_a_second_process_finds_the_device_busy_and_runs_on(traced, tmp_path_factory, feature):
    pytest.importorskip("cupy")
    folder = tmp_path_factory.mktemp("holder")
    app = programs.write_program(folder, BUSY)
    with subprocess.Popen(
        [programs.LAUNCHER, "--gpu", "--gpu_output", folder, "python", app, "hold"],
        env=programs.environment(OTEL_GPU_STALLS="true"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        holder.stdout.readline()
        got = traced(BUSY, timeout=20, **{feature: "true"})
        holder.communicate(timeout=20)
    print(got.stderr, got.total("gpu.kernel.stall.samples"), len(got.points("gpu.counter.value")))
    assert holder.returncode == 0
    assert got.total("gpu.kernel.launches") > 0
    (line,) = got.stderr.splitlines()
    assert "another profiler or process" in line


def test_of_ranks_that_start_together_on_one_gpu_one_is_sampled(tmp_path):
    pytest.importorskip("cupy")
    # Each has its context well before either launches.
    idle = "import cupy; cupy.cuda.runtime.free(0); time.sleep(1.5)"
    app = programs.write_program(tmp_path, idle, BUSY)
    command = [programs.LAUNCHER, "--gpu", "--gpu_output", tmp_path, "python", app]
    with ThreadPoolExecutor() as pool:
        ranks = [
            pool.submit(programs.run, command, timeout=25, OTEL_GPU_STALLS="true") for _ in range(2)
        ]
    assert sorted("another profiler" in rank.result().stderr for rank in ranks) == [False, True]
    assert Data.from_recording(tmp_path).total("gpu.kernel.stall.samples") > 0
