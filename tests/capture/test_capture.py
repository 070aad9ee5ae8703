"""OTEL_GPU_CAPTURE and OTEL_GPU_GRAPHS."""

from collections import Counter

import pytest


def test_sampled_capture_records_only_while_a_sampled_span_is_open(on_fake_cuda):
    got = on_fake_cuda(
        """
        started = time.monotonic()
        for step in range(200):
            with span("step") as current:
                with span("inner"):
                    cuda.kernels(3)
                assert cuda.cupti().fake_is_recording(cuda.KERNEL) == current.is_recording()
                cuda.kernels(2)
            cuda.kernel("outside")
            time.sleep(0.002)
        print(time.monotonic() - started)
    """,
        OTEL_GPU_CAPTURE=" Sampled",
        OTEL_TRACES_SAMPLER="parentbased_traceidratio",
        OTEL_TRACES_SAMPLER_ARG="0.2",
    )
    steps = len(got.named("step"))
    assert 0 < steps < 200
    assert Counter(map(got.owner, got.operations)) == {"inner": 3 * steps, "step": 2 * steps}
    assert got.total("gpu.kernel.launches") == 5 * steps
    assert 0 < got.total("otel_gpu.capture.time") < float(got.stdout) / 2


def test_overlapping_sampled_spans_are_complete(on_fake_cuda):
    got = on_fake_cuda(
        """
        from concurrent.futures import ThreadPoolExecutor
        def serve(_):
            with span("request"):
                cuda.kernel(), time.sleep(0), cuda.kernel()
        list(ThreadPoolExecutor(4).map(serve, range(2000)))
    """,
        OTEL_GPU_CAPTURE="sampled",
        OTEL_TRACES_SAMPLER="traceidratio",
        OTEL_TRACES_SAMPLER_ARG="0.2",
    )
    works = [work for work in got.named("gpu.work") if work.parent]
    assert [work.count for work in works] == [2] * len(got.named("request"))


@pytest.mark.parametrize(("flags", "kernels"), [("01", 1), ("00", 0)])
def test_a_sampled_traceparent_keeps_capture_on(on_fake_cuda, flags, kernels):
    traceparent = f"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-{flags}"
    got = on_fake_cuda("cuda.kernel()", OTEL_GPU_CAPTURE="sampled", TRACEPARENT=traceparent)
    assert got.total("gpu.kernel.launches") == kernels


def test_whole_graphs(on_fake_cuda):
    got = on_fake_cuda(
        """
        import otel_gpu
        def replay():
            now = time.time_ns()
            cuda.launch(*(cuda.operation("node", graph=5, start=now + 1000 * i) for i in range(4)))
        with span("request"):
            replay(), cuda.kernel()
            otel_gpu.pause(), replay()
    """,
        flags=["--gpu", "--gpu_graphs", "whole"],
    )
    graph, _ = got.children(got.work("request"))
    assert (graph.name, graph["gpu.graph.id"], graph.end - graph.start) == ("graph", 5, 4000)
    assert len(got.operations) == 2


@pytest.mark.parametrize(
    ("name", "allowed"),
    [("OTEL_GPU_CAPTURE", "all or sampled"), ("OTEL_GPU_GRAPHS", "nodes or whole")],
)
def test_a_bad_choice_names_the_others(on_fake_cuda, name, allowed):
    got = on_fake_cuda("cuda.kernel()", **{name: "some"})
    assert got.stderr == f"otel-gpu: {name}='some' is ignored: it must be {allowed}\n"
    assert got.total("gpu.kernel.launches") == 1
