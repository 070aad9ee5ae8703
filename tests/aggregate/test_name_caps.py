"""Capped series on their way to each kind of reader. The cap's rules are tested in tests/unit."""

import json
from collections import defaultdict

import pytest

from otel_gpu.recording import loader
from otel_gpu.recording.totals import group

# Each name is both a span's and its kernel's. The program prints what it launched.
PERIODS = """
    import atexit, collections, json, otel_gpu
    from opentelemetry import metrics
    launched = collections.Counter()
    atexit.register(lambda: print(json.dumps(launched)))
    end_period = otel_gpu.flush
    def period(*names, duration=1000):
        for name in names:
            with span(name):
                cuda.kernel(name, duration=duration)
            launched[name] += duration
        end_period()
    def phases(prefix, count):
        for phase in range(count):
            for _ in range(2):
                period(*(f"{prefix}{phase}_{i}" for i in range(90)))
"""
AS_THE_READER_DOES = """
    def end_period():
        otel_gpu.instrumentor._run.flush(60, metrics=False)
        metrics.get_meter_provider().force_flush()
"""
# "soon" comes back while its total is remembered, and "late" does after that.
LONG_LIFE = """
    period("late", duration=100), phases("a", 7)
    period("soon", duration=100), phases("b", 7)
    period("soon"), period("soon"), period(*(f"cold{i}" for i in range(5000)))
    for _ in range(64):
        period("hot", duration=1_000_000)
    period("late"), period("late")
"""
TIMES = "gpu.kernel.time", "gpu.span.time"
QUIET = {"OTEL_TRACES_SAMPLER": "always_off", "OTEL_METRIC_EXPORT_INTERVAL": "1e6"}


def series_of(got, name):
    """Each one's nanoseconds at each export, by its name, attributes and start."""
    name_key = name.replace("time", "name")
    series = defaultdict(list)
    for request in got.metrics:  # There are too many points for got.history().
        for metric in request.resource_metrics[0].scope_metrics[0].metrics:
            for point in metric.sum.data_points if metric.name == name else ():
                labels = {pair.key: pair.value.string_value for pair in point.attributes}
                key = labels[name_key], tuple(labels.values()), point.start_time_unix_nano
                series[key].append(round(point.as_double * 1e9))
    return series


def launched(got):
    return json.loads(got.stdout.splitlines()[-1])


def test_a_periodic_reader_sees_a_replacing_series_start_at_zero(on_fake_cuda):
    """Prometheus's increase() does not count a series' first value."""
    got = on_fake_cuda(
        PERIODS,
        AS_THE_READER_DOES,
        """
        phases("early", 7)
        for _ in range(2):
            period("hot", duration=1_000_000)
        """,
        **QUIET,
    )
    for metric in TIMES:
        series = series_of(got, metric)
        assert sum(values[-1] for values in series.values()) == sum(launched(got).values())
        (hot,) = (key for key in series if key[0] == "hot")
        assert (series[hot][0], series[hot][-1]) == (0, 1_000_000)
        assert all(start < hot[2] for name, _, start in series if name.startswith("early"))


def test_deltas_and_a_recording_count_everything_once(on_fake_cuda, tmp_path):
    got = on_fake_cuda(
        PERIODS,
        LONG_LIFE,
        **QUIET,
        OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="delta",
        OTEL_GPU_OUTPUT=str(tmp_path / "out"),
    )
    processes = loader.load(tmp_path / "out").processes
    for metric in TIMES:
        deltas = defaultdict(int)
        for (name, *_), values in series_of(got, metric).items():
            assert min(values) >= 0
            deltas[name] += sum(values)
        recorded = group(processes, metric, metric.replace("time", "name"))
        for times in deltas, {name: round(sum.total * 1e9) for (name,), sum in recorded.items()}:
            assert sum(times.values()) == sum(launched(got).values())
            assert [times[name] for name in ("hot", "soon", "late")] == [64_000_000, 2100, 2100]


def test_a_rare_reader_sees_everything_beside_a_frequent_one(traced):
    got = traced(
        """
        import otel_gpu
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import InMemoryMetricReader
        from support import fake_cuda as cuda
        frequent, rare = InMemoryMetricReader(), InMemoryMetricReader()
        otel_gpu.GPUInstrumentor().instrument(meter_provider=MeterProvider([frequent, rare]))
        cuda.init()
        """,
        PERIODS,
        """
        seen = {frequent: {}, rare: {}}
        def read(reader):
            for metric in reader.get_metrics_data().resource_metrics[0].scope_metrics[-1].metrics:
                for point in metric.data.data_points if metric.name == "gpu.kernel.time" else ():
                    seen[reader][str(point.attributes), point.start_time_unix_nano] = point.value
        end_period = lambda: (otel_gpu.flush(), read(frequent))
        for prefix in "abc":
            phases(prefix, 7), read(rare)
        print(*(round(sum(values.values()) * 1e9) for values in seen.values()))
        """,
        flags=None,
    )
    assert got.stdout.split()[:2] == [str(sum(launched(got).values()))] * 2


@pytest.mark.parametrize("vendor", ["cuda", "rocm"])
def test_a_new_kernel_after_more_names_than_the_table_holds(request, vendor, tmp_path):
    got = request.getfixturevalue(f"on_fake_{vendor}")(
        f"""
        import otel_gpu
        for batch in range(8):  # 80 MB of names.
            for index in range(100):
                {vendor}.kernel(f"compiled{{batch}}_{{index}}".ljust(100_000, "x"), duration=1)
            with span("step"):
                {vendor}.kernel("steady", duration=1000)
            otel_gpu.flush()
        with span("step"):
            {vendor}.kernel("hot".ljust(100, "x"), duration=1_000_000)
        """,
        OTEL_GPU_OUTPUT=str(tmp_path / "out"),
        MALLOC_PERTURB_="165",  # So that a name which is read after it is freed shows.
    )
    assert got.total("gpu.kernel.time", name="hot".ljust(100, "x")) == pytest.approx(1e-3)
    assert got.total("gpu.kernel.launches", name="steady") == len(got.named("steady")) == 8
    assert got.total("gpu.kernel.launches") == 809
    durations = group(
        loader.load(tmp_path / "out").processes, "gpu.kernel.duration", "gpu.kernel.name"
    )
    assert (len(durations), durations["steady",].count) == (802, 8)
