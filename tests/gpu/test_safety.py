import json
import os
import shutil

import pytest

from support import programs

CUPY = """
    import cupy, otel_gpu, threading
    module = cupy.RawModule(code='''
        extern "C" __global__ void tick() {}
        extern "C" __global__ void fail() { __trap(); }
        extern "C" __global__ void spin(long long nanoseconds) {
            long long start, now;
            asm volatile("mov.u64 %0, %globaltimer;" : "=l"(start));
            do asm volatile("mov.u64 %0, %globaltimer;" : "=l"(now));
            while (now - start < nanoseconds);
        }''')
    def launch(name, *arguments):
        module.get_function(name)((1,), (1,), tuple(map(cupy.int64, arguments)))
    synchronize = cupy.cuda.runtime.deviceSynchronize
    launch("tick"), launch("spin", 1), module.get_function("fail"), synchronize()
"""
EXITS = int(os.getenv("GPU_TEST_EXITS", "200"))


def test_unified_memory_counters_are_on(traced):
    got = traced(CUPY)
    assert got.total("otel_gpu.feature.status", feature="unified_memory", status="on") == 1
    assert got.points("gpu.page_faults") == []


def test_a_long_kernel_and_short_ones_beside_it(traced):
    got = traced(
        CUPY,
        """
        with span("request"):
            launch("spin", 20 * 10**9)
            with cupy.cuda.Stream(non_blocking=True):
                for _ in range(100):
                    launch("tick"), time.sleep(0.1)
            synchronize()
    """,
    )
    longest = max(span.end - span.start for span in got.named("spin"))
    assert longest == pytest.approx(20e9, rel=0.01)
    assert [got.total("gpu.kernel.launches", name=name) for name in ("spin", "tick")] == [2, 101]
    assert got.dropped == {}


def test_what_still_runs_at_the_end_is_counted(traced):
    got = traced(
        CUPY,
        """
        launch("spin", 3 * 10**9)
        with cupy.cuda.Stream(non_blocking=True):
            launch("tick")
        otel_gpu.GPUInstrumentor().uninstrument()
    """,
    )
    assert (got.total("gpu.kernel.launches", name="tick"), got.dropped) == (2, {"unfinished": 1})


def test_a_sticky_error(traced):
    got = traced(
        CUPY,
        """
        launch("fail")
        try:
            synchronize()
        except cupy.cuda.runtime.CUDARuntimeError:
            time.sleep(0.5)
            sys.exit(5)
    """,
        exit_code=5,
    )
    print(got.dropped, got.stderr[-300:])
    assert got.total("gpu.kernel.launches") + sum(got.dropped.values()) == 3


def test_a_device_reset(traced):
    got = traced("""
        import ctypes
        driver = ctypes.CDLL("libcuda.so.1")
        context, memory = ctypes.c_void_p(), ctypes.c_void_p()
        assert driver.cuInit(0) == 0
        for turn in range(3):
            assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
            driver.cuCtxSetCurrent(context)
            driver.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(64))
            with span(f"turn {turn}"):
                assert driver.cuMemsetD8_v2(memory, 0, ctypes.c_size_t(64)) == 0
            assert driver.cuDevicePrimaryCtxReset_v2(0) == 0
    """)
    assert sorted(map(got.owner, got.named("memset"))) == ["turn 0", "turn 1", "turn 2"]


@pytest.mark.parametrize("host_calls", ["false", "true"])
def test_pausing_while_four_threads_launch_and_replay(traced, host_calls):
    got = traced(
        CUPY,
        """
        def work(name, graph):
            with span(name), cupy.cuda.Stream(non_blocking=True) as stream:
                x, y = cupy.empty(4).data, cupy.empty(4).data
                while not done.is_set():
                    launch("tick"), x.copy_from_device_async(y, 4)
                    graph.launch(stream), stream.synchronize()
        def capture():
            with cupy.cuda.Stream(non_blocking=True) as stream:
                stream.begin_capture()
                [launch("tick") for _ in range(10)]
                return stream.end_capture()
        done = threading.Event()
        threads = [threading.Thread(target=work, args=[f"thread {i}", capture()]) for i in range(4)]
        last = capture()
        [thread.start() for thread in threads]
        for _ in range(200):
            otel_gpu.pause(), time.sleep(0.005), otel_gpu.resume(), time.sleep(0.005)
        done.set(), [thread.join() for thread in threads]
        with span("after"):
            last.launch(), launch("tick"), synchronize()
    """,
        OTEL_GPU_API=host_calls,
    )
    print(got.total("gpu.kernel.launches"), got.dropped)
    assert got.work("after")["gpu.kernel.count"] == 11
    assert got.total("gpu.kernel.launches") > 200


COPYING_THREADS = """
    def copy():
        with cupy.cuda.Stream(non_blocking=True):
            x, y = cupy.empty(4), cupy.empty(4)
            while not done.is_set():
                x.data.memset_async(0, 4), y.set(x.get()), x.data.copy_from_device_async(y.data, 4)
                launch("tick")
    done = threading.Event()
    threads = [threading.Thread(target=copy) for _ in range(3)]
    [thread.start() for thread in threads]
"""
THEN_ONE_KERNEL = """
    done.set(), [thread.join() for thread in threads]
    with span("after"):
        launch("tick"), synchronize()
"""


def test_pausing_while_threads_copy_and_fill(traced):
    pausing = """
        for _ in range(200):
            otel_gpu.pause(), time.sleep(0.005), otel_gpu.resume(), time.sleep(0.005)
    """
    got = traced(CUPY, COPYING_THREADS, pausing, THEN_ONE_KERNEL)
    print(got.total("gpu.kernel.launches"), got.dropped)
    assert got.work("after")["gpu.kernel.count"] == 1


def test_another_profiler_starts_and_stops_while_threads_copy_and_fill(traced):
    profiling = """
        for _ in range(20):
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
                time.sleep(0.01)
            time.sleep(0.01)
    """
    got = traced("import torch", CUPY, COPYING_THREADS, profiling, THEN_ONE_KERNEL)
    print(got.total("gpu.kernel.launches"), got.dropped)
    assert got.work("after")["gpu.kernel.count"] == 1


@pytest.mark.alone
def test_replays_in_a_long_pause_take_no_memory(traced):
    got = traced(
        CUPY,
        """
        import numpy, psutil
        x, y = cupy.empty(4).data, cupy.empty(4).data
        stream = cupy.cuda.Stream(non_blocking=True).use()
        stream.begin_capture()
        [launch("tick") for _ in range(96)]
        [(x.copy_from_device_async(y, 4), x.memset_async(0, 4)) for _ in range(2)]
        graph = stream.end_capture()
        def megabytes_after(replays):
            [graph.launch() for _ in range(replays)], stream.synchronize()
            free, total = cupy.cuda.runtime.memGetInfo()
            return numpy.array([total - free, psutil.Process().memory_info().rss]) / 1e6
        graph.launch(), otel_gpu.pause()
        before = megabytes_after(20_000)
        print(*(megabytes_after(80_000) - before))
        otel_gpu.resume()
        with span("after"):
            graph.launch(), stream.synchronize()
    """,
    )
    print(got.stdout)
    assert max(map(float, got.stdout.split())) < 16
    assert (got.work("after")["gpu.kernel.count"], got.dropped) == (96, {})


def test_exiting_while_a_daemon_thread_launches(traced):
    got = traced(
        f"""
        import cupy, threading
        def work():
            x = cupy.empty(64, cupy.uint8)
            while True:
                x.data.memset_async(0, 64), started.set()
        codes = []
        for child in range({EXITS}):
            if child >= 4:
                codes.append(os.wait()[1])
            if os.fork() == 0:
                started = threading.Event()
                threading.Thread(target=work, daemon=True).start()
                started.wait(), time.sleep(0.02), sys.exit()
        print(codes + [os.wait()[1] for _ in range(4)])
    """,
        timeout=600,
        PYTHONWARNINGS="ignore",
    )
    assert (json.loads(got.stdout), got.stderr) == ([0] * EXITS, "")
    assert len(got.points("gpu.busy.time")) == EXITS


def test_sampled_capture_and_whole_graphs(traced):
    got = traced(
        CUPY,
        """
        with cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            [launch("tick") for _ in range(10)]
            graph = stream.end_capture()
        for _ in range(300):
            with span("step"):
                launch("spin", 100_000), graph.launch(), launch("tick")
    """,
        OTEL_GPU_CAPTURE="sampled",
        OTEL_GPU_GRAPHS="whole",
        OTEL_TRACES_SAMPLER="traceidratio",
        OTEL_TRACES_SAMPLER_ARG="0.2",
    )
    assert got.named("step")
    for step in got.named("step"):
        (work,) = got.children(step)
        assert sorted(span.name for span in got.children(work)) == ["graph", "spin", "tick"]


PROFILERS = {
    "Proton": """
        import re, torch, triton.profiler as proton
        x = torch.ones(8, device="cuda")
        work = lambda: (x.add_(1), torch.cuda.synchronize())
        start = lambda: proton.start("profile")
        def stop():
            proton.finalize()
            return sum(map(int, re.findall(r'"count": ?(\\d+)', open("profile.hatchet").read())))
    """,
    "JAX": """
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import glob, jax
        x, function = jax.numpy.ones(8), jax.jit(lambda x: jax.numpy.sin(x) + 1)
        work = lambda: function(x).block_until_ready()
        start = lambda: jax.profiler.start_trace("profile")
        def stop():
            jax.profiler.stop_trace()
            (path,) = glob.glob("profile/**/*.xplane.pb", recursive=True)
            data = jax.profiler.ProfileData.from_file(path)
            lines = [line for plane in data.planes if "GPU" in plane.name for line in plane.lines]
            return sum(len(list(line.events)) for line in lines if "Stream" in line.name)
    """,
}


@pytest.mark.parametrize("profiler", PROFILERS)
def test_other_profilers_keep_working(traced, profiler):
    got = traced(
        PROFILERS[profiler],
        """
        work(), start()
        [work() for _ in range(10)]
        print(stop())
        with span("after"):
            [work() for _ in range(5)]
    """,
    )
    print(got.dropped, got.stderr[-1000:])
    assert got.stdout == "10\n"
    after, work = got.one("after"), got.work("after")
    assert work["gpu.kernel.count"] == 5
    assert after.start < work.start < work.end < after.end


@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
def test_under_nsight_compute(tmp_path):
    app = programs.write_program(tmp_path, CUPY)
    ncu = ["ncu", "--clock-control", "none", "--metrics", "launch__grid_size", "-k", "tick"]
    process = programs.run(
        [*ncu, programs.LAUNCHER, "--gpu", "--gpu_output", tmp_path, "python", app]
    )
    print(process.stderr)
    assert "launch__grid_size" in process.stdout
    assert "CUDA is not traced" in process.stderr or "x  tick" in process.stderr
