"""Threads for calls into vendors' libraries, which may never return."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from otel_gpu import threads
from otel_gpu.messages import say


class Task(NamedTuple):
    began: float
    done: threads.Event

    def wait(self, timeout: float) -> bool:
        """Deadline counts from the task's start, so a call that hangs costs it only once."""
        return self.done.wait(self.began + timeout - time.monotonic())


class Workers:
    def __init__(self) -> None:
        self._pool = threads.Pool("otel-gpu-devices")

    def submit(self, work: Callable[[], None]) -> Task:
        began, exiting = time.monotonic(), not threading.main_thread().is_alive()
        return Task(began, self._pool.submit(partial(_attempt, work), may_grow=not exiting))

    def close(self) -> None:
        self._pool.close()


def _attempt(work: Callable[[], None]) -> None:
    try:
        work()
    except Exception as error:
        say(f"device telemetry was lost: {error!r}", once="telemetry")
