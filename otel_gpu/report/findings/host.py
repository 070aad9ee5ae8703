"""The three ways in which a host leaves its GPU idle."""

from collections.abc import Callable

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.points import Amount, combine
from otel_gpu.recording.span_tree import Node
from otel_gpu.report.findings import kinds
from otel_gpu.report.findings.kinds import Occurrence
from otel_gpu.report.findings.loop import LONG_GAP, Loop
from otel_gpu.report.tables.application import ON_DEVICE
from otel_gpu.schema import Attribute, Metric, OperationType

_IDLE_SHARE = 0.3
_NEGLIGIBLE_SHARE = 0.05
_FEWEST_KERNELS = 500
_EMPTY_QUEUE = 100e-6  # A kernel that starts this soon after its launch had little ahead of it.
_FEWEST_WAITS = 100
_OPERATIONS_PER_WAIT = 20


def launch_bound(loop: Loop, recording: Recording) -> Occurrence | None:
    device, idle = loop.device, loop.short_gaps.total
    kernels = device.process.amount(Metric.KERNEL_DURATION, device.id)
    queued = device.process.amount(Metric.QUEUE_DURATION, device.id).quantile(0.5)
    if (
        loop.share(idle) < _IDLE_SHARE
        or kernels.count < _FEWEST_KERNELS
        or queued is None
        or queued > _EMPTY_QUEUE
        or _frequent_waits(loop)
    ):
        return None
    return Occurrence(
        kinds.LAUNCH_BOUND,
        device.place,
        idle,
        f"{_short_gaps(loop)}. The median of its {kernels.count:,} kernels ran for "
        f"{units.seconds(kernels.quantile(0.5) or 0)}, and started {units.seconds(queued)} after "
        f"its launch.{_span_with_most(recording, 'launches', lambda node: node.own['operations'])}",
    )


def starved(loop: Loop, recording: Recording) -> Occurrence | None:
    gaps = loop.long_gaps
    # A kernel's first launch loads its module, so start-up has many pauses that look alike.
    types = loop.device.process.by(Metric.OPERATION_DURATION, Attribute.OPERATION_TYPE)
    loading = types[OperationType.MODULE_LOAD,]
    if loop.share(gaps.total - loading.total) < _IDLE_SHARE:
        return None
    # A long span that hardly uses the GPU, inside one that does, is where the host was.
    idle_spans = (
        node
        for node in recording.tree
        if len(node.path) > 1
        and node.total["time"] + node.total["waits"] < _NEGLIGIBLE_SHARE * (node.wall or 0)
    )
    idle_span = max(idle_spans, key=lambda node: node.wall or 0, default=None)
    workers = sum(1 for process in recording.processes if process.devices)
    likely_cause = ""
    if idle_span and (idle_span.wall or 0) / workers >= gaps.total / 2:
        length = units.seconds(idle_span.median or 0)
        likely_cause = f" {_quoted(idle_span)} takes {length} and hardly uses it."
    return Occurrence(
        kinds.STARVED,
        loop.device.place,
        gaps.total,
        f"The GPU was idle for {units.share(loop.share(gaps.total))} of its loop, in "
        f"{gaps.count:,} pauses, typically of {units.seconds(gaps.typical())}.{likely_cause}",
    )


def needless_waits(loop: Loop, recording: Recording) -> Occurrence | None:
    idle = loop.short_gaps.total
    if loop.share(idle) < _IDLE_SHARE or not (frequent := _frequent_waits(loop)):
        return None
    waits, operations = frequent
    return Occurrence(
        kinds.NEEDLESS_WAITS,
        loop.device.place,
        idle,
        f"It waited {waits.count:,} times for {operations:,} operations, "
        f"{units.seconds(waits.total)} in all. {_short_gaps(loop)}."
        f"{_span_with_most(recording, 'waiting', lambda node: node.own['waits'])}",
    )


def _frequent_waits(loop: Loop) -> tuple[Amount, int] | None:
    """The process's waits and its operations, if it has few of those to a wait."""
    types = loop.device.process.by(Metric.OPERATION_DURATION, Attribute.OPERATION_TYPE)
    waits = types[OperationType.SYNC,]
    operations = combine(types[name,] for name in ON_DEVICE).count
    frequent = waits.count >= max(_FEWEST_WAITS, operations / _OPERATIONS_PER_WAIT)
    return (waits, operations) if frequent else None


def _short_gaps(loop: Loop) -> str:
    return (
        f"The GPU was idle for {units.share(loop.share(loop.short_gaps.total))} of its loop, in "
        f"{loop.short_gaps.count:,} gaps of under {LONG_GAP * 1e3:g} ms"
    )


def _span_with_most(recording: Recording, what: str, amount: Callable[[Node], float]) -> str:
    top = max(recording.tree, key=amount, default=None)
    if not top or not top.calls or amount(top) <= sum(map(amount, recording.tree)) / 2:
        return ""
    return f" {_quoted(top)} has most of the {what}."


def _quoted(node: Node) -> str:
    return f'Span "{node.name}"'
