"""What Intel's PTI and we cost, over the fake driver. Needs scripts/install-intel and no GPU."""

import json
import subprocess

import harness

from support import level_zero as ze
from support import programs

# CPU time, since the fake GPU's waits sleep. The tracer thread's includes counting and encoding.
PROGRAM = """
import json, pathlib, time, otel_gpu
from ctypes import byref
from opentelemetry import trace
from support import level_zero as ze

def tracer_time():
    for thread in pathlib.Path("/proc/self/task").iterdir():
        if (thread / "comm").read_text() == "otel-gpu\\n":
            return int((thread / "schedstat").read_text().split()[0]) / 1e9
    return 0

def resident():
    return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * 4096

gpu, launch, grid = ze.Gpu(), ze.loader().zeCommandListAppendLaunchKernel, byref(ze.Triple(8, 1, 1))
name = "at::native::xpu::VectorizedElementwiseKernel<4, at::native::xpu::Functor%d<float>>"
kernels = [gpu.kernel(name % i, duration=10) for i in range(200)]
span = trace.get_tracer("benchmark").start_as_current_span

def measure(steps):
    before = time.thread_time(), tracer_time(), resident()
    for _ in range(steps):
        with span("step"):
            for _ in range(50):
                for kernel in kernels:
                    launch(gpu.stream.handle, kernel, grid, None, 0, None)
                gpu.stream.wait()
    otel_gpu.flush()
    after = time.thread_time(), tracer_time(), resident()
    return [(end - start) / (steps * 50 * len(kernels)) for start, end in zip(before, after)]

measure(10)
capturing = measure(50)
otel_gpu.pause()
measure(10)
print(json.dumps([capturing, measure(20)]))
"""


def measure(command: list[str], environ: dict[str, str]) -> list[list[float]]:
    output = subprocess.check_output([*command, "-c", PROGRAM], env={**environ, **ze.environ()})
    return json.loads(output)


def decoder_rate() -> float:
    build = programs.ROOT / "build/develop"
    programs.run(["cmake", "--build", build, "--target", "xpu_decoder"], timeout=600)
    return float(programs.run([build / "tests/doubles/xpu/xpu_decoder"], **ze.environ()).stdout)


if __name__ == "__main__":
    targets = harness.Targets()
    rate = decoder_rate()
    targets.check(rate >= 5e6, f"the decoder: {rate / 1e6:.1f} million records a second, target 5")
    with harness.exporting() as (receiver, environ):
        (plain, _, _), _ = measure(harness.PLAIN, environ)
        (launching, collecting, growth), (paused, _, _) = measure(harness.TRACED, environ)
    targets.check(
        receiver.data.total("gpu.kernel.launches") == 600_000 and not receiver.data.dropped,
        f"through PTI, every kernel counted, at {1e-6 / collecting:.1f} million for each second of "
        "the tracer thread, with counting and spans",
    )
    print(
        f"Added to a launch and its share of the wait: {(launching - plain) * 1e6:.1f} µs, "
        f"{(paused - plain) * 1e6:.1f} µs while paused. Memory: {growth:+.0f} bytes a launch."
    )
    targets.exit()
