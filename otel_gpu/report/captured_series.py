"""Metrics over time, from when capture began.

A metric's points count from the start of its process. Capture begins when the program first uses a
GPU or when `--delay` ends, which can be minutes later.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from otel_gpu.recording.loader import Recording
from otel_gpu.recording.totals import Process
from otel_gpu.report.series import BUSY, Series, read_series
from otel_gpu.schema import Metric


def captured_series(recording: Recording) -> Iterator[Series]:
    every = list(read_series(recording))
    began = _capture_starts(recording, every)
    for series in every:
        start = began.get(series.device.process, 0)
        before = sum(time <= start for time, _ in series.values)
        if not before:
            yield series
        elif later := series.values[before:]:
            (time, value), end = series.values[before - 1], later[0][0]
            if series.name == BUSY:  # All the busy time of this reading lies in its captured part.
                value = min(value * (end - time) / (end - start), 100)
            yield series._replace(values=[(start, value), *later])


def _capture_starts(recording: Recording, every: list[Series]) -> dict[Process, int]:
    """A recording says only how long capture lasted, which tells its start if it never paused.

    Where it did, the first launch is the earliest moment that is known to have been captured.
    """
    began = {
        process: process.end - round(process.amount(Metric.CAPTURE_TIME).total * 1e9)
        for process in recording.processes
        if process.has_totals
    }
    work, operations = recording.spans.work, recording.spans.operations
    firsts = np.full(len(recording.processes), np.iinfo(np.int64).max)
    np.minimum.at(firsts, work["process"], work["start"])
    queued = np.ceil(np.nan_to_num(operations["queued"]).clip(max=1e6) * 1e9).astype(np.int64)
    np.minimum.at(firsts, operations["process"], operations["start"] - queued)
    for process, first in zip(recording.processes, firsts.tolist(), strict=True):
        if process in began:
            began[process] = min(began[process], first)
    for series in (series for series in every if series.name == BUSY):
        for (start, busy), (end, _) in pairwise(series.values):
            if busy and end <= began.get(series.device.process, 0):  # That work has no span.
                began[series.device.process] = start
    return began
