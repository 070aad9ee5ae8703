"""Reads a recording's files, one request at a time."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from google.protobuf import message as protobuf

from otel_gpu.recording.parts import Part, Stream, find_parts, unless_removed, unwritten_losses
from otel_gpu.recording.parts import Signal as Signal

Request = TypeVar("Request", bound=protobuf.Message)
Note = Callable[[str], None]

_HEADER_BYTES = 4
_LONGEST_REQUEST = 128 << 20  # Far above any export, and below the first four bytes of any text.
_FIRST_TAG = b"\x0a"  # A request of either signal has only this field.


class RecordingError(Exception):
    """Its text is for the user."""


class DamageError(RecordingError):
    """A file is sound only up to `offset`."""

    def __init__(self, path: Path, offset: int, text: str) -> None:
        super().__init__(text)
        self.path, self.offset = path, offset


class Message(NamedTuple):
    body: bytes
    end: int  # Where the next one starts.

    @property
    def start(self) -> int:
        return self.end - len(self.body) - _HEADER_BYTES


@dataclass(frozen=True)
class ProcessFiles:
    """One process's files. `note` hears of one that stops short."""

    folder: Path
    name: str
    parts: list[Part]
    unwritten_losses: Counter[str]
    note: Note
    advance: Callable[[int], None] = field(default=lambda _: None)  # Hears of the bytes read.
    sound_until: dict[Path, int] = field(default_factory=dict)  # Where files are damaged.

    def path(self, signal: Signal) -> Path:
        """Of its first part, which is all that a short run has."""
        return self.folder / f"{self.name}.{signal}.otlp"

    def messages(
        self, signal: Signal, *, is_telemetry: bool = False
    ) -> Iterator[tuple[Part, Message]]:
        """Of the parts that are still there when their turn comes."""
        stream = Stream(self.name, signal, is_telemetry)
        waiting = [part for part in self.parts if part.stream == stream]
        while waiting:
            part = waiting.pop(0)
            end = self.sound_until.get(part.path, math.inf)
            with _unreadable_as_damage(part.path), unless_removed():
                for message in messages(part.path, note=self.note) if end else ():
                    self.advance(message.end - message.start)
                    yield part, message
                    if message.end >= end:
                        break
                continue
            if not waiting:  # Newer ones have taken the place of all that we knew.
                waiting = [p for p in find_parts(self.folder) if p.stream == stream and p > part]


def find_processes(folder: Path, note: Note) -> list[ProcessFiles]:
    """Those directly in `folder`."""
    return processes_among(folder, [path for path in folder.iterdir() if path.is_file()], note)


def processes_among(folder: Path, paths: list[Path], note: Note) -> list[ProcessFiles]:
    by_process = groupby(sorted(filter(None, map(Part.at, paths))), lambda p: p.stream.process)
    parts = {name: list(its_parts) for name, its_parts in by_process}
    losses = unwritten_losses(path.name for path in paths)
    return [
        ProcessFiles(folder, name, parts.get(name, []), losses[name], note)
        for name in sorted({*parts, *losses})
    ]


def messages(path: Path, start: int = 0, note: Note | None = None) -> Iterator[Message]:
    """Each whole request from byte `start`. `note` hears of a partial one at the end."""
    with path.open("rb") as file:
        file.seek(start)
        while file.peek(1):
            try:
                body = _next_body(file)
            except ValueError as error:
                raise damaged(path, start, error) from None
            if body is None:
                if note:
                    note(f"{path.name} is cut off; it was read up to byte {start:,}")
                return
            start = file.tell()
            yield Message(body, start)


def parse(kind: type[Request], path: Path, message: Message) -> Request:
    try:
        return kind.FromString(message.body)
    except protobuf.DecodeError as error:
        raise damaged(path, message.start, error) from None


def damaged(path: Path, offset: int, cause: object) -> DamageError:
    text = f"{path} is damaged or is not a recording, at byte {offset:,}: {cause}"
    return DamageError(path, offset, text)


@contextmanager
def _unreadable_as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DamageError(path, 0, f"cannot read {path}: {error.strerror}") from None


def _next_body(file: BinaryIO) -> bytes | None:
    """None where the writer stopped part of the way."""
    first = file.tell() == 0
    header = file.read(_HEADER_BYTES)
    length = int.from_bytes(header, "big")
    # A machine that crashes can leave zeros in place of the last writes.
    if len(header) < _HEADER_BYTES or (length == 0 and not first):
        return None
    if not 0 < length <= _LONGEST_REQUEST:
        raise ValueError(f"no request is {length:,} bytes long")
    body = file.read(length)
    if body and not body.startswith(_FIRST_TAG):
        raise ValueError("this is not an OTLP request")
    return body if len(body) == length else None
