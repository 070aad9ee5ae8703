"""Notes on totals that are not those of one whole run."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from otel_gpu import units
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.totals import Process
from otel_gpu.report.tables.application import ROUNDING, device_time
from otel_gpu.schema import Feature, FeatureStatus

_MISSING_WORK = {
    (Feature.CUDA, FeatureStatus.STOPPED): "was not traced to its end, as CUPTI shut itself down",
    (Feature.DEVICE_LAUNCHES, FeatureStatus.UNAVAILABLE): (
        "can launch kernels from the device, which no total has"
    ),
}


def incomplete_totals(recording: Recording) -> Iterator[str]:
    yield from _stale_totals(recording)
    yield from _unrecorded_work(recording)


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
        if not process.has_totals and not process.is_monitor:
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
