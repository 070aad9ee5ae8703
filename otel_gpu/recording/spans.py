"""A recording's spans as three arrays, at about a hundred bytes each."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from otel_gpu import _native
from otel_gpu.recording.parts import Part
from otel_gpu.recording.points import LARGEST
from otel_gpu.recording.reader import Message, ProcessFiles, damaged
from otel_gpu.schema import SCOPE_NAME, Attribute, SpanName

Rows = NDArray[Any]

WORK_TOTALS = {
    "operations": Attribute.OPERATION_COUNT,
    "time": Attribute.OPERATION_TIME,
    "busy": Attribute.BUSY_TIME,
    "waits": Attribute.SYNC_TIME,
    "size": Attribute.TRANSFER_SIZE,
}
STEP_PARTS = {
    "compute": Attribute.STEP_COMPUTE_TIME,
    "communication": Attribute.STEP_COMMUNICATION_TIME,
    "copy": Attribute.STEP_COPY_TIME,
    "idle": Attribute.STEP_IDLE_TIME,
}
_NUMBERS = {
    **WORK_TOTALS,
    **STEP_PARTS,
    "index": Attribute.DEVICE_INDEX,
    "attributed": Attribute.ATTRIBUTED,
    "stream": Attribute.STREAM_ID,
    "queued": Attribute.QUEUE_TIME,
    "blocks": Attribute.KERNEL_GRID,
    "occupancy": Attribute.KERNEL_OCCUPANCY,
    "exposed": Attribute.EXPOSED_TIME,
    "memory": Attribute.MEMORY_SIZE,
    "number": Attribute.STEP_NUMBER,
}
_TEXTS = {
    "device": Attribute.DEVICE_ID,
    "model": Attribute.DEVICE_NAME,
    "type": Attribute.OPERATION_TYPE,
    "trigger": Attribute.MIGRATION_TRIGGER,
    "limit": Attribute.KERNEL_OCCUPANCY_LIMIT,
}
_BATCH_BYTES = 4 << 20


def layout_as_read(numbers: Iterable[str], texts: Iterable[str]) -> np.dtype[np.void]:
    """As cpp/python/span_reader.cpp writes rows. A missing number is NaN, and a text zero."""
    fixed = "id", "parent", "start", "end", "name", "scope", "link", "kind", "failed", "error"
    kinds = (fixed, "i8"), (numbers, "f8"), (texts, "i8")
    return np.dtype([(name, kind) for names, kind in kinds for name in names])


def _layout(**names: str) -> np.dtype[np.void]:
    """`at` is a span's place among all that were read, and `process` its process's."""
    fields = [(name, kind) for kind, each in names.items() for name in each.split()]
    return np.dtype([*fields, ("start", "i8"), ("end", "i8"), ("at", "u4"), ("process", "i4")])


_READ = layout_as_read(_NUMBERS, _TEXTS)
# `number` is a step's, or -1. `kind` is OTLP's. `failed` says that the status is an error, and
# `error` is the text of the status.
_APPLICATION = _layout(i8="id parent number", i4="name error", u1="kind", bool="failed")
_WORK = _layout(
    i8="id parent", f8=" ".join(WORK_TOTALS), f4=" ".join([*STEP_PARTS, "exposed"]), i4="device"
)
_OPERATION = _layout(
    i8="parent",
    f8="stream queued size",
    f4="blocks occupancy memory",
    i4="name device type trigger limit",
)


class PartRead(NamedTuple):
    process: int
    part: Part
    places: range  # Of its spans, among all that were read.


@dataclass
class Spans:
    application: Rows  # The program's own, and ranges and steps.
    work: Rows  # Their parent is the span that launched them, even where they only link to it.
    operations: Rows  # Those with a span to themselves: roll-ups are left out.
    texts: list[str]
    devices: dict[tuple[int, str], tuple[int, str]]  # Index and model, by process and id.
    parts: list[PartRead]
    earliest: int | None  # The first start that was read, even if a window has cut that span.

    @property
    def count(self) -> int:
        """Of all that were read."""
        return self.parts[-1].places.stop if self.parts else 0

    @cached_property
    def parents(self) -> Rows:
        """For each application span, its parent's place among them, or -1."""
        return find(self.application["id"], self.application["parent"]).astype(np.int32)

    def name_keys(self) -> Rows:
        """For each application span, a number that those of its name in its process share."""
        rows = self.application
        return np.asarray(rows["process"].astype(np.int64) * len(self.texts) + rows["name"])

    @cached_property
    def launchers(self) -> Rows:
        """For each gpu.work, the place of the application span that launched it, or -1."""
        return find(self.application["id"], self.work["parent"]).astype(np.int32)

    def kept_from(self, process: int) -> int | None:
        """If older spans of a process were removed, when those that follow them begin."""
        first, expected = None, 0
        for read in (read for read in self.parts if read.process == process):
            if read.part.number != expected:
                first = read.places.start
            expected = read.part.number + 1
        # Spans are written as they end, but the program's own wait for a batch.
        for rows in (self.work, self.application, self.operations) if first is not None else ():
            if len(ends := rows["end"][(rows["process"] == process) & (rows["at"] >= first)]):
                return int(ends.min())
        return None

    def text_index(self, text: str) -> int:
        return self.texts.index(text) if text in self.texts else -1


class SpansBuilder:
    def __init__(self) -> None:
        self._reader = _native.SpanReader(list(_NUMBERS.values()), list(_TEXTS.values()))
        self._kept = {layout: bytearray() for layout in (_APPLICATION, _WORK, _OPERATION)}
        self._texts: list[str] = []
        self._indexes = {SCOPE_NAME: -1, SpanName.WORK: -1}
        self._devices: dict[tuple[int, str], tuple[int, str]] = {}
        self._parts: list[PartRead] = []
        self._count = 0

    def read(self, process: int, files: ProcessFiles) -> None:
        impossible = 0
        for part, messages in groupby(files.messages("traces"), lambda each: each[0]):
            first = self._count
            impossible += sum(self._keep(rows, process) for rows in self._batches(messages))
            self._parts.append(PartRead(process, part, range(first, self._count)))
        if impossible:
            files.note(f"{impossible:,} impossible spans of {files.name} were left out")

    def finish(self) -> Spans:
        application, work, operations = (
            np.frombuffer(rows, layout) for layout, rows in self._kept.items()
        )
        starts = (int(rows["start"].min()) for rows in (application, work, operations) if len(rows))
        texts, earliest = self._texts or [""], min(starts, default=None)
        return Spans(application, work, operations, texts, self._devices, self._parts, earliest)

    def _batches(self, messages: Iterable[tuple[Part, Message]]) -> Iterator[Rows]:
        batch = bytearray()
        for part, message in messages:
            try:
                batch += self._reader.rows(message.body)
            except ValueError as error:
                raise damaged(part.path, message.start, error) from None
            if len(batch) >= _BATCH_BYTES:
                yield np.frombuffer(batch, _READ)
                batch = bytearray()
        yield np.frombuffer(batch, _READ)

    def _keep(self, rows: Rows, process: int) -> int:
        """Returns how many it left out."""
        for text in self._reader.texts(len(self._texts)):
            if text in self._indexes:
                self._indexes[text] = len(self._texts)
            self._texts.append(text)
        possible = (rows["start"] > 0) & (rows["end"] >= rows["start"])
        # A program may number its own steps in any way, and that spoils no span.
        numbered = (rows["number"] >= 0) & (rows["number"] < 2**53)
        rows["number"][~numbered] = -1
        for name in _NUMBERS.keys() - {"number"}:
            possible &= ~((rows[name] < 0) | (rows[name] >= LARGEST))
        ours = rows["scope"] == self._indexes[SCOPE_NAME]
        typed = rows["type"] != 0
        work = ours & ~typed & (rows["name"] == self._indexes[SpanName.WORK])
        roll_up = ours & ~work & ~np.isnan(rows["time"])
        operation = ours & typed & ~roll_up
        # In a trace of its own, as that one was full. Unattributed work links to an ended span.
        continued = ours & (rows["parent"] == 0) & (rows["attributed"] != 0)
        rows["parent"][continued] = rows["link"][continued]

        chosen = ~(work | roll_up | operation), work, operation
        for (layout, kept), mask in zip(self._kept.items(), chosen, strict=True):
            at = np.flatnonzero(mask & possible)
            narrow = np.empty(len(at), layout)
            narrow["at"], narrow["process"] = self._count + at, process
            for name in set(layout.names or ()) - {"at", "process"}:
                narrow[name] = rows[name][at]
            kept += narrow.tobytes()
        self._name_devices(rows[work & possible & (rows["index"] >= 0)], process)
        self._count += len(rows)
        return int(np.count_nonzero(~possible))

    def _name_devices(self, work: Rows, process: int) -> None:
        for row in work[np.unique(work["device"], return_index=True)[1]]:
            name = int(row["index"]), self._texts[row["model"]]
            self._devices[process, self._texts[row["device"]]] = name


def find(ids: Rows, wanted: Rows) -> Rows:
    """The place of each of `wanted` among `ids`, or -1."""
    if not len(ids):
        return np.full(len(wanted), -1)
    order = np.argsort(ids)
    ordered = np.argsort(wanted)  # Searching in order is several times quicker.
    places = np.empty(len(wanted), np.int64)
    places[ordered] = order[np.searchsorted(ids[order], wanted[ordered]).clip(max=len(ids) - 1)]
    return np.where((ids[places] == wanted) & (wanted != 0), places, -1)


def places_of(rows: Rows, process: int) -> slice:
    """Processes are read one after another, so the spans of each lie together."""
    return slice(bisect_left(rows["process"], process), bisect_left(rows["process"], process + 1))


def of_process(rows: Rows, process: int) -> Rows:
    return rows[places_of(rows, process)]


def groups(keys: Rows) -> Iterator[tuple[int, Rows]]:
    """Each key, with the places that hold it, in order."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, firsts[1:]), strict=False)
