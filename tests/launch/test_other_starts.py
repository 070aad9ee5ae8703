"""Starts other than `opentelemetry-instrument --gpu python`. Each works, or says why not."""

import sys
import venv
from pathlib import Path

import pytest
import yaml
from opentelemetry.instrumentation import auto_instrumentation

from otel_gpu.launch.interpreter import why_untraced
from support import programs
from support.otlp import Data

ONE_KERNEL = """
    from support import fake_cuda as cuda
    cuda.init()
    with span("request"):
        cuda.kernel()
"""


def through_pythonpath(*folders):
    hook = Path(auto_instrumentation.__file__).parent
    return ":".join(map(str, [hook, *folders, programs.environment()["PYTHONPATH"]]))


def test_a_flag_of_ours_implies_tracing(tmp_path):
    app = programs.write_program(tmp_path, ONE_KERNEL)
    programs.run([programs.LAUNCHER, "--gpu_output", "out", "python", app], cwd=tmp_path)
    got = Data.from_recording(tmp_path / "out")
    assert got.owner(got.one("kernel")) == "request"


@pytest.mark.parametrize(
    ("flags", "variables"), [(["--gpu", "false"], {}), ([], {"OTEL_GPU": "false"})]
)
def test_unless_tracing_is_switched_off(on_fake_cuda, tmp_path, flags, variables):
    got = on_fake_cuda("cuda.kernel()", flags=[*flags, "--gpu_output", "out"], **variables)
    assert (got.spans, got.stderr, (tmp_path / "out").exists()) == ([], "", False)


def test_the_output_variable_alone_gets_one_line(on_fake_cuda):
    (line,) = on_fake_cuda("cuda.kernel()", flags=[], OTEL_GPU_OUTPUT="out").stderr.splitlines()
    assert "OTEL_GPU_OUTPUT also needs --gpu" in line


def test_unless_the_program_starts_tracing(traced):
    instrument = "import otel_gpu; otel_gpu.GPUInstrumentor().instrument()"
    got = traced(instrument, ONE_KERNEL, flags=[], OTEL_GPU_OUTPUT="out")
    assert got.stderr.startswith("otel-gpu: recorded in")
    assert "also needs" not in got.stderr


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ("-E app.py", "-E"),
        ("-uI -m app", "-I"),
        ("-X dev -W error -S app.py", "-S"),
        ("-Xdev -sE app.py", "-E"),
        ("app.py -E", None),
        ("-u -m app -E", None),
        ("-c -E", None),
        ("-W Ignore -- -E", None),
        ("- -E", None),
        ("", None),
    ],
)
def test_options_that_keep_the_hook_out(arguments, option):
    reason = why_untraced([sys.executable, *arguments.split()])
    assert reason.endswith(f"without {option}") if option else reason is None


@pytest.mark.parametrize(
    ("line", "is_traced"),
    [
        (f"#!{sys.executable} -E", False),  # As pipx writes it.
        (f"#!/usr/bin/env -S {sys.executable} -I", False),
        (f"#!/usr/bin/env {sys.executable}", True),
        ("#!/bin/sh -E", True),
        ("#!/usr/bin/env", True),
        ("#!", True),
    ],
)
def test_the_same_in_a_scripts_first_line(tmp_path, line, is_traced):
    script = tmp_path / "tool"
    script.write_text(f"{line}\n")
    script.chmod(0o755)
    assert (why_untraced([str(script), "-E"]) is None) == is_traced


def test_a_python_that_would_not_be_traced_gets_one_line(tmp_path, receiver):
    venv.create(tmp_path / "bare", symlinks=True)
    for python, reason in (["python", "-E"], "without -E"), (["bare/bin/python"], "not installed"):
        command = [programs.LAUNCHER, "--gpu", *python, "-c", "print('ran')"]
        process = programs.run(command, cwd=tmp_path, **receiver.environ)
        (line,) = (line for line in process.stderr.splitlines() if line.startswith("otel-gpu:"))
        assert (process.stdout, reason in line) == ("ran\n", True)


@pytest.mark.parametrize(("has_endpoint", "exit_code"), [(False, 0), (True, 17)])
def test_through_pythonpath_a_recording_tries_no_server(traced, receiver, has_endpoint, exit_code):
    traced(
        programs.EXIT_IF_OTLP,
        flags=None,
        exit_code=exit_code,
        OTEL_GPU="true",
        OTEL_GPU_OUTPUT="out",
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.endpoint if has_endpoint else "",
        PYTHONPATH=through_pythonpath(),
    )


@pytest.mark.parametrize("receiver", ["http/protobuf"], indirect=True)
def test_as_the_operator_starts_a_program(traced, tmp_path):
    """With the shipped settings, and without the packages that the shipped image leaves out."""
    shipped = programs.ROOT / "collector-config/operator/instrumentation.yaml"
    settings = yaml.safe_load(shipped.read_text())["spec"]["python"]["env"]
    absent = tmp_path / "absent"
    absent.mkdir()
    for name in "grpc", "jinja2", "numpy", "plotly", "rich", "typer":
        (absent / f"{name}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    got = traced(
        ONE_KERNEL,
        flags=None,
        PYTHONPATH=through_pythonpath(absent),
        OTEL_GPU_OUTPUT="out",
        **{setting["name"]: setting["value"] for setting in settings},
    )
    assert (got.owner(got.one("kernel")), got.total("gpu.kernel.launches")) == ("request", 1)
    assert got.stderr.startswith("otel-gpu: recorded in")
    assert "Error" not in got.stderr
