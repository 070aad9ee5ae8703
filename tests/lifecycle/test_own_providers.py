"""A program's own providers win, whenever it sets them, and GPU data follows them."""

import sysconfig
from pathlib import Path

import pytest

from otel_gpu.recording.loader import load
from support import programs
from support.otlp import Data
from support.receiver import Answer, Receiver

COMMAND = Path(sysconfig.get_path("scripts"), "otel-gpu")
STARTS = {
    "untraced": [],
    "launcher": [programs.LAUNCHER, "--gpu"],
    "run": [COMMAND, "run", "--"],
    "instrumentor": [],
}

PROGRAM = """
    import logging, otel_gpu
    from opentelemetry import metrics
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import (
        ConsoleMetricExporter, PeriodicExportingMetricReader
    )
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import (
        BatchSpanProcessor, ConsoleSpanExporter, SimpleSpanProcessor
    )
    from support import fake_cuda as cuda

    logging.basicConfig(stream=sys.stdout, format="log %(message)s")
    if os.getenv("START") == "instrumentor":
        otel_gpu.GPUInstrumentor().instrument()
    RESOURCE = Resource({"service.name": "own", "host.name": "own-host"})

    def print(*words, file=sys.stdout):  # In one piece, as other threads write there too.
        file.write(" ".join(map(str, words)) + "\\n")

    def show_span(span):
        whose = "gpu" if span.instrumentation_scope.name == "otel_gpu" else "span"
        return f"{whose} {span.name}\\n"

    def show_metrics(data):
        return "".join(
            ("gpu" if scope.scope.name == "otel_gpu" else "metric")
            + f" {metric.name}={point.value}\\n"
            for scope in data.resource_metrics[0].scope_metrics
            for metric in scope.metrics
            if scope.scope.name != "otel_gpu" or metric.name == "gpu.kernel.launches"
            for point in metric.data.data_points
        )

    def printing():
        return SimpleSpanProcessor(ConsoleSpanExporter(formatter=show_span))

    def tracers(processor=None):
        provider = TracerProvider(resource=RESOURCE)
        provider.add_span_processor(processor or printing())
        return provider

    def meters():
        exporter = ConsoleMetricExporter(formatter=show_metrics)
        return MeterProvider([PeriodicExportingMetricReader(exporter, 1e9)], RESOURCE)

    def to_own_server():
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        return BatchSpanProcessor(OTLPSpanExporter(os.environ["OWN_SERVER"]))
"""


@pytest.fixture
def start(tmp_path, receiver):
    """Returns the program's own lines, those about GPU data, and its stderr."""

    def run(way, *source, **variables):
        app = programs.write_program(tmp_path, PROGRAM, *source)
        variables = {**receiver.environ, "START": way, **variables}
        process = programs.run([*STARTS[way], "python", app], cwd=tmp_path, **variables)
        lines = process.stdout.splitlines()
        gpu = [line.removeprefix("gpu ") for line in lines if line.startswith("gpu ")]
        return [line for line in lines if not line.startswith("gpu ")], sorted(gpu), process.stderr

    return run


@pytest.fixture
def own_server():
    with Receiver("grpc") as server:
        yield server


LIBRARY_THEN_SERVICE = """
    import pickle, warnings
    from opentelemetry.trace import set_tracer_provider
    with warnings.catch_warnings(action="ignore"):
        from opentelemetry import _logs as logs
        from opentelemetry.sdk import _logs as sdk_logs

    found = trace.get_tracer_provider()
    print(type(found).__name__, type(metrics.get_meter_provider()).__name__)
    print(isinstance(found, trace.ProxyTracerProvider), isinstance(found, TracerProvider))
    print(isinstance(logs.get_logger_provider(), sdk_logs.LoggerProvider))

    tracer, meter = trace.get_tracer("library"), metrics.get_meter("library")
    logger, add = logs.get_logger("library"), meter.create_counter("calls").add
    meter.create_observable_gauge("level", [lambda _: [metrics.Observation(7)]])
    copied = pickle.loads(pickle.dumps(tracer))
    @tracer.start_as_current_span("decorated")
    def serve():
        add(1), cuda.kernel()

    cuda.init()
    with span("early"):
        add(100)

    class Loggers(logs.NoOpLoggerProvider):
        def get_logger(self, name, *args, **kwargs):
            made = super().get_logger(name)
            made.emit = lambda *args, **kwargs: print("emitted by", name)
            return made

    own = tracers()
    set_tracer_provider(own), metrics.set_meter_provider(meters())
    logs.set_logger_provider(Loggers())
    print(trace.get_tracer_provider() is own)
    set_tracer_provider(TracerProvider()), metrics.set_meter_provider(MeterProvider())

    serve(), logger.emit("a record")
    for one in copied, found.get_tracer("late"):
        one.start_span("kept").end()
    with span("request"):
        meter.create_histogram("unused"), meter.create_counter("late").add(2)
"""


def test_the_program_sees_and_exports_what_it_does_untraced(start, receiver):
    untraced, _, _ = start("untraced", LIBRARY_THEN_SERVICE)
    for line in "span decorated", "metric calls=1", "metric level=7", "emitted by library":
        assert line in untraced
    assert sum(line.startswith("log Overriding") for line in untraced) == 2
    for way in "launcher", "run", "instrumentor":
        own, gpu, stderr = start(way, LIBRARY_THEN_SERVICE)
        assert (way, own) == (way, untraced)
        assert gpu == ["gpu.kernel.launches=1", "gpu.work", "kernel"]
        assert stderr == ""
    # The launcher's providers served until then, and were sent nothing else.
    assert [span.name for span in receiver.data.spans] == ["early", "early"]
    assert receiver.data.total("calls") == 200
    assert receiver.data.points("gpu.kernel.launches") == []


def test_the_program_can_wrap_and_mock_the_methods_of_what_it_got_early(start):
    source = """
        from unittest import mock
        def wrap(owner, name):
            inner = getattr(owner, name)
            setattr(owner, name, lambda *args, **kwargs: print(name) or inner(*args, **kwargs))

        wrap(trace.get_tracer_provider(), "get_tracer")
        tracer, meter = trace.get_tracer("library"), metrics.get_meter("library")
        wrap(meter, "create_counter")
        counter = meter.create_counter("calls")
        wrap(tracer, "start_span"), wrap(tracer, "start_as_current_span"), wrap(counter, "add")
        def serve():
            tracer.start_span("plain").end()
            with tracer.start_as_current_span("current"):
                counter.add(1)

        serve()
        with mock.patch.object(tracer, "start_as_current_span"), mock.patch.object(counter, "add"):
            serve()
        trace.set_tracer_provider(tracers()), metrics.set_meter_provider(meters())
        serve()
    """
    untraced, _, _ = start("untraced", source)
    assert {"start_as_current_span", "span current", "metric calls=1"} <= set(untraced)
    assert start("launcher", source)[0] == untraced


def test_an_early_meter_keeps_no_more_than_the_programs_provider_does(start):
    source = """
        import gc, weakref
        meter = metrics.get_meter("library")
        metrics.set_meter_provider(MeterProvider())
        callbacks = weakref.WeakSet()
        for _ in range(5):  # The SDK keeps only the first of one name.
            callbacks.add(callback := lambda _: [])
            meter.create_observable_gauge("level", [callback])
        del callback
        gc.collect(), print(len(callbacks))
    """
    assert start("launcher", source)[0] == start("untraced", source)[0]


def test_a_recording_holds_the_work_before_and_after(start, receiver, own_server, tmp_path):
    start(
        "launcher",
        """
        counter = metrics.get_meter("app").create_counter("calls")
        cuda.init()
        with span("before"):
            cuda.kernel("first"), counter.add(1)
        assert otel_gpu.flush()
        with span("across"):
            cuda.kernel("second")
            trace.set_tracer_provider(tracers(to_own_server()))
            metrics.set_meter_provider(meters())
        with span("after"):
            cuda.kernel("third"), counter.add(2)
        """,
        OWN_SERVER=own_server.endpoint,
        OTEL_GPU_OUTPUT="out",
    )

    def names(data):
        return sorted(span.name for span in data.spans if span.name != "gpu.work")

    assert names(receiver.data) == ["across", "before", "first"]
    assert names(own_server.data) == ["after", "second", "third"]
    assert {span.resource["service.name"] for span in own_server.data.spans} == {"own"}
    recorded = Data.from_recording(tmp_path / "out")
    owners = [(span.name, recorded.owner(span)) for span in recorded.operations]
    assert sorted(owners) == [("first", "before"), ("second", "across"), ("third", "after")]
    assert [point.as_int for _, point in recorded.history("calls")][-2:] == [1, 2]
    (process,) = load(tmp_path / "out").processes
    assert process.resource["service.name"] == "own"
    assert sum(point.amount.total for point in process.last["gpu.kernel.launches"]) == 3


def test_spans_that_the_first_collector_refused_go_to_the_programs(start, receiver, own_server):
    receiver.answer = lambda signal, body: Answer(503 if signal == "traces" else 200)
    own, _, _ = start(
        "launcher",
        """
        cuda.init(), cuda.kernel("stuck")
        print(otel_gpu.flush(0.5))
        trace.set_tracer_provider(provider := TracerProvider())
        otel_gpu.flush()
        provider.add_span_processor(to_own_server())
        print(otel_gpu.flush(60))
        """,
        OWN_SERVER=own_server.endpoint,
    )
    assert own == ["False", "True"]
    assert [span.name for span in own_server.data.operations] == ["stuck"]
    # Only the tracer provider was replaced.
    assert (receiver.data.total("gpu.kernel.launches"), receiver.data.dropped) == (1, {})


@pytest.mark.parametrize("receiver", ["grpc"], indirect=True)
def test_deltas_go_on_where_the_launchers_left_off_at_the_same_endpoint(start, receiver):
    start(
        "launcher",
        """
        from opentelemetry.exporter.otlp.proto.grpc.metric_exporter import OTLPMetricExporter
        cuda.init(), cuda.kernels(3, ["load"])
        assert otel_gpu.flush(60)
        cuda.kernel("load")
        reader = PeriodicExportingMetricReader(OTLPMetricExporter())
        metrics.set_meter_provider(MeterProvider([reader], RESOURCE))
        cuda.kernel("serve")
        """,
        OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="delta",
    )
    assert sum(point.as_int for _, point in receiver.data.history("gpu.kernel.launches")) == 5


def test_with_only_its_own_meters_the_spans_stay(start, receiver):
    _, gpu, stderr = start(
        "launcher",
        """
        metrics.set_meter_provider(own := meters()), cuda.init()
        with span("request"):
            cuda.kernel()
        own.shutdown()
        """,
    )
    assert (gpu, stderr) == (["gpu.kernel.launches=1"], "")
    assert receiver.data.owner(receiver.data.one("kernel")) == "request"
    assert receiver.data.metrics == []


@pytest.mark.parametrize("to_the_same", [False, True])
def test_the_default_address_rests_unless_the_program_uses_it(
    tmp_path, receiver, own_server, to_the_same
):
    """The exporters' default is made that of our own server."""
    moved = [("http://localhost:4317", own_server.endpoint)]
    app = programs.write_program(
        tmp_path,
        f"from support import changed_sdk\nchanged_sdk.start_launcher(replaced={moved})",
        PROGRAM,
        f"""
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        if OTLPSpanExporter()._endpoint not in os.environ["OWN_SERVER"]:
            os._exit(1)  # Before there is anything to send.
        with span("early"):
            metrics.get_meter("app").create_counter("calls").add(1)
        trace.set_tracer_provider(tracers(to_own_server() if {to_the_same} else None))
        cuda.init(), cuda.kernel()
        print([name for name in os.environ if name.endswith("_EXPORTER")], file=sys.stderr)
        """,
    )
    process = programs.run(["python", app], OTEL_GPU="true", OWN_SERVER=own_server.endpoint)
    assert process.stderr == "[]\n"
    got = own_server.data
    arrived = [len(got.named("early")), got.total("calls"), got.total("gpu.kernel.launches")]
    assert arrived == [to_the_same] * 3
    assert ("gpu kernel" in process.stdout) != to_the_same


def test_forked_workers_set_their_own(start, receiver, own_server):
    start(
        "launcher",
        """
        for worker in "ab":
            if os.fork() == 0:
                trace.set_tracer_provider(tracers(to_own_server())), cuda.init()
                with span(worker):
                    cuda.kernel()
                os._exit(0)
            assert os.wait()[1] == 0
        cuda.init()
        with span("parent"):
            cuda.kernel()
        """,
        OWN_SERVER=own_server.endpoint,
    )
    for data, owners in (own_server.data, ["a", "b"]), (receiver.data, ["parent"]):
        assert [data.owner(span) for span in data.operations] == owners


def test_the_launchers_provider_still_takes_processors(start, receiver):
    own, gpu, _ = start(
        "launcher",
        """
        trace.get_tracer_provider().add_span_processor(printing()), cuda.init()
        with span("request"):
            cuda.kernel()
        """,
    )
    assert (own, gpu) == (["span request"], ["gpu.work", "kernel"])
    assert receiver.data.owner(receiver.data.one("kernel")) == "request"


@pytest.mark.parametrize("receiver", ["grpc", "http/protobuf"], indirect=True)
def test_nothing_arrives_twice_if_the_program_adds_the_same_exporters(start, receiver):
    """As FastAPI does with FASTAPI_OTEL_AUTO_CONFIGURE."""
    _, _, stderr = start(
        "launcher",
        """
        import atexit
        from importlib import import_module
        def stock(module, name):
            protocol = os.environ["OTEL_EXPORTER_OTLP_PROTOCOL"][:4]
            package = import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.{module}")
            return getattr(package, name)()

        cuda.init()
        with span("startup"):
            cuda.kernel("first")
        assert otel_gpu.flush(60)
        processor = BatchSpanProcessor(stock("trace_exporter", "OTLPSpanExporter"))
        trace.get_tracer_provider().add_span_processor(processor)
        if add := getattr(metrics.get_meter_provider(), "add_metric_reader", None):
            reader = PeriodicExportingMetricReader(stock("metric_exporter", "OTLPMetricExporter"))
            add(reader), atexit.register(reader.shutdown)
        with span("request"):
            cuda.kernel("second"), metrics.get_meter("app").create_counter("calls").add(1)
        """,
    )
    names = sorted(span.name for span in receiver.data.spans)
    assert (names, stderr) == (["first", *["gpu.work"] * 2, "request", "second", "startup"], "")
    assert [point.as_int for _, point in receiver.data.history("calls")] == [1]
    assert receiver.data.total("gpu.kernel.launches") == 2


@pytest.mark.parametrize(
    "setting",
    [
        "found.shutdown(), trace.set_tracer_provider(own)",
        "trace.set_tracer_provider(own), found.shutdown()",
        "otel_gpu.GPUInstrumentor().instrument(tracer_provider=own)",
    ],
)
def test_other_ways_to_replace_the_launchers(start, receiver, setting):
    own, gpu, stderr = start(
        "launcher",
        "found, own = trace.get_tracer_provider(), tracers()",
        setting,
        """
        cuda.init()
        with own.get_tracer("app").start_as_current_span("request"):
            cuda.kernel()
        """,
    )
    assert (own, gpu, stderr) == (["span request"], ["gpu.work", "kernel"], "")
    assert receiver.data.spans == []


def test_the_programs_exporters_log_their_own_failures(start, own_server):
    own_server.answer = lambda signal, body: Answer(400)
    source = "trace.set_tracer_provider(tracers(to_own_server()))\nwith span('request'): pass"
    untraced, _, _ = start("untraced", source, OWN_SERVER=own_server.endpoint)
    traced, _, stderr = start("launcher", source, OWN_SERVER=own_server.endpoint)
    assert untraced[0].startswith("log Failed to export")
    assert traced == untraced
    assert "cannot deliver" not in stderr


@pytest.mark.parametrize(("way", "looks_set"), [("launcher", True), ("run", False)])
def test_another_distros_provider_gives_way_too(start, receiver, tmp_path, way, looks_set):
    metadata = tmp_path / "site" / "theirs-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[opentelemetry_configurator]\n"
        "theirs = opentelemetry.sdk._configuration:_OTelSDKConfigurator\n"
    )
    own, gpu, stderr = start(
        way,
        """
        print(isinstance(trace.get_tracer_provider(), TracerProvider))
        with span("early"):
            trace.set_tracer_provider(tracers()), metrics.set_meter_provider(meters())
        cuda.init()
        with span("request"):
            cuda.kernel()
        """,
        PYTHONPATH=f"{programs.ROOT / 'tests'}:{metadata.parent}",
        OTEL_TRACES_EXPORTER="otlp",
        OTEL_METRICS_EXPORTER="otlp",
        OTEL_LOGS_EXPORTER="none",
    )
    assert (own, stderr) == ([str(looks_set), "span request"], "")
    assert gpu == ["gpu.kernel.launches=1", "gpu.work", "kernel"]
    assert [span.name for span in receiver.data.spans] == ["early"]


def test_a_provider_that_was_set_before_initialize_is_the_programs(start):
    own, gpu, _ = start(
        "untraced",
        """
        from opentelemetry.instrumentation.auto_instrumentation import initialize
        trace.set_tracer_provider(own := tracers()), initialize()
        trace.set_tracer_provider(TracerProvider())
        print(trace.get_tracer_provider() is own), cuda.init(), cuda.kernel()
        """,
        OTEL_GPU="true",
    )
    assert own == ["log Overriding of current TracerProvider is not allowed", "True"]
    assert gpu == ["gpu.work", "kernel"]


WRAPPER = """
    class Wrapper(trace.TracerProvider):
        def __init__(self, *inner):
            vars(self).update(zip("ab", inner))
        def get_tracer(self, *args, **kwargs):
            return self.a.get_tracer(*args, **kwargs)
"""


def test_a_wrapper_may_change_the_provider_inside_it(start):
    own, gpu, stderr = start(
        "launcher",
        WRAPPER,
        """
        trace.set_tracer_provider(outer := Wrapper(Wrapper(tracers())))
        cuda.init(), cuda.kernel("first")
        print(otel_gpu.flush())
        outer.a.a.shutdown()
        outer.a.a = tracers()
        cuda.kernel("second")
        print(otel_gpu.flush())
        """,
    )
    assert (own, gpu, stderr) == (["True"] * 2, ["first", "gpu.work", "gpu.work", "second"], "")


def test_a_wrapper_around_the_launchers_provider_keeps_it(start, receiver):
    source = """
        trace.set_tracer_provider(Wrapper(trace.get_tracer_provider())), cuda.init()
        with trace.get_tracer("late").start_as_current_span("request"):
            cuda.kernel()
    """
    assert start("launcher", WRAPPER, source) == ([], [], "")
    assert receiver.data.owner(receiver.data.one("kernel")) == "request"


@pytest.mark.parametrize(
    ("way", "setting", "line"),
    [
        ("instrumentor", "", "no exporter is set up"),
        ("instrumentor", "trace.set_tracer_provider(TracerProvider())", "no exporter is set up"),
        (
            "instrumentor",
            "trace.set_tracer_provider(Wrapper(inner := tracers()))\n"
            "cuda.init(), otel_gpu.flush(), inner.shutdown()",
            "no exporter is set up",
        ),
        (
            "launcher",
            "trace.set_tracer_provider(Wrapper(tracers(), tracers()))",
            "GPU spans cannot be given to a Wrapper",
        ),
    ],
)
def test_flush_is_false_when_the_data_reached_nobody(start, way, setting, line):
    own, gpu, stderr = start(
        way, WRAPPER, setting, "cuda.init(), cuda.kernel(), print(otel_gpu.flush())"
    )
    assert (own, gpu) == (["False"], [])
    assert line in stderr
