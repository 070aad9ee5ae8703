"""The real command, through the real collector, into the trace stores."""

import pytest

from stack.otlp import FakeTempo
from stack.servers import Collector, Jaeger, wait_for
from support import programs

pytestmark = pytest.mark.slow

TRACES_ONLY = {"OTEL_METRICS_EXPORTER": "none", "OTEL_SERVICE_NAME": "app"}


@pytest.fixture
def jaeger(start):
    return start(Jaeger())


@pytest.fixture
def collector(start, jaeger):
    return start(Collector("jaeger", env={"JAEGER_ENDPOINT": jaeger.grpc}))


def tags(span):
    return {tag["key"]: tag["value"] for tag in span["tags"]}


def names(trace):
    return {span["operationName"] for span in trace["spans"]}


def ancestry(trace, span):
    by_id = {each["spanID"]: each for each in trace["spans"]}
    parents = [ancestry(trace, by_id[parent["spanID"]]) for parent in span["references"]]
    return "/".join([*parents, span["operationName"]])


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_jaeger_tells_which_request_kernel_and_gpu(on_fake_cuda, jaeger, collector, protocol):
    on_fake_cuda(
        """
        with span("quick"):
            cuda.kernel("softmax")
        with span("slow"):
            cuda.copy(4096, device=1)
            cuda.kernel("gemm", device=1, duration=300_000_000)
            time.sleep(0.3)
        """,
        **collector.environ(protocol),
        **TRACES_ONLY,
    )
    wait_for(lambda: sum(len(trace["spans"]) for trace in jaeger.search("app")) == 7, "all spans")

    (trace,) = jaeger.search("app", {"gpu.kernel.name": "gemm"})
    spans = {ancestry(trace, span): span for span in trace["spans"]}
    assert spans.keys() == {
        "slow",
        "slow/gpu.work",
        "slow/gpu.work/memcpy host_to_device",
        "slow/gpu.work/gemm",
    }
    kernel = spans["slow/gpu.work/gemm"]
    assert (kernel["duration"], tags(kernel)["gpu.index"]) == (300_000, 1)
    assert not any(span["warnings"] for span in trace["spans"])

    (on_device,) = jaeger.search("app", {"hw.id": tags(kernel)["hw.id"]})
    (slow_work,) = jaeger.search("app", operation="gpu.work", minDuration="250ms")
    assert on_device["traceID"] == slow_work["traceID"] == trace["traceID"]


def test_the_opencl_demo_goes_straight_into_jaeger(jaeger):
    demo = programs.ROOT / "examples/opencl_demo.py"
    programs.run([programs.LAUNCHER, "--gpu", "python", demo], **jaeger.environ(), **TRACES_ONLY)
    steps = jaeger.search("app", operation="step")
    assert len(steps) == 5
    assert all(names(step) >= {"gpu.work", "diffuse", "sum_rows"} for step in steps)


def test_a_burst_with_long_names_arrives_whole(on_fake_cuda, jaeger, collector):
    on_fake_cuda(
        """
        with span("burst"):
            cuda.kernels(100_000, [letter * 2000 for letter in "abcd"])
        """,
        OTEL_GPU_MAX_SPANS_PER_TRACE="0",
        **collector.environ(),
        **TRACES_ONLY,
    )

    def kernels():
        spans = (span for trace in jaeger.search("app") for span in trace["spans"])
        return sum(len(tags(span).get("gpu.kernel.name", "")) > 1000 for span in spans)

    wait_for(lambda: collector.metric("exporter_sent_spans") > 100_000, "the queue", timeout=120)
    wait_for(lambda: kernels() == 100_000, "every kernel", timeout=120)


def test_a_long_job_stays_within_tempos_limits(on_fake_cuda, start):
    tempo = start(FakeTempo())
    collector = start(Collector("tempo", env={"TEMPO_ENDPOINT": tempo.grpc}))
    on_fake_cuda(
        """
        with span("job"):
            for step in range(3000):
                with span("step"):
                    cuda.kernels(20, [letter * 5000 for letter in "abcdefghij"])
                if step % 500 == 499:
                    trace.get_tracer_provider().force_flush()
        """,
        **collector.environ(),
        **TRACES_ONLY,
    )

    def operations():
        return sum(
            attribute.value.int_value
            for span in tempo.spans + tempo.discarded
            for attribute in span.attributes
            if (span.name, attribute.key) == ("gpu.work", "gpu.operation.count")
        )

    wait_for(lambda: operations() == 60_000, "every operation")
    assert (len(tempo.discarded), tempo.truncated) == (0, [])
