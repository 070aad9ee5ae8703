"""The metrics whose series come and go, as a hot name replaces a cold one.

A series that returns with the same start goes on from its total. With another start it is new.
"""

from collections.abc import Hashable
from typing import Any

CAPPED_METRICS = frozenset({"gpu.kernel.launches", "gpu.kernel.time", "gpu.span.time"})
# No series is left out of a metric that has had fewer points than this.
FULL = 128
# The tracer forgets a series' total within this many readings of leaving it out.
REMEMBERED_READINGS = 64


def series_key(point: Any) -> Hashable:
    return point.start_time_unix_nano, *[pair.value.string_value for pair in point.attributes]
