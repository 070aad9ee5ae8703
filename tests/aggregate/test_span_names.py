import pytest


@pytest.mark.parametrize("sampler", ["always_on", "always_off"])
def test_time_by_span_name_and_endpoint(on_fake_cuda, sampler):
    got = on_fake_cuda(
        """
        from opentelemetry import context
        def decode(handed_over):
            context.attach(handed_over)
            with span("decode"):
                cuda.kernel(duration=4000)
        for endpoint in "POST /generate", "POST /embed", "POST /generate":
            with span(endpoint):
                cuda.copy(8), cuda.synchronize(0.001)
                current = context.get_current()
                cuda.on_threads(1, lambda _: decode(current))()
        cuda.kernel()
    """,
        OTEL_TRACES_SAMPLER=sampler,
    )
    assert got.total("gpu.span.time", root="POST /generate") == pytest.approx(10e-6)
    assert got.total("gpu.span.time", root="POST /embed", name="decode") == pytest.approx(4e-6)
    assert got.total("gpu.span.time") == pytest.approx(15e-6)


def test_a_span_can_still_be_pickled(on_fake_cuda):
    got = on_fake_cuda(
        """
        import pickle
        with span("request") as request:
            with trace.use_span(pickle.loads(pickle.dumps(request))):
                cuda.kernel()
    """,
        OTEL_TRACES_SAMPLER="always_off",
    )
    assert (got.total("gpu.kernel.launches"), got.spans, got.stderr) == (1, [], "")


def test_a_batch_keeps_its_links(on_fake_cuda):
    got = on_fake_cuda("""
        import otel_gpu
        requests = [trace.get_tracer("app").start_span("request") for _ in range(3)]
        with span("batch", links=[trace.Link(r.get_span_context()) for r in requests[:2]]) as batch:
            cuda.kernel(), otel_gpu.flush()
            batch.add_link(requests[2].get_span_context()), cuda.kernel()
        [request.end() for request in requests]
    """)
    requests = [request.id for request in got.named("request")]
    assert [work.links for work in got.named("gpu.work")] == [requests[:2], requests]
