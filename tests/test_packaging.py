"""Installs as a user would, outside the checkout. It compiles the tracer once."""

import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from cli.helpers import NATIVE
from packaging.utils import canonicalize_name
from packaging.version import Version

from support import programs
from support.otlp import Data
from support.receiver import Receiver

pytestmark = pytest.mark.slow

# It has the oldest SDK, and pip must find the gRPC exporter and the instrumentation that fit.
SERVICE = (
    "opentelemetry-sdk==1.31.0",
    "opentelemetry-exporter-otlp-proto-http==1.31.0",
    "protobuf==5.28.3",
    "wrapt==1.17.2",
)
PROGRAM = """
    import otel_gpu
    from support import fake_cuda as cuda
    assert otel_gpu.__file__.startswith(sys.prefix)
    cuda.init()
    with span("request"):
        cuda.kernel()
"""


def make_venv(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


def install(venv, *arguments):
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", *arguments], check=True)


def build_sdist_and_wheel(folder):
    """As `python -m build`, but in folders with fixed names, so that ccache knows the sources."""
    builder = make_venv(folder / "builder")
    project = tomllib.loads((programs.ROOT / "pyproject.toml").read_text())
    install(builder, "build", *project["build-system"]["requires"])
    environment = {**os.environ, "PATH": programs.PATH}  # For CMake and Ninja.
    if shutil.which("ccache"):
        environment |= {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(folder)}

    def build(*arguments):
        command = [builder / "bin/python", "-m", "build", "--no-isolation", "--outdir", folder]
        subprocess.run([*command, *arguments], env=environment, cwd=folder, check=True)

    build("--sdist", programs.ROOT)
    (sdist,) = folder.glob("*.tar.gz")
    shutil.unpack_archive(sdist, folder / "source")
    (source,) = (folder / "source").iterdir()
    check_git_has_the_sources(sdist)
    build("--wheel", "-Cbuild-dir=build", "-Ccmake.define.OTEL_GPU_STATIC_LIBSTDCXX=ON", source)
    (wheel,) = folder.glob("*.whl")
    return wheel


def check_git_has_the_sources(sdist):
    """Then `pip install git+URL` builds from the same files as this wheel was built from."""
    if not (programs.ROOT / ".git").exists() or not shutil.which("git"):
        return
    tracked = programs.run(["git", "ls-files", "-z"], cwd=programs.ROOT).stdout.split("\0")
    with tarfile.open(sdist) as archive:
        packed = {member.name.partition("/")[2] for member in archive if member.isfile()}
    sources = {name for name in packed if name.startswith(("cpp/", "otel_gpu/", "scripts/"))}
    assert sources
    assert not sources.difference(tracked)


def installed(venv):
    found = metadata.distributions(path=list(map(str, venv.glob("lib/*/site-packages"))))
    return {canonicalize_name(one.name): Version(one.version) for one in found}


# This is one test because parallel workers would each build the wheel of a shared fixture.
def test_an_installed_copy_does_the_main_job_on_the_oldest_and_the_newest_sdk(tmp_path):
    wheel = build_sdist_and_wheel(tmp_path)
    venv = make_venv(tmp_path / "venv")
    install(venv, *SERVICE)
    before = installed(venv)
    install(venv, wheel)
    assert before.items() < installed(venv).items()
    check_the_main_job(venv, tmp_path / "oldest")

    install(venv, wheel, "--upgrade", "--upgrade-strategy=eager")
    for name in "opentelemetry-sdk", "opentelemetry-instrumentation":
        assert installed(venv)[name] >= Version(metadata.version(name))
    check_the_main_job(venv, tmp_path / "newest")
    check = "import check_wheel; check_wheel.check_symbols()"
    programs.run([venv / "bin/python", "-c", check], cwd=programs.ROOT / "scripts")


def check_the_main_job(venv, folder):
    folder.mkdir()
    with Receiver("http/protobuf") as receiver:
        check_delivery(venv, folder, receiver)


def check_delivery(venv, folder, receiver):
    app = programs.write_program(folder, PROGRAM)
    command = [venv / "bin/opentelemetry-instrument", "--gpu", venv / "bin/python", app]
    process = programs.run(command, cwd=folder, OTEL_GPU_OUTPUT="out", **receiver.environ)
    assert "dropped: nothing" in process.stderr
    assert "upgrade otel-gpu" not in process.stderr
    for data in receiver.data, Data.from_recording(folder / "out"):
        assert data.owner(data.one("kernel")) == "request"
        assert data.total("gpu.kernel.launches") == 1

    command = venv / "bin/otel-gpu"
    prefix = Path(programs.run([command, "prefix"]).stdout.strip())
    assert (prefix / "include/otel_gpu.h").exists()
    assert (prefix / "cmake/otel_gpu-config.cmake").exists()
    script = f"{venv}/bin/python {app} && {NATIVE} init kernel=native"
    programs.run([command, "run", "sh", "-c", script], cwd=folder, **receiver.environ)
    assert [receiver.data.owner(span) for span in receiver.data.named("kernel")] == ["request"] * 2
    assert receiver.data.one("native")
