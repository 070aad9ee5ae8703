"""A thread, or a job in a pool of threads, keeps the request that started it while that is open."""

import pytest

from support.parents import assert_all_at_home

CALLER = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
THREADS = """
    import asyncio, contextvars, threading
    from concurrent.futures import ThreadPoolExecutor
    from multiprocessing.pool import ThreadPool
    def finish(thread):
        thread.start(), thread.join()
    def in_thread(function, *args):
        finish(threading.Thread(target=function, args=args))
    class Subclass(threading.Thread):
        def run(self):
            cuda.kernel(self.name)
    executor = ThreadPoolExecutor(1)
"""
# Each launches a kernel of that name on another thread, and waits for it.
WAYS = """
    async def in_loop(name):
        await asyncio.get_running_loop().run_in_executor(None, cuda.kernel, name)
        await asyncio.get_running_loop().run_in_executor(executor, cuda.kernel, name)
        await asyncio.to_thread(cuda.kernel, name)
    def every_way(name):
        in_thread(cuda.kernel, name)
        in_thread(in_thread, cuda.kernel, name)
        finish(Subclass(name=name))
        finish(threading.Timer(0, cuda.kernel, [name]))
        executor.submit(cuda.kernel, name=name).result()
        executor.submit(in_thread, cuda.kernel, name).result()
        list(executor.map(cuda.kernel, [name]))
        asyncio.run(in_loop(name))
        pool.apply(cuda.kernel, [name])
        pool.apply_async(func=cuda.kernel, args=[name]).get()
        pool.map(cuda.kernel, [name]), pool.starmap(cuda.kernel, [[name]])
        list(pool.imap(cuda.kernel, [name])), list(pool.imap_unordered(cuda.kernel, [name], 2))
"""
WAY_COUNT = 16


def test_every_way_keeps_its_own_request_while_the_first_is_still_open(on_fake_cuda):
    got = on_fake_cuda(
        THREADS,
        WAYS,
        """
        def second():
            with span("second"):
                every_way("second")
        with span("first"):
            pool = ThreadPool(1)
            every_way("first")
            contextvars.Context().run(second)
            contextvars.Context().run(every_way, "none")
        """,
    )
    assert_all_at_home(got, 3 * WAY_COUNT)


def test_what_a_pool_runs_outside_its_jobs_has_no_request(on_fake_cuda):
    got = on_fake_cuda(
        THREADS,
        """
        with span("first"):
            ThreadPoolExecutor(1, "", cuda.kernel, ["none"]).submit(int).result()
            pool = ThreadPool(1, cuda.kernel, ["none"])
            pool.apply_async(str, ["none"], callback=cuda.kernel).get()
        """,
    )
    assert_all_at_home(got, 3)


def test_a_thread_and_a_job_that_outlive_their_request(on_fake_cuda):
    got = on_fake_cuda(
        THREADS,
        """
        turn = threading.Barrier(3)
        def work():
            cuda.kernel("request")
            turn.wait(), turn.wait()
            cuda.kernel("after request")
        with span("request"):
            (thread := threading.Thread(target=work)).start()
            job = executor.submit(work)
            turn.wait()
        turn.wait(), thread.join(), job.result()
        """,
    )
    assert_all_at_home(got, 4)


def test_a_thread_belongs_to_where_it_is_started_not_where_it_is_made(on_fake_cuda):
    got = on_fake_cuda(
        THREADS,
        """
        with span("made"):
            threads = [Subclass(name="started"), Subclass(name="none")]
        with span("started"):
            finish(threads[0])
            contextvars.Context().run(finish, threads[1])
        """,
    )
    assert_all_at_home(got, 2)


def test_the_programs_own_spans_and_variables_are_as_untraced(on_fake_cuda):
    got = on_fake_cuda(
        THREADS,
        """
        from opentelemetry import baggage, context
        variable = contextvars.ContextVar("variable", default="unset")
        def work():
            print(variable.get(), context.get_current())
            variable.set("left by a job")
            with span("own"):
                cuda.kernel("own")
            cuda.kernel("request")
            token = context.attach(baggage.set_baggage("has", "no span"))
            cuda.kernel("request")
            context.detach(token)
        with span("request"):
            variable.set("the request's")
            in_thread(work)
            executor.submit(work).result(), executor.submit(work).result()
        """,
    )
    assert got.stdout == "unset {}\nunset {}\nleft by a job {}\n"
    assert [span.parent for span in got.named("own") if span.scope == "app"] == [""] * 3
    assert_all_at_home(got, 9)


def test_a_span_that_the_program_gives_a_pool_comes_first(on_fake_cuda):
    got = on_fake_cuda(
        THREADS,
        """
        from opentelemetry import context
        with span("pool's"):
            pool = ThreadPoolExecutor(1, "", context.attach, [context.get_current()])
            for n in range(20):
                with span("request"):
                    pool.submit(cuda.kernel, "pool's").result()
        """,
    )
    assert_all_at_home(got, 20)


def test_a_remote_parent_goes_with_a_job_but_not_with_a_thread(on_fake_cuda):
    got = on_fake_cuda(
        THREADS,
        f"""
        from opentelemetry import context, propagate
        context.attach(propagate.extract({{"traceparent": "{CALLER}"}}))
        in_thread(cuda.kernel, "thread")
        executor.submit(cuda.kernel, "job").result()
        """,
    )
    parents = {kernel.name: got.parent(kernel).parent for kernel in got.operations}
    assert parents == {"thread": "", "job": CALLER.split("-")[2]}


def test_an_unsampled_request_is_inherited_too(on_fake_cuda):
    got = on_fake_cuda(
        THREADS,
        """
        with span("request"):
            in_thread(cuda.kernel), executor.submit(cuda.kernel).result()
        """,
        OTEL_TRACES_SAMPLER="always_off",
    )
    assert got.total("gpu.span.time", name="request") == pytest.approx(2e-6)


def test_tracebacks_and_objects_are_as_untraced(on_fake_cuda):
    program = """
        import gc, pickle, traceback, weakref
        def fail(_=None):
            print([frame.name for frame in traceback.extract_stack()])
            raise ValueError
        def show(call, *args):
            try:
                call(*args)
            except Exception:
                traceback.print_exc()
        class Tensor:
            pass
        gc.disable()
        with span("request") as request:
            finish(thread := threading.Thread(target=fail))
            print(sorted(vars(thread)))
            show(thread.start)
            # A future raises from another line if it has to be waited for, so it is done first.
            (future := executor.submit(fail)).exception()
            show(future.result)
            show(ThreadPool(1).map, fail, [1])
            executor.submit(id, tensor := Tensor())
            tensor = weakref.ref(tensor)
            executor.shutdown()
            print(tensor(), b"otel_gpu" in pickle.dumps(request.get_span_context()))
            show(executor.submit, fail)
    """
    ours, plain = on_fake_cuda(THREADS, program), on_fake_cuda(THREADS, program, flags=None)
    assert ours.named("request")
    assert plain.stderr.count("ValueError") >= 3
    assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)


def test_another_library_may_wrap_the_same_calls(on_fake_cuda):
    got = on_fake_cuda(
        THREADS,
        """
        import wrapt
        def passing_on(wrapped, instance, args, kwargs):
            return wrapped(*args, **kwargs)
        for name in "start", "run", "_bootstrap":
            wrapt.wrap_function_wrapper(threading.Thread, name, passing_on)
        wrapt.wrap_function_wrapper(ThreadPoolExecutor, "submit", passing_on)
        with span("request"):
            in_thread(cuda.kernel, "request"), executor.submit(cuda.kernel, "request").result()
        """,
    )
    assert_all_at_home(got, 2)


def test_uninstrument_puts_everything_back(traced):
    got = traced(
        THREADS,
        """
        import otel_gpu
        from concurrent.futures.thread import _WorkItem
        from opentelemetry.sdk.trace import Span, Tracer, TracerProvider
        kinds = threading.Thread, _WorkItem, ThreadPool, Span, Tracer, trace.NonRecordingSpan
        def changed():
            return sum(vars(kind) != old for kind, old in zip(kinds, before))
        before = [dict(vars(kind)) for kind in kinds]
        trace.set_tracer_provider(TracerProvider())
        for _ in range(2):
            otel_gpu.GPUInstrumentor().instrument()
            go = threading.Event()
            with span("request"):
                jobs = executor.submit(go.wait), executor.submit(str, "queued")
            print(changed())
            otel_gpu.GPUInstrumentor().uninstrument()
            go.set()
            print(changed(), *(job.result() for job in jobs))
        """,
        flags=None,
    )
    assert got.stdout == "6\n0 True queued\n" * 2
