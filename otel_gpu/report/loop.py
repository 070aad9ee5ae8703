"""Where a device's wall time went once start-up was over. Every idle share comes from here."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from otel_gpu.recording.device_time import COVERED
from otel_gpu.recording.loader import Device, Recording
from otel_gpu.recording.points import Amount, combine, ratio
from otel_gpu.recording.spans import Rows, of_process, places_of
from otel_gpu.report.steps import Steps
from otel_gpu.report.steps.reading import SERVING
from otel_gpu.schema import Attribute, Metric, OperationType, Overlap

LONG_GAP = 1e-3
_RECURRENCES = 10
_ALIKE = 1.5  # Gaps within this factor of each other are of one length.
_MAIN_SHARE = 0.5
_START_UP_PACE = 0.5
_START_UP_OPERATIONS = 0.25
_SLOWEST_LINK = 1e9  # Bytes a second.

_Work = dict[str, Rows]  # Some columns of gpu.work spans. Whole rows would take twice the memory.


class Gaps(NamedTuple):
    """Between a device's operations. They cover the whole run, and do not say when they were."""

    all: Amount
    short: Amount
    recurring: Amount  # The long ones of a length that keeps coming.
    busy: float

    @classmethod
    def of(cls, device: Device) -> "Gaps":
        gaps = device.process.amount(Metric.IDLE_DURATION, device.id)
        long = gaps.between(LONG_GAP)
        recurring = (
            long.between(length, length * (1 + 1e-9))
            for length in long.buckets
            if long.between(length / _ALIKE, length * _ALIKE).count >= _RECURRENCES
        )
        busy = device.process.amount(Metric.BUSY_TIME, device.id).total
        return cls(gaps, gaps.between(0, LONG_GAP), combine(recurring), busy)

    @property
    def are_known(self) -> bool:
        """A part of a run, chosen with `--from` or `--to`, has none."""
        return self.all.count > 0

    @property
    def one_off(self) -> float:
        return self.all.between(LONG_GAP).total - self.recurring.total

    @property
    def steady(self) -> float:
        """The device's seconds, without the one-off pauses."""
        return self.busy + self.short.total + self.recurring.total

    def share(self, seconds: float) -> float:
        return seconds / max(self.steady, seconds, 1e-9)


@dataclass(frozen=True)
class Loop:
    """Seconds that do not overlap. How the idle time divides is an estimate, from `Gaps`."""

    device: Device
    process_index: int
    gaps: Gaps
    steps: Steps | None = None  # Those that have most of the GPU's work.
    start: int | None = None  # The wall time at which start-up ended, if spans tell it.
    compute: float = 0.0
    communication: float = 0.0
    copies: float = 0.0
    short_gaps: float = 0.0
    pauses: float = 0.0
    stalls: float = 0.0  # Long pauses that do not recur, and the extra idle time of slow steps.
    no_request: float = 0.0

    @property
    def busy(self) -> float:
        return self.compute + self.communication + self.copies

    @property
    def idle(self) -> float:
        return self.short_gaps + self.pauses + self.stalls + self.no_request

    @property
    def is_idle_known(self) -> bool:
        return self.start is not None or self.gaps.are_known

    @property
    def seconds(self) -> float:
        return self.busy + self.idle

    def share(self, seconds: float) -> float:
        return seconds / max(self.seconds, seconds, 1e-9)


def read_loops(recording: Recording, all_steps: list[Steps]) -> list[Loop]:
    """One for each device of each process."""
    spans, loops = recording.spans, []
    for at, process in enumerate(recording.processes):
        rows = of_process(spans.work, at)
        own = [each for each in all_steps if each.process is process]
        steps = _main_steps(own, np.nansum(rows["busy"]), len(process.devices))
        for id_ in process.devices:
            device = recording.device(at, id_)
            work = _in_order(rows, (rows["busy"] > 0) & (rows["device"] == spans.text_index(id_)))
            loop = Loop(device, at, Gaps.of(device), steps)
            has_all_work = work["busy"].sum() >= COVERED * loop.gaps.busy and not process.is_sample
            if steps and steps.parts:
                loops.append(_of_training(loop, steps))
            elif has_all_work and len(work["busy"]):
                loops.append(_of_spans(loop, work, _requests(recording, at, steps)))
            else:
                loops.append(_of_totals(loop))
    return loops


def _in_order(work: Rows, chosen: Rows) -> _Work:
    places = np.flatnonzero(chosen)
    places = places[np.argsort(work["start"][places])]
    return {key: work[key][places] for key in ("start", "end", "busy", "operations", "size")}


def _main_steps(candidates: list[Steps], busy: float, devices: int) -> Steps | None:
    training = (steps for steps in candidates if steps.parts)
    # A step's busy time is the mean over its devices.
    repeated = (
        s for s in candidates if len(s) > 1 and s.busy.sum() * devices >= _MAIN_SHARE * busy
    )
    return next(training, None) or next(repeated, None)


def _of_training(loop: Loop, steps: Steps) -> Loop:
    """The tracer has split each step's time exactly."""
    later = slice(steps.warm_up, None)
    part = {name: float(times[later].sum()) for name, times in steps.parts.items()}
    types = loop.device.process.by(Metric.OPERATION_DURATION, Attribute.OPERATION_TYPE)
    of_all = ratio(float(steps.operations[later].sum()), combine(types.values()).count) or 0
    loop = replace(
        loop,
        start=int(steps.start[steps.warm_up]),
        compute=part["compute"],
        communication=part["communication"],
        copies=part["copy"],
    )
    return _with_idle(loop, part["idle"], min(of_all, 1))


def _of_spans(loop: Loop, work: _Work, requests: tuple[Rows, Rows]) -> Loop:
    """The totals, less what the gpu.work spans of start-up hold."""
    steps, gaps = loop.steps, loop.gaps
    if steps and not steps.take_turns:
        start, end = _end_of_start_up(steps), int(work["end"].max())
        inside = work["end"] > start
    elif steps:
        start, end = _end_of_start_up(steps), int(steps.end[-1])
        inside = (work["end"] > start) & (work["start"] < end)
    else:
        inside = np.arange(len(work["start"])) >= (first := _count_start_up(work))
        start, end = int(work["start"][first]), int(work["end"].max())
    if not inside.any():
        return _of_totals(loop)

    def share(key: str) -> float:
        return ratio(float(np.nansum(work[key][inside])), float(np.nansum(work[key]))) or 0

    loop = _with_busy(replace(loop, start=start), share("busy"), share("size"))
    # The gaps leave out the time in which capture was paused.
    most = gaps.all.total if gaps.are_known else None
    idle = float(np.clip((end - start) / 1e9 - loop.busy, 0, most))
    no_request = min(_time_with_none(*requests, start, end), idle)
    loop = _with_idle(replace(loop, no_request=no_request), idle - no_request, share("operations"))
    if steps or not gaps.are_known:
        return loop
    # Start-up may go on into the first span that we kept. So a one-off pause counts only
    # if all the idle time until that span's end cannot hold it.
    early = {key: column[: first + 1] for key, column in work.items()}
    idle_early = (early["end"].max() - early["start"][0]) / 1e9 - early["busy"].sum()
    stalls = float(np.clip(gaps.one_off - idle_early, 0, loop.pauses + loop.stalls))
    return replace(loop, stalls=stalls, pauses=min(loop.pauses, loop.pauses + loop.stalls - stalls))


def _of_totals(loop: Loop) -> Loop:
    """With no spans to say when start-up was, every one-off pause is taken for it."""
    gaps = loop.gaps
    busy = _with_busy(replace(loop, steps=None), 1, 1)
    return replace(busy, short_gaps=gaps.short.total, pauses=gaps.recurring.total)


def _with_busy(loop: Loop, of_time: float, of_bytes: float) -> Loop:
    """Given the loop's shares of the run's busy time, and of its copied bytes."""
    process, id_, busy = loop.device.process, loop.device.id, loop.gaps.busy
    overlap = process.by(Metric.COMMUNICATION_TIME, Attribute.OVERLAP, device=id_)
    types = process.by(Metric.OPERATION_DURATION, Attribute.OPERATION_TYPE, device=id_)
    exposed = min(overlap[Overlap.EXPOSED,].total, busy)
    computing = types[OperationType.KERNEL,].total + types[OperationType.GRAPH,].total
    copies = min(max(busy - exposed - computing, 0) * of_bytes, (busy - exposed) * of_time)
    compute = (busy - exposed) * of_time - copies
    return replace(loop, compute=compute, communication=exposed * of_time, copies=copies)


def _with_idle(loop: Loop, idle: float, of_operations: float) -> Loop:
    """Short gaps come with launches, so the loop has them as it has the operations."""
    stalls = min(_idle_of_slow(loop.steps), idle) if loop.steps else 0.0
    short = min(loop.gaps.short.total * of_operations, idle - stalls)
    pauses = min(loop.gaps.recurring.total, idle - stalls - short)
    return replace(loop, short_gaps=short, pauses=pauses, stalls=idle - short - pauses)


def _idle_of_slow(steps: Steps) -> float:
    """Beyond that of a usual step."""
    idle = steps.seconds - steps.busy
    return float((idle[steps.slow] - np.median(idle[steps.warm_up :])).clip(0).sum())


def _count_start_up(work: _Work) -> int:
    """The leading gpu.work spans with rare operations, in which the GPU idles or takes in data."""
    operations = np.nan_to_num(work["operations"])
    seconds = np.diff(work["start"], append=work["end"].max()).clip(1) / 1e9
    pace = operations / seconds
    order = np.argsort(pace)
    usual = pace[order[np.searchsorted(np.cumsum(operations[order]), operations.sum() / 2)]]
    starting = (
        (pace < _START_UP_PACE * usual)
        & ((work["busy"] < seconds / 2) | (work["size"] >= _SLOWEST_LINK * work["busy"]))
        & (np.cumsum(operations) <= _START_UP_OPERATIONS * operations.sum())
    )
    return int(np.cumprod(starting).sum())


def _end_of_start_up(steps: Steps) -> int:
    return int(steps.end[steps.warm_up - 1] if steps.warm_up else steps.start[0])


def _requests(recording: Recording, process: int, steps: Steps | None) -> tuple[Rows, Rows]:
    """Starts and ends, also of those with no GPU work of their own, as where they are batched."""
    places = places_of(recording.spans.application, process)
    application = recording.spans.application[places]
    chosen = np.isin(application["kind"], SERVING)
    if steps and steps.are_requests:
        chosen[steps.span - places.start] = True
    return application["start"][chosen], application["end"][chosen]


def _time_with_none(starts: Rows, ends: Rows, start: int, end: int) -> float:
    if not len(starts):
        return 0.0
    order = np.argsort(starts)
    starts = np.append(starts[order], end).clip(start, end)
    ends = np.maximum.accumulate(np.append(start, ends[order])).clip(start, end)
    return float((starts - ends).clip(0).sum()) / 1e9
