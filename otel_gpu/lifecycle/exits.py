"""Last work before a process ends, which must not hold that end up."""

import os
from collections.abc import Callable
from typing import NoReturn

from otel_gpu import threads
from otel_gpu.export import exit_deadline, outbox


def deliver_in_time(*deliveries: Callable[[], object]) -> bool:
    """Gives the SDK's exporters, which retry for ten seconds each, only as long as ours get.

    They run side by side. Returns whether they were started.
    """
    try:
        started = [threads.start("otel-gpu-exit", delivery) for delivery in deliveries]
    except RuntimeError:  # Python 3.12.0 to 3.12.2 start no thread at exit.
        return False
    with exit_deadline.next_wait() as seconds:
        wait = exit_deadline.Deadline(seconds)
        for thread in started:
            thread.join(wait.left())
    if any(thread.is_alive() for thread in started):
        outbox.say_undelivered("the OTLP endpoint", "no answer")
    return True


def before_os_exit(action: Callable[[], None]) -> None:
    """A forked child usually leaves through os._exit, which skips atexit."""
    leave = os._exit

    def _exit(status: int) -> NoReturn:
        try:
            action()
        finally:
            leave(status)

    _exit.__module__, _exit.__qualname__ = "os", "_exit"  # So that it can still be pickled.
    os._exit = _exit
