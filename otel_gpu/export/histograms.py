"""Merges histograms' points, and gives them the buckets that a reader asks for.

Nothing is interpolated: each count moves whole, from a fine bucket into the one around it.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from opentelemetry.proto.metrics.v1 import metrics_pb2

from otel_gpu.messages import say
from otel_gpu.schema import HISTOGRAM_SCALE, Metric
from otel_gpu.sdk.rules import ExplicitBuckets, ExponentialBuckets

# The tracer gives each of these a second time, with the same points in fine buckets.
FINE_METRICS: dict[str, str] = {
    Metric.OPERATION_DURATION: Metric.FINE_OPERATION_DURATION,
    Metric.COLLECTIVE_DURATION: Metric.FINE_COLLECTIVE_DURATION,
    Metric.MIGRATION_SIZE: Metric.FINE_MIGRATION_SIZE,
}

_COARSEST_SCALE = -10
_ROUNDING = 1e-9  # Keeps an exponential bound in the bucket that it ends.
_AS_COUNTED = ExponentialBuckets(max_size=1 << 16, max_scale=HISTOGRAM_SCALE)

_Counts = Counter[float]  # By the upper bound of their bucket.


def aggregate(
    metric: metrics_pb2.Metric,
    fine: Sequence[Any] | None,
    groups: Iterable[Sequence[int]],
    buckets: ExplicitBuckets | ExponentialBuckets,
) -> None:
    """Leaves one point in `metric` for each group of its points' positions.

    `fine` has the same points in fine buckets.
    """
    data = getattr(metric, metric.WhichOneof("data") or "histogram")
    points = list(data.data_points)
    counts = list(map(_counts, fine or points))
    buckets = _nearest_possible(buckets, metric, has_fine=fine is not None)
    result = metrics_pb2.Metric(name=metric.name, description=metric.description, unit=metric.unit)
    is_explicit = isinstance(buckets, ExplicitBuckets)
    new_data: Any = result.histogram if is_explicit else result.exponential_histogram
    new_data.aggregation_temporality = data.aggregation_temporality
    for group in groups:
        parts = [points[at] for at in group]
        point = new_data.data_points.add(**_summary(parts, min_max=buckets.min_max))
        merged: _Counts = Counter()
        for at in group:
            merged.update(counts[at])
        if isinstance(buckets, ExplicitBuckets):
            bounds = parts[0].explicit_bounds if buckets.bounds is None else buckets.bounds
            bucket_of = _fill_explicit(point, merged, bounds)
        else:
            bucket_of = _fill_exponential(point, merged, buckets)
        exemplars = [exemplar for part in parts for exemplar in part.exemplars]
        exemplars.sort(key=lambda one: (bool(one.span_id), one.time_unix_nano))
        point.exemplars.extend({bucket_of(one.as_double): one for one in exemplars}.values())
    metric.CopyFrom(result)


def _nearest_possible(
    wanted: ExplicitBuckets | ExponentialBuckets, metric: metrics_pb2.Metric, *, has_fine: bool
) -> ExplicitBuckets | ExponentialBuckets:
    """Only recordings have histograms with no fine buckets: exponential ones, or old ones."""
    bounds = wanted.bounds if isinstance(wanted, ExplicitBuckets) else None
    is_exponential = metric.HasField("exponential_histogram")
    if has_fine:
        if inexact := [bound for bound in bounds or () if not _is_counted_exactly(bound)]:
            say(
                f"in {metric.name}, values up to 4.4% under the bound {inexact[0]} may count as "
                "above it; bounds with two significant digits, and powers of two, are exact",
                once="inexact bounds",
            )
        return wanted
    if is_exponential and isinstance(wanted, ExponentialBuckets):
        return wanted
    if bounds is not None or isinstance(wanted, ExponentialBuckets):
        say(f"{metric.name} keeps the buckets that it was recorded with", once=metric.name)
    own = _AS_COUNTED if is_exponential else ExplicitBuckets()
    return own._replace(min_max=wanted.min_max)


def _is_counted_exactly(bound: float) -> bool:
    return bound <= 0 or float(f"{bound:.2g}") == bound or math.frexp(bound)[0] == 0.5


def _counts(point: Any) -> _Counts:
    if isinstance(point, metrics_pb2.HistogramDataPoint):
        pairs = zip([*point.explicit_bounds, math.inf], point.bucket_counts, strict=False)
        return Counter({bound: count for bound, count in pairs if count})
    buckets = enumerate(point.positive.bucket_counts, point.positive.offset)
    counts = {2 ** ((index + 1) / 2**point.scale): count for index, count in buckets if count}
    return Counter({0.0: point.zero_count, **counts})


def _summary(parts: Sequence[Any], *, min_max: bool) -> dict[str, Any]:
    return {
        "attributes": parts[0].attributes,
        "start_time_unix_nano": min(part.start_time_unix_nano for part in parts),
        "time_unix_nano": max(part.time_unix_nano for part in parts),
        "count": sum(part.count for part in parts),
        "sum": math.fsum(part.sum for part in parts),
        "min": min(part.min for part in parts) if min_max else None,
        "max": max(part.max for part in parts) if min_max else None,
    }


# These two return the function that gives a value's bucket.
def _fill_explicit(
    point: Any, counts: _Counts, bounds: Sequence[float]
) -> Callable[[float], float]:
    def bucket_of(value: float) -> int:
        return bisect_left(bounds, value)

    point.explicit_bounds.extend(bounds)
    point.bucket_counts.extend([0] * (len(bounds) + 1))
    for upper, count in counts.items():
        point.bucket_counts[bucket_of(upper)] += count
    return bucket_of


def _fill_exponential(
    point: Any, counts: _Counts, buckets: ExponentialBuckets
) -> Callable[[float], float]:
    def index_of(value: float) -> int:
        finest = math.ceil(math.log2(value) * 2**HISTOGRAM_SCALE - _ROUNDING) - 1
        return int(finest >> (HISTOGRAM_SCALE - point.scale))

    def size() -> int:
        return index_of(max(counts)) - index_of(min(counts)) + 1

    point.zero_count = counts.pop(0.0, 0)
    point.scale = min(HISTOGRAM_SCALE, buckets.max_scale)
    if counts:
        while size() > buckets.max_size and point.scale > _COARSEST_SCALE:
            point.scale -= 1
        point.positive.offset = index_of(min(counts))
        point.positive.bucket_counts.extend([0] * size())
    for upper, count in counts.items():
        point.positive.bucket_counts[index_of(upper) - point.positive.offset] += count
    return lambda value: index_of(value) if value > 0 else -math.inf
