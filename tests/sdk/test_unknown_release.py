"""Without one of OpenTelemetry's private names, one part switches off with one line."""

import math
import textwrap
from importlib import import_module

import pytest
from opentelemetry.sdk.metrics import MeterProvider, view
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from otel_gpu.export import destinations
from otel_gpu.export.fork_guard import guard_exporters
from otel_gpu.export.metric_routes import MetricRoute
from otel_gpu.export.span_routes import StartingSender, sender_for
from otel_gpu.sdk import (
    backports,
    global_providers,
    internals,
    job,
    objects,
    private_random,
    providers,
    rules,
    sampling,
    span_fields,
    span_processors,
)
from otel_gpu.sdk.callback_reader import callback_reader
from otel_gpu.sdk.entry_points import entry_points
from support import programs
from support.in_process import stock_exporter
from support.otlp import Data
from support.receiver import Receiver

NAMES = {key: name for key, name in vars(internals).items() if isinstance(name, internals.Name)}
TESTED_APART = ("RUNTIME_CONTEXT", "CONTEXT_VARIABLE", "CONFIGURATOR", "COMBINED_SPAN_PROCESSOR")
INSTALLED = [
    key for key, name in NAMES.items() if name.is_in_this_release and key not in TESTED_APART
]


@pytest.fixture(scope="module")
def receivers():
    with Receiver("grpc") as grpc, Receiver("http/protobuf") as http:
        yield grpc, http


@pytest.fixture
def meet_everything(receivers, said, monkeypatch):
    """Meets each kind of object, as a run would, and returns what was said."""
    package = "opentelemetry.sdk." + ("_logs" if internals.RELEASE < (1, 46) else "logs")
    logs, export = import_module(package), import_module(f"{package}.export")
    logger = logs.LoggerProvider(shutdown_on_exit=False)
    console = getattr(export, "ConsoleLogRecordExporter", None) or export.ConsoleLogExporter
    for kind in export.BatchLogRecordProcessor, export.SimpleLogRecordProcessor:
        logger.add_log_record_processor(kind(console()))
    monkeypatch.setattr(providers, "logger_provider", lambda: logger)
    tracer = TracerProvider(resource=Resource({}), shutdown_on_exit=False)
    for exporter in *map(stock_exporter, receivers), InMemorySpanExporter():
        tracer.add_span_processor(BatchSpanProcessor(exporter))
    exporter = stock_exporter(receivers[0], "metrics", insecure=False)
    reader = PeriodicExportingMetricReader(exporter, math.inf)
    kinds = view.ExplicitBucketHistogramAggregation, view.ExponentialBucketHistogramAggregation
    views = [view.View(instrument_name="*", aggregation=kind()) for kind in kinds]
    meter = MeterProvider([reader], Resource({}), shutdown_on_exit=False, views=views)

    def meet():
        span_fields.getters(), sampling.bound_from_settings()
        if (added := callback_reader(print)) and backports.add_metric_reader(meter, added):
            backports.remove_metric_reader(meter, added)
        assert entry_points("otel_gpu.frameworks")
        guard_exporters(tracer, meter)
        private_random.use_for_exemplars(meter, providers.readers_of(meter))
        for provider in tracer, meter:
            providers.update_resource(provider, job.resource_of(provider))
        found = span_processors.find(tracer)
        for processor in found.of_the_program() if found else ():
            sender_for(processor, tracer.resource)
        of_metrics = rules.MetricRules(meter)
        rules.span_limits(tracer), of_metrics.enabled, of_metrics.streams("a", "", "histogram", {})
        for one in providers.readers_of(meter):
            MetricRoute(one, print, tracer.resource, lambda sender: None, of_metrics).detach()
        internals.EXPORTER_TEMPORALITY.find(exporter)
        StartingSender(tracer, tracer.resource, None, print)
        objects.note_dropped(tracer.get_tracer("app").start_span("cut"), 1, 1)
        for place in global_providers.TRACER, global_providers.METER, global_providers.logger():
            place.listen(print), place.stop_listening(print)
            with internals.switching_off():
                place.unset_class()
        internals.EXPORTER_AGGREGATION.find(exporter)
        return said()

    yield meet
    tracer.shutdown(), meter.shutdown(), logger.shutdown()


def rename(monkeypatch, name):
    monkeypatch.setattr(name, "path", name.path + "_2")


def test_the_installed_release_has_every_name(meet_everything):
    assert meet_everything() == []


@pytest.mark.parametrize("key", INSTALLED)
def test_a_missing_name_gets_one_line(meet_everything, monkeypatch, key):
    name = NAMES[key]
    rename(monkeypatch, name)
    (line,) = meet_everything() + meet_everything()
    assert line.startswith(f"otel-gpu: {name.loss}, because in OpenTelemetry ")


def test_with_no_way_to_the_processors_that_is_said(meet_everything, monkeypatch):
    rename(monkeypatch, internals.SPAN_PROCESSORS)
    rename(monkeypatch, internals.COMBINED_SPAN_PROCESSOR)
    assert "GPU spans reach none of the program's exporters" in meet_everything()[-1]


def test_other_libraries_objects_get_no_line(said):
    other = object()
    assert (span_processors.find(other), providers.own_resource(other)) == (None, None)
    assert (list(providers.exporters_of(other, other)), said()) == ([], [])


def test_a_command_refuses_an_exporter_that_it_cannot_use(said, monkeypatch, receivers):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receivers[0].endpoint)
    rename(monkeypatch, internals.GRPC_HEADERS)
    with pytest.raises(destinations.DestinationError, match="upgrade otel-gpu"):
        destinations.connect("traces")
    assert said() == []


@pytest.fixture
def on_changed_sdk(tmp_path, receiver):
    """Runs a request with one kernel, and returns what each of our lines says is lost."""

    def run(ending="", **changes):
        start = f"from support import changed_sdk\nchanged_sdk.start_launcher(**{changes!r})\n"
        work = """
            from support import fake_cuda as cuda
            cuda.init()
            with span("earlier") as earlier:
                pass
            with span("request", links=[trace.Link(earlier.get_span_context())]):
                cuda.kernel()
            cuda.kernel("after")
        """
        (tmp_path / "app.py").write_text(start + programs.PRELUDE + textwrap.dedent(work) + ending)
        variables = {"OTEL_GPU": "true", "OTEL_GPU_OUTPUT": "out", **receiver.environ}
        lines = programs.run(["python", "app.py"], cwd=tmp_path, **variables).stderr.splitlines()
        summary = next(at for at, line in enumerate(lines) if "recorded in" in line)
        return sorted(
            line.removeprefix("otel-gpu: ").partition(", because")[0] for line in lines[:summary]
        )

    return run


def losses(*keys):
    return sorted(NAMES[key].loss for key in keys if NAMES[key].is_in_this_release)


def test_public_ways_keep_every_span_and_parent(on_changed_sdk, receiver, tmp_path):
    lost = on_changed_sdk(
        "from opentelemetry import metrics\n"
        "trace.get_tracer_provider().shutdown(), metrics.get_meter_provider().shutdown()\n"
        "import posix; posix._exit(0)",  # os._exit would deliver.
        renamed=[
            *("_SPAN_KEY", "_current_context", "_context", "_end_time", "_dq"),
            *("_active_span_processor", "_channel_options", "_endpoint", "_sdk_config"),
        ],
    )
    exporter = "GRPC_ENDPOINT" if receiver.protocol == "grpc" else "HTTP_ENDPOINT"
    of_meters = "METER_RESOURCE", "METER_SETTINGS", "VIEWS", "EXEMPLAR_FILTER"
    assert lost == losses("SPAN_IDS", "SPAN_PROCESSORS", *of_meters, exporter)
    for got in receiver.data, Data.from_recording(tmp_path / "out"):
        owners = [(span.name, got.owner(span)) for span in got.operations]
        assert sorted(owners) == [("after", None), ("kernel", "request")]
        assert got.work("request").links == [got.one("earlier").id]
        assert (got.total("gpu.kernel.launches"), got.dropped) == (2, {})


def test_span_ids_in_another_order_still_give_parents(on_changed_sdk, receiver):
    lost = on_changed_sdk(
        renamed=["_export_lock", "_collect", "_channel_options", "_endpoint"],
        replaced=[
            ("(trace_id, span_id, is_remote,", "(span_id, trace_id, is_remote,"),
            (
                "trace_id(self) -> int:\n        return self[0]",
                "trace_id(self):\n        return self[1]",
            ),
            (
                "span_id(self) -> int:\n        return self[1]",
                "span_id(self):\n        return self[0]",
            ),
        ],
    )
    exporter = "GRPC_ENDPOINT" if receiver.protocol == "grpc" else "HTTP_ENDPOINT"
    assert lost == losses("SPAN_IDS", "BATCH_EXPORT_LOCK", "READER_COLLECT", exporter)
    assert receiver.data.owner(receiver.data.one("kernel")) == "request"


def test_without_the_current_span_work_arrives_with_no_parent(on_changed_sdk, receiver):
    lost = on_changed_sdk(renamed=["_RUNTIME_CONTEXT", "_collect"])
    assert lost == losses("RUNTIME_CONTEXT", "READER_COLLECT")
    got = receiver.data
    assert [got.owner(span) for span in got.operations] == [None, None]
    assert (len(got.named("request")), got.total("gpu.kernel.launches")) == (1, 2)


def test_with_no_configurator_and_bypassed_hooks_there_is_still_a_recording(
    on_changed_sdk, receiver, tmp_path
):
    bypass = "type(_RUNTIME_CONTEXT).attach(_RUNTIME_CONTEXT, "
    lost = on_changed_sdk(
        renamed=["_OTelSDKConfigurator"], replaced=[("_RUNTIME_CONTEXT.attach(", bypass)]
    )
    assert lost == losses("CONFIGURATOR", "RUNTIME_CONTEXT")
    assert receiver.data.spans == []
    assert len(Data.from_recording(tmp_path / "out").operations) == 2
