"""GPU spans carry the tracestate of the span that they are under, as the SDK's children do."""

import pytest
from cli.helpers import NATIVE, TRACEPARENT, record

CALLERS = """
    from concurrent.futures import ThreadPoolExecutor
    from opentelemetry import context, propagate
    from support import nvtx

    def caller(number, state):  # All are in one trace.
        parent = f"00-{7:032x}-{number:016x}-01"
        return propagate.extract({"traceparent": parent, "tracestate": state})
"""


def states(data):
    """Of each kernel, which its gpu.work and its ranges must share."""
    by_id = {
        span.span_id.hex(): span.trace_state
        for request in data.traces
        for of_resource in request.resource_spans
        for of_scope in of_resource.scope_spans
        for span in of_scope.spans
    }
    for span in data.spans:
        if span.scope == "otel_gpu" and span.parent in by_id:
            assert by_id[span.id] == by_id[span.parent], span.name
    kernels = (span for span in data.spans if "gpu.operation.type" in span.attributes)
    return {span.name: by_id[span.id] for span in kernels}


def test_each_parent_passes_on_its_own(on_fake_cuda):
    got = on_fake_cuda(
        CALLERS,
        """
        for number in range(1, 201):
            with span("request", caller(number, f"n={number},ot=th:8")):
                cuda.kernel(f"k{number}")
        with span("request", caller(300, "a=1")), span("inner"):
            with nvtx.annotate("outer"), nvtx.annotate("range"):
                cuda.kernel("in a range")
            with ThreadPoolExecutor() as pool:
                pool.submit(cuda.kernel, "in a pool").result()
        token = context.attach(caller(301, "b=2"))
        cuda.kernel("under the caller")
        context.detach(token)
        with span("request", caller(302, "")):
            cuda.kernel("none")
        with span("request", caller(303, "c=3")) as request:
            pass
        with trace.use_span(request):
            cuda.kernel("in a new trace")
        """,
        OTEL_GPU_MAX_SPANS_PER_TRACE="0",
    )
    assert states(got) == {
        **{f"k{number}": f"n={number},ot=th:8" for number in range(1, 201)},
        "in a range": "a=1",
        "in a pool": "a=1",
        "under the caller": "b=2",
        "none": "",
        "in a new trace": "",
    }


def test_the_environments_holds_on_every_thread_and_for_the_sdks_objects(on_fake_cuda):
    got = on_fake_cuda(
        """
        import otel_gpu
        from opentelemetry.sdk.trace import export
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        memory = InMemorySpanExporter()
        trace.get_tracer_provider().add_span_processor(export.SimpleSpanProcessor(memory))
        cuda.kernel("main")
        cuda.on_threads(1, lambda _: cuda.kernel("thread"))()
        assert otel_gpu.flush(60)
        print(*{span.context.trace_state.to_header() for span in memory.get_finished_spans()})
        """,
        TRACEPARENT=TRACEPARENT,
        TRACESTATE="a=1, b=2",
    )
    assert states(got) == {"main": "a=1,b=2", "thread": "a=1,b=2"}
    assert got.stdout == "a=1,b=2\n"


@pytest.mark.parametrize(
    ("typed", "state"), [(" a=1 ,, t@v=x y", "a=1,t@v=x y"), ("a=1,a=2", ""), ("a=\udcff", "")]
)
def test_with_no_python(tmp_path, typed, state):
    steps = "init", "kernel=plain", "nvtx=range", "kernel=in a range", "nvtx"
    process, got = record(tmp_path, NATIVE, *steps, TRACEPARENT=TRACEPARENT, TRACESTATE=typed)
    assert states(got) == {"plain": state, "in a range": state}
    assert ("TRACESTATE is ignored" in process.stderr) == (not state)
