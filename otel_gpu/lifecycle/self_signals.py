"""Last work before a program ends itself with a signal.

A server such as uvicorn handles SIGTERM, shuts down, restores the default and raises it again.
"""

import os
import re
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import update_wrapper
from pathlib import Path
from typing import Any

from otel_gpu import threads

_ENDING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
_TIMEOUT = 2.0


class _Sender:
    """An object, since a function would bind as a method where the built-in does not."""

    action: Callable[[], object] | None = None

    def __init__(self, send: Callable[..., None]) -> None:
        self._send = send
        update_wrapper(self, send)

    def __call__(self, *arguments: Any) -> None:
        """They are the signal, or a process id and the signal."""
        to_us = arguments[:-1] in ((), (os.getpid(),))
        if _Sender.action and to_us and arguments and _would_end_us(arguments[-1]):
            # Not on this thread: we may be in a handler that has interrupted a lock's holder.
            with suppress(RuntimeError):  # No thread starts at exit.
                threads.start("otel-gpu-exit", _Sender.action).join(_TIMEOUT)
        self._send(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.__class__, (self._send,)


def before_fatal_signal(action: Callable[[], object] | None) -> None:
    _Sender.action = action
    for module, name in (os, "kill"), (signal, "raise_signal"):
        if not isinstance(send := getattr(module, name), _Sender):
            setattr(module, name, _Sender(send))


def _would_end_us(number: Any) -> bool:
    # The kernel ignores a default signal for a container's first process.
    if number not in _ENDING or os.getpid() == 1:
        return False
    with suppress(OSError):  # Only the kernel knows of handlers that native code has set.
        status = Path("/proc/thread-self/status").read_bytes()
        masks = re.findall(rb"^Sig(?:Blk|Ign|Cgt):\s*(\w+)", status, re.MULTILINE)
        return not any(int(mask, 16) >> (number - 1) & 1 for mask in masks)
    return False
