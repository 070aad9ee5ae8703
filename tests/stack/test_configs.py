import re
import subprocess

import pytest
import yaml

from stack.servers import BIN, CONFIG, load

pytestmark = pytest.mark.slow

COMPOSE = load("compose.yaml")["services"]
KUSTOMIZATION = load("kustomization.yaml")
GENERATED = {each["name"]: each for each in KUSTOMIZATION["configMapGenerator"]}


def container(name):
    _, workload = yaml.safe_load_all((CONFIG / f"kubernetes/{name}.yaml").read_text())
    return workload["spec"]["template"]["spec"]["containers"][0]


def config_names(arguments):
    return [re.fullmatch(r"--config=/config/(.+)\.yaml", each)[1] for each in arguments]


COLLECTORS = {
    "jaeger": ["base", "jaeger"],
    "tempo": ["base", "tempo"],
    "prometheus-otlp": ["base", "prometheus-otlp"],
    "prometheus-scrape": ["base", "prometheus-scrape"],
    "compose": config_names(COMPOSE["collector"]["command"]),
    "agent": config_names(container("agent")["args"]),
    "gateway": config_names(container("gateway")["args"]),
    "gateway-tempo": ["base", "tempo", "gateway"],
}


def check(server, *arguments):
    result = subprocess.run([BIN / server, *arguments], capture_output=True, text=True, env={})
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("names", COLLECTORS.values(), ids=COLLECTORS)
def test_collector_config_is_valid(installed, names):
    check("otelcol", "validate", *(f"--config={CONFIG}/collector/{name}.yaml" for name in names))


def test_every_collector_config_is_validated():
    validated = {name for names in COLLECTORS.values() for name in names}
    assert validated == {path.stem for path in CONFIG.glob("collector/*")}


def test_every_pipeline_limits_memory_first():
    for path in CONFIG.glob("collector/*"):
        for pipeline in load(path)["service"].get("pipelines", {}).values():
            if "receivers" in pipeline or "processors" in pipeline:
                assert pipeline["processors"][0] == "memory_limiter", path


def test_jaeger_config_is_valid(installed):
    check("jaeger", "validate", f"--config={CONFIG}/jaeger/jaeger.yaml")


@pytest.mark.parametrize("name", ["otlp", "scrape"])
def test_prometheus_config_is_valid(installed, name):
    check("promtool", "check", "config", CONFIG / f"prometheus/{name}.yaml")


def test_alert_rules(installed):
    check("promtool", "test", "rules", *CONFIG.glob("prometheus/*.test.yaml"))


@pytest.mark.parametrize("service", COMPOSE.values(), ids=COMPOSE)
def test_compose_service_is_pinned_private_and_finds_its_files(service):
    assert re.search(r":v?\d+\.\d+\.\d+$", service["image"])
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    mounts = {target: source for source, target, _ in (v.split(":") for v in service["volumes"])}
    assert all((CONFIG / source).exists() for source in mounts.values())
    for name in re.findall(r"=/config/(\S+)", " ".join(service.get("command", []))):
        assert (CONFIG / mounts["/config"] / name).exists()


@pytest.mark.parametrize("name", ["agent", "gateway"])
def test_kubernetes_mounts_the_configs_that_it_names(name):
    for config in config_names(container(name)["args"]):
        assert f"collector/{config}.yaml" in GENERATED["collector-config"]["files"]


def test_images_are_the_collector_release_that_is_tested():
    module = (CONFIG.parent / "scripts/otelcol/go.mod").read_text()
    release = re.search(r"collector/otelcol v(\S+)", module)[1]
    assert COMPOSE["collector"]["image"].endswith(f":{release}")
    assert KUSTOMIZATION["images"][0]["newTag"] == release
