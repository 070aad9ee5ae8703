"""Runs programs as a user would."""

import os
import socket
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAUNCHER = str(Path(sysconfig.get_path("scripts"), "opentelemetry-instrument"))
# The launcher runs whatever `python` the PATH gives. scripts/sanitize has its own.
PATH = os.pathsep.join(
    filter(None, [os.getenv("PROGRAM_PYTHON"), os.path.dirname(sys.executable), os.environ["PATH"]])
)

PRELUDE = """\
import os, sys, time
from opentelemetry import trace
span = trace.get_tracer("app").start_as_current_span
"""
# Before any data is made, so that nothing is sent to a default endpoint even if a test fails.
EXIT_IF_OTLP = """
    from opentelemetry import metrics
    from otel_gpu.sdk.providers import exporters_of, sdk_provider_in
    providers = map(sdk_provider_in, [trace.get_tracer_provider(), metrics.get_meter_provider()])
    if any("OTLP" in type(exporter).__name__ for exporter in exporters_of(*providers)):
        os._exit(17)
"""


def environment(**variables):
    """Ours, without any OpenTelemetry setting or proxy that could send data elsewhere."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("OTEL_", "TRACE")) and not name.lower().endswith("_proxy")
    }
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each program would compile the package.
    python_path = [
        str(ROOT / "tests"),
        str(ROOT / "examples"),
        *filter(None, [os.getenv("PYTHONPATH")]),
    ]
    return {**inherited, "PATH": PATH, "PYTHONPATH": os.pathsep.join(python_path), **variables}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def two_ranks(program):
    """As torchrun, on loopback."""
    from torch.distributed import run

    run.main(
        ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}", program]
    )


def write_program(folder, *parts):
    path = Path(folder, "app.py")
    path.write_text(PRELUDE + "\n".join(map(textwrap.dedent, parts)))
    return path


def run(command, *, cwd=None, exit_code=0, timeout=120, **variables):
    process = subprocess.run(
        list(map(str, command)),
        env=environment(**variables),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert process.returncode == exit_code, f"code {process.returncode}\n{process.stderr[-4000:]}"
    return process
