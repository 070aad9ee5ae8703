"""Last work before a process ends, which must not hold that end up."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import BuiltinFunctionType, ModuleType
from typing import Any

from otel_gpu import _native, threads
from otel_gpu.export import exit_deadline, outbox
from otel_gpu.messages import say
from otel_gpu.sdk.patches import BuiltinWrapper

_LONGEST_OS_EXIT = 5.0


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


class Ending(BuiltinWrapper):
    """A built-in that ends the program, with an action that comes first."""

    action: Callable[[], object] | None = None

    @classmethod
    def install(cls, action: Callable[[], object] | None, *places: tuple[ModuleType, str]) -> None:
        cls.action = action
        for module, name in places:
            if not isinstance(getattr(module, name), cls):
                setattr(module, name, cls(module, name))


class _Exit(Ending):
    def __call__(self, status: int) -> None:
        try:
            # Once Python finalises, the exit handlers have delivered, and no new thread can run.
            if _Exit.action and _is_c_int(status) and not sys.is_finalizing():
                never_returns = isinstance(self._builtin, BuiltinFunctionType)
                if never_returns and _cuts_a_thread_short():
                    _native.halt_python_threads()
                _deliver_unless_stuck(_Exit.action)
        finally:
            self._builtin(status)


class _Exec(Ending):
    def __call__(self, path: Any, *arguments: Any, **options: Any) -> None:
        try:
            if _Exec.action and _may_start(path):
                _Exec.action()
        except Exception as error:
            say(f"GPU data was lost: {error!r}", once="exec")
        try:
            _native.before_exec()
            self._builtin(path, *arguments, **options)
        finally:
            _native.after_failed_exec()


def _cuts_a_thread_short() -> bool:
    """Daemon threads alone run on, as they do at any exit: an exporter may need its own."""
    caller = threading.get_ident()
    return any(not thread.daemon and thread.ident != caller for thread in threading.enumerate())


def _is_c_int(status: object) -> bool:
    return isinstance(status, int) and -(2**31) <= status < 2**31


def _deliver_unless_stuck(action: Callable[[], object]) -> None:
    """A watchdog leaves through os._exit just when a driver, an exporter or a lock has hung."""
    wants_every_span = _native.options().spans_per_trace == 0
    try:
        thread = threads.start("otel-gpu-exit", action)
    except RuntimeError:  # Python 3.12.0 to 3.12.2 start no thread at exit.
        action()
    else:
        thread.join(_LONGEST_OS_EXIT + (exit_deadline.LONGEST_BACKLOG if wants_every_span else 0))


def _may_start(path: Any) -> bool:
    """execvp tries each folder of the PATH in turn, and we deliver only for the right one."""
    with suppress(TypeError, ValueError):
        return isinstance(path, int) or os.access(path, os.X_OK)
    return False


def before_os_exit(action: Callable[[], object] | None) -> None:
    """It skips atexit, and is how a forked child usually leaves."""
    _Exit.install(action, (os, "_exit"))


def before_exec(action: Callable[[], object] | None) -> None:
    """The rest of the family calls these two."""
    takes_descriptors = os.execve in os.supports_fd
    _Exec.install(action, (os, "execv"), (os, "execve"))
    if takes_descriptors:
        os.supports_fd.add(os.execve)
