"""Threads that the program cannot tell are there, and the locks and waits that go with them.

They are threads of the operating system, whether gevent or eventlet patches the standard library
before our import or after it. They take no signal, and `threading` does not list them.

Every wait here holds up its whole thread, with all of its greenlets, so no code of the program runs
in the middle of an exit or a fork. `without_freezing` is for the waits that a program asks for.
"""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import BuiltinImporter
from importlib.util import module_from_spec
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any, TypeVar

T = TypeVar("T")

_GREEN_POLL = 0.002


def _private_copy(builtin: str) -> Any:
    spec = BuiltinImporter.find_spec(builtin)
    assert spec is not None
    module = module_from_spec(spec)
    BuiltinImporter.exec_module(module)
    return module


# Patchers change the module that everyone shares. This copy also has types of its own, so eventlet,
# which hunts for existing RLocks to replace them, passes ours by.
_thread = _private_copy("_thread")

if TYPE_CHECKING:
    from threading import Lock as Lock
    from threading import RLock as RLock
    from threading import get_ident as get_ident
else:
    Lock, RLock, get_ident = _thread.allocate_lock, _thread.RLock, _thread.get_ident

_this_thread = _thread._local()


def _acquire(lock: Lock, timeout: float | None) -> bool:
    return lock.acquire(True, -1 if timeout is None else min(max(timeout, 0), _thread.TIMEOUT_MAX))


def _held_lock() -> Lock:
    lock = Lock()
    lock.acquire()
    return lock


def sleep(seconds: float) -> None:
    _acquire(_held_lock(), seconds)


class Condition:
    """As `threading.Condition`. It is re-entrant, since a signal handler may interrupt a holder."""

    def __init__(self, lock: Any = None) -> None:
        self._lock: Any = lock or RLock()
        self._waiters: list[Lock] = []

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def wait(self, timeout: float | None = None) -> bool:
        self._waiters.append(waiter := _held_lock())
        depth = self._lock._release_save()
        try:
            return _acquire(waiter, timeout)
        finally:
            self._lock._acquire_restore(depth)
            if waiter in self._waiters:
                self._waiters.remove(waiter)

    def wait_for(self, until: Callable[[], object], timeout: float | None = None) -> bool:
        deadline = None if timeout is None else time.monotonic() + timeout
        while not until():
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                return False
            self.wait(left)
        return True

    def notify_all(self) -> None:
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            waiter.release()


class Event:
    """As `threading.Event`."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._is_set = False

    def is_set(self) -> bool:
        return self._is_set

    def set(self) -> None:
        with self._changed:
            self._is_set = True
            self._changed.notify_all()

    def clear(self) -> None:
        self._is_set = False

    def wait(self, timeout: float | None = None) -> bool:
        with self._changed:
            return self._changed.wait_for(self.is_set, timeout)


@contextmanager
def signals_blocked() -> Iterator[None]:
    """A thread that is started inside, by any library, inherits the mask and so takes no signal."""
    # Read first: the call that changes the mask also runs pending handlers, which may raise.
    callers = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, callers)


class Thread:
    """As a daemon `threading.Thread`."""

    def __init__(self, *, target: Callable[[], object], name: str) -> None:
        self.name = name
        self._target = target
        self._ended = Event()
        self._process: int | None = None

    def start(self) -> None:
        """Raises RuntimeError at the limit on threads, and at exit in Python 3.12.0 to 3.12.2."""
        with signals_blocked():
            _thread.start_new_thread(self._run, ())
        self._process = os.getpid()

    def is_alive(self) -> bool:
        return self._process == os.getpid() and not self._ended.is_set()

    def join(self, timeout: float | None = None) -> None:
        if self.is_alive():
            self._ended.wait(timeout)

    def _run(self) -> None:
        _this_thread.is_ours = True
        try:
            self._target()
        finally:
            self._ended.set()


def start(name: str, target: Callable[[], object]) -> Thread:
    thread = Thread(target=target, name=name)
    thread.start()
    return thread


def is_ours() -> bool:
    """Whether the calling thread is."""
    return hasattr(_this_thread, "is_ours")


def is_patched() -> bool:
    """Whether gevent or eventlet has made the program's waits switch between greenlets."""
    patchers = ("gevent.", "eventlet.")
    return not isinstance(time.sleep, BuiltinFunctionType) and time.sleep.__module__.startswith(
        patchers
    )


def without_freezing(work: Callable[[], T]) -> T:
    """Calls `work`, which may wait. A greenlet leaves it to a thread, so that the others run on."""
    if is_ours() or not is_patched():
        return work()
    results: list[T] = []
    errors: list[BaseException] = []

    def keep_outcome() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    try:
        thread = start("otel-gpu-flush", keep_outcome)
    except RuntimeError:
        return work()
    while thread.is_alive():
        try:
            time.sleep(_GREEN_POLL)
        except (AssertionError, RuntimeError):  # A signal handler may run in the event loop itself.
            thread.join()
    if errors:
        raise errors[0]
    return results[0]
