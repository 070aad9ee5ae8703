"""Copies between the host and a device that cost more than their bytes."""

from otel_gpu import units
from otel_gpu.recording.points import Amount, combine, ratio
from otel_gpu.report.analysis import Analysis
from otel_gpu.report.findings import kinds
from otel_gpu.report.findings.kinds import Occurrence
from otel_gpu.report.loop import Loop
from otel_gpu.schema import Attribute, Direction, HostMemory, Metric

_TO_OR_FROM_THE_HOST = (Direction.HOST_TO_DEVICE, Direction.DEVICE_TO_HOST)
_LARGE = 1 << 20
_FEWEST_LARGE = 10
_PAGEABLE_SHARE = 0.05
_TINY = 1 << 14
_FEWEST_TINY = 500
_TINY_EVERY = 500e-6  # Each costs the host some microseconds, so rarer ones do not matter.


def pageable(loop: Loop, _: Analysis) -> Occurrence | None:
    sizes = _copies(loop, Metric.COPY_SIZE, HostMemory.PAGEABLE)
    time = _copies(loop, Metric.COPY_DURATION, HostMemory.PAGEABLE)
    is_costly = loop.gaps.share(time.total) >= _PAGEABLE_SHARE
    if sizes.between(_LARGE).count < _FEWEST_LARGE or not is_costly:
        return None
    return Occurrence(
        kinds.PAGEABLE_COPIES,
        loop.device.place,
        min(time.total, loop.busy),  # The rest was in start-up.
        f"In the whole run, {sizes.count:,} pageable copies moved {units.size(sizes.total)} at "
        f"{units.bandwidth(ratio(sizes.total, time.total) or 0)}, in {units.seconds(time.total)}.",
        "large copies use pageable memory",
    )


def tiny(loop: Loop, _: Analysis) -> Occurrence | None:
    sizes = _copies(loop, Metric.COPY_SIZE).between(0, _TINY)
    if sizes.count < max(_FEWEST_TINY, loop.gaps.steady / _TINY_EVERY):
        return None
    durations = _copies(loop, Metric.COPY_DURATION)
    # They are the shortest copies, so their median is this quantile of all.
    each = durations.quantile(sizes.count / max(durations.count, sizes.count) / 2) or 0
    return Occurrence(
        kinds.TINY_COPIES,
        loop.device.place,
        each * sizes.count,
        f"{sizes.count:,} copies of about {units.size(sizes.quantile(0.5) or 0)} went to or from "
        f"the host, one for every {units.seconds(loop.gaps.steady / sizes.count)}.",
        f"data moves in {sizes.count:,} tiny copies",
    )


def _copies(loop: Loop, metric: str, memory: str | None = None) -> Amount:
    return combine(
        point.amount
        for point in loop.device.process.points(metric, loop.device.id)
        if point.labels[Attribute.TRANSFER_DIRECTION] in _TO_OR_FROM_THE_HOST
        and memory in (None, point.labels[Attribute.HOST_MEMORY])
    )
