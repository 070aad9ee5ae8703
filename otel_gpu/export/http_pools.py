"""Gives each thread that works for us HTTP connections of its own, whichever exporter it calls.

A socket that gevent or eventlet has patched works only on the thread that opened it. A parent and
its forked child must not share one either, and the program may close any socket of its own. So the
exporter's settings are shared, and urllib3's pools, which `requests` uses too, are not.
"""

import copy
import os
from functools import cache, wraps
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import wrapt

from otel_gpu import _native, threads
from otel_gpu.export import descriptors

_this_thread = threads.Local()


@cache
def keep_apart() -> None:
    wrapt.register_post_import_hook(_patch, "urllib3")


def _patch(urllib3: ModuleType) -> None:
    descriptors.watch_sockets()
    find_pool = urllib3.PoolManager.connection_from_pool_key

    @wraps(find_pool)
    def find_own_pool(manager: Any, /, *args: Any, **kwargs: Any) -> Any:
        return find_pool(
            _twin_of(manager) if _native.at_work_for_us() else manager, *args, **kwargs
        )

    urllib3.PoolManager.connection_from_pool_key = find_own_pool


def _twin_of(manager: Any) -> Any:
    if getattr(_this_thread, "process", None) != os.getpid():
        _this_thread.process, _this_thread.twins = os.getpid(), WeakKeyDictionary()
    if manager not in _this_thread.twins:
        twin = _this_thread.twins[manager] = copy.copy(manager)
        twin.pools = type(manager.pools)()
    return _this_thread.twins[manager]
