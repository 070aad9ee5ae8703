"""Each program names a kernel after the span that it must land under."""

import pytest

from support.parents import NO_LIMIT, assert_all_at_home

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def test_nested_spans(on_fake_cuda):
    got = on_fake_cuda("""
        cuda.kernel("none")
        with span("outer"):
            cuda.kernel("outer")
            with span("inner"):
                cuda.kernel("inner")
            cuda.kernel("outer")
        cuda.kernel("none")
    """)
    assert_all_at_home(got, 5)
    assert len(got.named("gpu.work")) in (3, 4)  # The two loose ones may straddle a window.


def test_threads(on_fake_cuda):
    got = on_fake_cuda(
        """
        from concurrent.futures import ThreadPoolExecutor
        def serve(i):
            with span(f"t{i}"):
                for _ in range(50):
                    cuda.kernel(f"t{i}")
            cuda.kernel("main")
        with span("main"), ThreadPoolExecutor(8) as pool:
            list(pool.map(serve, range(40)))
    """,
        **NO_LIMIT,
    )
    assert_all_at_home(got, 40 * 51)


@pytest.mark.parametrize("loop", ["asyncio", "uvloop"])
def test_interleaved_and_inheriting_tasks(on_fake_cuda, loop):
    got = on_fake_cuda(
        f"import asyncio, {loop} as loop",
        """
        async def inherit(name):
            for _ in range(10):
                cuda.kernel(name)
                await asyncio.sleep(0)
        async def serve(name):
            with span(name):
                asyncio.get_running_loop().call_soon(cuda.kernel, name)
                in_thread = asyncio.to_thread(cuda.kernel, name)
                await asyncio.gather(inherit(name), inherit(name), in_thread)
        async def main():
            await asyncio.gather(inherit("none"), *(serve(f"r{i}") for i in range(30)))
        loop.run(main())
    """,
        **NO_LIMIT,
    )
    assert_all_at_home(got, 30 * 22 + 10)


def test_greenlets_and_a_crowded_context(on_fake_cuda):
    got = on_fake_cuda("""
        import contextvars, greenlet
        def serve(name):
            for i in range(200):
                contextvars.ContextVar(str(i)).set(contextvars.copy_context())
            with span(name):
                for _ in range(5):
                    main.switch()
                    cuda.kernel(name)
        main = greenlet.getcurrent()
        servers = [greenlet.greenlet(serve) for _ in range(3)]
        for _ in range(6):
            for i, server in enumerate(servers):
                server.switch(f"g{i}")
    """)
    assert_all_at_home(got, 15)


@pytest.fixture
def fake_torch(tmp_path):
    """Runs backward passes on a thread of its own, named as PyTorch names it."""
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").write_text("from . import autograd")
    (tmp_path / "torch/autograd.py").write_text(
        "import contextvars, ctypes, concurrent.futures as futures\n"
        "name_thread = lambda: ctypes.CDLL(None).prctl(15, b'pt_autograd_0')\n"
        "engine = futures.ThreadPoolExecutor(2, initializer=name_thread)\n"
        "def _engine_run_backward(work):  # PyTorch's native threads inherit nothing.\n"
        "    return contextvars.Context().run(engine.submit, work).result()\n"
        "def backward(work): return _engine_run_backward(work)\n"
    )


@pytest.mark.usefixtures("fake_torch")
def test_backward_passes(on_fake_cuda):
    got = on_fake_cuda("""
        import threading, torch
        def train(name, work):
            with span(name):
                torch.autograd.backward(work)
        def bystander():
            thread = threading.Thread(target=cuda.kernel, args=["none"])
            thread.start(), thread.join()

        train("alone", lambda: cuda.kernel("alone"))
        train("nested", lambda: torch.autograd.backward(lambda: cuda.kernel("nested")))
        torch.autograd.backward(lambda: cuda.kernel("none"))

        both = threading.Barrier(3)
        def overlap():
            both.wait(), cuda.kernel("none"), both.wait()
        threads = [threading.Thread(target=train, args=[name, overlap]) for name in "ab"]
        [thread.start() for thread in threads]
        both.wait(), bystander(), both.wait()
        [thread.join() for thread in threads]
        train("again", lambda: cuda.kernel("again"))
    """)
    assert_all_at_home(got, 7)


@pytest.mark.usefixtures("fake_torch")
def test_backward_passes_under_a_span_that_ends(on_fake_cuda):
    got = on_fake_cuda("""
        import torch
        def end_midway():
            cuda.kernel("request")
            request.end()
            cuda.kernel("after request")
        request = trace.get_tracer("app").start_span("request")
        with trace.use_span(request):
            torch.autograd.backward(lambda: torch.autograd.backward(end_midway))
            torch.autograd.backward(lambda: cuda.kernel("after request"))
    """)
    assert_all_at_home(got, 3)


@pytest.mark.parametrize("sampler", ["always_off", "parentbased_always_off"])
def test_unsampled_work_is_only_counted(on_fake_cuda, sampler):
    got = on_fake_cuda(
        """
        cuda.kernel()
        with span("request"):
            cuda.kernels(99)
    """,
        OTEL_TRACES_SAMPLER=sampler,
    )
    assert got.spans == []
    assert got.total("gpu.kernel.launches") == 100
    assert not got.points("gpu.operation.duration")[0].exemplars


def test_work_under_no_span_gets_a_trace_for_each_window(on_fake_cuda):
    got = on_fake_cuda("cuda.kernel(), time.sleep(1.05), cuda.kernel()")
    first, second = got.named("gpu.work")
    assert first.trace != second.trace
    assert (first.parent, first["gpu.attributed"]) == ("", False)


def test_traceparent(on_fake_cuda):
    got = on_fake_cuda(
        """
        import threading
        cuda.kernel("main")
        threading.Thread(target=cuda.kernel, args=["thread"]).start()
        with span("step"):
            cuda.kernel("inner")
    """,
        TRACEPARENT=f" 00-{TRACE}-{PARENT}-01\n",
    )
    assert {span.trace for span in got.spans} == {TRACE}
    assert got.parent(got.one("main")).parent == got.parent(got.one("thread")).parent == PARENT
    assert got.owner(got.one("inner")) == "step"


def test_a_bad_traceparent_is_named(on_fake_cuda):
    got = on_fake_cuda("cuda.kernel('none')", TRACEPARENT="00-123-01")
    assert "TRACEPARENT='00-123-01' is ignored" in got.stderr
    assert_all_at_home(got, 1)
