"""Time added to one OpenCL enqueue (PoCL) and to one NCCL call (the doubles). Needs no GPU."""

import statistics
import subprocess

import harness

BEST = """
import timeit
with span("step"):
    print(min(timeit.repeat(call, setup=settle, number=200, repeat=150)) / 200 * 1e9)
"""
PRELUDE = """
import time
from opentelemetry import trace
span = trace.get_tracer("benchmark").start_as_current_span
"""
# The commands wait behind a user event, so that the driver's threads stay out of the timing.
OPENCL = """
import pyopencl as cl, opencl_demo
program = opencl_demo.build("__kernel void idle() {}")
context = program.get_info(cl.program_info.CONTEXT)
queue, kernel, gates = cl.CommandQueue(context), cl.Kernel(program, "idle"), []
call = lambda: cl.enqueue_nd_range_kernel(queue, kernel, (1,), None)
def settle():
    while gates:
        gates.pop().set_status(cl.command_execution_status.COMPLETE)
    queue.finish()
    gates.append(cl.UserEvent(context))
    cl.enqueue_barrier(queue, wait_for=gates)
import atexit
atexit.register(lambda: gates.pop().set_status(cl.command_execution_status.COMPLETE))
"""
NCCL = """
import ctypes
from support import fake_cuda as cuda, fake_nccl as nccl
cuda.init()
world = nccl.Communicator()
arguments = (
    world._self, ctypes.byref(nccl.Call(b"AllReduce", 2, b"ncclFloat32")),
    *nccl.as_arguments([world.plan("AllReduce")]),
)
call, settle = lambda: world._nccl.fake_nccl_call(*arguments), lambda: time.sleep(0.002)
"""


def nanoseconds(launcher: list[str], program: str, environ: dict[str, str]) -> float:
    command = [*launcher, "-c", PRELUDE + program + BEST]
    return statistics.median(float(subprocess.check_output(command, env=environ)) for _ in range(5))


def main() -> None:
    targets = harness.Targets()
    with harness.exporting() as (_, environ):
        plain, traced = (
            nanoseconds(launcher, OPENCL, environ) for launcher in (harness.PLAIN, harness.TRACED)
        )
        print(f"OpenCL enqueue: {plain:.0f} ns untraced, {traced:.0f} ns traced")
        kernel = nanoseconds(harness.TRACED, NCCL, {**environ, "NCCL_PROFILER_PLUGIN": "none"})
        targets.at_most(
            nanoseconds(harness.TRACED, NCCL, environ) - kernel,
            1000,
            "ns for NCCL beyond a kernel's",
        )
    targets.exit()


if __name__ == "__main__":
    main()
