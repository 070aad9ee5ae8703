from collections import Counter

import pytest

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def test_first_then_slowest_then_roll_ups(on_fake_cuda):
    got = on_fake_cuda("""
        with span("step"):
            cuda.kernels(500, ["first"])
            cuda.kernels(3000, ["a", "b"])
            cuda.kernel("slow", duration=900_000)
            cuda.kernels(3000, ["a", "b"])
    """)
    work = got.work("step")
    assert [span.count for span in got.named("first")] == [1] * 500
    assert "gpu.kernel.grid" in got.one("slow").attributes
    assert sum(span.count for span in got.named("a")) == 3000
    assert len(got.operations) == 500 + 8 + 2
    assert work.count == sum(span.count for span in got.operations) == 6501
    assert work["gpu.top_kernels"][0] == "slow: 0.900 ms in 1"


@pytest.mark.parametrize("budget", [1, 7, 100])
def test_totals_hold_at_any_budget(on_fake_cuda, budget):
    got = on_fake_cuda(
        """
        with span("request"):
            for step in range(40):
                with span("step"):
                    cuda.kernels(300, [f"k{i}" for i in range(60)])
    """,
        OTEL_GPU_MAX_SPANS_PER_TRACE=str(budget),
    )
    works = got.named("gpu.work")
    assert len(got.operations) == budget
    assert [work.count for work in works] == [300] * 40
    assert all(len(work["gpu.top_kernels"]) == 5 for work in works)
    assert sum(span.count for span in got.children(works[0])) == 300


def test_the_rate_is_limited_across_traces(on_fake_cuda):
    got = on_fake_cuda("""
        started = time.monotonic()
        for request in range(100):
            with span("request"):
                cuda.kernels(400)
        import otel_gpu
        otel_gpu.flush()
        print(time.monotonic() - started)
    """)
    assert 1000 <= len(got.operations) <= 2000 * (1 + float(got.stdout))
    assert sum(work.count for work in got.named("gpu.work")) == 40_000


@pytest.mark.parametrize(("traceparent", "singles"), [(TRACEPARENT, 62), ("", 500)])
def test_ranks_divide_the_budget_of_a_trace_that_they_share(on_fake_cuda, traceparent, singles):
    got = on_fake_cuda(
        """
        with span("job"), span("epoch"), span("step"):
            cuda.kernels(2000)
    """,
        TRACEPARENT=traceparent,
        RANK="3",
        WORLD_SIZE="8",
    )
    assert len(got.operations) == singles + 8 + 1
    assert got.total("gpu.kernel.launches", rank=3) == 2000


def test_a_full_trace_continues_in_linked_ones(on_fake_cuda):
    got = on_fake_cuda("""
        with span("job"):
            for step in range(2050):
                with span("step"):
                    cuda.kernels(10, [letter * 2000 for letter in "abcdefghij"])
                if step % 500 == 499:
                    trace.get_tracer_provider().force_flush()
                    time.sleep(0.5)
    """)
    job = got.one("job").trace
    works = got.named("gpu.work")
    continued = [work for work in works if work.trace != job]
    assert (len(works), len(continued)) == (2050, 50)
    assert all(not work.parent and got.children(work) for work in continued)
    assert {work.links[0] for work in continued} == {step.id for step in got.named("step")[2000:]}
    sizes = Counter()
    for request in got.traces:
        for span in request.resource_spans[0].scope_spans[0].spans:
            sizes[span.trace_id] += span.ByteSize()
    assert max(sizes.values()) < 5_000_000


def test_a_burst_arrives_whole_with_the_limits_lifted(on_fake_cuda):
    got = on_fake_cuda(
        """
        with span("burst"):
            cuda.kernels(30_000, ["long" * 500])
    """,
        OTEL_GPU_MAX_SPANS_PER_TRACE="0",
    )
    assert len(got.operations) == 30_000
    assert max(request.ByteSize() for request in got.traces) < 4 << 20
    assert got.dropped == {}
