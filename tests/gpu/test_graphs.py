"""Graphs, with which CUPTI can crash or hang a program, and launches that it does not see."""

import os

import pytest
from cli.helpers import record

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
    assert (counted, got.dropped) == (list(map(int, process.stdout.split())), {})


@pytest.mark.parametrize("mode", ["nodes", "whole"])
def test_copies_flushes_pauses_and_new_graphs_in_any_order(traced, mode):
    pytest.importorskip("cupy")
    got = traced(
        """
        import ctypes, cupy, otel_gpu, random
        random.seed(0)
        tick = cupy.RawKernel('extern "C" __global__ void tick() {}', "tick")
        x, y, driver = cupy.empty(4), cupy.empty(4), ctypes.CDLL("libcuda.so.1")
        stream = cupy.cuda.Stream(non_blocking=True).use()
        def copy():
            x.data.copy_from_device_async(y.data, 4)
        def flush():
            stream.synchronize(), otel_gpu.flush()
        def kernel():
            tick((1,), (1,), ())
        def new_graph():
            stream.begin_capture(), kernel()
            graphs.append(stream.end_capture())
        def replay():
            graphs[-1].launch()
        def replay_as_xla():  # Through the driver, with no call to the runtime around it.
            handles = map(ctypes.c_void_p, (graphs[-1].graphExec, stream.ptr))
            assert driver.cuGraphLaunch(*handles) == 0
        def pause():
            otel_gpu.pause()
            for action in random.choices([*launches, flush, flush, new_graph], k=6):
                action()
            otel_gpu.resume()
        graphs, launches = [], [copy, copy, copy, kernel, replay, replay_as_xla]
        actions = random.choices([*launches, flush, flush, new_graph, new_graph, pause], k=500)
        tick.compile(), new_graph()
        with span("request"):
            for action in actions:
                action()
            stream.synchronize()
        print(sum(action in launches for action in actions))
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
    busy = [work for work in got.named("gpu.work") if work["gpu.busy.time"]]
    assert {work.parent for work in busy} == {got.one("request").id}
    assert got.total("gpu.memory.usage") == 1024  # CuPy's two blocks, and nothing of ours.


@pytest.mark.parametrize("way", ["kernel", "graph"])
def test_launches_from_the_device_are_pointed_out(device_launches, tmp_path, way):
    process, got = record(tmp_path, device_launches, way)
    assert (got.total("gpu.kernel.launches"), got.dropped) == (5, {})
    assert "launch others from the device" in process.stderr
    assert got.total("otel_gpu.feature.status", feature="device_launches") == 1


def test_whole_graphs_are_counted_when_the_device_launches_them(device_launches, tmp_path):
    _, got = record(tmp_path, device_launches, "graph", OTEL_GPU_GRAPHS="whole")
    assert (len(got.named("graph")), got.dropped) == (10, {})
