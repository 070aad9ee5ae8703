"""Makes recordings of other profilers' files. docs/other-profilers.md says what carries over."""

import re
import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from msgspec import MsgspecError

from otel_gpu.recording.foreign import kineto, nsight, recorder, rocpd, xplane
from otel_gpu.recording.foreign.activity import Activity
from otel_gpu.recording.reader import Note, RecordingError


class _Format(Protocol):
    """A module. Its notes and errors are what follows the file's name in a sentence."""

    PROFILER: str

    def recognises(self, path: Path) -> bool: ...
    def read(self, path: Path, note: Note) -> Iterator[Activity]: ...


_FORMATS: tuple[_Format, ...] = (kineto, nsight, rocpd, xplane)
# What the parsers raise, and what comes of a value of the wrong size or type in a column.
_DAMAGE = ValueError, OverflowError, TypeError, RecursionError, MsgspecError, sqlite3.Error


def is_foreign(path: Path) -> bool:
    """Whether the file is another profiler's, going by the start of its content."""
    with suppress(OSError):
        return path.is_file() and (_is_nsys_report(path) or _format_of(path) is not None)
    return False


def is_written_by_us(path: Path) -> bool:
    with suppress(OSError, *_DAMAGE):
        return rocpd.recognises(path) and rocpd.is_written_by_us(path)
    return False


def convert(path: Path, into: Path, note: Note) -> bool:
    """Writes a recording of each process in the file that used a GPU, into an empty folder.

    Returns whether the file is whole.
    """

    def note_of_file(text: str) -> None:
        if text not in noted:
            noted.add(text)
            note(f"{path.name} {text}")

    noted: set[str] = set()
    recorded, is_whole = 0, True
    try:
        if _is_nsys_report(path):
            raise RecordingError(
                f"{path} is in a format that only Nsight Systems reads; run "
                f"`nsys export --type sqlite {shlex.quote(str(path))}`, and name the .sqlite file"
            )
        if (format_ := _format_of(path)) is None:
            raise RecordingError(
                f"{path} is not a trace of torch.profiler, Nsight Systems, rocprofv3 or JAX"
            )
        for activity in format_.read(path, note_of_file):
            is_whole &= not activity.is_cut_off
            if len(activity.operations):
                stem = re.sub(r"[^A-Za-z0-9_-]", "_", path.name)[:100] + f"-{recorded}"
                recorder.record(activity, format_.PROFILER, into, stem, note_of_file)
                recorded += 1
    except OSError as error:
        raise RecordingError(f"{path} cannot be read: {error.strerror}") from None
    except _DAMAGE as error:
        raise RecordingError(f"{path} is damaged: {error}") from None
    if not recorded:
        cause = next((f": it {text}" for text in noted), "; was the GPU's activity profiled?")
        raise RecordingError(f"{path} has no kernels or copies{cause}")
    return is_whole


def _is_nsys_report(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(nsight.REPORT_MAGIC)) == nsight.REPORT_MAGIC


def _format_of(path: Path) -> _Format | None:
    for format_ in _FORMATS:
        with suppress(*_DAMAGE):
            if format_.recognises(path):
                return format_
    return None
