"""A program draws the numbers that it does untraced, and its seeds do not reach our ids."""

import sysconfig
from functools import cache
from pathlib import Path

import pytest

from otel_gpu.sdk.internals import RELEASE
from support import programs
from support.otlp import Data
from support.receiver import Answer

SEEDED = "import hashlib, random\nrandom.seed(42)"
DRAWN = "print(hashlib.sha256(repr(random.getstate()).encode()).hexdigest(), random.random())"
REQUESTS = """
    from opentelemetry import metrics
    counter = metrics.get_meter("app").create_counter("requests")
    for _ in range(5):
        random.seed(42)
        with span("request"):
            counter.add(1), counter.add(1)  # The second competes for the one exemplar.
"""
FLUSH = """
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor() as pool:  # Side by side, as the SDK waits a second to retry.
        for provider in trace.get_tracer_provider(), metrics.get_meter_provider():
            pool.submit(getattr(provider, "force_flush", bool))
"""
OWN_PROVIDERS = """
    from opentelemetry import metrics
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider, export, sampling
    tracer_provider, meter_provider = TracerProvider(), MeterProvider([InMemoryMetricReader()])
    def serve():
        counter = meter_provider.get_meter("app").create_counter("requests")
        with tracer_provider.get_tracer("app").start_as_current_span("request"):
            counter.add(1), counter.add(1), counter.add(1)
"""
GPU_WORK = """
    if os.getenv("TRACED"):
        import otel_gpu
        from support import fake_cuda as cuda
        otel_gpu.GPUInstrumentor().instrument(
            tracer_provider=tracer_provider, meter_provider=meter_provider
        )
        cuda.init(), cuda.kernel(), otel_gpu.flush()
"""
protocols = pytest.mark.parametrize("receiver", ["grpc", "http/protobuf"], indirect=True)


@pytest.fixture(scope="module")
def untraced(tmp_path_factory):
    """What a program prints with no otel-gpu in it. Each is run once."""
    folder = tmp_path_factory.mktemp("untraced")
    return cache(
        lambda *source: programs.run(["python", programs.write_program(folder, *source)]).stdout
    )


def refuse_the_first(receiver):
    """Returns the signals that have been refused."""
    refused = set()

    def answer(signal, body):
        first = signal not in refused
        refused.add(signal)
        return Answer(503 if first else 200)

    receiver.answer = answer
    return refused


@protocols
def test_ids_exemplars_and_retries(traced, untraced, receiver):
    program = SEEDED, REQUESTS, FLUSH, DRAWN
    refused = refuse_the_first(receiver)
    got = traced(*program)
    assert got.stdout == untraced(*program)
    assert len({span.trace for span in got.named("request")}) == 5
    assert any(point.exemplars for _, point in got.history("requests"))
    assert refused == {"traces", "metrics"}


def test_under_the_command_with_a_recording(untraced, tmp_path):
    program = SEEDED, REQUESTS, FLUSH, DRAWN
    programs.write_program(tmp_path, *program)
    command = Path(sysconfig.get_path("scripts"), "otel-gpu")
    got = programs.run([command, "run", "-o", "out", "python", "app.py"], cwd=tmp_path)
    assert got.stdout.splitlines()[0] == untraced(*program).strip()
    assert len({span.trace for span in Data.from_recording(tmp_path / "out").spans}) == 5


def test_with_a_configuration_file(traced, untraced, receiver, tmp_path):
    pytest.importorskip("opentelemetry.configuration")
    exporter = f"{{exporter: {{otlp_grpc: {{endpoint: '{receiver.endpoint}'}}}}}}"
    (tmp_path / "otel.yaml").write_text(
        'file_format: "1.0"\n'
        f"tracer_provider: {{processors: [{{batch: {exporter}}}]}}\n"
        f"meter_provider: {{readers: [{{periodic: {exporter}}}]}}\n"
    )
    program = SEEDED, REQUESTS, FLUSH, DRAWN
    got = traced(*program, OTEL_CONFIG_FILE="otel.yaml", OTEL_TRACES_EXPORTER="none")
    assert got.stdout == untraced(*program)
    assert len({span.trace for span in got.named("request")}) == 5


@pytest.mark.skipif(RELEASE < (1, 42), reason="this SDK has no flag for random ids")
def test_forked_children_have_ids_of_their_own_that_are_flagged_as_random(traced):
    got = traced(
        SEEDED,
        """
        def request():
            random.seed(42)
            with span("request") as request:
                ids = request.get_span_context()
                print(ids.trace_id, ids.span_id, ids.trace_flags.random_trace_id, flush=True)
        for _ in range(2):
            if (child := os.fork()) == 0:
                request(), os._exit(0)
            os.waitpid(child, 0)
        request()
        """,
    )
    traces, spans, flags = zip(*map(str.split, got.stdout.splitlines()), strict=True)
    assert (len(set(traces)), len(set(spans)), set(flags)) == (3, 3, {"True"})


def test_the_users_choice_of_id_generator_wins(traced):
    got = traced(SEEDED, REQUESTS, OTEL_PYTHON_ID_GENERATOR="random")
    assert len({span.trace for span in got.named("request")}) == 1


def test_providers_that_the_program_makes_draw_as_untraced(traced, untraced):
    program = SEEDED, OWN_PROVIDERS, "serve()", DRAWN
    assert traced(*program).stdout == untraced(*program)


@protocols
def test_the_instrumentor_adds_no_draw_to_the_programs_providers(traced, receiver, tmp_path):
    package = receiver.protocol.partition("/")[0]
    exporter = f"""
        from opentelemetry.exporter.otlp.proto.{package}.trace_exporter import OTLPSpanExporter
        class OnlyGPUSpans(OTLPSpanExporter):  # As a subclass, it is called for our spans too.
            def export(self, spans):
                if spans[0].name != "request":
                    return super().export(spans)
        tracer_provider.add_span_processor(export.SimpleSpanProcessor(OnlyGPUSpans()))
    """
    program = SEEDED, OWN_PROVIDERS, exporter, GPU_WORK, "serve()", DRAWN
    untraced = traced(*program, flags=None)
    refused = refuse_the_first(receiver)
    got = traced(*program, flags=None, TRACED="1", OTEL_GPU_OUTPUT=str(tmp_path / "out"))
    assert got.stdout == untraced.stdout
    assert refused == {"traces"}
    assert got.named("kernel")


def test_a_sampler_that_draws_is_not_asked(traced):
    sampler = """
        class Lottery(sampling.StaticSampler):
            def should_sample(self, *args, **kwargs):
                random.random()
                return super().should_sample(*args, **kwargs)
        tracer_provider.sampler = sampling.ParentBased(Lottery(sampling.Decision.DROP))
    """
    program = SEEDED, OWN_PROVIDERS, sampler, GPU_WORK, "serve()", DRAWN
    got = traced(*program, flags=None, TRACED="1")
    assert got.stdout == traced(*program, flags=None).stdout
    assert "the sampler draws from the program's `random`" in got.stderr
