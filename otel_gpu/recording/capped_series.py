"""The metrics whose series come and go, as a hot name replaces a cold one.

A series that returns with the same start goes on from its total. With another start it is new.
"""

from collections.abc import Hashable
from typing import Any

from otel_gpu.schema import Metric

CAPPED_METRICS: set[str] = {Metric.KERNEL_LAUNCHES, Metric.KERNEL_TIME, Metric.SPAN_TIME}


def series_key(point: Any) -> Hashable:
    return point.start_time_unix_nano, *[pair.value.string_value for pair in point.attributes]
