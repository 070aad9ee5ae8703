import pytest

# Each defines launch(), which runs one kernel, and wait().
PROGRAMS = {
    "cupy": """
        import cupy
        x = cupy.ones(1024)
        launch, wait = lambda: cupy.sin(x), cupy.cuda.Device().synchronize
    """,
    "jax": """
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        import jax
        x, results = jax.numpy.ones(1024), []
        function = jax.jit(lambda x: jax.numpy.sin(x) + 1)
        launch, wait = lambda: results.append(function(x)), lambda: jax.block_until_ready(results)
    """,
    "triton": """
        import torch, triton, triton.language as tl
        @triton.jit
        def double(x):
            at = tl.arange(0, 1024)
            tl.store(x + at, tl.load(x + at) * 2)
        x = torch.ones(1024, device="cuda")
        launch, wait = lambda: double[(1,)](x), torch.cuda.synchronize
    """,
    "numba": """
        import numpy
        numpy.row_stack = numpy.vstack  # numba-cuda still uses this alias.
        from numba import cuda
        @cuda.jit
        def increment(x):
            x[cuda.grid(1)] += 1
        x = cuda.device_array(512 * 256)
        launch, wait = lambda: increment[512, 256](x), cuda.synchronize
    """,
}


@pytest.mark.parametrize("framework", PROGRAMS)
def test_kernels_arrive_under_their_span(traced, framework):
    got = traced(
        "from importlib.util import find_spec",
        f"if not find_spec({framework!r}): sys.exit(print('absent'))",
        PROGRAMS[framework],
        """
        launch(), wait()
        with span("request"):
            for _ in range(25):
                launch()
            wait()
    """,
    )
    if got.stdout == "absent\n":
        pytest.skip(f"{framework} is not installed")
    print({(got.owner(span), span.name) for span in got.operations}, got.stderr)
    request, work = got.one("request"), got.work("request")
    assert work["gpu.kernel.count"] == 25
    assert request.start < work.start < work.end < request.end
    assert got.dropped == {}


def test_occupancy_is_what_the_driver_computes(traced):
    pytest.importorskip("cupy")
    got = traced("""
        import cupy
        blocks_that_fit = cupy.cuda.driver.occupancyMaxActiveBlocksPerMultiprocessor
        kernel = cupy.RawKernel('extern "C" __global__ void idle() {}', "idle")
        kernel.max_dynamic_shared_size_bytes = 100_000
        for threads, shared in (32, 0), (96, 0), (256, 40_000), (1024, 100_000):
            kernel((1,), (threads,), (), shared_mem=shared)
            blocks = blocks_that_fit(kernel.kernel.ptr, threads, shared)
            print(blocks * threads / cupy.cuda.Device().attributes["MaxThreadsPerMultiProcessor"])
    """)
    limits = [span.attributes.get("gpu.kernel.occupancy_limit") for span in got.named("idle")]
    assert limits == ["block_size", "block_size", "shared_memory", None]
    assert [span["gpu.kernel.occupancy"] for span in got.named("idle")] == list(
        map(float, got.stdout.split())
    )


def test_workers_keep_a_request_only_while_it_is_open(traced):
    pytest.importorskip("cupy")
    got = traced("""
        import asyncio, cupy, threading
        def launch(name):
            cupy.RawKernel(f'extern "C" __global__ void {name}() {{}}', name)((1,), (1,), ())
        async def batcher(waiting):
            while done := await waiting.get():
                done.set_result(launch("batched"))
        async def serve():
            loop, waiting, task = asyncio.get_running_loop(), asyncio.Queue(), None
            for number in range(3):
                with span(f"request {number}"):
                    task = task or asyncio.create_task(batcher(waiting))
                    waiting.put_nowait(done := loop.create_future())
                    await done
                    await loop.run_in_executor(None, launch, "executed")
                    (thread := threading.Thread(target=launch, args=["threaded"])).start()
                    thread.join()
        asyncio.run(serve())
    """)

    def owners(name):
        return [got.owner(span) for span in sorted(got.named(name), key=lambda span: span.start)]

    assert owners("executed") == owners("threaded") == [f"request {n}" for n in range(3)]
    assert owners("batched") == ["request 0", None, None]
