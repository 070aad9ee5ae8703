"""The names of a recording's files. cpp/recording/parts.h writes and removes them."""

import errno
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, cast

Signal = Literal["traces", "metrics"]

TELEMETRY = ".devices"  # What `otel-gpu run` measured for a process with no Python in it.
# Release 0.2 put a part's number before `.devices`.
_PART = re.compile(
    r"(.+?)(\.devices)?(?:\.([0-9]{6,18}))?(\.devices)?\.(traces|metrics)\.otlp", re.DOTALL
)
_LOSSES = re.compile(r"(.+?)(?:\.devices)?\.lost((?:\.[a-z_]+-[0-9]{1,19})+)")


class Stream(NamedTuple):
    """Files that continue one another."""

    process: str
    signal: Signal
    is_telemetry: bool = False


class Part(NamedTuple):
    stream: Stream
    number: int
    path: Path

    @classmethod
    def at(cls, path: Path) -> "Part | None":
        # macOS puts a ._ file beside each one that it copies.
        if path.name.startswith("._") or not (found := _PART.fullmatch(path.name)):
            return None
        process, devices, number, devices_last, signal = found.groups()
        stream = Stream(process, cast(Signal, signal), bool(devices or devices_last))
        return cls(stream, int(number or 0), path)

    @property
    def size(self) -> int:
        """Zero once it is gone."""
        with unless_removed():
            return self.path.stat().st_size
        return 0


def find_parts(folder: Path) -> list[Part]:
    """Each stream's in order."""
    with os.scandir(folder) as entries:
        parts = [Part.at(Path(entry)) for entry in entries if entry.is_file()]
    return sorted(filter(None, parts))


def is_count_of_losses(name: str) -> bool:
    return _LOSSES.fullmatch(name) is not None


def unwritten_losses(names: Iterable[str]) -> dict[str, Counter[str]]:
    """By process and reason. A writer that finds no room for these puts them in a file's name."""
    losses: dict[str, Counter[str]] = defaultdict(Counter)
    for found in filter(None, map(_LOSSES.fullmatch, names)):
        for reason, count in re.findall(r"([a-z_]+)-([0-9]+)", found[2]):
            losses[found[1]][reason] += int(count)
    return losses


@contextmanager
def unless_removed() -> Iterator[None]:
    """A process that still runs removes its oldest files. NFS then fails even an open one."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ESTALE):
            raise
