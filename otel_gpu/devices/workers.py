"""Threads for calls into vendors' libraries, which may never return.

The standard library's pool joins its threads at exit, so one such call would hang the program.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from otel_gpu import threads
from otel_gpu.messages import say


class Task:
    def __init__(self, work: Callable[[], None]) -> None:
        self.work = work
        self.done = threads.Event()
        self.began = time.monotonic()

    def wait(self, timeout: float) -> bool:
        """Deadline counts from the task's start, so a call that hangs costs it only once."""
        return self.done.wait(max(self.began + timeout - time.monotonic(), 0))


class Workers:
    """As many as there are tasks at once. The first starts now, as none may start at exit."""

    def __init__(self) -> None:
        self._tasks: deque[Task] = deque()
        self._changed = threads.Condition()
        self._closed = False
        self._threads = 0
        self._unfinished = 0
        self._grow()

    def submit(self, work: Callable[[], None]) -> Task:
        with self._changed:
            self._unfinished += 1
            if self._unfinished > self._threads and threading.main_thread().is_alive():
                self._grow()
            self._tasks.append(task := Task(work))
            self._changed.notify_all()
        return task

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _grow(self) -> None:
        with suppress(RuntimeError):  # At the limit on threads, tasks wait for those that we have.
            threads.start("otel-gpu-devices", self._serve)
            self._threads += 1

    def _next_task(self) -> Task | None:
        with self._changed:
            self._changed.wait_for(lambda: self._tasks or self._closed)
            return self._tasks.popleft() if self._tasks else None

    def _serve(self) -> None:
        while task := self._next_task():
            try:
                task.work()
            except Exception as error:
                say(f"device telemetry was lost: {error!r}", once="telemetry")
            with self._changed:
                self._unfinished -= 1
            task.done.set()
