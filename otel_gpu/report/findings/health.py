"""What ends a run, or will: a failure, a hang, and memory that keeps growing."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.span_tree import with_ancestors
from otel_gpu.recording.spans import Rows, Spans, groups, of_process, places_of
from otel_gpu.report.analysis import Analysis
from otel_gpu.report.findings import kinds
from otel_gpu.report.findings.kinds import Occurrence
from otel_gpu.report.loop import Loop
from otel_gpu.report.steps import Steps, outliers
from otel_gpu.report.steps.reading import SERVING
from otel_gpu.report.tables.collectives import job_of
from otel_gpu.schema import (
    Attribute,
    Feature,
    Loss,
    Metric,
    OperationType,
    SpanName,
    TelemetryMetric,
)

_MOST_NAMES = 100
_PHASES = SpanName.FORWARD, SpanName.BACKWARD, SpanName.OPTIMIZER
_CUT_SHORT = 0.5  # Of the fewest operations that the phase has had.
_STUCK = 30.0
_SILENCE = 120.0
_SILENT_STEPS = 20
_ALWAYS_CAPTURED = 0.9
_QUARTERS = 4
_LEAST_GROWTH = 64 << 20
_GROWTH_SHARE = 0.05
_EVEN_SHARE = 0.1  # Of the growth, in each quarter. A cache that fills up levels off.


def failures(analysis: Analysis) -> Iterator[Occurrence]:
    yield from _failed_spans(analysis)
    spans = analysis.recording.spans
    yield from filter(None, (_cut_short(steps, spans) for steps in analysis.steps if steps.parts))
    for process in analysis.recording.processes:
        # Intel's library fails to report some operations that did finish.
        if any(feature == Feature.LEVEL_ZERO for feature, _ in process.statuses):
            continue
        if count := process.losses[Loss.UNFINISHED]:
            summary = f"{units.plural(count, 'GPU operation')} never finished"
            evidence = f"{summary}. They failed, or the program ended without waiting for them."
            yield Occurrence(kinds.FAILURE, process.label, 0.0, evidence, summary)


def _failed_spans(analysis: Analysis) -> Iterator[Occurrence]:
    """Steps, requests and roots. An error that the program handled below them is no failure."""
    spans = analysis.recording.spans
    rows = spans.application
    if not rows["failed"].any():
        return
    keys = spans.name_keys()
    # By name, as a request may fail before its first launch.
    uses_gpu = np.isin(keys, keys[with_ancestors(spans.launchers, spans.parents)])
    untold = rows["failed"] & (spans.parents < 0) & (uses_gpu | np.isin(rows["kind"], SERVING))
    for steps in analysis.steps:
        if len(failed := np.flatnonzero(steps.failed)):
            # An error that goes on through the span around the step is told once.
            untold &= ~with_ancestors(steps.span[failed], spans.parents)
            summary = f"{steps.named(failed)} failed"
            yield _of_failed(analysis.recording, steps.span[failed], steps.name, summary)
    failed = np.flatnonzero(untold)
    for _, chosen in islice(groups(keys[failed]), _MOST_NAMES):
        name = spans.texts[rows["name"][failed[chosen[0]]]]
        summary = f'"{name}" failed' + f" {len(chosen):,} times" * (len(chosen) > 1)
        yield _of_failed(analysis.recording, failed[chosen], name, summary)


def _of_failed(recording: Recording, places: Rows, name: str, summary: str) -> Occurrence:
    rows = recording.spans.application[places]
    first = rows[rows["start"].argmin()]
    error = recording.spans.texts[first["error"]].strip().partition("\n")[0]
    said = f" The {'first ' * (len(rows) > 1)}error was: {error}" if error else ""
    return Occurrence(
        kinds.FAILURE,
        f'{recording.processes[first["process"]].label}, "{name}"',
        float((rows["end"] - rows["start"]).sum()) / 1e9,
        units.sentence(summary) + said,
        f"{summary} ({error})" if error else summary,
    )


def _cut_short(steps: Steps, spans: Spans) -> Occurrence | None:
    """A training step has no status, but one that an error ended stops part of the way."""
    if len(steps) < outliers.FEWEST or not steps.process.has_all_spans:
        return None
    rows = spans.application
    # A step with no backward pass is named an evaluation, so this looks beyond the last step.
    own = places_of(rows, steps.process_index)
    is_phase = np.isin(rows["name"][own], [spans.text_index(name) for name in _PHASES])
    if not len(phases := own.start + np.flatnonzero(is_phase)):
        return None
    last = phases[np.lexsort((rows["end"][phases], rows["start"][phases]))[-1]]
    phase = spans.texts[rows["name"][last]]
    if phase == SpanName.OPTIMIZER:
        return None
    of_work = places_of(spans.work, steps.process_index)
    work, launchers = spans.work[of_work], spans.launchers[of_work]

    def launched(span: int) -> float:
        return float(np.nansum(work["operations"][launchers == span]))

    members = steps.descendants.of(steps.span[-outliers.FEWEST : -1])
    earlier = members[rows["name"][members] == rows["name"][last]][-outliers.FEWEST :]
    done, usual = launched(last), min(map(launched, earlier), default=0)
    goes_on = (work["busy"] > 0) & (launchers != last) & (work["start"] > rows["end"][last])
    if not 0 < done < _CUT_SHORT * usual or goes_on.any():
        return None
    number = steps.number[-1] + (steps.descendants.step_of[last] != steps.span[-1])
    summary = f'the run ended in the middle of step {number}, in "{phase}"'
    evidence = (
        f"{units.sentence(summary)} That phase had launched {done:,.0f} of its usual "
        f"{usual:,.0f} operations. An error or a signal ends a run so."
    )
    return Occurrence(kinds.FAILURE, steps.process.label, 0.0, evidence, summary)


def hangs(analysis: Analysis) -> Iterator[Occurrence]:
    stuck = list(_stuck_collectives(analysis.recording))
    yield from stuck or filter(None, map(_silence, analysis.loops))


def _stuck_collectives(recording: Recording) -> Iterator[Occurrence]:
    ages = {
        process: max((p.amount.total for p in process.points(Metric.COLLECTIVE_AGE)), default=0)
        for process in recording.processes
    }
    for process, age in ages.items():
        if age < max(_STUCK, 2 * process.amount(Metric.COLLECTIVE_DURATION).max):
            continue
        peers = (p for p in ages if p.rank is not None and job_of(p) == job_of(process))
        absent = [peer.label for peer in peers if not ages[peer]]
        summary = f"{process.label} had been in one collective for {units.period(age)} at the end"
        if absent:
            summary += f", which {units.listed(absent)} had not joined"
        evidence = units.sentence(summary)
        yield Occurrence(kinds.STUCK_COLLECTIVE, process.label, age, evidence, summary)


def _silence(loop: Loop) -> Occurrence | None:
    """A process that lives on, and whose steps have stopped. A server may well be quiet."""
    steps, process = loop.steps, loop.device.process
    if not (steps and steps.take_turns and steps.is_numbered) or len(steps) < outliers.FEWEST:
        return None
    captured = process.amount(Metric.CAPTURE_TIME).total
    if captured < _ALWAYS_CAPTURED * (process.end - process.start) / 1e9:
        return None
    readings = _readings(loop, Metric.BUSY_TIME)
    quiet_from = readings[readings[:, 1] == readings[-1, 1], 0].min() if len(readings) else np.inf
    seconds = float(process.end - quiet_from) / 1e9
    if seconds < max(_SILENCE, _SILENT_STEPS * steps.usual[-1]):
        return None
    summary = (
        f"the GPU got no work in the last {units.period(seconds)}, after step {steps.number[-1]}"
    )
    evidence = (
        f"{units.sentence(summary)} The process was still alive, and a step usually takes "
        f"{units.seconds(steps.usual[-1])}. Long work on the host after training looks the same."
    )
    return Occurrence(kinds.HANG, loop.device.place, seconds, evidence, summary)


def memory_growth(loop: Loop, analysis: Analysis) -> Occurrence | None:
    if (course := _course_of_memory(loop, analysis.recording.spans)) is None:
        return None
    seconds, levels = course
    grown = float(levels[-1] - levels[0])
    is_large = grown >= max(_LEAST_GROWTH, _GROWTH_SHARE * levels[0])
    if not is_large or np.diff(levels).min() < _EVEN_SHARE * grown:
        return None
    summary = (
        f"device memory grew steadily from {units.size(levels[0])} to {units.size(levels[-1])} "
        f"in {units.period(seconds)}"
    )
    evidence = units.sentence(summary)
    process, id_ = loop.device.process, loop.device.id
    limit = process.amount(TelemetryMetric.MEMORY_LIMIT, id_).total
    used = _readings(loop, TelemetryMetric.MEMORY_USAGE)[:, 1].max(initial=levels[-1])
    if limit > used:
        left = units.period((limit - used) / grown * seconds)
        evidence += f" At that rate the card's {units.size(limit)} are full after another {left}."
    advice = kinds.FOR_MEMORY[analysis.programs[loop.process_index]]
    kind = kinds.MEMORY_GROWTH.advising(advice)
    return Occurrence(kind, loop.device.place, 0.0, evidence, summary)


def _course_of_memory(loop: Loop, spans: Spans) -> tuple[float, Rows] | None:
    """Some seconds after start-up, and the bytes in use at their start and after each quarter."""
    process, id_ = loop.device.process, loop.device.id
    rows = of_process(spans.operations, loop.process_index)
    rows = rows[rows["type"] == spans.text_index(OperationType.ALLOCATION)]
    rows = rows[rows["device"] == spans.text_index(id_)]
    # Spans are budgeted. Where every allocation has one, they tell more than a reading each 5 s.
    has_all = 0 < len(rows) == process.amount(Metric.MEMORY_OPERATIONS, id_).total
    if has_all and (steps := loop.steps) and len(steps) >= outliers.FEWEST:
        marks = steps.start[_quarters(steps.warm_up, len(steps) - 1)]
        sizes = np.nan_to_num(rows["memory"]).astype(float)
        changes = np.where(rows["name"] == spans.text_index("free"), -sizes, sizes)
        levels = np.array([changes[rows["end"] <= mark].sum() for mark in marks])
        return float(marks[-1] - marks[0]) / 1e9, levels
    if not loop.steps and loop.copies > loop.compute:
        return None  # A model that is being loaded grows too.
    # The last reading is taken at exit, when the program may have freed everything.
    readings = _readings(loop, Metric.MEMORY_USAGE)[:-1]
    readings = readings[readings[:, 0] >= (loop.start or 0)]
    if len(readings) <= _QUARTERS:
        return None
    times, levels = readings[_quarters(0, len(readings) - 1)].T
    return float(times[-1] - times[0]) / 1e9, levels


def _quarters(first: int, last: int) -> Rows:
    return np.linspace(first, last, _QUARTERS + 1).round().astype(int)


def _readings(loop: Loop, metric: str) -> Rows:
    """Rows of a wall time and a value."""
    points = loop.device.process.history[metric]
    own = (point for point in points if point.labels[Attribute.DEVICE_ID] == loop.device.id)
    return np.array([(point.time, point.amount.total) for point in own], float).reshape(-1, 2)
