"""`otel-gpu pause` and `resume`."""

import time

from otel_gpu.cli import CommandError
from otel_gpu.cli.steering_file import ACKNOWLEDGED, ORDER, family, find, open_words, why_none

_TIMEOUT = 5.0


def steer(pid: int, *, pause: bool) -> tuple[list[int], list[int]]:
    """Tells a process and its descendants. Returns those that have answered, and those yet to."""
    told: dict[int, memoryview] = {}
    order = time.time_ns() & ~1 | pause
    # Until no one is new: a child that starts later than its parent is told inherits the order.
    while found := {p: words for p in family(pid) if p not in told and (words := open_words(p))}:
        for words in found.values():
            words[ORDER] = order
        told |= found
        if time.time_ns() - order > _TIMEOUT * 1e9:
            break
    if not told:
        raise CommandError(why_none(pid))

    deadline = time.monotonic() + _TIMEOUT
    while (late := [p for p in told if _owes(p, told[p])]) and time.monotonic() < deadline:
        time.sleep(0.02)
    return sorted(told.keys() - late), sorted(late)


def _owes(pid: int, words: memoryview) -> bool:
    return words[ACKNOWLEDGED] != words[ORDER] and find(pid) is not None  # Unless it has ended.
