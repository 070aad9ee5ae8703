"""Threads that the program cannot tell are there, and the locks and waits that go with them.

They are threads of the operating system, whether gevent or eventlet patches the standard library
before our import or after it. They take no signal, and `threading` does not list them.

Every wait here holds up its whole thread, with all of its greenlets, so no code of the program runs
in the middle of an exit or a fork. `without_freezing` is for the waits that a program asks for.
"""

import _signal  # type: ignore[import-not-found]  # `signal` spends 0.3 ms on a mask's enums.
import math
import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import BuiltinImporter
from importlib.util import module_from_spec
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any, TypeVar

from otel_gpu import _native

T = TypeVar("T")

_GREEN_POLL = 0.002
_MOST_FLUSHERS = 32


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
    import threading
    from threading import Lock as Lock
    from threading import RLock as RLock
    from threading import get_ident as get_ident

    Local = threading.local
else:
    Lock, RLock, get_ident = _thread.allocate_lock, _thread.RLock, _thread.get_ident
    Local = _thread._local

_this_thread = Local()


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

    def __init__(self) -> None:
        self._lock: Any = RLock()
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

    notify = notify_all  # A waiter must expect to be woken in vain.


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
    callers = _signal.pthread_sigmask(_signal.SIG_BLOCK, ())
    try:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, _signal.valid_signals())
        yield
    finally:
        _signal.pthread_sigmask(_signal.SIG_SETMASK, callers)


@contextmanager
def at_work_for_us() -> Iterator[None]:
    """The sockets that this thread opens inside are ours, as those of our own threads are."""
    before = _native.set_at_work_for_us(True)
    try:
        yield
    finally:
        _native.set_at_work_for_us(before)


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
        _native.name_thread(self.name)
        _native.set_at_work_for_us(True)
        try:
            self._target()
        finally:
            self._ended.set()


def start(name: str, target: Callable[[], object]) -> Thread:
    thread = Thread(target=target, name=name)
    thread.start()
    return thread


class Pool:
    """As many threads as there are tasks at once. The first starts now, as none may start at exit.

    The standard library's pool joins its threads at exit, so one task that hangs would hang it.
    """

    def __init__(self, name: str, at_most: float = math.inf) -> None:
        self.threads = 0
        self._name = name
        self._at_most = at_most
        self._changed = Condition()
        self._tasks: deque[tuple[Callable[[], None], Event]] = deque()
        self._unfinished = 0
        self._closed = False
        self._grow()

    def submit(self, task: Callable[[], None], *, may_grow: bool = True) -> Event:
        """The event is set once the task is done. The task must not raise."""
        with self._changed:
            self._unfinished += 1
            if may_grow and self.threads < min(self._unfinished, self._at_most):
                self._grow()
            self._tasks.append((task, done := Event()))
            self._changed.notify_all()
        return done

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _grow(self) -> None:
        with suppress(RuntimeError):  # At the limit on threads, tasks wait for those that we have.
            start(self._name, self._serve)
            self.threads += 1

    def _serve(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._tasks or self._closed)
                if not self._tasks:
                    return
                task, done = self._tasks.popleft()
            task()
            with self._changed:
                self._unfinished -= 1
            done.set()


def is_ours() -> bool:
    """Whether the calling thread is."""
    return hasattr(_this_thread, "is_ours")


def is_patched() -> bool:
    """Whether gevent or eventlet has made the program's waits switch between greenlets."""
    patchers = ("gevent.", "eventlet.")
    return not isinstance(time.sleep, BuiltinFunctionType) and time.sleep.__module__.startswith(
        patchers
    )


@cache
def _flushers(_process: int) -> Pool:
    """They last, since a patched socket leaves an event loop behind on each thread that used it."""
    return Pool("otel-gpu-flush", at_most=_MOST_FLUSHERS)


def without_freezing(work: Callable[[], T]) -> T:
    """Calls `work`, which may wait. A greenlet leaves it to a thread, so that the others run on.

    One that is at work for us, as at an exit, does it itself.
    """
    if _native.at_work_for_us() or not is_patched() or not (pool := _flushers(os.getpid())).threads:
        return work()
    results: list[T] = []
    errors: list[BaseException] = []

    def keep_outcome() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    done = pool.submit(keep_outcome)
    while not done.is_set():
        try:
            time.sleep(_GREEN_POLL)
        except (AssertionError, RuntimeError):  # A signal handler may run in the event loop itself.
            done.wait()
    if errors:
        raise errors[0]
    return results[0]
