"""Runs one program untraced, and in each of the ways to trace it."""

import sys
import sysconfig
from pathlib import Path

from support import programs

UNTRACED, LAUNCHER, RUN, INSTRUMENTOR = "untraced", "launcher", "run", "instrumentor"
GRPC, HTTP = "grpc", "http/protobuf"

_COMMANDS = {
    LAUNCHER: [programs.LAUNCHER, "--gpu"],
    RUN: [Path(sysconfig.get_path("scripts"), "otel-gpu"), "run", "--"],
}

# The program's own set-up, where it has one, with `instrument()` only if it is traced.
OWN_SDK = """
from importlib import import_module
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
package = "opentelemetry.exporter.otlp.proto." + os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"][:4]
provider = TracerProvider()
provider.add_span_processor(
    BatchSpanProcessor(import_module(package + ".trace_exporter").OTLPSpanExporter())
)
trace.set_tracer_provider(provider)
"""
INSTRUMENT = """
if os.environ["WAY"] == "instrumentor":
    import otel_gpu
    otel_gpu.GPUInstrumentor().instrument()
"""
HELPERS = """
def flush():
    if os.environ["WAY"] == "untraced":
        return True
    import otel_gpu
    return otel_gpu.flush(60)

def work(name):
    from support import fake_cuda as cuda
    cuda.init()
    with span(name):
        cuda.kernel(name)
"""


def command(way, *arguments):
    return [*_COMMANDS.get(way, ()), sys.executable, *arguments]


def run(way, folder, receiver, *source, **variables):
    """The program can call `work(name)`, which launches a kernel in a span, and `flush()`."""
    app = programs.write_program(folder, HELPERS, *source)
    # eventlet leaves some of its warnings out if it sees pytest's variable.
    plainly = ["env", "--unset=PYTEST_CURRENT_TEST", *command(way, app)]
    return programs.run(plainly, cwd=folder, WAY=way, **receiver.environ, **variables)


def owners(data):
    """The name of each kernel that arrived, with that of its span."""
    return sorted((kernel.name, data.owner(kernel)) for kernel in data.operations)


def complaints(stderr):
    """Without the line of a parent that has left the GPU to its children."""
    return [line for line in stderr.splitlines() if "this process used no GPU" not in line]
