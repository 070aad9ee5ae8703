"""Time and memory of `otel-gpu report` on a million spans, and on `--times` as many.

The real tracer writes each recording, through the fake CUPTI. The times are CPU times.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import harness
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_gpu.recording.reader import messages
from support import programs

COMMAND = Path(programs.LAUNCHER).with_name("otel-gpu")
SPANS = 1_000_000
SECONDS, MEGABYTES = 10, 500

# With names as long as PyTorch's.
PROGRAM = """
import sys, otel_gpu
from opentelemetry import trace
from support import fake_cuda as cuda
cuda.init()
span = trace.get_tracer("benchmark").start_as_current_span
names = [f"void kernel_{n}<{'at::native::Functor<float>, ' * 8}4>(int)" for n in range(200)]
kernels = [cuda.operation(name) for name in names]
requests, each = map(int, sys.argv[1:])
for request in range(requests):
    with span("request"), span("model"):
        cuda.launch_many(each, *kernels[request % 200 if each == 1 else 0 :][:each])
    if (request + 1) * (each + 3) % 1000 < each + 3:
        otel_gpu.flush(), trace.get_tracer_provider().force_flush()
"""
# Kernels for each request, which has two spans and a gpu.work as well.
SHAPES = {"1,000 kernels a request": 997, "one kernel a request": 1}


def record(folder: Path, kernels: int) -> None:
    command = [*harness.TRACED, "-c", PROGRAM, SPANS // (kernels + 3), kernels]
    no_limits = {"OTEL_GPU_MAX_SPANS_PER_TRACE": "0", "OTEL_GPU_OUTPUT_LIMIT": "0"}
    programs.run(command, timeout=3600, OTEL_GPU_OUTPUT=str(folder), **no_limits)


def count_spans(folder: Path) -> int:
    (path,) = folder.glob("*.traces.otlp")
    requests = (ExportTraceServiceRequest.FromString(message.body) for message in messages(path))
    return sum(
        len(scope.spans) for each in requests for scope in each.resource_spans[0].scope_spans
    )


def measure(folder: Path, *flags: object) -> tuple[float, float]:
    """Seconds, and megabytes at the peak."""
    command = list(map(str, [COMMAND, "report", folder, *flags]))
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(process.communicate()[1].decode())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def run(targets: harness.Targets, scratch: Path, kernels: int, times: int) -> None:
    record(folder := scratch / "recording", kernels)
    spans, size = count_spans(folder), sum(path.stat().st_size for path in folder.iterdir())
    targets.check(spans >= SPANS, f"{spans:,} spans in {size / 1e6:,.0f} MB")
    took = {}
    for name, flags in {
        "report": [],
        "report --html": ["--html", scratch / "page.html"],
        "report --perfetto": ["--perfetto", scratch / "trace.json"],
    }.items():
        took[name], megabytes = measure(folder, *flags)
        targets.at_most(took[name], SECONDS, f"s for {name}")
        targets.at_most(megabytes, MEGABYTES, f"MB for {name}")
    if times > 1:
        for _ in range(times - 1):  # Other processes, since copies of one would count once.
            record(folder, kernels)
        seconds, megabytes = measure(folder)
        what = f"times as long for {times} times as many ({seconds:.1f} s, {megabytes:,.0f} MB)"
        targets.at_most(seconds / took["report"], times, what)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=10)
    arguments = parser.parse_args()
    targets = harness.Targets()
    for shape, kernels in SHAPES.items():
        print(shape)
        with tempfile.TemporaryDirectory() as scratch:
            run(targets, Path(scratch), kernels, arguments.times)
    targets.exit()
