"""Metric points in one checked form, whatever their kind."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

from opentelemetry.proto.metrics.v1.metrics_pb2 import (
    ExponentialHistogramDataPoint,
    Metric,
    NumberDataPoint,
)

from otel_gpu.sdk.objects import attributes, number

LARGEST = 1e19  # Above any count, size or time, and far enough below infinity to add up.
_FARTHEST_POWER = 64
_SCALES = range(-10, 21)


@dataclass
class Amount:
    """A number, or a histogram's sum with what else it tells."""

    total: float = 0  # So that a sum of whole numbers stays one.
    count: int = 0
    min: float = 0.0
    max: float = 0.0
    buckets: Counter[float] = field(default_factory=Counter)  # By their middle.

    def add(self, other: "Amount") -> None:
        self.include(other.total, other.count, other.min, other.max)
        self.buckets.update(other.buckets)

    def include(self, total: float, count: int, least: float, most: float) -> None:
        if count and (least < self.min or not self.count):
            self.min = least
        self.max = max(self.max, most)
        self.total += total
        self.count += count

    @property
    def mean(self) -> float | None:
        return ratio(self.total, self.count)

    def quantile(self, share: float) -> float | None:
        return self._weighted_quantile(share, self.buckets)

    def typical(self) -> float:
        """The value with half of the total in smaller ones."""
        return (
            self._weighted_quantile(0.5, {middle: middle * n for middle, n in self.buckets.items()})
            or 0.0
        )

    def _weighted_quantile(self, share: float, weights: Mapping[float, float]) -> float | None:
        left = share * sum(weights.values())
        for middle, weight in sorted(weights.items()):
            left -= weight
            if left <= 0:
                return min(max(middle, self.min), self.max)
        return None

    def between(self, low: float, high: float = LARGEST) -> "Amount":
        """The values in a range, to a bucket's width."""
        part = Counter({middle: n for middle, n in self.buckets.items() if low <= middle < high})
        total = sum(middle * count for middle, count in part.items())
        return Amount(min(total, self.total), part.total(), self.min, self.max, part)


class Labels(dict[str, str]):
    def __missing__(self, key: str) -> str:
        return ""


class Point(NamedTuple):
    labels: Labels
    amount: Amount
    start: int
    time: int


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole and part / LARGEST < whole else None


def combine(amounts: Iterable[Amount]) -> Amount:
    combined = Amount()
    for amount in amounts:
        combined.add(amount)
    return combined


def read_points(metric: Metric) -> Iterator[Point]:
    """Raises ValueError for a figure that no tracer writes."""
    kind = metric.WhichOneof("data")
    for point in getattr(metric, kind).data_points if kind and kind != "summary" else ():
        yield read_point(point, metric.name)


def read_point(point: Any, metric: str) -> Point:
    read = _empty_point(point)
    _add(read.amount, point, metric)
    return read


def add_deltas(sums: dict[tuple[str, ...], Point], metric: Metric) -> None:
    """Adds an exponential histogram's points to their series. A long run has millions."""
    for point in metric.exponential_histogram.data_points:
        key = tuple([pair.value.string_value for pair in point.attributes])
        if key not in sums:
            sums[key] = _empty_point(point)
        _add(sums[key].amount, point, metric.name)


def _empty_point(point: Any) -> Point:
    labels = Labels({key: str(value) for key, value in attributes(point.attributes).items()})
    return Point(labels, Amount(), point.start_time_unix_nano, point.time_unix_nano)


def _add(amount: Amount, point: Any, metric: str) -> None:
    if isinstance(point, NumberDataPoint):
        total, count, least, most = number(point), 0, 0.0, 0.0
    else:
        total, count, least, most = point.sum, point.count, point.min, point.max
    if not abs(total) + abs(least) + abs(most) < LARGEST:
        raise ValueError(f"{metric} has an impossible value")
    amount.include(total, count, least, most)
    if isinstance(point, ExponentialHistogramDataPoint):
        buckets, positive = amount.buckets, point.positive
        counts = list(positive.bucket_counts)
        middles = _middles(point.scale, positive.offset, len(counts))
        for middle, count in compress(zip(middles, counts, strict=True), counts):
            buckets[middle] += count
        if point.zero_count:
            buckets[0.0] += point.zero_count


@lru_cache(maxsize=4096)
def _middles(scale: int, first: int, count: int) -> list[float]:
    if scale not in _SCALES or abs(first) + count > _FARTHEST_POWER * 2**scale:
        raise ValueError("a histogram has impossible buckets")
    return [2 ** ((at + 0.5) / 2**scale) for at in range(first, first + count)]
