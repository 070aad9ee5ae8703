import json
import signal
import socket
import time
import urllib.request
from contextlib import suppress

import pytest
from devices.helpers import COMMAND, latest, monitor, wait_for
from doubles import nvml

from otel_gpu.devices.discovery import Discovery
from support import programs
from support.otlp import Data, attributes
from support.receiver import refusing_endpoint


def resource(data):
    return attributes(data.metrics[-1].resource_metrics[0].resource.attributes)


@pytest.mark.parametrize(
    ("receiver", "stop"),
    [("grpc", signal.SIGTERM), ("http/protobuf", signal.SIGINT)],
    indirect=["receiver"],
)
def test_monitor_exports_at_once_and_again_when_stopped(receiver, stop, tmp_path):
    data, environ = receiver.data, nvml.environ(tmp_path, uncorrected=7)
    with monitor("--interval", "600", stop=stop, **receiver.environ, **environ) as process:
        wait_for(lambda: data.metrics)
        nvml.steer(environ["FAKE_NVML"], uncorrected=9)
    assert len(data.metrics) == 2
    assert latest(data, nvml.FIRST)["hw.errors uncorrected"] == 2
    assert latest(data, nvml.SECOND)["hw.gpu.utilization general"] == 0.12
    assert resource(data)["service.name"] == "otel-gpu-monitor"
    assert resource(data)["host.name"] == socket.gethostname()
    assert process.err == f"otel-gpu: monitoring {nvml.FIRST}, {nvml.SECOND} every 600 s\n"


def test_monitor_follows_the_standard_settings(receiver, tmp_path):
    with monitor(
        OTEL_METRIC_EXPORT_INTERVAL="100",
        OTEL_RESOURCE_ATTRIBUTES="service.name=fleet",
        **receiver.environ,
        **nvml.environ(tmp_path),
    ):
        wait_for(lambda: receiver.data.metrics)
        wait_for(lambda: len(receiver.data.metrics) >= 5, seconds=8)
    assert resource(receiver.data)["service.name"] == "fleet"


def test_monitor_reports_mig_instances_under_their_card(receiver, tmp_path):
    data = receiver.data
    with monitor(**receiver.environ, **nvml.environ(tmp_path, mig=1)):
        wait_for(lambda: data.metrics)
    limits = {
        attributes(point.attributes)["hw.id"]: point.as_double
        for point in data.points("hw.gpu.memory.limit", parent=nvml.SECOND)
    }
    assert limits == dict.fromkeys(nvml.INSTANCES, 10 << 30)
    assert len(data.points("hw.power")) == 2
    assert "hw.gpu.utilization general" not in latest(data, nvml.SECOND)


def test_monitor_leaves_out_a_device_for_as_long_as_it_hangs(receiver, tmp_path):
    data, environ = receiver.data, nvml.environ(tmp_path)
    with monitor("--interval", "0.2", **receiver.environ, **environ):
        wait_for(lambda: latest(data, nvml.FIRST))
        nvml.steer(environ["FAKE_NVML"], hang=1)
        wait_for(lambda: not latest(data, nvml.FIRST))
        assert latest(data, nvml.SECOND)["hw.power"] == 350.5
        nvml.steer(environ["FAKE_NVML"], throttle=64)
        wait_for(lambda: latest(data, nvml.FIRST).get("hw.status degraded"))


def test_monitor_records_without_a_server(tmp_path):
    folder = tmp_path / "recording"
    with monitor(OTEL_GPU_OUTPUT=str(folder), **nvml.environ(tmp_path)) as process:
        wait_for(folder.exists)
    assert latest(Data.from_recording(folder), nvml.FIRST)["hw.power"] == 350.5
    assert process.err.count("\n") == 1
    files = "--html", tmp_path / "page.html", "--perfetto", tmp_path / "trace.json"
    report = json.loads(programs.run([COMMAND, "report", folder, "--json", *files]).stdout)
    assert ([row["peak_power"] for row in report["power"]], report["notes"]) == ([350.5] * 2, [])
    assert "Power (W)" in (tmp_path / "trace.json").read_text("utf-8")


def test_monitor_can_be_scraped(tmp_path):
    with refusing_endpoint() as endpoint:
        port = endpoint.rpartition(":")[2]
    pages = []

    def scraped():
        with suppress(OSError):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"{endpoint}/metrics", timeout=10) as page:
                pages.append(page.read().decode())
        return pages and "hw_power" in pages[-1]

    with monitor(
        OTEL_METRICS_EXPORTER="prometheus",
        OTEL_EXPORTER_PROMETHEUS_HOST="127.0.0.1",
        OTEL_EXPORTER_PROMETHEUS_PORT=port,
        **nvml.environ(tmp_path),
    ) as process:
        assert "monitoring" in process.stderr.readline()
        wait_for(scraped)
    power = [line for line in pages[-1].splitlines() if line.startswith("hw_power_watts{")]
    assert [line.rpartition(" ")[2] for line in power] == ["350.5", "350.5"]


def test_monitor_stops_promptly_without_a_collector(tmp_path):
    with (
        refusing_endpoint() as endpoint,
        monitor(OTEL_EXPORTER_OTLP_ENDPOINT=endpoint, **nvml.environ(tmp_path)) as process,
    ):
        assert "monitoring" in process.stderr.readline()
        stopped = time.monotonic()
    assert time.monotonic() - stopped < 6
    assert "cannot deliver" in process.err


def test_monitor_without_a_device_says_so_in_one_line(receiver, tmp_path):
    if Discovery().find("amd", None) or Discovery().find("intel", None):
        pytest.skip("this machine has an AMD or Intel GPU")
    environ = {**receiver.environ, **nvml.environ(tmp_path, init=9)}
    process = programs.run([COMMAND, "monitor"], exit_code=1, **environ)
    (line,) = process.stderr.splitlines()
    assert "found no GPU" in line
    assert "nvidia: Driver Not Loaded" in line
    assert process.stdout == ""


@pytest.mark.parametrize(
    "setting", [{"OTEL_METRICS_EXPORTER": "none"}, {"OTEL_SDK_DISABLED": "true"}]
)
def test_monitor_with_nowhere_to_export_says_so(receiver, tmp_path, setting):
    environ = {**receiver.environ, **nvml.environ(tmp_path), **setting}
    process = programs.run([COMMAND, "monitor"], exit_code=1, **environ)
    (line,) = process.stderr.splitlines()
    assert "nowhere to export" in line


@pytest.mark.parametrize("interval", ["0", "nan", "inf", "soon"])
def test_a_bad_interval_is_refused(receiver, interval):
    command = [COMMAND, "monitor", "--interval", interval]
    assert "--interval" in programs.run(command, exit_code=2, **receiver.environ).stderr


def test_help_lists_the_subcommands():
    commands = programs.run([COMMAND, "--help"]).stdout.partition("Commands:")[2]
    wanted = {"run", "pause", "resume", "report", "diff", "upload", "doctor", "monitor"}
    assert wanted <= set(commands.split())


@pytest.mark.parametrize(
    ("arguments", "setting"),
    [
        (["report", "."], "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"),
        (["monitor"], "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"),
        (["run", "true"], "OTEL_PROPAGATORS"),
        (["doctor"], "OTEL_METRICS_EXEMPLAR_FILTER"),
    ],
)
def test_a_setting_that_the_sdk_refuses_gets_one_line(receiver, tmp_path, arguments, setting):
    variables = {**receiver.environ, setting: "plenty"}
    process = programs.run([COMMAND, *arguments], cwd=tmp_path, exit_code=1, **variables)
    (line,) = process.stderr.splitlines()
    assert line.startswith("otel-gpu: check the OTEL_* settings: ")
    assert "plenty" in line
