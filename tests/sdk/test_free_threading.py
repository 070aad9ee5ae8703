"""A Python without the GIL keeps it off. On one with the GIL, a start-up file pretends."""

import re
import sys
import sysconfig
from pathlib import Path

import pytest

from support import programs
from support.otlp import Data

PROGRAM = """
    import otel_gpu
    from support import fake_cuda as cuda
    if sys.argv[1:]:
        otel_gpu.GPUInstrumentor().instrument()
    cuda.init()
    cuda.kernel()
    otel_gpu.flush()
    needing_the_gil = {"otel_gpu._native", "grpc", "google.protobuf"}
    print(sys._is_gil_enabled(), needing_the_gil.intersection(sys.modules))
"""
COMMAND = Path(sysconfig.get_path("scripts"), "otel-gpu")


@pytest.fixture
def python(tmp_path):
    """The command of a Python that says that its GIL is off."""
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        return ["env", "-u", "PYTHON_GIL", sys.executable]
    programs.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"])
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "pretend.pth").write_text(
        "import site, sys; sys._is_gil_enabled = lambda: False; "
        f"site.addsitedir({sysconfig.get_path('platlib')!r})\n"
    )
    return [tmp_path / "venv/bin/python"]


@pytest.mark.parametrize(
    ("launcher", "arguments", "kernels"),
    [
        ([programs.LAUNCHER, "--gpu"], [], 0),
        ([], ["instrument"], 0),
        ([COMMAND, "run", "--output", "out", "--"], [], 1),
    ],
    ids=["launcher", "instrumentor", "run"],
)
def test_the_gil_stays_off_with_one_line(python, tmp_path, launcher, arguments, kernels):
    command = [*launcher, *python, programs.write_program(tmp_path, PROGRAM), *arguments]
    process = programs.run(command, cwd=tmp_path, OTEL_GPU_OUTPUT="out")
    assert process.stdout == "False set()\n"
    line, *summary = process.stderr.splitlines()
    assert re.fullmatch("otel-gpu: .* runs without the GIL. set PYTHON_GIL=1", line)
    assert bool(summary) == (tmp_path / "out").exists() == bool(kernels)
    assert not kernels or Data.from_recording(tmp_path / "out").one("kernel")
