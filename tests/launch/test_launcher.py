import json
import os
import runpy
import sys

import pytest
from devices.helpers import COMMAND

from otel_gpu import settings
from otel_gpu.launch import flags
from support import programs
from support.otlp import Data

ONE_KERNEL = "with span('request'): cuda.kernel()"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--gpu python app.py", "--gpu=true python app.py"),
        ("--gpu --service_name x python", "--gpu=true --service_name=x python"),
        ("--service_name x --gpu python", "--service_name=x --gpu=true python"),
        ("--gpu False python", "--gpu=False python"),
        ("--gpu -- python", "--gpu=true -- python"),
        ("--gpu true", "--gpu=true true"),
        ("--gpu_stalls --gpu_api python app.py", "--gpu_stalls=true --gpu_api=true python app.py"),
        ("--gpu_operations off python", "--gpu_operations=off python"),
        ("--gpu_counters sh app.sh", "--gpu_counters=true sh app.sh"),
        ("--gpu_counters occupancy sh", "--gpu_counters=occupancy sh"),
        ("--gpu_output", "--gpu_output"),
        ("--help --gpu", "--help --gpu"),
        ("python app.py --gpus 2", "python app.py --gpus 2"),
    ],
)
def test_a_bare_flag_gets_its_value(typed, meant):
    assert flags.rewrite(typed.split()).arguments == meant.split()


def test_the_programs_own_arguments_are_untouched(traced):
    arguments = ["--gpu", "1", "--gp", "--gpu_output=x", "--", "y"]
    got = traced("import json; print(json.dumps(sys.argv[1:]))", arguments=arguments)
    assert json.loads(got.stdout) == arguments


def test_importing_the_flags_elsewhere_changes_nothing(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["app.py", "--gpu", "x"])
    runpy.run_path(flags.__file__)
    assert sys.argv == ["app.py", "--gpu", "x"]


@pytest.mark.parametrize(
    "variables", [{}, {"OTEL_GPU": "False"}, {"OTEL_GPU": "1", "OTEL_SDK_DISABLED": "true"}]
)
def test_without_the_flag_nothing_changes(on_fake_cuda, variables):
    got = on_fake_cuda(
        ONE_KERNEL,
        "print('otel_gpu._native' in sys.modules, 'CUDA_INJECTION64_PATH' in os.environ)",
        flags=[],
        **variables,
    )
    assert (got.stdout, got.stderr, got.spans) == ("False False\n", "", [])


@pytest.mark.parametrize("text", ["TRUE", "True", " true\r\n", "1", "yes"])
def test_switches_as_people_type_them(text):
    assert settings.ENABLED.read({"OTEL_GPU": text}) is True


@pytest.mark.parametrize("value", ["-1", "1,000", "9" * 20])
def test_a_bad_count_gets_one_line_and_the_default(said, value):
    setting = settings.MAX_SPANS_PER_TRACE
    assert setting.read({setting.name: value}) == setting.default
    (line,) = said()
    assert f"{setting.name}={value!r}" in line
    assert "a whole number" in line


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("OTEL_GPU", "maybe", "true or false"),
        ("OTEL_GPU_MAX_SPANS_PER_TRACE", "-1", "a whole number"),
    ],
)
def test_a_bad_setting_gets_one_line(on_fake_cuda, name, value, allowed):
    got = on_fake_cuda(ONE_KERNEL, flags=[], **{"OTEL_GPU": "true", name: value})
    (line,) = got.stderr.splitlines()
    assert f"{name}={value!r}" in line
    assert allowed in line
    assert len(got.operations) == (name != "OTEL_GPU")


@pytest.mark.parametrize(
    "program",
    [
        "from opentelemetry import metrics\n"
        "trace.get_tracer_provider().shutdown(), metrics.get_meter_provider().shutdown()",
        # From Python 3.14 on, a handler that is unregistered at exit still runs.
        "import atexit\natexit.unregister = sys.modules['opentelemetry.sdk.metrics._internal']"
        ".unregister = id",
    ],
    ids=["by the program", "as on Python 3.14"],
)
def test_the_sdk_is_shut_down_once(on_fake_cuda, program):
    got = on_fake_cuda("import logging; logging.basicConfig()", ONE_KERNEL, program)
    assert (got.owner(got.one("kernel")), got.stderr) == ("request", "")


def test_a_bad_sdk_setting_does_not_stop_the_program(on_fake_cuda):
    got = on_fake_cuda(ONE_KERNEL, "print('ran')", OTEL_EXPORTER_OTLP_PROTOCOL="smoke")
    assert got.stdout == "ran\n"
    assert "'smoke'" in got.stderr.splitlines()[0]


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this machine has a GPU")
def test_no_gpu_gets_one_line_whatever_the_children_do(traced):
    got = traced(
        "import subprocess; subprocess.run(['python', '-c', '']); sys.exit(4)", exit_code=4
    )
    (line,) = got.stderr.splitlines()
    assert "no GPU" in line


def test_console_exporters(on_fake_cuda):
    got = on_fake_cuda(ONE_KERNEL, OTEL_TRACES_EXPORTER="console", OTEL_METRICS_EXPORTER="console")
    assert (
        got.stdout.count('"name": "gpu.work"') == got.stdout.count('"name": "gpu.busy.time"') == 1
    )
    assert got.traces == got.metrics == []


@pytest.fixture
def other_distro(tmp_path):
    (tmp_path / "theirs.py").write_text(
        "import os\n"
        "from opentelemetry.instrumentation.distro import BaseDistro\n"
        "from opentelemetry.sdk._configuration import _OTelSDKConfigurator as Configurator\n"
        "class Distro(BaseDistro):\n"
        "    def _configure(self, **kwargs):\n"
        "        os.environ['OTEL_SERVICE_NAME'] = 'theirs'\n"
        "        for signal in 'TRACES', 'METRICS':\n"
        "            os.environ.setdefault(f'OTEL_{signal}_EXPORTER', 'otlp')\n"
    )
    metadata = tmp_path / "theirs-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[opentelemetry_distro]\ntheirs = theirs:Distro\n"
        "[opentelemetry_configurator]\ntheirs = theirs:Configurator\n"
    )


@pytest.mark.usefixtures("other_distro")
def test_another_distro_keeps_its_place(on_fake_cuda):
    got = on_fake_cuda(ONE_KERNEL)
    assert got.owner(got.one("kernel")) == "request"
    assert {span.resource["service.name"] for span in got.spans} == {"theirs"}
    assert (got.total("gpu.kernel.launches"), got.stderr) == (1, "")


@pytest.mark.usefixtures("other_distro")
@pytest.mark.parametrize(
    "start", [[programs.LAUNCHER, "--gpu_output=out"], [COMMAND, "run", "-o", "out", "--"]]
)
def test_another_distro_tries_no_server_when_recording(tmp_path, start):
    # The program makes no data, so nothing could be sent even if this failed.
    app = programs.write_program(tmp_path, "print(os.environ['OTEL_TRACES_EXPORTER'])")
    process = programs.run([*start, "python", app], cwd=tmp_path, PYTHONPATH=str(tmp_path))
    assert process.stdout == "none\n"


def test_child_processes_are_traced(traced, tmp_path):
    methods = ["fork", "fork", "forkserver", "forkserver", "spawn", "subprocess"]
    got = traced(
        f"""
        import multiprocessing, subprocess
        from support import fake_cuda as cuda
        def work(method):
            cuda.init()
            with span(method):
                cuda.kernels(3)
        if sys.argv[1:] == ["child"]:
            work("subprocess")
        elif __name__ == "__main__":
            os.chdir("/")
            children = [
                multiprocessing.get_context(method).Process(target=work, args=[method])
                for method in {methods[:-1]}
            ]
            for child in children:
                child.start()
            subprocess.run([sys.executable, __file__, "child"], check=True)
            for child in children:
                child.join()
                assert child.exitcode == 0
    """,
        OTEL_GPU_OUTPUT="out",
    )
    for data in got, Data.from_recording(tmp_path / "out"):
        assert sorted(data.owner(kernel) for kernel in data.operations) == sorted(methods * 3)
        assert len({kernel.resource["service.instance.id"] for kernel in data.operations}) == 6
        assert data.total("gpu.kernel.launches") == 18
