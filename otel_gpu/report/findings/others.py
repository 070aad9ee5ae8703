"""Findings on kernels, ranks and managed memory."""

from collections.abc import Iterator

import numpy as np

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.report.findings import kinds
from otel_gpu.report.findings.kinds import Occurrence
from otel_gpu.report.findings.loop import Loop
from otel_gpu.report.tables import collectives, kernels, verdicts
from otel_gpu.report.tables.application import device_time
from otel_gpu.schema import Attribute, Direction, KernelCategory, Metric, Trigger

_HOT_SHARE = 0.1
_SHORTEST_KERNEL = 100e-6  # A shorter one gains more from being fused than from being spread.
_LOW_OCCUPANCY = 0.3
_FEW_BLOCKS = 16
# These trade occupancy for registers and shared memory, or take few blocks, by design.
_TUNED = (
    KernelCategory.MATMUL,
    KernelCategory.ATTENTION,
    KernelCategory.CONVOLUTION,
    KernelCategory.COMMUNICATION,
)
_WAIT_SHARE = 0.05
_FEWEST_ROUNDS = 10
_EVICTED_SHARE = 0.25


def low_occupancy(recording: Recording) -> Iterator[Occurrence]:
    whole = device_time(recording.processes)
    launches = kernels.typical_launches(recording.spans)
    categories = kernels.categories(recording)
    measured = {row["kernel"]: row["verdict"] for row in verdicts.verdicts(recording).rows}
    for name, time in kernels.durations(recording).items():
        launch = launches.get(name)
        if (
            not launch
            or launch.occupancy is None
            or categories.get(name) in _TUNED
            or measured.get(name) in ("compute-bound", "memory-bound")
            or not 0 < _HOT_SHARE * whole <= time.total
            or (time.mean or 0) < _SHORTEST_KERNEL
        ):
            continue
        causes = []
        if launch.blocks and launch.blocks <= _FEW_BLOCKS:
            causes.append(f"its grid has {launch.blocks:.0f} block{'s' * (launch.blocks > 1)}")
        if launch.occupancy <= _LOW_OCCUPANCY:
            limit = f" (limit: {launch.occupancy_limit})" if launch.occupancy_limit else ""
            causes.append(f"its occupancy can be {units.share(launch.occupancy)} at most{limit}")
        if causes:
            share = units.share(time.total / whole)
            evidence = f"{name} takes {share} of the GPU's time, and {' and '.join(causes)}."
            yield Occurrence(kinds.LOW_OCCUPANCY, name, time.total, evidence)


def slow_rank(recording: Recording) -> Iterator[Occurrence]:
    loops = {device.process: Loop.of(device).seconds for device in recording.devices()}
    for late in collectives.stragglers(recording):
        peer = late.peers[0]
        on_host = late.kind[1] not in collectives.DEVICE_TIMED or peer not in loops
        run = peer.amount(Metric.CAPTURE_TIME).total if on_host else loops[peer]
        if late.wait >= _WAIT_SHARE * run:
            yield Occurrence(
                kinds.SLOW_RANK,
                f"{late.process.label} on {late.process.host}",
                late.wait,
                f"In {late.calls:,} calls of {late.kind[0]}, {late.process.label} spent "
                f"{units.seconds(late.own_mean)} on average and the other ranks "
                f"{units.seconds(late.peer_mean)}: it came last, and they waited "
                f"{units.seconds(late.wait)} in all.",
            )


def thrashing(recording: Recording) -> Iterator[Occurrence]:
    for at, process in enumerate(recording.processes):
        if not (moved := process.amount(Metric.MIGRATION_SIZE)).count:
            continue
        causes = []
        if (events := process.amount(Metric.THRASHING).total) >= _FEWEST_ROUNDS:
            causes.append(f"the driver found pages thrashing {events:,.0f} times")
        if (rounds := _round_trips(recording, at)) >= _FEWEST_ROUNDS:
            causes.append(f"faults took pages to the GPU and back at least {rounds:,} times")
        by_trigger = process.by(Metric.MIGRATION_SIZE, Attribute.MIGRATION_TRIGGER)
        by_direction = process.by(Metric.MIGRATION_SIZE, Attribute.TRANSFER_DIRECTION)
        evicted, arrived = by_trigger[Trigger.EVICTION,], by_direction[Direction.HOST_TO_DEVICE,]
        if evicted.count >= _FEWEST_ROUNDS and evicted.total >= _EVICTED_SHARE * arrived.total:
            causes.append(f"{units.size(evicted.total)} were evicted to make room")
        if causes:
            time = process.amount(Metric.MIGRATION_TIME).total
            evidence = f"Migrations moved {units.size(moved.total)} in {units.seconds(time)}"
            yield Occurrence(
                kinds.THRASHING, process.label, time, f"{evidence}: {'; '.join(causes)}."
            )


def _round_trips(recording: Recording, process: int) -> int:
    """A lower bound, from the bursts that have a span."""
    spans = recording.spans
    there, back = map(spans.text_index, (Trigger.GPU_PAGE_FAULT, Trigger.CPU_PAGE_FAULT))
    operations = spans.operations
    faulted = np.isin(operations["trigger"], (there, back)) & (operations["process"] == process)
    triggers = operations["trigger"][faulted][np.argsort(operations["start"][faulted])]
    return int(np.count_nonzero((triggers[:-1] == there) & (triggers[1:] == back)))
