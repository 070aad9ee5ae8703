"""Our end of a traced process's memory file. cpp/lifecycle/steering.h is the other."""

import mmap
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

# Its first words. The encoded totals follow them.
ORDER, ACKNOWLEDGED, QUESTION, ANSWERED, TOTALS_SIZE, STEP_NUMBER, STEP_DURATION, TOTALS = range(8)

_LINK = "/memfd:otel-gpu-steering (deleted)"
_MAPPED_BYTES = 16 << 20


def family(pid: int | None) -> list[int]:
    """A process and its descendants, or with None every process."""
    children = defaultdict(list)
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            status = Path("/proc", name, "stat").read_bytes()
            children[int(status.rpartition(b")")[2].split()[1])].append(int(name))
    if pid is None:
        return [child for each in children.values() for child in each]
    members = [pid]
    for member in members:
        members += children.pop(member, ())
    return members


def find(pid: int) -> Path | None:
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                if os.readlink(descriptor) == _LINK:
                    return descriptor
    return None


def open_words(pid: int, *, with_room_for_totals: bool = False) -> memoryview | None:
    if (descriptor := find(pid)) is None:
        return None
    with suppress(OSError, ValueError), descriptor.open("r+b") as file:
        replaced = os.readlink(f"/proc/self/fd/{file.fileno()}") != _LINK
        # Until it has its size, the process has yet to read its parent's order.
        if not replaced and os.fstat(file.fileno()).st_size:
            if with_room_for_totals:
                file.truncate(_MAPPED_BYTES)  # Only the pages that get written take memory.
            return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
    return None


def why_none(pid: int) -> str:
    try:
        os.listdir(f"/proc/{pid}/fd")
    except PermissionError:
        return f"process {pid} is another user's"
    except OSError:
        return f"there is no process {pid}"
    return (
        f"neither process {pid} nor any of its children is traced; start it with `otel-gpu run` "
        "or `opentelemetry-instrument --gpu`, and give that command's process id"
    )
