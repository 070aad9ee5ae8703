"""What `nsys export --type sqlite` writes. One file holds every process that was traced."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from otel_gpu.recording.foreign import database, vocabulary
from otel_gpu.recording.foreign.activity import (
    NONE,
    Activity,
    Kind,
    Operator,
    Row,
    Table,
    add_rows,
    operation,
)
from otel_gpu.recording.reader import Note
from otel_gpu.schema import Direction, Fault, OperationType, Trigger

PROFILER = "nsys"
REPORT_MAGIC = b"NVIDIA Tegra Profiler Report"

_ID_BITS = 24  # A global id is made of a machine's, a process's and a thread's.
_OF_GPU = "globalPid start end deviceId streamId correlationId"
# By the ids of the export's tables ENUM_CUDA_MEMCPY_OPER, _MEM_KIND and _UNIF_MEM_MIGRATION.
_COPIES = [
    "?",
    "HtoD",
    "DtoH",
    "HtoA",
    "AtoH",
    "AtoA",
    "AtoD",
    "DtoA",
    "DtoD",
    "HtoH",
    "PtoP",
    "HtoD",
    "DtoH",
    "DtoD",
]
_DIRECTIONS = dict(enumerate(map(vocabulary.direction_in, _COPIES)))
_MIGRATIONS = 11, 12, 13
_MEMORIES = {0: "pageable", 1: "pinned"}
_TRIGGERS = {
    1: Trigger.PREFETCH,
    2: Trigger.GPU_PAGE_FAULT,
    3: Trigger.SPECULATION,
    4: Trigger.EVICTION,
    5: Trigger.ACCESS_COUNTERS,
}
# By ENUM_NSYS_EVENT_TYPE.
_NVTX_RANGES, _NVTX_DOMAIN = (59, 60), 75
# These put a range around every call, unasked, and a live trace leaves them out too.
_UNASKED_DOMAINS = "NCCL", "CCCL", "cuFile", "NVSHMEM"
# torch.autograd.profiler.emit_nvtx() makes a range of each operator, with a number of its own.
_TORCH_DETAILS = re.compile(r", (?:seq|op_id|sizes|stashed seq) = .*", re.DOTALL)
_TORCH_OPERATOR = re.compile(r"[a-z0-9_]+::.*|\w+Backward[0-9]*")
_XLA_FIELD = re.compile(r"[#,](hlo_op|hlo_module|name)=([^,#]*)")


def recognises(path: Path) -> bool:
    return database.has_table(path, "StringIds")


def read(path: Path, note: Note) -> Iterator[Activity]:
    with database.opened(path) as opened:
        yield from _Reader(opened).read()


def _process_of(global_id: int | None) -> int:
    return (global_id or 0) >> _ID_BITS


class _Reader:
    def __init__(self, opened: database.Database) -> None:
        self._database = opened
        self._select = opened.select
        self._processes: dict[int, Activity] = defaultdict(Activity)
        # The table also holds whole logs and every frame of a backtrace, so it is not read whole.
        self._text = lru_cache(1 << 16)(self._look_up)

    def read(self) -> Iterator[Activity]:
        for rows in self._kernels(), self._copies(), self._others(), self._calls(), self._ranges():
            add_rows(rows)
        self._describe_processes()
        return (self._processes.pop(key) for key in sorted(self._processes))

    def _look_up(self, id_: int | None) -> str:
        found = self._database.rows("SELECT value FROM StringIds WHERE id = ?", [id_]).fetchone()
        return str(found[0]) if found else ""

    def _of(self, global_id: int | None) -> Activity:
        return self._processes[_process_of(global_id)]

    def _on_gpu(self, common: Sequence[Any], kind: Kind, size: int = 0) -> tuple[Table, Row]:
        """`common` has the columns of `_OF_GPU`."""
        process, start, end, device, stream, call = common
        activity = self._of(process)
        number = activity.kinds[kind]
        return activity.operations, operation(
            start, end, number, device, call=call, stream=stream, size=size
        )

    def _kernels(self) -> Iterator[tuple[Table, Row]]:
        shape = "gridX gridY gridZ blockX blockY blockZ registersPerThread"
        memory = "staticSharedMemory dynamicSharedMemory localMemoryPerThread?"
        columns = f"{_OF_GPU} mangledName? demangledName {shape} {memory}"
        for row in self._select("CUPTI_ACTIVITY_KIND_KERNEL", columns):
            # From the symbol, a kernel gets the very name that it has in a live trace.
            name = self._text(row[6]) or self._text(row[7])
            registers, static, dynamic, local = row[14:]
            kind = Kind(
                OperationType.KERNEL,
                name,
                row[8:11],
                row[11:14],
                registers,
                static + dynamic,
                local,
            )
            yield self._on_gpu(row[:6], kind)

    def _copies(self) -> Iterator[tuple[Table, Row]]:
        columns = f"{_OF_GPU} bytes copyKind srcKind? dstKind? migrationCause?"
        for *common, size, copy, source, target, cause in self._select(
            "CUPTI_ACTIVITY_KIND_MEMCPY", columns
        ):
            direction = _DIRECTIONS.get(copy, Direction.UNKNOWN)
            if copy in _MIGRATIONS:
                trigger = _TRIGGERS.get(cause, Trigger.UNKNOWN)
                if trigger == Trigger.GPU_PAGE_FAULT and direction == Direction.DEVICE_TO_HOST:
                    trigger = Trigger.CPU_PAGE_FAULT
                kind = Kind(OperationType.MIGRATION, direction=direction, trigger=trigger)
                common[4:] = None, None
            else:
                memories = _MEMORIES.get(source, "") + _MEMORIES.get(target, "")
                kind = vocabulary.copy(direction, memories)
            yield self._on_gpu(common, kind, size)

    def _others(self) -> Iterator[tuple[Table, Row]]:
        for *common, size in self._select("CUPTI_ACTIVITY_KIND_MEMSET", f"{_OF_GPU} bytes"):
            yield self._on_gpu(common, vocabulary.FILL, size)
        # Without --cuda-graph-trace=node, a graph's replay is one record.
        for common in self._select("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", _OF_GPU):
            yield self._on_gpu(common, Kind(OperationType.GRAPH, "graph"))
        for process, start, end, device, count in self._select(
            "CUDA_UM_GPU_PAGE_FAULT_EVENTS", "globalPid start end deviceId numberOfPageFaults"
        ):
            activity = self._of(process)
            kind = activity.kinds[Kind(OperationType.PAGE_FAULT)]
            yield activity.operations, operation(start, end, kind, device, number=count)
        for process, time in self._select("CUDA_UM_CPU_PAGE_FAULT_EVENTS", "globalPid start"):
            activity = self._of(process)
            kind = activity.kinds[Kind(OperationType.PAGE_FAULT, fault=Fault.CPU)]
            yield activity.operations, operation(time, time, kind, NONE)

    def _calls(self) -> Iterator[tuple[Table, Row]]:
        for thread, start, end, id_, name in self._select(
            "CUPTI_ACTIVITY_KIND_RUNTIME", "globalTid start end correlationId nameId"
        ):
            activity = self._of(thread)
            kind = vocabulary.kind_of_call(activity, self._text(name))
            yield activity.calls, (start, end, id_ or NONE, activity.threads[thread], kind)

    def _ranges(self) -> Iterator[tuple[Table, Row]]:
        columns = "eventType globalTid domainId? start end text textId?"
        unasked = {
            (_process_of(thread), domain)
            for type_, thread, domain, _, _, text, id_ in self._select("NVTX_EVENTS", columns)
            if type_ == _NVTX_DOMAIN and (text or self._text(id_)) in _UNASKED_DOMAINS
        }
        for type_, thread, domain, start, end, text, id_ in self._select("NVTX_EVENTS", columns):
            if type_ not in _NVTX_RANGES or end is None or (_process_of(thread), domain) in unasked:
                continue
            activity = self._of(thread)
            name = str(text or self._text(id_))
            row = start, end, activity.threads[thread]
            if name.startswith(vocabulary.AUTOGRAD):
                activity.helpers.add(activity.threads[thread])
            name, operator = _meaning_of(name)
            if operator:
                yield activity.operators, (*row, activity.operator_names[operator])
            else:
                yield activity.ranges, (*row, activity.labels[vocabulary.label_of(name)])

    def _describe_processes(self) -> None:
        select = self._select
        (epoch,) = next(select("TARGET_INFO_SESSION_START_TIME", "utcEpochNs"), (0,))
        host = dict(select("TARGET_INFO_SYSTEM_ENV", "name value")).get("Hostname", "")
        programs = {_process_of(id_): name for id_, name in select("PROCESSES", "globalPid name")}
        for key, activity in self._processes.items():
            activity.epoch, activity.host = epoch, host
            activity.pid, activity.program = key % (1 << _ID_BITS), programs.get(key) or ""
        for thread, name in select("ThreadNames", "globalTid nameId"):
            if self._text(name).startswith("pt_autograd"):
                self._of(thread).helpers.add(self._of(thread).threads[thread])
        for thread, rank in select("MPI_RANKS", "globalTid rank"):
            self._of(thread).rank = rank
        for activity in self._processes.values():
            self._name_devices(activity)

    def _name_devices(self, activity: Activity) -> None:
        """A record has the number by which its process knows a GPU."""
        gpus = {row[0]: row[1:] for row in self._select("TARGET_INFO_GPU", "id name uuid?")}
        numbers = {
            number: gpu
            for pid, number, gpu in self._select("TARGET_INFO_CUDA_DEVICE", "pid? cudaId? gpuId?")
            if pid == activity.pid and gpu in gpus
        }
        for number, gpu in numbers.items():
            name, uuid = gpus[gpu]
            id_ = f"GPU-{str(uuid).removeprefix('GPU-')}" if uuid else ""
            activity.devices[number] = activity.device(number, name or "", id_)
        if not numbers and len(names := {name for name, _ in gpus.values()}) == 1:
            (name,) = names  # Whichever it used, that is its model.
            activity.devices = {at: activity.device(at, name or "") for at in range(len(gpus))}


def _meaning_of(text: str) -> tuple[str, Operator | None]:
    """A range's name, and the operator if a framework made it for one."""
    if text.startswith(("Thunk:", "XlaModule:")):
        fields = dict(_XLA_FIELD.findall(text))
        if "hlo_op" in fields:
            return text, Operator(fields["hlo_op"], fields.get("name", ""))
        return fields.get("hlo_module", text), None
    name, is_of_torch = _TORCH_DETAILS.subn("", text)
    if is_of_torch and _TORCH_OPERATOR.fullmatch(name):
        return name, Operator(name.removeprefix(vocabulary.AUTOGRAD))
    return name, None
