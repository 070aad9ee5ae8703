"""Gives the SDK's objects that only we bring into the process our own threads and locks.

The SDK has no way to pass those in. So its modules' names for them are exchanged while such an
object is made, and again while it renews itself in a forked child. What the program makes is left
as it is.
"""

import concurrent.futures
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from otel_gpu import _native, threads
from otel_gpu.sdk import unlisted
from otel_gpu.sdk.patches import Patches

_PACKAGE = "opentelemetry."


class _Maker:
    """One thread at a time makes them, so that no other gets ours by accident."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.turn = threads.RLock()
        self.thread: int | None = None


_maker = _Maker()
os.register_at_fork(after_in_child=_maker.reset)


@contextmanager
def making() -> Iterator[None]:
    """What this thread makes of the SDK inside the block is ours."""
    unlisted.keep_unlisted()
    with _maker.turn, threads.signals_blocked(), threads.at_work_for_us():
        if _maker.thread is not None:
            yield
            return
        patches = Patches()
        try:
            _maker.thread = threads.get_ident()
            _exchange_names(patches)
            yield
        finally:
            _maker.thread = None
            patches.undo()


def _exchange_names(patches: Patches) -> None:
    def exchange(module: object, name: str, ours: Callable[..., Any]) -> None:
        patches.replace(module, name, partial(_call_either, ours, getattr(module, name)))

    for module_name, module in sys.modules.copy().items():
        if module_name.startswith(_PACKAGE):
            names = getattr(module, "__dict__", {})
            if names.get("threading") is threading:
                patches.replace(module, "threading", _Threading())
            for name in _OURS.keys() & names.keys():
                if _is_of_threading(names[name]):
                    exchange(module, name, _OURS[name])
    patches.replace(threading.Thread, "start", _starting_as_ours(threading.Thread.start))
    exchange(os, "register_at_fork", partial(_register_at_fork, os.register_at_fork))
    if threads.is_patched() and "ThreadPoolExecutor" in vars(concurrent.futures):
        exchange(concurrent.futures, "ThreadPoolExecutor", _InlineExecutor)


def _is_of_threading(value: object) -> bool:
    """The SDK has an `Event` of its own."""
    package = str(getattr(value, "__module__", "")).partition(".")[0]
    return package in ("threading", "_thread", "gevent", "eventlet")


def _call_either(
    ours: Callable[..., Any], theirs: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    return (ours if _maker.thread == threads.get_ident() else theirs)(*args, **kwargs)


def _make_thread(*args: Any, **options: Any) -> threads.Thread | threading.Thread:
    if args or options.keys() != {"target", "name", "daemon"}:  # Others use this namespace too.
        return threading.Thread(*args, **options)
    target = options["target"]
    # It is the thread of a batch processor or of a periodic reader, whose flush is for us too.
    owner: Any = getattr(target, "__self__", None)
    if hasattr(owner, "force_flush") and "force_flush" not in vars(owner):
        owner.force_flush = partial(_flush, owner.force_flush)
        # For good: an old batch processor makes an Event for each flush, which its thread sets.
        names = getattr(target, "__globals__", {})
        if isinstance(names.get("threading"), _Threading):
            names["threading"] = _Threading()
    return threads.Thread(target=target, name=options["name"])


def _starting_as_ours(start: Callable[[Any], None]) -> Callable[[Any], None]:
    """For the daemon threads of other libraries, such as the server of Prometheus's exporter."""

    def start_either(thread: Any) -> None:
        if _maker.thread != threads.get_ident() or not thread.daemon:
            start(thread)
        else:
            ours = threads.start(thread.name, thread.run)
            thread.join, thread.is_alive = ours.join, ours.is_alive

    return start_either


def _flush(force_flush: Callable[..., object], /, *args: Any, **kwargs: Any) -> object:
    def flush_for_us() -> object:
        with threads.at_work_for_us():
            return force_flush(*args, **kwargs)

    return threads.without_freezing(flush_for_us)


_OURS: dict[str, Callable[..., Any]] = {
    "Thread": _make_thread,
    "Condition": lambda _lock=None: threads.Condition(),
    "Event": threads.Event,
    "Lock": threads.Lock,
    "RLock": threads.RLock,
}


class _Threading:
    def __getattr__(self, name: str) -> Any:
        if name == "Event" and _native.at_work_for_us():
            return threads.Event
        theirs = getattr(threading, name)
        return partial(_call_either, _OURS[name], theirs) if name in _OURS else theirs


def _register_at_fork(register: Callable[..., None], **hooks: Callable[[], object]) -> None:
    renew = hooks.get("after_in_child")
    if renew and str(getattr(renew, "__module__", "")).startswith(_PACKAGE):
        hooks["after_in_child"] = making()(renew)
    register(**hooks)


class _InlineExecutor(concurrent.futures.Executor):
    """For resource detectors. A patched pool's wait would run the program's other greenlets."""

    def __init__(self, max_workers: int) -> None:
        pass

    def submit(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        future: concurrent.futures.Future[Any] = concurrent.futures.Future()
        try:
            future.set_result(work(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future
