"""The command, on binaries that nvcc has built."""

import json
import shutil
import signal
import subprocess

import pytest
from cli.helpers import SPAN, TRACE, TRACEPARENT, record
from devices.helpers import COMMAND, wait_for

from support import programs


@pytest.fixture(scope="module")
def endings(build_cuda):
    return build_cuda("endings.cu")


@pytest.mark.parametrize(
    "ending", ["return", "reset", "unsynchronised", "thread", "busy", "SIGINT", "SIGTERM"]
)
def test_every_kernel_of_an_unchanged_binary_is_recorded(endings, tmp_path, ending):
    exit_code = -signal.Signals[ending] if ending.startswith("SIG") else 3
    process, got = record(tmp_path, endings, ending, exit_code=exit_code, TRACEPARENT=TRACEPARENT)
    print(process.stderr)
    assert got.total("gpu.kernel.launches", name="counted") == len(got.named("counted")) == 100
    assert {(span.trace, span.parent) for span in got.named("gpu.work")} == {(TRACE, SPAN)}
    assert got.dropped == {} or ending == "busy"


def test_pause_resume_live_export_and_telemetry(endings, tmp_path, receiver):
    environ = programs.environment(**receiver.environ)
    with subprocess.Popen([COMMAND, "run", endings, "steered"], cwd=tmp_path, env=environ) as job:
        try:
            for order in "pause", "resume":
                wait_for((tmp_path / f"{order}.ready").exists)
                programs.run([COMMAND, order, job.pid])
                wait_for(lambda: receiver.data.points("hw.power"))
                (tmp_path / order).touch()
            assert job.wait(60) == 3
        finally:
            job.kill()
    got = receiver.data
    assert got.total("gpu.kernel.launches") == len(got.named("counted")) == 200
    assert got.total("hw.energy") > 0


def test_the_cmake_example(nvcc, tmp_path):
    if not (cmake := shutil.which("cmake", path=programs.PATH)):
        pytest.skip("needs CMake")
    prefix = programs.run([COMMAND, "prefix"]).stdout.strip()
    source = programs.ROOT / "examples/cpp"
    programs.run(
        [cmake, "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}"], CUDACXX=nvcc
    )
    programs.run([cmake, "--build", tmp_path])
    other = f"00-{'1' * 32}-{'2' * 16}-01"
    process, got = record(tmp_path, tmp_path / "saxpy", TRACEPARENT, other)
    print(process.stderr)
    assert process.stdout == programs.run([tmp_path / "saxpy", "a", "b"]).stdout
    assert sorted(span.parent for span in got.named("solve")) == ["2" * 16, SPAN]
    assert [got.owner(kernel) for kernel in got.named("saxpy")] == ["solve"] * 20
    assert got.total("gpu.transfer.size") == 4 * 4 << 20


def test_a_python_child_gets_its_own_spans(tmp_path):
    app = programs.write_program(
        tmp_path, 'import cupy\nwith span("request"): cupy.arange(9).get()'
    )
    process, got = record(tmp_path, "python", app, options=["--json"])
    assert got.work("request")["gpu.kernel.count"] == 1
    assert json.loads(process.stdout)["summary"]


def test_doctor(receiver):
    process = subprocess.run(
        [COMMAND, "doctor", "--json"],
        env=programs.environment(**receiver.environ, OTEL_GPU_COUNTERS="true"),
        capture_output=True,
    )
    checks = {check["name"]: check for check in json.loads(process.stdout)["checks"]}
    print(*checks.values(), sep="\n")
    assert checks["CUDA"]["status"] == checks["telemetry"]["status"] == "on"
    assert any("libcupti" in path for path in checks["CUDA"]["libraries"])
