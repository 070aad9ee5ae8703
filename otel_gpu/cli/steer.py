"""`otel-gpu pause` and `resume`. cpp/lifecycle/steering.h is the other end."""

import mmap
import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from otel_gpu.cli import CommandError

_LINK = "/memfd:otel-gpu-steering (deleted)"
_ORDER, _ACKNOWLEDGED = 0, 1
_TIMEOUT = 5.0


def steer(pid: int, *, pause: bool) -> tuple[list[int], list[int]]:
    """Tells a process and its descendants. Returns those that have answered, and those yet to."""
    told: dict[int, memoryview] = {}
    order = time.time_ns() & ~1 | pause
    # Until no one is new: a child that starts later than its parent is told inherits the order.
    while found := {p: words for p in _family(pid) if p not in told and (words := _open(p))}:
        for words in found.values():
            words[_ORDER] = order
        told |= found
        if time.time_ns() - order > _TIMEOUT * 1e9:
            break
    if not told:
        raise CommandError(_why_not(pid))

    deadline = time.monotonic() + _TIMEOUT
    while (late := [p for p in told if _owes(p, told[p])]) and time.monotonic() < deadline:
        time.sleep(0.02)
    return sorted(told.keys() - late), sorted(late)


def _owes(pid: int, words: memoryview) -> bool:
    return words[_ACKNOWLEDGED] != words[_ORDER] and _find(pid) is not None  # Unless it has ended.


def _family(pid: int) -> list[int]:
    children = defaultdict(list)
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            status = Path("/proc", name, "stat").read_bytes()
            children[int(status.rpartition(b")")[2].split()[1])].append(int(name))
    family = [pid]
    for member in family:
        family += children.pop(member, ())
    return family


def _find(pid: int) -> Path | None:
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                if os.readlink(descriptor) == _LINK:
                    return descriptor
    return None


def _open(pid: int) -> memoryview | None:
    if (descriptor := _find(pid)) is None:
        return None
    # Until it has its size, the process has yet to read its parent's order.
    with suppress(OSError, ValueError), descriptor.open("r+b") as file:
        if os.readlink(f"/proc/self/fd/{file.fileno()}") == _LINK:  # It may have been replaced.
            return memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
    return None


def _why_not(pid: int) -> str:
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
