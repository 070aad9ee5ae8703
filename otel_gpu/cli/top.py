"""`otel-gpu top`: what a running job has done since the last update."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from rich.console import Console

from otel_gpu import units
from otel_gpu.cli import CommandError, steering_file
from otel_gpu.cli.live_totals import Job, Reading
from otel_gpu.messages import say
from otel_gpu.recording.points import ratio
from otel_gpu.recording.span_tree import NO_SPAN
from otel_gpu.report import terminal
from otel_gpu.report.table import Column, Record, Table
from otel_gpu.schema import Attribute, Metric, ResourceAttribute

_ROWS = 10
_TIME_AND_SHARE = Column("time", "Total", units.seconds), Column("share", "Share", units.share)
_NOTHING_TRACED = (
    "no process of yours on this host is traced; start one with `otel-gpu run` or "
    "`opentelemetry-instrument --gpu`"
)


def run(pid: int | None, interval: float, *, once: bool, as_json: bool) -> None:
    out = terminal.console()
    with suppress(KeyboardInterrupt):
        for tables in _updates(pid, interval):
            if as_json:
                print(json.dumps({table.key: table.records() for table in tables}), flush=True)
            else:
                _draw(out, tables, interval, in_place=out.is_terminal and not once)
            if once:
                return
        say("the job has ended")


def _updates(pid: int | None, interval: float) -> Iterator[list[Table]]:
    job = Job(pid)
    due, before = time.monotonic(), job.read()
    if not job.is_running:
        raise CommandError(steering_file.why_none(pid) if pid else _NOTHING_TRACED)
    while True:
        due = max(due + interval, time.monotonic())
        time.sleep(max(due - time.monotonic(), 0))
        readings = job.read()
        if not job.is_running:
            return
        yield tables_between(before, readings)
        before |= readings


def _draw(out: Console, tables: list[Table], interval: float, *, in_place: bool) -> None:
    with out:  # Which writes it all at once, so that it does not flicker.
        if in_place:
            out.clear()
        out.print(f"{time.strftime('%H:%M:%S')}, the last {interval:g} s")
        if not tables[0].rows:
            out.print("No traced process has used a GPU yet, or none answers.")
        for table in tables:
            terminal.print_table(out, table, _ROWS)


class _Change:
    """Between two readings of one process."""

    def __init__(self, pid: int, old: Reading, new: Reading) -> None:
        self.pid, self.old, self.new = pid, old, new
        first, last = (each.points[Metric.CAPTURE_TIME][0].time for each in (old, new))
        self.seconds = (last - first) / 1e9

    def gains(self, metric: str, key: str) -> dict[str, float]:
        """By the value of an attribute. A series is told by its attributes and its start."""
        old = self.old.points.get(metric, ())
        before = {(*p.labels.values(), p.start): p.amount.total for p in old}
        gains: dict[str, float] = defaultdict(int)
        for point in self.new.points.get(metric, ()):
            earlier = before.get((*point.labels.values(), point.start), 0)
            gains[point.labels[key]] += point.amount.total - earlier
        return gains


def tables_between(before: dict[int, Reading], after: dict[int, Reading]) -> list[Table]:
    changes = [_Change(pid, before[pid], after[pid]) for pid in sorted({*before} & {*after})]
    return [_devices(changes), _spans(changes), _kernels(changes)]


def _devices(changes: list[_Change]) -> Table:
    columns = [
        Column("pid", "PID"),
        Column("service", "Service"),
        Column("rank", "Rank"),
        Column("device_id", "Device"),
        Column("busy_share", "Busy", units.share),
        Column("memory", "Memory", units.size),
        Column("kernels_per_second", "Kernels/s", units.count),
        Column("step", "Step", units.count),
        Column("step_time", "Took", units.seconds),
        Column("steps_per_second", "Steps/s", "{:,.1f}".format),
        Column("dropped", "Dropped", units.count),
        Column("state", "State"),
    ]
    return Table("devices", "Devices", columns, [r for each in changes for r in _rows_of(each)])


def _rows_of(change: _Change) -> Iterator[Record]:
    old, new, seconds = change.old, change.new, change.seconds
    memory = {
        point.labels[Attribute.DEVICE_ID]: point.amount.total
        for point in new.points.get(Metric.MEMORY_USAGE, ())
    }
    launches = change.gains(Metric.KERNEL_LAUNCHES, Attribute.DEVICE_ID)
    steps = None if old.step is None or new.step is None else max(new.step - old.step, 0)
    captured = sum(change.gains(Metric.CAPTURE_TIME, "").values())
    for device, busy in change.gains(Metric.BUSY_TIME, Attribute.DEVICE_ID).items():
        yield {
            "pid": change.pid,
            "service": new.resource.get(ResourceAttribute.SERVICE_NAME),
            "rank": new.resource.get(Attribute.RANK),
            "device_id": device,
            # Work counts when it is reported, so an update can hold more than its own time.
            "busy_share": ratio(busy, max(seconds, busy)) if captured else None,
            "memory": memory.get(device),
            "kernels_per_second": ratio(launches[device], seconds) if captured else None,
            "step": new.step,
            "step_time": new.step_seconds,
            "steps_per_second": ratio(steps, seconds) if captured else None,
            "dropped": sum(change.gains(Metric.DROPPED, "").values()) or None,
            "state": None if captured else "paused",
        }


def _spans(changes: list[_Change]) -> Table:
    columns = [Column("span", "Span"), *_TIME_AND_SHARE]
    times = _summed(changes, Metric.SPAN_TIME, Attribute.SPAN_NAME)
    whole = sum(times.values())
    rows: list[Record] = [
        {"span": name or NO_SPAN, "time": spent, "share": spent / whole}
        for name, spent in times.items()
    ]
    return Table("spans", "GPU time by span", columns, rows, rank_by="time")


def _kernels(changes: list[_Change]) -> Table:
    columns = [
        Column("kernel", "Kernel"),
        Column("count", "Count", units.count),
        *_TIME_AND_SHARE,
        Column("mean", "Mean", units.seconds),
    ]
    times = _summed(changes, Metric.KERNEL_TIME, Attribute.KERNEL_NAME)
    counts = _summed(changes, Metric.KERNEL_LAUNCHES, Attribute.KERNEL_NAME)
    whole = sum(times.values())
    rows: list[Record] = [
        {
            "kernel": name,
            "count": counts.get(name),
            "time": spent,
            "share": spent / whole,
            "mean": ratio(spent, counts.get(name)),
        }
        for name, spent in times.items()
    ]
    return Table("kernels", "Kernels", columns, rows, rank_by="time")


def _summed(changes: list[_Change], metric: str, key: str) -> dict[str, float]:
    """What has grown, the most first."""
    sums: dict[str, float] = defaultdict(int)
    for change in changes:
        for name, gain in change.gains(metric, key).items():
            sums[name] += gain
    return {name: sums[name] for name in sorted(sums, key=lambda n: -sums[n]) if sums[name] > 0}
