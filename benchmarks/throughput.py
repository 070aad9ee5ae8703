"""Operations counted and spans delivered each second, on the fake CUDA and ROCm. Needs no GPU."""

import subprocess

import harness
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.fake_rocm import ENVIRON as ROCM

PRELUDE = """
import os, time, otel_gpu
from opentelemetry import trace
from support import fake_cuda as cuda, fake_rocm as rocm
tracer = trace.get_tracer("benchmark")
symbol = "_ZN2at6native29vectorized_elementwise_kernel"
symbol += "ILi4ENS0_9Op%05dOpIfEESt5arrayIPcLm1EEEEviT0_T1_"
"""

# Each defines launch(), for 10,000 kernels that take the names from `first` on in turn.
VENDORS = {
    "CUDA": """
cuda.init()
operations = (cuda.Operation * len(names))(*map(cuda.operation, names))
def launch(first):
    cuda.cupti().fake_launch_many(
        ctypes.byref(operations, first * ctypes.sizeof(cuda.Operation)),
        ctypes.c_size_t(min(len(names) - first, 10_000)),
        ctypes.c_size_t(10_000),
    )
""",
    "ROCm": """
rocm.init()
records = {
    first: b"".join(map(rocm.record, names[first : first + 10_000]))
    for first in range(0, len(names), 10_000)
}
def launch(first):
    rocm.launch_many(records[first], 10_000)
""",
}

# All of the process's CPU time counts: the launch callbacks, the fake itself, and exporting. The
# second figure is for the tracer thread alone, which decodes and counts.
COUNT = """
import ctypes
from pathlib import Path
names = [symbol % i for i in range({names})]
{vendor}
started = time.process_time()
for step in range({operations} // 10_000):
    with tracer.start_as_current_span("step"):
        launch(step * 10_000 % len(names))
    busy = True
    while busy:  # No GPU launches this fast, and the tracer thread needs the same core.
        before = time.process_time()
        time.sleep(0.001)
        busy = time.process_time() - before > 0.0003
assert otel_gpu.flush()
print({operations} / (time.process_time() - started))
for thread in Path("/proc/self/task").iterdir():
    if (thread / "comm").read_text() == "otel-gpu\\n":
        print({operations} / int((thread / "schedstat").read_text().split()[0]) * 1e9)
"""

OUR_SPANS = """
cuda.init()
started = time.perf_counter()
for _ in range({spans} // 10_000):
    with tracer.start_as_current_span("step"):
        cuda.kernels(10_000, [symbol % 0])
    time.sleep(0.002)
assert otel_gpu.flush(60)
print({spans} / (time.perf_counter() - started))
"""

STOCK_SPANS = """
started = time.perf_counter()
with tracer.start_as_current_span("step"):
    for _ in range({spans}):
        tracer.start_span({name!r}, attributes={attributes!r}).end()
assert trace.get_tracer_provider().force_flush()
print({spans} / (time.perf_counter() - started))
"""


def rates(
    command: list[str], program: str, environ: dict[str, str], **variables: str
) -> list[float]:
    output = subprocess.check_output(
        [*command, "-c", PRELUDE + program], env={**environ, **variables}
    )
    return list(map(float, output.split()))


def count_operations(
    targets: harness.Targets, vendor: str, names: int, operations: int = 10_000_000
) -> None:
    with harness.exporting() as (receiver, environ):
        program = COUNT.format(vendor=VENDORS[vendor], names=names, operations=operations)
        counted, decoded = rates(["taskset", "-c", "0", *harness.TRACED], program, environ, **ROCM)
    exact = receiver.data.total("gpu.kernel.launches") == operations and not receiver.data.dropped
    targets.check(
        exact and counted >= 5e6,
        f"{vendor}, {names:,} kernel names: {counted / 1e6:.1f} million operations a second "
        f"on one core, target 5; dropped: {receiver.data.dropped}",
    )
    targets.check(
        exact and decoded >= 5e6,
        f"{vendor}, {names:,} kernel names: {decoded / 1e6:.1f} million a second "
        "decoded and counted, target 5",
    )


def deliver_spans(
    targets: harness.Targets, protocol: str, spans: int = 500_000, stock_spans: int = 30_000
) -> None:
    bodies: list[bytes] = []

    def received(name: str) -> int:
        requests = (ExportTraceServiceRequest.FromString(bodies.pop()) for _ in range(len(bodies)))
        return sum(
            span.name == name
            for request in requests
            for scope in request.resource_spans[0].scope_spans
            for span in scope.spans
        )

    with harness.exporting(protocol) as (receiver, environ):
        # Parsed afterwards, or the receiver would be what is measured.
        keep = receiver.data.add
        receiver.data.add = lambda signal, body: (
            bodies.append(body) if signal == "traces" else keep(signal, body)
        )
        (ours,) = rates(
            harness.TRACED, OUR_SPANS.format(spans=spans), environ, OTEL_GPU_MAX_SPANS_PER_TRACE="0"
        )
        keep("traces", max(bodies, key=len))
        model = receiver.data.operations[0]
        lost = spans - received(model.name)
        program = STOCK_SPANS.format(
            spans=stock_spans, name=model.name, attributes=model.attributes
        )
        (stock,) = rates(
            harness.PLAIN, program, environ, OTEL_BSP_MAX_QUEUE_SIZE=str(2 * stock_spans)
        )
        stock_lost = stock_spans - received(model.name)
    targets.check(
        lost == stock_lost == 0 and ours >= 20 * stock,
        f"{protocol}: {ours:,.0f} spans a second, "
        f"{ours / stock:.0f} times the SDK's {stock:,.0f}, target 20; "
        f"lost: {lost:,} and {stock_lost:,}; dropped: {receiver.data.dropped}",
    )


if __name__ == "__main__":
    targets = harness.Targets()
    for vendor in VENDORS:
        for names in 1, 200, 50_000:
            count_operations(targets, vendor, names)
    for protocol in "grpc", "http/protobuf":
        deliver_spans(targets, protocol)
    targets.exit()
