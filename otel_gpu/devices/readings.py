"""What a vendor's file yields, in no vendor's terms."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from otel_gpu.devices.metrics import Metric


class Reading(NamedTuple):
    """In the metric's unit. For a counter, the vendor's total since whenever it began."""

    metric: Metric
    value: float
    labels: tuple[str, ...] = ()  # One for each attribute that the metric is split by.


Readings = Iterator[Reading]
Probe = Callable[[], Iterable[Reading]]


@dataclass(frozen=True)
class Device:
    id: str
    name: str
    vendor: str
    probes: Sequence[Probe]  # Each may fail without the others.
    unsupported: type[Exception]  # What a probe raises for something that the device cannot report.
    parent: "Device | None" = None


def memory(used: int, total: int) -> Readings:
    if total > 0:
        yield Reading(Metric.MEMORY_USAGE, used)
        yield Reading(Metric.MEMORY_LIMIT, total)
        yield Reading(Metric.MEMORY_UTILIZATION, used / total)


def throttling(reasons: Mapping[str, bool]) -> Readings:
    for reason, active in reasons.items():
        yield Reading(Metric.THROTTLED, int(active), (reason,))
    # A healthy card under full load sits at its power cap.
    if faults := [reasons[fault] for fault in ("thermal", "hardware") if fault in reasons]:
        yield from status("degraded" if any(faults) else "ok")


def status(current: str) -> Readings:
    for state in ("ok", "degraded", "failed"):
        yield Reading(Metric.STATUS, int(state == current), (state,))
