"""A recording in Chrome's trace event format, which Perfetto opens."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from otel_gpu import _native
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.spans import Rows, find
from otel_gpu.report import lanes
from otel_gpu.report.captured_series import captured_series
from otel_gpu.report.rereading import reread
from otel_gpu.units import printable

Event = dict[str, Any]
Threads = dict[int, tuple[int, str]]  # The process and name of each.

# The columns of a span's place, as in cpp/recording/trace_events.h.
_THREAD, _LAUNCHER, _LAUNCHED, _ARROW = range(4)
_LEAST_WAIT = 1  # In nanoseconds. Perfetto drops an arrow that ends when it starts.


def write(recording: Recording, path: Path) -> None:
    # Times count from the start: as microseconds since 1970, a double would lose nanoseconds.
    # A span that a window has cut is written as it was recorded, so it may begin before that.
    origin = lanes.origin(recording)
    origin = min(origin, recording.spans.earliest or origin) - _LEAST_WAIT
    threads, places = _place(recording, origin)

    def slices(process: int, request: bytes, left: slice) -> tuple[str, int]:
        return _native.trace_events(request, places[left], process + 1, origin)

    # Perfetto does not decode an escaped letter in a counter's name.
    encode = json.JSONEncoder(ensure_ascii=False).encode
    tracks = ",\n".join(map(encode, _tracks(recording, threads, origin)))
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as file:
        file.write(f'{{"displayTimeUnit":"ns","traceEvents":[\n{tracks}'.encode())
        for events in reread(recording, slices, "the trace"):
            file.write(events.encode())
        file.write(b"\n]}\n")


def _tracks(recording: Recording, threads: Threads, origin: int) -> Iterator[Event]:
    # Perfetto puts the id after a name, so "stream 7" without brackets would read "stream 7 13".
    for pid, process in enumerate(recording.processes, 1):
        yield _metadata_event("process", pid, pid, name=f"[{printable(process.title)}]")
    for tid, (process_at, name) in threads.items():
        yield _metadata_event("thread", process_at + 1, tid, name=f"[{name}]")
        yield _metadata_event("thread", process_at + 1, tid, sort_index=tid)
    for series in captured_series(recording):
        pid = recording.processes.index(series.device.process) + 1
        track = {"ph": "C", "pid": pid, "name": series.device.label}
        for time, value in series.values:
            yield {**track, "ts": (time - origin) / 1e3, "args": {series.name: value}}


def _metadata_event(what: str, pid: int, tid: int, **fact: object) -> Event:
    return {"ph": "M", "name": f"{what}_{next(iter(fact))}", "pid": pid, "tid": tid, "args": fact}


def _place(recording: Recording, origin: int) -> tuple[Threads, Rows]:
    """The threads, and a place for each span that was read."""
    spans = recording.spans
    places = np.zeros((spans.count, 4), np.uint64)
    # Thread ids follow the process ids, since Perfetto takes an equal pair for a main thread.
    first = len(recording.processes) + 1
    threads = {first + at: (at, "launches") for at in range(len(recording.processes))}
    for lane in lanes.lay_out(recording):
        at = getattr(spans, lane.kind)["at"][lane.places]
        places[at, _THREAD] = first + len(threads) + lane.tracks
        for track in range(lane.tracks.max() + 1):
            name = f"{lane.name} ({track + 1})" if track else lane.name
            threads[first + len(threads)] = lane.process, name

    timed = ~np.isnan(spans.operations["queued"])
    at, process, parent, start, queued = (
        spans.operations[name][timed] for name in ("at", "process", "parent", "start", "queued")
    )
    work = find(spans.work["id"], parent)
    owners = find(spans.application["id"], np.append(spans.work["parent"], 0)[work])
    home = np.append(places[spans.application["at"], _THREAD].astype(int), 0)[owners]
    recorded = np.append(spans.application["process"], -1)[owners] == process
    places[at, _LAUNCHER] = np.where(recorded, home, first + process)
    places[at, _LAUNCHED] = np.rint(start - origin - (queued * 1e9).clip(_LEAST_WAIT)).clip(0)
    places[at, _ARROW] = at + 1
    return threads, places
