"""The JSON that torch.profiler writes, with Kineto. One file is one process."""

import gzip
import re
import sys
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path

import msgspec
import numpy as np

from otel_gpu.recording.foreign import torch_collectives, vocabulary
from otel_gpu.recording.foreign.activity import (
    NO_SIZE,
    NONE,
    Activity,
    Kind,
    Operator,
    Row,
    Size,
    operation,
)
from otel_gpu.recording.foreign.json_stream import EventStream, read_block
from otel_gpu.recording.foreign.kineto_events import Event, Header
from otel_gpu.recording.reader import Note

PROFILER = "torch.profiler"
_GZIP = b"\x1f\x8b"
_SNIFFED_BYTES = 1 << 18
_NAMED_EVENTS = re.compile(rb'\s*\{.*?"(?:traceEvents|deviceProperties)"', re.DOTALL)
_BARE_EVENTS = re.compile(rb'\s*\[\s*\{.*?"ph"', re.DOTALL)
# Other programs write Chrome traces too, otel-gpu among them. These are Kineto's own.
_MARKS = re.compile(
    rb'"(?:schemaVersion|deviceProperties|distributedInfo|External id|correlation)"\s*:'
)
# By `cat`. The capitalised ones are from before PyTorch 1.13.
_KERNELS, _COPIES, _FILLS = ("kernel", "Kernel"), ("gpu_memcpy", "Memcpy"), ("gpu_memset", "Memset")
_CALLS = "cuda_runtime", "cuda_driver", "xpu_runtime", "xpu_driver", "Runtime"
_OPERATORS = "cpu_op", "Operator"


def _open(path: Path) -> BufferedIOBase:
    with path.open("rb") as file:
        is_gzip = file.read(len(_GZIP)) == _GZIP
    return gzip.open(path) if is_gzip else path.open("rb")


def recognises(path: Path) -> bool:
    with _open(path) as file:
        start = read_block(file, _SNIFFED_BYTES).removeprefix(BOM_UTF8)
    is_trace = _NAMED_EVENTS.match(start) or _BARE_EVENTS.match(start)
    return bool(is_trace and _MARKS.search(start))


def read(path: Path, note: Note) -> Iterator[Activity]:
    reader = _Reader()
    with _open(path) as file:
        stream = EventStream(file, Event)
        for events in stream:
            reader.add(events)
    if stream.is_cut_off:
        note(f"is cut off; its first {reader.count:,} events are whole, and were read")
    activity = reader.finish(msgspec.json.decode(stream.rest, type=Header, strict=False))
    activity.is_cut_off = stream.is_cut_off
    yield activity


def _timed(events: list[Event]) -> Iterator[tuple[Event, int, int]]:
    """With their start and end. A double cannot hold microseconds since 1970 and a fraction."""
    if not events:
        return iter(())
    texts = b",".join([event.ts for event in events]).replace(b'"', b"").split(b",")
    try:
        starts = np.array(texts, bytes).astype(np.longdouble)
    except ValueError:
        raise ValueError("an event's time is not a number") from None
    durations = np.array([event.dur for event in events])
    with np.errstate(invalid="ignore"):  # What does not fit comes out negative, and so invalid.
        first, length = (np.rint(each * 1000).astype(np.int64) for each in (starts, durations))
    return zip(events, first.tolist(), (first + length).tolist(), strict=True)


class _Reader:
    def __init__(self) -> None:
        self.count = 0
        self._activity = Activity()
        self._kernels: dict[tuple[object, ...], int] = {}  # Quicker to make than a Kind.
        self._operators: dict[str, int] = {}
        self._programs: dict[object, str] = {}
        self._collectives = torch_collectives.Collectives(self._activity)

    def add(self, events: list[Event]) -> None:
        self.count += len(events)
        by_category: dict[str | None, list[Event]] = defaultdict(list)
        for event in events:
            if event.ph == "X":
                by_category[event.cat].append(event)
            elif event.ph == "M" and event.name == "process_name":
                self._programs[event.pid] = str(event.args.name)

        def of(*categories: str) -> Iterator[tuple[Event, int, int]]:
            return _timed([event for each in categories for event in by_category[each]])

        activity = self._activity
        activity.operations.extend(self._operations(of(*_KERNELS, *_COPIES, *_FILLS)))
        activity.calls.extend(self._calls(of(*_CALLS)))
        activity.operators.extend(self._operator_rows(of(*_OPERATORS)))
        activity.ranges.extend(self._range(*each) for each in of("user_annotation"))

    def finish(self, header: Header) -> Activity:
        activity = self._activity
        activity.epoch = header.base_time
        activity.host = header.host_name
        activity.program = self._programs.get(activity.pid, "")
        activity.rank, activity.world_size = header.job.rank, header.job.world_size
        activity.is_amd |= any(device.warp_size == 64 for device in header.devices)
        for device in header.devices:
            activity.devices[device.id] = activity.device(device.id, device.name)
        self._collectives.finish()
        return activity

    def _operations(self, timed: Iterator[tuple[Event, int, int]]) -> Iterator[Row]:
        kinds = self._activity.kinds
        for event, start, end in timed:
            args = event.args
            size, number = args.bytes, NONE
            if end == 0:  # CUPTI leaves both times zero where it could not take them.
                self._activity.invalid_times += 1
                continue
            if event.cat in _COPIES:
                kind = kinds[vocabulary.copy(vocabulary.direction_in(event.name), event.name)]
            elif event.cat in _FILLS:
                kind = kinds[vocabulary.FILL]
            elif args.collective:
                kind, size = self._collectives.describe(self._kernel(event), args)
                number = NONE if args.sequence is None else args.sequence
            else:
                key = event.name, args.grid, args.block, args.registers, args.shared_memory
                if (kind := self._kernels.get(key, NONE)) == NONE:
                    kind = self._kernels[key] = kinds[self._kernel(event)]
            device = event.pid if args.device is None else args.device
            yield operation(
                start,
                end,
                kind,
                device if isinstance(device, int) else 0,
                call=args.correlation,
                stream=args.stream if isinstance(args.stream, int) else None,
                size=size,
                number=number,
            )

    def _kernel(self, event: Event) -> Kind:
        args = event.args
        return Kind(
            name=sys.intern(event.name),
            grid=_size(args.grid),
            block=_size(args.block),
            registers=args.registers,
            shared_memory=args.shared_memory,
        )

    def _calls(self, timed: Iterator[tuple[Event, int, int]]) -> Iterator[Row]:
        activity = self._activity
        for event, start, end in timed:
            if activity.pid is None and isinstance(event.pid, int):
                activity.pid = event.pid
                activity.is_amd = event.name.startswith("hip")
            kind = vocabulary.kind_of_call(activity, event.name)
            yield start, end, event.args.correlation or NONE, activity.threads[event.tid], kind

    def _operator_rows(self, timed: Iterator[tuple[Event, int, int]]) -> Iterator[Row]:
        activity = self._activity
        for event, start, end in timed:
            name, thread = event.name, activity.threads[event.tid]
            if name.startswith(vocabulary.AUTOGRAD):
                activity.helpers.add(thread)
            if (number := self._operators.get(name)) is None:
                if vocabulary.label_of(name).kind != "range":  # Old releases have them here.
                    activity.ranges.extend([self._range(event, start, end)])
                    continue
                operator = Operator(name.removeprefix(vocabulary.AUTOGRAD))
                number = self._operators[name] = activity.operator_names[operator]
            yield start, end, thread, number

    def _range(self, event: Event, start: int, end: int) -> Row:
        label = self._activity.labels[vocabulary.label_of(event.name)]
        return start, end, self._activity.threads[event.tid], label


def _size(given: object) -> Size:
    return given if isinstance(given, tuple) and len(given) == len(NO_SIZE) else NO_SIZE
