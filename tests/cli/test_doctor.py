import json
import os

import pytest
from devices.helpers import COMMAND
from doubles import nvml

from otel_gpu.cli.doctor import tracing
from otel_gpu.vendors.cuda import Cuda
from support import programs
from support.fake_cuda import DOUBLES
from support.receiver import Answer


def test_a_healthy_machine(tmp_path, receiver):
    environ = {**nvml.environ(tmp_path), **receiver.environ, "OTEL_GPU_OUTPUT": "out"}
    environ["LD_PRELOAD"] = cupti = str(DOUBLES / "libcupti.so.13")  # As a framework's own.
    process = programs.run([COMMAND, "doctor", "--json"], cwd=tmp_path, **environ)
    checks = {check["name"]: check for check in json.loads(process.stdout)["checks"]}
    for name in "telemetry", "CUDA", "recording", "traces endpoint", "metrics endpoint":
        assert checks[name]["status"] == "on"
    assert nvml.FIRST in checks["telemetry"]["devices"][0]
    assert checks["CUDA"]["devices"] == ["0: Fake H100", "1: Fake H100"]
    assert checks["CUDA"]["libraries"] == [str(DOUBLES / "libcuda.so.1"), cupti]
    assert len(receiver.headers["traces"]) == 1
    assert (receiver.data.spans, (tmp_path / "out").exists()) == ([], False)


def test_each_fault_comes_with_its_fix(tmp_path, receiver):
    receiver.answer = lambda signal, _body: Answer(400 if signal == "metrics" else 200)
    process = programs.run(
        [COMMAND, "doctor"],
        exit_code=1,
        **nvml.environ(tmp_path),
        **receiver.environ,
        CUDA_INJECTION64_PATH="/another/tool.so",
        OTEL_GPU_GRAPH="whole",
        OTEL_GPU_CAPTURE="some",
        OTEL_GPU_OUTPUT="/dev/null/out",
        OTEL_EXPORTER_OTLP_HEADERS="key=s3cret",
    )
    text = " ".join(process.stdout.split())
    assert "CUDA broken CUDA is not traced: CUDA_INJECTION64_PATH names another tool" in text
    assert "fix: unset it" in text
    assert "OTEL_GPU_GRAPH is not a setting fix: the nearest is OTEL_GPU_GRAPHS" in text
    assert "OTEL_GPU_CAPTURE='some' is ignored fix: it must be all or sampled" in text
    assert "recording broken" in text
    assert "traces endpoint on" in text
    assert "metrics endpoint broken" in text
    assert "s3cret" not in text + process.stderr


@pytest.mark.parametrize(
    ("variables", "cause", "fix"),
    [
        (
            {"FAKE_CUPTI_INCOMPATIBLE": "1"},
            "CUPTI answered CUPTI_ERROR_NOT_COMPATIBLE",
            "check that its release suits this driver and GPU",
        ),
        (
            {"CUDA_INJECTION64_PATH": "/a; b.so"},
            "CUDA_INJECTION64_PATH names another tool, /a; b.so",
            "unset it",
        ),
    ],
    ids=["from the tracer", "from Python, with a semicolon in the cause"],
)
def test_a_failure_to_attach_has_a_cause_and_a_fix(monkeypatch, variables, cause, fix):
    doubles = {"LD_LIBRARY_PATH": str(DOUBLES), "LD_PRELOAD": str(DOUBLES / "libcupti.so.13")}
    monkeypatch.setattr(os, "environ", programs.environment(**doubles, **variables))
    (check,) = tracing.check(Cuda())
    assert (check.status, check.detail, check.fix) == (
        "broken",
        f"CUDA is not traced: {cause}",
        fix,
    )
