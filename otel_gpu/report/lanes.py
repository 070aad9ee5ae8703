"""Lays spans out in lanes, for the page's timeline and for Perfetto."""

import heapq
from typing import NamedTuple

import numpy as np

from otel_gpu.recording.loader import Recording
from otel_gpu.recording.spans import Rows, find, groups
from otel_gpu.schema import OperationType

_ON_THE_HOST = (
    OperationType.SYNC,
    OperationType.CALL,
    OperationType.ALLOCATION,
    OperationType.MODULE_LOAD,
)
_PAGING = (OperationType.PAGE_FAULT, OperationType.MIGRATION)


class Lane(NamedTuple):
    process: int
    name: str
    role: str  # "spans", "host calls", "work", "stream" or "paging".
    kind: str  # The array of `Spans` that its spans are in.
    places: Rows  # In that array, by start.
    # Spans of one track nest or follow each other. Concurrent ones take further tracks.
    tracks: Rows
    depths: Rows


def lay_out(recording: Recording, work_depths: Rows | None = None) -> list[Lane]:
    """By process: its spans, its host's calls, then each device's work and streams.

    With `work_depths`, a device's work has a lane of the same name for each depth.
    """
    spans = recording.spans
    found: list[tuple[tuple[object, ...], Lane]] = []

    def add(kind: str, places: Rows, name: str, role: str, *order: object) -> None:
        rows = getattr(spans, kind)
        places = places[np.lexsort((-rows["end"][places], rows["start"][places]))]
        parents = np.full(len(places), -1)
        if kind == "application":
            parents = find(rows["id"][places], rows["parent"][places])
        process = int(rows["process"][places[0]])
        stacked = _stack(rows["start"][places], rows["end"][places], parents)
        found.append(((process, *order), Lane(process, name, role, kind, places, *stacked)))

    def label(row: Rows) -> str:
        return recording.device(int(row["process"]), spans.texts[row["device"]]).label or "host"

    for _, places in groups(spans.application["process"]):
        add("application", places, "spans", "spans", 0)
    depths = np.zeros(len(spans.work), int) if work_depths is None else work_depths
    for _, places in groups(_combined(spans.work["process"], spans.work["device"], depths)):
        device = label(spans.work[places[0]])
        add("work", places, f"{device} work", "work", 2, device, 0, depths[places[0]])

    operations = spans.operations
    on_host = np.isin(operations["type"], list(map(spans.text_index, _ON_THE_HOST)))
    paging = np.isin(operations["type"], list(map(spans.text_index, _PAGING)))
    streams = np.select([on_host, paging], [-3, -2], np.nan_to_num(operations["stream"], nan=-1))
    devices = np.where(on_host, 0, operations["device"])
    for _, places in groups(_combined(operations["process"], devices, streams)):
        stream = int(streams[places[0]])
        if stream == -3:
            add("operations", places, "host calls", "host calls", 1)
        else:
            device = label(operations[places[0]])
            name = {-2: "paging", -1: "no stream"}.get(stream, f"stream {stream}")
            role = "paging" if stream == -2 else "stream"
            add("operations", places, f"{device} {name}", role, 2, device, 1, stream)
    return [lane for _, lane in sorted(found, key=lambda each: each[0])]


def origin(recording: Recording) -> int:
    """When the first process began, in nanoseconds of wall time."""
    spans = recording.spans
    starts = [process.start for process in recording.processes]
    arrays = spans.application, spans.work, spans.operations
    starts += (int(rows["start"].min()) for rows in arrays if len(rows))
    return min(starts)


def _combined(*columns: Rows) -> Rows:
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        distinct = np.unique(column)
        keys = keys * len(distinct) + np.searchsorted(distinct, column)
    return keys


def _stack(starts: Rows, ends: Rows, parents: Rows) -> tuple[Rows, Rows]:
    """Each span's track and depth: inside its parent if it fits, else on the first free track."""
    tracks, depths = np.zeros((2, len(starts)), np.int32)
    if np.all(starts[1:] >= ends[:-1]):
        return tracks, depths
    # Memory views are as quick as lists, at a fifth of the size.
    track, depth, end_of, room_from = tracks.data, depths.data, ends.data, starts.copy().data
    taken: list[tuple[int, int]] = []
    free: list[int] = []
    for at, (start, end, parent) in enumerate(zip(starts.data, end_of, parents.data, strict=True)):
        if 0 <= parent < at and room_from[parent] <= start and end <= end_of[parent]:
            track[at], depth[at], room_from[parent] = track[parent], depth[parent] + 1, end
            continue
        while taken and taken[0][0] <= start:
            heapq.heappush(free, heapq.heappop(taken)[1])
        track[at] = heapq.heappop(free) if free else len(taken)
        heapq.heappush(taken, (end, track[at]))
    return tracks, depths
