"""What holds each hot kernel back, from hardware counters and stall samples."""

from collections import Counter, defaultdict

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.points import ratio
from otel_gpu.recording.totals import group
from otel_gpu.report.table import Column, Record, Table
from otel_gpu.report.tables.kernels import durations

SATURATED = 0.6  # Of a unit's peak.
_HOT = 0.01  # Of all kernel time.
_FEWEST_SAMPLES = 100
_KERNEL, _COUNTER = "gpu.kernel.name", "gpu.counter.name"
_COMPUTE = "tensor_activity", "issue_activity"
_PHRASES = {
    "dram_utilization": "DRAM at {} of peak",
    "tensor_activity": "tensor cores {} active",
    "issue_activity": "{} of issue slots used",
    "occupancy": "occupancy {}",
}


def verdicts(recording: Recording) -> Table:
    columns = [
        Column("kernel", "Kernel"),
        Column("time", "Total", units.seconds, brief=False),
        Column("verdict", "Verdict"),
        Column("evidence", "Evidence"),
        Column("compute", "Compute", units.share, brief=False),
        Column("dram_utilization", "DRAM", units.share, brief=False),
        Column("dram_bandwidth", "Bandwidth", units.bandwidth, brief=False),
        Column("l2_hit_rate", "L2 hits", units.share, brief=False),
        Column("measured", "Measured", units.share, brief=False),
    ]
    counters, covered = _counters(recording)
    stalls = _stalls(recording)
    times = durations(recording)
    whole = sum(time.total for time in times.values())
    rows: list[Record] = []
    for name, time in times.items():
        if time.total >= _HOT * whole and (name in counters or name in stalls):
            values = counters[name]
            compute = max((values[key] for key in _COMPUTE if key in values), default=None)
            rows.append(
                {
                    **values,
                    "kernel": name,
                    "time": time.total,
                    "verdict": _verdict(compute or 0, values),
                    "evidence": "; ".join(filter(None, [_describe(values), stalls.get(name)])),
                    "compute": compute,
                    "measured": ratio(min(covered[name], time.total), time.total),
                }
            )
    caption = "For kernels with 1% of the time. One that is too short to measure has no verdict."
    return Table("verdicts", "What bounds the hot kernels", columns, rows, caption, "time")


def _verdict(compute: float, values: dict[str, float]) -> str | None:
    memory = values.get("dram_utilization", 0)
    if max(compute, memory) >= SATURATED:
        return "compute-bound" if compute > memory else "memory-bound"
    # A unit that was not measured may be the saturated one.
    return "latency-bound" if values.keys() >= {*_COMPUTE, "dram_utilization"} else None


def _describe(values: dict[str, float]) -> str:
    return ", ".join(
        phrase.format(units.share(values[key])) for key, phrase in _PHRASES.items() if key in values
    )


def _counters(recording: Recording) -> tuple[dict[str, dict[str, float]], dict[str, float]]:
    """Each kernel's means, weighted by the time that they cover, and the most that one covers."""
    sums: dict[tuple[str, str], float] = defaultdict(float)
    for process in recording.processes:
        times = process.by("gpu.kernel.counter.time", "hw.id", _KERNEL, _COUNTER)
        for key, mean in process.by("gpu.kernel.counter.value", "hw.id", _KERNEL, _COUNTER).items():
            sums[key[1], key[2]] += mean.total * times[key].total
    weights = group(recording.processes, "gpu.kernel.counter.time", _KERNEL, _COUNTER)
    means: dict[str, dict[str, float]] = defaultdict(dict)
    covered: dict[str, float] = defaultdict(float)
    for (kernel, counter), weighted in sums.items():
        weight = weights[kernel, counter].total
        if (value := ratio(weighted, weight)) is not None:
            means[kernel][counter] = value
            covered[kernel] = max(covered[kernel], weight)
    return means, covered


def _stalls(recording: Recording) -> dict[str, str]:
    def tally(metric: str, *keys: str) -> dict[str, Counter[tuple[str, ...]]]:
        kernels: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
        for key, samples in group(recording.processes, metric, _KERNEL, *keys).items():
            kernels[key[0]][key[1:]] += round(samples.total)
        return kernels

    category = "gpu.stall.category"
    categories = tally("gpu.kernel.stall.samples", category)
    reasons = tally("gpu.kernel.stall.samples", category, "gpu.stall.reason")
    lines = tally("gpu.kernel.stall.line.samples", category, "code.file.path", "code.line.number")
    described = {}
    for kernel, samples in categories.items():
        stalled = [(key[0], n) for key, n in samples.most_common() if key != ("none",)]
        if stalled and samples.total() >= _FEWEST_SAMPLES:
            worst, count = stalled[0]
            reason = next(key[1] for key, _ in reasons[kernel].most_common() if key[0] == worst)
            places = (key for key, _ in lines[kernel].most_common() if key[0] == worst)
            line = next((f", most at {path}:{number}" for _, path, number in places), "")
            share = units.share(count / samples.total())
            described[kernel] = f"{share} of samples stalled on {worst} ({reason}){line}"
    return described
