"""Asks running processes for their totals."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from otel_gpu.cli import steering_file as file
from otel_gpu.recording.points import Point, read_points
from otel_gpu.sdk.objects import attributes

_TIMEOUT = 0.7  # A process with no GPU looks twice a second, and `otel-gpu run` never answers.
_POLL = 0.02


@dataclass(frozen=True)
class Reading:
    resource: dict[str, Any]
    points: dict[str, list[Point]]  # By metric. They are cumulative.
    step: int | None  # The last that has ended.
    step_seconds: float | None


class Job:
    """A process and its descendants, or with None every traced process that we may ask."""

    def __init__(self, pid: int | None) -> None:
        self._pid = pid
        self.is_running = True

    def read(self) -> dict[int, Reading]:
        """By process id, of those that answer."""
        opened = (
            (p, file.open_words(p, with_room_for_totals=True)) for p in file.family(self._pid)
        )
        waiting = {pid: words for pid, words in opened if words}
        self.is_running = bool(waiting)
        question, deadline = time.monotonic_ns(), time.monotonic() + _TIMEOUT
        for words in waiting.values():
            words[file.QUESTION] = question
        readings: dict[int, Reading] = {}
        while waiting and time.monotonic() < deadline:
            time.sleep(_POLL)
            for pid, words in list(waiting.items()):
                if reading := _answer(words, question):
                    readings[pid] = reading
                    del waiting[pid]
        return readings


def _answer(words: memoryview, question: int) -> Reading | None:
    """An answer to another `top`'s later question will do, unless it changes while we copy it."""
    if (answered := words[file.ANSWERED]) < question:
        return None
    body = bytes(words[file.TOTALS :].cast("B")[: words[file.TOTALS_SIZE]])
    number, duration = words[file.STEP_NUMBER], words[file.STEP_DURATION]
    if words[file.ANSWERED] != answered:
        return None
    with suppress(DecodeError, ValueError):
        (of_resource,) = ExportMetricsServiceRequest.FromString(body).resource_metrics
        metrics = (metric for scope in of_resource.scope_metrics for metric in scope.metrics)
        return Reading(
            attributes(of_resource.resource.attributes),
            {metric.name: list(read_points(metric)) for metric in metrics},
            *((number, duration / 1e9) if number >= 0 else (None, None)),
        )
    return None
