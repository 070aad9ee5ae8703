"""Installs as a user would, outside the checkout. Each case compiles the tracer."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cli.helpers import NATIVE

from support import programs
from support.otlp import Data

PROGRAM = """
    import otel_gpu
    from support import fake_cuda as cuda
    assert otel_gpu.__file__.startswith(sys.prefix)
    cuda.init()
    with span("request"):
        cuda.kernel()
"""


def build_wheel_from_sdist(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, programs.ROOT], check=True)
    assert len(list(folder.glob("*.tar.gz"))) == 1
    return next(folder.glob("*.whl"))


def git_url(_folder):
    if not (programs.ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("not a git checkout")
    return f"git+{programs.ROOT.as_uri()}"


# The oldest SDK that we allow keeps its exporters' settings elsewhere, so one case takes that.
@pytest.mark.parametrize(
    ("source", "pins"),
    [(build_wheel_from_sdist, []), (git_url, ["opentelemetry-instrumentation==0.63b0"])],
    ids=["sdist and wheel", "git, oldest SDK"],
)
@pytest.mark.parametrize("receiver", ["http/protobuf"], indirect=True)
def test_an_installed_copy_does_the_main_job(tmp_path, receiver, source, pins):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "-q", source(tmp_path), *pins], check=True)

    app = programs.write_program(tmp_path, PROGRAM)
    command = [venv / "bin/opentelemetry-instrument", "--gpu", venv / "bin/python", app]
    process = programs.run(command, cwd=tmp_path, OTEL_GPU_OUTPUT="out", **receiver.environ)
    assert "dropped: nothing" in process.stderr
    for data in receiver.data, Data.from_recording(tmp_path / "out"):
        assert data.owner(data.one("kernel")) == "request"
        assert data.total("gpu.kernel.launches") == 1

    command = venv / "bin/otel-gpu"
    prefix = Path(programs.run([command, "prefix"]).stdout.strip())
    assert (prefix / "include/otel_gpu.h").exists()
    assert (prefix / "cmake/otel_gpu-config.cmake").exists()
    script = f"{venv}/bin/python {app} && {NATIVE} init kernel=native"
    programs.run([command, "run", "sh", "-c", script], cwd=tmp_path, **receiver.environ)
    assert [receiver.data.owner(span) for span in receiver.data.named("kernel")] == ["request"] * 2
    assert receiver.data.one("native")
