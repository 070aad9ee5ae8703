"""What holds each hot kernel back, from hardware counters and stall samples."""

from collections import Counter, defaultdict

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.points import ratio
from otel_gpu.recording.totals import group
from otel_gpu.report.table import Column, Record, Table
from otel_gpu.report.tables.kernels import durations
from otel_gpu.schema import Attribute, DefaultCounter, Metric, Stall

SATURATED = 0.6  # Of a unit's peak.
_HOT = 0.01  # Of all kernel time.
_FEWEST_SAMPLES = 100
_COMPUTE = DefaultCounter.TENSOR_ACTIVITY, DefaultCounter.ISSUE_ACTIVITY
_PHRASES = {
    DefaultCounter.DRAM_UTILIZATION: "DRAM at {} of peak",
    DefaultCounter.TENSOR_ACTIVITY: "tensor cores {} active",
    DefaultCounter.ISSUE_ACTIVITY: "{} of issue slots used",
    DefaultCounter.OCCUPANCY: "occupancy {}",
}


def verdicts(recording: Recording) -> Table:
    columns = [
        Column("kernel", "Kernel"),
        Column("time", "Total", units.seconds, brief=False),
        Column("verdict", "Verdict"),
        Column("evidence", "Evidence"),
        Column("compute", "Compute", units.share, brief=False),
        Column(DefaultCounter.DRAM_UTILIZATION, "DRAM", units.share, brief=False),
        Column(DefaultCounter.DRAM_BANDWIDTH, "Bandwidth", units.bandwidth, brief=False),
        Column(DefaultCounter.L2_HIT_RATE, "L2 hits", units.share, brief=False),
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
    memory = values.get(DefaultCounter.DRAM_UTILIZATION, 0)
    if max(compute, memory) >= SATURATED:
        return "compute-bound" if compute > memory else "memory-bound"
    # A unit that was not measured may be the saturated one.
    all_measured = values.keys() >= {*_COMPUTE, DefaultCounter.DRAM_UTILIZATION}
    return "latency-bound" if all_measured else None


def _describe(values: dict[str, float]) -> str:
    return ", ".join(
        phrase.format(units.share(values[key])) for key, phrase in _PHRASES.items() if key in values
    )


def _counters(recording: Recording) -> tuple[dict[str, dict[str, float]], dict[str, float]]:
    """Each kernel's means, weighted by the time that they cover, and the most that one covers."""
    keys = Attribute.KERNEL_NAME, Attribute.COUNTER_NAME
    sums: dict[tuple[str, str], float] = defaultdict(float)
    for process in recording.processes:
        times = process.by(Metric.KERNEL_COUNTER_TIME, Attribute.DEVICE_ID, *keys)
        readings = process.by(Metric.KERNEL_COUNTER_VALUE, Attribute.DEVICE_ID, *keys)
        for key, mean in readings.items():
            sums[key[1], key[2]] += mean.total * times[key].total
    weights = group(recording.processes, Metric.KERNEL_COUNTER_TIME, *keys)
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
        grouped = group(recording.processes, metric, Attribute.KERNEL_NAME, *keys)
        for key, samples in grouped.items():
            kernels[key[0]][key[1:]] += round(samples.total)
        return kernels

    category = Attribute.STALL_CATEGORY
    categories = tally(Metric.STALL_SAMPLES, category)
    reasons = tally(Metric.STALL_SAMPLES, category, Attribute.STALL_REASON)
    lines = tally(Metric.STALL_LINE_SAMPLES, category, Attribute.CODE_FILE, Attribute.CODE_LINE)
    described = {}
    for kernel, samples in categories.items():
        stalled = [(key[0], n) for key, n in samples.most_common() if key != (Stall.NONE,)]
        if stalled and samples.total() >= _FEWEST_SAMPLES:
            worst, count = stalled[0]
            reason = next(key[1] for key, _ in reasons[kernel].most_common() if key[0] == worst)
            places = (key for key, _ in lines[kernel].most_common() if key[0] == worst)
            line = next((f", most at {path}:{number}" for _, path, number in places), "")
            share = units.share(count / samples.total())
            described[kernel] = f"{share} of samples stalled on {worst} ({reason}){line}"
    return described
