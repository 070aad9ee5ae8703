"""Keeps Python, gevent and eventlet from counting our threads and locks as the program's."""

import os
import re
import sys
import threading
import warnings
from functools import cache, wraps
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from opentelemetry import attributes

from otel_gpu import _native, threads


@cache
def keep_unlisted() -> None:
    _unlist_threads()
    if sys.version_info >= (3, 12):
        os.register_at_fork(before=_warn_only_of_the_programs_threads)
    # Only where it is installed, or each RLock of the program's would cost a call for nothing.
    if "eventlet" in sys.modules or find_spec("eventlet"):
        _unlist_locks()


def _unlist_threads() -> None:
    """`threading` lists, for good, any thread that asks who it is, as one that logs does.

    gevent repairs the locks that are held while it patches only if one thread is listed, and a
    program may join all that are.
    """
    dummy: Any = getattr(threading, "_DummyThread", None)
    listed = getattr(threading, "_active", None)
    if dummy is None or not isinstance(listed, dict):
        return
    initialise = dummy.__init__

    @wraps(initialise)
    def initialise_unlisted(thread: Any) -> None:
        initialise(thread)
        if threads.is_ours():
            listed.pop(thread.ident, None)

    dummy.__init__ = initialise_unlisted


def _warn_only_of_the_programs_threads() -> None:
    """Python warns of a fork beside any thread, but ours are ready for one."""
    message = re.compile(r"This process .* is multi-threaded, use of fork")
    ignoring = ("ignore", message, DeprecationWarning, None, 0)
    # Not through `filterwarnings`, after which each warning that was shown once is shown again.
    filters: Any = warnings.filters
    if ignoring in filters:
        filters.remove(ignoring)
    if threading.active_count() == 1:
        filters.insert(0, ignoring)


def _unlist_locks() -> None:
    """eventlet replaces each RLock that it can reach, and logs an error for the others."""
    # In old releases each span's and each scope's attributes have one, which our threads read too.
    if hasattr(attributes, "threading"):
        vars(attributes)["threading"] = SimpleNamespace(
            **{**vars(threading), "RLock": threads.RLock}
        )
    if theirs := getattr(threading, "_CRLock", None):
        vars(threading)["_CRLock"] = lambda *args, **kwargs: (
            threads.RLock if _native.at_work_for_us() else theirs
        )(*args, **kwargs)
