"""Reads a recording's files, one request at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, TypeVar

from google.protobuf import message as protobuf

Signal = Literal["traces", "metrics"]
Request = TypeVar("Request", bound=protobuf.Message)
Note = Callable[[str], None]

_SIGNALS: tuple[Signal, ...] = ("metrics", "traces")
_TELEMETRY = ".devices"  # What `otel-gpu run` measured for a process with no Python in it.
_HEADER_BYTES = 4
_LONGEST_REQUEST = 128 << 20  # Far above any export, and below the first four bytes of any text.
_FIRST_TAG = b"\x0a"  # A request of either signal has only this field.


class RecordingError(Exception):
    """Its text is for the user."""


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
    note: Note
    advance: Callable[[int], None] = field(default=lambda _: None)  # Hears of the bytes read.

    def path(self, signal: Signal) -> Path:
        return self.folder / f"{self.name}.{signal}.otlp"

    def metric_paths(self) -> list[Path]:
        return [self.path("metrics"), self.folder / f"{self.name}{_TELEMETRY}.metrics.otlp"]

    def messages(self, path: Path) -> Iterator[Message]:
        for message in messages(path, note=self.note) if path.is_file() else ():
            self.advance(message.end - message.start)
            yield message


def recording_files(folder: Path) -> list[tuple[Signal, Path]]:
    return [
        (signal, path)
        for path in sorted(folder.iterdir())
        for signal in _SIGNALS
        # macOS puts a ._ file beside each one that it copies.
        if path.name.endswith(f".{signal}.otlp")
        and not path.name.startswith("._")
        and path.is_file()
    ]


def find_processes(folder: Path, note: Note) -> list[ProcessFiles]:
    names = {
        path.name.removesuffix(f".{signal}.otlp").removesuffix(_TELEMETRY)
        for signal, path in recording_files(folder)
    }
    if not names:
        raise RecordingError(
            f"{folder} holds no recording (*.metrics.otlp); "
            "name the folder that `otel-gpu run` or --gpu_output wrote"
        )
    return [ProcessFiles(folder, name, note) for name in sorted(names)]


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


def damaged(path: Path, offset: int, cause: object) -> RecordingError:
    return RecordingError(f"{path} is damaged or is not a recording, at byte {offset:,}: {cause}")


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
