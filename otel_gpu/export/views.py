"""Turns the tracer's cumulative totals into the metrics that one reader is to get."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.sdk.metrics import Counter
from opentelemetry.sdk.metrics.export import AggregationTemporality

from otel_gpu.export import histograms
from otel_gpu.export.deltas import Deltas, LastPoints, attributes_key
from otel_gpu.export.exemplars import filter_exemplars
from otel_gpu.recording.capped_series import CAPPED_METRICS
from otel_gpu.sdk.objects import number
from otel_gpu.sdk.rules import ExplicitBuckets, Kind, MetricRules, Stream


class Views:
    """Applies the scope's switch, the exemplar filter, views, aggregations and temporalities."""

    def __init__(
        self,
        rules: MetricRules,
        aggregations: Mapping[type, object] | None,
        temporalities: Mapping[type, AggregationTemporality] | None,
    ) -> None:
        """The last two are the reader's preferences, by class of instrument."""
        self._rules = rules
        self._aggregations = aggregations
        self._temporalities = temporalities
        self.sums_are_deltas = Deltas(temporalities).of_sums
        self._outputs: dict[str, list[_Output]] = {}

    def apply(self, metrics: Any) -> int:
        """Changes one scope's metrics in place. Returns how many points are now deltas."""
        counted = {metric.name: metric for metric in metrics} if self._rules.enabled else {}
        fine = {name: counted.pop(its, None) for name, its in histograms.FINE_METRICS.items()}
        exported: list[metrics_pb2.Metric] = []
        deltas = 0
        with_spans = self._rules.spans_enabled
        for name, metric in counted.items():
            points = metric.histogram.data_points
            filter_exemplars(points, self._rules.exemplar_filter, with_spans=with_spans)
            fine_points = _matching(points, fine.get(name))
            for output in self._outputs_of(metric):
                exported.append(own := metrics_pb2.Metric())
                own.CopyFrom(metric)
                deltas += output.apply(own, fine_points)
        del metrics[:]
        metrics.extend(exported)
        return deltas

    def _outputs_of(self, metric: metrics_pb2.Metric) -> list["_Output"]:
        if metric.name not in self._outputs:
            kind = _kind_of(metric)
            streams = self._rules.streams(metric.name, metric.unit, kind, self._aggregations)
            self._outputs[metric.name] = [
                _Output(stream, kind, Deltas(self._temporalities)) for stream in streams
            ]
        return self._outputs[metric.name]


class _Output:
    """One stream of one metric, and what it must remember between readings."""

    def __init__(self, stream: Stream, kind: Kind, deltas: Deltas) -> None:
        self._stream = stream
        self._kind = kind
        self._deltas = deltas
        self._increases = Deltas({Counter: AggregationTemporality.DELTA})
        self._totals = LastPoints()

    def apply(self, metric: metrics_pb2.Metric, fine: Sequence[Any] | None) -> int:
        stream = self._stream
        merges = stream.attribute_keys is not None
        if self._kind == "histogram":
            if merges or stream.buckets != ExplicitBuckets():
                histograms.aggregate(metric, fine, self._drop_attributes(metric), stream.buckets)
        elif merges and self._kind == "counter":
            self._merge_counters(metric)
        elif merges:
            _merge_numbers(metric, self._drop_attributes(metric))
        deltas = self._deltas.apply([metric])
        # Last, since all the above goes by the tracer's own name.
        metric.name = stream.name or metric.name
        metric.description = stream.description or metric.description
        return deltas

    def _drop_attributes(self, metric: metrics_pb2.Metric) -> list[list[int]]:
        """Returns the positions of the points, in groups that are now one series each."""
        keys = self._stream.attribute_keys
        groups: defaultdict[Hashable, list[int]] = defaultdict(list)
        for position, point in enumerate(_points_of(metric)):
            for index, pair in reversed(list(enumerate(point.attributes))):
                if keys is not None and pair.key not in keys:
                    for exemplar in point.exemplars:
                        exemplar.filtered_attributes.append(pair)
                    del point.attributes[index]
            groups[attributes_key(point)].append(position)
        return list(groups.values())

    def _merge_counters(self, metric: metrics_pb2.Metric) -> None:
        """Adds increases up, not totals, whose sum would fall when the tracer retires a series."""
        self._increases.apply([metric])
        _merge_numbers(metric, self._drop_attributes(metric))
        metric.sum.aggregation_temporality = metrics_pb2.AGGREGATION_TEMPORALITY_CUMULATIVE
        if metric.name in CAPPED_METRICS:
            self._totals.age()
        for point in metric.sum.data_points:
            key = attributes_key(point)
            if (before := self._totals.get(key)) is not None:
                point.start_time_unix_nano = before.start_time_unix_nano
                _add(point, before)
            self._totals.exchange(key, point)


def _matching(points: Sequence[Any], fine: metrics_pb2.Metric | None) -> list[Any] | None:
    """The fine point of each of `points`. None if one has none, as in an old recording."""
    by_key = {attributes_key(point): point for point in fine.histogram.data_points} if fine else {}
    found = [by_key.get(attributes_key(point)) for point in points]
    return found if found and None not in found else None


def _kind_of(metric: metrics_pb2.Metric) -> Kind:
    if metric.HasField("sum"):
        return "counter" if metric.sum.is_monotonic else "observable_up_down_counter"
    return "observable_gauge" if metric.HasField("gauge") else "histogram"


def _points_of(metric: metrics_pb2.Metric) -> Any:
    return getattr(metric, metric.WhichOneof("data") or "gauge").data_points


def _merge_numbers(metric: metrics_pb2.Metric, groups: Sequence[Sequence[int]]) -> None:
    """Sums are added. A gauge keeps its last value, as in the SDK."""
    points = _points_of(metric)
    for *others, last in groups if metric.HasField("sum") else ():
        for other in others:
            _add(points[last], points[other])
        points[last].start_time_unix_nano = min(
            points[at].start_time_unix_nano for at in (*others, last)
        )
    for position in sorted((at for group in groups for at in group[:-1]), reverse=True):
        del points[position]


def _add(point: Any, other: Any) -> None:
    setattr(point, point.WhichOneof("value"), number(point) + number(other))
