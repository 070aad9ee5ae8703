"""A newly hot name gets its series however many names came before it, and sums stay exact."""

import json
from collections import defaultdict
from itertools import pairwise

import pytest

from otel_gpu.report import recording
from otel_gpu.report.totals import group
from support import programs
from support.fake_cuda import DOUBLES
from support.otlp import attributes

MOST_SERIES = 512 + 300 + 128 + 300 + 1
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


def name_of(point):
    labels = attributes(point.attributes)
    return labels.get("gpu.kernel.name") or labels["gpu.span.name"]


def series_of(got, metric):
    """Each one's nanoseconds at each export, by its name, attributes and start."""
    series = defaultdict(list)
    for _, point in got.history(metric):
        key = name_of(point), str(point.attributes), point.start_time_unix_nano
        series[key].append(round(point.as_double * 1e9))
    return series


def launched(got):
    return json.loads(got.stdout.splitlines()[-1])


def test_cumulative_series_come_and_go(on_fake_cuda):
    got = on_fake_cuda(PERIODS, LONG_LIFE, **QUIET)
    for metric in TIMES:
        series = series_of(got, metric)
        assert all(a <= b for values in series.values() for a, b in pairwise(values))
        assert sum(values[-1] for values in series.values()) == sum(launched(got).values())
        totals = defaultdict(list)
        for (name, *_), values in series.items():
            totals[name].append(values[-1])
        assert [totals[name] for name in ("hot", "soon", "late")] == [
            [64_000_000],
            [2100],
            [100, 2000],
        ]
    sizes = [
        len(metric.sum.data_points)
        for request in got.metrics
        for metric in request.resource_metrics[0].scope_metrics[0].metrics
        if metric.name == "gpu.kernel.time"
    ]
    assert sizes[-1] < 520 < max(sizes) <= MOST_SERIES


def test_increases_between_periodic_exports_miss_nothing(on_fake_cuda):
    """As Prometheus's increase() counts: a series' first value is not in it."""
    got = on_fake_cuda(
        PERIODS, AS_THE_READER_DOES, 'phases("early", 7), launched.clear()', LONG_LIFE, **QUIET
    )
    before = 7 * 2 * 90 * 1000
    for metric in TIMES:
        exports = defaultdict(dict)
        for _, point in got.history(metric):
            exports[point.time_unix_nano][str(point.attributes)] = round(point.as_double * 1e9)
        # From the last export of the early phases on.
        later = [exports[time] for time in sorted(exports)][13:]
        increase = sum(
            value - first[key]
            for first, then in pairwise(later)
            for key, value in then.items()
            if key in first
        )
        assert increase == sum(launched(got).values())
        assert sum(values[-1] for values in series_of(got, metric).values()) == before + increase
        assert got.total(metric, name="hot") == pytest.approx(0.063)


def test_deltas_and_a_recording_count_everything_once(on_fake_cuda, tmp_path):
    got = on_fake_cuda(
        PERIODS,
        LONG_LIFE,
        **QUIET,
        OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE="delta",
        OTEL_GPU_OUTPUT=str(tmp_path / "out"),
    )
    processes = recording.load(tmp_path / "out").processes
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


def test_names_that_are_hot_only_once_replace_nothing(on_fake_cuda):
    got = on_fake_cuda(
        PERIODS,
        """
        phases("early", 7)
        for minute in range(3):
            period("steady", *(f"user{minute}_{i}" for i in range(20)))
        """,
        **QUIET,
    )
    names = {name for name, *_ in series_of(got, "gpu.kernel.time")}
    assert {name for name in names if not name.startswith("early")} == {"steady", "other"}


def test_a_new_endpoint_after_more_names_than_the_table_holds(on_fake_cuda):
    got = on_fake_cuda(
        """
        import otel_gpu
        from opentelemetry import context
        def with_ids(prefix, thousands, each_thousand=lambda: None):
            for user in range(1000 * thousands):
                with span(f"{prefix}/{user}", context=context.Context()):
                    cuda.kernel(duration=1)
                if user % 1000 == 999:
                    each_thousand(), otel_gpu.flush()
        def serve(name):
            with span(name), span("decode"):
                cuda.kernel(duration=1_000_000)
        def resume(old):
            with trace.use_span(old):
                cuda.kernel(duration=1_000_000)
        first = trace.get_tracer("app").start_span("first")
        with_ids("a", 17)
        idle, busy = map(trace.get_tracer("app").start_span, ("idle", "busy"))
        serve("POST /new")
        with_ids("b", 17, lambda: resume(busy))
        serve("POST /new"), resume(first), resume(idle)
        with span("POST /items"):
            for item in range(1000):
                with span(f"item {item}"):
                    cuda.kernel(duration=1000)
        """,
        **QUIET,
    )
    for labels, milliseconds in [
        ({"root": "POST /new", "name": "decode"}, 2),
        ({"root": "POST /items"}, 1),
        ({"name": "busy"}, 17),
        ({"name": "first"}, 1),
        ({}, 22.034),
    ]:
        assert got.total("gpu.span.time", **labels) == pytest.approx(milliseconds / 1e3), labels
    # The idle span's number has gone to another name, which must not get its time.
    assert got.total("gpu.span.time", root="other") > 1e-3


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
        recording.load(tmp_path / "out").processes, "gpu.kernel.duration", "gpu.kernel.name"
    )
    assert (len(durations), durations["steady",].count) == (802, 8)


def test_sites_make_way_for_new_ones_and_are_never_mistaken():
    assert programs.run([DOUBLES / "sites"]).stdout == "0 first busy gone cached"
