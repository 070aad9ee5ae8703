"""`otel-gpu run`, on a real binary with no Python in it and on Python children."""

import json
import os
import shlex
import signal
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest
from cli.helpers import NATIVE, SPAN, TRACE, TRACEPARENT, kernels, record
from devices.helpers import COMMAND, metrics_of, values, wait_for
from doubles import nvml

from otel_gpu import __version__
from support import programs
from support.otlp import Data
from support.receiver import Receiver, refusing_endpoint

PYTHON_WORK = """
    from support import fake_cuda as cuda
    cuda.init()
    with span("request"):
        cuda.kernel("from_python")
"""


def test_a_binary_is_recorded_and_summarised(tmp_path):
    command = [COMMAND, "run", NATIVE, "init", "kernel=gemm", "on_thread=gemm", "exit=7"]
    process = programs.run(command, cwd=tmp_path, exit_code=7)
    (folder,) = tmp_path.glob("otel-gpu-*")
    got = Data.from_recording(folder)
    assert kernels(got) == ["gemm", "gemm"]
    assert (got.total("gpu.kernel.launches"), got.dropped) == (2, {})
    assert sum(point.count for _, point in got.history("gpu.kernel.duration")) == 2
    assert got.spans[0].resource["service.name"] == "unknown_service:native_program"
    assert process.stdout == ""
    assert "gemm" in process.stderr
    assert "gemm" in programs.run([COMMAND, "report", folder]).stdout


@pytest.mark.parametrize("receiver", ["grpc", "http/protobuf"], indirect=True)
def test_a_job_of_both_kinds_is_exported_live_and_once(start, tmp_path, receiver):
    spool = tmp_path / "tmp"
    spool.mkdir()
    receiver.touch_on(b"early", tmp_path / "arrived")
    app = programs.write_program(tmp_path, PYTHON_WORK)
    script = f"python {app} && {NATIVE} init kernel=early await=arrived kernel=late"
    process = start(COMMAND, "run", "sh", "-c", script, TMPDIR=str(spool), **receiver.environ)
    assert process.communicate(timeout=60) == ("", "")
    got = receiver.data
    assert kernels(got) == ["early", "from_python", "late"]
    assert got.owner(got.one("from_python")) == "request"
    assert got.total("gpu.kernel.launches") == 3
    assert got.history("gpu.kernel.duration") == []
    assert list(spool.iterdir()) == list(tmp_path.glob("otel-gpu-*")) == []


def test_what_an_absent_collector_missed_can_be_uploaded(tmp_path):
    with refusing_endpoint() as endpoint:
        command = [COMMAND, "run", NATIVE, "init", "kernel=gemm"]
        process = programs.run(command, TMPDIR=str(tmp_path), OTEL_EXPORTER_OTLP_ENDPOINT=endpoint)
    _, *upload = shlex.split(process.stderr.splitlines()[-1].partition("the rest: ")[2])
    with Receiver() as receiver:
        programs.run([COMMAND, *upload], **receiver.environ)
    assert kernels(receiver.data) == ["gemm"]


def test_parts_that_were_sent_are_removed(start, tmp_path, receiver):
    steps = " ".join(f"kernel=k{n} flush" for n in range(6))
    script = f"OTEL_GPU_RUN_PART_BYTES=1 {NATIVE} init {steps} touch=ready await=done"
    process = start(COMMAND, "run", "sh", "-c", script, TMPDIR=str(tmp_path), **receiver.environ)
    wait_for((tmp_path / "ready").exists)
    wait_for(lambda: len(list(tmp_path.glob("otel-gpu-*/*.traces.otlp"))) == 2)
    (tmp_path / "done").touch()
    assert process.wait(60) == 0
    assert kernels(receiver.data) == [f"k{n}" for n in range(6)]


def test_one_summary_covers_this_runs_processes_only(tmp_path):
    record(tmp_path, NATIVE, "init", "kernel=earlier")
    app = programs.write_program(tmp_path, PYTHON_WORK)
    script = f"printf own; python {app}; {NATIVE} init kernel=native; exit 3"
    process, got = record(tmp_path, "sh", "-c", script, options=["--json"], exit_code=3)
    own, last = process.stdout.splitlines()
    outcome = json.loads(last)
    assert (own, process.stderr, outcome["exit_code"]) == ("own", "", 3)
    assert kernels(Data.from_recording(outcome["folder"])) == kernels(got)
    assert [name in last for name in ("earlier", "from_python", "native")] == [False, True, True]


def test_the_standard_settings_reach_a_binary(tmp_path):
    _, got = record(
        tmp_path,
        *(NATIVE, "init", "kernels=50"),
        TRACEPARENT=f" {TRACEPARENT} ",
        OTEL_SERVICE_NAME="solver",
        OTEL_RESOURCE_ATTRIBUTES="team = vision%2C%20Zürich ,broken,host.name=node7",
        OTEL_GPU_MAX_SPANS_PER_TRACE=" 20 ",
        RANK="1",
        WORLD_SIZE="2",
        SLURM_JOB_ID="77",
    )
    work = got.one("gpu.work")
    assert (work.trace, work.parent, work.count) == (TRACE, SPAN, 50)
    assert 0 < len(got.operations) <= 10
    expected = {"service.name": "solver", "team": "vision, Zürich", "host.name": "node7"}
    assert (expected | {"gpu.rank": 1, "gpu.job.id": "77"}).items() <= work.resource.items()
    assert got.total("gpu.kernel.launches", rank=1) == 50


def test_an_nvtx_range_that_opens_before_cuda_starts_is_a_parent(tmp_path):
    steps = ["nvtx=main", "init", "kernel=gemm", "nvtx"]
    _, got = record(tmp_path, NATIVE, *steps, TRACEPARENT=TRACEPARENT)
    assert (got.owner(got.one("gemm")), got.one("main").parent) == ("main", SPAN)


def test_the_sampler_decides_on_spans_and_metrics_count_all(tmp_path):
    _, got = record(tmp_path, NATIVE, "init", "kernels=5", OTEL_TRACES_SAMPLER="always_off")
    assert (got.spans, got.total("gpu.kernel.launches")) == ([], 5)


def test_what_a_script_sets_for_one_binary(tmp_path):
    script = f"""
        OTEL_GPU=Off {NATIVE} init kernel=left_alone
        TRACEPARENT=nonsense OTEL_GPU_GRAPHS=whole {NATIVE} init kernel=traced
    """
    process, got = record(tmp_path, "sh", "-c", script)
    assert kernels(got) == ["traced"]
    assert "OTEL_GPU_GRAPHS is ignored" in process.stderr
    assert "TRACEPARENT='nonsense' is ignored" in process.stderr


def test_a_binarys_devices_get_their_telemetry(start, tmp_path):
    environ = nvml.environ(tmp_path)
    process = start(COMMAND, "run", "-o", "out", NATIVE, "init", "kernel=k", "await=go", **environ)
    wait_for(lambda: list(tmp_path.glob("out/*.metrics.otlp")))
    (tmp_path / "go").touch()
    assert process.wait(60) == 0
    metrics = metrics_of(*Data.from_recording(tmp_path / "out").metrics)
    assert values(metrics, nvml.FIRST)["hw.power"] == 350.5
    assert values(metrics, nvml.SECOND) == {}


@pytest.mark.parametrize(
    ("steps", "exit_code"),
    [
        ("init kernel=gemm kill=15 await=never", -signal.SIGTERM),
        ("init kernel=gemm kill=2 await=never", -signal.SIGINT),
        ("init kernel=gemm in_background exit=5", 5),
        ("init kernel=gemm flush _exit=5", 5),
        ("init kernel=gemm fork exit=5", 5),
        ("resume fork init kernel=gemm exit=5", 5),
    ],
    ids=["SIGTERM", "Ctrl-C", "a busy thread", "_exit", "fork after", "fork before"],
)
def test_a_binarys_finished_work_is_recorded_once(tmp_path, steps, exit_code):
    _, got = record(tmp_path, NATIVE, *steps.split(), exit_code=exit_code)
    assert len(got.named("gemm")) == got.total("gpu.kernel.launches", name="gemm") == 1


def test_a_c_program_on_a_real_opencl_driver(tmp_path):
    pyopencl = find_spec("pyopencl")
    if not pyopencl or not Path("/usr/include/CL/cl.h").exists():
        pytest.skip("needs pyopencl's loader and the OpenCL headers")
    home = Path(pyopencl.origin).parent
    (loader,) = home.glob(".libs/libOpenCL*")
    source = Path(__file__).with_name("opencl_program.c")
    programs.run(["cc", source, loader], cwd=tmp_path)
    environ = {"PYOPENCL_HOME": str(home), "LD_LIBRARY_PATH": str(loader.parent)}
    _, got = record(tmp_path, "./a.out", exit_code=10, **environ)
    assert (kernels(got), got.dropped) == (["increment"] * 10, {})
    assert got.total("gpu.transfer.size") == 4


def test_a_python_that_lacks_otel_gpu_is_traced_as_a_binary_is(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    source = "from support import fake_cuda as cuda; cuda.init(); cuda.kernel('gemm')"
    process, got = record(tmp_path, "bare/bin/python", "-c", source, options=["--json"])
    (line,) = process.stderr.splitlines()
    assert (kernels(got), "this Python has not loaded otel-gpu" in line) == (["gemm"], True)


def test_a_python_that_ignores_its_environment_says_so_if_it_uses_a_gpu(tmp_path):
    source = f"import sys; sys.path.append('{programs.ROOT}/tests')\n"
    source += "from support import fake_cuda as cuda; cuda.init(); cuda.kernel('gemm')"
    script = f'python -E -c pass; python -E -c "{source}"'
    process, got = record(tmp_path, "sh", "-c", script, options=["--json"])
    (line,) = process.stderr.splitlines()
    assert (kernels(got), "without -E" in line) == (["gemm"], True)


def test_a_python_keeps_its_own_sitecustomize_and_path(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("mark = 'theirs'")
    source = "import sys, sitecustomize; print(sitecustomize.mark, sys.path)"
    environ = {"PYTHONPATH": str(tmp_path)}
    traced, _ = record(tmp_path, "python", "-c", source, **environ)
    assert traced.stdout == programs.run(["python", "-c", source], **environ).stdout
    assert traced.stderr.startswith("otel-gpu: no GPU work was reported")


def test_the_program_keeps_its_locale_and_open_files(tmp_path):
    inner = shlex.join([COMMAND, "run", "sh", "-c", "echo ${LC_CTYPE-unset} >&7"])
    script = f"unset LANG LC_ALL LC_CTYPE; {inner} 7>&1"
    assert programs.run(["sh", "-c", script], cwd=tmp_path).stdout == "unset\n"


COUNTS_SIGNALS = """
import os, signal, sys
numbers = {signal.SIGINT, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
print(os.getpid(), signal.getsignal(signal.SIGHUP).name, flush=True)
while (number := signal.sigwait(numbers)) != signal.SIGTERM:
    print(number.name, flush=True)
sys.exit(42)
"""


def test_each_signal_reaches_the_program_once(start):
    command = [COMMAND, "run", sys.executable, "-I", "-c", COUNTS_SIGNALS]
    process = start("sh", "-c", f"trap '' HUP; exec {shlex.join(command)}")
    assert process.stdout.readline().split()[1] == "SIG_IGN"
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    wait_for(lambda: len(children.read_text().split()) == 2)
    os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
    assert process.stdout.readline() == "SIGINT\n"
    process.send_signal(signal.SIGUSR1)
    assert process.stdout.readline() == "SIGUSR1\n"
    process.terminate()
    assert (process.stdout.read(), process.wait(60)) == ("", 42)


def test_sigkill_reaches_the_program(start):
    process = start(COMMAND, "run", sys.executable, "-I", "-c", COUNTS_SIGNALS)
    process.stdout.readline()
    process.kill()
    process.communicate(timeout=30)  # The pipes close only when the program is gone.
    assert process.returncode == -signal.SIGKILL


def test_the_version():
    assert programs.run([COMMAND, "--version"]).stdout == f"otel-gpu {__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["no-such-program"], 127, "cannot run no-such-program"),
        (["/"], 126, "cannot run /"),
        (["-o", "/dev/null/out", "touch", "ran"], 1, "cannot record in /dev/null/out"),
        (["-o", "", "touch", "ran"], 2, "it needs a path"),
        (["--delay", "nan", "touch", "ran"], 2, "--delay"),
        (["--duration", "0", "touch", "ran"], 2, "--duration"),
    ],
)
def test_a_run_that_cannot_start_leaves_nothing(tmp_path, arguments, exit_code, message):
    process = programs.run([COMMAND, "run", *arguments], cwd=tmp_path, exit_code=exit_code)
    assert message in process.stderr
    assert list(tmp_path.iterdir()) == []
