"""The last totals of the series that a long run has replaced with hotter ones."""

from collections.abc import Hashable
from typing import Any

from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from otel_gpu.recording.capped_series import series_key
from otel_gpu.recording.points import Point, read_point
from otel_gpu.schema import UNCONDITIONAL_SERIES


class RetiredSeries:
    """Those of one metric that its latest message leaves out."""

    def __init__(self) -> None:
        self._reported: dict[Hashable, Any] = {}
        self._retired: dict[Hashable, Point] = {}

    @property
    def points(self) -> list[Point]:
        return list(self._retired.values())

    def follow(self, metric: Metric) -> None:
        """Takes each of the metric's messages, in order."""
        if len(metric.sum.data_points) < UNCONDITIONAL_SERIES:
            return
        reported = {series_key(point): point for point in metric.sum.data_points}
        for key, point in self._reported.items():
            if key not in reported:
                self._retired[key] = read_point(point, metric.name)
        for key in reported.keys() - self._reported.keys():
            self._retired.pop(key, None)
        self._reported = reported
