"""Span processors see a GPU span start and end, as they do any other."""

import json

import pytest
from opentelemetry import baggage, context, trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from otel_gpu.export.span_routes import SpanRoutes, StartingSender
from otel_gpu.sdk import internals, parent_contexts
from support import programs
from support.in_process import stock_exporter
from support.otlp import Data

BAGGAGE = """
    from opentelemetry import baggage, context, propagate
    from opentelemetry.processor.baggage import ALLOW_ALL_BAGGAGE_KEYS, BaggageSpanProcessor
    provider = trace.get_tracer_provider()
    provider.add_span_processor(BaggageSpanProcessor(ALLOW_ALL_BAGGAGE_KEYS))

    def caller(tenant, number):
        parent = f"00-{number:032x}-{number:016x}-01"
        return propagate.extract({"baggage": f"tenant={tenant}", "traceparent": parent})
    def with_tenant(tenant, kernel):
        token = context.attach(baggage.set_baggage("tenant", tenant))
        cuda.kernel(kernel)
        context.detach(token)
"""


def test_the_launching_requests_baggage_reaches_the_stock_exporter(on_fake_cuda):
    got = on_fake_cuda(
        BAGGAGE,
        """
        with span("request", caller("a", 1)):
            cuda.kernel("from headers")
        with span("request"):
            with_tenant("b", "set inside")
        token = context.attach(caller("c", 2))
        cuda.kernel("under the caller")
        with span("request"), span("model"):
            cuda.kernel("nested")
        context.detach(token)
        with span("batch"):
            with_tenant("d", "one of two"), with_tenant("e", "the other")
        with span("request"):
            cuda.kernel("no baggage")
        cuda.kernel("no span")
        """,
    )
    assert {span.name: span.attributes.get("tenant") for span in got.operations} == {
        "from headers": "a",
        "set inside": "b",
        "under the caller": "c",
        "nested": "c",
        **dict.fromkeys(["one of two", "the other", "no baggage", "no span"]),
    }
    assert got.parent(got.one("from headers"))["tenant"] == "a"
    assert got.owner(got.one("nested")) == "model"
    assert (got.dropped, got.stderr) == ({}, "")


def test_the_order_of_calls_and_what_others_see(on_fake_cuda):
    got = on_fake_cuda(
        """
        import otel_gpu
        from opentelemetry.sdk.trace import SpanProcessor
        class Failing(SpanProcessor):
            def on_start(self, span, parent_context=None):
                if span.name == "kernel":
                    raise ValueError
        class Marking(SpanProcessor):
            def on_start(self, span, parent_context=None):
                parent = trace.get_current_span(parent_context)
                if span.name != "request":
                    print("start", span.name, parent.name, span.is_recording())
                span.set_attribute("marked", True), span.add_event("seen")
                span.set_status(trace.StatusCode.ERROR, "slow")
            def on_end(self, span):
                if span.name != "request":
                    print("end", span.name)
        class Reading(SpanProcessor):
            def on_end(self, span):
                seen.add((span.attributes["marked"], span.events[0].name, span.status.description))
        seen = set()
        for processor in Reading(), Failing(), Marking():
            trace.get_tracer_provider().add_span_processor(processor)
        with span("request"):
            cuda.kernel(start=time.time_ns(), duration=1234)
        print(otel_gpu.flush(), seen)
        """
    )
    assert got.stdout.splitlines() == [
        "start gpu.work request True",
        "start kernel gpu.work True",
        "end kernel",
        "end gpu.work",
        "True {(True, 'seen', 'slow')}",
    ]
    kernel = got.one("kernel")
    assert (kernel["marked"], kernel.end - kernel.start, kernel.scope) == (True, 1234, "otel_gpu")
    assert got.stderr == "otel-gpu: Failing.on_start failed on a GPU span: ValueError\n"


@pytest.mark.parametrize(
    "processor", ["SimpleSpanProcessor(Refusing())", "Raising()"], ids=["exporter", "processor"]
)
def test_spans_that_are_refused_are_counted(on_fake_cuda, processor):
    got = on_fake_cuda(
        f"""
        import otel_gpu
        from opentelemetry.sdk.trace import SpanProcessor
        from opentelemetry.sdk.trace.export import *
        class Refusing(SpanExporter):
            def export(self, spans):
                return SpanExportResult.FAILURE
        class Raising(SpanProcessor):
            def on_end(self, span):
                raise ValueError
        trace.get_tracer_provider().add_span_processor({processor})
        cuda.kernel(), print(otel_gpu.flush())
        """
    )
    assert (got.stdout, got.dropped, len(got.spans)) == ("False\n", {"rejected": 2}, 2)


def test_only_a_processor_of_starts_leaves_the_fast_path(said, receiver):
    class Ending(SimpleSpanProcessor):
        def on_end(self, span): ...

    class Starting(SpanProcessor):
        def on_start(self, span, parent_context=None): ...

    routes = SpanRoutes(None, None, lambda sender, takes_objects: takes_objects)
    stock = BatchSpanProcessor(stock_exporter(receiver))
    routes.update([stock, Ending(InMemorySpanExporter())], Resource({}))
    assert routes.stages == ([], [False, True])
    patched = SimpleSpanProcessor(stock_exporter(receiver))
    patched.on_end = print
    routes.update([stock, Starting(), Starting(), patched], Resource({}))
    assert routes.stages == ([True], [False, True, True])
    stock.shutdown()


@pytest.mark.parametrize(
    ("change", "name", "attributes"),
    [
        (lambda span: None, "kernel", {"size": 1}),
        (lambda span: span.set_attribute("more", "x"), "kernel", {"size": 1, "more": "x"}),
        (lambda span: span.set_attribute("size", 2), "kernel", {"size": 2}),
        (lambda span: span.update_name("renamed"), "renamed", {"size": 1}),
    ],
)
def test_each_change_is_passed_on_with_the_rest_of_the_span(change, name, attributes):
    message = {
        "name": "kernel",
        "trace_id": b"t" * 16,
        "span_id": b"s" * 8,
        "trace_state": "a=b",
        "start_time_unix_nano": 1,
        "end_time_unix_nano": 2,
        "dropped_attributes_count": 3,
        "attributes": [{"key": "size", "value": {"int_value": 1}}],
    }
    request = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [message]}]}])
    processor, got = SpanProcessor(), Data()
    processor.on_start = lambda span, parent_context: change(span)
    sender = StartingSender(
        None, Resource({}), parent_contexts.ParentContexts(), lambda r: got.add("traces", r.body)
    )
    sender.add(processor)
    assert sender.send(request.SerializeToString(), 1) == 0
    (span,) = got.traces[0].resource_spans[0].scope_spans[0].spans
    assert (got.one(name).attributes, len(span.attributes)) == (attributes, len(attributes))
    assert (span.trace_state, span.dropped_attributes_count, span.end_time_unix_nano) == (
        "a=b",
        3,
        2,
    )


@pytest.fixture
def remembering():
    contexts = parent_contexts.ParentContexts()
    provider = TracerProvider(resource=Resource({}), shutdown_on_exit=False)
    provider.add_span_processor(contexts)
    return contexts, provider.get_tracer("app").start_span


def test_an_unknown_parent_gets_what_its_whole_trace_agrees_on(remembering):
    contexts, start = remembering
    around = baggage.set_baggage("user", "a", baggage.set_baggage("tenant", "t", context.Context()))
    root = start("request", around)
    start("child", baggage.set_baggage("user", "b", trace.set_span_in_context(root, around))).end()
    start("another trace", baggage.set_baggage("tenant", "other", context.Context()))
    ids = trace.SpanContext(root.get_span_context().trace_id, 1, is_remote=False)
    found = contexts.finder()(ids)
    assert dict(baggage.get_all(found)) == {"tenant": "t"}
    assert trace.get_current_span(found).get_span_context() == ids


def test_ended_spans_are_forgotten_and_open_ones_stay(remembering, monkeypatch):
    contexts, start = remembering
    monkeypatch.setattr(parent_contexts, "_MOST_SPANS", 2)
    spans = [start("root")]
    for _ in range(3):
        spans.append(start("request"))
        spans[-1].end()

    def known():
        find = contexts.finder()
        return [trace.get_current_span(find(s.get_span_context())) is s for s in spans]

    assert known() == [True, False, True, True]
    monkeypatch.setattr(parent_contexts, "_KEPT_SECONDS", -1)
    contexts.forget_old()
    assert known() == [True, False, False, False]


@pytest.fixture
def bridges(monkeypatch):
    folder = programs.ROOT / ".venv/bridges"
    if not folder.exists():
        pytest.skip("needs `make .venv/bridges`")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")


@pytest.mark.slow
def test_sentrys_bridge_builds_the_tree(on_fake_cuda, bridges):
    got = on_fake_cuda(
        """
        import json, otel_gpu, sentry_sdk
        from opentelemetry.sdk.trace import TracerProvider
        from sentry_sdk.integrations.opentelemetry import SentrySpanProcessor
        class Printing(sentry_sdk.transport.Transport):
            def capture_envelope(self, envelope):
                if event := envelope.get_transaction_event():
                    print(json.dumps(event, default=str))
        sentry_sdk.init(
            "http://key@127.0.0.1/1", transport=Printing, instrumenter="otel",
            traces_sample_rate=1.0, default_integrations=False,
        )
        trace.set_tracer_provider(provider := TracerProvider())
        provider.add_span_processor(SentrySpanProcessor())
        with span("request"):
            cuda.kernel("gemm"), cuda.kernel("relu")
        assert otel_gpu.flush()
        """
    )
    spans = {}
    for event in map(json.loads, got.stdout.splitlines()):
        spans |= {span["span_id"]: span for span in (event["contexts"]["trace"], *event["spans"])}
    names = {span_id: span["op"] for span_id, span in spans.items()}
    assert {span["op"]: names.get(span["parent_span_id"]) for span in spans.values()} == {
        "request": None,
        "gpu.work": "request",
        "gemm": "gpu.work",
        "relu": "gpu.work",
    }
    assert len({span["trace_id"] for span in spans.values()}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--gpu"], None], ids=["launcher", "instrumentor"])
@pytest.mark.parametrize("receiver", ["http/protobuf"], indirect=True)
@pytest.mark.skipif(internals.RELEASE < (1, 39), reason="Logfire needs a newer SDK")
def test_logfire_gets_the_data(traced, flags, bridges):
    """It exports to the endpoint in the environment by itself."""
    got = traced(
        f"""
        import logfire, otel_gpu
        from support import fake_cuda as cuda
        if {flags is None}:
            otel_gpu.GPUInstrumentor().instrument()
        cuda.init()
        for name in "first", "second":
            logfire.configure(send_to_logfire=False, console=False, service_name=name)
            with logfire.set_baggage(tenant=name), logfire.span("request"):
                cuda.kernel(name)
            assert name == "second" or otel_gpu.flush()
        """,
        flags=flags,
    )
    assert [
        (span.name, got.owner(span), span["tenant"], span.resource["service.name"])
        for span in got.operations
    ] == [(name, "request", name, name) for name in ("first", "second")]
    assert (got.total("gpu.kernel.launches"), got.dropped, got.stderr) == (2, {}, "")
