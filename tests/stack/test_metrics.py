"""The real command's metrics, read back through PromQL by each of the three ways in."""

import json
import re
import socket
from contextlib import ExitStack
from functools import partial

import pytest

from stack.dashboards import DASHBOARDS, queries
from stack.ranks import running_rank
from stack.servers import Collector, Jaeger, Prometheus, free_address, load, wait_for
from support import programs

pytestmark = pytest.mark.slow

RANK = """
    import select
    from support import fake_cuda as cuda
    from support.fake_nccl import Communicator
    from support.fake_sampling import fake, load, stall
    cuda.init()
    fake().fake_set_context_exists(True)
    load({"": 50}, 0, 2**63)
    device = int(os.environ["RANK"])
    world = Communicator(rank=device, ranks=2)
    with span("load"):
        cuda.kernels(1000 + device, ["init"])
        cuda.cupti().fake_allocate(0x1000, 4096, False)
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        with span("step"):
            cuda.copy(4096, device=device)
            cuda.kernel("gemm", device=device, duration=40_000_000)
            world.call(device=device)
            cuda.page(cuda.GPU_FAULT, device=device)
            cuda.page(cuda.MOVE_TO_DEVICE, 4096, cause=cuda.BY_FAULT, device=device)
            cuda.page(cuda.THRASHING, 4096)
            stall("gemm", "barrier", 100)
"""


@pytest.fixture(scope="module", params=["otlp", "scrape"])
def job(request, installed, tmp_path_factory):
    """Prometheus and Jaeger, while two ranks run and the first of their cards goes bad."""
    app = programs.write_program(tmp_path_factory.mktemp("job"), RANK)
    with ExitStack() as stack:
        start = stack.enter_context
        jaeger = start(Jaeger())
        env = {"JAEGER_ENDPOINT": jaeger.grpc}
        if request.param == "otlp":
            prometheus = start(Prometheus("otlp"))
            env["PROMETHEUS_URL"] = prometheus.url
        collector = start(Collector("jaeger", f"prometheus-{request.param}", env=env))
        if request.param == "scrape":
            prometheus = start(Prometheus("scrape", {"gpu": collector.exposed}))
        for rank, sampling in enumerate([{"OTEL_GPU_COUNTERS": "on"}, {"OTEL_GPU_STALLS": "on"}]):
            start(running_rank(app, rank, **sampling, **collector.environ()))
        wait_for(lambda: prometheus.query("hw_errors_total"), "a first reading", timeout=60)
        app.with_name("nvml").write_text("throttle 64\nuncorrected 1\n")
        wait_for(lambda: prometheus.query("hw_errors_total > 0"), "the error")
        for series in ("gpu_page_thrashing_total", "hw_power_watts"):
            settled = f"count(count by (gpu_rank) (count_over_time({series}[1m]) > 4)) == 2"
            wait_for(partial(prometheus.query, settled), "both ranks", timeout=60)
        for query in ("gpu_kernel_counter_value", "rate(gpu_kernel_stall_samples_total[1m]) > 0"):
            wait_for(partial(prometheus.query, query), "samples", timeout=60)
        yield prometheus, jaeger


def test_each_rank_has_exact_series_of_its_own(job):
    prometheus, _ = job
    series = prometheus.query('gpu_kernel_launches_total{gpu_kernel_name="init"}')
    assert {labels["gpu_rank"]: value for labels, value in series} == {"0": 1000, "1": 1001}
    assert {(labels["job"], labels["gpu_job_id"]) for labels, _ in series} == {("train", "42")}
    for label in ("instance", "process_pid"):
        assert len({labels[label] for labels, _ in series}) == 2


@pytest.mark.parametrize("name", sorted(DASHBOARDS))
def test_every_panel_has_data(job, name):
    prometheus, _ = job
    for panel, target, query in queries(prometheus, DASHBOARDS[name]):
        series = [labels for labels, value in prometheus.query(query) if value >= 0]  # not NaN
        assert series, f"{panel['title']}: {query}"
        shown = re.findall(r"{{(\w+)}}", target["legendFormat"])
        linked = re.findall(r"__field\.labels\.(\w+)", json.dumps(panel))
        assert series[0].keys() >= {*shown, *linked}, panel["title"]


@pytest.mark.parametrize("name", sorted(DASHBOARDS))
def test_exemplars_lead_to_a_trace_with_gpu_work(job, name):
    prometheus, jaeger = job
    links = load("grafana/datasources.yaml")["datasources"][0]["jsonData"]
    (label,) = {link["name"] for link in links["exemplarTraceIdDestinations"]}
    (query,) = (q for _, target, q in queries(prometheus, DASHBOARDS[name]) if "exemplar" in target)
    series = prometheus.api("query_exemplars", query=query)
    trace = series[0]["exemplars"][0]["labels"][label]
    wait_for(lambda: "gpu.work" in {span["operationName"] for span in jaeger.spans(trace)}, trace)


def test_alerts_find_what_is_wrong_with_the_job(job):
    prometheus, _ = job

    def found(alert, label):
        return [(labels["hw_id"][:6], labels[label]) for labels, _ in prometheus.alerting(alert)]

    assert found("GPUIdleInRunningJob", "gpu_rank") == [("GPU-a0", "1")]  # it only loaded there
    assert found("GPUThrottled", "hw_gpu_throttle_reason") == [("GPU-a0", "thermal")]
    assert found("GPUUncorrectedErrors", "host_name") == [("GPU-a0", socket.gethostname())]
    thrashing = prometheus.alerting("GPUMemoryThrashing")
    assert {labels["gpu_rank"] for labels, _ in thrashing} == {"0", "1"}
    assert not prometheus.alerting("GPUCollectiveStuck")
    assert prometheus.query("otel_gpu_dropped_total")
    assert not prometheus.alerting("GPUTelemetryDropped")


def test_a_process_is_scraped_directly(start, tmp_path):
    address = free_address()
    host, port = address.split(":")
    rank = running_rank(
        programs.write_program(tmp_path, RANK),
        1,
        OTEL_TRACES_EXPORTER="none",
        OTEL_METRICS_EXPORTER="prometheus",
        OTEL_EXPORTER_PROMETHEUS_HOST=host,
        OTEL_EXPORTER_PROMETHEUS_PORT=port,
    )
    start(rank)
    prometheus = start(Prometheus("scrape", {"gpu": address}))
    launches = 'gpu_kernel_launches_total{gpu_kernel_name="init", gpu_rank="1"} == 1001'
    wait_for(lambda: prometheus.query(launches), "the launches")
    buckets = 'gpu_operation_duration_seconds_bucket{gpu_operation_type="kernel"}'
    median = f"histogram_quantile(0.5, sum by (le) ({buckets}))"
    assert prometheus.query(median)[0][1] < 10e-6  # the SDK's default buckets would give 2.5 s
