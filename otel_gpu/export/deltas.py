"""Turns cumulative metrics into deltas, for the readers that ask for them."""

import copy
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.sdk.metrics import Counter, Histogram
from opentelemetry.sdk.metrics.export import AggregationTemporality

from otel_gpu.recording.capped_series import CAPPED_METRICS, series_key
from otel_gpu.schema import REMEMBERED_READINGS


class Deltas:
    def __init__(self, temporalities: Mapping[type, AggregationTemporality] | None) -> None:
        """`temporalities` is by class of instrument. Any that it lacks is cumulative."""
        wanted = [
            instrument
            for instrument, temporality in (temporalities or {}).items()
            if temporality is AggregationTemporality.DELTA
        ]
        self.of_sums = any(issubclass(instrument, Counter) for instrument in wanted)
        self._histograms = any(issubclass(instrument, Histogram) for instrument in wanted)
        self._series: defaultdict[str, LastPoints] = defaultdict(LastPoints)

    def apply(self, metrics: Iterable[metrics_pb2.Metric]) -> int:
        """Changes `metrics` in place. Returns how many points are now deltas."""
        changed = 0
        for metric in metrics:
            data: Any
            if self.of_sums and metric.sum.is_monotonic:
                data, subtract = metric.sum, _subtract_number
            elif self._histograms and metric.HasField("histogram"):
                data, subtract = metric.histogram, _subtract_histogram
            elif self._histograms and metric.HasField("exponential_histogram"):
                data, subtract = metric.exponential_histogram, _subtract_exponential
            else:
                continue
            data.aggregation_temporality = metrics_pb2.AGGREGATION_TEMPORALITY_DELTA
            series, capped = self._series[metric.name], metric.name in CAPPED_METRICS
            if capped:
                series.age()
            for point in data.data_points:
                key = series_key(point) if capped else attributes_key(point)
                if (previous := series.exchange(key, point)) is not None:
                    point.start_time_unix_nano = previous.time_unix_nano
                    subtract(point, previous)
            changed += len(data.data_points)
        return changed


class LastPoints:
    """The last point of each of one metric's series."""

    def __init__(self) -> None:
        self._recent: dict[Hashable, Any] = {}
        self._older: dict[Hashable, Any] = {}
        self._readings = 0

    def get(self, key: Hashable) -> Any:
        return self._recent.get(key, self._older.get(key))

    def exchange(self, key: Hashable, point: Any) -> Any:
        previous = self._older.pop(key, self._recent.get(key))
        self._recent[key] = copy.deepcopy(point)
        return previous

    def age(self) -> None:
        """Counts a reading, and forgets the series that can no longer return."""
        self._readings += 1
        if self._readings % REMEMBERED_READINGS == 0:
            self._recent, self._older = {}, self._recent


def attributes_key(point: Any) -> Hashable:
    return tuple(pair.SerializeToString() for pair in point.attributes)


def _subtract_number(point: Any, previous: Any) -> None:
    field = point.WhichOneof("value")
    setattr(point, field, getattr(point, field) - getattr(previous, field))


def _subtract_histogram(point: Any, previous: Any) -> None:
    for bucket, count in enumerate(previous.bucket_counts):
        point.bucket_counts[bucket] -= count
    _subtract_summary(point, previous)


def _subtract_exponential(point: Any, previous: Any) -> None:
    """A cumulative one's scale can only fall, and each step down joins two buckets."""
    point.zero_count -= previous.zero_count
    for now, before in (point.positive, previous.positive), (point.negative, previous.negative):
        for index, count in enumerate(before.bucket_counts, before.offset):
            if count:
                now.bucket_counts[(index >> (previous.scale - point.scale)) - now.offset] -= count
    _subtract_summary(point, previous)


def _subtract_summary(point: Any, previous: Any) -> None:
    point.count -= previous.count
    point.sum -= previous.sum
    point.ClearField("min")  # The extremes of one period cannot be told from running ones.
    point.ClearField("max")
    for index in reversed(range(len(point.exemplars))):
        if point.exemplars[index] in previous.exemplars:
            del point.exemplars[index]
