"""Starts the real servers on loopback from the configs in collector-config/.

Only addresses and waiting times are overridden. To keep a Jaeger running until Ctrl-C:

    python tests/stack/servers.py [FOLDER_WITH_A_BUILD_OF_JAEGER_UI]
"""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import requests
import yaml

CONFIG = Path(__file__).resolve().parents[2] / "collector-config"
BIN = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "otel-gpu/servers/bin"
STUCK_SECONDS = 5  # in place of the two minutes of GPUCollectiveStuck

session = requests.Session()
session.trust_env = False  # no proxy
_reservations = []


def free_address():
    """A port that stays bound, so that no parallel test gets it, but that Go can listen on."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    _reservations.append(reservation)
    return f"127.0.0.1:{reservation.getsockname()[1]}"


def load(path):
    return yaml.safe_load((CONFIG / path).read_text())


def get(url, **params):
    response = session.get(url, params=params, timeout=120)  # One trace is over 200 MB.
    assert response.ok, f"{response.url}: {response.text}"
    return response


def wait_for(condition, what, timeout=30):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.1)
    return value


class Server(contextlib.AbstractContextManager):
    def __init__(self):
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)

    def _start(self, name, arguments, ready, env=None):
        log = self.folder / "log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [BIN / name, *arguments], env=env or {}, stdout=output, stderr=output
            )
        try:
            wait_for(lambda: ready in log.read_text() or self.process.poll() is not None, name)
            assert self.process.poll() is None, f"{name} did not start"
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        lines = (self.folder / "log").read_text().splitlines()
        for line in [line for line in lines if not re.search(r"\tinfo\t|=INFO", line)][-10:]:
            print(line, file=sys.stderr)
        self._folder.cleanup()


class OtlpServer(Server):
    """Receives OTLP at the addresses `grpc` and `http`."""

    def __init__(self):
        super().__init__()
        self.grpc, self.http = free_address(), free_address()

    def environ(self, protocol="grpc"):
        """What points a traced program at this server."""
        address = self.grpc if protocol == "grpc" else self.http
        return {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{address}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        }

    def _start_with(self, name, configs, overrides, env=None):
        overrides = {
            "receivers.otlp.protocols.grpc.endpoint": self.grpc,
            "receivers.otlp.protocols.http.endpoint": self.http,
            **overrides,
        }
        flags = [f"--config={CONFIG / config}" for config in configs]
        flags += [f"--set={key}={json.dumps(value)}" for key, value in overrides.items()]
        self._start(name, flags, "Everything is ready", env)


class Jaeger(OtlpServer):
    def __init__(self, ui=None):
        super().__init__()
        address = free_address()
        self.url = f"http://{address}"
        overrides = {
            "extensions.jaeger_query.http.endpoint": address,
            "extensions.jaeger_query.grpc.endpoint": free_address(),
        }
        if ui:  # Jaeger's Go module holds only a placeholder page
            overrides["extensions.jaeger_query.ui.assets_path"] = str(ui)
        self._start_with("jaeger", ["jaeger/jaeger.yaml"], overrides)

    def spans(self, trace_id):
        response = session.get(f"{self.url}/api/traces/{trace_id}", timeout=30)
        return response.json()["data"][0]["spans"] if response.ok else []

    def search(self, service, tags=None, **filters):
        query = {"service": service, "tags": json.dumps(tags or {}), "limit": 1000, **filters}
        return get(f"{self.url}/api/traces", **query).json()["data"]


class Collector(OtlpServer):
    """Runs base.yaml and the named files of collector-config/collector."""

    def __init__(self, *names, env=None, overrides=None):
        super().__init__()
        env, overrides = env or {}, dict(overrides or {})
        self.own_metrics = free_address()
        readers = load("collector/base.yaml")["service"]["telemetry"]["metrics"]["readers"]
        host, port = self.own_metrics.split(":")
        readers[0]["pull"]["exporter"]["prometheus"].update(host=host, port=int(port))
        overrides["service.telemetry.metrics.readers"] = readers
        if "prometheus-scrape" in names:
            self.exposed = overrides["exporters.prometheus.endpoint"] = free_address()
        configs = [f"collector/{name}.yaml" for name in ("base", *names)]
        self._start_with("otelcol", configs, overrides, env)

    @classmethod
    def agent(cls, gateways):
        """With a list of gateways in place of the cluster's DNS."""
        resolver = "exporters.load_balancing.resolver"
        static = {"hostnames": [gateway.grpc for gateway in gateways]}
        return cls("agent", overrides={f"{resolver}.dns": None, f"{resolver}.static": static})

    def metric(self, name):
        """The sum of one of the collector's own metrics."""
        text = get(f"http://{self.own_metrics}/metrics").text
        return sum(map(float, re.findall(rf"^otelcol_{name}(?:{{.*}})? (\S+)", text, re.M)))


class Prometheus(Server):
    """Runs a config of collector-config/prometheus with the flags that compose.yaml gives.

    `targets` maps a scrape job to its address; the other jobs are left out.
    """

    def __init__(self, name, targets=None):
        super().__init__()
        address = free_address()
        self.url = f"http://{address}"
        self._write_config(name, targets or {})
        shipped = load("compose.yaml")["services"]["prometheus"]["command"]
        flags = [
            f"--config.file={self.folder / 'prometheus.yaml'}",
            f"--storage.tsdb.path={self.folder / 'data'}",
            f"--web.listen-address={address}",
            "--scrape.discovery-reload-interval=100ms",  # Or the first scrape waits five seconds.
            *(flag for flag in shipped if "enable" in flag),
        ]
        self._start("prometheus", flags, "Server is ready")

    def _write_config(self, name, targets):
        config = load(f"prometheus/{name}.yaml")
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        for file in config["rule_files"]:
            rules = (CONFIG / "prometheus" / file).read_text()
            (self.folder / file).write_text(rules.replace(") > 120\n", f") > {STUCK_SECONDS}\n"))
        config["scrape_configs"] = [
            {**job, "static_configs": [{"targets": [targets[job["job_name"]]]}]}
            for job in config["scrape_configs"]
            if job["job_name"] in targets
        ]
        (self.folder / "prometheus.yaml").write_text(yaml.safe_dump(config))

    def api(self, path, **params):
        return get(f"{self.url}/api/v1/{path}", **params).json()["data"]

    def query(self, expression):
        """Returns (labels, value) for each series."""
        series = self.api("query", query=expression)["result"]
        return [(each["metric"], float(each["value"][1])) for each in series]

    def alerting(self, name):
        """The series that meet an alert's condition now, however long it waits to fire."""
        (group,) = load(self.folder / "alerts.yaml")["groups"]
        (rule,) = (rule for rule in group["rules"] if rule.get("alert") == name)
        return self.query(rule["expr"])


if __name__ == "__main__":
    with Jaeger(*sys.argv[1:]) as jaeger, contextlib.suppress(KeyboardInterrupt):
        print(f"Jaeger: {jaeger.url}\nOTLP/gRPC: http://{jaeger.grpc}")
        print(f"OTLP/HTTP: http://{jaeger.http}", flush=True)
        jaeger.process.wait()
