"""Graphs, with which CUPTI can crash or hang a program, and launches that it does not see."""

import os

import pytest
from command.helpers import record

RUNS = int(os.getenv("GPU_TEST_RUNS", "2"))


@pytest.fixture(scope="module")
def graphs(build_cuda):
    return build_cuda("graphs.cu")


@pytest.fixture(scope="module")
def device_launches(build_cuda):
    return build_cuda("device_launches.cu", "-rdc=true", "-lcudadevrt")


@pytest.mark.parametrize("run", range(RUNS))
def test_graphs_that_are_updated_cloned_conditional_or_destroyed(graphs, tmp_path, run):
    process, got = record(tmp_path, graphs)
    counted = [got.total("gpu.kernel.launches", name=name) for name in ("plain", "body")]
    assert counted == list(map(int, process.stdout.split()))
    assert got.dropped == {}


@pytest.mark.parametrize("mode", ["nodes", "whole"])
def test_copies_flushes_pauses_and_new_graphs_in_any_order(traced, mode):
    pytest.importorskip("cupy")
    got = traced(
        """
        import collections, cupy, json, otel_gpu, random
        tick = cupy.RawKernel('extern "C" __global__ void tick() {}', "tick")
        x, y, ran = cupy.empty(4), cupy.empty(4), collections.Counter()
        stream = cupy.cuda.Stream(non_blocking=True).use()
        tick.compile()
        def copy():
            x.data.copy_from_device_async(y.data, 4)
        def flush():
            stream.synchronize(), otel_gpu.flush()
        def replay_new_graph():
            stream.begin_capture(), tick((1,), (1,), ())
            stream.end_capture().launch()
        def kernel():
            tick((1,), (1,), ())
        def pause():
            otel_gpu.pause(), flush(), kernel(), replay_new_graph(), otel_gpu.resume()
        actions = [copy, copy, flush, flush, replay_new_graph, replay_new_graph, kernel, pause]
        with span("request"):
            for action in random.Random(0).choices(actions, k=300):
                action(), ran.update([action.__name__])
            stream.synchronize()
        print(ran["copy"] + ran["replay_new_graph"] + ran["kernel"])
    """,
        OTEL_GPU_GRAPHS=mode,
    )
    assert (got.dropped, got.stderr) == ({}, "")
    launched = [
        point.count
        for kind in ("kernel", "graph", "memcpy", "memset")
        for point in got.points("gpu.operation.duration", type=kind)
    ]
    assert sum(launched) == int(got.stdout)
    assert got.total("gpu.memory.usage") <= 1024  # CuPy's two blocks, and nothing of ours.


@pytest.mark.parametrize("way", ["kernel", "graph"])
def test_launches_from_the_device_are_pointed_out(device_launches, tmp_path, way):
    process, got = record(tmp_path, device_launches, way)
    assert (got.total("gpu.kernel.launches"), got.dropped) == (5, {})
    assert "launch others from the device" in process.stderr
    assert got.total("otel_gpu.feature.status", feature="device_launches") == 1


def test_whole_graphs_are_counted_when_the_device_launches_them(device_launches, tmp_path):
    _, got = record(tmp_path, device_launches, "graph", OTEL_GPU_GRAPHS="whole")
    assert (len(got.named("graph")), got.dropped) == (10, {})
