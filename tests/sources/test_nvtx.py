from itertools import product

import pytest

NVTX = "from support.nvtx import annotate, library as nvtx"


def path(got, name):
    """The names from the root of a span's trace down to it."""
    span, names = got.one(name), []
    while span:
        names.insert(0, span.name)
        assert got.parent(span) or not span.parent, f"{span.name} has lost its parent"
        span = got.parent(span)
    return " > ".join(names)


def test_ranges_nest_with_each_other_and_with_spans(on_fake_cuda):
    got = on_fake_cuda(
        NVTX,
        """
        with span("request"):
            with annotate("outer"):
                with annotate("inner", domain="solver"):
                    cuda.kernel("a")
                with span("child"):
                    cuda.kernel("b")
                cuda.kernel("c")
                with annotate("waiting"):
                    time.sleep(0.01)
            cuda.kernel("d")
    """,
    )
    assert path(got, "a") == "request > outer > inner > gpu.work > a"
    assert path(got, "b") == "request > child > gpu.work > b"
    assert path(got, "c") == "request > outer > gpu.work > c"
    assert path(got, "d") == "request > gpu.work > d"
    assert path(got, "waiting") == "request > outer > waiting"
    assert got.one("inner").attributes == {"gpu.range.kind": "range", "gpu.range.domain": "solver"}
    request, outer, waiting = map(got.one, ["request", "outer", "waiting"])
    assert (
        request.start < outer.start < waiting.start < waiting.end - 10**7 < outer.end < request.end
    )
    assert got.total("gpu.span.time", root="request", name="inner") == pytest.approx(1e-6)


def test_one_that_began_before_cuda_and_never_ends(traced):
    got = traced(
        NVTX,
        """
        from support import fake_cuda as cuda
        nvtx.push(b"main"), cuda.init(), nvtx.push_wide("größe"), cuda.kernel("a"), nvtx.pop()
        nvtx.push(b"unused")
    """,
    )
    assert path(got, "a") == "main > größe > gpu.work > a"
    assert got.named("unused") == []


def test_domains_nest_apart_and_started_ranges_end_anywhere(on_fake_cuda):
    got = on_fake_cuda(
        NVTX,
        """
        with span("request"):
            nvtx.push(b"first"), nvtx.push_in(b"other", b"second"), nvtx.pop()
            cuda.kernel("a"), nvtx.pop_in(b"other"), nvtx.pop()
            started = nvtx.start(b"third")
            cuda.kernel("b")
            cuda.on_threads(1, lambda _: nvtx.end(started))()
            cuda.kernel("c")
    """,
    )
    assert path(got, "a") == "request > second > gpu.work > a"
    assert path(got, "b") == "request > third > gpu.work > b"
    assert path(got, "c") == "request > gpu.work > c"


def test_ranges_that_are_too_deep_get_no_span(on_fake_cuda):
    got = on_fake_cuda(
        NVTX,
        """
        with span("request"), annotate("outer"):
            for _ in range(140):
                nvtx.push(b"deep")
            cuda.kernel("a")
            for _ in range(140):
                nvtx.pop()
            cuda.kernel("b")
    """,
    )
    assert path(got, "a") == "request > outer > " + "deep > " * 127 + "gpu.work > a"
    assert path(got, "b") == "request > outer > gpu.work > b"


def test_a_trace_of_ranges_is_sampled_as_a_whole(on_fake_cuda):
    got = on_fake_cuda(
        NVTX,
        """
        for _ in range(100):
            with annotate("frame"), annotate("draw"):
                cuda.kernel()
    """,
        OTEL_TRACES_SAMPLER="traceidratio",
        OTEL_TRACES_SAMPLER_ARG="0.5",
    )
    traces = [{span.trace for span in got.named(name)} for name in ("frame", "draw", "kernel")]
    assert traces[0] == traces[1] == traces[2]
    assert 20 < len(traces[0]) < 80
    assert got.total("gpu.kernel.launches") == 100


def test_libraries_that_annotate_unasked_are_left_out(on_fake_cuda):
    got = on_fake_cuda(
        NVTX,
        """
        print(nvtx.has_domain(b"TSL"))
        with span("request"), annotate("cub::DeviceReduce::Sum", domain="CCCL"):
            cuda.kernel("a")
    """,
    )
    assert (path(got, "a"), got.stdout) == ("request > gpu.work > a", "False\n")


def test_xla_names_its_operations(on_fake_cuda):
    got = on_fake_cuda(
        NVTX,
        """
        with span("request"):
            with annotate("XlaModule:#hlo_module=jit_f,program_id=3#", domain="TSL"):
                with annotate("Thunk:#name=jit(f)/dense/sin,hlo_op=loop_fusion.2#", domain="TSL"):
                    cuda.kernel("a", duration=9000)
                cuda.kernel("b")
            cuda.kernel("c")
    """,
        OTEL_GPU_OPERATIONS="true",
    )
    names = [got.one(name).attributes.get("gpu.operator.name") for name in "abc"]
    assert names == ["loop_fusion.2", "jit_f", None]
    assert got.one("a")["gpu.operator.module"] == "jit(f)/dense/sin"
    assert got.work("request")["gpu.top_operators"] == [
        "loop_fusion.2 in jit(f)/dense/sin: 0.009 ms in 1",
        "jit_f: 0.001 ms in 1",
    ]


@pytest.mark.parametrize("around", ["nullcontext()", "annotate('admit')"])
def test_requests_that_overlap_each_keep_their_own_work(on_fake_cuda, around):
    got = on_fake_cuda(
        NVTX,
        f"""
        from contextlib import nullcontext
        open_ranges = []
        for request in range(400):
            with {around}:
                open_ranges.append(nvtx.start(b"request %d" % request))
            cuda.kernel("request %d" % request)
            if len(open_ranges) == 140:
                cuda.on_threads(1, lambda _: nvtx.end(open_ranges.pop(0)))()
    """,
    )
    kernels = [span for span in got.operations if "gpu.kernel.name" in span.attributes]
    assert len(kernels) == 400
    assert all(got.owner(kernel) == kernel.name for kernel in kernels)
    assert len({kernel.trace for kernel in kernels}) == 400


def test_a_range_that_ended_elsewhere_long_ago_covers_nothing(on_fake_cuda):
    got = on_fake_cuda(
        NVTX,
        """
        def others(_):
            nvtx.end(handed_over)
            for _ in range(5000):
                nvtx.end(nvtx.start(b"other"))
        with span("request"), annotate("outer"):
            handed_over = nvtx.start(b"handed over")
            cuda.kernel(), cuda.on_threads(1, others)(), time.sleep(2.5), cuda.kernel("late")
    """,
    )
    assert path(got, "late") == "request > outer > gpu.work > late"


# Each worker is a generator that yields where it lets the others run.
TAKING_TURNS = {
    "asyncio": "take_turns = lambda *workers: asyncio.run(gather(*workers))",
    "uvloop": "import uvloop\ntake_turns = lambda *workers: uvloop.run(gather(*workers))",
    "greenlet": """
        from greenlet import getcurrent, greenlet
        def take_turns(*workers):
            hub = getcurrent()
            running = [greenlet(lambda w=w: [hub.switch() for _ in w]) for w in workers]
            while running := [each for each in running if not each.dead]:
                for each in running:
                    each.switch()
    """,
}
TASKS = """
    import asyncio, contextvars
    from contextlib import contextmanager, nullcontext
    async def gather(*workers):
        async def run(worker):
            for _ in worker:
                await asyncio.sleep(0)
        await asyncio.gather(*map(run, workers))
    @contextmanager
    def started(name):
        handle = nvtx.start(name.encode())
        yield
        nvtx.end(handle)
"""


@pytest.mark.parametrize("scheduler", TAKING_TURNS)
def test_tasks_that_take_turns_keep_their_own_ranges(on_fake_cuda, scheduler):
    got = on_fake_cuda(
        NVTX,
        TASKS,
        TAKING_TURNS[scheduler],
        """
        def worker(name, kind, around, turns):
            with around(f"span {name}"):
                with kind(f"range {name}"):
                    for _ in range(turns):
                        yield
                    with annotate(f"inner {name}"):
                        yield
                        cuda.kernel(f"first {name}")
                    cuda.kernel(f"second {name}")
                cuda.kernel(f"after {name}")
        for kind in annotate, started:
            for around in nullcontext, span:
                case = f"{kind.__name__} {around is span}"
                take_turns(*(worker(f"{case} {n}", kind, around, 1 + n) for n in range(3)))
    """,
    )
    for kind, has_span in product(["annotate", "started"], [False, True]):
        names = [f"{kind} {has_span} {index}" for index in range(3)]
        for name in names:
            outside = f"span {name} > " * has_span
            inside = f"{outside}range {name} > "
            assert path(got, f"first {name}") == f"{inside}inner {name} > gpu.work > first {name}"
            assert path(got, f"second {name}") == f"{inside}gpu.work > second {name}"
            assert path(got, f"after {name}") == f"{outside}gpu.work > after {name}"
        # They end in the order in which they began, which one stack for the thread would reverse.
        ends = [got.one(f"range {name}").end for name in names]
        assert ends == sorted(ends)


@pytest.mark.parametrize("scheduler", ["asyncio", "uvloop"])
def test_a_range_covers_the_loop_or_the_context_that_runs_inside_it(on_fake_cuda, scheduler):
    got = on_fake_cuda(
        NVTX,
        TASKS,
        TAKING_TURNS[scheduler],
        """
        inside = lambda *call: contextvars.copy_context().run(*call)
        def worker(name):
            with annotate(f"range {name}"):
                yield
                inside(inside, cuda.kernel, f"in {name}")
            cuda.kernel(f"after {name}")
        def serve(_):  # On a new thread, which has no context until it needs one.
            with annotate("serve"):
                take_turns(worker("a"), worker("b"))
                nvtx.push(b"popped inside"), inside(nvtx.pop)
                cuda.kernel("last")
            cuda.kernel("outside")
        cuda.on_threads(1, serve)()
    """,
    )
    for name in "ab":
        assert path(got, f"in {name}") == f"serve > range {name} > gpu.work > in {name}"
        assert path(got, f"after {name}") == f"serve > gpu.work > after {name}"
    assert path(got, "popped inside") == "serve > popped inside"
    assert path(got, "last") == "serve > gpu.work > last"
    assert path(got, "outside") == "gpu.work > outside"


def test_a_greenlet_may_enter_the_context_that_it_was_given(on_fake_cuda):
    got = on_fake_cuda(
        NVTX,
        """
        import contextvars, greenlet
        context = contextvars.Context()
        worker = greenlet.greenlet(lambda: context.run(annotate("own")(cuda.kernel), "a"))
        worker.gr_context = context
        worker.switch()
    """,
    )
    assert path(got, "a") == "own > gpu.work > a"


def test_ranges_that_a_task_leaves_open_take_nothing_from_later_tasks(on_fake_cuda):
    got = on_fake_cuda(
        NVTX,
        """
        import contextvars
        def in_task(*call):  # Each context takes the address of the one before.
            contextvars.copy_context().run(*call)
        def last():
            with annotate("own"):
                cuda.kernel("c")
        with span("request"):
            in_task(nvtx.start, b"handed over"), in_task(cuda.kernel, "a")
            in_task(nvtx.push, b"popped later"), in_task(cuda.kernel, "b"), in_task(nvtx.pop)
            for _ in range(200):
                in_task(nvtx.push, b"cancelled")
            in_task(last)
    """,
    )
    assert path(got, "a") == "request > gpu.work > a"
    assert path(got, "b") == "request > gpu.work > b"
    assert path(got, "popped later") == "request > popped later"
    assert path(got, "c") == "request > own > gpu.work > c"


def test_with_more_tasks_than_room_no_range_takes_the_work_of_another(on_fake_cuda):
    got = on_fake_cuda(
        NVTX,
        TASKS,
        TAKING_TURNS["asyncio"],
        """
        def worker(index):
            with annotate(f"range {index}"):
                yield
                with annotate("inner"):
                    for _ in range(1 + index % 3):
                        yield
                cuda.kernel(f"kernel {index}")
        with annotate("serve"):
            take_turns(*map(worker, range(200)))
            cuda.kernel("last")
    """,
        OTEL_GPU_MAX_SPANS_PER_TRACE="0",
    )
    owners = [got.owner(got.one(f"kernel {index}")) for index in range(200)]
    assert owners == [f"range {index}" for index in range(127)] + ["serve"] * 73
    assert path(got, "last") == "serve > gpu.work > last"
