"""A reader gets of GPU metrics what the SDK gives it of like instruments, under the same rules."""

import json
import random
from dataclasses import asdict

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.sdk import metrics as sdk
from opentelemetry.sdk.metrics import export
from opentelemetry.sdk.metrics.view import (
    DropAggregation,
    ExplicitBucketHistogramAggregation,
    ExponentialBucketHistogramAggregation,
    LastValueAggregation,
    View,
)
from opentelemetry.sdk.resources import Resource

from otel_gpu.export.metric_routes import MetricRoute
from otel_gpu.sdk.rules import MetricRules
from support import programs
from support.otlp import Data, attributes

LAUNCHES, DURATION = "gpu.kernel.launches", "gpu.operation.duration"
USUAL_BOUNDS = [float(f"{digits}e{power}") for power in range(-6, 1) for digits in (1, 2.5, 5)]
DELTA = dict.fromkeys([sdk.Counter, sdk.Histogram], export.AggregationTemporality.DELTA)


def draw(seed, longest):
    """(name, device, nanoseconds), with some that lie on and beside the tests' bounds."""
    pick = random.Random(seed)
    times = [round(10 ** pick.uniform(3, longest)) for _ in range(300)]
    times += [0, 1000, 1001, 74_999, 75_000, 75_001, 1_953_125, 1_953_126]
    return [(pick.choice("abc"), pick.randrange(2), time) for time in times]


ROUNDS = [draw(1, 6.5), draw(2, 9)]  # The second widens the range, which lowers a scale.


@pytest.fixture(scope="module")
def readings(tmp_path_factory):
    """The tracer's totals after each round. Device 1's kernels are under no span."""
    folder = tmp_path_factory.mktemp("views")
    app = programs.write_program(
        folder,
        f"""
        import otel_gpu
        from support import fake_cuda as cuda
        cuda.init()
        def launch(kernels, device):
            for name, _, duration in (kernel for kernel in kernels if kernel[1] == device):
                cuda.kernel(name, device=device, start=time.time_ns() - duration, duration=duration)
        for kernels in {ROUNDS}:
            with span("request"):
                launch(kernels, 0)
            launch(kernels, 1)
            assert otel_gpu.flush(60)
        """,
    )
    programs.run([programs.LAUNCHER, "--gpu", "python", app], OTEL_GPU_OUTPUT=str(folder))
    by_count = {Data([], [one]).total(LAUNCHES): one for one in Data.from_recording(folder).metrics}
    return by_count[len(ROUNDS[0])], by_count[len(ROUNDS[0] + ROUNDS[1])]


def routed(readings, *, temporality=None, aggregation=None, **options):
    """A provider, and a function that returns its next collection, by scope."""
    reader = export.InMemoryMetricReader(temporality, aggregation)
    provider = sdk.MeterProvider([reader], Resource({}), shutdown_on_exit=False, **options)
    copies = (ExportMetricsServiceRequest.FromString(one.SerializeToString()) for one in readings)
    MetricRoute(reader, lambda _: next(copies), Resource({}), None, MetricRules(provider))

    def collect():
        data = reader.get_metrics_data()
        scopes = data.resource_metrics[0].scope_metrics if data else []
        return {scope.scope.name: list(scope.metrics) for scope in scopes}

    return provider, collect


def beside_the_sdk(readings, **options):
    """Yields our metrics and those of like instruments, after each round."""
    provider, collect = routed(readings, **options)
    meter = provider.get_meter("like")
    launches = meter.create_counter(LAUNCHES, "{launch}", "Kernels that ran.")
    durations = meter.create_histogram(
        DURATION,
        "s",
        "Duration of each operation.",
        explicit_bucket_boundaries_advisory=[*USUAL_BOUNDS, 10.0],
    )
    points = Data([], [readings[0]]).points("gpu.busy.time")
    devices = [attributes(point.attributes) for point in points]
    ids = trace.SpanContext(1, 1, False, trace.TraceFlags(1))
    contexts = trace.set_span_in_context(trace.NonRecordingSpan(ids)), None
    for kernels in ROUNDS:
        for name, device, time in kernels:
            kernel = {"gpu.kernel.name": name, "gpu.kernel.category": "other"}
            launches.add(1, devices[device] | kernel)
            labels = devices[device] | {"gpu.operation.type": "kernel"}
            durations.record(time / 1e9, labels, contexts[device])
        got = collect()
        of_interest = {"{launch}", "Duration of each operation.", "described"}
        ours = [one for one in got.get("otel_gpu", []) if {one.unit, one.description} & of_interest]
        yield ours, got.get("like", [])


def comparable(metrics, *, extremes):
    found = []
    for metric in metrics:
        kind = type(metric.data).__name__, metric.data.aggregation_temporality
        for point in metric.data.data_points:
            fields = {
                name: value
                for name, value in vars(point).items()
                if name in ("value", "count", "scale", "zero_count")
            }
            fields |= {"attributes": dict(point.attributes)}
            if hasattr(point, "sum"):
                fields["sum"] = round(point.sum, 9)
                if extremes and point.min not in (None, float("inf")):
                    fields["extremes"] = point.min, point.max
            if hasattr(point, "explicit_bounds"):
                fields["buckets"] = list(map(float, point.explicit_bounds)), point.bucket_counts
            if hasattr(point, "positive"):
                buckets = enumerate(point.positive.bucket_counts, point.positive.offset)
                fields["buckets"] = [(index, count) for index, count in buckets if count]
            found.append([metric.name, metric.description, metric.unit, kind, fields])
    return sorted(json.dumps(one, sort_keys=True) for one in found)


def explicit(*bounds, **options):
    return ExplicitBucketHistogramAggregation(bounds or None, **options)


def exponential(max_size=160, max_scale=4):
    return ExponentialBucketHistogramAggregation(max_size, max_scale)


def views(*each):
    return {"views": [View(**one) for one in each]}


RULES = {
    "none": {},
    "drop a metric": views({"instrument_name": LAUNCHES, "aggregation": DropAggregation()}),
    "drop by type": views({"instrument_type": sdk.Histogram, "aggregation": DropAggregation()}),
    "drop by unit": views({"instrument_unit": "s", "aggregation": DropAggregation()}),
    "another meter's view": views({"meter_name": "other", "aggregation": DropAggregation()}),
    "a reader drops counters": {"aggregation": {sdk.Counter: DropAggregation()}},
    "drop the device": views(
        {"instrument_name": "gpu.*", "attribute_keys": {"gpu.kernel.name", "gpu.operation.type"}}
    ),
    "drop all attributes": views({"instrument_name": "*", "attribute_keys": set()}),
    "allow one": views(
        {"instrument_name": "*", "aggregation": DropAggregation()}, {"instrument_name": DURATION}
    ),
    "two streams": views(
        {"instrument_name": LAUNCHES, "name": "by_device", "attribute_keys": {"hw.id"}},
        {"instrument_name": LAUNCHES, "name": "all", "description": "described"},
    ),
    "other bounds": views(
        {"instrument_name": DURATION, "aggregation": explicit(0, 1e-6, 7.5e-5, 2**-9, 0.033, 5)}
    ),
    "a reader's bounds": {"aggregation": {sdk.Histogram: explicit(0.002, 0.3)}},
    "no extremes": {"aggregation": {sdk.Histogram: explicit(record_min_max=False)}},
    "exponential": {"aggregation": {sdk.Histogram: exponential()}},
    "exponential and merged": views(
        {"instrument_name": DURATION, "attribute_keys": set(), "aggregation": exponential(7, 1)}
    ),
    "a view beats the reader": {
        "aggregation": {sdk.Histogram: exponential()},
        **views({"instrument_name": DURATION, "aggregation": explicit(0.001)}),
    },
}


@pytest.mark.parametrize("temporality", [None, DELTA], ids=["cumulative", "delta"])
@pytest.mark.parametrize("rules", RULES)
def test_as_the_sdk_does(readings, said, rules, temporality):
    for ours, like in beside_the_sdk(readings, temporality=temporality, **RULES[rules]):
        assert like
        extremes = not temporality  # Those of one period cannot be told from the totals.
        assert comparable(ours, extremes=extremes) == comparable(like, extremes=extremes)
    assert said() == []


class OnlySlow(sdk.ExemplarFilter):
    def should_sample(self, value, time_unix_nano, attributes, context):
        return value > 0.001 and "hw.id" in attributes


@pytest.mark.parametrize(
    "chosen",
    [
        sdk.TraceBasedExemplarFilter,
        sdk.AlwaysOnExemplarFilter,
        sdk.AlwaysOffExemplarFilter,
        OnlySlow,
    ],
)
def test_exemplars_are_those_that_the_sdk_keeps(readings, chosen):
    def exemplars(metrics):
        (metric,) = (one for one in metrics if one.name == DURATION)
        return sorted(
            (point.attributes["hw.id"], one.value, one.span_id is None, one.filtered_attributes)
            for point in metric.data.data_points
            for one in point.exemplars
        )

    options = views({"instrument_name": DURATION, "attribute_keys": {"hw.id"}})
    ours, like = next(beside_the_sdk(readings, exemplar_filter=chosen(), **options))
    assert exemplars(ours) == exemplars(like)
    assert bool(exemplars(ours)) == (chosen is not sdk.AlwaysOffExemplarFilter)


def test_a_filter_cannot_draw_the_programs_random_numbers(readings, said):
    class Drawing(sdk.ExemplarFilter):
        def should_sample(self, *_):
            return random.random() < 0.5

    before = random.getstate()
    assert routed(readings, exemplar_filter=Drawing())[1]()["otel_gpu"]
    assert random.getstate() == before
    assert "the exemplar filter draws" in said()[0]


@pytest.mark.parametrize(
    ("aggregation", "line"),
    [
        (LastValueAggregation(), "LastValueAggregation is not applied"),
        (explicit(0.00123), "values up to 4.4% under the bound 0.00123"),
    ],
)
def test_what_cannot_be_followed_is_said_once(readings, said, aggregation, line):
    options = views({"instrument_name": DURATION, "aggregation": aggregation})
    _, collect = routed(readings, **options)
    collect()
    (metric,) = (one for one in collect()["otel_gpu"] if one.name == DURATION)
    assert sum(point.count for point in metric.data.data_points) == len(ROUNDS[0] + ROUNDS[1])
    (said_once,) = said()
    assert line in said_once


def test_dropping_everything_sends_nothing(readings):
    options = views({"meter_name": "otel_gpu", "aggregation": DropAggregation()})
    assert routed(readings, **options)[1]() == {}


def reading(name, kind, values, **flags):
    points = [
        {
            "attributes": [{"key": "key", "value": {"string_value": key}}],
            "start_time_unix_nano": start,
            "as_int": value,
        }
        for (key, start), value in values.items()
    ]
    metric = {"name": name, kind: {"data_points": points, **flags}}
    return ExportMetricsServiceRequest(
        resource_metrics=[{"scope_metrics": [{"metrics": [metric]}]}]
    )


def merged(readings, **options):
    _, collect = routed(
        readings, **views({"instrument_name": "*", "attribute_keys": ()}), **options
    )
    return [asdict(*collect()["otel_gpu"][0].data.data_points) for _ in readings]


def test_a_merged_counter_only_grows_as_series_are_retired_and_return():
    history = [
        {("a", 1): 10, ("b", 1): 5},
        {("b", 1): 6, ("c", 2): 1},
        {("a", 1): 12, ("b", 1): 6},  # It goes on from its total.
        {("b", 1): 6, ("c", 4): 3},  # It starts afresh.
    ]
    flags = {"is_monotonic": True, "aggregation_temporality": 2}
    readings = [reading(LAUNCHES, "sum", values, **flags) for values in history]
    totals = [(point["value"], point["start_time_unix_nano"]) for point in merged(readings)]
    assert totals == [(15, 1), (17, 1), (19, 1), (22, 1)]
    assert [point["value"] for point in merged(readings, temporality=DELTA)] == [15, 2, 2, 3]


@pytest.mark.parametrize(
    ("kind", "flags", "value"), [("gauge", {}, 5), ("sum", {"aggregation_temporality": 2}, 15)]
)
def test_a_merged_gauge_keeps_the_last_value_and_a_level_adds_up(kind, flags, value):
    (point,) = merged([reading("level", kind, {("a", 1): 10, ("b", 1): 5}, **flags)])
    assert point["value"] == value
