"""A whole recording, read into memory."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from otel_gpu.recording import progress
from otel_gpu.recording.inputs import Inputs
from otel_gpu.recording.ranks import missing_ranks
from otel_gpu.recording.reader import DamageError, RecordingError
from otel_gpu.recording.span_tree import Node, build_tree
from otel_gpu.recording.spans import Spans, SpansBuilder
from otel_gpu.recording.totals import Process, read_process
from otel_gpu.recording.window import Window
from otel_gpu.recording.window_spans import cut_to_window
from otel_gpu.schema import Attribute

T = TypeVar("T")


class Device(NamedTuple):
    """One process's view of one."""

    process: Process
    id: str
    number: int | None  # Only spans tell it.
    model: str

    @property
    def label(self) -> str:
        return self.id if self.number is None else f"GPU {self.number}"

    @property
    def place(self) -> str:
        return f"{self.process.label}, {self.label}"


@dataclass
class Recording:
    inputs: Inputs
    processes: list[Process]
    spans: Spans
    notes: list[str]

    @cached_property
    def tree(self) -> list[Node]:
        return build_tree(
            self.spans, [process.spans_from or 0 for process in self.processes], self.notes.append
        )

    @property
    def has_all_spans(self) -> bool:
        return all(process.has_all_spans for process in self.processes)

    @property
    def traced(self) -> list[Process]:
        return [process for process in self.processes if not process.is_monitor]

    def devices(self) -> Iterator[Device]:
        for at, process in enumerate(self.processes):
            yield from (self.device(at, id_) for id_ in process.devices)

    def device(self, at: int, id_: str) -> Device:
        process = self.processes[at]
        index, model = self.spans.devices.get((at, id_), (None, ""))
        telemetry = (point.labels for name in process.last for point in process.points(name, id_))
        names = (labels[Attribute.DEVICE_NAME] for labels in telemetry)
        model = model or next(filter(None, names), "")
        return Device(process, id_, index, model)


def load(
    path: Path,
    *,
    only: str = "",
    ranks: Collection[int] = (),
    pids: Collection[int] = (),
    window: Window | None = None,
) -> Recording:
    """The processes whose files have `only` in their name, or those of them that are named."""
    notes: list[str] = []
    inputs = Inputs(path, notes.append, only=only)
    size = sum(part.size for files in inputs.processes for part in files.parts)
    with progress.reading("Reading", size) as advance:
        found = (
            replace(files, advance=advance, sound_until=inputs.sound_until)
            for files in inputs.processes
        )
        read = (_up_to_damage(inputs, partial(read_process, files)) for files in found)
        processes = list(filter(None, read))
        if not processes:
            raise RecordingError(
                "; ".join([f"no process in {path} recorded GPU totals", *notes[:2]])
            )
        processes.sort(key=lambda process: -1 if process.rank is None else process.rank)
        _label(processes)
        chosen = _choose(processes, ranks, pids) if ranks or pids else processes
        spans = _up_to_damage(inputs, partial(_read_spans, chosen))
    for at, process in enumerate(chosen):
        process.spans_from = spans.kept_from(at)
    if window:
        chosen, spans = cut_to_window(chosen, spans, window, notes.append)
    if not (only or ranks or pids):
        notes += missing_ranks(processes)
    notes[:] = dict.fromkeys(notes)
    return Recording(inputs, chosen, spans, notes)


def _read_spans(processes: list[Process]) -> Spans:
    builder = SpansBuilder()
    for at, process in enumerate(processes):
        builder.read(at, process.files)
    return builder.finish()


def _up_to_damage(inputs: Inputs, read: Callable[[], T]) -> T:
    """Starts again after each damaged file, which from then on ends where its damage begins."""
    while True:
        try:
            return read()
        except DamageError as error:
            # Damage that is found last may be in every message, so there is only one more try.
            again = error.path in inputs.sound_until
            inputs.damage(f"{error}; {'all' if again else 'the rest'} of that file is left out")
            inputs.sound_until[error.path] = 0 if again else error.offset


def _choose(
    processes: list[Process], ranks: Collection[int], pids: Collection[int]
) -> list[Process]:
    for key, wanted in ("rank", ranks), ("pid", pids):
        known = {getattr(process, key) for process in processes} - {None}
        if unknown := set(wanted) - known:
            others = ", ".join(map(str, sorted(known))) or "none"
            raise RecordingError(f"the recording has no {key} {min(unknown)}; it has {others}")
    return [process for process in processes if process.rank in ranks or process.pid in pids]


def _label(processes: list[Process]) -> None:
    ranks = Counter(process.rank for process in processes)
    pids = Counter(process.pid for process in processes)
    labels = Counter[str]()
    for process in processes:
        has_own_pid = process.pid is not None and pids[process.pid] == 1
        own = f"pid {process.pid}" if has_own_pid else process.files.name
        if process.rank is None:
            process.label = own
        else:
            process.label = f"rank {process.rank}" + (f" ({own})" * (ranks[process.rank] > 1))
        labels[process.label] += 1  # Files of one name may lie in several folders.
        if (count := labels[process.label]) > 1:
            process.label += f" ({count})"
