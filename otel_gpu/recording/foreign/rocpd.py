"""The SQLite database that rocprofv3 writes, in version 3 of ROCm's schema."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from otel_gpu.recording.foreign import database, vocabulary
from otel_gpu.recording.foreign.activity import (
    NONE,
    Activity,
    Kind,
    Row,
    Table,
    add_rows,
    operation,
)
from otel_gpu.recording.reader import Note, RecordingError
from otel_gpu.schema import Direction, Fault, OperationType, Trigger

PROFILER = "rocprofv3"
OUR_TAG = "otel_gpu_operations_left_out"  # In the metadata of what `--rocpd` writes.

# The categories and names of the kernel driver's records, which are kept as regions.
FAULTS, MIGRATIONS = "KFD_PAGE_FAULT", "KFD_PAGE_MIGRATE"
TRIGGER_NAMES = {
    Trigger.PREFETCH: "ROCPROFILER_KFD_PAGE_MIGRATE_PREFETCH",
    Trigger.GPU_PAGE_FAULT: "ROCPROFILER_KFD_PAGE_MIGRATE_PAGEFAULT_GPU",
    Trigger.CPU_PAGE_FAULT: "ROCPROFILER_KFD_PAGE_MIGRATE_PAGEFAULT_CPU",
    Trigger.EVICTION: "ROCPROFILER_KFD_PAGE_MIGRATE_TTM_EVICTION",
}
_TRIGGERS = {name: trigger for trigger, name in TRIGGER_NAMES.items()}
_KERNELS = "rocpd_kernel_dispatch"
# How deep a record's fields stand in its JSON differs between releases.
_NUMBER_FIELD = re.compile(r'"(\w+)"\s*:\s*(-?[0-9]+)')
_RANK_VARIABLES = "RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"


def recognises(path: Path) -> bool:
    return database.has_table(path, _KERNELS)


def is_written_by_us(path: Path) -> bool:
    with database.opened(path) as opened:
        return bool(opened.rows("SELECT 1 FROM rocpd_metadata WHERE tag = ?", [OUR_TAG]).fetchone())


def read(path: Path, note: Note) -> Iterator[Activity]:
    with database.opened(path) as opened:
        if any(table.startswith("rocpd_timestamp") for table in opened.tables):
            raise RecordingError(f"{path} has version 4 of ROCm's schema, and otel-gpu reads 3")
        # Each run's tables end in an id of its own, and a merged database holds several.
        for table in sorted(opened.tables):
            if table.startswith(_KERNELS):
                yield from _Reader(opened, table.removeprefix(_KERNELS)).read()


class _Reader:
    def __init__(self, opened: database.Database, suffix: str) -> None:
        self._database = opened
        self._suffix = suffix
        self._processes: dict[int, Activity] = defaultdict(lambda: Activity(is_amd=True))
        self._texts = dict(self._select("string", "id string"))
        self._gpus = {
            id_: (number or 0, name or "")
            for id_, type_, number, name in self._select(
                "info_agent", "id type type_index product_name"
            )
            if type_ == "GPU"
        }

    def read(self) -> Iterator[Activity]:
        for rows in self._kernels(), self._copies(), self._regions():
            add_rows(rows)
        hosts = dict(self._select("info_node", "id hostname"))
        for id_, node, pid, command, environment in self._select(
            "info_process", "id nid pid command environment"
        ):
            activity = self._processes[id_]
            activity.pid, activity.host = pid, hosts.get(node) or ""
            activity.program = (command or "").partition(" ")[0].rpartition("/")[2]
            activity.rank = _rank_in(environment)
            for agent, (number, name) in self._gpus.items():
                activity.devices[agent] = activity.device(number, name)
        return (self._processes.pop(key) for key in sorted(self._processes))

    def _select(self, table: str, columns: str) -> Iterator[Any]:
        return self._database.select(f"rocpd_{table}{self._suffix}", columns)

    def _with_events(self, table: str, columns: str) -> Iterator[Any]:
        """The process, start and end, and the event's stack id, which is the correlation id."""
        own, events = (database.quoted(f"rocpd_{each}{self._suffix}") for each in (table, "event"))
        return self._database.rows(
            f'SELECT T.pid, T.start, T."end", E.stack_id, {columns} '
            f"FROM {own} T LEFT JOIN {events} E ON E.id = T.event_id"
        )

    def _kernels(self) -> Iterator[tuple[Table, Row]]:
        symbols = {
            id_: ((symbol or shown or "").removesuffix(".kd"), (vector or 0) + (accumulation or 0))
            for id_, symbol, shown, vector, accumulation in self._select(
                "info_kernel_symbol", "id kernel_name display_name arch_vgpr_count accum_vgpr_count"
            )
        }
        sizes = ", ".join(f"{size}_size_{axis}" for size in ("grid", "workgroup") for axis in "xyz")
        columns = (
            f"agent_id, stream_id, kernel_id, group_segment_size, private_segment_size, {sizes}"
        )
        for row in self._with_events("kernel_dispatch", columns):
            process, start, end, call, agent, stream, symbol, shared, local = row[:9]
            name, registers = symbols.get(symbol, ("", 0))
            grid, block = vocabulary.in_blocks(row[9:12], row[12:]), row[12:]
            activity = self._processes[process]
            kind = Kind(OperationType.KERNEL, name, grid, block, registers, shared or 0, local)
            number = activity.kinds[kind]
            yield (
                activity.operations,
                operation(start, end, number, agent, call=call, stream=stream),
            )

    def _copies(self) -> Iterator[tuple[Table, Row]]:
        for process, start, end, call, source, target, stream, size in self._with_events(
            "memory_copy", "src_agent_id, dst_agent_id, stream_id, size"
        ):
            activity = self._processes[process]
            direction, device = self._way(source, target)
            kind = activity.kinds[vocabulary.copy(direction)]
            row = operation(start, end, kind, device, call=call, stream=stream, size=size)
            yield activity.operations, row

    def _way(self, source: int | None, target: int | None) -> tuple[str, int]:
        """The direction, and the GPU that it leaves, or else the one that it reaches."""
        if source is not None and source in self._gpus:
            if target not in self._gpus:
                return Direction.DEVICE_TO_HOST, source
            return (
                Direction.DEVICE_TO_DEVICE if source == target else Direction.PEER_TO_PEER,
                source,
            )
        if target is not None and target in self._gpus:
            return Direction.HOST_TO_DEVICE, target
        return Direction.HOST_TO_HOST, NONE

    def _regions(self) -> Iterator[tuple[Table, Row]]:
        for process, start, end, id_, tid, name_id, category_id, details in self._with_events(
            "region", "T.tid, T.name_id, E.category_id, E.extdata"
        ):
            activity = self._processes[process]
            name, category = self._texts.get(name_id, ""), self._texts.get(category_id, "").upper()
            if category in (FAULTS, MIGRATIONS):
                fields = {key: int(value) for key, value in _NUMBER_FIELD.findall(details)}
                kind, device = self._paging(category, name, fields)
                size = fields.get("end_address", 0) - fields.get("start_address", 0)
                number, count = activity.kinds[kind], fields.get("count", 1)
                row = operation(start, end, number, device, size=size, number=count)
                yield activity.operations, row
            elif "MARKER" in category:
                label = vocabulary.label_of(_fields_of(details).get("message", name))
                yield activity.ranges, (start, end, activity.threads[tid], activity.labels[label])
            elif "KFD" not in category:
                wait = vocabulary.kind_of_call(activity, name)
                yield activity.calls, (start, end, id_ or NONE, activity.threads[tid], wait)

    def _paging(self, category: str, name: str, fields: dict[str, int]) -> tuple[Kind, int]:
        if category == FAULTS:
            if (agent := fields.get("agent_id", NONE)) in self._gpus:
                return Kind(OperationType.PAGE_FAULT), agent
            return Kind(OperationType.PAGE_FAULT, fault=Fault.CPU), NONE
        direction, device = self._way(fields.get("src_agent_id"), fields.get("dst_agent_id"))
        if direction == Direction.PEER_TO_PEER:  # As a live trace has it.
            direction = Direction.DEVICE_TO_DEVICE
        trigger = _TRIGGERS.get(name, Trigger.UNKNOWN)
        return Kind(OperationType.MIGRATION, direction=direction, trigger=trigger), device


def _fields_of(text: str | None) -> dict[str, str]:
    """Nothing of a column that is not a JSON object, since we can do without any of them."""
    try:
        return {key: str(value) for key, value in json.loads(text or "{}").items()}
    except (ValueError, AttributeError):
        return {}


def _rank_in(environment: str | None) -> int | None:
    variables = _fields_of(environment)
    ranks = (variables.get(name, "") for name in _RANK_VARIABLES)
    return next((int(rank) for rank in ranks if rank.isdecimal() and len(rank) < 10), None)
