"""Joins a process's operations to their launches, and has cpp/replay record them."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

import numpy as np
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from otel_gpu import _native, settings
from otel_gpu.recording.foreign import nesting
from otel_gpu.recording.foreign.activity import (
    NONE,
    Activity,
    Device,
    Kind,
    Label,
    Operator,
    Rows,
    Table,
    layout,
    operation,
)
from otel_gpu.recording.reader import Note, RecordingError
from otel_gpu.recording.spans import find, groups
from otel_gpu.schema import Attribute, ResourceAttribute

# Up to this many operations of a process each get a span. That is about 60 MB of them.
MOST_UNBUDGETED = 100_000
_RANGE = layout(wide="start end", narrow="label parent")
_YEAR_2001 = 978_307_200 * 10**9  # No clock that counts from a machine's start gets this far.
_LATEST = 1 << 62


class Trace(NamedTuple):
    """As cpp/python/replay.cpp reads it."""

    resource: bytes
    rank: int | None
    is_amd: bool
    start: int
    end: int
    invalid_times: int
    devices: list[Device]
    kinds: list[Kind]
    labels: list[Label]
    operators: list[Operator]
    spans_per_trace: int
    seed: int


def record(activity: Activity, profiler: str, folder: Path, stem: str, note: Note) -> None:
    """`activity` has operations, and is used up."""
    # Zero means "no time" further on, and a file with no time of day may well start there.
    is_undated = activity.epoch + activity.operations.latest() < _YEAR_2001
    epoch = activity.epoch + is_undated
    count = len(activity.operations)
    operations, ranges = _join(activity, epoch)
    timed = [rows for rows in (operations, ranges) if len(rows)]
    launches = operations["call"]
    start = min((int(rows["start"].min()) for rows in timed), default=epoch)
    start = int(launches.min(where=launches > 0, initial=start))
    end = max((int(rows["end"].max()) for rows in timed), default=epoch)
    if is_undated:
        note("has no time of day, so its spans are dated 1970")

    digest = hashlib.sha256(repr((activity.host, activity.pid, activity.rank)).encode())
    for rows in operations, ranges:
        digest.update(rows.data)
    trace = Trace(
        _resource(activity, profiler, UUID(bytes=digest.digest()[:16])),
        activity.rank,
        activity.is_amd,
        start,
        int(launches.max(initial=end)),
        activity.invalid_times,
        _number_devices(activity, operations),
        [activity.amended_kinds.get(at, kind) for kind, at in activity.kinds.items()],
        list(activity.labels),
        list(activity.operator_names),
        _spans_per_trace(count, note),
        int.from_bytes(digest.digest()[-8:]),
    )
    writer = _native.open_recording(os.fsencode(folder), os.fsencode(stem), 0)
    try:
        is_written = _native.replay(trace, operations.view(np.uint8), ranges.view(np.uint8), writer)
    except RuntimeError:  # nanobind's, for a value that does not fit its field.
        raise ValueError("a kernel or a device has an impossible size or name") from None
    if not is_written:
        raise RecordingError(f"a recording could not be written in {folder}")


def _join(activity: Activity, epoch: int) -> tuple[Rows, Rows]:
    """As cpp/replay/trace.h lays them out: an operation's `call` becomes the time of its launch."""
    calls = _take_valid(activity.calls, epoch)
    waits = np.flatnonzero(calls["kind"] != NONE)
    activity.operations.extend(
        operation(start - epoch, end - epoch, kind, NONE)
        for start, end, kind in calls[["start", "end", "kind"]][waits].tolist()
    )
    given = len(activity.operations)
    operations = _take_valid(activity.operations, epoch)
    activity.invalid_times += given - len(operations)
    first_wait = len(operations) - len(waits)

    call_of = find(calls["id"], np.maximum(operations["call"], 0))
    call_of[first_wait:] = waits
    launched = np.flatnonzero(call_of != NONE)
    threads, times = calls["thread"][call_of[launched]], calls["start"][call_of[launched]]
    del calls, call_of
    operations["call"] = 0
    operations["call"][launched] = times
    _place_waits(operations, first_wait, launched, threads)

    if len(activity.operators):
        operators = nesting.in_order(_take_valid(activity.operators, epoch))
        names = np.append(operators["name"], NONE)
        operations["operator"][launched] = names[nesting.around(operators, threads, times)]

    steps = [at for label, at in activity.labels.items() if label.kind == "step"]
    nested = nesting.Ranges(_take_valid(activity.ranges, epoch), steps, activity.helpers)
    operations["range"][launched] = nested.around(threads, times)
    ranges = np.empty(len(nested.rows), _RANGE)
    for column in "start", "end", "label":
        ranges[column] = nested.rows[column]
    ranges["parent"] = nested.parents()
    return operations, ranges


def _take_valid(table: Table, epoch: int) -> Rows:
    rows = table.take()
    rows["start"] += epoch
    rows["end"] += epoch
    valid = (rows["start"] > 0) & (rows["start"] <= rows["end"]) & (rows["end"] < _LATEST)
    return rows if valid.all() else rows[valid]


def _place_waits(operations: Rows, first_wait: int, launched: Rows, threads: Rows) -> None:
    """A wait is for the process's only device, or else the one that its thread last gave work."""
    devices, times = operations["device"], operations["call"]
    if len(used := set(np.unique(devices[:first_wait]).tolist()) - {NONE}) == 1:
        devices[first_wait:] = used.pop()
        return
    for _, places in groups(threads):
        own = launched[places]
        work, waits = own[own < first_wait], own[own >= first_wait]
        work = work[np.argsort(times[work], kind="stable")]
        latest = np.searchsorted(times[work], times[waits], "right") - 1
        devices[waits] = np.append(devices[work], NONE)[latest]


def _number_devices(activity: Activity, operations: Rows) -> list[Device]:
    """The devices in use. Their places in this list take the place of the file's numbers."""
    column = operations["device"]
    used = np.unique(column[column >= 0])
    column[:] = np.where(column >= 0, np.searchsorted(used, column), NONE)
    return [activity.devices.get(at) or activity.device(at) for at in used.tolist()]


def _spans_per_trace(operations: int, note: Note) -> int:
    setting = settings.MAX_SPANS_PER_TRACE
    if os.environ.get(setting.name, "").strip():
        return setting.read()
    if operations <= MOST_UNBUDGETED:
        return 0
    note(
        f"has {operations:,} operations: totals count them all, but spans are budgeted as in a "
        f"live run; {setting.name}=0 gives each a span"
    )
    return setting.default


def _resource(activity: Activity, profiler: str, instance: UUID) -> bytes:
    resource = Resource()
    for key, value in {
        ResourceAttribute.SERVICE_NAME: activity.program or profiler,
        ResourceAttribute.SERVICE_INSTANCE_ID: str(instance),
        ResourceAttribute.HOST_NAME: activity.host,
        ResourceAttribute.PROCESS_ID: activity.pid,
        Attribute.RANK: activity.rank,
        ResourceAttribute.WORLD_SIZE: activity.world_size,
    }.items():
        if isinstance(value, int):
            resource.attributes.add(key=key, value=AnyValue(int_value=value))
        elif value:
            resource.attributes.add(key=key, value=AnyValue(string_value=value))
    return resource.SerializeToString()
