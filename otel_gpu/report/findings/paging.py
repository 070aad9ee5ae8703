"""Managed memory that does not stay where it is used."""

from collections.abc import Iterator

import numpy as np

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.report.analysis import Analysis
from otel_gpu.report.findings import kinds
from otel_gpu.report.findings.kinds import Occurrence
from otel_gpu.schema import Attribute, Direction, Metric, Trigger

_FEWEST_ROUNDS = 10
_EVICTED_SHARE = 0.25


def thrashing(analysis: Analysis) -> Iterator[Occurrence]:
    recording = analysis.recording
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
                kinds.THRASHING,
                process.label,
                time,
                f"{evidence}: {'; '.join(causes)}.",
                "managed pages move back and forth",
            )


def _round_trips(recording: Recording, process: int) -> int:
    """A lower bound, from the bursts that have a span."""
    spans = recording.spans
    there, back = map(spans.text_index, (Trigger.GPU_PAGE_FAULT, Trigger.CPU_PAGE_FAULT))
    operations = spans.operations
    faulted = np.isin(operations["trigger"], (there, back)) & (operations["process"] == process)
    triggers = operations["trigger"][faulted][np.argsort(operations["start"][faulted])]
    return int(np.count_nonzero((triggers[:-1] == there) & (triggers[1:] == back)))
