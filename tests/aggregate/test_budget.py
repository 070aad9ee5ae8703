"""The budget's way from the settings to the receiver. Its rules are tested in tests/unit."""

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def test_first_then_slowest_then_roll_ups(on_fake_cuda):
    got = on_fake_cuda(
        """
        with span("step"):
            cuda.kernels(500, ["first"])
            cuda.kernels(3000, ["a", "b"])
            cuda.kernel("slow", duration=900_000)
            cuda.kernels(3000, ["a", "b"])
        """,
        RANK="3",
        WORLD_SIZE="8",  # The trace is this rank's own, so it has the whole budget.
    )
    work = got.work("step")
    assert [span.count for span in got.named("first")] == [1] * 500
    assert "gpu.kernel.grid" in got.one("slow").attributes
    assert sum(span.count for span in got.named("a")) == 3000
    assert len(got.operations) == 500 + 8 + 2
    assert work.count == sum(span.count for span in got.operations) == 6501
    assert work["gpu.top_kernels"][0] == "slow: 0.900 ms in 1"


def test_ranks_divide_a_trace_that_they_share_and_then_continue_in_linked_ones(on_fake_cuda):
    got = on_fake_cuda(
        """
        import otel_gpu
        with span("job"), span("epoch"):
            with span("first"):
                cuda.kernels(2000)
            otel_gpu.flush()
            for _ in range(259):
                with span("step"):
                    cuda.kernel()
        """,
        TRACEPARENT=TRACEPARENT,
        RANK="3",
        WORLD_SIZE="8",
    )
    assert len(got.children(got.work("first"))) == 62 + 8 + 1
    assert got.total("gpu.kernel.launches", rank=3) == 2259
    works = got.named("gpu.work")
    continued = [work for work in works if work.trace != got.one("job").trace]
    assert (len(works), len(continued)) == (260, 10)
    assert all(not work.parent and got.children(work) for work in continued)
    assert {work.links[0] for work in continued} == {step.id for step in got.named("step")[249:]}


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
