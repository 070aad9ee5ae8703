"""Makes recordings with the real tracer over the fake CUDA, and reads their reports."""

import atexit
import json
import struct
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from doubles import nvml
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from typer.testing import CliRunner

from otel_gpu.cli.main import app as otel_gpu_command
from otel_gpu.recording.loader import load
from otel_gpu.recording.reader import messages
from otel_gpu.report.contents import Report
from support import programs

HOSTILE = [
    "<img src=x onerror=alert(1)></script>",
    '=HYPERLINK("x")',
    "[bold red]:smile: {{ 7 * 7 }} %{x}",
    "\x1b[2Jgemm",
]

# The device has a clock of its own, ahead of the host's, so that a loaded machine changes nothing.
_PRELUDE = """
    import otel_gpu
    from support import fake_cuda as cuda, fake_nccl
    cuda.init()
    clock = time.time_ns() + 20 * 10**9
    def on_device(microseconds):
        global clock
        start, clock = clock, clock + round(microseconds * 1000)
        return {"start": start, "end": clock}
    idle = on_device
    def kernel(microseconds, name="kernel", **fields):
        cuda.kernel(name, **on_device(microseconds), **fields)
    def copy(microseconds, size, *direction, **fields):
        cuda.copy(size, *direction, **on_device(microseconds), **fields)
"""

_RANK = f"""
    rank = int(os.environ["RANK"])
    world = fake_nccl.Communicator(rank=rank, ranks=2)
    kernel(3, "warm_up"), otel_gpu.flush(), time.sleep(1.1)  # For two readings of its energy.
    for step in range(20):
        with span("step", attributes={{"number": step, "odd": [True], "é": "\\\\"}}):
            with span("load"):
                copy(400, 4_000_000, stream=9)
            with span("forward"):
                for n in range(1, 6):
                    kernel(100 * n, "gemm", blocks=1024)
            with span("reduce"):
                times = on_device(100 if rank else 900)
                world.call(count=1_000_000, stream=11, **times)
                cuda.kernel("relu", start=times["start"], duration=50_000, blocks=1024)
            cuda.synchronize()
    with span({HOSTILE[0]!r}):
        for name in {HOSTILE!r}:
            kernel(1, name)
    for name in {HOSTILE[1:]!r}:
        with span(name):
            kernel(1, "warm_up")
"""


def record(folder, source, exit_code=0, **variables):
    """Adds one process to the recording in `folder`."""
    server = _fork_server()
    with TemporaryDirectory() as scratch:
        app = programs.write_program(scratch, _PRELUDE, source)
        variables |= {"OTEL_GPU": "true", "OTEL_GPU_OUTPUT": str(folder)}
        print(json.dumps([str(app), variables]), file=server.stdin, flush=True)
        assert int(server.stdout.readline()) == exit_code


def record_under_launcher(folder, source, **options):
    """Slower than `record`, but it returns the output, and the loader's variables take effect."""
    with TemporaryDirectory() as scratch:
        app = programs.write_program(scratch, _PRELUDE, source)
        command = [programs.LAUNCHER, "--gpu", "python", app]
        return programs.run(command, OTEL_GPU_OUTPUT=str(folder), **options)


@cache
def _fork_server():
    # The launcher sets these when it only records, so that no server is tried.
    no_exporters = {f"OTEL_{signal}_EXPORTER": "none" for signal in ("TRACES", "METRICS", "LOGS")}
    server = subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("fork_server.py")],
        env=programs.environment(**no_exporters),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(server.communicate)  # It ends when its input does.
    return server


def record_ranks(folder, source):
    for rank in "01":
        record(folder, source, RANK=rank, WORLD_SIZE="2")


def record_job(folder):
    job = {"WORLD_SIZE": "2", "OTEL_SERVICE_NAME": HOSTILE[0], **nvml.environ(folder.parent)}
    with ThreadPoolExecutor() as pool:  # The ranks share a card, so they must run together.
        list(pool.map(lambda rank: record_under_launcher(folder, _RANK, RANK=rank, **job), "01"))
    return folder


def record_with_counters(folder):
    names = "copy", "gemm", "chase", "no_dram", "no_tensor", "only_stalls"
    record_ranks(folder, f"for name in {names} * 10: kernel(1000, name)\nkernel(5, 'cold')")
    for rank, process in enumerate(load(folder).processes):
        request = ExportMetricsServiceRequest.FromString(
            next(messages(path := process.files.path("metrics"))).body
        )
        metrics = request.resource_metrics[0].scope_metrics[0].metrics
        del metrics[:]
        kinds = "counter.value", "counter.time", "stall.samples", "stall.line.samples"
        values, times, stalls, lines = (metrics.add(name=f"gpu.kernel.{kind}") for kind in kinds)
        for kernel, counters in {
            "copy": {"dram_utilization": (0.5, 0.9)[rank], "issue_activity": 0.1},
            "gemm": {"dram_utilization": 0.65, "issue_activity": 0.2, "tensor_activity": 0.9},
            "chase": {
                "dram_utilization": 0.01,
                "issue_activity": 0.02,
                "tensor_activity": 0,
                "occupancy": 0.03,
            },
            "no_tensor": {"dram_utilization": 0.19, "issue_activity": 0.16},
            "no_dram": {"issue_activity": 0.1},
            "cold": {"dram_utilization": 0.9},
        }.items():
            for counter, value in counters.items():
                _add_point(values, value, kernel, {"gpu.counter.name": counter})
                _add_point(times, (1e-3, 3e-3)[rank], kernel, {"gpu.counter.name": counter})
        for category, reason, samples in (
            ("memory", "long_scoreboard", 800),
            ("memory", "lg_throttle", 100),
            ("none", "selected", 100),
        ):
            for kernel in "chase", "only_stalls":
                _add_point(
                    stalls,
                    samples,
                    kernel,
                    {"gpu.stall.category": category, "gpu.stall.reason": reason},
                )
        line = {"code.file.path": "<chase>.cu", "code.line.number": "12"}
        _add_point(lines, 700, "chase", {"gpu.stall.category": "memory", **line})
        append(path, request)
    return folder


def _add_point(metric, value, kernel, labels):
    point = metric.gauge.data_points.add(as_double=value)
    for key, text in {"hw.id": nvml.FIRST, "gpu.kernel.name": kernel, **labels}.items():
        point.attributes.add(key=key).value.string_value = text


def run_command(*arguments, exit_code=0):
    """Runs `otel-gpu` in this process, and returns its `stdout` and `stderr`."""
    # A user would see numpy's warnings on stderr, but here pytest would take them.
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        result = CliRunner().invoke(
            otel_gpu_command, list(map(str, arguments)), catch_exceptions=False
        )
    assert result.exit_code == exit_code, result.stderr
    return result


def report_of(folder, **choice):
    return Report.of(load(folder, **choice))


def tables(folder, **choice):
    """As --json gives them, without starting the command."""
    return {table.key: table.records() for table in report_of(folder, **choice).data()}


def by(key, rows):
    return {row[key]: row for row in rows}


def append(path, request):
    body = request.SerializeToString()
    with path.open("ab") as file:
        file.write(struct.pack(">I", len(body)) + body)
