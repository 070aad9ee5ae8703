"""The table that is printed at exit when there is no server to look at."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from otel_gpu.schema import Attribute, Metric, OperationType
from otel_gpu.sdk.objects import attributes, number
from otel_gpu.units import printable

_TOP_KERNELS = 8

# Points by metric, then by their other attributes' values.
Points = dict[str, dict[tuple[str, ...], Any]]


def summarise(request: ExportMetricsServiceRequest, recording_losses: Mapping[str, int]) -> str:
    devices = _by_device(request)
    process = devices[""]
    seconds = number(process[Metric.CAPTURE_TIME][()])
    lines = [
        line for device, points in devices.items() for line in _device(device, points, seconds)
    ]
    counts = Counter({key[0]: int(number(point)) for key, point in process[Metric.DROPPED].items()})
    counts |= Counter(recording_losses)  # Both count the GPU spans that could not be written.
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
    return "\n".join(
        f"  {line}" for line in [*(lines or ["no GPU work"]), f"dropped: {dropped or 'nothing'}"]
    )


def _by_device(request: ExportMetricsServiceRequest) -> dict[str, Points]:
    devices: dict[str, Points] = defaultdict(lambda: defaultdict(dict))
    for metric in request.resource_metrics[0].scope_metrics[0].metrics:
        for point in getattr(metric, str(metric.WhichOneof("data"))).data_points:
            labels = attributes(point.attributes)
            labels.pop(Attribute.RANK, None)
            device = labels.pop(Attribute.DEVICE_ID, "")
            devices[device][metric.name][tuple(labels.values())] = point
    return devices


def _device(device: str, points: Points, seconds: float) -> Iterator[str]:
    rows = [*_kernels(points), *_others(points)]
    # Telemetry also covers devices with no totals, such as a MIG instance's card.
    if device and points[Metric.BUSY_TIME]:
        busy = number(points[Metric.BUSY_TIME][()])
        share = f" ({busy / seconds:.0%})" if seconds else ""
        yield f"{device}: busy {busy * 1e3:,.1f} ms of {seconds * 1e3:,.1f} ms{share}"
    elif rows:
        yield "on the host:"
    for time, amount, name in rows:
        took = "" if time is None else f"{time * 1e3:,.3f} ms"
        yield f"{took:>15} {amount:>12}  {printable(name)}"


def _kernels(points: Points) -> Iterator[tuple[float, str, str]]:
    launches = points[Metric.KERNEL_LAUNCHES]
    kernels = sorted(
        (
            (number(time), number(launches[name]), name[0])
            for name, time in points[Metric.KERNEL_TIME].items()
        ),
        reverse=True,
    )
    for time, count, name in kernels[:_TOP_KERNELS]:
        yield time, f"{count:,} x", name
    if rest := kernels[_TOP_KERNELS:]:
        yield (
            sum(row[0] for row in rest),
            f"{sum(row[1] for row in rest):,} x",
            f"({len(rest)} more)",
        )


def _others(points: Points) -> Iterator[tuple[float | None, str, str]]:
    for key, time in points[Metric.TRANSFER_TIME].items():
        yield number(time), _size(number(points[Metric.TRANSFER_SIZE][key])), f"memcpy {key[0]}"
    if graphs := points[Metric.OPERATION_DURATION].get((OperationType.GRAPH,)):
        yield graphs.sum, f"{graphs.count:,} x", "graph"
    for (operation, library), durations in points[Metric.COLLECTIVE_DURATION].items():
        yield durations.sum, f"{durations.count:,} x", f"{library} {operation}"
    for key, time in points[Metric.MIGRATION_TIME].items():
        yield (
            number(time),
            _size(points[Metric.MIGRATION_SIZE][key].sum),
            f"migration {key[0]} ({key[1]})",
        )
    for (side,), faults in points[Metric.PAGE_FAULTS].items():
        yield None, f"{number(faults):,} x", f"{side} page faults"
    for thrashing in points[Metric.THRASHING].values():
        yield None, f"{number(thrashing):,} x", "thrashing"


def _size(size: float) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size:,.0f} B"
