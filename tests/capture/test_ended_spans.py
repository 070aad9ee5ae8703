"""Work that is launched under a span that has ended only links to it."""

from collections import Counter

import pytest

from support.parents import NO_LIMIT, assert_all_at_home, home_of, linked_names

CALLER = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331"
LATER = """
    import contextvars
    def after(name):
        with span(name):
            return contextvars.copy_context().run
"""
FORK = """
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor
    from support import fake_cuda as cuda
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    def launch(name):
        cuda.init()
        cuda.kernel(name)
"""


def test_a_task_that_the_first_request_starts_serves_the_others(on_fake_cuda):
    got = on_fake_cuda("""
        import asyncio
        async def work(waiting):
            while True:
                name, done = await waiting.get()
                done.set_result(cuda.kernel(name))
        async def serve():
            waiting, worker = asyncio.Queue(), None
            for n in range(5):
                with span(f"r{n}"):
                    worker = worker or asyncio.create_task(work(waiting))
                    done = asyncio.get_running_loop().create_future()
                    waiting.put_nowait(("after r0" if n else "r0", done))
                    await done
        asyncio.run(serve())
    """)
    assert_all_at_home(got, 5)


@pytest.mark.parametrize("sampler", ["always_on", "always_off"])
def test_it_stays_out_of_the_spans_time(on_fake_cuda, sampler):
    got = on_fake_cuda(
        """
        request = trace.get_tracer("app").start_span("request")
        with trace.use_span(request):
            cuda.kernel(duration=1000)
            request.end()  # With no change of context, which a launch would notice anyway.
            cuda.kernel(duration=50_000)
            with span("next"):  # It may take the place that the first has left.
                cuda.kernel(duration=2000)
                with trace.use_span(request):
                    cuda.kernel(duration=50_000)
        """,
        OTEL_TRACES_SAMPLER=sampler,
    )
    assert got.total("gpu.span.time", name="request") == pytest.approx(1e-6)
    assert got.total("gpu.span.time") == pytest.approx(3e-6)
    assert got.total("gpu.kernel.launches") == 4


def test_a_worker_that_an_unsampled_request_starts_is_not_blind(on_fake_cuda):
    got = on_fake_cuda(f"""
        from opentelemetry import propagate
        with span("request", propagate.extract({{"traceparent": "{CALLER}-00"}})) as request:
            print(format(request.get_span_context().span_id, "016x"))
        with trace.use_span(request):
            cuda.kernel()
    """)
    assert got.one("gpu.work").links == got.stdout.split()


def test_work_that_was_launched_in_time_may_run_late(on_fake_cuda):
    got = on_fake_cuda("""
        with span("request"):
            cuda.kernel("request", start=time.time_ns() + 50_000_000)
    """)
    assert_all_at_home(got, 1)


def test_other_providers_disabled_tracers_and_spans_older_than_the_tracing(traced):
    got = traced(
        """
        import otel_gpu
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider, export
        from support import fake_cuda as cuda
        ours, other = TracerProvider(), TracerProvider()
        for provider in ours, other:
            provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
        spans = [ours.get_tracer("app").start_span("older")]
        (gone := ours.get_tracer("app").start_span("gone")).end()
        otel_gpu.GPUInstrumentor().instrument(tracer_provider=ours)
        cuda.init()
        spans.append(other.get_tracer("app").start_span("other"))
        disabled = ours.get_tracer("disabled")
        disabled._is_enabled = lambda: False
        for each in spans:
            with trace.use_span(each):
                disabled.start_span("ends nothing").end()
                with disabled.start_as_current_span("stands in"):
                    cuda.kernel(each.name)
                    each.end()
                    cuda.kernel(f"after {each.name}")
        with trace.use_span(gone):
            cuda.kernel("after gone")
        """,
        flags=None,
    )
    assert_all_at_home(got, 5)


def test_a_remote_parent_never_ends(on_fake_cuda):
    got = on_fake_cuda(f"""
        from opentelemetry import propagate
        caller = trace.get_current_span(propagate.extract({{"traceparent": "{CALLER}-01"}}))
        for _ in range(2):
            with trace.use_span(caller, end_on_exit=True):
                cuda.kernel()
    """)
    assert [got.parent(kernel).parent for kernel in got.operations] == [CALLER[-16:]] * 2


@pytest.mark.parametrize(("flags", "homes"), [("01", ["after request"]), ("00", [])])
def test_under_traceparent(on_fake_cuda, flags, homes):
    got = on_fake_cuda(LATER, "after('request')(cuda.kernel)", TRACEPARENT=f"{CALLER}-{flags}")
    assert [home_of(got, kernel) for kernel in got.operations] == homes
    assert got.total("gpu.kernel.launches") == 1


def test_each_ended_span_has_its_own_link_and_none_of_its_links(on_fake_cuda):
    got = on_fake_cuda(
        LATER,
        """
        a = after("a")
        with span("b", links=[trace.Link(a(trace.get_current_span).get_span_context())]):
            b = contextvars.copy_context().run
        for _ in range(50):
            a(cuda.kernel, "after a"), b(cuda.kernel, "after b"), cuda.kernel("none")
        """,
        **NO_LIMIT,
    )
    assert_all_at_home(got, 150)


def test_the_spans_for_ended_spans_are_limited(on_fake_cuda):
    got = on_fake_cuda(
        LATER,
        """
        workers = [after(f"r{n}") for n in range(1500)]
        started = time.monotonic()
        for n, worker in enumerate(workers):
            worker(cuda.kernel, f"after r{n}")
        print(int(time.monotonic() - started) + 2)
        """,
        **NO_LIMIT,
    )
    works = got.named("gpu.work")
    assert sum(work.count for work in works) == 1500
    assert 256 < len(works) <= 257 * int(got.stdout)
    assert all(home_of(got, kernel) in (kernel.name, "none") for kernel in got.operations)


def test_ranges(on_fake_cuda):
    got = on_fake_cuda("""
        from support.nvtx import annotate
        request = trace.get_tracer("app").start_span("request")
        with trace.use_span(request), annotate("early"):
            cuda.kernel("early", duration=1000)
            request.end()
            cuda.kernel("after request")
            with annotate("late"):
                cuda.kernel("late")
                with annotate("inner"):
                    cuda.kernel("inner")
    """)
    assert_all_at_home(got, 4)
    request, early, late, inner = map(
        {span.name: span for span in got.spans if "hw.id" not in span.attributes}.get,
        ("request", "early", "late", "inner"),
    )
    assert (early.parent, late.parent, inner.parent) == (request.id, "", late.id)
    assert (linked_names(got, late), late["gpu.attributed"]) == (["request"], False)
    assert (late.trace != request.trace, inner.links) == (True, [])
    assert got.total("gpu.span.time", root="request") == pytest.approx(1e-6)


def test_a_forked_child_only_links_to_the_span_that_was_open(traced):
    got = traced(
        FORK,
        """
        def launch_under_own_span():
            with span("child"):
                launch("child")
            launch("after r0")
        with pool:
            for n in range(3):
                with span(f"r{n}"):
                    pool.submit(launch, "after r0").result()
            pool.submit(launch_under_own_span).result()
        """,
    )
    assert_all_at_home(got, 5)
    (child,) = [span for span in got.named("child") if span.scope == "app"]
    assert got.parent(child).name == "r0"
    assert got.total("gpu.span.time") == pytest.approx(1e-6)


def test_the_span_at_a_fork_does_not_keep_the_childs_capture_on(traced):
    got = traced(
        FORK,
        """
        def launch_both():
            launch("outside")
            with span("child"):
                launch("inside")
        with pool, span("start-up"):
            pool.submit(launch_both).result()
        """,
        OTEL_GPU_CAPTURE="sampled",
    )
    assert Counter(kernel.name for kernel in got.operations) == {"inside": 1}


def test_a_forked_child_only_links_to_a_remote_parent_too(traced):
    got = traced(
        FORK,
        """
        from opentelemetry import propagate
        def caller(n):
            carrier = {"traceparent": f"00-{n:032x}-{n:016x}-01"}
            return trace.use_span(trace.get_current_span(propagate.extract(carrier)))
        def serve(n):
            launch("before")
            with caller(n):
                launch("own")
            launch("after")
        with pool:
            for n in 1, 2:
                with caller(n):
                    pool.submit(serve, n).result()
        """,
    )
    first, second = (f"{n:016x}" for n in (1, 2))
    works = [(kernel.name, got.parent(kernel)) for kernel in got.operations]
    assert Counter((name, work.parent, *work.links) for name, work in works) == {
        ("before", "", first): 2,
        ("own", first): 1,
        ("own", second): 1,
        ("after", "", first): 2,
    }
