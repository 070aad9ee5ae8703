"""What each process's metrics say of its whole run. They count every operation."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.metrics.v1 import metrics_pb2

from otel_gpu.recording.capped_series import CAPPED_METRICS
from otel_gpu.recording.carried_over import carried_over
from otel_gpu.recording.points import Amount, Labels, Point, add_deltas, combine, read_points
from otel_gpu.recording.reader import ProcessFiles, damaged, parse
from otel_gpu.recording.retired_series import RetiredSeries
from otel_gpu.schema import (
    RECORDING_SCOPE_NAME,
    SCOPE_NAME,
    Attribute,
    Metric,
    RecordingLoss,
    ResourceAttribute,
    SpanName,
    TelemetryMetric,
)
from otel_gpu.sdk.objects import attributes

_SENT_AS_DELTAS = Metric.KERNEL_DURATION  # Every other series' last point stands for the run.
_KEPT_OVER_TIME = {
    Metric.BUSY_TIME,
    Metric.COUNTER_VALUE,
    Metric.MEMORY_USAGE,
    TelemetryMetric.MEMORY_USAGE,
    TelemetryMetric.UTILIZATION,
    TelemetryMetric.POWER,
    TelemetryMetric.TEMPERATURE,
}
_LOST_SPANS = (
    RecordingLoss.SPANS_REMOVED,
    RecordingLoss.EXPORT_FAILED,
    RecordingLoss.SPANS_UNWRITTEN,
    RecordingLoss.SDK_QUEUE_FULL,
)


@dataclass(eq=False)
class Process:
    files: ProcessFiles
    resource: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, metrics_pb2.Metric] = field(default_factory=dict)  # The last of each name.
    last: dict[str, list[Point]] = field(default_factory=dict)
    history: dict[str, list[Point]] = field(default_factory=lambda: defaultdict(list))
    peaks: dict[str, list[Point]] = field(default_factory=dict)  # Also of removed readings.
    recording_losses: Counter[str] = field(default_factory=Counter)  # By `RecordingLoss`.
    # Where older spans have been removed, the wall time from which they are kept.
    spans_from: int | None = None
    is_sample: bool = False  # Its totals are summed from spans, which lack much of its work.
    label: str = ""  # Short, and no other process's.

    @property
    def rank(self) -> int | None:
        rank = str(self.resource.get(Attribute.RANK))  # It is text when the user has set it.
        return int(rank) if rank.isdecimal() and len(rank) < 10 else None

    @property
    def pid(self) -> int | None:
        pid = self.resource.get(ResourceAttribute.PROCESS_ID)
        return pid if isinstance(pid, int) else None

    @property
    def host(self) -> str:
        return str(self.resource.get(ResourceAttribute.HOST_NAME, ""))

    @property
    def service(self) -> str:
        return str(self.resource.get(ResourceAttribute.SERVICE_NAME, ""))

    @property
    def title(self) -> str:
        rank = "" if self.rank is None else f", rank {self.rank}"
        process = "" if self.pid is None else f", process {self.pid}"
        return self.service + process + f" on {self.host}" * bool(self.host) + rank

    @property
    def start(self) -> int:
        """In nanoseconds of wall time."""
        if self.is_monitor:
            return min(point.time for points in self.history.values() for point in points)
        return min((point.start for point in self.points(Metric.CAPTURE_TIME)), default=2**62)

    @property
    def end(self) -> int:
        """Of what its totals cover."""
        return max((point.time for point in self.points(Metric.CAPTURE_TIME)), default=0)

    @property
    def has_totals(self) -> bool:
        return Metric.CAPTURE_TIME in self.last

    @property
    def is_monitor(self) -> bool:
        """`otel-gpu monitor` records telemetry alone."""
        return not self.has_totals and any(self.history.values())

    @property
    def devices(self) -> list[str]:
        return [point.labels[Attribute.DEVICE_ID] for point in self.points(Metric.BUSY_TIME)]

    @property
    def losses(self) -> Counter[str]:
        """By reason. The tracer and the recording both count the GPU spans that went unwritten."""
        counts = self.by(Metric.DROPPED, Attribute.REASON)
        tracer = Counter({reason: round(lost.total) for (reason,), lost in counts.items()})
        return tracer | self.recording_losses

    @property
    def has_all_spans(self) -> bool:
        """Whether the recording has kept all that it was given."""
        files = self.files
        cut = any(p.stream.signal == "traces" and p.path in files.sound_until for p in files.parts)
        lost = any(map(self.recording_losses.get, _LOST_SPANS))
        return self.spans_from is None and not cut and not lost

    @property
    def statuses(self) -> set[tuple[str, ...]]:
        """Pairs of a feature and its status."""
        return set(self.by(Metric.FEATURE_STATUS, Attribute.FEATURE, Attribute.STATUS))

    def points(self, metric: str, device: str | None = None) -> list[Point]:
        points = self.last.get(metric, [])
        return [point for point in points if device in (None, point.labels[Attribute.DEVICE_ID])]

    def amount(self, metric: str, device: str | None = None) -> Amount:
        return combine(point.amount for point in self.points(metric, device))

    def by(self, metric: str, *keys: str, device: str | None = None) -> "Grouped":
        return group([self], metric, *keys, device=device)


Grouped = defaultdict[tuple[str, ...], Amount]


def group(
    processes: Iterable[Process], metric: str, *keys: str, device: str | None = None
) -> Grouped:
    """A metric's amounts, summed for each set of values of the attributes `keys`."""
    grouped: Grouped = defaultdict(Amount)
    for process in processes:
        for point in process.points(metric, device):
            grouped[tuple(point.labels[key] for key in keys)].add(point.amount)
    return grouped


def largest_first(grouped: Grouped) -> list[tuple[tuple[str, ...], Amount]]:
    return sorted(grouped.items(), key=lambda item: -item[1].total)


def read_process(files: ProcessFiles) -> Process | None:
    """None, with a note, if it has no GPU totals, telemetry or GPU spans."""
    process = Process(files)
    for is_telemetry in False, True:
        _Metrics(process).read(is_telemetry=is_telemetry)
    process.recording_losses |= files.unwritten_losses
    _count_kernels_without_durations(process)
    if process.has_totals or process.is_monitor:
        return process
    if (resource := _resource_of_gpu_spans(files)) is not None:
        return Process(files, resource, recording_losses=process.recording_losses)
    lost = ", ".join(f"{count:,} {reason}" for reason, count in process.losses.items())
    cause = "it used no GPU, or was killed before the first"
    if files.unwritten_losses:
        cause = "it could not write them, if it had any"
    files.note(f"{files.name} has no GPU totals: {cause}" + f"; it lost {lost}" * bool(lost))
    return None


class _Metrics:
    """Reads one stream of them into a process."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._places: dict[str, tuple[Path, int]] = {}
        self._losses: Counter[str] = Counter()
        self._start_from(metrics_pb2.ScopeMetrics())

    def read(self, *, is_telemetry: bool) -> None:
        process = self._process
        for part, message in process.files.messages("metrics", is_telemetry=is_telemetry):
            try:
                request = parse(ExportMetricsServiceRequest, part.path, message)
                self._take(request, (part.path, message.start))
            except ValueError as error:
                raise damaged(part.path, message.start, error) from None
        for name, place in self._places.items():
            try:
                process.last[name] = list(read_points(process.metrics[name]))
            except ValueError as error:
                raise damaged(*place, error) from None
            if name in CAPPED_METRICS:
                process.last[name] += self._retired[name].points + self._earlier.get(name, [])
        process.last.setdefault(_SENT_AS_DELTAS, []).extend(self._kernels.values())
        process.peaks |= {name: self._earlier[name] for name in _KEPT_OVER_TIME & {*self._earlier}}
        process.recording_losses += self._losses

    def _start_from(self, carried: metrics_pb2.ScopeMetrics) -> None:
        """It stands for all earlier files, so it does not matter which of them were read."""
        self._kernels: dict[tuple[str, ...], Point] = {}
        self._retired = {name: RetiredSeries() for name in CAPPED_METRICS}
        self._earlier: dict[str, list[Point]] = {}
        for metric in carried.metrics:
            if metric.name == _SENT_AS_DELTAS:
                add_deltas(self._kernels, metric)
            else:
                self._earlier[metric.name] = list(read_points(metric))

    def _take(self, request: ExportMetricsServiceRequest, place: tuple[Path, int]) -> None:
        process = self._process
        if (carried := carried_over(request)) is not None:
            self._start_from(carried)
        for metric in _ours(request, process):
            if metric.name == _SENT_AS_DELTAS:
                add_deltas(self._kernels, metric)
            elif metric.name == Metric.RECORDING_DROPPED:
                for point in read_points(metric):
                    self._losses[point.labels[Attribute.REASON]] = round(point.amount.total)
            else:
                if metric.name in self._retired:
                    self._retired[metric.name].follow(metric)
                is_repeat = carried is not None and metric == process.metrics.get(metric.name)
                if metric.name in _KEPT_OVER_TIME and not is_repeat:
                    process.history[metric.name] += read_points(metric)
                process.metrics[metric.name] = metric
                self._places[metric.name] = place


def _resource_of_gpu_spans(files: ProcessFiles) -> dict[str, Any] | None:
    for part, message in files.messages("traces"):
        for of_resource in parse(ExportTraceServiceRequest, part.path, message).resource_spans:
            ours = (each for each in of_resource.scope_spans if each.scope.name == SCOPE_NAME)
            if any(span.name == SpanName.WORK for each in ours for span in each.spans):
                return attributes(of_resource.resource.attributes)
    return None


def _ours(request: ExportMetricsServiceRequest, process: Process) -> Iterator[metrics_pb2.Metric]:
    for of_resource in request.resource_metrics:
        for of_scope in of_resource.scope_metrics:
            if of_scope.scope.name == SCOPE_NAME:
                resource = attributes(of_resource.resource.attributes)
                if process.resource and _identity(resource) != _identity(process.resource):
                    raise ValueError(
                        "it holds the totals of several processes; if a collector wrote it, "
                        "give it a name that does not end in .metrics.otlp"
                    )
                process.resource = resource
            if of_scope.scope.name in (SCOPE_NAME, RECORDING_SCOPE_NAME):
                yield from of_scope.metrics


def _identity(resource: dict[str, Any]) -> tuple[object, object]:
    return resource.get(ResourceAttribute.PROCESS_ID), resource.get(ResourceAttribute.HOST_NAME)


def _count_kernels_without_durations(process: Process) -> None:
    """The counters are written first, so a cut can leave them ahead of the histograms."""
    keys = Attribute.DEVICE_ID, Attribute.KERNEL_NAME
    launches = process.by(Metric.KERNEL_LAUNCHES, *keys)
    counted = process.by(_SENT_AS_DELTAS, *keys)
    if combine(counted.values()).count >= combine(launches.values()).total:
        return
    process.last[_SENT_AS_DELTAS] = []
    for key, time in process.by(Metric.KERNEL_TIME, *keys).items():
        amount = counted[key]
        amount.total, amount.count = time.total, round(launches[key].total)
        labels = Labels(zip(keys, key, strict=True))
        process.last[_SENT_AS_DELTAS].append(Point(labels, amount, 0, 0))
