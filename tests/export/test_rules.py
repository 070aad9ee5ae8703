"""OpenTelemetry's rules hold for GPU data, wherever they are set and whichever way it leaves."""

import json

import pytest
from cli.helpers import NATIVE, record
from devices.helpers import COMMAND

from otel_gpu.sdk.internals import RELEASE
from support import programs
from support.otlp import Data, attributes

KERNEL = "größe_überall"  # A limit counts characters, and must not cut one in two.
DURATION = "gpu.operation.duration"
REQUEST = f"""
    with span("request"):
        cuda.kernel({KERNEL!r})
"""
ENVIRONMENT = {
    "OTEL_ATTRIBUTE_COUNT_LIMIT": "8",
    "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT": "4",
    "OTEL_METRICS_EXEMPLAR_FILTER": "always_off",
    "OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION": (
        "base2_exponential_bucket_histogram"
    ),
}
FILE = """
file_format: "1.0"
attribute_limits: {attribute_count_limit: 8, attribute_value_length_limit: 4}
tracer_provider:
  processors: [{batch: EXPORTER}]
  tracer_configurator/development: {tracers: [{name: otel_gpu, config: {enabled: SPANS}}]}
meter_provider:
  readers: [{periodic: EXPORTER}]
  meter_configurator/development: {meters: [{name: otel_gpu, config: {enabled: METRICS}}]}
  views:
    - selector: {instrument_name: gpu.kernel.time}
      stream: {aggregation: {drop: {}}}
    - selector: {instrument_name: gpu.kernel.launches}
      stream: {attribute_keys: {included: [hw.id]}}
    - selector: {instrument_name: gpu.queue.duration}
      stream: {attribute_keys: {included: [no.such.key]}}
"""


def config_file(folder, receiver, *, spans=True, metrics=True):
    pytest.importorskip("opentelemetry.configuration")
    exporter = json.dumps({"exporter": {"otlp_grpc": {"endpoint": receiver.endpoint}}})
    text = FILE.replace("SPANS", str(spans)).replace("METRICS", str(metrics))
    (folder / "otel.yaml").write_text(text.replace("EXPORTER", exporter))
    return {"OTEL_CONFIG_FILE": str(folder / "otel.yaml")}


def our_spans(data):
    return {
        span.span_id: span
        for request in data.traces
        for of_resource in request.resource_spans
        for of_scope in of_resource.scope_spans
        for span in of_scope.spans
        if of_scope.scope.name == "otel_gpu"
    }


def our_metrics(data):
    return {
        metric.name: metric
        for request in data.metrics
        for of_scope in request.resource_metrics[0].scope_metrics
        for metric in of_scope.metrics
        if of_scope.scope.name == "otel_gpu"
    }


def assert_limited(sent, recorded):
    """To eight attributes of four characters, while the recording has them whole."""

    def cut(value):
        if isinstance(value, list):
            return list(map(cut, value))
        return value[:4] if isinstance(value, str) else value

    assert recorded.one(KERNEL)["gpu.kernel.category"] == "other"
    limited, whole = our_spans(sent), our_spans(recorded)
    assert limited.keys() == whole.keys()
    assert any(span.dropped_attributes_count for span in limited.values())
    for key, span in limited.items():
        pairs = list(attributes(whole[key].attributes).items())
        assert attributes(span.attributes) == {name: cut(value) for name, value in pairs[:8]}
        assert span.dropped_attributes_count == len(pairs[8:])
        assert span.name == whole[key].name


def assert_follows_environment(sent, recorded):
    assert_limited(sent, recorded)
    (point,) = our_metrics(sent)[DURATION].exponential_histogram.data_points
    assert (point.count, point.scale, point.positive.offset) == (1, 4, -319)  # 1 µs.
    assert not point.exemplars
    assert sent.total("gpu.kernel.launches", name=KERNEL) == 1  # Limits are not for metrics.
    assert not [name for name in our_metrics(sent) if name.endswith(".fine")]


def assert_follows_views(sent, recorded):
    assert "gpu.kernel.time" in our_metrics(recorded).keys() - our_metrics(sent).keys()
    (point,) = sent.points("gpu.kernel.launches")
    assert (list(attributes(point.attributes)), point.as_int) == (["hw.id"], 1)


def test_the_environment(on_fake_cuda, tmp_path):
    sent = on_fake_cuda(REQUEST, **ENVIRONMENT, OTEL_GPU_OUTPUT="kept")
    assert_follows_environment(sent, Data.from_recording(tmp_path / "kept"))
    assert KERNEL in programs.run([COMMAND, "report", tmp_path / "kept"]).stdout


def test_a_limit_on_links_alone(on_fake_cuda):
    program = "with span('ended') as ended: pass\nwith trace.use_span(ended): cuda.kernel()"
    sent = on_fake_cuda(program, OTEL_SPAN_LINK_COUNT_LIMIT="0")
    links = {
        one.name: (len(one.links), one.dropped_links_count) for one in our_spans(sent).values()
    }
    assert links == {"gpu.work": (0, 1), "kernel": (0, 0)}


def test_a_file(on_fake_cuda, tmp_path, receiver):
    sent = on_fake_cuda(REQUEST, **config_file(tmp_path, receiver), OTEL_GPU_OUTPUT="kept")
    recorded = Data.from_recording(tmp_path / "kept")
    assert_limited(sent, recorded)
    assert_follows_views(sent, recorded)
    assert sent.points(DURATION)[0].exemplars


@pytest.mark.parametrize("disabled", ["spans", "metrics"])
def test_a_disabled_scope_is_only_recorded(on_fake_cuda, tmp_path, receiver, disabled):
    settings = config_file(tmp_path, receiver, **{disabled: False})
    ending = "import otel_gpu; assert otel_gpu.flush(60)"
    sent = on_fake_cuda(REQUEST, ending, **settings, OTEL_GPU_OUTPUT="kept")
    recorded = Data.from_recording(tmp_path / "kept")
    assert sent.one("request")
    assert bool(our_spans(sent)) == (disabled != "spans")
    assert bool(our_metrics(sent)) == (disabled != "metrics")
    assert not any(point.exemplars for point in sent.points(DURATION))  # They would lead nowhere.
    assert (recorded.owner(recorded.one(KERNEL)), recorded.dropped) == ("request", {})


def test_a_program_with_no_python(tmp_path, receiver):
    steps = "init", f"kernel={KERNEL}"
    _, recorded = record(tmp_path, NATIVE, *steps, **receiver.environ, **ENVIRONMENT)
    # A busy machine may not let `run` send everything in the time that it gives the exit.
    programs.run([COMMAND, "upload", next(tmp_path.iterdir())], **receiver.environ, **ENVIRONMENT)
    assert_follows_environment(receiver.data, recorded)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    start = "from support import fake_cuda as cuda\ncuda.init()"
    own = "with span('own', attributes={'text': 'left whole'}): pass"
    app = programs.write_program(tmp_path_factory.mktemp("app"), start, own, REQUEST)
    programs.run([programs.LAUNCHER, "--gpu", "python", app], OTEL_GPU_OUTPUT=str(folder))
    return folder


def upload(folder, receiver, **variables):
    return programs.run([COMMAND, "upload", "--again", folder], **receiver.environ, **variables)


def test_an_upload_follows_the_environment(recording, receiver):
    upload(recording, receiver, **ENVIRONMENT)
    assert_follows_environment(receiver.data, Data.from_recording(recording))
    assert receiver.data.one("own")["text"] == "left whole"


def test_an_upload_follows_a_file(recording, receiver, tmp_path):
    upload(recording, receiver, **config_file(tmp_path, receiver, spans=False))
    assert_follows_views(receiver.data, Data.from_recording(recording))
    assert sorted(span.name for span in receiver.data.spans) == ["own", "request"]
    (sent,) = receiver.data.points("gpu.queue.duration")  # Exponential, and in recordings only.
    (recorded,) = Data.from_recording(recording).points("gpu.queue.duration")
    assert (sent.positive, sent.scale, sent.sum) == (recorded.positive, 4, recorded.sum)
    assert not sent.attributes


@pytest.mark.parametrize("name", ["OTEL_SPAN_LINK_COUNT_LIMIT", "OTEL_CONFIG_FILE"])
def test_an_upload_sends_nothing_if_it_cannot_read_the_rules(recording, receiver, name):
    process = upload(recording, receiver, exit_code=1, **{name: "few"})
    (line,) = process.stderr.splitlines()
    assert name in line
    assert receiver.data == Data()


IN_CODE = """
    import otel_gpu
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.trace import SpanLimits, TracerProvider, export
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from support import fake_cuda as cuda

    def instrument(**options):
        provider = TracerProvider(**options)
        provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter()))
        provider.add_span_processor(export.BatchSpanProcessor(memory))
        otel_gpu.GPUInstrumentor().instrument(
            tracer_provider=provider, meter_provider=MeterProvider()
        )
        cuda.init()
        return provider
    memory = InMemorySpanExporter()
"""


def test_limits_in_code_hold_for_the_sdks_objects_too(traced, tmp_path):
    sent = traced(
        IN_CODE,
        f"""
        limits = SpanLimits(max_span_attributes=8, max_span_attribute_length=4, max_links=0)
        span = instrument(span_limits=limits).get_tracer("app").start_as_current_span
        with span("request") as request:
            cuda.kernel({KERNEL!r})
        with trace.use_span(request):  # It has ended, so the work links to it.
            cuda.kernel("late")
        assert otel_gpu.flush(60)
        print(encode_spans(memory.get_finished_spans()).SerializeToString().hex())
        """,
        flags=None,
        OTEL_GPU_OUTPUT="kept",
    )
    as_objects, recorded = Data(), Data.from_recording(tmp_path / "kept")
    as_objects.add("traces", bytes.fromhex(sent.stdout))
    links = {key: len(span.links) for key, span in our_spans(recorded).items()}
    assert sum(links.values()) == 1
    for data in sent, as_objects:
        assert_limited(data, recorded)
        assert {key: span.dropped_links_count for key, span in our_spans(data).items()} == links
        assert not any(span.links for span in our_spans(data).values())


@pytest.mark.skipif(RELEASE < (1, 41), reason="needs an SDK that can disable a scope at any time")
def test_the_scope_can_be_switched_while_the_program_runs(traced):
    sent = traced(
        IN_CODE,
        """
        from types import SimpleNamespace
        provider = instrument()
        for name in "on", "off", "on again":
            provider._set_tracer_configurator(
                tracer_configurator=lambda scope: SimpleNamespace(is_enabled=name != "off")
            )
            cuda.kernel(name)
            assert otel_gpu.flush(60)
        print(*(span.name for span in memory.get_finished_spans() if span.parent), sep=",")
        """,
        flags=None,
    )
    assert [span.name for span in sent.operations] == ["on", "on again"]
    assert sent.stdout == "on,on again\n"
