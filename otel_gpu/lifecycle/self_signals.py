"""Last work before a program ends itself with a signal that the tracer does not put off.

That is SIGQUIT, and any signal in a process that uses no GPU but records its own spans. A server
such as uvicorn handles SIGTERM, shuts down, restores the default and raises it again.
"""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from otel_gpu import threads
from otel_gpu.lifecycle.exits import Ending
from otel_gpu.lifecycle.signal_state import signals_in

_ENDING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
_TIMEOUT = 2.0


class _Sender(Ending):
    def __call__(self, *arguments: Any) -> None:
        """They are the signal, or a process id and the signal."""
        to_us = arguments[:-1] in ((), (os.getpid(),))
        if _Sender.action and to_us and arguments and _would_end_us(arguments[-1]):
            # Not on this thread: we may be in a handler that has interrupted a lock's holder.
            with suppress(RuntimeError):  # No thread starts at exit.
                threads.start("otel-gpu-exit", _Sender.action).join(_TIMEOUT)
        self._builtin(*arguments)


def before_fatal_signal(action: Callable[[], object] | None) -> None:
    _Sender.install(action, (os, "kill"), (signal, "raise_signal"))


def _would_end_us(number: Any) -> bool:
    # The kernel ignores a default signal for a container's first process.
    if number not in _ENDING or os.getpid() == 1:
        return False
    with suppress(OSError):
        return number not in signals_in("thread-self", "SigBlk", "SigIgn", "SigCgt")
    return False
