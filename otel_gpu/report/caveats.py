"""Notes on figures that are not those of one whole run."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from otel_gpu import units
from otel_gpu.recording.device_time import ROUNDING
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.totals import Process
from otel_gpu.report.tables.application import device_time
from otel_gpu.schema import Feature, FeatureStatus, RecordingLoss

_FOR_ROOM = "for a full disk or OTEL_GPU_OUTPUT_LIMIT"
_MISSING_WORK = {
    (Feature.CUDA, FeatureStatus.STOPPED): "was not traced to its end, as CUPTI shut itself down",
    (Feature.DEVICE_LAUNCHES, FeatureStatus.UNAVAILABLE): (
        "can launch kernels from the device, which no total has"
    ),
}


def incomplete_totals(recording: Recording) -> Iterator[str]:
    yield from _stale_totals(recording)
    yield from _unrecorded_work(recording)
    yield from filter(None, map(_missing_spans, recording.processes))


def _missing_spans(process: Process) -> str | None:
    if process.has_all_spans:
        return None
    if process.spans_from is not None:
        seconds = max(process.end - process.spans_from, 0) / 1e9
        covered = f"those kept cover the time from {_clock(process.spans_from)}"
        if process.has_totals:
            whole = units.period((process.end - process.start) / 1e9)
            covered += f", the last {units.period(seconds)} of {whole}"
        lack = f"its oldest spans were removed, {_FOR_ROOM}, and {covered}"
    elif process.recording_losses[RecordingLoss.SPANS_REMOVED]:
        lack = f"spans were removed, {_FOR_ROOM}"
    else:
        lack = "not all of its spans could be recorded"
    return (
        f"{process.label}: {lack}. Time by span, steps and the timeline have only the kept spans; "
        "totals do not depend on them"
    )


def _clock(time: int) -> str:
    return f"{datetime.fromtimestamp(time // 10**9, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _unrecorded_work(recording: Recording) -> Iterator[str]:
    """What the driver neither reported nor let us count."""
    for process in recording.processes:
        yield from (
            f"{process.label} {note}"
            for status, note in _MISSING_WORK.items()
            if status in process.statuses
        )


def _stale_totals(recording: Recording) -> Iterator[str]:
    """A kill seldom cuts a message, but spans are written sooner than totals."""
    work, processes = recording.spans.work, recording.processes
    times = np.bincount(work["process"], np.nan_to_num(work["time"]), len(processes))
    for process, time in zip(processes, times.tolist(), strict=True):
        cause = f"{process.label} was killed or is still running"
        counted = device_time([process])
        if process.files.unwritten_losses:
            last = process.end or max((p.time for e in process.last.values() for p in e), default=0)
            extent = f"end at {_clock(last)}" if last else "are missing"
            yield f"{process.label} could not write its latest totals, so they {extent}"
        elif not process.has_totals and not process.is_monitor:
            yield f"{cause}, and has no totals yet: only its time by span and timeline are known"
        elif time > counted * (1 + ROUNDING):
            missing = units.seconds(time - counted)
            yield f"{cause}: its totals miss {missing} of GPU time that its spans have"


def repeated_runs(recording: Recording) -> Iterator[str]:
    """As when one folder is recorded into twice."""
    alike: dict[tuple[str, int | None], list[Process]] = defaultdict(list)
    for process in recording.processes:
        if process.has_totals:
            alike[process.service, process.rank].append(process)
    for (service, _), processes in alike.items():
        if max(each.start for each in processes) > min(each.end for each in processes):
            yield f"{service} ran more than once in this recording, and its runs are summed"
