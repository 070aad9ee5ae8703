"""A recording as a rocpd database, for ROCm's tools. docs/other-profilers.md lists its rows."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np

from otel_gpu.recording.foreign.rocpd import FAULTS, MIGRATIONS, OUR_TAG, TRIGGER_NAMES
from otel_gpu.recording.loader import Recording
from otel_gpu.recording.reader import RecordingError
from otel_gpu.recording.spans import Rows, find
from otel_gpu.report import lanes
from otel_gpu.report.rereading import whole_spans
from otel_gpu.report.rocpd_tables import Tables
from otel_gpu.schema import Attribute, Direction, Fault, Metric, OperationType
from otel_gpu.sdk.objects import attributes

_DISPATCHES = OperationType.KERNEL, OperationType.COLLECTIVE, OperationType.GRAPH
# Their places among the kinds of record that rocprofv3 keeps in an event's JSON.
_RECORD_INDEXES = {MIGRATIONS: 6, FAULTS: 7}
_PAGING_VIEW = """
CREATE VIEW {view} AS
SELECT P.pid, R.start, R."end", N.string AS name, {columns}
FROM rocpd_region R
JOIN rocpd_event E ON E.id = R.event_id
JOIN rocpd_string C ON C.id = E.category_id AND C.string = '{category}'
JOIN rocpd_string N ON N.id = R.name_id
JOIN rocpd_info_process P ON P.id = R.pid
"""
_PAGING_COLUMNS = {
    ("page_faults", FAULTS): {"agent_id": "agent_id", "count": "count"},
    ("page_migrations", MIGRATIONS): {
        "src_agent_id": "src_agent_id",
        "dst_agent_id": "dst_agent_id",
        "count": "count",
        "size": "end_address",
    },
}


class _Operation(NamedTuple):
    name: str
    start: int
    end: int
    attributes: dict[str, Any]
    track: int  # Of the span that launched it.
    launcher: str


def write(recording: Recording, path: Path) -> None:
    """Replaces the file only once the new one is whole."""
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".rocpd-") as folder:
            unfinished = Path(folder, "results.db")
            with closing(sqlite3.connect(unfinished)) as connection, connection:
                _fill(connection, recording)
            unfinished.replace(path)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", error)
        raise RecordingError(f"{path} cannot be written: {cause}") from None


def _fill(connection: sqlite3.Connection, recording: Recording) -> None:
    identity = [(process.resource, process.start) for process in recording.processes]
    tables = Tables(connection, UUID(bytes=hashlib.sha256(repr(identity).encode()).digest()[:16]))
    for (view, category), fields in _PAGING_COLUMNS.items():
        columns = ", ".join(
            f"json_extract(E.extdata, '$.kfd.record.data.{field}') AS {name}"
            for name, field in fields.items()
        )
        connection.execute(_PAGING_VIEW.format(view=view, category=category, columns=columns))

    spans = recording.spans
    writers = [_ProcessWriter(tables, recording, at) for at in range(len(recording.processes))]
    tracks = np.zeros(len(spans.application) + 1, np.int32)  # The last stands for no span.
    for lane in lanes.lay_out(recording):
        if lane.kind == "application":
            tracks[lane.places] = lane.tracks
    for row, track in zip(spans.application, tracks.tolist(), strict=False):
        name = spans.texts[row["name"]]
        writers[row["process"]].add_range(name, int(row["start"]), int(row["end"]), track)
    for process, operation in _operations(recording, tracks):
        writers[process].add_operation(operation)

    written, counted = sum(writer.written for writer in writers), _count_operations(recording)
    tables.add("metadata", tag=OUR_TAG, value=max(counted - written, 0))
    if counted > written:
        recording.notes.append(
            f"the rocpd database has {written:,} of {counted:,} operations: those that have a "
            "span of their own"
        )


def _count_operations(recording: Recording) -> int:
    """Of the kinds that the database has rows for."""
    count = 0
    for process in recording.processes:
        by_type = process.by(Metric.OPERATION_DURATION, Attribute.OPERATION_TYPE)
        count += sum(by_type[type_,].count for type_ in (*_DISPATCHES, OperationType.MEMCPY))
        count += process.amount(Metric.MIGRATION_SIZE).count
        count += round(process.amount(Metric.PAGE_FAULTS).total)
    return count


def _operations(recording: Recording, tracks: Rows) -> Iterator[tuple[int, _Operation]]:
    """Each with its process. The arrays lack some of their attributes, so they are read again."""
    spans = recording.spans
    parents = np.append(spans.work["parent"], 0)[find(spans.work["id"], spans.operations["parent"])]
    launchers = find(spans.application["id"], parents)
    launcher_at = dict(zip(spans.operations["at"].tolist(), launchers.tolist(), strict=True))
    for process, at, _, span in whole_spans(recording, "the database"):
        if (launcher := launcher_at.get(at)) is None:
            continue
        around = spans.texts[spans.application["name"][launcher]] if launcher >= 0 else ""
        times = span.start_time_unix_nano, span.end_time_unix_nano
        found = attributes(span.attributes)
        yield process, _Operation(span.name, *times, found, int(tracks[launcher]), around)


class _ProcessWriter:
    def __init__(self, tables: Tables, recording: Recording, at: int) -> None:
        self.written = 0
        self._tables = tables
        process = recording.processes[at]
        self._pid = process.pid or 0
        host_hash = int.from_bytes(hashlib.sha256(process.host.encode()).digest()[:7])
        node = tables.find_or_add(
            "info_node", hash=host_hash, machine_id=f"{host_hash:014x}", hostname=process.host
        )
        start, end = min(process.start, process.end), process.end
        id_ = tables.add(
            "info_process",
            nid=node,
            ppid=0,
            pid=self._pid,
            init=start,
            fini=end,
            start=start,
            end=end,
            command=process.service,
            environment=json.dumps({} if process.rank is None else {"RANK": str(process.rank)}),
        )
        self._own = {"nid": node, "pid": id_}
        self._agents: dict[str, int] = {}
        self._host = self._add_agent("", "CPU", "CPU", 0)

    def add_range(self, name: str, start: int, end: int, track: int) -> None:
        event = self._event("MARKER_CORE_RANGE_API", {"message": name})
        self._add_region(name, start, end, track, event)

    def add_operation(self, operation: _Operation) -> None:
        found = operation.attributes
        type_ = found[Attribute.OPERATION_TYPE]
        if type_ in _DISPATCHES and not found.get(Attribute.COLLECTIVE_HOST_TIMED):
            self._add_dispatch(operation)
        elif type_ == OperationType.COLLECTIVE:
            self.add_range(operation.name, operation.start, operation.end, operation.track)
        elif type_ == OperationType.MEMCPY:
            self._add_copy(operation)
        elif type_ == OperationType.MIGRATION:
            trigger = found.get(Attribute.MIGRATION_TRIGGER, "")
            name = TRIGGER_NAMES.get(trigger, "ROCPROFILER_KFD_PAGE_MIGRATE_NONE")
            size = found.get(Attribute.TRANSFER_SIZE, 0)
            fields = {"start_address": 0, "end_address": size, **self._ends(found)}
            self._add_paging(operation, MIGRATIONS, name, size, fields)
        elif found.get(Attribute.FAULT_SIDE) in (Fault.GPU, Fault.CPU):
            fields = {"agent_id": self._agent(found), "address": 0}
            self._add_paging(operation, FAULTS, "ROCPROFILER_KFD_PAGE_FAULT_NONE", 0, fields)
        else:
            return
        self.written += found.get(Attribute.OPERATION_COUNT, 1)

    def _add_dispatch(self, operation: _Operation) -> None:
        tables, found = self._tables, operation.attributes
        name = found.get(Attribute.KERNEL_NAME, operation.name)
        code = tables.find_or_add("info_code_object", **self._own, agent_id=self._agent(found))
        symbol = tables.find_or_add(
            "info_kernel_symbol",
            **self._own,
            code_object_id=code,
            kernel_name=name,
            display_name=name,
            arch_vgpr_count=found.get(Attribute.KERNEL_REGISTERS),
        )
        sizes: dict[str, int] = {}
        grid, block = (
            found.get(key, (0, 0, 0)) for key in (Attribute.KERNEL_GRID, Attribute.KERNEL_BLOCK)
        )
        for axis, blocks, threads in zip("xyz", grid, block, strict=False):
            sizes |= {f"workgroup_size_{axis}": threads, f"grid_size_{axis}": blocks * threads}
        tables.add(
            "kernel_dispatch",
            **self._on_stream(operation, "KERNEL_DISPATCH"),
            **sizes,
            agent_id=self._agent(found),
            kernel_id=symbol,
            dispatch_id=tables.next_id("kernel_dispatch"),
            private_segment_size=found.get(Attribute.KERNEL_LOCAL_MEMORY),
            group_segment_size=found.get(Attribute.KERNEL_SHARED_MEMORY),
        )

    def _add_copy(self, operation: _Operation) -> None:
        found = operation.attributes
        direction = found.get(Attribute.TRANSFER_DIRECTION, Direction.UNKNOWN)
        name = {Direction.PEER_TO_PEER: Direction.DEVICE_TO_DEVICE, Direction.UNKNOWN: "none"}
        self._tables.add(
            "memory_copy",
            **self._on_stream(operation, "MEMORY_COPY"),
            **self._ends(found),
            name_id=self._tables.text(f"MEMORY_COPY_{name.get(direction, direction).upper()}"),
            size=found.get(Attribute.TRANSFER_SIZE, 0),
        )

    def _add_paging(
        self, operation: _Operation, category: str, name: str, value: int, fields: dict[str, int]
    ) -> None:
        """As rocprofv3 does: a region, whose event has the record and the value of a counter."""
        fields["count"] = operation.attributes.get(Attribute.OPERATION_COUNT, 1)
        record = {"index": _RECORD_INDEXES[category], "data": fields}
        event = self._event(category, {"kfd": {"record": record}})
        self._add_region(name, operation.start, operation.end, 0, event)
        counter = self._tables.find_or_add(
            "info_pmc", **self._own, name=category, symbol=category, value_type="ABS", block="KFD"
        )
        self._tables.add("pmc_event", event_id=event, pmc_id=counter, value=value)

    def _add_region(self, name: str, start: int, end: int, track: int, event: int) -> None:
        timed = self._timed(start, end, track)
        self._tables.add("region", **timed, name_id=self._tables.text(name), event_id=event)

    def _on_stream(self, operation: _Operation, category: str) -> dict[str, int]:
        """The columns that dispatches and copies share."""
        found, tables = operation.attributes, self._tables
        place = f"{found.get(Attribute.STREAM_ID, 0)} of GPU {found.get(Attribute.DEVICE_INDEX, 0)}"
        return {
            **self._timed(operation.start, operation.end, operation.track),
            "queue_id": tables.find_or_add("info_queue", **self._own, name=f"Queue {place}"),
            "stream_id": tables.find_or_add("info_stream", **self._own, name=f"Stream {place}"),
            "region_name_id": tables.text(operation.launcher),
            "event_id": self._event(category, {}),
        }

    def _timed(self, start: int, end: int, track: int) -> dict[str, int]:
        """A span has no thread, so those that overlap without nesting are given one each."""
        thread = self._tables.find_or_add("info_thread", **self._own, tid=self._pid + track)
        return {**self._own, "tid": thread, "start": start, "end": end}

    def _event(self, category: str, details: dict[str, Any]) -> int:
        return self._tables.add(
            "event",
            category_id=self._tables.text(category),
            stack_id=self._tables.next_id("event"),
            parent_stack_id=0,
            correlation_id=0,
            extdata=json.dumps(details),
        )

    def _ends(self, found: dict[str, Any]) -> dict[str, int]:
        """A recording names one GPU, also of a transfer between two."""
        way = found.get(Attribute.TRANSFER_DIRECTION)
        from_host = way in (Direction.HOST_TO_DEVICE, Direction.HOST_TO_HOST)
        to_host = way in (Direction.DEVICE_TO_HOST, Direction.HOST_TO_HOST)
        return {
            "src_agent_id": self._host if from_host else self._agent(found),
            "dst_agent_id": self._host if to_host else self._agent(found),
        }

    def _agent(self, found: dict[str, Any]) -> int:
        if (device := found.get(Attribute.DEVICE_ID, "")) not in self._agents:
            name, number = (
                found.get(Attribute.DEVICE_NAME, ""),
                found.get(Attribute.DEVICE_INDEX, 0),
            )
            self._add_agent(device, "GPU", name, number)
        return self._agents[device]

    def _add_agent(self, device: str, type_: str, name: str, number: int) -> int:
        index = self._tables.next_id("info_agent")
        self._agents[device] = self._tables.add(
            "info_agent",
            **self._own,
            type=type_,
            absolute_index=index,
            logical_index=index,
            type_index=number,
            name=name,
            product_name=name,
            user_name=name,
        )
        return self._agents[device]
