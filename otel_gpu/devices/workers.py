"""Threads for calls into vendors' libraries, which may never return.

The standard library's pool joins its threads at exit, so one such call would hang the program.
"""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from otel_gpu.messages import say


class Task:
    def __init__(self, work: Callable[[], None]) -> None:
        self.work = work
        self.done = threading.Event()
        self.began = time.monotonic()

    def wait(self, timeout: float) -> bool:
        """Deadline counts from the task's start, so a call that hangs costs it only once."""
        return self.done.wait(max(self.began + timeout - time.monotonic(), 0))


class Workers:
    """As many as there are tasks at once. The first starts now, as none may start at exit."""

    def __init__(self) -> None:
        self._tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._unfinished = 0
        self._grow()

    def submit(self, work: Callable[[], None]) -> Task:
        with self._lock:
            self._unfinished += 1
            if self._unfinished > self._threads and threading.main_thread().is_alive():
                self._grow()
        self._tasks.put(task := Task(work))
        return task

    def close(self) -> None:
        self._tasks.put(None)

    def _grow(self) -> None:
        with suppress(RuntimeError):  # At the limit on threads, tasks wait for those that we have.
            threading.Thread(target=self._serve, name="otel-gpu-devices", daemon=True).start()
            self._threads += 1

    def _serve(self) -> None:
        while task := self._tasks.get():
            try:
                task.work()
            except Exception as error:
                say(f"device telemetry was lost: {error!r}", once="telemetry")
            with self._lock:
                self._unfinished -= 1
            task.done.set()
        self.close()  # For the next thread.
