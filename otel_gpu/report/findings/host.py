"""The three ways in which a host leaves its GPU idle."""

from collections.abc import Callable

from otel_gpu import units
from otel_gpu.recording.device_time import ON_DEVICE
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.points import Amount, combine
from otel_gpu.recording.span_tree import Node
from otel_gpu.report.analysis import Analysis, Program
from otel_gpu.report.findings import kinds
from otel_gpu.report.findings.kinds import Occurrence
from otel_gpu.report.loop import LONG_GAP, Loop
from otel_gpu.schema import Attribute, Metric, OperationType, SpanName

_IDLE_SHARE = 0.3
_NEGLIGIBLE_SHARE = 0.05
_FEWEST_KERNELS = 500
_EMPTY_QUEUE = 100e-6  # A kernel that starts this soon after its launch had little ahead of it.
_SHALLOW_QUEUE = 1e-3
_HOST_GAP = 10e-6  # Kernels that are queued already follow each other more closely.
_FEWEST_WAITS = 100
_OPERATIONS_PER_WAIT = 20


def launch_bound(loop: Loop, analysis: Analysis) -> Occurrence | None:
    device = loop.device
    kernels = device.process.amount(Metric.KERNEL_DURATION, device.id)
    queued = device.process.amount(Metric.QUEUE_DURATION, device.id).quantile(0.5)
    if not _has_short_gaps(loop) or kernels.count < _FEWEST_KERNELS or queued is None:
        return None
    # On a shared card, kernels also queue for their process's turn. Then the gaps tell.
    host_gaps = loop.gaps.short.between(_HOST_GAP)
    runs_dry = host_gaps.count >= _FEWEST_KERNELS and host_gaps.total >= loop.gaps.short.total / 2
    if queued > (_SHALLOW_QUEUE if runs_dry else _EMPTY_QUEUE) or _frequent_waits(loop):
        return None
    launcher = _span_with_most(analysis.recording, "launches", lambda node: node.own["operations"])
    return Occurrence(
        kinds.LAUNCH_BOUND.advising(kinds.FOR_LAUNCHES[analysis.programs[loop.process_index]]),
        device.place,
        loop.short_gaps,
        f"{_short_gaps(loop)}. The median of the {kernels.count:,} kernels ran for "
        f"{units.seconds(kernels.quantile(0.5) or 0)}, and started {units.seconds(queued)} after "
        f"its launch.{launcher}",
        "the run is launch-bound, as its kernels end faster than the host launches them",
    )


def starved(loop: Loop, analysis: Analysis) -> Occurrence | None:
    gaps, program = loop.gaps, analysis.programs[loop.process_index]
    # A kernel's first launch loads its module, so start-up has many pauses that look alike.
    types = loop.device.process.by(Metric.OPERATION_DURATION, Attribute.OPERATION_TYPE)
    loading = types[OperationType.MODULE_LOAD,]
    shares = gaps.share(gaps.recurring.total - loading.total), loop.share(loop.pauses)
    # Where a server's spans are a sample, its pauses may all be between requests.
    if min(shares) < _IDLE_SHARE or (program is Program.SERVER and loop.start is None):
        return None
    evidence = (
        f"About {units.seconds(loop.pauses)} of the GPU's idle time is in pauses that keep coming."
    )
    summary, advice = "the host keeps leaving the GPU without work", kinds.FOR_PAUSES[program]
    if span := _idle_span(loop, analysis.recording):
        length = units.seconds(span.median or 0)
        evidence += f" {_quoted(span)} takes {length} and hardly uses the GPU."
        summary = f'the GPU keeps waiting for "{span.name}"'
        if program is Program.TRAINING and span.path[-1] == SpanName.DATA:
            advice = kinds.FOR_DATA
    elif loop.pauses < loop.short_gaps:
        return None  # They are the long tail of the gaps between launches.
    else:
        evidence += (
            f" Half of that is in ones of {units.seconds(gaps.recurring.typical())} or more."
        )
    return Occurrence(
        kinds.STARVED.advising(advice), loop.device.place, loop.pauses, evidence, summary
    )


def _idle_span(loop: Loop, recording: Recording) -> Node | None:
    """A long span that hardly uses the GPU, inside one that does, is where the host was."""

    def usual_wall(node: Node) -> float:
        return (node.median or 0) * (node.calls or 0)

    idle_spans = (
        node
        for node in recording.tree
        if len(node.path) > 1
        and node.total["time"] + node.total["waits"] < _NEGLIGIBLE_SHARE * (node.wall or 0)
    )
    span = max(idle_spans, key=usual_wall, default=None)
    workers = sum(1 for process in recording.processes if process.devices)
    return span if span and usual_wall(span) / workers >= loop.pauses / 2 else None


def needless_waits(loop: Loop, analysis: Analysis) -> Occurrence | None:
    if not _has_short_gaps(loop) or not (frequent := _frequent_waits(loop)):
        return None
    waits, operations = frequent
    return Occurrence(
        kinds.NEEDLESS_WAITS,
        loop.device.place,
        loop.short_gaps,
        f"It waited {waits.count:,} times for {operations:,} operations, "
        f"{units.seconds(waits.total)} in all. {_short_gaps(loop)}."
        f"{_span_with_most(analysis.recording, 'waiting', lambda node: node.own['waits'])}",
        "the host waits for the GPU after every few operations",
    )


def _has_short_gaps(loop: Loop) -> bool:
    return max(loop.share(loop.short_gaps), loop.gaps.share(loop.gaps.short.total)) >= _IDLE_SHARE


def _frequent_waits(loop: Loop) -> tuple[Amount, int] | None:
    """The process's waits and its operations, if it has few of those to a wait."""
    types = loop.device.process.by(Metric.OPERATION_DURATION, Attribute.OPERATION_TYPE)
    waits = types[OperationType.SYNC,]
    operations = combine(types[name,] for name in ON_DEVICE).count
    frequent = waits.count >= max(_FEWEST_WAITS, operations / _OPERATIONS_PER_WAIT)
    return (waits, operations) if frequent else None


def _short_gaps(loop: Loop) -> str:
    return (
        f"About {units.seconds(loop.short_gaps)} of the GPU's idle time is in gaps of under "
        f"{LONG_GAP * 1e3:g} ms"
    )


def _span_with_most(recording: Recording, what: str, amount: Callable[[Node], float]) -> str:
    top = max(recording.tree, key=amount, default=None)
    if not top or not top.calls or amount(top) <= sum(map(amount, recording.tree)) / 2:
        return ""
    return f" {_quoted(top)} has most of the {what}."


def _quoted(node: Node) -> str:
    return f'Span "{node.name}"'
