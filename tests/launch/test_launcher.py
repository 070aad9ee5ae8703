import json
import os

import pytest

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
    assert flags.rewrite(typed.split())[0] == meant.split()


def test_the_programs_own_arguments_are_untouched(traced):
    arguments = ["--gpu", "1", "--gp", "--gpu_output=x", "--", "y"]
    got = traced("import json; print(json.dumps(sys.argv[1:]))", arguments=arguments)
    assert json.loads(got.stdout) == arguments


def test_importing_the_flags_elsewhere_changes_nothing(traced):
    got = traced(
        "import otel_gpu.launch.flags; print(sys.argv[1:])", flags=None, arguments=["--gpu", "x"]
    )
    assert got.stdout == "['--gpu', 'x']\n"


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


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("OTEL_GPU", "maybe", "true or false"),
        ("OTEL_GPU_MAX_SPANS_PER_TRACE", "-1", "a whole number"),
        ("OTEL_GPU_MAX_SPANS_PER_TRACE", "1,000", "a whole number"),
        ("OTEL_GPU_MAX_SPANS_PER_TRACE", "9" * 20, "a whole number"),
    ],
)
def test_a_bad_setting_gets_one_line(on_fake_cuda, name, value, allowed):
    got = on_fake_cuda(ONE_KERNEL, flags=[], **{"OTEL_GPU": "true", name: value})
    (line,) = got.stderr.splitlines()
    assert f"{name}={value!r}" in line
    assert allowed in line
    assert len(got.operations) == (name != "OTEL_GPU")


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
def test_another_distro_tries_no_server_when_recording(tmp_path):
    # The program makes no data, so nothing could be sent even if this failed.
    app = programs.write_program(tmp_path, "print(os.environ['OTEL_TRACES_EXPORTER'])")
    command = [programs.LAUNCHER, "--gpu", "--gpu_output=out", "python", app]
    assert programs.run(command, cwd=tmp_path).stdout == "none\n"


@pytest.mark.parametrize("method", ["spawn", "fork", "forkserver", "subprocess"])
def test_child_processes_are_traced(traced, tmp_path, method):
    got = traced(
        f"""
        import multiprocessing, subprocess
        from support import fake_cuda as cuda
        def work():
            cuda.init()
            with span("child"):
                cuda.kernels(3)
        if sys.argv[1:] == ["child"]:
            work()
        elif __name__ == "__main__":
            os.chdir("/")
            for _ in range(2):
                if {method!r} == "subprocess":
                    subprocess.run([sys.executable, __file__, "child"], check=True)
                else:
                    child = multiprocessing.get_context({method!r}).Process(target=work)
                    child.start(), child.join()
                    assert child.exitcode == 0
    """,
        OTEL_GPU_OUTPUT="out",
    )
    for data in got, Data.from_recording(tmp_path / "out"):
        assert [data.owner(kernel) for kernel in data.operations] == ["child"] * 6
        assert len({kernel.resource["service.instance.id"] for kernel in data.operations}) == 2
        assert data.total("gpu.kernel.launches") == 6
