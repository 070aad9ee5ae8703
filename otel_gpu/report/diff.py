"""What changed between two runs, and what of it got slower."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.points import ratio
from otel_gpu.recording.ranks import missing_ranks, ranks_with_work
from otel_gpu.recording.reader import RecordingError
from otel_gpu.recording.span_tree import FEWEST_REPEATS, Node
from otel_gpu.recording.totals import group
from otel_gpu.report.steps import read_steps
from otel_gpu.report.table import Column, Record, Table
from otel_gpu.report.tables import application, kernels
from otel_gpu.schema import Metric

_SMALLEST_SHARE = 0.01  # Of a run's GPU time. Smaller parts are mostly noise.
_PERCENTILES = "p50", "p99"
_FEWEST_FOR_P99 = 100  # With fewer, it is the longest call, and that is usually the first.


class Part(NamedTuple):
    calls: int | None = None
    time: float = 0.0
    p50: float | None = None  # Of a kernel's time, or of a span's wall time.
    p99: float | None = None

    @property
    def each(self) -> float | None:
        return ratio(self.time, self.calls)


@dataclass(frozen=True)
class Run:
    """The little that a comparison needs, so that only one recording is in memory at a time."""

    gpu_time: float
    totals: dict[str, float]
    parts: dict[str, dict[str, Part]]
    has_all_spans: bool
    time_in_spans: float
    outermost: set[str]  # The spans that stand for requests or steps.
    ranks: Counter[int]
    lacks_ranks: bool

    @classmethod
    def of(cls, recording: Recording) -> "Run":
        gpu_time = application.device_time(recording.processes)
        totals = {
            "GPU time": gpu_time,
            **{
                name: group(recording.processes, metric)[()].total
                for name, metric in (
                    ("busy", Metric.BUSY_TIME),
                    ("gaps", Metric.IDLE_DURATION),
                    ("copies", Metric.TRANSFER_TIME),
                    ("collectives", Metric.COLLECTIVE_DURATION),
                )
            },
        }
        times = kernels.durations(recording)
        parts = {
            "kernel": {
                name: Part(time.count, time.total, time.quantile(0.5), time.quantile(0.99))
                for name, time in times.items()
            },
            "span": {node.name: _whole_calls(node) for node in recording.tree},
        }
        in_spans = sum(node.own["time"] for node in recording.tree)
        return cls(
            gpu_time,
            totals,
            parts,
            recording.has_all_spans,
            in_spans,
            set(_judged_for_latency(recording)),
            ranks_with_work(recording.processes),
            any(missing_ranks(recording.processes)),
        )

    def time_covered_by(self, kind: str) -> float:
        return self.gpu_time if kind == "kernel" or self.has_all_spans else self.time_in_spans


def _whole_calls(node: Node) -> Part:
    """A call whose first work was removed would lower the mean."""
    calls = None if node.gpu_calls is None else node.gpu_calls - node.cut_calls
    return Part(calls, max(node.total["time"] - node.cut_time, 0), node.median, node.p99)


def _judged_for_latency(recording: Recording) -> Iterator[str]:
    """The steps and requests, and each root that is neither but has GPU work."""
    names = {steps.name for steps in read_steps(recording)}
    for node in recording.tree:
        is_step = node.path[-1] in names and names.isdisjoint(node.path[:-1])
        if node.gpu_calls and (is_step or len(node.path) == 1):
            yield node.name


def why_incomparable(a: Run, b: Run) -> str | None:
    """Jobs of different sizes may be compared on purpose, as may the same part of two jobs."""
    uneven = any(run.lacks_ranks or len(set(run.ranks.values())) > 1 for run in (a, b))
    if a.ranks == b.ranks or not (uneven or a.ranks.keys() == b.ranks.keys()):
        return None
    rank = min((a.ranks - b.ranks) | (b.ranks - a.ranks))
    return (
        f"rank {rank} has GPU work in {a.ranks[rank]} of A's processes and {b.ranks[rank]} of B's"
    )


def compare(a: Run, b: Run) -> list[Table]:
    totals: list[Record] = [
        {"total": name, "a": old, "b": b.totals[name], "change": _change(old, b.totals[name])}
        for name, old in a.totals.items()
        if old or b.totals[name]
    ]
    columns = [
        Column("total", "Total"),
        Column("a", "A", units.seconds),
        Column("b", "B", units.seconds),
        Column("change", "Change", units.change),
    ]
    parts = (_parts(a, b, kind) for kind in a.parts)
    return [Table("totals", "Totals", columns, totals), *parts, _latency(a, b)]


def regressions(a: Run, b: Run, limit: float) -> Iterator[str]:
    yield from _over(limit, "GPU time", a.gpu_time, b.gpu_time)
    for kind, parts in b.parts.items():
        for name, new in parts.items():
            if new.time >= _SMALLEST_SHARE * b.time_covered_by(kind):
                old = a.parts[kind].get(name, Part())
                yield from _over(limit, f"the mean GPU time of {kind} {name}", old.each, new.each)


def latency_regressions(a: Run, b: Run, limit: float) -> Iterator[str]:
    if not (names := sorted(a.outermost & b.outermost)):
        raise RecordingError("--latency needs a request or step that has GPU work in both runs")
    # Or a span of start-up, which both have, would be judged in place of the requests.
    repeated = {n for n in a.outermost if (a.parts["span"][n].calls or 0) >= FEWEST_REPEATS}
    if repeated and repeated.isdisjoint(names):
        raise RecordingError(
            f"--latency finds none of A's requests or steps in B, such as {min(repeated)}"
        )
    for name in names:
        old, new = a.parts["span"][name], b.parts["span"][name]
        yield from _over(limit, f"the p50 wall time of span {name}", old.p50, new.p50)
        if min(old.calls or 0, new.calls or 0) >= _FEWEST_FOR_P99:
            yield from _over(limit, f"the p99 wall time of span {name}", old.p99, new.p99)


def _over(limit: float, what: str, old: float | None, new: float | None) -> Iterator[str]:
    change = _change(old, new)
    if old and new and change is not None and round(change, 9) > limit:
        figures = f"{units.seconds(old)} to {units.seconds(new)}"
        yield f"{what} went from {figures} ({units.change(change)})"


def _parts(a: Run, b: Run, kind: str) -> Table:
    rows: list[Record] = []
    for name in {**a.parts[kind], **b.parts[kind]}:
        old, new = (run.parts[kind].get(name, Part(0)) for run in (a, b))
        gone, added = (name not in run.parts[kind] for run in (b, a))
        rows.append(
            {
                kind: name,
                "status": "new" if added else "gone" if gone else None,
                "count_a": old.calls,
                "count_b": new.calls,
                "time_a": old.time,
                "time_b": new.time,
                "time_change": new.time - old.time,
                "mean_a": old.each,
                "mean_b": new.each,
                "mean_change": _change(old.each, new.each),
                "wall_change": _change(old.p50, new.p50),
                **_percentiles(old, new),
            }
        )
    rows.sort(key=lambda row: -abs(float(row["time_change"] or 0)))
    columns = [
        Column(kind, kind.title()),
        Column("status", "Status"),
        Column("count_a", "Count A", units.count),
        Column("count_b", "Count B", units.count),
        Column("time_a", "Total A", units.seconds, brief=False),
        Column("time_b", "Total B", units.seconds, brief=False),
        Column("time_change", "In all", _signed_seconds),
        Column("mean_a", "Mean A", units.seconds),
        Column("mean_b", "Mean B", units.seconds),
        Column("mean_change", "Change", units.change),
    ]
    if kind == "span":
        columns.append(Column("wall_change", "Wall p50", units.change, brief=False))
    else:
        columns += (Column(f"{name}_change", name, units.change) for name in _PERCENTILES)
    table = Table(f"{kind}s", f"GPU time by {kind}", columns, rows, rank_by="time_change")
    whole = kind == "kernel" or (a.has_all_spans and b.has_all_spans)
    return table if whole else _only_means(table).of_kept_spans()


def _latency(a: Run, b: Run) -> Table:
    columns = [Column("span", "Span")]
    for name in _PERCENTILES:
        columns += (
            Column(f"{name}_a", f"{name} A", units.seconds),
            Column(f"{name}_b", f"{name} B", units.seconds),
            Column(f"{name}_change", "Change", units.change),
        )
    old, new = a.parts["span"], b.parts["span"]
    rows: list[Record] = [
        {"span": name, **_percentiles(old[name], part)}
        for name, part in new.items()
        if name in old and part.p50 is not None
    ]
    table = Table("latency", "Wall time by span", columns, rows, rank_by="p50_b")
    return table if a.has_all_spans and b.has_all_spans else table.of_kept_spans()


def _percentiles(old: Part, new: Part) -> Record:
    cells: Record = {}
    for name in _PERCENTILES:
        a, b = getattr(old, name), getattr(new, name)
        cells |= {f"{name}_a": a, f"{name}_b": b, f"{name}_change": _change(a, b)}
    return cells


def _only_means(table: Table) -> Table:
    """Counts and sums of the kept spans would compare how much was kept."""
    sums = dict.fromkeys(("status", "count_a", "count_b", "time_a", "time_b", "time_change"))
    rows = sorted(table.rows, key=lambda row: -abs(float(row["mean_change"] or 0)))
    return replace(table, rows=[row | sums for row in rows], rank_by="mean_change")


def _change(old: float | None, new: float | None) -> float | None:
    return None if (factor := ratio(new, old)) is None else factor - 1


def _signed_seconds(value: float) -> str:
    return "+" * (value > 0) + units.seconds(value)
