"""What a collector in trouble adds to a step and to the exit, through the fake CUPTI."""

import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

import harness

from support import programs
from support.receiver import Answer, Receiver, refusing_endpoint

# The worst case: spans and metrics are waiting, and a kernel is still running.
PROGRAM = """
import os, signal, statistics, sys, time
from opentelemetry import trace
from support import fake_cuda as cuda

def job():
    cuda.init()
    steps = []
    for _ in range(300):
        started = time.perf_counter()
        with trace.get_tracer("benchmark").start_as_current_span("step"):
            cuda.kernels(100)
            time.sleep(0.004)
        steps.append(time.perf_counter() - started)
    cuda.kernel(duration=10**12)
    print(statistics.mean(steps), time.monotonic(), flush=True)

if sys.argv[1] != "child":
    job()
elif os.fork() == 0:
    job(), os._exit(0)
else:
    os.wait()
if sys.argv[1] == "SIGTERM":
    os.kill(os.getpid(), signal.SIGTERM), time.sleep(60)
if sys.argv[1] == "_exit":
    os._exit(0)
if sys.argv[1] == "exec":
    os.execlp("true", "true")
"""


@contextmanager
def collector(protocol: str, state: str) -> Iterator[dict[str, str]]:
    with Receiver(protocol) as receiver, refusing_endpoint() as refusing:
        if state == "stalled":
            receiver.answer = lambda *_: receiver.closed.wait() and Answer(503)
        elif state.startswith("slow"):
            receiver.answer = lambda *_: time.sleep(0.9) or Answer()
        elif state.isdecimal():
            receiver.answer = lambda *_: Answer(int(state), retry_after=1)
        endpoint = refusing if state == "absent" else receiver.endpoint
        environ = {**receiver.environ, "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint}
        if state.endswith("no span limit"):
            environ["OTEL_GPU_MAX_SPANS_PER_TRACE"] = "0"
        yield programs.environment(**environ)


def measure(command: list[str], environ: dict[str, str], ending: str) -> tuple[float, float]:
    """A step's mean time, and the time from the program's last line to the process's end."""
    process = subprocess.run([*command, "-c", PROGRAM, ending], env=environ, capture_output=True)
    ended = time.monotonic()
    expected = -signal.SIGTERM if ending == "SIGTERM" else 0
    if process.returncode != expected or b"tracing is off" in process.stderr:
        raise RuntimeError(process.stderr.decode())
    step, last_line = map(float, process.stdout.split())
    return step, ended - last_line


def compare(targets: harness.Targets, protocol: str, ending: str, states: list[str]) -> None:
    _, untraced = measure(["python"], programs.environment(), ending)
    steps = {}
    for state in "healthy", *states:
        with collector(protocol, state) as environ:
            steps[state], took = measure(harness.TRACED, environ, ending)
        targets.check(
            took - untraced <= 2,
            f"{protocol}, {state}, {ending}: exit {took - untraced:.2f} s longer, target 2; "
            f"step {steps[state] / steps['healthy'] - 1:+.1%} against a healthy collector",
        )


if __name__ == "__main__":
    targets = harness.Targets()
    for protocol in "grpc", "http/protobuf":
        states = ["absent", "stalled", "503", "429", "slow", "slow, no span limit"]
        compare(targets, protocol, "return", states)
    for ending in "SIGTERM", "child", "_exit", "exec":
        compare(targets, "grpc", ending, ["stalled"])
    targets.exit()
