"""Collectives by kind and by rank. The rank that spends least time in them is waited for."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.points import Amount, ratio
from otel_gpu.recording.totals import Process, group, largest_first
from otel_gpu.report.table import Column, Record, Table
from otel_gpu.report.tables.devices import PROCESS
from otel_gpu.schema import (
    Attribute,
    CollectiveKind,
    Metric,
    Overlap,
    ResourceAttribute,
)

_KIND = Attribute.COLLECTIVE_OPERATION, Attribute.COLLECTIVE_LIBRARY
# In the others, a root or a sender can finish without its peers.
_ALL_WAIT = {
    CollectiveKind.ALL_REDUCE,
    CollectiveKind.ALL_GATHER,
    CollectiveKind.REDUCE_SCATTER,
    CollectiveKind.ALL_TO_ALL,
    CollectiveKind.BARRIER,
}
_FEWEST_CALLS = 10
_SAME_COUNT = 0.9  # Killed ranks stop at different calls. Ranks of other groups differ by more.
_STRAGGLER_SHARE = 0.5


class Straggler(NamedTuple):
    kind: tuple[str, ...]
    process: Process
    peers: list[Process]
    calls: int
    own_mean: float
    peer_mean: float

    @property
    def wait(self) -> float:
        """How long a typical peer waited for it, in all."""
        return (self.peer_mean - self.own_mean) * self.calls


def job_of(process: Process) -> str:
    return str(process.resource.get(ResourceAttribute.JOB_ID))


def stragglers(recording: Recording) -> Iterator[Straggler]:
    jobs: dict[tuple[str, tuple[str, ...]], dict[Process, Amount]] = defaultdict(dict)
    for process in recording.processes:
        for kind, time in process.by(Metric.COLLECTIVE_DURATION, *_KIND).items():
            if kind[0] in _ALL_WAIT and time.count >= _FEWEST_CALLS and process.rank is not None:
                jobs[job_of(process), kind][process] = time
    for (_, kind), times in jobs.items():
        counts = [time.count for time in times.values()]
        one_run = len({process.rank for process in times}) == len(times) > 1
        if not one_run or min(counts) < _SAME_COUNT * max(counts):
            continue
        # Without each rank's longest, which holds the skew of their start-ups.
        means = {process: (t.total - t.max) / (t.count - 1) for process, t in times.items()}
        last = min(means, key=means.__getitem__)
        own = means.pop(last)
        if own < _STRAGGLER_SHARE * (others := statistics.median(means.values())):
            yield Straggler(kind, last, list(means), min(counts), own, others)


def collectives(recording: Recording) -> Table:
    columns = [
        Column("operation", "Operation"),
        Column("library", "Library", brief=False),
        Column("count", "Count", units.count),
        Column("size", "Size", units.size),
        Column("time", "Time", units.seconds),
        Column("mean", "Mean", units.seconds),
        Column("max", "Max", units.seconds, brief=False),
        Column("bandwidth", "Bandwidth", units.bandwidth),
        Column("straggler", "Straggler"),
    ]
    sizes = group(recording.processes, Metric.COLLECTIVE_SIZE, *_KIND)
    times = group(recording.processes, Metric.COLLECTIVE_DURATION, *_KIND)
    late = {straggler.kind: straggler.process.label for straggler in stragglers(recording)}
    rows: list[Record] = [
        {
            "operation": kind[0],
            "library": kind[1],
            "count": time.count,
            "size": sizes[kind].total or None,
            "time": time.total,
            "mean": time.mean,
            "max": time.max or None,
            "bandwidth": ratio(sizes[kind].total or None, time.total),
            "straggler": late.get(kind),
        }
        for kind, time in largest_first(times)
    ]
    caption = "Summed over ranks. Time and bandwidth include the wait for other ranks."
    return Table("collectives", "Collectives", columns, rows, caption)


def ranks(recording: Recording) -> Table:
    columns = [
        PROCESS,
        Column("host", "Host"),
        Column("count", "Count", units.count),
        Column("time", "Time", units.seconds),
        Column("exposed", "Exposed", units.seconds),
        Column("overlap", "Overlap", units.share),
    ]
    rows: list[Record] = []
    for process in recording.processes:
        if (time := process.amount(Metric.COLLECTIVE_DURATION)).count:
            parts = process.by(Metric.COMMUNICATION_TIME, Attribute.OVERLAP)
            exposed = parts[Overlap.EXPOSED,].total if parts else None
            hidden = parts[Overlap.HIDDEN,].total
            rows.append(
                {
                    "process": process.label,
                    "host": process.host,
                    "count": time.count,
                    "time": time.total,
                    "exposed": exposed,
                    "overlap": ratio(hidden, hidden + (exposed or 0)),
                }
            )
    caption = "Overlap: the share of time in collectives with a kernel beside them."
    explained = any(row["overlap"] is not None for row in rows)
    return Table("ranks", "Collectives by rank", columns, rows, caption if explained else "")
